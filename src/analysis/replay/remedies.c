#include "analysis/replay/remedies.h"

#include <stdlib.h>

#include "analysis/why/thresholds.h"

#define COPIES_DIVISOR 4

/* Code that is moved or made faster goes as a whole, also where a kernel happened to hide it. */
static struct time_range time_to_cut(const struct graph *graph, const struct piece *piece)
{
    if (piece->is_in_call)
        return piece->whole;
    bool is_code = piece->remedy.cause == CAUSE_HOST_BUSY || piece->remedy.cause == CAUSE_HOST_BLOCKED ||
                   piece->remedy.cause == CAUSE_LAUNCH_BOUND;
    const struct node *code = is_code ? graph_code_at(graph, piece->track, piece->time.from_ns) : NULL;
    if (!code || (piece->remedy.cause == CAUSE_LAUNCH_BOUND && range_length(code->time) > DISPATCH_MAX_NS))
        return piece->time;
    struct time_range whole = range_within(piece->whole, code->time);
    return (struct time_range){MIN_OF(whole.from_ns, piece->time.from_ns),
                               MAX_OF(whole.to_ns, piece->time.to_ns)};
}

/* A gap's time is in the thread that was to blame, or else in the latency of the operation that ended it. */
static void cut_pieces(struct replay *replay, const struct piece *pieces, size_t count)
{
    cut_list cuts = {0};
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        if (piece->track != NO_INDEX)
            *ARRAY_PUSH(cuts) = (struct cut){.group = piece->track, .time = time_to_cut(replay->graph, piece)};
        if (cause_is_of_idling(piece->remedy.cause))
            *ARRAY_PUSH(cuts) = (struct cut){.group = lane_track(piece->operation.lane), .time = piece->time};
    }
    replay_cut(replay, &cuts, 1, NULL);
    free(cuts.items);
}

/* Each track's group is the first track of its rank, or with no rank of its device. */
static uint32_t *group_by_rank(const struct catalog *catalog)
{
    uint32_t *groups = xcalloc(catalog->tracks.count, sizeof *groups);
    struct dictionary firsts = {0};
    for (uint32_t track = 0; track < catalog->tracks.count; track++) {
        struct late_party party = late_party_of(catalog, track);
        uint32_t *first = dictionary_at(&firsts, KEY_OF(party));
        if (*first == DICTIONARY_ABSENT || (party.rank == NO_RANK && party.device == NO_INDEX))
            *first = track;
        groups[track] = *first;
    }
    dictionary_free(&firsts);
    return groups;
}

/* Whatever made a rank late, on any of its threads and streams, is cut for as long as the others waited. */
static void cut_lateness(struct replay *replay, const struct piece *pieces, size_t count)
{
    uint32_t *groups = group_by_rank(reader_catalog(replay->graph->reader));
    cut_list cuts = {0};
    for (const struct piece *piece = pieces; piece < pieces + count; piece++)
        *ARRAY_PUSH(cuts) = (struct cut){.group = groups[piece->track], .time = piece->time};
    replay_cut(replay, &cuts, 1, groups);
    free(cuts.items);
    free(groups);
}

static void change_operations(struct replay *replay, const struct piece *pieces, size_t count)
{
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        uint32_t operation = graph_operation(replay->graph, piece->operation);
        if (operation == NO_INDEX)
            continue;
        if (piece->remedy.cause == CAUSE_DEPENDENCY)
            replay_drop_foreign_events(replay, operation);
        else if (graph_span(replay->graph, operation)->direction == DIRECTION_ON_DEVICE)
            replay_shorten(replay, replay->graph->operations.items[operation].work, 1);
        else
            replay_move_copy_aside(replay, operation);
    }
}

/* Each piece is the part of a kernel that it would not have taken. */
static void shorten_kernels(struct replay *replay, const struct piece *pieces, size_t count)
{
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        uint32_t operation = graph_operation(replay->graph, piece->operation);
        if (operation == NO_INDEX)
            continue;
        uint32_t work = replay->graph->operations.items[operation].work;
        int64_t length_ns = range_length(replay->graph->nodes.items[work].time);
        if (length_ns > 0)
            replay_shorten(replay, work,
                           (double)MIN_OF(range_length(piece->time), length_ns) / (double)length_ns);
    }
}

/* Were only the waits gone that left a gap, the next one would wait instead. But copies go on holding their
 * callers, unless they are much of what the finding is about. */
static void drop_gpu_waits(struct replay *replay, const struct piece *pieces, size_t count)
{
    double all_ns = 0, in_copies_ns = 0;
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        all_ns += (double)range_length(piece->time);
        in_copies_ns += piece->is_in_copy ? (double)range_length(piece->time) : 0;
    }
    replay_ignore_edges(replay, EDGE_GPU_WAIT);
    if (in_copies_ns > all_ns / COPIES_DIVISOR)
        replay_ignore_edges(replay, EDGE_COPY_WAIT);
}

void remedy_apply(struct replay *replay, const struct piece *pieces, size_t count)
{
    enum cause cause = (enum cause)pieces->remedy.cause;
    if (cause == CAUSE_HOST_SYNC)
        drop_gpu_waits(replay, pieces, count);
    else if (cause == CAUSE_LOCK_CONTENTION)
        replay_ignore_edges(replay, EDGE_LOCK);
    else if (cause == CAUSE_THROTTLED)
        shorten_kernels(replay, pieces, count);
    else if (cause == CAUSE_LATE_RANK)
        cut_lateness(replay, pieces, count);
    else if (!cause_is_of_copying(cause))
        cut_pieces(replay, pieces, count);
    if (cause == CAUSE_ALLOCATION)
        replay_ignore_edges(replay, EDGE_HELD);
    if (cause == CAUSE_DEPENDENCY || cause_is_of_copying(cause))
        change_operations(replay, pieces, count);
}
