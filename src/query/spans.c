/* A cursor merges its lanes through a heap, which holds each lane's next span. A lane joins the heap only when
 * the cursor has come to its start, and leaves after its last span, so memory follows the lanes that are under
 * way:
 *
 *   lane 0   [a]   [b]                 at b, lanes 0 and 1 are in the heap;
 *   lane 1       [c]     [d]           lane 2 still waits, and none of it has been read
 *   lane 2                   [e] [f]
 *
 * Each span costs a step of the heap, and making a cursor costs a sort of its lanes. */
#include "query/spans.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/heap.h"
#include "query/abandon.h"
#include "query/name_search.h"
#include "query/reader-private.h"

#define WINDOW_MIN_SPANS 2
#define SPANS_BETWEEN_WATCHES 4096

/* A lane that is under way keeps its own copy of its next few spans, so no block has to stay in the cache. */
struct lane_place {
    const struct lane *lane;
    struct span *window;
    uint64_t *indexes; /* of the window's spans, in a search; else they are neighbours, from `first` on */
    uint64_t first;
    uint64_t next; /* the index at which the next window starts */
    uint32_t position, count, capacity;
};

/* A lane that the cursor has not come to. */
struct waiting_lane {
    const struct lane *lane;
};

struct span_cursor {
    struct trace_reader *reader;
    struct time_range range;
    uint32_t kinds;
    struct matcher *search;             /* or NULL */
    ARRAY(struct waiting_lane) waiting; /* once it has started, the earliest last */
    ARRAY(struct lane_place) places;
    ARRAY(uint32_t) free_places;
    heap order;          /* of places, by their next spans */
    size_t window_spans; /* 0 before the first read */
    struct found_span current;
    uint64_t watched_spans;
};

struct span_cursor *span_cursor_new(struct trace_reader *reader, struct time_range range, uint32_t kinds)
{
    struct span_cursor *cursor = xmalloc(sizeof *cursor);
    *cursor = (struct span_cursor){.reader = reader, .range = range, .kinds = kinds};
    return cursor;
}

void span_cursor_free(struct span_cursor *cursor)
{
    if (!cursor)
        return;
    for (size_t i = 0; i < cursor->places.count; i++) {
        free(cursor->places.items[i].window);
        free(cursor->places.items[i].indexes);
    }
    free(cursor->waiting.items);
    free(cursor->places.items);
    free(cursor->free_places.items);
    free(cursor->order.items);
    free(cursor);
}

void span_cursor_add_lane(struct span_cursor *cursor, const struct lane *lane)
{
    assert(cursor->window_spans == 0);
    if (lane->start_ns < cursor->range.to_ns && lane->end_ns >= cursor->range.from_ns)
        ARRAY_PUSH(cursor->waiting)->lane = lane;
}

void span_cursor_add_track(struct span_cursor *cursor, uint32_t track)
{
    size_t count;
    const struct lane *lanes = reader_track_lanes(cursor->reader, track, &count);
    for (size_t i = 0; i < count; i++)
        span_cursor_add_lane(cursor, &lanes[i]);
}

void span_cursor_add_streams(struct span_cursor *cursor, uint32_t device)
{
    struct track_set streams = reader_tracks(cursor->reader, device, TRACK_STREAM);
    for (size_t i = 0; i < streams.count; i++)
        span_cursor_add_track(cursor, streams.tracks[i]);
}

void span_cursor_add_all(struct span_cursor *cursor)
{
    struct lane_list lanes = reader_lanes(cursor->reader);
    for (size_t i = 0; i < lanes.count; i++)
        span_cursor_add_lane(cursor, &lanes.items[i]);
}

void span_cursor_search(struct span_cursor *cursor, struct matcher *matcher)
{
    assert(cursor->window_spans == 0);
    cursor->search = matcher;
}

static struct candidates next_spans(struct span_cursor *cursor, const struct lane_place *place)
{
    /* It asks for more each time, as many callers want only the first few. */
    if (cursor->search)
        return next_candidates(cursor->search, place->lane, place->next, cursor->range.to_ns,
                               MIN_OF(2 * (size_t)place->count + 16, cursor->window_spans));
    struct candidates all = {.first = place->next};
    all.count = reader_borrow_spans(cursor->reader, place->lane, &all.first, &all.spans);
    all.after = all.first + all.count;
    return all;
}

static bool refill(struct span_cursor *cursor, struct lane_place *place)
{
    struct candidates found = next_spans(cursor, place);
    place->position = 0;
    place->count = (uint32_t)MIN_OF(found.count, cursor->window_spans);
    if (place->count == 0)
        return false;
    if (place->count > place->capacity) {
        place->capacity = place->count;
        place->window = xrealloc(place->window, place->capacity, sizeof *place->window);
        if (cursor->search)
            place->indexes = xrealloc(place->indexes, place->capacity, sizeof *place->indexes);
    }
    memcpy(place->window, found.spans, place->count * sizeof *place->window);
    for (size_t i = 0; place->indexes && i < place->count; i++)
        place->indexes[i] = candidate_index(&found, i);
    place->first = found.first;
    place->next = place->count < found.count ? candidate_index(&found, place->count) : found.after;
    return true;
}

/* Moves a place to its next wanted span, at or after where it is. If there is none, the place is free again. */
static inline bool settle(struct span_cursor *cursor, size_t source, struct heap_entry *entry)
{
    struct lane_place *place = &cursor->places.items[source];
    for (; place->position < place->count || refill(cursor, place); place->position++) {
        const struct span *span = &place->window[place->position];
        if (span->start_ns >= cursor->range.to_ns)
            break;
        if (KIND_BIT(span->kind) & cursor->kinds) {
            *entry = (struct heap_entry){.key = {.major = (uint64_t)span->start_ns, .middle = place->lane->key},
                                         .source = source};
            return true;
        }
    }
    *ARRAY_PUSH(cursor->free_places) = (uint32_t)source;
    return false;
}

static void take_up(struct span_cursor *cursor, const struct lane *lane)
{
    if (cursor->free_places.count == 0) {
        *ARRAY_PUSH(cursor->free_places) = (uint32_t)cursor->places.count;
        *ARRAY_PUSH(cursor->places) = (struct lane_place){0};
    }
    size_t source = cursor->free_places.items[--cursor->free_places.count];
    struct lane_place *place = &cursor->places.items[source];
    place->lane = lane;
    place->next = reader_lane_seek(cursor->reader, lane, cursor->range.from_ns);
    place->position = place->count = 0;
    struct heap_entry entry;
    if (settle(cursor, source, &entry))
        heap_push(&cursor->order, entry);
}

static bool has_lane_due(const struct span_cursor *cursor)
{
    return cursor->waiting.count &&
           (cursor->order.count == 0 ||
            (uint64_t)cursor->waiting.items[cursor->waiting.count - 1].lane->start_ns <=
                cursor->order.items[0].key.major);
}

static int latest_start_first(const void *left, const void *right)
{
    const struct waiting_lane *a = left, *b = right;
    return COMPARE(b->lane->start_ns, a->lane->start_ns);
}

static void start(struct span_cursor *cursor)
{
    size_t span_bytes = sizeof(struct span) + (cursor->search ? sizeof(uint64_t) : 0);
    size_t share = cursor->reader->memory_bytes / 4 / span_bytes / MAX_OF(cursor->waiting.count, 1);
    cursor->window_spans = MAX_OF(share, WINDOW_MIN_SPANS);
    sort_items(cursor->waiting.items, cursor->waiting.count, sizeof *cursor->waiting.items, latest_start_first);
}

const struct found_span *span_cursor_next(struct span_cursor *cursor)
{
    if (cursor->window_spans == 0)
        start(cursor);
    while (has_lane_due(cursor))
        take_up(cursor, cursor->waiting.items[--cursor->waiting.count].lane);
    if (cursor->order.count == 0)
        return NULL;
    size_t source = cursor->order.items[0].source;
    struct lane_place *place = &cursor->places.items[source];
    cursor->current.span = place->window[place->position];
    cursor->current.ref = (struct span_ref){.lane = place->lane->key,
                                            .index = place->indexes ? place->indexes[place->position]
                                                                    : place->first + place->position};
    place->position++;
    struct heap_entry entry;
    if (settle(cursor, source, &entry))
        heap_replace_top(&cursor->order, entry);
    else
        heap_pop(&cursor->order);
    return &cursor->current;
}

const struct found_span *span_cursor_next_wanted(struct span_cursor *cursor)
{
    if (++cursor->watched_spans % SPANS_BETWEEN_WATCHES == 0 && reader_is_abandoned(cursor->reader))
        return NULL;
    return span_cursor_next(cursor);
}

uint64_t query_lane_count(struct trace_reader *reader, const struct lane *lane, struct time_range range)
{
    uint64_t first = reader_lane_seek(reader, lane, range.from_ns),
             after = reader_lane_seek(reader, lane, range.to_ns);
    struct span straddling;
    if (after < lane->count && reader_span(reader, (struct span_ref){lane->key, after}, &straddling))
        after += straddling.start_ns < range.to_ns;
    return after > first ? after - first : 0;
}

uint64_t query_track_count(struct trace_reader *reader, uint32_t track, struct time_range range)
{
    size_t lane_count;
    const struct lane *lanes = reader_track_lanes(reader, track, &lane_count);
    uint64_t count = 0;
    for (size_t i = 0; i < lane_count; i++)
        count += query_lane_count(reader, &lanes[i], range);
    return count;
}

uint64_t query_event_count(struct trace_reader *reader, struct time_range range)
{
    uint64_t count = 0;
    for (size_t i = 0; i < reader_lanes(reader).count; i++)
        count += query_lane_count(reader, &reader_lanes(reader).items[i], range);
    return count;
}

struct time_range query_extent(const struct trace_reader *reader, uint32_t track_types)
{
    struct time_range extent = {INT64_MAX, 0};
    for (size_t type = 0; type < TRACK_TYPE_COUNT; type++)
        if (track_types >> type & 1)
            extent = (struct time_range){MIN_OF(extent.from_ns, reader->store->extents[type].from_ns),
                                         MAX_OF(extent.to_ns, reader->store->extents[type].to_ns)};
    return extent.from_ns == INT64_MAX ? (struct time_range){0, 0} : extent;
}

struct cursor query_args(struct trace_reader *reader, struct span_ref ref, struct buffer *storage)
{
    storage->size = 0;
    buffer_put_slice(storage, reader_borrow_args(reader, ref));
    return cursor_over(buffer_slice(storage));
}

bool query_arg(struct trace_reader *reader, struct span_ref ref, const char *key, struct buffer *storage,
               struct arg *arg)
{
    for (struct cursor args = query_args(reader, ref, storage); args_next(&args, arg);)
        if (slice_is(reader_string(reader, arg->key), key))
            return true;
    return false;
}

struct arg query_restore_real(struct trace_reader *reader, struct arg arg)
{
    struct slice json = arg.type == ARG_JSON ? reader_string(reader, (uint32_t)arg.value) : NO_SLICE;
    if (json.size == 0 || decimal_parse(json, 0, &(int64_t){0}) == DECIMAL_INVALID)
        return arg;
    char *text = slice_dup(json);
    double value = strtod(text, NULL);
    /* A whole number past 64 bits stays as it is, since every digit matters. */
    bool is_real = strpbrk(text, ".eE") && isfinite(value);
    free(text);
    return is_real ? arg_of_real(arg.key, value) : arg;
}

bool query_known_arg(struct trace_reader *reader, struct span_ref ref, enum known_key key, struct arg *arg)
{
    /* Strings are not in the cache, so looking at keys leaves the arguments where they are. */
    for (struct cursor args = cursor_over(reader_borrow_args(reader, ref)); args_next(&args, arg);)
        if (reader_key(reader, arg->key) == key)
            return true;
    return false;
}

bool query_parent(struct trace_reader *reader, const struct found_span *child, struct found_span *parent)
{
    const struct found_span inner = *child;
    if (!track_nests(&reader_catalog(reader)->tracks.items[inner.span.track]))
        return false;
    size_t count;
    const struct lane *lanes = reader_track_lanes(reader, inner.span.track, &count);
    /* It is in the lane above, unless spans cross. */
    for (size_t i = MIN_OF(count, lane_depth(inner.ref.lane)); i-- > 0;) {
        struct found_span outer = {
            .ref = {lanes[i].key, reader_lane_seek(reader, &lanes[i], inner.span.start_ns)}};
        bool found = lanes[i].key < inner.ref.lane && reader_span(reader, outer.ref, &outer.span);
        /* Marks at the instant of the parent's start come before it. */
        while (found && outer.span.end_ns <= inner.span.start_ns) {
            outer.ref.index++;
            found = reader_span(reader, outer.ref, &outer.span);
        }
        if (found && outer.span.start_ns <= inner.span.start_ns && outer.span.end_ns >= inner.span.end_ns) {
            *parent = outer;
            return true;
        }
    }
    return false;
}
