#include "ingest/placement.h"

#include <stdlib.h>

#include "base/worker.h"
#include "ingest/exchanges.h"
#include "ingest/lanes.h"
#include "ingest/linking.h"
#include "ingest/packed_event.h"
#include "store/span_block.h"
#include "store/span_totals.h"

#define BLOCK_ARGS_TARGET_BYTES MIB
/* A smaller block is not worth waking the worker for. */
#define WORKERS_SPANS_MIN 256
#define WAITING_POINTS_MAX 65536
/* With fewer for each lane than this when the budget is full, a track's spans are sorted by lane. */
#define SPANS_PER_LANE_MIN 256

struct pending_lane {
    uint64_t first;
    ARRAY(struct span) spans;
    struct packed_args args;
};

struct placement {
    struct block_writer *writer;
    struct sorter *link_ends;
    struct span_encoder *encoder;
    struct error *failure;
    size_t budget_bytes, pending_bytes;
    uint64_t unbound_points;

    bool has_no_worker;
    struct worker worker; /* it has the writer and the encoder while it is busy */
    struct pending_lane leaving;
    uint64_t leaving_lane;
    ARRAY(struct span_totals) totals; /* by depth */

    uint32_t track;
    struct lane_layout layout;
    ARRAY(struct pending_lane) lanes;
    struct sorter *by_lane; /* takes the place of `lanes`, if they are too many */
    struct buffer packed;
    ARRAY(struct link_end) waiting; /* for the next span to start */
};

struct placement *placement_new(struct block_writer *writer, struct sorter *link_ends, size_t budget_bytes,
                                struct error *failure)
{
    struct placement *placement = xmalloc(sizeof *placement);
    *placement = (struct placement){.writer = writer,
                                    .link_ends = link_ends,
                                    .encoder = span_encoder_new(),
                                    .budget_bytes = budget_bytes,
                                    .failure = failure};
    return placement;
}

struct placement *placement_of_track(struct block_writer *writer, uint32_t track)
{
    struct placement *placement = placement_new(writer, NULL, SIZE_MAX, NULL);
    placement->track = track;
    placement->has_no_worker = true;
    return placement;
}

static int64_t peer_in(struct slice args)
{
    struct cursor cursor = cursor_over(args);
    for (struct arg arg; args_next(&cursor, &arg);)
        if (arg.key == WORD_PEER)
            return arg.value;
    return NO_PEER;
}

static bool has_sends(struct shape_sums sums)
{
    for (size_t i = 0; i < sums.count; i++)
        if (span_exchange(&sums.spans[sums.items[i].first_span]) == SPAN_SENDS)
            return true;
    return false;
}

static void add_with_peers(struct span_totals *totals, const struct pending_lane *lane)
{
    for (size_t i = 0; i < lane->spans.count; i++) {
        const struct span *span = &lane->spans.items[i];
        span_totals_add(totals, span,
                        span_exchange(span) == SPAN_SENDS ? peer_in(packed_args_of(&lane->args, i)) : NO_PEER);
    }
}

/* A lane's totals start with its first sizeable block, so that small lanes cost nothing. */
static void add_to_totals(struct placement *placement, const struct pending_lane *lane, struct shape_sums sums)
{
    size_t depth = lane_depth(placement->leaving_lane);
    bool has_begun = depth < placement->totals.count && placement->totals.items[depth].slots;
    if (!has_begun && lane->spans.count < WORKERS_SPANS_MIN)
        return;
    while (placement->totals.count <= depth)
        *ARRAY_PUSH(placement->totals) = (struct span_totals){0};
    struct span_totals *totals = &placement->totals.items[depth];
    totals->label.lane = placement->leaving_lane;
    totals->label.first = lane->first - totals->label.count;
    if (has_sends(sums))
        add_with_peers(totals, lane);
    else
        span_totals_add_block(totals, sums, lane->spans.count);
    if (span_totals_are_full(totals))
        span_totals_write(totals, placement->writer);
}

static void write_leaving(void *context)
{
    struct placement *placement = context;
    const struct pending_lane *lane = &placement->leaving;
    struct shape_sums sums = span_block_write(placement->encoder, placement->writer, placement->leaving_lane,
                                              lane->first, lane->spans.items, &lane->args);
    add_to_totals(placement, lane, sums);
}

static size_t lane_bytes(const struct pending_lane *lane)
{
    return lane->spans.capacity * (sizeof(struct span) + sizeof(uint32_t)) + lane->args.bytes.capacity;
}

/* The lane goes on in the storage of the block before. */
static void write_lane(struct placement *placement, struct pending_lane *lane, size_t depth)
{
    if (lane->spans.count == 0)
        return;
    worker_wait(&placement->worker);
    struct pending_lane written = placement->leaving;
    placement->leaving = *lane;
    placement->leaving_lane = lane_key(placement->track, (uint32_t)depth);
    placement->pending_bytes += lane_bytes(&written) - lane_bytes(lane);
    written.first = lane->first + lane->spans.count;
    written.spans.count = written.args.ends.count = written.args.bytes.size = 0;
    *lane = written;
    if (placement->leaving.spans.count < WORKERS_SPANS_MIN || placement->has_no_worker)
        write_leaving(placement);
    else
        worker_start(&placement->worker, write_leaving, placement);
}

static void release_lane(struct pending_lane *lane)
{
    free(lane->spans.items);
    packed_args_free(&lane->args);
    *lane = (struct pending_lane){.first = lane->first};
}

static void write_and_release_lanes(struct placement *placement)
{
    for (size_t depth = 0; depth < placement->lanes.count; depth++) {
        write_lane(placement, &placement->lanes.items[depth], depth);
        release_lane(&placement->lanes.items[depth]);
    }
    placement->pending_bytes = 0;
}

static inline void add_to_lane(struct placement *placement, struct pending_lane *lane, size_t depth,
                               const struct sink_event *event)
{
    size_t bytes_before = lane_bytes(lane);
    *ARRAY_PUSH(lane->spans) = event->span;
    buffer_put_slice(&lane->args.bytes, event->args);
    *ARRAY_PUSH(lane->args.ends) = (uint32_t)lane->args.bytes.size;
    placement->pending_bytes += lane_bytes(lane) - bytes_before;
    if (lane->spans.count == BLOCK_SPANS_MAX || lane->args.bytes.size >= BLOCK_ARGS_TARGET_BYTES)
        write_lane(placement, lane, depth);
}

static void add_to_sorter(struct placement *placement, size_t depth, uint64_t index, const struct span *span,
                          struct slice args)
{
    placement->packed.size = 0;
    event_pack(&placement->packed, &(struct sink_event){.span = *span, .args = args});
    sorter_push(placement->by_lane,
                (struct sort_key){.major = depth, .middle = index, .minor = (uint64_t)span->start_ns},
                buffer_slice(&placement->packed));
}

static void start_sorting_by_lane(struct placement *placement)
{
    placement->by_lane = sorter_new(placement->budget_bytes, placement->failure);
    for (size_t depth = 0; depth < placement->lanes.count; depth++) {
        struct pending_lane *lane = &placement->lanes.items[depth];
        for (size_t i = 0; i < lane->spans.count; i++)
            add_to_sorter(placement, depth, lane->first + i, &lane->spans.items[i],
                          packed_args_of(&lane->args, i));
        release_lane(lane);
    }
    placement->lanes.count = 0;
}

static void write_sorted_lanes(struct placement *placement)
{
    struct pending_lane lane = {0};
    link_end_list no_links = {0};
    size_t depth = SIZE_MAX;
    for (struct sorted_record record; sorter_next(placement->by_lane, &record);) {
        if (record.key.major != depth) {
            write_lane(placement, &lane, depth);
            depth = (size_t)record.key.major;
            lane.first = record.key.middle;
        }
        struct cursor cursor = cursor_over(record.payload);
        struct sink_event event = event_unpack(&cursor, placement->track, (int64_t)record.key.minor, &no_links);
        add_to_lane(placement, &lane, depth, &event);
    }
    write_lane(placement, &lane, depth);
    release_lane(&lane);
    sorter_free(placement->by_lane);
    placement->by_lane = NULL;
}

static void make_room(struct placement *placement)
{
    size_t spans = 0;
    for (size_t depth = 0; depth < placement->lanes.count; depth++)
        spans += placement->lanes.items[depth].spans.count;
    if (spans < placement->lanes.count * SPANS_PER_LANE_MIN && placement->lanes.count > SPANS_PER_LANE_MIN)
        start_sorting_by_lane(placement);
    else
        write_and_release_lanes(placement);
}

void placement_add_at(struct placement *placement, size_t depth, const struct sink_event *event)
{
    while (placement->lanes.count <= depth)
        *ARRAY_PUSH(placement->lanes) = (struct pending_lane){0};
    add_to_lane(placement, &placement->lanes.items[depth], depth, event);
}

size_t placement_bytes(const struct placement *placement)
{
    size_t bytes = placement->pending_bytes;
    for (size_t depth = 0; depth < placement->totals.count; depth++) {
        const struct span_totals *totals = &placement->totals.items[depth];
        bytes += totals->all.capacity * sizeof *totals->all.items + totals->slot_count * sizeof *totals->slots;
    }
    return bytes;
}

void placement_flush(struct placement *placement)
{
    write_and_release_lanes(placement);
    worker_wait(&placement->worker);
    for (size_t depth = 0; depth < placement->totals.count; depth++) {
        span_totals_write(&placement->totals.items[depth], placement->writer);
        span_totals_free(&placement->totals.items[depth]);
    }
    placement->totals.count = 0;
}

static void move_to_track(struct placement *placement, uint32_t track)
{
    if (track == placement->track)
        return;
    if (placement->by_lane)
        write_sorted_lanes(placement);
    placement_flush(placement);
    lane_layout_free(&placement->layout);
    placement->unbound_points += placement->waiting.count;
    placement->lanes.count = placement->waiting.count = 0;
    placement->track = track;
}

uint64_t placement_finish(struct placement *placement)
{
    move_to_track(placement, NO_INDEX);
    uint64_t unbound_points = placement->unbound_points;
    worker_stop(&placement->worker);
    free(placement->leaving.spans.items);
    packed_args_free(&placement->leaving.args);
    span_encoder_free(placement->encoder);
    free(placement->lanes.items);
    buffer_free(&placement->packed);
    free(placement->totals.items);
    free(placement->waiting.items);
    free(placement);
    return unbound_points;
}

void placement_add(struct placement *placement, const struct sink_event *event, bool nests)
{
    move_to_track(placement, event->span.track);
    struct placed_span placed = lane_layout_place(&placement->layout, &event->span, nests);
    for (size_t i = 0; i < event->link_count; i++)
        linking_push(placement->link_ends, &event->links[i], placement->track, &placed);
    for (size_t i = 0; i < placement->waiting.count; i++)
        linking_push(placement->link_ends, &placement->waiting.items[i], placement->track, &placed);
    placement->waiting.count = 0;

    if (placement->by_lane) {
        add_to_sorter(placement, placed.depth, placed.index, &event->span, event->args);
        return;
    }
    placement_add_at(placement, placed.depth, event);
    if (placement->pending_bytes > placement->budget_bytes)
        make_room(placement);
}

void placement_add_point(struct placement *placement, const struct link_point *point)
{
    move_to_track(placement, point->track);
    const struct placed_span *span = lane_layout_innermost(&placement->layout, point->time_ns);
    struct link_end end = point->end;
    if (span && (!point->binds_next || span->start_ns >= point->time_ns)) {
        end.offset_ns = MAX_OF(point->time_ns - span->start_ns, 0);
        linking_push(placement->link_ends, &end, placement->track, span);
    } else if (point->binds_next && placement->waiting.count < WAITING_POINTS_MAX) {
        *ARRAY_PUSH(placement->waiting) = end;
    } else {
        placement->unbound_points += !point->optional;
    }
}
