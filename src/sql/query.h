/* Runs one statement that only reads, and writes its rows. It can neither attach nor write a file. */
#pragma once
#include "render/terminal.h"
#include "sql/tables.h"

enum row_format {
    ROWS_AS_TABLE,
    ROWS_AS_CSV,
    ROWS_AS_JSON,
};

struct sql_request {
    const char *text;
    enum row_format format;
    const struct terminal *terminal; /* for a table */
    bool fits_terminal;
    bool shares_sqlite; /* with a host program, so its heap, which is the whole process's, gets no limit */
    bool names_sources; /* JSON says from which column of which table each of its own comes */
    uint64_t most_rows; /* or 0 for all; JSON says whether there were more */
};

bool sql_query(const struct sql_scope *scope, const struct sql_request *request, struct writer *writer,
               struct error *error);

/* rows.c: steps the statement, and returns SQLite's last result. */
int sql_write_rows(const struct sql_scope *scope, const struct sql_request *request, sqlite3_stmt *statement,
                   struct writer *writer);
