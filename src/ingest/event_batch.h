/* One track's events in memory, as they were given, with keys that sort them as the sink's sorter would. */
#pragma once
#include "base/sort_entries.h"
#include "ingest/sink.h"

/* Spans with the same start and end reach the sink's sorter in this order, and within each by a rank. */
enum tie_class {
    TIE_PLAIN,    /* as they came */
    TIE_PAIRED,   /* by their pair_key */
    TIE_EXCHANGE, /* as matching gives them back */
};

/* How a payload starts. Then come the rank unless it is plain, the links, and the arguments. */
struct batched_head {
    struct span span;
    uint32_t link_count, tie_class;
};

/* All zeros is empty. */
struct event_batch {
    ARRAY(struct sort_entry) entries;
    struct buffer payloads;
};

void event_batch_free(struct event_batch *batch);

static inline size_t event_batch_bytes(const struct event_batch *batch)
{
    return batch->entries.count * sizeof *batch->entries.items + batch->payloads.size;
}

/* `rank` has an enum tie_class as its major part, or is NULL for a plain span. `nests` is as for its track.
 * Gives the bytes that it took. */
size_t event_batch_add(struct event_batch *batch, const struct sink_event *event, const struct sort_key *rank,
                       bool nests);

/* Leaves it empty, with room for not much more than `bytes`. */
void event_batch_clear(struct event_batch *batch, size_t bytes);
void event_batch_swap(struct event_batch *a, struct event_batch *b);

/* Appends `count` events of `from`, starting at its entry `first`. */
void event_batch_append(struct event_batch *to, const struct event_batch *from, size_t first, size_t count);

/* Their payloads stay. */
void event_batch_drop_first(struct event_batch *batch, size_t count);

/* The same, and frees the room of the payloads that came before all that are left. */
void event_batch_forget_first(struct event_batch *batch, size_t count);

/* Sorts the entries from `first` on: by start, the longer first where spans nest, and then by rank. */
void event_batch_sort(struct event_batch *batch, size_t first, struct buffer *spare);

/* Among the sorted entries from `first` on: the first that starts at or after that time. */
size_t event_batch_find(const struct event_batch *batch, size_t first, int64_t time_ns);

static inline const struct batched_head *event_batch_head(const struct event_batch *batch, size_t index)
{
    return (const void *)(batch->payloads.data + batch->entries.items[index].offset);
}

static inline int64_t event_batch_start(const struct event_batch *batch, size_t index)
{
    return key_to_signed(batch->entries.items[index].key.middle);
}

struct sort_key event_batch_rank(const struct event_batch *batch, size_t index);

/* The event borrows from the batch. */
static inline struct sink_event event_batch_get(const struct event_batch *batch, size_t index)
{
    const struct batched_head *head = event_batch_head(batch, index);
    const char *links = (const char *)(head + 1) + (head->tie_class == TIE_PLAIN ? 0 : sizeof(struct sort_key));
    const char *args = links + head->link_count * sizeof(struct link_end);
    return (struct sink_event){
        .span = head->span,
        .args = {args, (size_t)((const char *)head + batch->entries.items[index].size - args)},
        .links = (const void *)links,
        .link_count = head->link_count};
}
