#include "store/name_index.h"

#include <stdlib.h>

#include "model/roles.h"

#define BLOCK_SPANS_MIN 256 /* a smaller block is as quick to read as its part of the index */
#define GROUP_TALLIES_MAX (2 * MIB)
#define PIECE_TARGET_BYTES (32 * KIB)
#define TERMS_IN_BLOCK_MAX 16384

/* How often a term is in a block. `of` is the term at first, and the block once they are sorted by term. */
struct tally {
    uint32_t of : 19, count : 13;
};

struct term_slot {
    uint64_t term; /* see term_of; 0 if it is free */
    uint32_t number;
    uint32_t tally; /* where its latest was, which may have been in an earlier block or group */
};

struct grouped_block {
    struct span_ref first;
    size_t tallies_end;
};

struct name_indexer {
    struct block_writer *writer;
    size_t terms_max, tallies_max;
    uint64_t spans_seen, groups_written;

    struct term_slot *slots;
    size_t slot_count, term_count;
    ARRAY(uint64_t) unwritten_terms;

    ARRAY(struct grouped_block) blocks;
    ARRAY(struct tally) tallies;
    struct buffer sizes, contents;
};

struct name_indexer *name_indexer_new(struct block_writer *writer, size_t budget_bytes)
{
    struct name_indexer *indexer = xmalloc(sizeof *indexer);
    *indexer = (struct name_indexer){.writer = writer,
                                     .terms_max = MIN_OF(budget_bytes / 1024, NAME_TERMS_MAX),
                                     .tallies_max = MIN_OF(budget_bytes / 128, GROUP_TALLIES_MAX)};
    return indexer;
}

void name_indexer_free(struct name_indexer *indexer)
{
    if (!indexer)
        return;
    free(indexer->slots);
    free(indexer->unwritten_terms.items);
    free(indexer->blocks.items);
    free(indexer->tallies.items);
    buffer_free(&indexer->sizes);
    buffer_free(&indexer->contents);
    free(indexer);
}

/* The name, and below it a byte that is 1 and one each for the role, the direction and the kind. */
static inline uint64_t term_of(const struct span *span)
{
    return (uint64_t)span->name << 32 | 1U << 24 | (uint32_t)span->role << 16 | (uint32_t)span->direction << 8 |
           span->kind;
}

static inline size_t home_of(const struct name_indexer *indexer, uint64_t term)
{
    /* Names count up, and the top bits of this product spread those most evenly. */
    uint64_t hash = (term << 32 | term >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (hash >> 32) * indexer->slot_count >> 32;
}

static inline struct term_slot *slot_of(const struct name_indexer *indexer, uint64_t term)
{
    for (size_t i = home_of(indexer, term);; i++) {
        struct term_slot *slot = &indexer->slots[i & (indexer->slot_count - 1)];
        if (slot->term == term || slot->term == 0)
            return slot;
    }
}

static void grow_slots(struct name_indexer *indexer)
{
    struct term_slot *old = indexer->slots;
    size_t old_count = indexer->slot_count;
    indexer->slot_count = MAX_OF(2 * old_count, 1024);
    indexer->slots = xcalloc(indexer->slot_count, sizeof *old);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].term)
            *slot_of(indexer, old[i].term) = old[i];
    free(old);
}

/* NULL if there are too many. */
static struct term_slot *add_term(struct name_indexer *indexer, uint64_t term)
{
    if (indexer->term_count == indexer->terms_max)
        return NULL;
    if (2 * indexer->term_count >= indexer->slot_count)
        grow_slots(indexer);
    struct term_slot *slot = slot_of(indexer, term);
    *slot = (struct term_slot){.term = term, .number = (uint32_t)indexer->term_count++, .tally = UINT32_MAX};
    *ARRAY_PUSH(indexer->unwritten_terms) = term;
    return slot;
}

static bool tally_block(struct name_indexer *indexer, struct shape_sums sums)
{
    size_t first = indexer->tallies.count;
    for (const struct shape_sum *sum = sums.items; sum < sums.items + sums.count; sum++) {
        const struct span *span = &sums.spans[sum->first_span];
        __builtin_prefetch(&indexer->slots[home_of(indexer, term_of(shape_ahead(sums, sum)))]);
        struct term_slot *slot = slot_of(indexer, term_of(span));
        if (slot->term == 0 && !(slot = add_term(indexer, term_of(span)))) {
            indexer->tallies.count = first;
            return false;
        }
        if (slot->tally >= first && slot->tally < indexer->tallies.count &&
            indexer->tallies.items[slot->tally].of == slot->number) {
            indexer->tallies.items[slot->tally].count += sum->count;
        } else {
            slot->tally = (uint32_t)indexer->tallies.count;
            *ARRAY_PUSH(indexer->tallies) = (struct tally){.of = slot->number, .count = sum->count};
        }
    }
    return true;
}

void name_indexer_add(struct name_indexer *indexer, const struct block_label *label, struct shape_sums sums)
{
    indexer->spans_seen += label->count;
    if (indexer->spans_seen <= UNINDEXED_SPANS || label->count < BLOCK_SPANS_MIN)
        return;
    if (indexer->slot_count == 0)
        grow_slots(indexer);
    if (tally_block(indexer, sums))
        *ARRAY_PUSH(indexer->blocks) = (struct grouped_block){
            .first = {.lane = label->lane, .index = label->first}, .tallies_end = indexer->tallies.count};
    if (indexer->blocks.count == GROUP_BLOCKS_MAX ||
        indexer->tallies.count + BLOCK_SPANS_MAX > indexer->tallies_max)
        name_indexer_flush(indexer);
}

static void write_terms(struct name_indexer *indexer)
{
    size_t count = indexer->unwritten_terms.count;
    for (size_t done = 0; done < count;) {
        struct block_label label = {.type = BLOCK_NAME_TERMS,
                                    .count = (uint32_t)MIN_OF(count - done, TERMS_IN_BLOCK_MAX),
                                    .first = indexer->term_count - count + done};
        indexer->contents.size = 0;
        for (int64_t name_before = 0, i = 0; i < label.count; i++) {
            uint64_t term = indexer->unwritten_terms.items[done++];
            buffer_put_signed(&indexer->contents, (int64_t)(term >> 32) - name_before);
            buffer_put_varint(&indexer->contents, term & 0xffffff);
            name_before = (int64_t)(term >> 32);
        }
        block_write(indexer->writer, label, buffer_slice(&indexer->contents));
    }
    indexer->unwritten_terms.count = 0;
}

static void write_group(struct name_indexer *indexer)
{
    indexer->contents.size = 0;
    buffer_put_varint(&indexer->contents, indexer->term_count);
    for (size_t i = 0; i < indexer->blocks.count; i++) {
        struct span_ref first = indexer->blocks.items[i].first;
        buffer_put_varint(&indexer->contents, first.lane);
        buffer_put_varint(&indexer->contents, first.index);
    }
    struct block_label label = {
        .type = BLOCK_NAME_GROUP, .count = (uint32_t)indexer->blocks.count, .lane = indexer->groups_written};
    block_write(indexer->writer, label, buffer_slice(&indexer->contents));
}

/* A counting sort. Afterwards `ends`, which has a zero for each term and one more, says where each term's end.
 */
static struct tally *sort_by_term(const struct name_indexer *indexer, uint32_t *ends)
{
    const struct tally *tallies = indexer->tallies.items;
    struct tally *sorted = xrealloc(NULL, indexer->tallies.count, sizeof *sorted);
    for (size_t i = 0; i < indexer->tallies.count; i++)
        ends[tallies[i].of + 1]++;
    for (size_t term = 1; term < indexer->term_count; term++)
        ends[term] += ends[term - 1];
    for (size_t block = 0, i = 0; block < indexer->blocks.count; block++)
        for (; i < indexer->blocks.items[block].tallies_end; i++)
            sorted[ends[tallies[i].of]++] = (struct tally){.of = (uint32_t)block, .count = tallies[i].count};
    return sorted;
}

/* Among very many names most counts are 1, which one bit says. */
static void put_list(struct name_indexer *indexer, const struct tally *tallies, size_t count)
{
    char *start = buffer_reserve(&indexer->contents, count * 2 * VARINT_MAX_BYTES), *at = start;
    for (size_t block_before = 0, i = 0; i < count; block_before = tallies[i++].of) {
        at = varint_write(at, (tallies[i].of - block_before) << 1 | (tallies[i].count > 1));
        if (tallies[i].count > 1)
            at = varint_write(at, tallies[i].count);
    }
    indexer->contents.size += (size_t)(at - start);
    buffer_put_varint(&indexer->sizes, (uint64_t)(at - start));
}

static void write_pieces(struct name_indexer *indexer)
{
    uint32_t *ends = xcalloc(indexer->term_count + 1, sizeof *ends);
    struct tally *sorted = sort_by_term(indexer, ends);
    for (size_t term = 0, start = 0; term < indexer->term_count;) {
        struct block_label label = {.type = BLOCK_NAME_PIECE, .lane = indexer->groups_written, .first = term};
        indexer->sizes.size = indexer->contents.size = 0;
        for (; term < indexer->term_count && indexer->sizes.size + indexer->contents.size < PIECE_TARGET_BYTES;
             start = ends[term++], label.count++)
            put_list(indexer, sorted + start, ends[term] - start);
        char head[VARINT_MAX_BYTES];
        const struct slice columns[] = {{head, (size_t)(varint_write(head, indexer->sizes.size) - head)},
                                        buffer_slice(&indexer->sizes),
                                        buffer_slice(&indexer->contents)};
        block_write_columns(indexer->writer, label, columns, COUNT_OF(columns));
    }
    free(sorted);
    free(ends);
}

void name_indexer_flush(struct name_indexer *indexer)
{
    if (indexer->blocks.count == 0)
        return;
    write_terms(indexer);
    write_group(indexer);
    write_pieces(indexer);
    indexer->groups_written++;
    indexer->blocks.count = indexer->tallies.count = 0;
}

bool name_terms_decode(const struct block_input *input, struct span *terms)
{
    struct cursor cursor = cursor_over(input->contents);
    uint64_t name = 0;
    for (struct span *term = terms; term < terms + input->label.count; term++) {
        name += (uint64_t)cursor_signed(&cursor);
        uint64_t class = cursor_varint(&cursor);
        *term = (struct span){.name = input_string(input, name),
                              .kind = (uint8_t) class,
                              .direction = (uint8_t)(class >> 8),
                              .role = (uint8_t)(class >> 16)};
        /* What only a later version knows is left to the spans, which say so. */
        if (term->kind >= KIND_COUNT || term->direction >= DIRECTION_COUNT ||
            (term->role && !role_is_known(term->role)))
            return false;
    }
    return !cursor.failed;
}

bool name_group_decode(const struct block_input *input, struct span_ref *blocks, uint64_t *term_count)
{
    struct cursor cursor = cursor_over(input->contents);
    *term_count = cursor_varint(&cursor);
    for (size_t i = 0; i < input->label.count; i++) {
        blocks[i].lane = cursor_varint(&cursor);
        blocks[i].index = cursor_varint(&cursor);
    }
    return !cursor.failed;
}

static bool add_list(struct cursor list, uint32_t *counts, size_t block_count)
{
    for (uint64_t block = 0; cursor_left(&list);) {
        uint64_t step = cursor_varint(&list), count = step & 1 ? cursor_varint(&list) : 1;
        block += step >> 1;
        if (block >= block_count || count > BLOCK_SPANS_MAX - counts[block])
            return false;
        counts[block] += (uint32_t)count;
    }
    return !list.failed;
}

bool name_piece_add(const struct block_input *input, const uint32_t *terms, size_t term_count, uint32_t *counts,
                    size_t block_count)
{
    struct cursor lists = cursor_over(input->contents), sizes = cursor_over(cursor_sized(&lists));
    for (uint64_t term = input->label.first, done = 0; done < term_count; term++) {
        struct slice list = cursor_bytes(&lists, cursor_varint(&sizes));
        if (term == terms[done] && !add_list(cursor_over(list), counts, block_count))
            return false;
        done += term == terms[done];
    }
    return !lists.failed && !sizes.failed;
}
