/* A thread's spans come in order of start, and a stack holds those that are open. A span's parent is the
 * innermost one that holds it whole. Each instant is exclusive to the span that began last, so exclusive times
 * add up to the thread's time even where regions cross:
 *
 *   [ a                  ]      a/b and a/c are siblings
 *     [ b     ]
 *          [ c     ]
 *   a b b  c c c c c a a a      whose time it is
 *
 * Links are stored in the order of their spans, so they are read beside them. Each span costs O(log lanes). */
#include "analysis/tree/walks.h"

#include <stddef.h>
#include <stdlib.h>

#include "query/links.h"

#define HOST_KINDS (KINDS_SPANS & ~KINDS_OPERATIONS & ~KIND_BIT(KIND_MARK))
#define TALLY_RUN 4096
#define TALLY_SHARE_DIVISOR 64
#define WINDOW_ITEMS 32 /* divides TALLY_RUN */
#define WINDOW_BITS 7

struct open_span {
    int64_t end_ns;
    int64_t covered_until_ns; /* by the spans that began after it */
    uint32_t path;
    bool has_own_path;
};

/* The next few links from one of the thread's lanes. */
struct link_window {
    struct link_cursor cursor; /* with no reader, if unused */
    size_t position, count;
    struct link links[WINDOW_ITEMS];
};

/* Some neighbours in a stream's lane. */
struct operation_window {
    const struct lane *lane;
    uint64_t first;
    size_t count;
    uint32_t untallied;
    struct span spans[WINDOW_ITEMS];
};

struct thread_walk {
    struct paths *paths;
    const struct walk_order *order;
    ARRAY(struct open_span) open;
    struct link_window links[1 << WINDOW_BITS];
    struct operation_window operations[1 << WINDOW_BITS];
};

static int64_t time_within(int64_t from_ns, int64_t to_ns, struct time_range range)
{
    return MAX_OF(MIN_OF(to_ns, range.to_ns) - MAX_OF(from_ns, range.from_ns), 0);
}

struct launch_tally launch_tally_new(const struct trace_reader *reader)
{
    struct lane_list lanes = reader_lanes(reader);
    const struct lane *last = lanes.count ? &lanes.items[lanes.count - 1] : NULL;
    uint64_t size = last ? (last->first_number + last->count) / TALLY_RUN + lanes.count : 0;
    if (size > reader_memory(reader) / TALLY_SHARE_DIVISOR / sizeof(uint32_t))
        size = 0;
    return (struct launch_tally){.counts = xcalloc(size, sizeof(_Atomic uint32_t)), .size = size};
}

/* Each lane starts a run of its own. NULL if there is no count for it. */
static _Atomic uint32_t *tally_of(const struct paths *paths, const struct launch_tally *tally,
                                  const struct lane *lane, uint64_t index)
{
    uint64_t place = lane->first_number / TALLY_RUN + (uint64_t)(lane - reader_lanes(paths->reader).items) +
                     index / TALLY_RUN;
    return place < tally->size ? &tally->counts[place] : NULL;
}

static void add_operation(struct paths *paths, uint32_t parent, const struct span *span, struct span_ref ref,
                          struct time_range range)
{
    uint32_t place = paths_child(paths, path_key_of(parent, span));
    struct path_figures *figures = &paths->all.items[place].figures;
    int64_t ns = time_within(span->start_ns, span->end_ns, range);
    figures->calls++;
    add_ns(&figures->ns, ns);
    longest_offer(&figures->longest, ref, ns);
}

static void flush_tally(struct thread_walk *walk, struct operation_window *window)
{
    _Atomic uint32_t *count =
        window->untallied ? tally_of(walk->paths, walk->order->tally, window->lane, window->first) : NULL;
    if (count)
        atomic_fetch_add_explicit(count, window->untallied, memory_order_relaxed);
    window->untallied = 0;
}

static const struct lane *stream_lane(struct trace_reader *reader, uint64_t key)
{
    size_t count;
    const struct lane *lanes = reader_track_lanes(reader, lane_track(key), &count);
    if (count == 0 || reader_catalog(reader)->tracks.items[lane_track(key)].type != TRACK_STREAM)
        return NULL;
    /* Its depth is its place, unless lanes before it are lost. */
    for (size_t i = MIN_OF(count, (size_t)lane_depth(key) + 1); i-- > 0 && lanes[i].key >= key;)
        if (lanes[i].key == key)
            return &lanes[i];
    return NULL;
}

static void move_window(struct thread_walk *walk, struct operation_window *window, struct span_ref ref)
{
    struct trace_reader *reader = walk->paths->reader;
    flush_tally(walk, window);
    if (!window->lane || window->lane->key != ref.lane)
        window->lane = stream_lane(reader, ref.lane);
    window->first = ref.index;
    window->count = window->lane ? reader_lane_spans(reader, window->lane, &window->first, window->spans,
                                                     WINDOW_ITEMS - ref.index % WINDOW_ITEMS)
                                 : 0;
}

static bool window_holds(const struct operation_window *window, struct span_ref ref)
{
    return ref.index - window->first < window->count && window->lane->key == ref.lane;
}

static size_t window_for(uint64_t lane)
{
    return (lane_track(lane) * 5 + lane_depth(lane)) % (1 << WINDOW_BITS);
}

static void add_launched(struct thread_walk *walk, uint32_t path, struct span_ref ref)
{
    struct operation_window *window = &walk->operations[window_for(ref.lane)];
    if (!window_holds(window, ref)) {
        move_window(walk, window, ref);
        if (!window_holds(window, ref))
            return;
    }
    const struct span *span = &window->spans[ref.index - window->first];
    if (!kind_is_operation(span->kind) || !span_in_range(span, walk->order->range))
        return;
    add_operation(walk->paths, path, span, ref, walk->order->range);
    window->untallied++;
}

static void refill_links(struct link_window *window)
{
    window->position = 0;
    window->count = reader_lane_links(&window->cursor, window->links, WINDOW_ITEMS);
}

static void add_launches(struct thread_walk *walk, uint32_t path, struct span_ref ref)
{
    struct link_window *window = &walk->links[window_for(ref.lane)];
    if (!window->cursor.reader || window->cursor.ref.lane != ref.lane) {
        window->cursor = reader_links(walk->paths->reader, ref, LINK_FROM);
        refill_links(window);
    }
    while (window->count && window->links[window->position].ends[LINK_FROM].index <= ref.index) {
        const struct link *link = &window->links[window->position];
        if (link->type == LINK_LAUNCH && link->ends[LINK_FROM].index == ref.index)
            add_launched(walk, path, link->ends[LINK_TO]);
        if (++window->position == window->count)
            refill_links(window);
    }
}

/* Takes what `later` overlaps of an open span out of that one's exclusive time. */
static void cover(struct thread_walk *walk, struct open_span *open, const struct span *later)
{
    int64_t until_ns = MIN_OF(later->end_ns, open->end_ns);
    if (open->has_own_path)
        add_ns(&walk->paths->all.items[open->path].figures.covered_ns,
               time_within(MAX_OF(later->start_ns, open->covered_until_ns), until_ns, walk->order->part));
    open->covered_until_ns = MAX_OF(open->covered_until_ns, until_ns);
}

/* Closes those that do not hold it. At the bottom of the stack is the root, which holds all. */
static struct open_span *parent_of(struct thread_walk *walk, const struct span *span)
{
    struct open_span *top = &walk->open.items[walk->open.count - 1];
    for (; walk->open.count > 1 && (top->end_ns < span->end_ns || top->end_ns <= span->start_ns);
         top--, walk->open.count--)
        if (top->end_ns > span->start_ns)
            cover(walk, top, span);
    return top;
}

static void add_span(struct thread_walk *walk, const struct found_span *found)
{
    const struct walk_order *order = walk->order;
    const struct span *span = &found->span;
    /* A span that lies in several parts is counted in the first. */
    bool counts = span->start_ns >= order->part.from_ns || order->part.from_ns == order->range.from_ns;
    struct open_span *parent = parent_of(walk, span);
    uint32_t place = paths_child(walk->paths, path_key_of(parent->path, span));
    struct path *path = &walk->paths->all.items[place];
    bool has_own_path = place != parent->path;
    if (has_own_path) {
        path->figures.calls += counts;
        add_ns(&path->figures.ns, time_within(span->start_ns, span->end_ns, order->part));
        longest_offer(&path->figures.longest, found->ref,
                      time_within(span->start_ns, span->end_ns, order->range));
        cover(walk, parent, span);
    } else if (path->key.origin != PATH_OVERFLOW) {
        walk->paths->too_deep += counts;
    }
    *ARRAY_PUSH(walk->open) =
        (struct open_span){.end_ns = span->end_ns, .path = place, .has_own_path = has_own_path};
    if (counts)
        add_launches(walk, place, found->ref);
}

void walk_thread(struct paths *paths, const struct walk_order *order)
{
    struct thread_walk *walk = xmalloc(sizeof *walk);
    walk->paths = paths;
    walk->order = order;
    memset(&walk->open, 0, sizeof walk->open);
    /* Clearing their items too would take longer than a short thread's walk. */
    for (size_t i = 0; i < COUNT_OF(walk->links); i++) {
        walk->links[i].cursor.reader = NULL;
        memset(&walk->operations[i], 0, offsetof(struct operation_window, spans));
    }
    *ARRAY_PUSH(walk->open) = (struct open_span){.end_ns = INT64_MAX, .path = PATH_ROOT};
    struct span_cursor *cursor = span_cursor_new(paths->reader, order->part, HOST_KINDS);
    span_cursor_add_track(cursor, order->track);
    for (const struct found_span *found; (found = span_cursor_next(cursor));)
        add_span(walk, found);
    span_cursor_free(cursor);
    for (size_t i = 0; i < COUNT_OF(walk->operations); i++)
        flush_tally(walk, &walk->operations[i]);
    free(walk->open.items);
    free(walk);
}

static bool is_under_a_launch(struct trace_reader *reader, struct span_ref operation, struct time_range range)
{
    struct link_cursor links = reader_links(reader, operation, LINK_TO);
    struct span call;
    for (struct link link; reader_next_link(&links, &link);)
        if (link.type == LINK_LAUNCH && reader_span(reader, link.ends[LINK_FROM], &call) &&
            KIND_BIT(call.kind) & HOST_KINDS && span_in_range(&call, range) &&
            track_has_regions(&reader_catalog(reader)->tracks.items[call.track]))
            return true;
    return false;
}

/* Returns the index to go on from. */
static uint64_t add_unlaunched(struct paths *paths, const struct lane *lane, uint64_t index, uint64_t end,
                               bool may_be_launched, struct time_range range)
{
    struct span spans[WINDOW_ITEMS];
    for (size_t count; index < end;) {
        if ((count = reader_lane_spans(paths->reader, lane, &index, spans, WINDOW_ITEMS)) == 0)
            return UINT64_MAX;
        for (const struct span *span = spans; span < spans + count && index < end; span++, index++)
            if (kind_is_operation(span->kind) &&
                !(may_be_launched &&
                  is_under_a_launch(paths->reader, (struct span_ref){.lane = lane->key, .index = index},
                                    range)))
                add_operation(paths, paths_child(paths, (struct path_key){.origin = PATH_NO_LAUNCH}), span,
                              (struct span_ref){.lane = lane->key, .index = index}, range);
    }
    return index;
}

void walk_stream(struct paths *paths, const struct walk_order *order)
{
    size_t count;
    const struct lane *lanes = reader_track_lanes(paths->reader, order->track, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t index = reader_lane_seek(paths->reader, &lanes[i], order->range.from_ns),
                 end = index + query_lane_count(paths->reader, &lanes[i], order->range);
        while (index < end) {
            uint64_t run = MIN_OF(end - index, TALLY_RUN - index % TALLY_RUN);
            const _Atomic uint32_t *launched = tally_of(paths, order->tally, &lanes[i], index);
            index = launched && *launched == run ? index + run
                                                 : add_unlaunched(paths, &lanes[i], index, index + run,
                                                                  !launched || *launched, order->range);
        }
    }
}
