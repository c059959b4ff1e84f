#include "query/busy.h"

#include "base/decimal.h"
#include "base/dictionary.h"
#include "query/tiles-private.h"

#define STRETCH_PIECES 131072
#define FIGURES (CONCURRENCY_LEVELS + 4)

_Static_assert(sizeof(struct busy_totals) == FIGURES * sizeof(int64_t), "it is stored as it is");

static void add_piece(struct busy_totals *totals, struct time_range piece, const struct running *running)
{
    uint32_t count = running_total(running);
    int64_t ns = count ? piece.to_ns - piece.from_ns : 0;
    totals->concurrency_ns[MIN_OF(count, CONCURRENCY_LEVELS - 1)] += ns;
    totals->peak_concurrency = MAX_OF(totals->peak_concurrency, count);
    totals->copying_ns += running->copies ? ns : 0;
    totals->overlap_ns += running_overlaps(running) ? ns : 0;
    totals->overlap_with_blits_ns += running_overlaps_with_blits(running) ? ns : 0;
}

void busy_totals_merge(struct busy_totals *into, const struct busy_totals *part)
{
    for (size_t i = 0; i < CONCURRENCY_LEVELS; i++)
        into->concurrency_ns[i] = saturating_add(into->concurrency_ns[i], part->concurrency_ns[i]);
    into->copying_ns = saturating_add(into->copying_ns, part->copying_ns);
    into->overlap_ns = saturating_add(into->overlap_ns, part->overlap_ns);
    into->overlap_with_blits_ns = saturating_add(into->overlap_with_blits_ns, part->overlap_with_blits_ns);
    into->peak_concurrency = MAX_OF(into->peak_concurrency, part->peak_concurrency);
}

struct busy_writer busy_writer_resume(struct block_writer *writer, const struct trace_reader *written,
                                      uint32_t device)
{
    size_t after = directory_find(&written->store->directory, BLOCK_BUSY, device, UINT64_MAX);
    const struct block_label *last = after ? reader_label(written, after - 1) : NULL;
    bool has_last = last && last->type == BLOCK_BUSY && last->lane == device;
    return (struct busy_writer){
        .writer = writer, .device = device, .label.end_ns = has_last ? last->end_ns : 0};
}

void busy_writer_flush(struct busy_writer *busy)
{
    busy->label.type = BLOCK_BUSY;
    busy->label.lane = busy->device;
    busy->label.first = (uint64_t)busy->label.start_ns;
    if (busy->label.count)
        block_write(busy->writer, busy->label, KEY_OF(busy->totals));
    busy->totals = (struct busy_totals){0};
    busy->label.count = 0;
}

void busy_writer_add(struct busy_writer *busy, struct time_range piece, const struct running *running)
{
    if (piece.to_ns <= busy->label.end_ns)
        return;
    piece.from_ns = MAX_OF(piece.from_ns, busy->label.end_ns);
    busy->label.start_ns = busy->label.count++ ? busy->label.start_ns : piece.from_ns;
    busy->label.end_ns = piece.to_ns;
    add_piece(&busy->totals, piece, running);
    if (busy->label.count == STRETCH_PIECES)
        busy_writer_flush(busy);
}

void busy_writer_catch_up(struct busy_writer *busy, struct trace_reader *written, int64_t to_ns)
{
    if (busy->label.end_ns >= to_ns)
        return;
    struct sweep sweep =
        sweep_open_device(written, busy->device, (struct time_range){busy->label.end_ns, to_ns});
    for (struct time_range piece; sweep_next(&sweep, &piece);)
        busy_writer_add(busy, piece, &sweep.running);
    sweep_close(&sweep);
}

static void add_by_sweeping(struct trace_reader *reader, uint32_t device, struct time_range range,
                            struct busy_totals *into)
{
    if (range.from_ns >= range.to_ns)
        return;
    struct busy_totals totals = {0};
    struct sweep sweep = sweep_open_device(reader, device, range);
    for (struct time_range piece; sweep_next(&sweep, &piece);)
        add_piece(&totals, piece, &sweep.running);
    sweep_close(&sweep);
    busy_totals_merge(into, &totals);
}

struct busy_totals query_busy_totals(struct trace_reader *reader, uint32_t device, struct time_range range)
{
    const block_directory *directory = &reader->store->directory;
    struct busy_totals totals = {0}, part;
    const struct buffer *contents = &reader->cache.reader.contents;
    for (size_t i = directory_find(directory, BLOCK_BUSY, device, (uint64_t)range.from_ns);
         i < directory->count; i++) {
        const struct block_label *label = &directory->items[i].label;
        if (label->type != BLOCK_BUSY || label->lane != device || label->end_ns > range.to_ns)
            break;
        if (label->start_ns < range.from_ns || label->end_ns < label->start_ns ||
            !store_read_block(reader->store, &reader->cache.reader, i, &(struct block_label){0}) ||
            contents->size != sizeof part)
            continue;
        memcpy(&part, contents->data, sizeof part);
        add_by_sweeping(reader, device, (struct time_range){range.from_ns, label->start_ns}, &totals);
        busy_totals_merge(&totals, &part);
        range.from_ns = label->end_ns;
    }
    add_by_sweeping(reader, device, range, &totals);
    return totals;
}
