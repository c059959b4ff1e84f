#include "store/sifting.h"

#include "base/worker.h"
#include "store/span_block.h"

/* Fewer are sifted before a thread has started. */
#define SHARED_BLOCKS_MIN 16

/* One thread's share. */
struct share {
    const struct store *store;
    const struct sieve *sieve;
    const size_t *entries;
    size_t count, done;
    struct block_reader *reader;
    struct sifted_spans *sifted;
};

void sifter_free(struct sifter *sifter)
{
    for (size_t i = 0; i < COUNT_OF(sifter->readers); i++)
        block_reader_free(&sifter->readers[i]);
}

static bool sift_block(const struct share *share, size_t entry)
{
    const struct store *store = share->store;
    const struct block_label *label = &store->directory.items[entry].label;
    const struct placed_segment *placed = store_segment_of(store, label);
    struct block_input input = {.version = placed->segment->file->blocks.version,
                                .strings = store->is_one_segment ? NULL : &placed->strings};
    if (!store_read_block(store, share->reader, entry, &input.label))
        return false;
    input.contents = buffer_slice(&share->reader->contents);
    struct sifted_spans *sifted = share->sifted;
    size_t before = sifted->count;
    if (!span_block_sift(&input, share->sieve, sifted) || input.is_from_later_version) {
        sifted->count = before;
        return false;
    }
    store_place_spans(store, label, sifted->spans + before, sifted->count - before);
    return true;
}

static void sift_share(void *context)
{
    struct share *share = context;
    share->sifted->count = 0;
    while (share->done < share->count && sift_block(share, share->entries[share->done]))
        share->done++;
}

static bool append_sifted(struct sifted_spans *to, const struct sifted_spans *from)
{
    if (to->count + from->count > SIFTED_SPANS_MAX)
        return false;
    memcpy(to->spans + to->count, from->spans, from->count * sizeof *to->spans);
    memcpy(to->indexes + to->count, from->indexes, from->count * sizeof *to->indexes);
    to->count += from->count;
    return true;
}

size_t sift_blocks(struct sifter *sifter, const struct store *store, const size_t *entries, size_t count,
                   const struct sieve *sieve)
{
    struct share first = {.store = store,
                          .sieve = sieve,
                          .entries = entries,
                          .count = count < SHARED_BLOCKS_MIN ? count : count / 2,
                          .reader = &sifter->readers[0],
                          .sifted = &sifter->sifted};
    struct share second = {.store = store,
                           .sieve = sieve,
                           .entries = entries + first.count,
                           .count = count - first.count,
                           .reader = &sifter->readers[1],
                           .sifted = &sifter->second_half};
    /* The thread ends here, so that a program that has a reader may fork. */
    struct worker worker = {0};
    if (second.count)
        worker_start(&worker, sift_share, &second);
    sift_share(&first);
    worker_stop(&worker);
    bool goes_on = first.done == first.count && second.done && append_sifted(first.sifted, second.sifted);
    return first.done + (goes_on ? second.done : 0);
}
