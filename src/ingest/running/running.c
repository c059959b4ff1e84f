#include "ingest/running/running.h"

#include <stdlib.h>

#include "ingest/early_links.h"
#include "ingest/in_order.h"
#include "ingest/running/running_links.h"
#include "ingest/running/running_messages.h"
#include "ingest/sink-private.h"
#include "query/spans.h"
#include "query/stores.h"

/* Of a track's calls with one role and interface, missing_work_see_span needs only these. */
struct heeded_calls {
    struct stored_span first_to_end, last;
};

struct track_memory {
    ARRAY(struct heeded_calls) heeded;
    struct time_range last_collective_kernel;
};

struct running {
    struct sink *sink;
    uint32_t host_clock;
    ARRAY(struct clock_fit *) fits; /* by clock, for the thread that stores; NULL if no track has asked */
    ARRAY(struct track_memory) tracks;
    struct running_links *links;
    struct running_messages *messages;
    struct sorter *last_ends;
    bool has_links;
    struct buffer packed;
};

struct running *running_new(struct sink *sink, uint32_t host_clock)
{
    struct running *running = xmalloc(sizeof *running);
    *running = (struct running){
        .sink = sink,
        .host_clock = host_clock,
        .links = running_links_new(&sink->writer, sink_share(sink, SHARE_LINK_ENDS), &sink->failure),
        .messages = running_messages_new(sink_share(sink, 3 * SHARE_EXCHANGES), &sink->failure)};
    return running;
}

void running_free(struct running *running)
{
    if (!running)
        return;
    for (size_t i = 0; i < running->fits.count; i++) {
        if (running->fits.items[i])
            clock_fit_free(running->fits.items[i]);
        free(running->fits.items[i]);
    }
    for (size_t i = 0; i < running->tracks.count; i++)
        free(running->tracks.items[i].heeded.items);
    free(running->fits.items);
    free(running->tracks.items);
    running_links_free(running->links);
    running_messages_free(running->messages);
    buffer_free(&running->packed);
    free(running);
}

uint32_t running_host_clock(const struct running *running)
{
    return running->host_clock;
}

int64_t running_first_device_time(const struct running *running)
{
    const struct clocks *clocks = &running->sink->clocks;
    int64_t first_ns = INT64_MAX;
    for (const struct clock_state *state = clocks->all.items; state < clocks->all.items + clocks->all.count;
         state++) {
        struct time_range settled = clock_fit_settled_range(&state->clock.fit);
        if (state->first_ns >= settled.from_ns && state->first_ns <= settled.to_ns)
            first_ns = MIN_OF(first_ns, clock_fit_map(&state->clock.fit, state->first_ns));
    }
    return first_ns;
}

const struct clock_fit *running_fit(struct running *running, uint32_t clock, bool is_last)
{
    const struct clock_fit *fit = &running->sink->clocks.all.items[clock].clock.fit;
    while (running->fits.count <= clock)
        *ARRAY_PUSH(running->fits) = NULL; /* NOLINT(bugprone-sizeof-expression): its items are pointers */
    if (!running->fits.items[clock])
        running->fits.items[clock] = xcalloc(1, sizeof *fit);
    if (is_last)
        return fit;
    /* Settling may have moved the last knot on. */
    struct clock_fit *copy = running->fits.items[clock];
    copy->knots.count -= copy->knots.count > 0;
    for (size_t i = copy->knots.count; i < fit->knots.count; i++)
        *ARRAY_PUSH(copy->knots) = fit->knots.items[i];
    copy->is_settled = fit->is_settled;
    return copy;
}

static struct track_memory *memory_of(struct running *running, uint32_t track)
{
    while (running->tracks.count <= track)
        *ARRAY_PUSH(running->tracks) = (struct track_memory){0};
    return &running->tracks.items[track];
}

static void heed(struct running *running, const struct stored_span *stored)
{
    struct stored_span bare = {.span = stored->span, .place = stored->place};
    const struct span *span = &bare.span;
    if (span->role == CALL_BEGIN_CAPTURE || span->role == CALL_END_CAPTURE || span->flags & SPAN_UNFINISHED) {
        early_links_keep(running->sink->spans, &bare, &running->packed);
        return;
    }
    struct track_memory *memory = memory_of(running, span->track);
    for (size_t i = 0; i < memory->heeded.count; i++) {
        struct heeded_calls *calls = &memory->heeded.items[i];
        if (calls->last.span.role != span->role || calls->last.span.api != span->api)
            continue;
        if (span->end_ns < calls->first_to_end.span.end_ns)
            calls->first_to_end = bare;
        calls->last = bare;
        return;
    }
    *ARRAY_PUSH(memory->heeded) = (struct heeded_calls){.first_to_end = bare, .last = bare};
}

static struct slice pack_place(struct running *running, const struct placed_span *place)
{
    running->packed.size = 0;
    buffer_put_char(&running->packed, HELD_PLACE);
    buffer_append(&running->packed, place, sizeof *place);
    return buffer_slice(&running->packed);
}

static void take_exchange(struct running *running, const struct stored_span *stored)
{
    struct sink *sink = running->sink;
    struct sink_event event = stored_span_event(stored);
    const struct span *span = &event.span;
    struct envelope envelope;
    struct placed_call call = {.place = stored->place, .start_ns = span->start_ns, .track = span->track};
    if (!sink_find_exchange(sink, &event, &envelope, &call.key) ||
        (span->kind != KIND_KERNEL && sink->clocks.of_tracks.items[span->track] != running->host_clock)) {
        sink_note_too_late(sink);
    } else if (span->kind != KIND_KERNEL) {
        running_messages_add(running->messages, &call);
    } else {
        /* The order of two with the same times is not known before the end. */
        struct time_range *last = &memory_of(running, span->track)->last_collective_kernel;
        if (last->from_ns == span->start_ns && last->to_ns == span->end_ns)
            sink_note_too_late(sink);
        *last = (struct time_range){span->start_ns, span->end_ns};
        exchanges_hold(sink->exchanges, span, &envelope, pack_place(running, &stored->place));
    }
}

void running_take(struct running *running, const struct stored_span *stored)
{
    const struct link_end *links = stored_span_event(stored).links;
    running->has_links = true;
    for (size_t i = 0; i < stored->link_count; i++)
        linking_push(running_links_ends(running->links), &links[i], stored->span.track, &stored->place);
    if (stored->exchange)
        take_exchange(running, stored);
    if (missing_work_heeds(&stored->span) &&
        running->sink->catalog.tracks.items[stored->span.track].device == NO_INDEX)
        heed(running, stored);
}

void running_pace(struct running *running)
{
    struct running_links *links = running->links;
    if (running_links_fresh(links) + running_messages_fresh(running->messages) < running_links_pass_size(links))
        return;
    running_messages_pass(running->messages, running->sink->exchanges_scope, running_links_ends(links));
    if (running_messages_failed(running->messages) || !running_links_pass(links))
        sink_note_too_late(running->sink);
}

void running_see_held_call(struct running *running, const struct exchange_key *key)
{
    running_messages_see_held(running->messages, key);
    if (running_messages_failed(running->messages))
        sink_note_too_late(running->sink);
}

void running_hand_over(struct running *running)
{
    struct sink *sink = running->sink;
    if (running_messages_failed(running->messages))
        sink_note_too_late(sink);
    for (struct placed_call call; running_messages_next_left(running->messages, &call);) {
        struct span span = {.start_ns = call.start_ns,
                            .end_ns = call.start_ns + (call.place.end_ns - call.place.start_ns),
                            .track = call.track};
        exchanges_hold_call(sink->exchanges, &span, &call.key, pack_place(running, &call.place));
    }
    for (size_t i = 0; i < running->tracks.count; i++) {
        for (size_t k = 0; k < running->tracks.items[i].heeded.count; k++) {
            const struct heeded_calls *calls = &running->tracks.items[i].heeded.items[k];
            early_links_keep(sink->spans, &calls->first_to_end, &running->packed);
            early_links_keep(sink->spans, &calls->last, &running->packed);
        }
    }
    running->last_ends = running_links_last_ends(running->links);
}

void running_take_match(struct running *running, const struct matched_exchange *matched, struct cursor place)
{
    struct placed_span span;
    cursor_copy(&place, &span, sizeof span);
    if (matched->is_linked)
        linking_push(running->last_ends, &matched->end, matched->track, &span);
}

bool running_clocks_hold(const struct running *running)
{
    const struct clocks *clocks = &running->sink->clocks;
    bool holds = clocks->alignment.domains.count == 1;
    for (size_t i = 0; i < running->fits.count; i++) {
        const struct clock_state *state = &clocks->all.items[i];
        if (running->fits.items[i])
            holds &= !state->has_far_islands && !state->clock.floating &&
                     clocks->all.items[running->host_clock].clock.fit.offset_ns == 0 &&
                     (!state->clock.fit.is_settled || state->clock.fit.offset_ns == 0);
    }
    return holds;
}

static bool is_early_stream(const struct running *running, uint32_t track)
{
    return running->sink->catalog.tracks.items[track].type == TRACK_STREAM &&
           in_order_has_stored(running->sink->order, track);
}

bool running_has_links(const struct running *running)
{
    bool has_links = running->has_links;
    for (uint32_t track = 0; track < running->sink->catalog.tracks.count; track++)
        has_links |= is_early_stream(running, track);
    return has_links;
}

struct sorter *running_last_ends(struct running *running)
{
    return running->last_ends;
}

static void show_first_from(struct trace_reader *reader, uint32_t track, int64_t from_ns,
                            struct missing_work *missing)
{
    struct span_cursor *cursor = span_cursor_new(reader, (struct time_range){from_ns, INT64_MAX}, KINDS_ALL);
    span_cursor_add_track(cursor, track);
    const struct found_span *found = span_cursor_next(cursor);
    while (found && found->span.start_ns < from_ns)
        found = span_cursor_next(cursor);
    if (found)
        missing_work_see_span(missing, &found->span);
    span_cursor_free(cursor);
}

/* Of a stream, missing_work_see_span needs the first operation, and the first after each pause. */
static void show_streams(struct running *running, const struct store_file *written,
                         struct missing_work *missing)
{
    struct sink *sink = running->sink;
    const struct catalog *catalog = &sink->catalog;
    struct trace_reader *reader =
        reader_of_plan(store_plan_of_segment(written->segments.items, &(struct time_map){0}), sink->name,
                       sink_share(sink, SHARE_PAIRS), &sink->failure);
    for (uint32_t track = 0; reader && track < catalog->tracks.count; track++) {
        if (!is_early_stream(running, track))
            continue;
        show_first_from(reader, track, 0, missing);
        for (size_t i = 0; i < catalog->holes.count; i++) {
            const struct hole *hole = &catalog->holes.items[i];
            if (hole->cause == HOLE_NOT_RECORDED && hole->time.to_ns != INT64_MAX)
                show_first_from(reader, track, hole->time.to_ns, missing);
        }
    }
    reader_close(reader);
}

void running_finish(struct running *running, const struct store_file *written, struct missing_work *missing)
{
    if (!written)
        return;
    show_streams(running, written, missing);
    if (!running_links_finish(running->links) ||
        !running_links_report(running->links, missing, sink_notes(running->sink)))
        sink_note_too_late(running->sink);
}
