/* A statement's rows as a table, CSV or JSON. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "codec/quote.h"
#include "export/fields.h"
#include "render/table.h"
#include "sql/query.h"

#define TABLE_FLUSH_BYTES MIB
#define ANSWER_MAX_BYTES (16 * MIB)

struct rows {
    const struct sql_scope *scope;
    const struct sql_request *request;
    sqlite3_stmt *statement;
    struct buffer *out, cell;
    ARRAY(char *) names;
    struct text_table table;
};

/* JSON's keys must differ, so a second "name" is "name:1". */
static void name_columns(struct rows *rows)
{
    struct dictionary uses = {0};
    for (int i = 0; i < sqlite3_column_count(rows->statement); i++) {
        const char *name = sqlite3_column_name(rows->statement, i);
        uint32_t *use = dictionary_at(&uses, slice_of(name ? name : ""));
        *ARRAY_PUSH(rows->names) = ++*use ? xprintf("%s:%" PRIu32, name, *use) : xstrdup(name ? name : "");
    }
    dictionary_free(&uses);
}

/* Returns whether it is text, which has yet to be quoted. */
static bool read_cell(struct rows *rows, int column)
{
    int type = sqlite3_column_type(rows->statement, column);
    rows->cell.size = 0;
    if (type == SQLITE_INTEGER) {
        integer_write(&rows->cell, sqlite3_column_int64(rows->statement, column));
    } else if (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(rows->statement, column))) {
        real_write(&rows->cell, sqlite3_column_double(rows->statement, column));
    } else if (type != SQLITE_NULL) {
        const unsigned char *text = sqlite3_column_text(rows->statement, column);
        buffer_append(&rows->cell, text, text ? (size_t)sqlite3_column_bytes(rows->statement, column) : 0);
        return true;
    }
    return false;
}

static void put_header(struct rows *rows, bool has_row)
{
    struct buffer *out = rows->out;
    enum row_format format = rows->request->format;
    if (format == ROWS_AS_JSON) {
        buffer_put_char(out, '{');
        json_put_origin(out, &rows->scope->store->catalog);
        buffer_put_string(out, ",\"columns\":[");
    }
    for (size_t i = 0; i < rows->names.count; i++) {
        struct slice name = slice_of(rows->names.items[i]);
        int type = has_row ? sqlite3_column_type(rows->statement, (int)i) : SQLITE_NULL;
        if (format == ROWS_AS_TABLE) {
            table_add_column(&rows->table, name, type != SQLITE_INTEGER && type != SQLITE_FLOAT);
            continue;
        }
        buffer_put_string(out, i ? "," : "");
        (format == ROWS_AS_JSON ? quote_json : quote_csv)(out, name);
    }
    buffer_put_string(out, format == ROWS_AS_JSON ? "],\"rows\":[" : format == ROWS_AS_CSV ? "\n" : "");
}

static void put_row(struct rows *rows, bool is_first)
{
    struct buffer *out = rows->out;
    enum row_format format = rows->request->format;
    for (size_t i = 0; i < rows->names.count; i++) {
        bool is_text = read_cell(rows, (int)i);
        struct slice cell = buffer_slice(&rows->cell);
        if (format == ROWS_AS_TABLE) {
            table_put(&rows->table, cell);
            continue;
        }
        buffer_put_string(out, i ? "," : format == ROWS_AS_CSV ? "" : is_first ? "\n{" : ",\n{");
        if (format == ROWS_AS_JSON) {
            quote_json_string(out, rows->names.items[i]);
            buffer_put_char(out, ':');
        }
        if (is_text)
            (format == ROWS_AS_JSON ? quote_json : quote_csv)(out, cell);
        else
            buffer_put_slice(out, cell.size || format == ROWS_AS_CSV ? cell : slice_of("null"));
    }
    buffer_put_string(out, format == ROWS_AS_JSON ? "}" : format == ROWS_AS_CSV ? "\n" : "");
    if (rows->table.cells.size > TABLE_FLUSH_BYTES)
        table_flush(&rows->table, out);
}

int sql_write_rows(const struct sql_scope *scope, const struct sql_request *request, sqlite3_stmt *statement,
                   struct writer *writer)
{
    struct rows rows = {scope, request, statement, &writer->text,
                        .table = {request->terminal, !request->fits_terminal}};
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        return result;
    name_columns(&rows);
    put_header(&rows, result == SQLITE_ROW);
    for (uint64_t count = 0; result == SQLITE_ROW && writer_drain(writer); result = sqlite3_step(statement)) {
        if (request->most_rows && (count == request->most_rows || writer->text.size > ANSWER_MAX_BYTES))
            break;
        put_row(&rows, count++ == 0);
    }
    if (request->format == ROWS_AS_JSON && (result == SQLITE_ROW || result == SQLITE_DONE)) {
        buffer_printf(rows.out, "],\"has_more\":%s", result == SQLITE_ROW ? "true" : "false");
        json_put_notes(rows.out, &scope->store->catalog.notes);
        buffer_put_string(rows.out, "}\n");
    }
    table_finish(&rows.table, rows.out);
    for (size_t i = 0; i < rows.names.count; i++)
        free(rows.names.items[i]);
    free(rows.names.items);
    buffer_free(&rows.cell);
    return result;
}
