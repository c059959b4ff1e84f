#include "import/database/direct_rows.h"

#include <stdlib.h>
#include <string.h>

/* What PRAGMA table_xinfo gives for each column. */
enum {
    INFO_NAME = 1,
    INFO_TYPE,
    INFO_PRIMARY_KEY = 5,
    INFO_HIDDEN,
};

#define COLUMNS_MAX 256

static const struct sqlite_value no_value = {.type = SQLITE_NULL};

static const char *text_in(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

/* By the rules of https://www.sqlite.org/datatype3.html, in which the first match counts. */
static bool holds_reals(const char *type)
{
    static const struct {
        const char *part;
        bool is_real;
    } rules[] = {{"INT", false},  {"CHAR", false}, {"CLOB", false}, {"TEXT", false},
                 {"BLOB", false}, {"REAL", true},  {"FLOA", true},  {"DOUB", true}};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (strcasestr(type, rules[i].part))
            return rules[i].is_real;
    return false;
}

/* False if it is generated, or is chosen and may stand for the rowid. */
static bool add_column(struct direct_rows *rows, sqlite3_stmt *statement, sqlite3_stmt *info)
{
    const char *name = text_in(info, INFO_NAME);
    if (sqlite3_column_int(info, INFO_HIDDEN) || rows->stored.count == COLUMNS_MAX ||
        strcasecmp(name, "NULL") == 0)
        return false;
    for (size_t i = 0; i < rows->chosen_count; i++) {
        const char *chosen_name = sqlite3_column_name(statement, (int)i);
        if (!chosen_name || strcmp(chosen_name, name) != 0)
            continue;
        if (sqlite3_column_int(info, INFO_PRIMARY_KEY))
            return false;
        rows->chosen[i] = &rows->stored.items[rows->stored.count];
    }
    if (holds_reals(text_in(info, INFO_TYPE)))
        *ARRAY_PUSH(rows->real_columns) = rows->stored.count;
    rows->stored.count++;
    return true;
}

static bool find_columns(struct direct_rows *rows, sqlite3_stmt *statement, const char *table)
{
    char *sql = sqlite3_mprintf("PRAGMA table_xinfo(\"%w\")", table);
    sqlite3_stmt *info = NULL;
    int result = sql ? sqlite3_prepare_v2(rows->connection, sql, -1, &info, NULL) : SQLITE_NOMEM;
    while (info && (result = sqlite3_step(info)) == SQLITE_ROW && add_column(rows, statement, info))
        continue;
    sqlite3_finalize(info);
    sqlite3_free(sql);
    bool has_all = result == SQLITE_DONE && rows->stored.count;
    for (size_t i = 0; i < rows->chosen_count; i++) {
        const char *name = sqlite3_column_name(statement, (int)i);
        if (name && strcmp(name, "NULL") == 0)
            rows->chosen[i] = &no_value;
        has_all &= rows->chosen[i] != NULL;
    }
    return has_all;
}

struct direct_rows *direct_rows_new(sqlite3_stmt *statement, const char *table, int fd, uint32_t root_page)
{
    size_t count = (size_t)sqlite3_column_count(statement);
    struct direct_rows *rows = xmalloc(sizeof *rows);
    *rows = (struct direct_rows){.connection = sqlite3_db_handle(statement),
                                 .stored.items = xcalloc(COLUMNS_MAX, sizeof *rows->stored.items),
                                 .chosen = xcalloc(count + 1, sizeof(struct sqlite_value *)),
                                 .converters = xcalloc(count, sizeof(sqlite3_stmt *)),
                                 .chosen_count = count};
    if (!find_columns(rows, statement, table)) {
        direct_rows_free(rows);
        return NULL;
    }
    rows->chosen[count] = &no_value;
    rows->scan = sqlite_scan_new(fd, root_page);
    return rows;
}

void direct_rows_free(struct direct_rows *rows)
{
    if (!rows)
        return;
    for (size_t i = 0; i < rows->chosen_count; i++)
        sqlite3_finalize(rows->converters[i]);
    sqlite_scan_free(rows->scan);
    free(rows->stored.items);
    free(rows->real_columns.items);
    free(rows->chosen);
    free(rows->converters);
    free(rows);
}

enum scan_result direct_rows_next(struct direct_rows *rows)
{
    enum scan_result result = sqlite_scan_next(rows->scan, rows->stored.items, rows->stored.count);
    if (result != SCAN_ROW)
        return result;
    for (size_t i = 0; i < rows->real_columns.count; i++) {
        struct sqlite_value *value = &rows->stored.items[rows->real_columns.items[i]];
        if (value->type == SQLITE_INTEGER) {
            value->type = SQLITE_FLOAT;
            memcpy(&value->integer, &(double){(double)value->integer}, sizeof(double));
        }
    }
    rows->count++;
    return SCAN_ROW;
}

sqlite3_stmt *direct_rows_convert(struct direct_rows *rows, int column)
{
    const struct sqlite_value *value = rows->chosen[column];
    if (!rows->converters[column] &&
        sqlite3_prepare_v2(rows->connection, "SELECT ?", -1, &rows->converters[column], NULL) != SQLITE_OK)
        memory_exhausted();
    sqlite3_stmt *converter = rows->converters[column];
    double real;
    memcpy(&real, &value->integer, sizeof real);
    sqlite3_reset(converter);
    if (value->type == SQLITE_INTEGER)
        sqlite3_bind_int64(converter, 1, value->integer);
    else if (value->type == SQLITE_FLOAT)
        sqlite3_bind_double(converter, 1, real);
    else
        sqlite3_bind_text(converter, 1, value->bytes.data, (int)value->bytes.size, SQLITE_STATIC);
    sqlite3_step(converter);
    return converter;
}
