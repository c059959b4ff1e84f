#include "store/string_table.h"

#include <errno.h>

#include "base/credentials.h"

#define BLOCK_TARGET_BYTES (256 * KIB)
#define INDEX_MIN_BYTES (32 * KIB)
#define INDEX_MAX_BYTES (1024 * MIB)

void string_table_open(struct string_table *table, struct block_writer *writer, size_t budget_bytes)
{
    *table =
        (struct string_table){.writer = writer,
                              .budget_bytes = MAX_OF(MIN_OF(budget_bytes, INDEX_MAX_BYTES), INDEX_MIN_BYTES),
                              .next_id = 1,
                              .first_pending_id = 1};
}

void string_table_free(struct string_table *table)
{
    dictionary_free(&table->first_ids);
    dictionary_free(&table->latest_ids);
    buffer_free(&table->pending);
}

void string_table_flush(struct string_table *table)
{
    struct block_label label = {.type = BLOCK_STRINGS,
                                .count = table->next_id - table->first_pending_id,
                                .first = table->first_pending_id};
    if (table->other_writer)
        worker_wait(table->other_writer);
    if (label.count)
        block_write(table->writer, label, buffer_slice(&table->pending));
    table->pending.size = 0;
    table->first_pending_id = table->next_id;
}

static __attribute__((noinline)) uint32_t find_or_add(struct string_table *table, struct slice text,
                                                      bool *is_new)
{
    bool is_early = dictionary_bytes(&table->first_ids) < table->budget_bytes / 2;
    uint32_t first_id = is_early ? DICTIONARY_ABSENT : dictionary_get(&table->first_ids, text);
    if (first_id != DICTIONARY_ABSENT)
        return first_id;
    uint32_t *slot = dictionary_at(is_early ? &table->first_ids : &table->latest_ids, text);
    if (*slot != DICTIONARY_ABSENT)
        return *slot;
    if (table->next_id == DICTIONARY_ABSENT) {
        table->writer->failure = EOVERFLOW;
        return 0;
    }
    *is_new = true;
    uint32_t id = *slot = table->next_id++;
    buffer_put_sized(&table->pending, text);
    table->masked += credentials_mask(table->pending.data + table->pending.size - text.size, text.size);
    if (table->pending.size >= BLOCK_TARGET_BYTES ||
        table->next_id - table->first_pending_id == BLOCK_STRINGS_MAX)
        string_table_flush(table);
    if (dictionary_bytes(&table->latest_ids) > table->budget_bytes / 2)
        dictionary_clear(&table->latest_ids);
    return id;
}

static inline uint64_t load(const char *at, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, at, size);
    return word;
}

uint32_t string_table_intern(struct string_table *table, struct slice text, bool *is_new)
{
    *is_new = false;
    if (text.size == 0)
        return 0;
    if (text.size > SHORT_STRING_BYTES || text.size < 4)
        return find_or_add(table, text, is_new);
    const char *end = text.data + text.size;
    uint64_t first = text.size < 8 ? load(text.data, 4) : load(text.data, 8);
    uint64_t last = text.size < 8 ? load(end - 4, 4) : load(end - 8, 8);
    uint64_t second = text.size > 16 ? load(text.data + 8, 8) : 0,
             third = text.size > 16 ? load(end - 16, 8) : 0;
    uint64_t hash = (first + 31 * last + 961 * second + text.size) * UINT64_C(0x9e3779b97f4a7c15);
    struct short_string *recent = &table->recent[hash >> (64 - SHORT_STRING_BITS)];
    if ((recent->words[0] ^ first) | (recent->words[1] ^ second) | (recent->words[2] ^ third) |
        (recent->words[3] ^ last) | (recent->size ^ text.size))
        *recent = (struct short_string){
            {first, second, third, last}, (uint32_t)text.size, find_or_add(table, text, is_new)};
    return recent->id;
}
