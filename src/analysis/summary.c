#include "analysis/summary.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "base/progress.h"
#include "query/rows.h"
#include "query/sweep.h"

struct pass {
    struct time_range range;
    struct name_totals *names;
    struct gpu_totals *device, *all;
    uint64_t done, total;
};

static void add_ns(int64_t *total, int64_t ns)
{
    *total = saturating_add(*total, ns);
}

static struct time_range clipped(const struct span *span, struct time_range range)
{
    return (struct time_range){MAX_OF(span->start_ns, range.from_ns), MIN_OF(span->end_ns, range.to_ns)};
}

static void count_copy(struct gpu_totals *totals, const struct span *span, int64_t ns)
{
    struct transfer_totals *direction = &totals->directions[span->direction];
    bool sized = span->flags & SPAN_HAS_BYTES;
    totals->copies++;
    add_ns(&totals->copy_ns, ns);
    add_ns(&totals->copy_bytes, span->amount);
    totals->copy_bytes_missing |= !sized;
    direction->count++;
    add_ns(&direction->ns, ns);
    add_ns(&direction->bytes, span->amount);
    add_ns(&direction->sized_ns, sized ? span_duration(span) : 0);
    direction->bytes_missing |= !sized;
}

static void count_operation(struct gpu_totals *totals, const struct span *span, struct time_range part)
{
    int64_t ns = part.to_ns - part.from_ns;
    totals->first_ns = gpu_operations(totals) ? MIN_OF(totals->first_ns, part.from_ns) : part.from_ns;
    totals->last_ns = MAX_OF(totals->last_ns, part.to_ns);
    totals->unplaced |= (span->flags & SPAN_UNPLACED) != 0;
    if (span->kind == KIND_COPY) {
        count_copy(totals, span, ns);
    } else if (span->kind == KIND_MEMSET) {
        totals->memsets++;
        add_ns(&totals->memset_ns, ns);
    } else {
        totals->kernels++;
        add_ns(&totals->kernel_ns, ns);
        totals->blit_copies += (span->flags & SPAN_BLIT_COPY) != 0;
        totals->blit_fills += (span->flags & SPAN_BLIT_FILL) != 0;
        add_ns(&totals->blit_copy_ns, span->flags & SPAN_BLIT_COPY ? ns : 0);
    }
}

static void count_piece(struct gpu_totals *totals, int64_t ns, const struct running *running)
{
    uint32_t count = running_total(running);
    add_ns(count ? &totals->busy_ns : &totals->idle_ns, ns);
    add_ns(&totals->concurrency_ns[MIN_OF(count, CONCURRENCY_LEVELS - 1)], ns);
    totals->peak_concurrency = MAX_OF(totals->peak_concurrency, count);
    if (running->copies)
        add_ns(&totals->copying_ns, ns);
    if (running_overlaps(running))
        add_ns(&totals->overlap_ns, ns);
    if (running->kernels > running->blit_copies + running->blit_fills && running->copies + running->blit_copies)
        add_ns(&totals->overlap_with_blits_ns, ns);
}

static void visit_operation(void *context, const struct span *span)
{
    struct pass *pass = context;
    struct time_range part = clipped(span, pass->range);
    count_operation(pass->device, span, part);
    count_operation(pass->all, span, part);
    name_totals_add(pass->names, span, part.to_ns - part.from_ns);
    progress_step("summing", pass->done++, pass->total);
}

static void sum_devices(struct store *store, struct pass *pass, struct summary *summary)
{
    uint32_t *order = query_device_order(&store->catalog);
    for (size_t i = 0; i < store->catalog.devices.count; i++) {
        struct device_summary device = {.device = order[i]};
        pass->device = &device.totals;
        struct sweep sweep = sweep_open_device(store, device.device, pass->range);
        sweep.on_operation = visit_operation;
        sweep.context = pass;
        for (struct time_range piece; sweep_next(&sweep, &piece);) {
            count_piece(pass->device, piece.to_ns - piece.from_ns, &sweep.running);
            count_piece(pass->all, piece.to_ns - piece.from_ns, &sweep.running);
        }
        sweep_close(&sweep);
        if (gpu_operations(&device.totals))
            *ARRAY_PUSH(summary->devices) = device;
    }
    pass->device = NULL;
    free(order);
}

static void sum_hosts(struct store *store, struct pass *pass, struct rank_summary *parallel)
{
    uint32_t kinds = KINDS_ALL & ~(KINDS_OPERATIONS | KIND_BIT(KIND_COUNTER));
    for (size_t i = 0; i < store->lanes.count; i++) {
        const struct lane *lane = &store->lanes.items[i];
        uint32_t type = store->catalog.tracks.items[lane_track(lane->key)].type;
        if (type != TRACK_THREAD && type != TRACK_ASYNC)
            continue;
        struct span_cursor *cursor = span_cursor_new(store, pass->range, kinds);
        span_cursor_add_lane(cursor, lane);
        struct rank_totals *rank = ranks_of_track(parallel, &store->catalog, lane_track(lane->key));
        for (const struct found_span *found; (found = span_cursor_next(cursor));) {
            struct time_range part = clipped(&found->span, pass->range);
            if (found->span.kind != KIND_MARK)
                name_totals_add(pass->names, &found->span, part.to_ns - part.from_ns);
            if (rank)
                ranks_add(parallel, rank, store, found, part);
            progress_step("summing", pass->done++, pass->total);
        }
        span_cursor_free(cursor);
    }
}

bool summary_compute(struct store *store, struct time_range range, size_t top_count, struct summary *summary,
                     struct error *error)
{
    struct time_range extent = query_extent(store, UINT32_MAX);
    extent.from_ns = MAX_OF(extent.from_ns, range.from_ns);
    extent.to_ns = MAX_OF(MIN_OF(extent.to_ns, range.to_ns), extent.from_ns);
    *summary =
        (struct summary){.events = query_event_count(store, range), .top_count = top_count, .extent = extent};
    struct pass pass = {range, name_totals_new(store, error), NULL, &summary->gpu, 0, summary->events};
    sum_devices(store, &pass, summary);
    if (top_count)
        sum_hosts(store, &pass, &summary->parallel);
    ring_shares_compute(store, range, &summary->rings);
    ranks_finish(&summary->parallel, &store->catalog);
    name_totals_finish(pass.names, top_count, summary->rankings);
    return !error_is_set(error);
}

void summary_free(struct summary *summary)
{
    free(summary->devices.items);
    ring_shares_free(&summary->rings);
    ranks_free(&summary->parallel);
    for (size_t group = 0; group < GROUP_COUNT; group++)
        name_ranking_free(&summary->rankings[group]);
}
