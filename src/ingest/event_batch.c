#include "ingest/event_batch.h"

#include <stdlib.h>

#define PREFETCHED_EVENTS 16

/* Payloads are read in place. */
static size_t aligned(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

void event_batch_free(struct event_batch *batch)
{
    free(batch->entries.items);
    buffer_free(&batch->payloads);
    *batch = (struct event_batch){0};
}

void event_batch_clear(struct event_batch *batch, size_t bytes)
{
    if (batch->payloads.capacity / 4 > bytes)
        event_batch_free(batch);
    batch->entries.count = batch->payloads.size = 0;
}

void event_batch_swap(struct event_batch *a, struct event_batch *b)
{
    struct event_batch was_a = *a;
    *a = *b;
    *b = was_a;
}

size_t event_batch_add(struct event_batch *batch, const struct sink_event *event, const struct sort_key *rank,
                       bool nests)
{
    struct buffer *payloads = &batch->payloads;
    size_t offset = payloads->size, link_bytes = event->link_count * sizeof *event->links;
    size_t size = sizeof(struct batched_head) + (rank ? sizeof *rank : 0) + link_bytes + event->args.size;
    *(struct batched_head *)(void *)buffer_reserve(payloads, aligned(size)) =
        (struct batched_head){.span = event->span,
                              .link_count = (uint32_t)event->link_count,
                              .tie_class = rank ? (uint32_t)rank->major : TIE_PLAIN};
    if (size > sizeof(struct batched_head)) {
        payloads->size += sizeof(struct batched_head);
        buffer_append(payloads, rank, rank ? sizeof *rank : 0);
        buffer_append(payloads, event->links, link_bytes);
        buffer_put_slice(payloads, event->args);
    }
    payloads->size = offset + aligned(size);
    /* This memory was last used by the other thread. */
    if (batch->entries.capacity - batch->entries.count > PREFETCHED_EVENTS)
        __builtin_prefetch(batch->entries.items + batch->entries.count + PREFETCHED_EVENTS, 1);
    if (payloads->capacity - offset > PREFETCHED_EVENTS * sizeof(struct batched_head))
        __builtin_prefetch(payloads->data + offset + PREFETCHED_EVENTS * sizeof(struct batched_head), 1);
    int64_t duration_ns = span_duration(&event->span);
    *ARRAY_PUSH(batch->entries) =
        (struct sort_entry){.key = {.middle = key_from_signed(event->span.start_ns),
                                    .minor = (uint64_t)(nests ? INT64_MAX - duration_ns : duration_ns)},
                            .offset = (uint32_t)offset,
                            .size = (uint32_t)size};
    return aligned(size) + sizeof(struct sort_entry);
}

void event_batch_append(struct event_batch *to, const struct event_batch *from, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++) {
        struct sort_entry entry = from->entries.items[i];
        char *out = buffer_reserve(&to->payloads, aligned(entry.size));
        const char *in = from->payloads.data + entry.offset;
        /* Most have only a head, whose copy needs no call. */
        if (entry.size == sizeof(struct batched_head))
            memcpy(out, in, sizeof(struct batched_head));
        else
            memcpy(out, in, entry.size);
        entry.offset = (uint32_t)to->payloads.size;
        to->payloads.size += aligned(entry.size);
        *ARRAY_PUSH(to->entries) = entry;
    }
}

void event_batch_drop_first(struct event_batch *batch, size_t count)
{
    batch->entries.count -= count;
    if (count)
        memmove(batch->entries.items, batch->entries.items + count,
                batch->entries.count * sizeof *batch->entries.items);
}

void event_batch_forget_first(struct event_batch *batch, size_t count)
{
    event_batch_drop_first(batch, count);
    uint32_t unused = (uint32_t)batch->payloads.size;
    for (size_t i = 0; i < batch->entries.count; i++)
        unused = MIN_OF(unused, batch->entries.items[i].offset);
    for (size_t i = 0; i < batch->entries.count; i++)
        batch->entries.items[i].offset -= unused;
    batch->payloads.size -= unused;
    if (unused)
        memmove(batch->payloads.data, batch->payloads.data + unused, batch->payloads.size);
}

size_t event_batch_find(const struct event_batch *batch, size_t first, int64_t time_ns)
{
    size_t low = first;
    for (size_t high = batch->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (event_batch_start(batch, middle) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct sort_key rank_at(const struct event_batch *batch, size_t offset)
{
    const struct batched_head *head = (const void *)(batch->payloads.data + offset);
    return head->tie_class == TIE_PLAIN ? (struct sort_key){0}
                                        : *(const struct sort_key *)(const void *)(head + 1);
}

struct sort_key event_batch_rank(const struct event_batch *batch, size_t index)
{
    return rank_at(batch, batch->entries.items[index].offset);
}

/* Of equals, the one that came first has the lower offset. */
static int compare_ranks(const void *left, const void *right, void *batch)
{
    const struct sort_entry *a = left, *b = right;
    struct sort_key of_a = rank_at(batch, a->offset), of_b = rank_at(batch, b->offset);
    return sort_key_less(&of_a, &of_b) ? -1 : sort_key_less(&of_b, &of_a) ? 1 : COMPARE(a->offset, b->offset);
}

void event_batch_sort(struct event_batch *batch, size_t first, struct buffer *spare)
{
    size_t count = batch->entries.count - first;
    if (count == 0)
        return;
    struct sort_entry *entries = batch->entries.items + first;
    /* With one major key, they are sorted in place. */
    sort_entries(entries, (void *)buffer_reserve(spare, count * sizeof *entries), count);
    for (size_t tie = 0, after = 1; tie < count; tie = after++) {
        while (after < count && entries[tie].key.middle == entries[after].key.middle &&
               entries[tie].key.minor == entries[after].key.minor)
            after++;
        if (after - tie > 1)
            qsort_r(entries + tie, after - tie, sizeof *entries, compare_ranks, batch);
    }
}
