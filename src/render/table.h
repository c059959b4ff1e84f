/* Columns of text that are as wide as their cells. Cells may come from a trace. */
#pragma once
#include "base/memory.h"
#include "render/terminal.h"

struct table_column {
    char *title;
    bool is_text; /* set flush left, and cut if need be */
    size_t width;
};

/* All zeros but `terminal` is an empty table. */
struct text_table {
    const struct terminal *terminal;
    bool uncut; /* lines may be longer than the terminal */
    ARRAY(struct table_column) columns;
    struct buffer cells; /* each behind its size */
    size_t cell_count;
    bool has_header;
};

/* Titles joined by "|". One that starts with "<" is of text; the others are of numbers. */
void table_set_columns(struct text_table *table, const char *titles);
void table_add_column(struct text_table *table, struct slice title, bool is_text);

/* Cells fill row after row. */
void table_put(struct text_table *table, struct slice text);
void table_printf(struct text_table *table, const char *format, ...) PRINTF_LIKE(2);

/* Writes the rows so far, which keeps memory flat for a long table; later rows may widen a column. */
void table_flush(struct text_table *table, struct buffer *out);

/* Flushes and frees it. */
void table_finish(struct text_table *table, struct buffer *out);
