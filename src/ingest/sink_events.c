/* Checks each event, and passes it to whatever keeps its kind: a round, a sorter, the pairing or the matching.
 */
#include "ingest/sink-private.h"

#include <assert.h>

#include "ingest/in_order.h"
#include "ingest/packed_event.h"
#include "ingest/pairing.h"
#include "ingest/running/running.h"

void sink_note_bad_time(struct sink *sink, uint32_t track)
{
    notes_add(sink_notes(sink), "bad-time", 1,
              "%s: an event whose time is over 146 years from zero was set aside",
              catalog_track_source(&sink->catalog, track));
}

static void push_span(struct sink *sink, struct sorter *sorter, const struct sink_event *event)
{
    /* Of spans that start together, a parent comes before its child; on a stream, an operation with no length
     * comes first, and so needs no lane of its own. */
    const struct span *span = &event->span;
    bool on_stream = !track_nests(&sink->catalog.tracks.items[span->track]);
    int64_t order = on_stream ? span_duration(span) : INT64_MAX - span_duration(span);
    sink->scratch.size = 0;
    event_pack(&sink->scratch, event);
    sorter_push(sorter, (struct sort_key){span->track, key_from_signed(span->start_ns), (uint64_t)order},
                buffer_slice(&sink->scratch));
}

static void hold_track(struct sink *sink, uint32_t track)
{
    if (sink->order)
        in_order_hold(sink->order, track);
}

void sink_push_span(struct sink *sink, struct sorter *sorter, const struct sink_event *event)
{
    hold_track(sink, event->span.track);
    push_span(sink, sorter, event);
}

void sink_push_match(struct sink *sink, const struct sink_event *event)
{
    push_span(sink, sink->spans, event);
}

/* The bytes of the first ARGUMENTS_MAX. */
static size_t size_within_limit(struct slice args)
{
    struct cursor cursor = cursor_over(args);
    struct arg arg;
    for (size_t count = 0; count < ARGUMENTS_MAX && args_next(&cursor, &arg);)
        count++;
    return args.size - cursor_left(&cursor);
}

bool sink_find_exchange(struct sink *sink, const struct sink_event *event, struct envelope *envelope,
                        struct exchange_key *key)
{
    if (!sink->exchanges) {
        sink->exchanges = exchanges_new(&sink->clocks, sink_share(sink, SHARE_EXCHANGES), &sink->failure);
        sink->exchanges_scope = sink_new_scope(sink);
    }
    *envelope = (struct envelope){.name = event->span.name};
    struct cursor args = cursor_over(event->args);
    for (struct arg arg; args_next(&args, &arg);) {
        if (arg.key < WORD_KEYS_END) {
            envelope->values[arg.key] = arg.value;
            envelope->has[arg.key] = true;
        }
    }
    return exchanges_find_key(sink->exchanges, &event->span, envelope, key);
}

/* Messages and collectives are held back until all are known. */
static void hold_exchange(struct sink *sink, const struct sink_event *event, const struct envelope *envelope,
                          const struct exchange_key *key)
{
    sink->scratch.size = 0;
    buffer_put_char(&sink->scratch, HELD_EVENT);
    event_pack(&sink->scratch, event);
    if (event->span.kind == KIND_KERNEL) {
        exchanges_hold(sink->exchanges, &event->span, envelope, buffer_slice(&sink->scratch));
        return;
    }
    exchanges_hold_call(sink->exchanges, &event->span, key, buffer_slice(&sink->scratch));
    if (sink->running)
        running_see_held_call(sink->running, key);
}

bool sink_hold_exchange(struct sink *sink, const struct sink_event *event)
{
    struct envelope envelope;
    struct exchange_key key;
    bool is_matched = sink_find_exchange(sink, event, &envelope, &key);
    if (is_matched)
        hold_exchange(sink, event, &envelope, &key);
    return is_matched;
}

/* Where links are made as they come, an exchange that is stored early is matched once it has its place. */
static void pass_on(struct sink *sink, const struct sink_event *event, const struct sort_key *rank)
{
    struct envelope envelope;
    struct exchange_key key;
    if (!span_exchange(&event->span) || !sink_find_exchange(sink, event, &envelope, &key)) {
        if (!sink->order || !in_order_add(sink->order, event, rank))
            push_span(sink, sink->spans, event);
        return;
    }
    /* The order in which kernels are given back is not known before the end. */
    if (event->span.kind == KIND_KERNEL && !sink->running)
        hold_track(sink, event->span.track);
    /* Among calls with the same times, this is the order in which they are given back. */
    struct sort_key among = {TIE_EXCHANGE, key.channel,
                             key.part == PART_RECEIVE ? key_from_signed(key.posted_ns) : key.number};
    bool is_early = sink->order && in_order_add(sink->order, event, &among);
    if (!is_early || !sink->running)
        hold_exchange(sink, event, &envelope, &key);
}

void sink_add_ranked(struct sink *sink, const struct sink_event *given, const struct sort_key *rank)
{
    struct sink_event event = *given;
    struct span *span = &event.span;
    assert(span->track < sink->catalog.tracks.count);
    sink->event_count++;
    if (event.args.size > ARGUMENTS_MAX && size_within_limit(event.args) < event.args.size) {
        event.args.size = size_within_limit(event.args);
        notes_add(sink_notes(sink), "too-many-arguments", 1,
                  "%s: an event has over %d arguments, which is the limit; the rest are left out",
                  catalog_track_source(&sink->catalog, span->track), ARGUMENTS_MAX);
    }
    if (!time_is_valid(span->start_ns) || !time_is_valid(span->end_ns)) {
        sink_note_bad_time(sink, span->track);
        return;
    }
    if (span->end_ns < span->start_ns) {
        span->end_ns = span->start_ns;
        span->flags |= SPAN_UNFINISHED;
        notes_add(sink_notes(sink), "negative-length", 1,
                  "%s: a span ends before it starts; it is kept with no length and marked unfinished",
                  catalog_track_source(&sink->catalog, span->track));
    }
    meanings_apply(&sink->meanings, span);
    struct clock_state *state = clock_of_track(&sink->clocks, span->track);
    if (span->start_ns <= 0 && !state->clock.trusted) {
        /* Whether it is the trace's origin is not known before the end. */
        if (sink->catalog.tracks.items[span->track].device == NO_INDEX)
            sink_expect_no_order(sink);
        sink_push_span(sink, sink->strays, &event);
        return;
    }
    if (!state->clock.trusted)
        islands_add(&state->islands, span, sink->catalog.tracks.items[span->track].device != NO_INDEX);
    state->first_ns = MIN_OF(state->first_ns, span->start_ns);
    state->last_ns = MAX_OF(state->last_ns, span->end_ns);
    bool is_allocation = span->flags & (SPAN_ALLOCATES | SPAN_FREES) && span->kind == KIND_MARK;
    if (is_allocation && !state->is_stored && memory_counters_take(sink, &event))
        hold_track(sink, span->track);
    else
        pass_on(sink, &event, rank);
}

void sink_add(struct sink *sink, const struct sink_event *event)
{
    sink_add_ranked(sink, event, NULL);
    if (sink->order)
        in_order_pace(sink->order);
}

void sink_add_in_turn(struct sink *sink, uint32_t scope, uint64_t turn, const struct sink_event *event)
{
    const struct span *span = &event->span;
    bool is_sound =
        time_is_valid(span->start_ns) && time_is_valid(span->end_ns) && span->start_ns <= span->end_ns;
    if (!is_sound || (sink->order && !in_order_holds(sink->order, span->track))) {
        sink_add_ranked(sink, event, &(struct sort_key){TIE_PAIRED, scope, turn});
        return;
    }
    /* A begin with no end lasts until then, and may be paired before this is added. */
    struct clock_state *state = clock_of_track(&sink->clocks, span->track);
    state->last_ns = MAX_OF(state->last_ns, span->end_ns);
    pairing_push_whole(sink, (struct pair_key){.scope = scope, .id = turn}, event);
}

static void add_half(struct sink *sink, struct pair_key key, bool is_end, const struct sink_event *event)
{
    struct sink_event half = *event;
    half.span.end_ns = half.span.start_ns;
    sink->event_count++;
    if (!time_is_valid(half.span.start_ns)) {
        sink_note_bad_time(sink, half.span.track);
        return;
    }
    struct clock_state *state = clock_of_track(&sink->clocks, half.span.track);
    state->last_ns = MAX_OF(state->last_ns, half.span.start_ns);
    if (!is_end)
        state->first_begin_ns = MIN_OF(state->first_begin_ns, half.span.start_ns);
    if (!is_end && half.span.start_ns <= 0)
        sink_expect_no_order(sink);
    pairing_add(sink, key, is_end, &half);
    if (sink->order)
        in_order_pace(sink->order);
}

void sink_begin(struct sink *sink, struct pair_key key, const struct sink_event *event)
{
    add_half(sink, key, false, event);
}

void sink_end(struct sink *sink, struct pair_key key, const struct sink_event *event)
{
    add_half(sink, key, true, event);
}

uint64_t sink_event_count(const struct sink *sink)
{
    return sink->event_count;
}

void sink_add_link_point(struct sink *sink, const struct link_point *point)
{
    if (!time_is_valid(point->time_ns)) {
        sink_note_bad_time(sink, point->track);
        return;
    }
    hold_track(sink, point->track);
    sink->scratch.size = 0;
    link_point_pack(&sink->scratch, point);
    struct sort_key key = {point->track, key_from_signed(point->time_ns + point->slack_ns), LINK_POINT_ORDER};
    sorter_push(sink->spans, key, buffer_slice(&sink->scratch));
}
