#include "analysis/totals/summary.h"

#include <stdlib.h>

#include "analysis/totals/recursion.h"
#include "base/decimal.h"
#include "base/progress.h"
#include "model/roles.h"
#include "query/coverage.h"
#include "query/rows.h"
#include "query/totals.h"
#include "vendors/operators.h"

struct pass {
    struct trace_reader *reader;
    struct summary *summary;
    struct name_totals *names;
    struct recursion *recursion;
    const struct lane *lane;
    const struct track *track;
    struct gpu_totals *device;
    struct rank_totals *rank;
};

static void add_ns(int64_t *total, int64_t ns)
{
    *total = saturating_add(*total, ns);
}

static void count_copies(struct gpu_totals *totals, const struct span_total *copies)
{
    struct transfer_totals *direction = &totals->directions[copies->like.direction];
    bool sized = copies->like.flags & SPAN_HAS_BYTES;
    totals->copies += copies->count;
    add_ns(&totals->copy_ns, copies->ns);
    add_ns(&totals->copy_bytes, copies->like.amount);
    totals->copy_bytes_missing |= !sized;
    direction->count += copies->count;
    add_ns(&direction->ns, copies->ns);
    add_ns(&direction->bytes, copies->like.amount);
    add_ns(&direction->sized_ns, sized ? copies->whole_ns : 0);
    direction->bytes_missing |= !sized;
}

static void count_operations(struct gpu_totals *totals, const struct span_total *some, struct time_range time)
{
    const struct span *like = &some->like;
    totals->first_ns = gpu_operations(totals) ? MIN_OF(totals->first_ns, time.from_ns) : time.from_ns;
    totals->last_ns = MAX_OF(totals->last_ns, time.to_ns);
    totals->unplaced |= (like->flags & SPAN_UNPLACED) != 0;
    if (like->kind == KIND_COPY) {
        count_copies(totals, some);
    } else if (like->kind == KIND_MEMSET) {
        totals->memsets += some->count;
        add_ns(&totals->memset_ns, some->ns);
    } else {
        totals->kernels += some->count;
        add_ns(&totals->kernel_ns, some->ns);
        totals->blit_copies += like->flags & SPAN_BLIT_COPY ? some->count : 0;
        totals->blit_fills += like->flags & SPAN_BLIT_FILL ? some->count : 0;
        add_ns(&totals->blit_copy_ns, like->flags & SPAN_BLIT_COPY ? some->ns : 0);
    }
}

bool summary_group_of(const struct track *track, const struct span *span, enum name_group *group)
{
    if (kind_is_operation(span->kind)) {
        *group = span->kind == KIND_KERNEL ? GROUP_KERNELS : GROUP_COPIES;
        return track->type == TRACK_STREAM;
    }
    bool is_waiting_call = span->kind == KIND_SYNC && role_is_of_call(span->role);
    *group = KIND_BIT(span->kind) & KINDS_CALLS || is_waiting_call ? GROUP_CALLS : GROUP_REGIONS;
    if (track->type == TRACK_ASYNC && vendors_is_profilers_track(slice_of(track->name)))
        return false;
    return (track->type == TRACK_THREAD || track->type == TRACK_ASYNC) && span->kind != KIND_MARK &&
           span->kind != KIND_COUNTER;
}

static void count_name(struct pass *pass, const struct span_total *total)
{
    enum name_group group;
    if (!summary_group_of(pass->track, &total->like, &group))
        return;
    name_totals_add(pass->names, group, total);
    /* Off a thread, one region within another is other work at the same time. */
    if (group == GROUP_REGIONS && pass->track->type == TRACK_THREAD)
        recursion_see(pass->recursion, pass->lane, total->like.name);
}

static void visit_stream(void *context, const struct span_total *totals, size_t count, struct time_range time)
{
    struct pass *pass = context;
    for (const struct span_total *total = totals; total < totals + count; total++) {
        if (!kind_is_operation(total->like.kind))
            continue;
        count_operations(pass->device, total, time);
        count_name(pass, total);
    }
}

static void visit_thread(void *context, const struct span_total *totals, size_t count, struct time_range time)
{
    struct pass *pass = context;
    for (const struct span_total *total = totals; total < totals + count; total++) {
        if (kind_is_operation(total->like.kind) || total->like.kind == KIND_COUNTER)
            continue;
        count_name(pass, total);
        if (pass->rank)
            ranks_add(&pass->summary->parallel, pass->rank, lane_track(pass->lane->key), total, time);
    }
}

static void sum_lanes(struct pass *pass, struct time_range range, struct gpu_totals *devices)
{
    struct trace_reader *reader = pass->reader;
    for (size_t i = 0; i < reader_lanes(reader).count; i++) {
        const struct lane *lane = &reader_lanes(reader).items[i];
        const struct track *track = &reader_catalog(reader)->tracks.items[lane_track(lane->key)];
        pass->lane = lane;
        pass->track = track;
        if (track->type == TRACK_STREAM) {
            pass->device = &devices[track->device];
            query_lane_totals(reader, lane, range, visit_stream, pass);
        } else if (pass->summary->top_count && (track->type == TRACK_THREAD || track->type == TRACK_ASYNC)) {
            pass->rank =
                ranks_of_track(&pass->summary->parallel, reader_catalog(reader), lane_track(lane->key));
            query_lane_totals(reader, lane, range, visit_thread, pass);
        }
        progress_report("summing", i, reader_lanes(reader).count);
    }
}

static int64_t busy_time(const struct busy_totals *running)
{
    int64_t ns = 0;
    for (size_t level = 1; level < CONCURRENCY_LEVELS; level++)
        add_ns(&ns, running->concurrency_ns[level]);
    return ns;
}

static int64_t unrecorded_time(struct trace_reader *reader, uint32_t device, struct time_range range)
{
    int64_t ns = 0;
    for (struct time_range stretch; query_next_unrecorded(reader, device, &range, &stretch);) {
        struct busy_totals running = query_busy_totals(reader, device, stretch);
        ns += MAX_OF(stretch.to_ns - stretch.from_ns - MAX_OF(busy_time(&running), 0), 0);
    }
    return ns;
}

static void finish_device(struct trace_reader *reader, struct time_range range, struct device_summary device,
                          struct summary *summary)
{
    struct gpu_totals *totals = &device.totals;
    totals->running = query_busy_totals(reader, device.device, range);
    totals->busy_ns = busy_time(&totals->running);
    totals->unrecorded_ns =
        unrecorded_time(reader, device.device, (struct time_range){totals->first_ns, totals->last_ns});
    int64_t gaps_ns = MAX_OF(totals->last_ns - totals->first_ns - MAX_OF(totals->busy_ns, 0), 0);
    totals->idle_ns = totals->running.concurrency_ns[0] = MAX_OF(gaps_ns - totals->unrecorded_ns, 0);
    const struct hole *after =
        query_device_hole(reader, device.device, (struct time_range){totals->last_ns, range.to_ns});
    totals->lost_work_after = after && after->cause == HOLE_LOST_WORK;
    summary_add_device(summary, device);
}

static void merge_transfers(struct transfer_totals *into, const struct transfer_totals *part)
{
    into->count += part->count;
    add_ns(&into->ns, part->ns);
    add_ns(&into->bytes, part->bytes);
    add_ns(&into->sized_ns, part->sized_ns);
    into->bytes_missing |= part->bytes_missing;
}

void summary_add_device(struct summary *summary, struct device_summary device)
{
    struct gpu_totals *all = &summary->gpu, *part = &device.totals;
    all->first_ns = gpu_operations(all) ? MIN_OF(all->first_ns, part->first_ns) : part->first_ns;
    all->last_ns = MAX_OF(all->last_ns, part->last_ns);
    all->kernels += part->kernels;
    all->copies += part->copies;
    all->memsets += part->memsets;
    all->blit_copies += part->blit_copies;
    all->blit_fills += part->blit_fills;
    all->copy_bytes_missing |= part->copy_bytes_missing;
    all->unplaced |= part->unplaced;
    add_ns(&all->kernel_ns, part->kernel_ns);
    add_ns(&all->copy_ns, part->copy_ns);
    add_ns(&all->memset_ns, part->memset_ns);
    add_ns(&all->copy_bytes, part->copy_bytes);
    add_ns(&all->blit_copy_ns, part->blit_copy_ns);
    add_ns(&all->busy_ns, part->busy_ns);
    add_ns(&all->idle_ns, part->idle_ns);
    add_ns(&all->unrecorded_ns, part->unrecorded_ns);
    all->lost_work_after |= part->lost_work_after;
    for (size_t i = 0; i < DIRECTION_COUNT; i++)
        merge_transfers(&all->directions[i], &part->directions[i]);
    busy_totals_merge(&all->running, &part->running);
    *ARRAY_PUSH(summary->devices) = device;
}

bool summary_compute(struct trace_reader *reader, struct time_range range, size_t top_count,
                     struct summary *summary, struct error *error)
{
    struct time_range extent = query_extent(reader, UINT32_MAX);
    extent.from_ns = MAX_OF(extent.from_ns, range.from_ns);
    extent.to_ns = MAX_OF(MIN_OF(extent.to_ns, range.to_ns), extent.from_ns);
    *summary = (struct summary){
        .events = query_event_count(reader, range), .top_count = top_count, .range = range, .extent = extent};
    struct pass pass = {.reader = reader, .summary = summary, .names = name_totals_new(reader, error)};
    struct gpu_totals *devices = xcalloc(reader_catalog(reader)->devices.count, sizeof *devices);
    uint32_t *order = query_device_order(reader_catalog(reader));
    pass.recursion = recursion_new(reader, range, pass.names);
    sum_lanes(&pass, range, devices);
    recursion_finish(pass.recursion);
    for (size_t i = 0; i < reader_catalog(reader)->devices.count; i++)
        if (gpu_operations(&devices[order[i]]))
            finish_device(reader, range,
                          (struct device_summary){.device = order[i], .totals = devices[order[i]]}, summary);
    free(order);
    free(devices);
    ring_shares_compute(reader, range, &summary->rings);
    ranks_finish(&summary->parallel, reader);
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
