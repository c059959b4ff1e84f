/* Reads a table's rows straight from the pages of an SQLite file, which is several times as fast as asking
 * SQLite for each value. The layout is that of https://www.sqlite.org/fileformat2.html.
 *
 * It reads only what is plain: a table with rowids, in UTF-8, whose rows each lie within a page and have every
 * column. At anything else, damage included, it gives up, and leaves the rest to SQLite. */
#pragma once
#include <sqlite3.h>
#include <stdint.h>

#include "base/slice.h"

struct sqlite_value {
    int type;           /* SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT, SQLITE_BLOB or SQLITE_NULL */
    int64_t integer;    /* or the bits of a real; else 0 */
    struct slice bytes; /* of a text or a blob, until the next row */
};

enum scan_result {
    SCAN_ROW,
    SCAN_END,
    SCAN_GAVE_UP,
};

struct sqlite_scan;

/* The descriptor stays the caller's. */
struct sqlite_scan *sqlite_scan_new(int fd, uint32_t root_page);
void sqlite_scan_free(struct sqlite_scan *scan);

/* In the order of rowids. Values are as they are stored: a column that stands for the rowid is NULL, and a
 * column of reals may have integers. */
enum scan_result sqlite_scan_next(struct sqlite_scan *scan, struct sqlite_value *values, size_t count);
