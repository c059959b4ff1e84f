#include "base/sorter.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/sort_entries.h"
#include "base/worker.h"

#define RUN_BUFFER_BYTES (64 * KIB)
#define PREFETCH_BYTES 512
#define RECORD_HEADER_MAX (4 * VARINT_MAX_BYTES)
/* Larger batches sort no faster, and touching fresh memory costs more than the page cache does. */
#define BATCH_MAX_BYTES (128 * MIB)
/* Of the records that the worker merges at a time. They should still be in the cache when they are used. */
#define MERGED_MAX_BYTES (512 * KIB)
/* A batch of so many gets huge pages, if two of those are little of the budget. */
#define HUGE_PAGES_FROM_RECORDS 8192
#define HUGE_PAGES_BUDGET_BYTES (64 * MIB)

/* On disk a record is four varints (each key part as a change from the record before, then the payload's
 * size) and the payload. */
struct run {
    uint64_t offset, end;
    struct buffer bytes;
    struct cursor unread; /* of those bytes */
    size_t payload_size;  /* of its least record, whose key is in the merge's heap */
};

struct run_file {
    int fd;
    uint64_t size;
    struct buffer pending;
    struct sort_key previous;
    ARRAY(struct run) runs;
};

struct merge {
    int fd;
    struct run *runs;
    heap order;
    size_t batch_bytes;
};

struct batch {
    ARRAY(struct sort_entry) entries;
    struct buffer payloads;
};

struct sorter {
    size_t budget_bytes;
    struct error *failure;
    uint64_t count;

    struct batch own; /* the caller's, to fill and later to read */

    /* The worker's, while it sorts and writes a full batch, or merges the next one. */
    struct worker worker;
    struct batch other;
    struct sort_entry *spare;
    struct run_file file;
    struct merge merge;
    struct error worker_failure;

    bool reading;
    const struct sort_entry *sorted; /* the entries of `own` */
    size_t position;
};

struct sorter *sorter_new(size_t budget_bytes, struct error *failure)
{
    struct sorter *sorter = xcalloc(1, sizeof *sorter);
    sorter->budget_bytes = MIN_OF(budget_bytes, BATCH_MAX_BYTES);
    sorter->failure = failure;
    sorter->file.fd = -1;
    return sorter;
}

static void run_file_close(struct run_file *file)
{
    for (size_t i = 0; i < file->runs.count; i++)
        buffer_free(&file->runs.items[i].bytes);
    free(file->runs.items);
    buffer_free(&file->pending);
    if (file->fd >= 0)
        close(file->fd);
}

static void release_batches(struct sorter *sorter)
{
    worker_stop(&sorter->worker);
    free(sorter->own.entries.items);
    free(sorter->other.entries.items);
    free(sorter->spare);
    buffer_free(&sorter->own.payloads);
    buffer_free(&sorter->other.payloads);
    sorter->own = sorter->other = (struct batch){0};
    sorter->spare = NULL;
}

void sorter_free(struct sorter *sorter)
{
    if (!sorter)
        return;
    release_batches(sorter);
    run_file_close(&sorter->file);
    free(sorter->merge.order.items);
    free(sorter);
}

void sorter_clear(struct sorter *sorter)
{
    worker_wait(&sorter->worker);
    run_file_close(&sorter->file);
    free(sorter->merge.order.items);
    sorter->file = (struct run_file){.fd = -1};
    sorter->merge = (struct merge){0};
    sorter->own.entries.count = sorter->own.payloads.size = sorter->count = sorter->position = 0;
    sorter->reading = false;
}

uint64_t sorter_count(const struct sorter *sorter)
{
    return sorter->count;
}

static void run_file_flush(struct run_file *file, struct error *failure)
{
    if (file->fd < 0 && !error_is_set(failure))
        file->fd = scratch_open(failure);
    if (!error_is_set(failure) && !file_write_all(file->fd, file->pending.data, file->pending.size))
        scratch_failed(failure);
    file->size += file->pending.size;
    file->pending.size = 0;
}

static inline void run_file_put(struct run_file *file, struct sorted_record record, struct error *failure)
{
    char *at = buffer_reserve(&file->pending, RECORD_HEADER_MAX + record.payload.size);
    at = varint_write(at, zigzag_encode((int64_t)(record.key.major - file->previous.major)));
    at = varint_write(at, zigzag_encode((int64_t)(record.key.middle - file->previous.middle)));
    at = varint_write(at, zigzag_encode((int64_t)(record.key.minor - file->previous.minor)));
    at = varint_write(at, record.payload.size);
    memcpy(at, record.payload.data, record.payload.size);
    file->pending.size = (size_t)(at - file->pending.data) + record.payload.size;
    file->previous = record.key;
    if (file->pending.size >= 4 * RUN_BUFFER_BYTES)
        run_file_flush(file, failure);
}

static void run_file_end_run(struct run_file *file, struct error *failure)
{
    run_file_flush(file, failure);
    uint64_t start = file->runs.count ? file->runs.items[file->runs.count - 1].end : 0;
    *ARRAY_PUSH(file->runs) = (struct run){.offset = start, .end = file->size};
    file->previous = (struct sort_key){0};
}

static const struct sort_entry *sort_batch(struct sorter *sorter, struct batch *batch)
{
    sorter->spare = xrealloc(sorter->spare, batch->entries.count, sizeof *sorter->spare);
    return sort_entries(batch->entries.items, sorter->spare, batch->entries.count);
}

static inline struct sorted_record batch_record(const struct batch *batch, const struct sort_entry *sorted,
                                                size_t i)
{
    const char *payloads = buffer_slice(&batch->payloads).data;
    __builtin_prefetch(sorted + MIN_OF(i + 32, batch->entries.count));
    if (i + 8 < batch->entries.count)
        __builtin_prefetch(payloads + sorted[i + 8].offset);
    return (struct sorted_record){sorted[i].key, {payloads + sorted[i].offset, sorted[i].size}};
}

static inline void batch_add(struct batch *batch, const struct sort_key *key, struct slice payload)
{
    struct sort_entry *entry = ARRAY_PUSH(batch->entries);
    /* The other thread has just read this memory, and is slow to give it up. */
    __builtin_prefetch(batch->entries.items + MIN_OF(batch->entries.count + 16, batch->entries.capacity), 1);
    __builtin_prefetch(buffer_reserve(&batch->payloads, payload.size + PREFETCH_BYTES) + PREFETCH_BYTES, 1);
    entry->key = *key;
    entry->offset = (uint32_t)batch->payloads.size;
    entry->size = (uint32_t)payload.size;
    buffer_put_slice(&batch->payloads, payload);
}

static inline size_t batch_bytes(const struct batch *batch)
{
    return batch->entries.count * sizeof(struct sort_entry) + batch->payloads.size;
}

/* It works on copies, as what it changes would else share cache lines with what the caller changes. */
static void run_file_put_all(struct run_file *into, struct batch batch, const struct sort_entry *sorted,
                             struct error *failure)
{
    struct run_file file = *into;
    for (size_t i = 0; i < batch.entries.count; i++)
        run_file_put(&file, batch_record(&batch, sorted, i), failure);
    *into = file;
}

static void write_full_batch(void *context)
{
    struct sorter *sorter = context;
    run_file_put_all(&sorter->file, sorter->other, sort_batch(sorter, &sorter->other), &sorter->worker_failure);
    run_file_end_run(&sorter->file, &sorter->worker_failure);
}

static void await_worker(struct sorter *sorter)
{
    worker_wait(&sorter->worker);
    if (error_is_set(&sorter->worker_failure) && !error_is_set(sorter->failure))
        *sorter->failure = sorter->worker_failure;
}

static void trade_batches(struct sorter *sorter)
{
    await_worker(sorter);
    struct batch done = sorter->other;
    sorter->other = sorter->own;
    sorter->own = done;
}

static void spill(struct sorter *sorter)
{
    trade_batches(sorter);
    sorter->own.entries.count = sorter->own.payloads.size = 0;
    worker_start(&sorter->worker, write_full_batch, sorter);
}

/* Growing there by small pages would cost a fault for each. */
static void give_huge_pages(struct batch *batch)
{
    if (batch->entries.capacity * sizeof(struct sort_entry) >= HUGE_PAGES_FROM_BYTES ||
        batch->payloads.capacity >= HUGE_PAGES_FROM_BYTES)
        return;
    batch->entries.items = xmove_to_huge_pages(
        batch->entries.items, batch->entries.count * sizeof(struct sort_entry), HUGE_PAGES_FROM_BYTES);
    batch->entries.capacity = HUGE_PAGES_FROM_BYTES / sizeof(struct sort_entry);
    batch->payloads.data =
        xmove_to_huge_pages(batch->payloads.data, batch->payloads.size, HUGE_PAGES_FROM_BYTES);
    batch->payloads.capacity = HUGE_PAGES_FROM_BYTES;
}

void sorter_push_parts(struct sorter *sorter, uint64_t major, uint64_t middle, uint64_t minor,
                       struct slice payload)
{
    struct batch *batch = &sorter->own;
    if (error_is_set(sorter->failure))
        return;
    batch_add(batch, &(struct sort_key){major, middle, minor}, payload);
    sorter->count++;
    if (batch->entries.count == HUGE_PAGES_FROM_RECORDS && sorter->budget_bytes >= HUGE_PAGES_BUDGET_BYTES)
        give_huge_pages(batch);
    /* There are two batches, and spare entries for one. */
    if (3 * batch->entries.count * sizeof(struct sort_entry) + 2 * batch->payloads.size >= sorter->budget_bytes)
        spill(sorter);
}

/* Afterwards the run has at least `wanted` unread bytes, or all that it has left. */
static void run_fill(struct run *run, int fd, size_t wanted, struct error *failure)
{
    size_t unread = cursor_left(&run->unread);
    if (unread >= wanted || run->offset == run->end)
        return;
    if (unread)
        memmove(run->bytes.data, run->unread.at, unread);
    run->bytes.size = unread;
    size_t size = MIN_OF(MAX_OF(wanted, RUN_BUFFER_BYTES) - unread, run->end - run->offset);
    if (file_read_at(fd, buffer_reserve(&run->bytes, size), size, run->offset))
        run->bytes.size += size;
    else
        scratch_failed(failure);
    run->offset += size;
    run->unread = cursor_over(buffer_slice(&run->bytes));
}

/* Moves `key` on to that of the run's next record, whose payload is then the first of the unread bytes. */
static inline __attribute__((always_inline)) bool run_advance(struct run *run, int fd, struct sort_key *key,
                                                              struct error *failure)
{
    if (cursor_left(&run->unread) < RECORD_HEADER_MAX)
        run_fill(run, fd, RECORD_HEADER_MAX, failure);
    struct cursor header = run->unread;
    if (cursor_left(&header) == 0) {
        buffer_free(&run->bytes);
        return false;
    }
    key->major += (uint64_t)cursor_signed(&header);
    key->middle += (uint64_t)cursor_signed(&header);
    key->minor += (uint64_t)cursor_signed(&header);
    run->payload_size = cursor_varint(&header);
    run->unread.at = header.at;
    if (cursor_left(&header) < run->payload_size)
        run_fill(run, fd, run->payload_size, failure);
    return true;
}

static struct merge merge_start(struct sorter *sorter, size_t first, size_t count)
{
    struct merge merge = {.fd = sorter->file.fd,
                          .runs = sorter->file.runs.items + first,
                          .batch_bytes = MIN_OF(sorter->budget_bytes / 16 + 1, MERGED_MAX_BYTES)};
    for (size_t i = 0; i < count; i++) {
        struct heap_entry entry = {.source = i};
        if (run_advance(&merge.runs[i], merge.fd, &entry.key, sorter->failure))
            heap_push(&merge.order, entry);
    }
    return merge;
}

/* The next records in order. There are none after the last. */
static void merge_some(struct merge *merge, struct batch *merged, struct error *failure)
{
    size_t most_bytes = merge->batch_bytes;
    struct batch batch = *merged;
    batch.entries.count = batch.payloads.size = 0;
    while (merge->order.count && batch_bytes(&batch) < most_bytes && !error_is_set(failure)) {
        struct heap_entry least = merge->order.items[0], rival = heap_second(&merge->order);
        struct run *run = &merge->runs[least.source];
        bool has_more;
        /* In nearly sorted input, one run stays the least for long. */
        do {
            batch_add(&batch, &least.key, cursor_bytes(&run->unread, run->payload_size));
            has_more = run_advance(run, merge->fd, &least.key, failure);
        } while (has_more && heap_entry_less(&least, &rival) && batch_bytes(&batch) < most_bytes);
        if (has_more)
            heap_replace_top(&merge->order, least);
        else
            heap_pop(&merge->order);
    }
    *merged = batch;
}

/* Merges groups of runs into longer ones until a buffer for each fits in the budget. */
static void reduce_runs(struct sorter *sorter)
{
    size_t fan_in = MAX_OF(sorter->budget_bytes / RUN_BUFFER_BYTES, 2);
    while (sorter->file.runs.count > fan_in && !error_is_set(sorter->failure)) {
        struct run_file longer = {.fd = -1};
        for (size_t first = 0; first < sorter->file.runs.count; first += fan_in) {
            size_t count = MIN_OF(fan_in, sorter->file.runs.count - first);
            struct merge merge = merge_start(sorter, first, count);
            do {
                merge_some(&merge, &sorter->own, sorter->failure);
                run_file_put_all(&longer, sorter->own, sorter->own.entries.items, sorter->failure);
            } while (sorter->own.entries.count);
            run_file_end_run(&longer, sorter->failure);
            free(merge.order.items);
        }
        run_file_close(&sorter->file);
        sorter->file = longer;
    }
}

static void merge_next_batch(void *context)
{
    struct sorter *sorter = context;
    merge_some(&sorter->merge, &sorter->other, &sorter->worker_failure);
}

static void start_reading(struct sorter *sorter)
{
    sorter->reading = true;
    await_worker(sorter);
    if (sorter->file.runs.count == 0) {
        sorter->sorted = sort_batch(sorter, &sorter->own);
        return;
    }
    spill(sorter);
    await_worker(sorter);
    release_batches(sorter);
    reduce_runs(sorter);
    if (error_is_set(sorter->failure))
        return;
    sorter->merge = merge_start(sorter, 0, sorter->file.runs.count);
    worker_start(&sorter->worker, merge_next_batch, sorter);
}

/* Whether there is another record, once those at hand are used up. */
static bool take_more(struct sorter *sorter)
{
    if (sorter->file.runs.count == 0 || error_is_set(sorter->failure))
        return false;
    trade_batches(sorter);
    sorter->sorted = sorter->own.entries.items;
    sorter->position = 0;
    worker_start(&sorter->worker, merge_next_batch, sorter);
    return sorter->own.entries.count && !error_is_set(sorter->failure);
}

bool sorter_next(struct sorter *sorter, struct sorted_record *record)
{
    if (!sorter->reading && !error_is_set(sorter->failure))
        start_reading(sorter);
    if (error_is_set(sorter->failure) || (sorter->position == sorter->own.entries.count && !take_more(sorter)))
        return false;
    *record = batch_record(&sorter->own, sorter->sorted, sorter->position++);
    return true;
}
