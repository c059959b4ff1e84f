/* The columns that an importer chose, read from a table's pages without SQLite (codec/sqlite_scan.h). Their
 * values are those that SQLite would give. */
#pragma once
#include "base/memory.h"
#include "codec/sqlite_scan.h"

struct direct_rows {
    sqlite3 *connection;
    struct sqlite_scan *scan;
    uint64_t count;                     /* of the rows read so far */
    ARRAY(struct sqlite_value) stored;  /* for each of the table's columns */
    ARRAY(size_t) real_columns;         /* of those */
    const struct sqlite_value **chosen; /* for each of the statement's columns, and one more */
    sqlite3_stmt **converters;          /* for each of those columns, once it is needed */
    size_t chosen_count;
};

/* `statement` selects columns of `table` by name, and NULLs. This gives NULL if SQLite has to compute a value.
 */
struct direct_rows *direct_rows_new(sqlite3_stmt *statement, const char *table, int fd, uint32_t root_page);
void direct_rows_free(struct direct_rows *rows);

enum scan_result direct_rows_next(struct direct_rows *rows);

/* As with SQLite, a column past the last is NULL. */
static inline const struct sqlite_value *direct_value(const struct direct_rows *rows, int column)
{
    return rows->chosen[MIN_OF((size_t)column, rows->chosen_count)];
}

/* For a value that is wanted as another type: a statement that has it as its one column. */
sqlite3_stmt *direct_rows_convert(struct direct_rows *rows, int column);
