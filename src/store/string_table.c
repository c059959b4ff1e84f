#include "store/string_table.h"

#include <errno.h>

#define BLOCK_TARGET_BYTES (256 * KIB)
#define INDEX_MAX_BYTES (1024 * MIB)

void string_table_open(struct string_table *table, struct block_writer *writer, size_t budget_bytes)
{
    *table = (struct string_table){.writer = writer,
                                   .budget_bytes = MIN_OF(budget_bytes, INDEX_MAX_BYTES),
                                   .next_id = 1,
                                   .first_pending_id = 1};
}

void string_table_free(struct string_table *table)
{
    dictionary_free(&table->ids);
    buffer_free(&table->pending);
}

void string_table_flush(struct string_table *table)
{
    struct block_label label = {.type = BLOCK_STRINGS,
                                .count = table->next_id - table->first_pending_id,
                                .first = table->first_pending_id};
    if (label.count)
        block_write(table->writer, label, buffer_slice(&table->pending));
    table->pending.size = 0;
    table->first_pending_id = table->next_id;
}

uint32_t string_table_intern(struct string_table *table, struct slice text, bool *is_new)
{
    *is_new = false;
    if (text.size == 0)
        return 0;
    uint32_t *slot = dictionary_at(&table->ids, text);
    if (*slot != DICTIONARY_ABSENT)
        return *slot;
    if (table->next_id == DICTIONARY_ABSENT) {
        table->writer->failure = EOVERFLOW;
        return 0;
    }
    *is_new = true;
    uint32_t id = *slot = table->next_id++;
    buffer_put_sized(&table->pending, text);
    if (table->pending.size >= BLOCK_TARGET_BYTES ||
        table->next_id - table->first_pending_id == BLOCK_STRINGS_MAX)
        string_table_flush(table);
    if (dictionary_bytes(&table->ids) > table->budget_bytes) {
        dictionary_clear(&table->ids);
        for (uint32_t i = 0; i < table->fixed_count; i++)
            *dictionary_at(&table->ids, slice_of(table->fixed[i])) = i + 1;
    }
    return id;
}

void string_table_fix(struct string_table *table, const char *const *texts, size_t count)
{
    table->fixed = texts;
    for (table->fixed_count = 1; table->fixed_count <= count; table->fixed_count++)
        string_table_intern(table, slice_of(texts[table->fixed_count - 1]), &(bool){0});
    table->fixed_count = count;
}
