#include "import/recording/reader.h"

#include <inttypes.h>
#include <math.h>

#include "base/decimal.h"

static int64_t as_time(uint64_t value)
{
    return (int64_t)MIN_OF(value, (uint64_t)TIME_LIMIT_NS);
}

int64_t recording_ticks_to_ns(const struct recording_reader *reader, uint64_t ticks)
{
    return clock_fit_map(&reader->ticks, as_time(ticks));
}

bool recording_take_clock(struct recording_reader *reader, struct cursor cursor)
{
    struct clock_record record;
    cursor_copy(&cursor, &record, sizeof record);
    if (!cursor.failed && record.head.type == RECORD_TICKS) {
        clock_fit_add_knot(&reader->ticks,
                           (struct clock_knot){as_time(record.source), as_time(record.earliest)});
        reader->recent_ticks = (struct clock_piece){0};
        reader->last_ns = MAX_OF(reader->last_ns, as_time(record.earliest));
        losses_take_reading(reader, as_time(record.earliest));
        return true;
    }
    if (!cursor.failed && record.head.type == RECORD_WINDOW) {
        snapshots_begin(reader, (struct time_range){as_time(record.earliest), as_time(record.latest)});
        return true;
    }
    uint32_t device = dictionary_get(&reader->device_ids, KEY_OF(record.head.id));
    if (device == DICTIONARY_ABSENT || reader->devices.items[device].clock == reader->host_clock)
        return false;
    struct clock_reading reading = {as_time(record.source), as_time(record.earliest), as_time(record.latest)};
    if (record.head.type == RECORD_DEVICE_CLOCK) {
        reading.earliest_ns = recording_ticks_to_ns(reader, record.earliest);
        reading.latest_ns =
            saturating_add(recording_ticks_to_ns(reader, record.latest), record.latest_offset_ns);
    }
    snapshots_take_reading(reader, &reader->devices.items[device], reading);
    clock_fit_add_reading(&sink_clock(reader->sink, reader->devices.items[device].clock)->fit, reading);
    return true;
}

static void add_link(struct recording_reader *reader, enum link_type type, enum link_role role,
                     uint64_t correlation)
{
    const struct recorded_process *process = &reader->processes.items[reader->process];
    uint32_t scope = type == LINK_LAUNCH ? process->launch_scope : process->wait_scope;
    if (correlation)
        *ARRAY_PUSH(reader->links) =
            (struct link_end){.scope = scope, .id = correlation, .type = type, .role = role};
}

static int64_t take_signal(struct recording_reader *reader, uint64_t id)
{
    add_link(reader, LINK_WAIT, ROLE_SOURCE, id);
    return (int64_t)correlation_number(id);
}

static uint64_t word_at(struct slice values, size_t index)
{
    uint64_t word;
    memcpy(&word, values.data + index * sizeof word, sizeof word);
    return word;
}

static struct arg array_arg(struct recording_reader *reader, struct record_arg head, struct slice values)
{
    reader->text.size = 0;
    for (size_t i = 0; i < head.count; i++) {
        uint64_t value = word_at(values, i);
        buffer_put_char(&reader->text, i ? ',' : '[');
        integer_write(&reader->text,
                      (int64_t)(head.type == RECORD_ARG_WAITS ? correlation_number(value) : value));
        if (head.type == RECORD_ARG_WAITS)
            add_link(reader, LINK_WAIT, ROLE_TARGET, value);
    }
    buffer_put_char(&reader->text, ']');
    return (struct arg){.type = ARG_ARRAY, .value = sink_intern(reader->sink, buffer_slice(&reader->text))};
}

/* For values that an argument can hold only as text. */
static struct arg spelled_arg(struct recording_reader *reader, enum record_arg_type type, uint64_t bits)
{
    reader->text.size = 0;
    if (type == RECORD_ARG_COLOUR)
        buffer_printf(&reader->text, "#%06" PRIx64, bits & 0xffffff);
    else
        buffer_printf(&reader->text, "%" PRIu64, bits);
    return (struct arg){.type = type == RECORD_ARG_COLOUR ? ARG_TEXT : ARG_JSON,
                        .value = sink_intern(reader->sink, buffer_slice(&reader->text))};
}

bool recording_read_args(struct recording_reader *reader, struct cursor *cursor, uint64_t start)
{
    while (cursor_left(cursor)) {
        struct record_arg head;
        cursor_copy(cursor, &head, sizeof head);
        struct slice values = cursor_bytes(cursor, (size_t)head.count * 8);
        if (values.size == 0)
            return false;
        if (head.type >= RECORD_ARG_TYPE_COUNT) {
            recording_note_newer(reader);
            continue;
        }
        uint64_t first = word_at(values, 0);
        if (head.type == RECORD_ARG_STACK) {
            recording_put_stack(reader, (uint32_t)first);
            continue;
        }
        struct arg arg = {.type = ARG_NUMBER, .value = (int64_t)first};
        if (head.type == RECORD_ARG_WAITS || head.count > 1)
            arg = array_arg(reader, head, values);
        else if (head.type == RECORD_ARG_SIGNALS)
            arg.value = take_signal(reader, first);
        else if (head.type == RECORD_ARG_STRING)
            arg = (struct arg){.type = ARG_TEXT, .value = recording_string(reader, first).id};
        else if (head.type == RECORD_ARG_PLACE)
            arg = (struct arg){.type = ARG_TEXT, .value = recording_place(reader, first)};
        else if (head.type == RECORD_ARG_TIME)
            arg = (struct arg){.type = ARG_TIME, .value = (int64_t)(first - start)};
        else if (head.type == RECORD_ARG_TICKS)
            arg = (struct arg){.type = ARG_TIME,
                               .value = (int64_t)((uint64_t)recording_ticks_to_ns(reader, first) -
                                                  (uint64_t)recording_ticks_to_ns(reader, start))};
        else if (head.type == RECORD_ARG_REAL)
            arg.type = ARG_REAL;
        else if (head.type == RECORD_ARG_COLOUR || (head.type == RECORD_ARG_UNSIGNED && arg.value < 0))
            arg = spelled_arg(reader, head.type, first);
        else if (head.type == RECORD_ARG_BYTES)
            reader->arg_bytes = arg.value;
        arg.key = recording_string(reader, head.key).id;
        args_put(&reader->args, arg);
    }
    return true;
}

uint32_t recording_frame_track(struct recording_reader *reader)
{
    if (reader->frame_track == NO_INDEX)
        reader->frame_track = recording_thread_track(reader, reader->tid);
    return reader->frame_track;
}

static uint32_t host_track(struct recording_reader *reader, const struct span_record *record)
{
    if (record->kind == KIND_FRAME)
        return recording_named_track(reader, TRACK_ASYNC, record->category);
    return record->place && record->place != reader->tid ? recording_thread_track(reader, record->place)
                                                         : recording_frame_track(reader);
}

static void add_correlation(struct recording_reader *reader, const struct span_record *record)
{
    if (record->roles & (SPAN_LAUNCHES | SPAN_LAUNCHED))
        add_link(reader, LINK_LAUNCH, record->roles & SPAN_LAUNCHES ? ROLE_SOURCE : ROLE_TARGET,
                 record->correlation);
    if (record->roles & SPAN_AWAITABLE)
        add_link(reader, LINK_WAIT, ROLE_SOURCE, record->correlation);
    if (record->correlation)
        args_put(&reader->args, (struct arg){reader->correlation_key, ARG_NUMBER, 0,
                                             (int64_t)correlation_number(record->correlation)});
}

static void offer_for_projection(struct recording_reader *reader, const struct span_record *record,
                                 const struct span *span)
{
    if (record->roles & SPAN_LAUNCHES)
        projection_add_call(reader->projection,
                            (struct host_moment){reader->process, span->track, span->start_ns},
                            record->correlation);
    else if (record->roles & SPAN_ON_STREAM && kind_is_operation(span->kind))
        projection_add_work(reader->projection, reader->process, record->correlation, record->place,
                            (struct time_range){span->start_ns, span->end_ns});
}

bool recording_take_span(struct recording_reader *reader, struct cursor cursor)
{
    struct span_record record;
    struct slice whole = cursor_rest(&(struct cursor){.at = cursor.at, .end = cursor.end});
    cursor_copy(&cursor, &record, sizeof record);
    if (cursor.failed || reader->process == NO_INDEX || record.kind >= KIND_COUNT ||
        record.direction >= DIRECTION_COUNT || record.memory >= MEMORY_COUNT)
        return false;
    bool in_ticks = record.roles & SPAN_IN_TICKS, is_timed = record.start != 0 && record.end != 0;
    int64_t end_ns = in_ticks ? recording_ticks_to_ns(reader, record.end) : as_time(record.end);
    if (is_timed && !snapshots_admit_span(reader, &record, end_ns, whole))
        return true;
    reader->work_expected += (record.roles & SPAN_EXPECTS_WORK) != 0;
    reader->work_delivered += (record.roles & SPAN_DELIVERS_WORK) != 0;
    if (!is_timed) {
        notes_add(sink_notes(reader->sink), "untimed", 1,
                  "the runtime gave no time for an event (it failed, or was still running); it is left out of "
                  "every figure");
        return true;
    }
    struct recorded_string name = recording_string(reader, record.head.id);
    struct span span = {.start_ns =
                            in_ticks ? recording_ticks_to_ns(reader, record.start) : as_time(record.start),
                        .end_ns = end_ns,
                        .amount = record.bytes,
                        .name = name.id,
                        .category = recording_string(reader, record.category).id,
                        .kind = record.kind,
                        .flags = record.flags | name.span_flags,
                        .direction = record.direction,
                        .memory = record.memory};
    span.track = record.roles & SPAN_ON_STREAM
                     ? recording_stream_track(reader, record.place, kind_is_operation(span.kind), in_ticks)
                     : host_track(reader, &record);
    reader->args.size = reader->links.count = 0;
    if (span.track == NO_INDEX || !recording_read_args(reader, &cursor, record.start))
        return false;
    add_correlation(reader, &record);
    if (span.kind == KIND_MARK && record.roles & SPAN_ON_STREAM)
        span.flags |= name.allocation_flags;
    if (span.kind == KIND_FRAME)
        args_put(&reader->args,
                 (struct arg){sink_intern(reader->sink, slice_of(ARG_KEY_PID)), ARG_NUMBER, 0, reader->tid});
    reader->host_events += span.kind == KIND_FRAME;
    reader->operations += kind_is_operation(span.kind);
    if (reader->projection && record.correlation)
        offer_for_projection(reader, &record, &span);
    struct sink_event event = {span, buffer_slice(&reader->args), reader->links.items, reader->links.count};
    if (reader->is_adding_waits)
        sink_add_in_turn(reader->sink, reader->processes.items[reader->process].wait_scope, record.correlation,
                         &event);
    else
        sink_add(reader->sink, &event);
    return true;
}

bool recording_take_range(struct recording_reader *reader, struct cursor cursor)
{
    struct range_record record = {0};
    struct slice whole = cursor_rest(&(struct cursor){.at = cursor.at, .end = cursor.end});
    bool is_short = cursor_left(&cursor) == (size_t)RANGE_SHORT_WORDS * 8;
    cursor_copy(&cursor, &record, is_short ? cursor_left(&cursor) : sizeof record);
    reader->args.size = reader->links.count = 0;
    reader->arg_bytes = -1;
    if (cursor.failed || reader->process == NO_INDEX || !recording_read_args(reader, &cursor, 0))
        return false;
    uint64_t id = record.handle ? record.handle : (uint64_t)reader->tid << 32 | record.scope;
    if (!snapshots_admit_edge(reader, &record, id, whole))
        return true;
    struct recorded_string name = recording_string(reader, record.head.id);
    buffer_put_slice(&reader->args, recording_name_args(reader, name));
    bool has_no_thread = record.handle && !(record.handle & RANGE_ON_THREAD);
    struct span span = {.start_ns = recording_ticks_to_ns(reader, record.ticks),
                        .name = name.region_name,
                        .category = recording_string(reader, record.scope).id,
                        .track = has_no_thread ? recording_thread_track(reader, PLACE_NO_THREAD)
                                               : recording_frame_track(reader),
                        .kind = KIND_REGION};
    if (reader->arg_bytes >= 0) {
        span.amount = reader->arg_bytes;
        span.flags |= SPAN_HAS_BYTES;
    }
    if (reader->projection)
        projection_add_range(
            reader->projection,
            (struct host_moment){reader->process, has_no_thread ? EVERY_THREAD : span.track, span.start_ns}, id,
            record.head.type == RECORD_END, span.name);
    struct pair_key key = {.scope = reader->processes.items[reader->process].range_scope,
                           .id = id,
                           .is_of_thread = !record.handle,
                           .is_single = record.handle & RANGE_ON_THREAD};
    (record.head.type == RECORD_BEGIN ? sink_begin : sink_end)(
        reader->sink, key, &(struct sink_event){.span = span, .args = buffer_slice(&reader->args)});
    return true;
}

bool recording_take_counter(struct recording_reader *reader, struct cursor cursor)
{
    struct counter_record record;
    cursor_copy(&cursor, &record, sizeof record);
    if (cursor.failed || reader->process == NO_INDEX)
        return false;
    int64_t time_ns = recording_ticks_to_ns(reader, record.ticks);
    if (time_ns < reader->window_from_ns)
        return true;
    struct span span = {time_ns, time_ns, .kind = KIND_COUNTER};
    if (!gpu_counters_name_sample(reader, record.head.id, &span)) {
        span.name = recording_string(reader, record.head.id).id;
        span.track = recording_named_track(reader, TRACK_COUNTER, record.head.id);
        reader->host_events++;
    }
    if (fabs(record.value) < (double)TIME_LIMIT_NS && record.value == floor(record.value))
        span.amount = (int64_t)record.value;
    else
        span_set_real_value(&span, record.value);
    sink_add(reader->sink, &(struct sink_event){.span = span});
    return true;
}
