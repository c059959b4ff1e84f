/* Joins each wait for a CUDA event to the call that recorded the event. CUPTI has a buffer for each thread and
 * holds some back, so the two can reach the file in either order and minutes apart.
 *
 * Events are used again and again. Sorted by event and then by call, each wait follows its recording:
 *
 *   event 9:  recorded by call 1, awaited by call 2, recorded by call 3, awaited by calls 4 and 5
 *
 * The cost is one external sort of these records alone. Where the sink stores devices' work as it comes, they
 * are instead joined a step at a time, in the order of the calls (event_history.h). */
#include "import/recording/reader.h"

#include <stdlib.h>

#include "base/sorter.h"
#include "import/recording/event_history.h"

/* A use whose step has not come. */
struct waiting_use {
    uint32_t process, track; /* a recording has no track */
    uint64_t correlation, step;
    int64_t start_ns;
    size_t size;
};

struct event_waits {
    struct sorter *uses;
    struct error failure;
    struct buffer span;

    bool goes_in_steps;
    uint64_t step;
    ARRAY(struct waiting_use) waiting;
    struct buffer waiting_payloads;
    struct event_history history;
};

/* How a sorted payload starts. The span record of a wait follows it. */
struct held_use {
    struct event_use_record use;
    int64_t window_from_ns; /* the reader's, when it met the record */
};

/* A wait's track is made now, so that tracks have the same numbers whenever waits are joined. */
static struct waiting_use place_use(struct recording_reader *reader, struct cursor wait)
{
    struct span_record span = {0};
    if (cursor_left(&wait))
        cursor_copy(&wait, &span, sizeof span);
    bool in_ticks = span.roles & SPAN_IN_TICKS;
    if (!span.start || !span.end || !(span.roles & SPAN_ON_STREAM) || reader->snapshots.number)
        return (struct waiting_use){.track = NO_INDEX};
    return (struct waiting_use){.track = recording_stream_track(reader, span.place, false, in_ticks),
                                .start_ns =
                                    in_ticks ? recording_ticks_to_ns(reader, span.start) : (int64_t)span.start};
}

bool recording_take_event_use(struct recording_reader *reader, struct cursor record)
{
    struct held_use held = {.window_from_ns = reader->window_from_ns};
    cursor_copy(&record, &held.use, sizeof held.use);
    size_t span_size = cursor_left(&record);
    if (record.failed || reader->process == NO_INDEX || (span_size && span_size < sizeof(struct span_record)))
        return false;
    if (!reader->event_waits) {
        reader->event_waits = xmalloc(sizeof *reader->event_waits);
        *reader->event_waits = (struct event_waits){.goes_in_steps = sink_patience(reader->sink),
                                                    .history.budget_bytes = reader->import->memory_bytes / 16};
        reader->event_waits->uses =
            sorter_new(reader->import->memory_bytes / 16, &reader->event_waits->failure);
    }
    struct event_waits *waits = reader->event_waits;
    struct waiting_use use = place_use(reader, record);
    reader->text.size = 0;
    buffer_append(&reader->text, &held, sizeof held);
    buffer_put_slice(&reader->text, cursor_bytes(&record, span_size));
    if (!waits->goes_in_steps) {
        sorter_push(waits->uses,
                    (struct sort_key){.major = (uint64_t)reader->process << 32 | held.use.head.id,
                                      .middle = held.use.generation,
                                      .minor = held.use.correlation},
                    buffer_slice(&reader->text));
        return true;
    }
    use.process = reader->process;
    use.correlation = held.use.correlation;
    use.step = waits->step;
    use.size = reader->text.size;
    *ARRAY_PUSH(waits->waiting) = use;
    buffer_put_slice(&waits->waiting_payloads, buffer_slice(&reader->text));
    return true;
}

static void put_arg(struct buffer *span, uint32_t key, enum record_arg_type type, uint64_t value)
{
    struct record_arg head = {.key = key, .type = (uint16_t)type, .count = 1};
    buffer_append(span, &head, sizeof head);
    buffer_append(span, &value, sizeof value);
}

/* `recorded` is the use that it waits for, unless that has no correlation. */
static void add_wait(struct recording_reader *reader, uint32_t process, struct slice payload,
                     const struct event_use_record *recorded)
{
    struct buffer *span = &reader->event_waits->span;
    struct held_use held;
    memcpy(&held, payload.data, sizeof held);
    span->size = 0;
    buffer_put_slice(span, slice_from(payload, sizeof held));
    if (recorded->correlation) {
        put_arg(span, held.use.stream_key, RECORD_ARG_INTEGER, recorded->stream);
        put_arg(span, held.use.awaited_key, RECORD_ARG_WAITS, recorded->correlation);
    }
    reader->process = process;
    reader->frame_track = NO_INDEX;
    reader->window_from_ns = held.window_from_ns;
    reader->is_adding_waits = true;
    notes_add(sink_notes(reader->sink), "damaged-event",
              !recording_take_span(reader, cursor_over(buffer_slice(span))),
              "%s: a damaged record of a wait was skipped", reader->import->name);
    reader->is_adding_waits = false;
}

static void join_by_event(struct recording_reader *reader)
{
    struct event_use_record recorded = {0};
    struct sort_key event = {0};
    for (struct sorted_record record; sorter_next(reader->event_waits->uses, &record); event = record.key) {
        if (record.key.major != event.major || record.key.middle != event.middle)
            recorded.correlation = 0;
        if (record.payload.size == sizeof(struct held_use))
            memcpy(&recorded, record.payload.data, sizeof recorded);
        else
            add_wait(reader, (uint32_t)(record.key.major >> 32), record.payload, &recorded);
    }
}

/* Moves the uses that are old enough to the sorter, with any of the calls before theirs. */
static void sort_ripe_uses(struct event_waits *waits, size_t process_count, size_t lag_steps)
{
    uint64_t *ripe_until = xcalloc(process_count, sizeof *ripe_until);
    for (size_t i = 0; i < waits->waiting.count && waits->waiting.items[i].step + lag_steps <= waits->step;
         i++) {
        const struct waiting_use *use = &waits->waiting.items[i];
        ripe_until[use->process] = MAX_OF(ripe_until[use->process], use->correlation);
    }
    char *payloads = waits->waiting_payloads.data;
    size_t count = waits->waiting.count;
    waits->waiting.count = waits->waiting_payloads.size = 0;
    for (size_t i = 0, at = 0; i < count; i++) {
        struct waiting_use use = waits->waiting.items[i];
        if (use.correlation <= ripe_until[use.process]) {
            sorter_push(waits->uses, (struct sort_key){.major = use.process, .middle = use.correlation},
                        (struct slice){payloads + at, use.size});
        } else {
            memmove(payloads + waits->waiting_payloads.size, payloads + at, use.size);
            waits->waiting_payloads.size += use.size;
            waits->waiting.items[waits->waiting.count++] = use;
        }
        at += use.size;
    }
    free(ripe_until);
}

void recording_join_old_event_waits(struct recording_reader *reader, size_t lag_steps)
{
    struct event_waits *waits = reader->event_waits;
    if (!waits)
        return;
    sort_ripe_uses(waits, reader->processes.count, lag_steps);
    for (struct sorted_record record; sorter_next(waits->uses, &record);) {
        uint32_t process = (uint32_t)record.key.major;
        bool is_wait = record.payload.size > sizeof(struct held_use);
        struct event_use_record use, recorded;
        memcpy(&use, record.payload.data, sizeof use);
        if (!(is_wait ? event_history_wait(&waits->history, process, &use, &recorded)
                      : event_history_record(&waits->history, process, &use)))
            sink_note_too_late(reader->sink);
        else if (is_wait)
            add_wait(reader, process, record.payload, &recorded);
    }
    sorter_clear(waits->uses);
    waits->step++;
}

void recording_list_event_waits(const struct recording_reader *reader, span_list *open)
{
    const struct event_waits *waits = reader->event_waits;
    for (size_t i = 0; waits && i < waits->waiting.count; i++) {
        const struct waiting_use *use = &waits->waiting.items[i];
        if (use->track != NO_INDEX)
            *ARRAY_PUSH(*open) =
                (struct coming_span){.track = use->track, .start_ns = use->start_ns, .is_unsure = true};
    }
}

bool recording_join_event_waits(struct recording_reader *reader, struct error *error)
{
    struct event_waits *waits = reader->event_waits;
    if (!waits)
        return true;
    if (waits->goes_in_steps)
        recording_join_old_event_waits(reader, 0);
    else
        join_by_event(reader);
    bool ok = !error_is_set(&waits->failure);
    if (!ok)
        *error = waits->failure;
    buffer_free(&waits->span);
    buffer_free(&waits->waiting_payloads);
    free(waits->waiting.items);
    event_history_free(&waits->history);
    sorter_free(waits->uses);
    free(waits);
    reader->event_waits = NULL;
    return ok;
}
