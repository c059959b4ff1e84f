/* Reading a tool's SQLite file, which is not trusted: only its plain tables are read, and none of its views,
 * triggers or functions runs. A table or a column may be missing, and rows may be in any order. */
#pragma once
#include <sqlite3.h>

#include "import/database/direct_rows.h"
#include "import/gpu_trace.h"

struct database_table {
    char *name;
    uint32_t root_page;
    bool was_read;
};

struct database {
    struct import *import;
    struct gpu_trace *trace;
    int fd;
    sqlite3 *connection;
    ARRAY(struct database_table) tables;
    uint64_t rows_read;
    struct error problem; /* the first table that could not be read */
    struct string_ids *strings;
};

struct database_format {
    const char *name; /* NULL ends a list */
    bool (*owns)(const struct database *database);
    void (*read)(struct database *database);
};

int database_probe(struct slice head);
bool database_read(struct import *import, const struct database_format *formats, struct error *error);

bool database_has(const struct database *database, const char *table);

/* Whether a table has a column, without counting as reading it. */
bool database_has_column(const struct database *database, const char *table, const char *column);

struct rows {
    struct database *database;
    const char *table;
    sqlite3_stmt *statement;    /* NULL if there is nothing to read */
    struct direct_rows *direct; /* if set, it has the row, and the statement has not run */
};

/* `columns` are joined by spaces. Each may have other spellings after a bar, and is NULL in every row if the
 * table lacks it; but if it ends in "!", the table is then not read, with a note. "*" is all. `order` is a list
 * of the columns' numbers, from 1, or NULL. */
struct rows database_select(struct database *database, const char *table, const char *columns,
                            const char *order);

/* Any query, which reads `table`. */
struct rows database_query(struct database *database, const char *table, const char *sql);

/* False after the last, when it closes itself. */
bool rows_next(struct rows *rows);
void rows_close(struct rows *rows);

static inline int row_type(const struct rows *rows, int column)
{
    return rows->direct ? direct_value(rows->direct, column)->type
                        : sqlite3_column_type(rows->statement, column);
}

static inline bool row_has(const struct rows *rows, int column)
{
    return row_type(rows, column) != SQLITE_NULL;
}

/* 0 for NULL. */
static inline int64_t row_integer(const struct rows *rows, int column)
{
    if (!rows->direct)
        return sqlite3_column_int64(rows->statement, column);
    const struct sqlite_value *value = direct_value(rows->direct, column);
    return value->type == SQLITE_INTEGER || value->type == SQLITE_NULL
               ? value->integer
               : sqlite3_column_int64(direct_rows_convert(rows->direct, column), 0);
}

static inline int64_t row_id(const struct rows *rows, int column)
{
    return row_has(rows, column) ? row_integer(rows, column) : NO_ID;
}

struct slice row_text(const struct rows *rows, int column);
struct slice row_blob(const struct rows *rows, int column);

/* As an argument of the next span, unless it is NULL. */
void row_put_arg(const struct rows *rows, int column, const char *key);

/* string_ids.c: a table of strings that others refer to by number. They wait in a temporary file, and only
 * those that are used reach the trace. */
void database_load_strings(struct database *database, const char *table, const char *columns);
void string_ids_free(struct string_ids *strings);

/* Valid until the next call. Empty if there is none. */
struct slice database_string(struct database *database, int64_t id);

enum name_form {
    NAME_PLAIN,
    NAME_KERNEL,
    NAME_REGION, /* see import_region_name */
    NAME_CALL,   /* without a suffix such as "_v7000" */
};

/* "cudaMemcpy_v3020" as "cudaMemcpy". */
struct slice call_without_version(struct slice name);

/* Sets the span's name. Gives whether it is that of a call that records an event. */
bool database_name_span(struct database *database, struct span *span, int64_t id, enum name_form form);
