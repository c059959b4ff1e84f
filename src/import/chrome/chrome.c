#include "import/chrome/chrome.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/decimal.h"
#include "codec/json_stream.h"
#include "codec/quote.h"
#include "import/chrome/ahead.h"
#include "import/chrome/reader.h"

#define PROPERTY_MAX_BYTES MIB
/* Events are read in batches. After an irregular one, this much is read one event at a time. */
#define CAREFUL_BYTES (256 * KIB)
#define BARE_EVENT_LOOKAHEAD (4 * KIB)

/* Where in the document the reader is. Damage can make it lose its place, so this is forgiving. */
struct position {
    bool in_object, in_list;
    bool had_list;
    uint64_t foreign_objects; /* in the list, but with no phase */
    uint64_t first_foreign_offset;
    struct error first_damage;
    uint64_t careful_until;
};

/* Where the JSON starts: a program's own output may come before it. */
static const char *document_start(struct slice head)
{
    for (struct slice rest = head; (rest = slice_trim(rest)).size; slice_split(&rest, '\n')) {
        char next = slice_trim(slice_from(rest, 1)).size ? slice_trim(slice_from(rest, 1)).data[0] : '\0';
        if ((rest.data[0] == '{' && strchr("\"}", next)) || (rest.data[0] == '[' && strchr("{]", next)))
            return rest.data;
    }
    return NULL;
}

/* Whether the quoted `key` is somewhere followed by a colon and a value that begins with `opening`. */
static bool has_member(struct slice text, const char *key, const char *opening)
{
    while (slice_skip_past(&text, key)) {
        struct slice rest = slice_trim(text);
        if (slice_starts_with(rest, ":") && slice_starts_with(slice_trim(slice_from(rest, 1)), opening))
            return true;
    }
    return false;
}

/* Other JSON may still have its events further on, and only reading it tells. */
int chrome_probe(struct slice head)
{
    const char *start = document_start(head);
    struct slice document = start ? slice_from(head, (size_t)(start - head.data)) : NO_SLICE;
    if (has_member(document, "\"traceEvents\"", "[") || has_member(document, "\"ph\"", "\""))
        return 80;
    return start == slice_trim(head).data ? PROBE_DOUBTFUL : 0;
}

void chrome_note(struct chrome_reader *reader, const char *code, const char *message)
{
    notes_add(sink_notes(reader->sink), code, !reader->wants_names_only, "%s: byte %" PRIu64 ": %s",
              reader->import->name, reader->event_offset, message);
}

static bool parses_as_event(struct chrome_reader *reader)
{
    struct window *window = &reader->window;
    uint64_t offset = window_offset(window);
    bool is_event = json_stream_parse(window, false, chrome_event_parse, &reader->event) == JSON_READ &&
                    reader->event.head.phase.type == JSON_STRING;
    window->at -= window_offset(window) - offset;
    return is_event;
}

static bool is_end_of_list(struct window *window)
{
    window_need(window, 256);
    const char *next = json_after_space(window->at + 1);
    if (*next == ',')
        return *json_after_space(next + 1) == '"';
    return json_after_space(next + (*next == '}')) == window->end;
}

/* Moves to the next event or the list's end; false if the input ends first. */
static bool resynchronise(struct chrome_reader *reader)
{
    struct window *window = &reader->window;
    char previous = *window->at++;
    for (; window_need(window, 1); window->at++) {
        char c = *window->at;
        if ((c == '{' && previous != ':' && parses_as_event(reader)) ||
            (c == ']' && previous == '}' && is_end_of_list(window)))
            return true;
        if (!json_is_space(c))
            previous = c;
    }
    return false;
}

static void skip_damage(struct chrome_reader *reader, struct position *position, enum json_outcome outcome)
{
    bool found = resynchronise(reader), cut = !found && outcome == JSON_CUT_OFF;
    if (!error_is_set(&position->first_damage))
        error_set(&position->first_damage, ERROR_INPUT,
                  "byte %" PRIu64 ": the JSON is %s, and no event can be read", reader->event_offset,
                  cut ? "cut off" : "damaged");
    if (cut)
        chrome_note(reader, "truncated", "the file is cut off here; every whole event before was read");
    else if (outcome == JSON_TOO_LARGE)
        chrome_note(reader, "oversized-event", "an event is larger than the limit of 16 MiB and was skipped");
    else
        chrome_note(reader, "damaged-event",
                    "the JSON is damaged, or nests past the limit of 200 deep; reading went on with the next "
                    "whole event");
    position->in_list = found && (position->had_list || position->in_object);
    position->in_object &= found;
}

/* A string that seems to end inside the next event was cut short, not badly quoted. */
static bool swallowed_next_event(struct chrome_reader *reader, uint64_t size)
{
    struct slice text = {reader->window.at - size, size};
    return slice_skip_past(&text, "\"ph\"") && slice_contains(text, "\"ph\"");
}

static void take_event(struct chrome_reader *reader, struct position *position)
{
    if (reader->event.head.phase.type == JSON_STRING) {
        reader->event_count++;
        chrome_take_event(reader);
    } else if (reader->event.field_count && position->foreign_objects++ == 0) {
        position->first_foreign_offset = reader->event_offset;
    }
}

static void read_event(struct chrome_reader *reader, struct position *position)
{
    struct window *window = &reader->window;
    enum json_outcome outcome = json_stream_parse(window, false, chrome_event_parse, &reader->event);
    if (outcome != JSON_READ) {
        bool guessed = outcome != JSON_TOO_LARGE &&
                       json_stream_parse(window, true, chrome_event_parse, &reader->event) == JSON_READ;
        uint64_t size = window_offset(window) - reader->event_offset;
        if (!guessed || swallowed_next_event(reader, size)) {
            window->at -= size;
            skip_damage(reader, position, outcome);
            return;
        }
        chrome_note(reader, "raw-quotes", "a string has quotes that are not escaped; its end was inferred");
    }
    take_event(reader, position);
}

struct batch_taker {
    struct chrome_reader *reader;
    struct position *position;
};

static bool take_from_batch(void *context, uint64_t offset)
{
    struct batch_taker *taker = context;
    taker->reader->event_offset = offset;
    take_event(taker->reader, taker->position);
    return !sink_failed(taker->reader->sink);
}

static void read_batches(struct chrome_reader *reader, struct position *position)
{
    chrome_read_ahead(&reader->window, &reader->event, take_from_batch,
                      &(struct batch_taker){.reader = reader, .position = position});
    position->careful_until = window_offset(&reader->window) + CAREFUL_BYTES;
}

static void take_property(struct chrome_reader *reader, struct slice key, struct json_value value)
{
    int64_t number;
    if (reader->wants_names_only)
        return;
    if (slice_is(key, "baseTimeNanoseconds")) {
        if (json_integer(value, &number) && time_is_valid(number))
            sink_clock(reader->sink, reader->clock)->fit.offset_ns = number;
        else
            chrome_note(reader, "bad-base-time",
                        "baseTimeNanoseconds is not a usable time and was not applied");
        return;
    }
    if (slice_is(key, "distributedInfo") && json_integer(json_member(value, "rank"), &number) && number >= 0 &&
        number <= INT32_MAX)
        reader->rank = (int32_t)number;
    if (slice_is(key, "host_name") && reader->host.size == 0)
        buffer_put_slice(&reader->host, chrome_text(reader, value));
    if (slice_is(key, "deviceProperties") || slice_is(key, "computeProperties")) {
        reader->device_properties.size = 0;
        buffer_put_slice(&reader->device_properties, value.text);
        /* Kineto lists a thread's calls to those devices after all its operators. */
        if (reader->event_count == 0 && slice_contains(value.text, "{"))
            sink_expect_no_order(reader->sink);
    }
    if (slice_is(key, "displayTimeUnit") || value.text.size == 0)
        return;
    if (value.text.size > PROPERTY_MAX_BYTES || slice_is(key, "systemTraceEvents") ||
        (slice_is(key, "samples") && slice_contains(value.text, "{"))) {
        chrome_note(reader, "unread-section", "a section beside traceEvents was not read");
        return;
    }
    reader->args.size = 0;
    if (value.type == JSON_STRING)
        quote_json(&reader->args, chrome_text(reader, value));
    else
        quote_json_value(&reader->args, value.text);
    catalog_add_property(sink_catalog(reader->sink), import_source(reader->import), key,
                         buffer_slice(&reader->args));
}

struct property_parse {
    struct json_value *value;
    struct json_commas *commas;
};

static void parse_property(struct json *json, void *context)
{
    const struct property_parse *property = context;
    json->commas = property->commas;
    json_read(json, property->value);
}

static void read_member(struct chrome_reader *reader, struct position *position)
{
    struct window *window = &reader->window;
    struct json_value value;
    enum json_outcome outcome = json_stream_read(window, &value);
    reader->key.size = 0;
    if (outcome == JSON_READ) {
        buffer_put_slice(&reader->key, value.text);
        if (json_stream_peek(window) == ':')
            window->at++;
        if (slice_is(buffer_slice(&reader->key), "traceEvents") && json_stream_peek(window) == '[')
            return;
        outcome = json_stream_parse(window, false, parse_property,
                                    &(struct property_parse){&value, &reader->event.commas});
    }
    if (outcome == JSON_READ)
        take_property(reader, buffer_slice(&reader->key), value);
    else if (outcome == JSON_TOO_LARGE && json_stream_skip(window))
        chrome_note(reader, "unread-section", "a section beside traceEvents was not read");
    else if (window_need(window, 1))
        skip_damage(reader, position, outcome);
}

/* One event on each line, with no list around them. */
static bool is_bare_event(struct chrome_reader *reader)
{
    window_need(&reader->window, BARE_EVENT_LOOKAHEAD);
    struct slice head = {reader->window.at, MIN_OF(window_left(&reader->window), BARE_EVENT_LOOKAHEAD)};
    return !slice_contains(head, "\"traceEvents\"") && slice_contains(head, "\"ph\"") &&
           (reader->event_count || parses_as_event(reader));
}

static void read_document(struct chrome_reader *reader, struct position *position)
{
    struct window *window = &reader->window;
    for (int c; (c = json_stream_peek(window)) >= 0 && !sink_failed(reader->sink);) {
        reader->event_offset = window_offset(window);
        if (c == '{' && position->in_list && reader->event_offset >= position->careful_until) {
            read_batches(reader, position);
        } else if (c == '{' && (position->in_list || (!position->in_object && is_bare_event(reader)))) {
            read_event(reader, position);
        } else if (c == '"' && !position->in_list) {
            position->in_object = true;
            read_member(reader, position);
        } else if (c == ',') {
            window->at++;
        } else if (c == (position->in_list ? ']' : '[')) {
            position->in_list = !position->in_list;
            position->had_list = true;
            window->at++;
        } else if (c == (position->in_object ? '}' : '{') && !position->in_list) {
            position->in_object = !position->in_object;
            window->at++;
        } else {
            skip_damage(reader, position, JSON_DAMAGED);
        }
    }
    reader->event_offset = window_offset(window);
}

static bool judge(struct chrome_reader *reader, const struct position *position, struct error *error)
{
    bool unclosed = position->in_list || position->in_object;
    struct json_commas commas = reader->event.commas;
    if (commas.saw_thousands && (commas.mended || reader->event_count == 0))
        return error_set(
            error, ERROR_INPUT,
            "its numbers have separators of thousands, so a comma in one can mean two things; write "
            "the trace again under LC_ALL=C");
    if (reader->event_count == 0) {
        if (error_is_set(&position->first_damage))
            return error_set(error, ERROR_INPUT, "%s", position->first_damage.message);
        if (unclosed)
            return error_set(error, ERROR_INPUT, "byte %" PRIu64 ": the JSON is cut off before its first event",
                             reader->event_offset);
        if (!position->had_list || position->foreign_objects)
            return error_set(
                error, ERROR_NOT_A_TRACE,
                "this is JSON, but not a trace: it has no \"traceEvents\" and no events with a \"ph\"");
    }
    if (unclosed)
        chrome_note(reader, "truncated",
                    "the JSON is never closed, so the file may be cut off; every whole event was read");
    notes_add(sink_notes(reader->sink), "decimal-commas", commas.mended,
              "%s: numbers have commas, as in 2,5; they were read as decimal points", reader->import->name);
    notes_add(sink_notes(reader->sink), "no-phase", position->foreign_objects,
              "%s: byte %" PRIu64 ": an event has no \"ph\" and was skipped", reader->import->name,
              position->first_foreign_offset);
    return true;
}

static void read_stream(struct chrome_reader *reader, struct stream *stream, struct position *position)
{
    *position = (struct position){0};
    reader->event_offset = reader->event_count = 0;
    reader->event.commas = (struct json_commas){0};
    struct slice head = stream_peek(stream, PROBE_BYTES);
    const char *start = document_start(head);
    size_t preamble = start ? (size_t)(start - head.data) : 0;
    if (slice_trim((struct slice){head.data, preamble}).size)
        chrome_note(reader, "leading-text", "text before the JSON was skipped");
    window_open(&reader->window, stream);
    reader->window.at += preamble;
    read_document(reader, position);
    window_close(&reader->window);
}

/* The user's patterns go by names, which a file may give last. So a first pass reads only those. */
static bool read_twice(struct chrome_reader *reader, struct position *position, struct error *error)
{
    int fd = import_open_seekable(reader->import, &(uint64_t){0}, error);
    if (fd < 0)
        return false;
    for (int pass = 0; pass < 2; pass++) {
        reader->wants_names_only = pass == 0;
        lseek(fd, 0, SEEK_SET);
        struct stream *stream = stream_open_fd(fd, reader->import->name);
        read_stream(reader, stream, position);
        if (stream_problem(stream))
            error_set(error, ERROR_INPUT, "%s", stream_problem(stream));
        stream_close(stream);
    }
    close(fd);
    return !error_is_set(error);
}

bool chrome_read(struct import *import, struct error *error)
{
    struct sink *sink = import->sink;
    struct chrome_reader reader = {.import = import,
                                   .sink = sink,
                                   .clock = sink_add_clock(sink),
                                   .rank = NO_RANK,
                                   .python_process = NO_INDEX};
    sink_expect_order(sink);
    reader.thread_scope = sink_new_scope(sink);
    reader.own_scope = sink_new_scope(sink);

    struct position position = {0};
    bool ok = true;
    if (row_patterns_given(import->named_rows->patterns))
        ok = read_twice(&reader, &position, error);
    else
        read_stream(&reader, import->stream, &position);
    chrome_finish_own(&reader);
    chrome_finish_xla(&reader);
    chrome_finish_rows(&reader);
    ok = ok && judge(&reader, &position, error);
    if (!ok && import->source != NO_INDEX)
        catalog_forget_last_source(sink_catalog(sink));

    free(reader.event.args.items);
    free(reader.recent_args);
    dictionary_free(&reader.categories);
    buffer_free(&reader.args);
    buffer_free(&reader.text);
    buffer_free(&reader.key);
    return ok;
}
