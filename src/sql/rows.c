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
    struct json_writer json;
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

static void begin_table(struct rows *rows, bool has_row)
{
    for (size_t i = 0; i < rows->names.count; i++) {
        int type = has_row ? sqlite3_column_type(rows->statement, (int)i) : SQLITE_NULL;
        table_add_column(&rows->table, slice_of(rows->names.items[i]),
                         type != SQLITE_INTEGER && type != SQLITE_FLOAT);
    }
}

static void put_table_row(struct rows *rows)
{
    for (size_t i = 0; i < rows->names.count; i++) {
        read_cell(rows, (int)i);
        table_put(&rows->table, buffer_slice(&rows->cell));
    }
    if (rows->table.cells.size > TABLE_FLUSH_BYTES)
        table_flush(&rows->table, rows->out);
}

static void begin_csv(struct rows *rows)
{
    for (size_t i = 0; i < rows->names.count; i++) {
        buffer_put_string(rows->out, i ? "," : "");
        quote_csv(rows->out, slice_of(rows->names.items[i]));
    }
    buffer_put_char(rows->out, '\n');
}

static void put_csv_row(struct rows *rows)
{
    for (size_t i = 0; i < rows->names.count; i++) {
        buffer_put_string(rows->out, i ? "," : "");
        if (read_cell(rows, (int)i))
            quote_csv(rows->out, buffer_slice(&rows->cell));
        else
            buffer_put_slice(rows->out, buffer_slice(&rows->cell));
    }
    buffer_put_char(rows->out, '\n');
}

/* Of a UNION and its kin, SQLite gives the sources of one part alone. Only the plan tells that there are
 * others. */
static bool may_have_several_parts(sqlite3_stmt *statement)
{
    static const char *const starts[] = {"COMPOUND", "MERGE", "RECURSIVE"};
    enum {
        DETAIL = 3
    };
    char *text = xprintf("EXPLAIN QUERY PLAN %s", sqlite3_sql(statement));
    sqlite3_stmt *plan = NULL;
    bool may = sqlite3_prepare_v2(sqlite3_db_handle(statement), text, -1, &plan, NULL) != SQLITE_OK;
    while (!may && sqlite3_step(plan) == SQLITE_ROW) {
        const char *detail = (const char *)sqlite3_column_text(plan, DETAIL);
        for (size_t i = 0; detail && i < COUNT_OF(starts); i++)
            may |= slice_starts_with(slice_of(detail), starts[i]);
    }
    sqlite3_finalize(plan);
    free(text);
    return may;
}

/* "spans.id", through any views, subqueries and new names; null for what is worked out. */
static void write_sources(struct rows *rows)
{
    bool are_certain = !may_have_several_parts(rows->statement);
    json_begin_array(&rows->json, "sources");
    for (int i = 0; i < (int)rows->names.count; i++) {
        const char *table = sqlite3_column_table_name(rows->statement, i);
        const char *column = sqlite3_column_origin_name(rows->statement, i);
        if (are_certain && table && column)
            json_write_format(&rows->json, NULL, "%s.%s", table, column);
        else
            json_write_null(&rows->json, NULL);
    }
    json_end(&rows->json);
}

static void begin_json(struct rows *rows)
{
    json_begin_object(&rows->json, NULL);
    json_write_origin(&rows->json, reader_catalog(rows->scope->reader));
    json_begin_array(&rows->json, "columns");
    for (size_t i = 0; i < rows->names.count; i++)
        json_write_string(&rows->json, NULL, rows->names.items[i]);
    json_end(&rows->json);
    if (rows->request->names_sources)
        write_sources(rows);
    json_begin_array(&rows->json, "rows");
}

static void put_json_row(struct rows *rows)
{
    json_new_line(&rows->json, 0);
    json_begin_object(&rows->json, NULL);
    for (size_t i = 0; i < rows->names.count; i++) {
        json_write_key(&rows->json, slice_of(rows->names.items[i]));
        if (read_cell(rows, (int)i))
            json_write_text(&rows->json, NULL, buffer_slice(&rows->cell));
        else if (rows->cell.size)
            json_write_verbatim(&rows->json, NULL, buffer_slice(&rows->cell));
        else
            json_write_null(&rows->json, NULL);
    }
    json_end(&rows->json);
}

static void end_json(struct rows *rows, bool has_more)
{
    json_end(&rows->json);
    json_write_boolean(&rows->json, "has_more", has_more);
    json_write_notes(&rows->json, reader_notes(rows->scope->reader));
    json_end_document(&rows->json);
}

static void put_header(struct rows *rows, bool has_row)
{
    switch (rows->request->format) {
    case ROWS_AS_TABLE: begin_table(rows, has_row); break;
    case ROWS_AS_CSV: begin_csv(rows); break;
    case ROWS_AS_JSON: begin_json(rows); break;
    }
}

static void put_row(struct rows *rows)
{
    switch (rows->request->format) {
    case ROWS_AS_TABLE: put_table_row(rows); break;
    case ROWS_AS_CSV: put_csv_row(rows); break;
    case ROWS_AS_JSON: put_json_row(rows); break;
    }
}

int sql_write_rows(const struct sql_scope *scope, const struct sql_request *request, sqlite3_stmt *statement,
                   struct writer *writer)
{
    struct rows rows = {.scope = scope,
                        .request = request,
                        .statement = statement,
                        .out = &writer->text,
                        .json = {.out = &writer->text},
                        .table = {.terminal = request->terminal, .uncut = !request->fits_terminal}};
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        return result;
    name_columns(&rows);
    put_header(&rows, result == SQLITE_ROW);
    for (uint64_t count = 0; result == SQLITE_ROW && writer_drain(writer); result = sqlite3_step(statement)) {
        if (request->most_rows && (count == request->most_rows || writer->text.size > ANSWER_MAX_BYTES))
            break;
        put_row(&rows);
        count++;
    }
    if (request->format == ROWS_AS_JSON && (result == SQLITE_ROW || result == SQLITE_DONE))
        end_json(&rows, result == SQLITE_ROW);
    table_finish(&rows.table, rows.out);
    for (size_t i = 0; i < rows.names.count; i++)
        free(rows.names.items[i]);
    free(rows.names.items);
    buffer_free(&rows.cell);
    return result;
}
