/* What the files of this layer share behind the door. */
#pragma once
#include "base/dictionary.h"
#include "query/abandon.h"
#include "query/stores.h"
#include "store/cache.h"

#define RECENT_ENTRIES 256
#define RECENT_KEYS 256

struct remembered_key {
    uint32_t id;
    enum known_key key;
};

struct trace_reader {
    struct store *store;
    size_t memory_bytes;
    struct block_cache cache;
    note_list notes;
    bool has_joint_links;
    struct reader_watch watch;
    struct name_search *name_search;       /* NULL until the index of names is used */
    size_t recent_entries[RECENT_ENTRIES]; /* guesses that spare a search of the directory */
    struct remembered_key recent_keys[RECENT_KEYS];
    struct dictionary possible_keys; /* the answers of reader_may_have_key */
};

static inline const struct block_label *reader_label(const struct trace_reader *reader, size_t entry)
{
    return &reader->store->directory.items[entry].label;
}

/* As directory_find, but quicker near the last place. */
size_t reader_find_entry(struct trace_reader *reader, unsigned type, uint64_t lane, uint64_t first);

/* What these lend lies in the cache: see CACHE_KEEPS_BLOCKS. */

/* The block of this type and lane whose items include `item`, or NULL; *position is the item's place in it. */
const struct decoded_block *reader_block_holding(struct trace_reader *reader, unsigned type, uint64_t lane,
                                                 uint64_t item, size_t *position);

/* As reader_lane_spans, to the end of their block. */
size_t reader_borrow_spans(struct trace_reader *reader, const struct lane *lane, uint64_t *index,
                           const struct span **spans);

/* For args_next. */
struct slice reader_borrow_args(struct trace_reader *reader, struct span_ref ref);

/* The entry of a lane's first block that ends at or after a time, or the one after its last. */
size_t reader_lane_first_block(const struct trace_reader *reader, const struct lane *lane, int64_t from_ns);

void name_search_free(struct name_search *search);

/* How many blocks hold a range's spans, without reading any. */
size_t reader_lane_blocks(const struct trace_reader *reader, const struct lane *lane, struct time_range range);
