#include "ingest/sink-private.h"

#include <assert.h>
#include <stdlib.h>

#include "base/symbol.h"
#include "base/text.h"
#include "ingest/in_order.h"
#include "ingest/packed_event.h"
#include "ingest/pairing.h"
#include "ingest/running/running.h"

#define KERNEL_NAMES_MAX_BYTES (4 * MIB)

struct sink *sink_new(int fd, const char *name, size_t budget_bytes)
{
    struct sink *sink = xcalloc(1, sizeof *sink);
    sink->name = xstrdup(name);
    sink->budget_bytes = budget_bytes;
    block_writer_open(&sink->writer, fd);
    sink->writer.names = name_indexer_new(&sink->writer, budget_bytes);
    string_table_open(&sink->strings, &sink->writer, sink_share(sink, SHARE_STRINGS));
    string_table_fix(&sink->strings, exchange_words + 1, WORD_END - 1);
    sink->clocks.catalog = &sink->catalog;
    sink->spans = sorter_new(sink_share(sink, SHARE_SPANS), &sink->failure);
    sink->pairs = sorter_new(sink_share(sink, SHARE_PAIRS), &sink->failure);
    sink->strays = sorter_new(sink_share(sink, SHARE_STRAYS), &sink->failure);
    return sink;
}

void sink_free(struct sink *sink)
{
    if (!sink)
        return;
    in_order_free(sink->order);
    running_free(sink->running);
    device_tiles_free(&sink->device_tiles);
    pairing_free_early(sink);
    sorter_free(sink->spans);
    sorter_free(sink->pairs);
    sorter_free(sink->strays);
    exchanges_free(sink->exchanges);
    memory_counters_free(&sink->memory);
    clocks_free(&sink->clocks);
    free(sink->hole_clocks.items);
    free(sink->extents.items);
    free(sink->cancelled_scopes.items);
    dictionary_free(&sink->kernel_names);
    meanings_free(&sink->meanings);
    string_table_free(&sink->strings);
    name_indexer_free(sink->writer.names);
    block_writer_free(&sink->writer);
    catalog_free(&sink->catalog);
    buffer_free(&sink->scratch);
    free(sink->name);
    free(sink);
}

bool sink_failed(const struct sink *sink)
{
    return error_is_set(&sink->failure) || sink->writer.failure || sink->is_out_of_order ||
           (sink->is_part && *sink->stop);
}

void sink_make_part(struct sink *sink, const atomic_bool *stop)
{
    sink->is_part = true;
    sink->stop = stop;
}

void sink_give_lessons(struct sink *sink, struct order_lessons *lessons)
{
    sink->lessons = lessons;
}

bool sink_is_out_of_order(const struct sink *sink)
{
    return sink->is_out_of_order;
}

void sink_expect_order(struct sink *sink)
{
    if (!sink->lessons || sink->lessons->has_no_order || sink->order || sink->event_count ||
        sorter_count(sink->spans))
        return;
    sorter_free(sink->spans);
    sink->spans = sorter_new(sink_share(sink, SHARE_SPANS_IN_ORDER), &sink->failure);
    sink->order = in_order_new(sink, sink->lessons);
}

void sink_expect_running_order(struct sink *sink, uint32_t clock)
{
    bool had_order = sink->order;
    sink_expect_order(sink);
    if (sink->order && !had_order && !sink->lessons->has_late_links && !sink->is_part)
        sink->running = running_new(sink, clock);
}

void sink_expect_late_records(struct sink *sink)
{
    if (sink->running)
        in_order_be_patient(sink->order);
}

uint64_t sink_patience(const struct sink *sink)
{
    return sink->running ? in_order_patience_events(sink->order) : 0;
}

void sink_note_too_late(struct sink *sink)
{
    sink->is_out_of_order = sink->lessons->has_late_links = true;
}

void sink_expect_no_order(struct sink *sink)
{
    if (sink->order)
        in_order_hold_all(sink->order);
}

void sink_ask_for_open_spans(struct sink *sink, open_span_lister *list, void *context)
{
    if (sink->order)
        in_order_ask_for_open_spans(sink->order, list, context);
}

struct catalog *sink_catalog(struct sink *sink)
{
    return &sink->catalog;
}

note_list *sink_notes(struct sink *sink)
{
    return &sink->catalog.notes;
}

uint32_t sink_add_clock(struct sink *sink)
{
    return clocks_add(&sink->clocks);
}

struct sink_clock *sink_clock(struct sink *sink, uint32_t clock)
{
    return &sink->clocks.all.items[clock].clock;
}

void sink_settle_clocks(struct sink *sink)
{
    for (size_t i = 0; i < sink->clocks.all.count; i++)
        clock_fit_settle(&sink->clocks.all.items[i].clock.fit);
}

const struct sink_clock *sink_clock_of_track(struct sink *sink, uint32_t track)
{
    return &clock_of_track(&sink->clocks, track)->clock;
}

static void admit_track(struct sink *sink, uint32_t track, uint32_t clock)
{
    *ARRAY_PUSH(sink->clocks.of_tracks) = clock;
    if (track == TRACKS_MAX)
        error_set(&sink->failure, ERROR_INPUT,
                  "%s: more than %d threads, streams and counters, which is the limit",
                  catalog_track_source(&sink->catalog, track), TRACKS_MAX);
}

uint32_t sink_add_track(struct sink *sink, uint32_t clock, enum track_type type, uint32_t process,
                        uint32_t device, struct slice tid, struct slice name)
{
    assert(clock < sink->clocks.all.count && process < sink->catalog.processes.count);
    uint32_t track = catalog_add_track(&sink->catalog, type, process, device, tid, name);
    admit_track(sink, track, clock);
    return track;
}

uint32_t sink_intern(struct sink *sink, struct slice text)
{
    if (text.size > STRING_MAX_BYTES) {
        notes_add(sink_notes(sink), "long-text", 1,
                  "a name or argument of %zu bytes was cut to the limit of %zu", text.size, STRING_MAX_BYTES);
        text.size = STRING_MAX_BYTES;
    }
    bool is_new;
    uint32_t id = string_table_intern(&sink->strings, text, &is_new);
    if (is_new) {
        meanings_learn(&sink->meanings, id, text);
        memory_counters_learn(&sink->memory, id, text);
    }
    if (is_new && !text_is_clean(text))
        notes_add(
            sink_notes(sink), "odd-bytes", 1,
            "a name or argument has control characters or is not UTF-8; such bytes are shown spelled out");
    return id;
}

static uint32_t intern_demangled(struct sink *sink, struct slice name)
{
    if (dictionary_bytes(&sink->kernel_names) > KERNEL_NAMES_MAX_BYTES)
        dictionary_clear(&sink->kernel_names);
    uint32_t *id = dictionary_at(&sink->kernel_names, name);
    if (*id == DICTIONARY_ABSENT) {
        sink->scratch.size = 0;
        symbol_demangle(&sink->scratch, name);
        *id = sink_intern(sink, buffer_slice(&sink->scratch));
    }
    return *id;
}

void sink_name_kernel(struct sink *sink, struct span *span, struct slice name)
{
    span->name = symbol_is_mangled(name) ? intern_demangled(sink, name) : sink_intern(sink, name);
}

uint32_t sink_key(struct sink *sink, enum known_key key)
{
    return sink_intern(sink, slice_of(known_keys[key].text));
}

void sink_add_hole(struct sink *sink, uint32_t clock, struct hole hole)
{
    assert(clock < sink->clocks.all.count);
    *ARRAY_PUSH(sink->hole_clocks) = clock;
    *ARRAY_PUSH(sink->catalog.holes) = hole;
}

void sink_set_extent(struct sink *sink, uint32_t source, enum source_extent extent)
{
    while (sink->extents.count <= source)
        *ARRAY_PUSH(sink->extents) = EXTENT_UNKNOWN;
    sink->extents.items[source] = extent;
}

enum source_extent sink_extent_of_track(const struct sink *sink, uint32_t track)
{
    uint32_t source = sink->catalog.processes.items[sink->catalog.tracks.items[track].process].source;
    return source < sink->extents.count ? sink->extents.items[source] : EXTENT_UNKNOWN;
}

void sink_set_going(struct sink *sink)
{
    sink->is_going = true;
}

void sink_start_by(struct sink *sink, uint32_t clock, int64_t time_ns)
{
    struct clock_state *state = &sink->clocks.all.items[clock];
    state->first_ns = MIN_OF(state->first_ns, time_ns);
}

struct catalog_offsets sink_adopt_catalog(struct sink *sink, const struct catalog *catalog)
{
    uint32_t clock = clocks_add_stored(&sink->clocks, catalog);
    struct catalog_offsets offsets = catalog_append(&sink->catalog, catalog);
    for (uint32_t track = offsets.track; track < sink->catalog.tracks.count; track++)
        admit_track(sink, track, clock);
    for (size_t i = 0; i < catalog->holes.count; i++) {
        struct hole hole = hole_appended(catalog->holes.items[i], offsets);
        hole.time.from_ns = hole.time.from_ns ? hole.time.from_ns : INT64_MIN;
        sink_add_hole(sink, clock, hole);
    }
    for (size_t i = 0; i < catalog->notes.count; i++) {
        const struct note *note = &catalog->notes.items[i];
        if (!note_is_from_matching(note->code))
            notes_add_copy(sink_notes(sink), note);
    }
    return offsets;
}

uint32_t sink_new_scope(struct sink *sink)
{
    *ARRAY_PUSH(sink->cancelled_scopes) = false;
    return (uint32_t)sink->cancelled_scopes.count - 1;
}

void sink_cancel_link_points(struct sink *sink, uint32_t scope)
{
    sink->cancelled_scopes.items[scope] = true;
}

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
    if (span->flags & (SPAN_ALLOCATES | SPAN_FREES) && span->kind == KIND_MARK && !state->is_stored) {
        hold_track(sink, span->track);
        memory_counters_hold(sink, &event);
    } else {
        pass_on(sink, &event, rank);
    }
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
