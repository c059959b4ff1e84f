#include "import/database/database.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/progress.h"
#include "codec/sqlite_file.h"

#define VALUE_MAX_BYTES (64 * MIB)
#define TABLES_MAX 10000

int database_probe(struct slice head)
{
    return slice_starts_with(head, "SQLite format 3") ? 100 : 0;
}

static struct database_table *find_table(const struct database *database, const char *name)
{
    for (size_t i = 0; i < database->tables.count; i++)
        if (strcasecmp(database->tables.items[i].name, name) == 0)
            return &database->tables.items[i];
    return NULL;
}

bool database_has(const struct database *database, const char *table)
{
    return find_table(database, table);
}

bool database_has_column(const struct database *database, const char *table, const char *column)
{
    return database_has(database, table) &&
           sqlite3_table_column_metadata(database->connection, "main", table, column, NULL, NULL, NULL, NULL,
                                         NULL) == SQLITE_OK;
}

static void note_unreadable(struct database *database, const char *table, const char *why, const char *detail)
{
    notes_add(sink_notes(database->import->sink), "unreadable-table", 1, "%s: table %s %s%s",
              database->import->name, table, why, detail);
    if (!error_is_set(&database->problem))
        error_set(&database->problem, ERROR_INPUT, "table %s %s%s", table, why, detail);
}

static void append_quoted(struct buffer *sql, const char *name)
{
    char *quoted = sqlite3_mprintf("\"%w\"", name);
    if (!quoted)
        memory_exhausted();
    buffer_put_string(sql, quoted);
    sqlite3_free(quoted);
}

static bool has_rows(struct database *database, const char *table)
{
    struct rows rows = database_select(database, table, "*", NULL);
    bool found = rows_next(&rows);
    rows_close(&rows);
    return found;
}

static bool append_column(struct database *database, struct buffer *sql, const char *table,
                          struct slice spellings)
{
    bool is_required = slice_ends_with(spellings, "!"), found = slice_is(spellings, "*");
    char *name = NULL;
    spellings.size -= is_required;
    while (spellings.size && !found) {
        string_replace(&name, slice_dup(slice_split(&spellings, '|')));
        found = database_has_column(database, table, name);
    }
    if (found && name)
        append_quoted(sql, name);
    else
        buffer_put_string(sql, found ? "*" : "NULL");
    if (!found && is_required && has_rows(database, table))
        note_unreadable(database, table, "was not read, as it has no column ", name);
    free(name);
    return found || !is_required;
}

struct rows database_query(struct database *database, const char *table, const char *sql)
{
    struct rows rows = {.database = database, .table = table, .statement = NULL};
    if (sqlite3_prepare_v2(database->connection, sql, -1, &rows.statement, NULL) != SQLITE_OK)
        note_unreadable(database, table, "cannot be read: ", sqlite3_errmsg(database->connection));
    return rows;
}

struct rows database_select(struct database *database, const char *table, const char *columns,
                            const char *order)
{
    struct rows rows = {.database = database, .table = table, .statement = NULL};
    struct database_table *found = find_table(database, table);
    if (!found)
        return rows;
    found->was_read = true;
    struct buffer sql = {0};
    bool ok = true;
    for (struct slice rest = slice_of(columns); ok && rest.size;) {
        buffer_put_string(&sql, sql.size ? "," : "SELECT ");
        ok = append_column(database, &sql, table, slice_split(&rest, ' '));
    }
    buffer_put_string(&sql, " FROM ");
    append_quoted(&sql, table);
    /* With no order, SQLite must go on where the direct reading gives up. */
    if (order)
        buffer_printf(&sql, " ORDER BY %s", order);
    else
        buffer_put_string(&sql, " NOT INDEXED LIMIT -1 OFFSET coalesce(?, 0)");
    if (ok)
        rows = database_query(database, table, buffer_string(&sql));
    if (rows.statement && !order)
        rows.direct = direct_rows_new(rows.statement, table, database->fd, found->root_page);
    buffer_free(&sql);
    return rows;
}

void rows_close(struct rows *rows)
{
    sqlite3_finalize(rows->statement);
    direct_rows_free(rows->direct);
    rows->statement = NULL;
    rows->direct = NULL;
}

/* As sqlite3_step. */
static int step(struct rows *rows)
{
    if (rows->direct) {
        enum scan_result result = direct_rows_next(rows->direct);
        if (result != SCAN_GAVE_UP)
            return result == SCAN_ROW ? SQLITE_ROW : SQLITE_DONE;
        sqlite3_bind_int64(rows->statement, 1, (int64_t)rows->direct->count);
        direct_rows_free(rows->direct);
        rows->direct = NULL;
    }
    return sqlite3_step(rows->statement);
}

bool rows_next(struct rows *rows)
{
    struct database *database = rows->database;
    int result = rows->statement && !sink_failed(database->import->sink) ? step(rows) : SQLITE_DONE;
    if (result == SQLITE_ROW) {
        progress_step("reading rows", database->rows_read++, 0);
        return true;
    }
    if (result != SQLITE_DONE)
        note_unreadable(database, rows->table,
                        "cannot be read to its end: ", sqlite3_errmsg(database->connection));
    rows_close(rows);
    return false;
}

static struct slice text_in(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? (struct slice){text, (size_t)sqlite3_column_bytes(statement, column)} : NO_SLICE;
}

struct slice row_text(const struct rows *rows, int column)
{
    if (!rows->direct)
        return text_in(rows->statement, column);
    const struct sqlite_value *value = direct_value(rows->direct, column);
    if (value->type == SQLITE_TEXT || value->type == SQLITE_BLOB)
        return value->bytes;
    return value->type == SQLITE_NULL ? NO_SLICE : text_in(direct_rows_convert(rows->direct, column), 0);
}

struct slice row_blob(const struct rows *rows, int column)
{
    if (rows->direct)
        return row_text(rows, column);
    const char *bytes = sqlite3_column_blob(rows->statement, column);
    return bytes ? (struct slice){bytes, (size_t)sqlite3_column_bytes(rows->statement, column)} : NO_SLICE;
}

void row_put_arg(const struct rows *rows, int column, const char *key)
{
    struct gpu_trace *trace = rows->database->trace;
    int type = row_type(rows, column);
    if (type == SQLITE_INTEGER)
        gpu_put_number(trace, key, row_integer(rows, column));
    else if (type != SQLITE_NULL && type != SQLITE_BLOB && row_text(rows, column).size)
        import_put_arg(trace->sink, &trace->args, slice_of(key), row_text(rows, column));
}

static bool open_connection(struct database *database)
{
    static const int switches[][2] = {{SQLITE_DBCONFIG_DEFENSIVE, 1},
                                      {SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0},
                                      {SQLITE_DBCONFIG_ENABLE_VIEW, 0},
                                      {SQLITE_DBCONFIG_ENABLE_TRIGGER, 0},
                                      {SQLITE_DBCONFIG_DQS_DML, 0}};
    if (sqlite_file_open(database->fd, false, &database->connection) != SQLITE_OK)
        return false;
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        sqlite3_db_config(database->connection, switches[i][0], switches[i][1], NULL);
    sqlite3_limit(database->connection, SQLITE_LIMIT_LENGTH, VALUE_MAX_BYTES);
    sqlite3_drop_modules(database->connection, NULL);
    sqlite3_stmt *statement = NULL;
    int result = sqlite3_exec(database->connection, "PRAGMA cell_size_check=ON", NULL, NULL, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_prepare_v2(
            database->connection,
            "SELECT name, rootpage FROM sqlite_master WHERE type='table' AND rootpage>0 AND name NOT NULL", -1,
            &statement, NULL);
    while (statement && database->tables.count < TABLES_MAX && (result = sqlite3_step(statement)) == SQLITE_ROW)
        *ARRAY_PUSH(database->tables) =
            (struct database_table){.name = slice_dup(text_in(statement, 0)),
                                    .root_page = (uint32_t)sqlite3_column_int64(statement, 1)};
    sqlite3_finalize(statement);
    return result == SQLITE_DONE || result == SQLITE_ROW;
}

static void note_unread(struct database *database)
{
    struct buffer names = {0};
    uint64_t count = 0;
    for (size_t i = 0; i < database->tables.count; i++) {
        const char *name = database->tables.items[i].name;
        if (database->tables.items[i].was_read ||
            !(database_has_column(database, name, "start") || database_has_column(database, name, "timestamp")))
            continue;
        if (!strstr(name, "_info_") && has_rows(database, name)) /* those hold lifetimes, not events */
            buffer_printf(&names, "%s%s", count++ ? ", " : "", name);
    }
    notes_add(sink_notes(database->import->sink), "unread-table", count,
              "%s: gpuline does not show the events of %s", database->import->name, buffer_string(&names));
    buffer_free(&names);
}

/* A journal or a log that is not in use is empty, or starts with zeros. */
static void note_file_beside(struct database *database, const char *suffix, const char *meaning)
{
    char *path = xprintf("%s%s", database->import->name, suffix), first = 0;
    int fd = database->import->fd >= 0 ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    notes_add(sink_notes(database->import->sink), "changing-database",
              fd >= 0 && pread(fd, &first, 1, 0) == 1 && first, "%s %s", path, meaning);
    if (fd >= 0)
        close(fd);
    free(path);
}

static bool refuse(const struct database *database, struct error *error)
{
    struct buffer names = {0};
    for (size_t i = 0; i < MIN_OF(database->tables.count, 5); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", database->tables.items[i].name);
    error_set(error, ERROR_NOT_A_TRACE,
              "it is an SQLite database (%s%s), but not one of Nsight Systems, nvprof, rocprof, rocpd or rpd",
              names.size ? "with the tables " : "with no tables", buffer_string(&names));
    buffer_free(&names);
    return false;
}

static bool read_open(struct database *database, const struct database_format *format, struct error *error)
{
    while (format->name && !format->owns(database))
        format++;
    if (!format->name)
        return refuse(database, error);
    database->import->format = format->name;
    database->trace = gpu_trace_new(database->import);
    size_t tracks_before = sink_catalog(database->import->sink)->tracks.count;
    format->read(database);
    note_unread(database);
    note_file_beside(database, "-wal",
                     "holds changes that are not in the database yet; open it once with sqlite3 to apply them");
    note_file_beside(database, "-journal",
                     "shows that a change to the database is unfinished; once nothing writes to it, open it "
                     "with sqlite3 to undo that");
    bool is_empty = sink_catalog(database->import->sink)->tracks.count == tracks_before;
    if (is_empty && error_is_set(&database->problem))
        *error = database->problem;
    return gpu_trace_finish(database->trace, error) && !error_is_set(error);
}

bool database_read(struct import *import, const struct database_format *formats, struct error *error)
{
    uint64_t size;
    struct database database = {.import = import, .fd = import_open_seekable(import, &size, error)};
    if (database.fd < 0)
        return false;
    bool ok = open_connection(&database)
                  ? read_open(&database, formats, error)
                  : error_set(error, ERROR_INPUT, "the SQLite database is cut off or damaged: %s",
                              sqlite3_errmsg(database.connection));
    sqlite3_close(database.connection);
    close(database.fd);
    string_ids_free(database.strings);
    for (size_t i = 0; i < database.tables.count; i++)
        free(database.tables.items[i].name);
    free(database.tables.items);
    return ok;
}
