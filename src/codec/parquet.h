/* Writes a flat Parquet table: zstd, one page a column in each row group, and statistics. A second thread
 * encodes one row group while the caller fills the next. */
#pragma once
#include "codec/writer.h"

#define CELL_NULL INT64_MIN

enum cell_type {
    CELL_INTEGER,
    CELL_BOOLEAN,
    CELL_TEXT,
};

struct column {
    const char *name;
    enum cell_type type;
};

/* A text cell holds a key, and this gives its text. Equal keys in a column mean equal text. */
typedef struct slice text_of_cell(void *context, size_t column, int64_t key);

struct parquet;

/* `writer` is the table's until parquet_finish. */
struct parquet *parquet_new(struct writer *writer, const struct column *columns, size_t column_count,
                            text_of_cell *text_of, void *context, size_t budget_bytes);

/* False once writing has failed. */
bool parquet_add_row(struct parquet *parquet, const int64_t *cells);

/* Writes the rest, with one item of metadata, and frees the table. */
void parquet_finish(struct parquet *parquet, const char *key, struct slice value);
