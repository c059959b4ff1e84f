/* What each value of an event's "ph" becomes: a span, a mark, a counter's sample, a link or a name. */
#include "import/chrome/reader.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"

struct slice chrome_unescape(struct chrome_reader *reader, struct json_value value)
{
    bool repaired = false;
    struct slice text = json_text(value, &reader->text, &repaired);
    if (repaired)
        chrome_note(reader, "raw-backslashes",
                    "a string has backslashes that are not escaped; they were kept as written");
    return text;
}

/* A time in quotes with a decimal comma, by the rule of struct json_commas. */
static enum decimal_status read_with_comma(struct chrome_reader *reader, struct slice text, int64_t *ns)
{
    char digits[64];
    const char *comma = text.size && text.size <= sizeof digits ? memchr(text.data, ',', text.size) : NULL;
    if (!comma)
        return DECIMAL_INVALID;
    size_t place = (size_t)(comma - text.data);
    memcpy(digits, text.data, text.size);
    digits[place] = '.';
    enum decimal_status status = decimal_parse((struct slice){digits, text.size}, 3, ns);
    reader->event.commas.mended += status != DECIMAL_INVALID;
    reader->event.commas.saw_thousands |=
        isdigit((unsigned char)digits[0]) &&
        (slice_contains(text, ".") || slice_contains(slice_from(text, place + 1), ","));
    return status;
}

static bool read_microseconds(struct chrome_reader *reader, struct json_value value, int64_t *ns)
{
    enum decimal_status status = decimal_parse(value.text, 3, ns);
    if (status == DECIMAL_INVALID && value.type == JSON_STRING)
        status = read_with_comma(reader, value.text, ns);
    if (status == DECIMAL_OVERFLOW || (status == DECIMAL_OK && !time_is_valid(*ns)))
        chrome_note(reader, "bad-time", "an event whose time is over 146 years from zero was set aside");
    else if (status == DECIMAL_INVALID)
        chrome_note(reader, "no-time",
                    "an event whose \"ts\" or \"dur\" is missing or not a number was set aside");
    return status == DECIMAL_OK && time_is_valid(*ns);
}

bool chrome_read_times(struct chrome_reader *reader, struct span *span)
{
    const struct chrome_head *head = &reader->event.head;
    int64_t duration_ns = 0;
    bool is_complete = head->phase.text.data[0] == 'X';
    bool has_duration = is_complete && head->dur.type != JSON_ABSENT && !slice_is(head->dur.text, "null");
    if (!read_microseconds(reader, head->ts, &span->start_ns) ||
        (has_duration && !read_microseconds(reader, head->dur, &duration_ns)))
        return false;
    span->end_ns = span->start_ns + duration_ns;
    if (is_complete && !has_duration) {
        span->flags |= SPAN_UNFINISHED;
        chrome_note(reader, "no-duration",
                    "a complete event has no \"dur\"; it is kept with no length, marked unfinished");
    }
    return true;
}

/* The intercept layer's files are known by this event, which comes before their spans. */
static void take_intercept_start(struct chrome_reader *reader)
{
    uint32_t process = chrome_process_of(reader, reader->event.head.pid.text);
    reader->processes.items[process].role = PROCESS_INTERCEPTED;
}

static void take_metadata(struct chrome_reader *reader)
{
    const struct chrome_event *event = &reader->event;
    struct json_value name = chrome_event_arg(event, "name");
    int64_t base_ns;
    if (slice_is(event->head.name.text, "clintercept_start_time")) {
        take_intercept_start(reader);
    } else if (name.type == JSON_ABSENT) {
        /* Horovod's times count from this. */
        if (decimal_parse(chrome_event_arg(event, "start_time_since_epoch_in_micros").text, 3, &base_ns) ==
                DECIMAL_OK &&
            time_is_valid(base_ns))
            sink_clock(reader->sink, reader->clock)->fit.offset_ns = base_ns;
    } else if (slice_is(event->head.name.text, "process_name")) {
        uint32_t process = chrome_process_of(reader, event->head.pid.text);
        chrome_name_process(reader, process, slice_trim(chrome_text(reader, name)));
    } else if (slice_is(event->head.name.text, "thread_name")) {
        uint32_t thread = chrome_thread_of(reader);
        string_replace(&reader->threads.items[thread].name, slice_dup(slice_trim(chrome_text(reader, name))));
    }
}

static uint32_t event_process(struct chrome_reader *reader)
{
    return chrome_process_of(reader, reader->event.head.pid.text);
}

/* An id is global to the file unless it is given as local to its process. */
static uint64_t event_id(const struct chrome_head *head, bool with_name)
{
    struct json_value local = json_member(head->id2, "local");
    struct json_value id = head->id.type ? head->id : local.type ? local : json_member(head->id2, "global");
    uint64_t hash = hash_bytes(head->scope.text, hash_bytes(head->category.text, hash_bytes(id.text, 0)));
    hash = local.type ? hash_bytes(head->pid.text, hash) : hash;
    return with_name ? hash_bytes(head->name.text, hash) : hash;
}

static struct sink_event with_args(struct chrome_reader *reader, const struct span *span)
{
    chrome_pack_args(reader, &reader->args);
    if (reader->name_args.size)
        buffer_put_slice(&reader->args, buffer_slice(&reader->name_args));
    reader->name_args.size = 0;
    return (struct sink_event){.span = *span, .args = buffer_slice(&reader->args)};
}

static void take_span(struct chrome_reader *reader, struct span *span, char phase)
{
    const struct chrome_head *head = &reader->event.head;
    uint32_t thread = chrome_thread_of(reader);
    if (phase == 'X' &&
        reader->processes.items[reader->threads.items[thread].process].role == PROCESS_XLA_PLANE) {
        chrome_take_xla_event(reader, thread, (struct time_range){span->start_ns, span->end_ns});
        return;
    }
    struct link_end links[2];
    size_t link_count = chrome_classify(reader, span, &links[0]);
    bool flows_in = slice_is(head->flow_in.text, "true"), flows_out = slice_is(head->flow_out.text, "true");
    if (head->bind_id.type && (flows_in || flows_out))
        links[link_count++] = (struct link_end){.scope = chrome_part_of_thread(reader, thread)->flow_scope,
                                                .id = hash_bytes(head->bind_id.text, 0),
                                                .type = LINK_FLOW,
                                                .role = !flows_in   ? ROLE_SOURCE
                                                        : flows_out ? ROLE_STEP
                                                                    : ROLE_TARGET,
                                                .in_time_order = true};
    struct sink_event event = with_args(reader, span);
    event.links = links;
    event.link_count = link_count;
    if (phase == 'X')
        sink_add(reader->sink, &event);
    else
        sink_begin(reader->sink,
                   (struct pair_key){.scope = reader->thread_scope, .id = thread, .is_of_thread = true},
                   &event);
}

static void take_end(struct chrome_reader *reader, struct span *span)
{
    uint32_t thread = chrome_thread_of(reader);
    span->track = chrome_flow_track(reader, thread);
    struct sink_event event = with_args(reader, span);
    sink_end(reader->sink, (struct pair_key){.scope = reader->thread_scope, .id = thread, .is_of_thread = true},
             &event);
}

static void name_span(struct chrome_reader *reader, struct span *span)
{
    span->name = sink_intern(reader->sink, chrome_text(reader, reader->event.head.name));
    span->category = sink_intern(reader->sink, chrome_text(reader, reader->event.head.category));
}

static void take_async(struct chrome_reader *reader, struct span *span, char phase)
{
    const struct chrome_head *head = &reader->event.head;
    bool begins = phase == 'b' || phase == 'S', ends = phase == 'e' || phase == 'F';
    name_span(reader, span);
    uint32_t process = event_process(reader);
    struct slice row = head->category.text.size ? chrome_text(reader, head->category) : slice_of("async");
    enum span_kind kind = KIND_MARK;
    span->track = begins || ends ? chrome_async_track(reader, process, row, &kind)
                                 : chrome_named_track(reader, TRACK_ASYNC, process, NO_INDEX, row);
    span->kind = kind;
    if (kind == KIND_COPY)
        span->direction = import_direction_in(head->name.text);
    struct sink_event event = with_args(reader, span);
    /* Spans of the old phases do not nest, so their names are part of their ids. */
    struct pair_key key = {.scope = reader->parts.items[reader->processes.items[process].part].async_scope,
                           .id = event_id(head, phase == 'S' || phase == 'F'),
                           .by_name = true};
    if (begins)
        sink_begin(reader->sink, key, &event);
    else if (ends)
        sink_end(reader->sink, key, &event);
    else
        sink_add(reader->sink, &event);
}

static void take_mark(struct chrome_reader *reader, struct span *span)
{
    struct slice scope = reader->event.head.instant_scope.text;
    name_span(reader, span);
    span->kind = KIND_MARK;
    if (slice_is(scope, "g") || slice_is(scope, "p"))
        span->track =
            chrome_named_track(reader, TRACK_ASYNC, event_process(reader), NO_INDEX, slice_of("marks"));
    else
        span->track = chrome_thread_track(reader, chrome_thread_of(reader), TRACK_THREAD, NO_INDEX);
    if (reader->event.head.id.type)
        *ARRAY_PUSH(reader->event.args) =
            (struct chrome_field){.key = {.text = slice_of("id"), .type = JSON_STRING, .escaped = false},
                                  .value = reader->event.head.id};
    struct sink_event event = with_args(reader, span);
    sink_add(reader->sink, &event);
}

static bool read_counter_value(struct json_value value, struct span *span)
{
    if (integer_parse(value.text, &span->amount))
        return true;
    if (value.type == JSON_OBJECT || decimal_parse(value.text, 0, &span->amount) == DECIMAL_INVALID)
        return false;
    span_set_real_value(span, strtod(value.text.data, NULL));
    return isfinite(span_real_value(span));
}

static void take_counter(struct chrome_reader *reader, const struct span *time)
{
    const struct chrome_event *event = &reader->event;
    uint32_t process = event_process(reader);
    for (size_t i = 0; i < event->args.count; i++) {
        const struct chrome_field *series = &event->args.items[i];
        struct span span = *time;
        if (slice_is(series->key.text, "tts"))
            continue;
        if (!read_counter_value(series->value, &span)) {
            chrome_note(reader, "bad-counter", "a counter's value is not a finite number and was set aside");
            continue;
        }
        struct buffer *name = &reader->args;
        name->size = 0;
        buffer_put_slice(name, chrome_text(reader, event->head.name));
        if (event->head.id.type)
            buffer_printf(name, "[%.*s]", SLICE_ARGS(event->head.id.text));
        if (!slice_is(series->key.text, "value") && !slice_equals(series->key.text, event->head.name.text)) {
            buffer_put_char(name, ' ');
            buffer_put_slice(name, chrome_text(reader, series->key));
        }
        span.kind = KIND_COUNTER;
        span.name = sink_intern(reader->sink, buffer_slice(name));
        span.category = sink_intern(reader->sink, chrome_text(reader, event->head.category));
        span.track = chrome_named_track(reader, TRACK_COUNTER, process, NO_INDEX, buffer_slice(name));
        sink_add(reader->sink, &(struct sink_event){.span = span, .args = NO_SLICE});
    }
}

static void take_flow(struct chrome_reader *reader, char phase)
{
    const struct chrome_head *head = &reader->event.head;
    struct link_end end = {.role = phase == 's' ? ROLE_SOURCE : phase == 't' ? ROLE_STEP : ROLE_TARGET};
    int64_t correlation;
    bool is_launch =
        phase != 't' && chrome_is_launch_flow(&reader->event) && json_integer(head->id, &correlation);
    uint32_t thread = chrome_thread_of(reader);
    const struct chrome_part *part = chrome_part_of_thread(reader, thread);
    if (is_launch && part->has_correlations)
        return;
    struct span time = {0};
    if (!chrome_read_times(reader, &time))
        return;
    end.scope = is_launch ? part->launch_scope : part->flow_scope;
    end.id = is_launch ? (uint64_t)correlation : event_id(head, true);
    end.type = is_launch ? LINK_LAUNCH : LINK_FLOW;
    end.in_time_order = !is_launch;
    end.name = is_launch ? 0 : sink_intern(reader->sink, chrome_text(reader, head->name));
    struct link_point point = {.end = end,
                               .track = chrome_flow_track(reader, thread),
                               .time_ns = time.start_ns,
                               .slack_ns = reader->whole_microseconds ? 999 : 0,
                               .binds_next = phase == 'f' && !slice_is(head->binding.text, "e")};
    sink_add_link_point(reader->sink, &point);
}

void chrome_take_event(struct chrome_reader *reader)
{
    struct slice phase_text = reader->event.head.phase.text;
    char phase = phase_text.size == 1 ? phase_text.data[0] : '?';
    struct span span = {0};
    struct json_value *ids[] = {&reader->event.head.pid, &reader->event.head.tid, &reader->event.head.id};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (ids[i]->type == JSON_NUMBER)
            ids[i]->text = without_zero_fraction(ids[i]->text);
    if (reader->wants_names_only && (phase != 'M' || reader->event.head.own.type == JSON_ARRAY))
        return;
    if (reader->event.head.own.type == JSON_ARRAY)
        chrome_take_own_event(reader);
    else if (phase == 'M')
        take_metadata(reader);
    else if (phase == 's' || phase == 't' || phase == 'f')
        take_flow(reader, phase);
    else if (phase != 'X' && (!phase || !strchr("BEbenSTpFCiIRPNODVvc()=", phase)))
        chrome_note(reader, "unknown-phase",
                    "an event has a \"ph\" that the Trace Event format lacks, and was skipped");
    else if (!chrome_read_times(reader, &span))
        return;
    else if (phase == 'X' || phase == 'B')
        take_span(reader, &span, phase);
    else if (phase == 'E')
        take_end(reader, &span);
    else if (phase == 'C')
        take_counter(reader, &span);
    else if (strchr("benSTpF", phase))
        take_async(reader, &span, phase);
    else /* instants, samples, objects, memory dumps, clock syncs and contexts all happen at one time */
        take_mark(reader, &span);
}
