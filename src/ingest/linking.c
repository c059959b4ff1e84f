/* The ends are sorted by scope and id, so that those of one link are neighbours, and then in one of two ways:
 *
 *   by correlation   the outermost source first:   call, kernel, kernel      call > kernel, call > kernel
 *   in time order    as they happened:             start, step, finish       start > step, step > finish
 *
 * One pass then makes the links. That costs a sort of the ends, and a sort of the links for each side. */
#include "ingest/linking-private.h"

#include <stdlib.h>

#include "base/progress.h"
#include "ingest/packed_event.h"
#include "store/link_block.h"

#define AFTER_SOURCES (UINT64_C(1) << 63)
#define TIE_TRACK_BITS 14
#define TIE_TIME_LIMIT (INT64_C(1) << (62 - TIE_TRACK_BITS))

/* The greatest time first, and of equal ones the lowest track, so that it does not matter which end came first.
 * Times of over three days leave no room for the track. */
static uint64_t greatest_first(int64_t time_ns, uint32_t track)
{
    const uint64_t last_track = (1 << TIE_TRACK_BITS) - 1;
    if (time_ns >= TIE_TIME_LIMIT)
        return (uint64_t)(TIME_LIMIT_NS - MIN_OF(time_ns, TIME_LIMIT_NS));
    return UINT64_C(1) << 62 | (uint64_t)(TIE_TIME_LIMIT - 1 - time_ns) << TIE_TRACK_BITS |
           MIN_OF(track, last_track);
}

void linking_push(struct sorter *ends, const struct link_end *end, uint32_t track,
                  const struct placed_span *span)
{
    int64_t duration = span->end_ns - span->start_ns, offset_ns = MIN_OF(end->offset_ns, duration);
    int64_t posted_before_ns = 0;
    if (end->type == LINK_MESSAGE && offset_ns < 0) {
        posted_before_ns = -MAX_OF(offset_ns, -span->start_ns);
        offset_ns = 0;
    }
    uint64_t order = end->role == ROLE_SOURCE ? greatest_first(duration, track) : AFTER_SOURCES | track;
    if (end->role == ROLE_MEMBER)
        order = greatest_first(span->start_ns - posted_before_ns, track);
    if (end->type == LINK_MESSAGE && end->restated)
        return;
    if (end->type == LINK_MESSAGE && end->role != ROLE_SOURCE)
        offset_ns = duration;
    if (end->in_time_order)
        order = (uint64_t)MIN_OF(span->start_ns + offset_ns, TIME_LIMIT_NS - 1) << 2 | end->role;

    char payload[11 * VARINT_MAX_BYTES];
    char *at = varint_write(payload, link_end_pack_class(end));
    at = varint_write(at, span->kind);
    at = varint_write(at, track);
    at = varint_write(at, span->depth);
    at = varint_write(at, span->index);
    at = varint_write(at, (uint64_t)span->start_ns);
    at = varint_write(at, (uint64_t)offset_ns);
    at = varint_write(at, end->name);
    at = varint_write(at, (uint64_t)duration);
    at = varint_write(at, span->role);
    if (end->type == LINK_MESSAGE)
        at = varint_write(at, (uint64_t)posted_before_ns);
    /* The two ways have ids of their own within a scope. */
    uint64_t space = 2 * (uint64_t)end->scope + end->in_time_order;
    sorter_push(ends, (struct sort_key){.major = space, .middle = end->id, .minor = order},
                (struct slice){payload, (size_t)(at - payload)});
}

struct joined_end linking_unpack_end(struct slice payload)
{
    struct cursor cursor = cursor_over(payload);
    struct link_end class = link_end_unpack_class((uint8_t)cursor_varint(&cursor));
    struct joined_end end = {.type = class.type,
                             .role = class.role,
                             .restated = class.restated,
                             .in_time_order = class.in_time_order,
                             .kind = (uint8_t)cursor_varint(&cursor)};
    uint32_t track = (uint32_t)cursor_varint(&cursor);
    end.ref.lane = lane_key(track, (uint32_t)cursor_varint(&cursor));
    end.ref.index = cursor_varint(&cursor);
    end.start_ns = (int64_t)cursor_varint(&cursor);
    end.offset_ns = (int64_t)cursor_varint(&cursor);
    end.name = (uint32_t)cursor_varint(&cursor);
    end.duration_ns = (int64_t)cursor_varint(&cursor);
    end.span_role = (uint8_t)cursor_varint(&cursor);
    end.came_ns = end.start_ns - (end.type == LINK_MESSAGE ? (int64_t)cursor_varint(&cursor) : 0);
    return end;
}

static struct launch_end as_launch_end(const struct joined_end *end)
{
    return (struct launch_end){.track = lane_track(end->ref.lane),
                               .role = end->span_role,
                               .time = {end->start_ns, end->start_ns + end->duration_ns}};
}

/* `call` is NULL for an operation that has none. */
static void show_operation(struct linking *linking, const struct joined_end *call, const struct joined_end *end)
{
    struct launch_end operation = as_launch_end(end), launch = as_launch_end(call ? call : end);
    if (linking->digest)
        launch_digest_see_operation(linking->digest, call ? &launch : NULL, &operation);
    else
        missing_work_see_operation(linking->missing, call ? &launch : NULL, &operation);
}

static void show_call(struct linking *linking, const struct joined_end *end)
{
    struct launch_end call = as_launch_end(end);
    if (linking->digest)
        launch_digest_see_call(linking->digest, &call);
    else
        missing_work_see_call(linking->missing, &call);
}

static void add_link(struct linking *linking, const struct joined_end *from, const struct joined_end *to)
{
    uint32_t type = to->type;
    if (type == LINK_FLOW && from->kind == KIND_API && kind_is_operation(to->kind))
        type = LINK_LAUNCH;
    if (type == LINK_LAUNCH && kind_is_operation(to->kind) && !to->restated) {
        show_operation(linking, from, to);
        linking->early_starts += to->start_ns < from->start_ns;
    }
    linking->early_arrivals += type == LINK_MESSAGE && to->start_ns + to->offset_ns < from->came_ns;
    const struct joined_end *ends[2] = {from, to};
    for (int side = LINK_FROM; side <= LINK_TO; side++) {
        struct span_ref near = ends[side]->ref, far = ends[!side]->ref;
        char payload[7 * VARINT_MAX_BYTES];
        char *at = varint_write(payload, lane_track(far.lane));
        at = varint_write(at, lane_depth(far.lane));
        at = varint_write(at, far.index);
        at = varint_write(at, (uint64_t)from->offset_ns);
        at = varint_write(at, (uint64_t)to->offset_ns);
        at = varint_write(at, from->name ? from->name : to->name);
        at = varint_write(at, type);
        sorter_push(linking->sides[side], link_order(near, far, type),
                    (struct slice){payload, (size_t)(at - payload)});
    }
}

static bool same_ref(struct span_ref a, struct span_ref b)
{
    return a.lane == b.lane && a.index == b.index;
}

static void take_correlated(struct linking *linking, const struct joined_end *end)
{
    if (end->role == ROLE_SOURCE) {
        if (linking->has_source)
            return;
        if (end->type == LINK_LAUNCH && end->kind == KIND_API && !end->restated)
            show_call(linking, end);
        linking->source = *end;
        linking->has_source = true;
    } else if (end->role == ROLE_MEMBER && !linking->has_source) {
        linking->source = linking->last_to_come = *end;
        linking->source.offset_ns = 0;
        linking->has_source = true;
    } else if (end->role == ROLE_MEMBER && end->start_ns + end->offset_ns < linking->source.came_ns) {
        /* It left before the last came. A kernel that can do so has sent its part, as a broadcast's root. */
        if (end->kind == KIND_KERNEL) {
            struct joined_end sender = *end;
            sender.offset_ns = 0;
            add_link(linking, &sender, &linking->last_to_come);
        }
    } else if (!linking->has_source) {
        if (end->type == LINK_LAUNCH && kind_is_operation(end->kind) && !end->restated)
            show_operation(linking, NULL, end);
    } else if (!same_ref(linking->source.ref, end->ref)) {
        add_link(linking, &linking->source, end);
    }
}

static void take_chained(struct linking *linking, const struct joined_end *end)
{
    if (end->role == ROLE_SOURCE) {
        linking->loose_ends += linking->has_source && !linking->source_used;
    } else if (linking->has_source) {
        add_link(linking, &linking->source, end);
    } else if (end->role != ROLE_STEP || !end->restated) {
        linking->loose_ends += linking->has_early;
        linking->early = *end;
        linking->has_early = true;
    }
    /* After a finish the source stays, for tools that fan out with one start and several finishes. */
    linking->source_used = end->role != ROLE_SOURCE;
    if (end->role != ROLE_TARGET) {
        linking->source = *end;
        linking->has_source = true;
    }
}

void linking_end_group(struct linking *linking)
{
    bool unused_source = linking->in_time_order && linking->has_source && !linking->source_used;
    /* A lone finish just before its start is one flow between clocks that disagree. */
    if (unused_source && linking->has_early)
        add_link(linking, &linking->source, &linking->early);
    else
        linking->loose_ends += (uint64_t)unused_source + linking->has_early;
    linking->has_source = linking->source_used = linking->has_early = false;
}

void linking_take(struct linking *linking, const struct joined_end *end)
{
    linking->in_time_order = end->in_time_order;
    if (end->in_time_order)
        take_chained(linking, end);
    else
        take_correlated(linking, end);
}

void linking_unpack_link(const struct sorted_record *record, enum link_side side, struct link *link)
{
    struct cursor cursor = cursor_over(record->payload);
    uint32_t track = (uint32_t)cursor_varint(&cursor);
    link->ends[side] = link_order_near(record->key);
    link->ends[!side].lane = lane_key(track, (uint32_t)cursor_varint(&cursor));
    link->ends[!side].index = cursor_varint(&cursor);
    link->offsets_ns[LINK_FROM] = (int64_t)cursor_varint(&cursor);
    link->offsets_ns[LINK_TO] = (int64_t)cursor_varint(&cursor);
    link->name = (uint32_t)cursor_varint(&cursor);
    link->type = (uint32_t)cursor_varint(&cursor);
}

static void write_side(struct sorter *sorted, enum link_side side, struct block_writer *writer)
{
    struct link *links = xmalloc(BLOCK_LINKS_MAX * sizeof *links);
    size_t count = 0;
    for (struct sorted_record record; sorter_next(sorted, &record);) {
        if (count == BLOCK_LINKS_MAX) {
            link_block_write(writer, side, links, count);
            count = 0;
        }
        linking_unpack_link(&record, side, &links[count++]);
    }
    if (count)
        link_block_write(writer, side, links, count);
    free(links);
}

void linking_write(struct sorter *ends, struct block_writer *writer, size_t budget_bytes,
                   struct missing_work *missing, note_list *notes, struct error *failure)
{
    struct linking linking = {
        .sides = {sorter_new(budget_bytes / 2, failure), sorter_new(budget_bytes / 2, failure)},
        .missing = missing};
    struct sort_key group = {0};
    uint64_t done = 0;
    for (struct sorted_record record; sorter_next(ends, &record); group = record.key) {
        if (record.key.major != group.major || record.key.middle != group.middle)
            linking_end_group(&linking);
        if (missing && record.key.major != group.major)
            missing_work_end_scope(missing);
        struct joined_end end = linking_unpack_end(record.payload);
        linking_take(&linking, &end);
        progress_step("linking", done++, sorter_count(ends));
    }
    linking_end_group(&linking);
    for (int side = LINK_FROM; side <= LINK_TO; side++) {
        write_side(linking.sides[side], (enum link_side)side, writer);
        sorter_free(linking.sides[side]);
    }
    linking_add_notes(&linking, notes);
}

void linking_add_notes(const struct linking *linking, note_list *notes)
{
    notes_add(notes, "starts-before-launch", linking->early_starts,
              "a device operation starts before the call that launched it: the source's host and device clocks "
              "disagree. Times are kept as given");
    notes_add(notes, "message-before-send", linking->early_arrivals,
              "a message arrives before it was sent, and no steady clocks would put that right");
    notes_add(notes, "loose-flow", linking->loose_ends, LOOSE_FLOW_MESSAGE);
}
