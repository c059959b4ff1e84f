/* Gives each string an id and writes it to the store. Only the first strings and the latest stay in memory. So
 * the keys and names that a trace begins with keep their ids, however many values follow. But a later text can
 * get several ids: readers compare texts, not ids. */
#pragma once
#include "base/dictionary.h"
#include "base/worker.h"
#include "store/blocks.h"

#define SHORT_STRING_BYTES 32
#define SHORT_STRING_BITS 9

/* Keys and categories come again and again. With its size, these words hold all of a short string. */
struct short_string {
    uint64_t words[4];
    uint32_t size, id;
};

struct string_table {
    struct block_writer *writer;
    struct worker *other_writer; /* if set, it has the writer while it is busy */
    size_t budget_bytes;
    struct dictionary first_ids, latest_ids; /* each has half of the budget */
    struct buffer pending;
    uint32_t next_id, first_pending_id;
    uint64_t masked; /* credentials, which are never written */
    struct short_string recent[1 << SHORT_STRING_BITS];
};

void string_table_open(struct string_table *table, struct block_writer *writer, size_t budget_bytes);
void string_table_free(struct string_table *table);

/* The empty string is id 0, and the others count from 1. */
uint32_t string_table_intern(struct string_table *table, struct slice text, bool *is_new);
void string_table_flush(struct string_table *table);
