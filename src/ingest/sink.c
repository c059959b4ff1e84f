#include "ingest/sink-private.h"

#include <assert.h>
#include <stdlib.h>

#include "base/symbol.h"
#include "base/text.h"
#include "ingest/in_order.h"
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
    /* These come first, so that the id of each is its exchange_word. */
    for (int word = 1; word < WORD_END; word++)
        string_table_intern(&sink->strings, slice_of(exchange_words[word]), &(bool){0});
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
    if (!sink->memory.stated)
        sink->memory.stated = stated_memory_new(sink);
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

void sink_advance(struct sink *sink, size_t lag_steps)
{
    stated_memory_advance(sink->memory.stated, lag_steps);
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
