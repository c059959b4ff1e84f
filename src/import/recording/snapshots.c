/* Cutting a flight recorder's snapshots to their windows.
 *
 * The ring gives up whole chunks. A busy thread's chunks cover a moment each, but a quiet thread may still be
 * in the one that it began the run with. If all of a snapshot were kept, that thread's old events would look
 * like all that happened then. So whatever ended before the window is left out, and two kinds of record cannot
 * be judged when they are met:
 *
 *   device work    is on the device's clock, and waits for the snapshot's first reading of that clock;
 *   a range's edge before the window waits for the snapshot's end, to see whether its partner is as early.
 *
 * Both are few: they come from the chunks that were open. */
#include "import/recording/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/decimal.h"

struct held_record {
    uint32_t process, tid;
    size_t offset, size; /* in `held_bytes` */
    bool is_edge, is_end;
    uint64_t pair, ticks; /* of an edge */
};

static struct held_record *hold(struct recording_reader *reader, struct slice record)
{
    struct snapshots *snapshots = &reader->snapshots;
    struct held_record *held = ARRAY_PUSH(snapshots->held);
    *held = (struct held_record){.process = reader->process,
                                 .tid = reader->tid,
                                 .offset = snapshots->held_bytes.size,
                                 .size = record.size};
    buffer_put_slice(&snapshots->held_bytes, record);
    return held;
}

static struct recorded_device *device_with_own_clock(struct recording_reader *reader,
                                                     const struct span_record *record)
{
    uint32_t stream = record->roles & SPAN_ON_STREAM && !(record->roles & SPAN_IN_TICKS)
                          ? dictionary_get(&reader->stream_ids, KEY_OF(record->place))
                          : DICTIONARY_ABSENT;
    if (stream == DICTIONARY_ABSENT)
        return NULL;
    struct recorded_device *device = &reader->devices.items[reader->streams.items[stream].device];
    return device->clock == reader->host_clock ? NULL : device;
}

bool snapshots_admit_span(struct recording_reader *reader, const struct span_record *record, int64_t end_ns,
                          struct slice whole)
{
    if (!reader->window_from_ns)
        return true;
    /* The last launches and work before the end of a run tell whether a quiet device is idle or still running.
     */
    if (reader->part.from_ns && record->roles & (SPAN_LAUNCHES | SPAN_LAUNCHED))
        return true;
    const struct recorded_device *device = device_with_own_clock(reader, record);
    if (!device)
        return end_ns >= reader->window_from_ns;
    if (device->read_in_snapshot != reader->snapshots.number && !reader->snapshots.is_settled) {
        hold(reader, whole);
        return false;
    }
    return !device->read_in_snapshot ||
           saturating_add(end_ns, device->most_offset_ns) >= reader->window_from_ns;
}

bool snapshots_admit_edge(struct recording_reader *reader, const struct range_record *record, uint64_t pair,
                          struct slice whole)
{
    if (reader->snapshots.is_settled || !reader->window_from_ns ||
        recording_ticks_to_ns(reader, record->ticks) >= reader->window_from_ns)
        return true;
    struct held_record *held = hold(reader, whole);
    held->is_edge = true;
    held->is_end = record->head.type == RECORD_END;
    held->pair = pair;
    held->ticks = record->ticks;
    return false;
}

/* The greatest offset that the readings allow, so that doubt keeps an operation. */
void snapshots_take_reading(struct recording_reader *reader, struct recorded_device *device,
                            struct clock_reading reading)
{
    int64_t offset_ns = saturating_add(reading.latest_ns, -reading.source);
    bool is_first = device->read_in_snapshot != reader->snapshots.number;
    device->most_offset_ns = is_first ? offset_ns : MIN_OF(device->most_offset_ns, offset_ns);
    device->read_in_snapshot = reader->snapshots.number;
}

static int compare_held(const void *left, const void *right)
{
    const struct held_record *a = left, *b = right;
    if (a->is_edge != b->is_edge)
        return COMPARE(a->is_edge, b->is_edge);
    if (a->process != b->process)
        return COMPARE(a->process, b->process);
    if (a->pair != b->pair)
        return COMPARE(a->pair, b->pair);
    return a->ticks != b->ticks ? COMPARE(a->ticks, b->ticks) : COMPARE(a->offset, b->offset);
}

/* Removes the ranges that began and ended before the window. The records kept so far serve as the stack of open
 * ranges. An end with no begin here matters only if an earlier snapshot may have that. */
static void cancel_early_ranges(struct snapshots *snapshots)
{
    struct held_record *held = snapshots->held.items;
    size_t kept = 0;
    sort_items(held, snapshots->held.count, sizeof *held, compare_held);
    for (size_t i = 0; i < snapshots->held.count; i++) {
        const struct held_record *last = kept ? &held[kept - 1] : NULL;
        if (held[i].is_end && last && last->is_edge && !last->is_end && last->process == held[i].process &&
            last->pair == held[i].pair)
            kept--;
        else if (!held[i].is_end || snapshots->window_count > 1)
            held[kept++] = held[i];
    }
    snapshots->held.count = kept;
}

void snapshots_settle(struct recording_reader *reader)
{
    struct snapshots *snapshots = &reader->snapshots;
    uint32_t frame_process = reader->process, frame_tid = reader->tid;
    cancel_early_ranges(snapshots);
    snapshots->is_settled = true;
    for (size_t i = 0; i < snapshots->held.count; i++) {
        const struct held_record *held = &snapshots->held.items[i];
        struct cursor record =
            cursor_over((struct slice){snapshots->held_bytes.data + held->offset, held->size});
        reader->process = held->process;
        reader->tid = held->tid;
        reader->frame_track = NO_INDEX;
        bool is_sound =
            held->is_edge ? recording_take_range(reader, record) : recording_take_span(reader, record);
        notes_add(sink_notes(reader->sink), "damaged-event", !is_sound, "%s: a damaged record was skipped",
                  reader->import->name);
    }
    reader->process = frame_process;
    reader->tid = frame_tid;
    reader->frame_track = NO_INDEX;
    free(snapshots->held.items);
    buffer_free(&snapshots->held_bytes);
    *snapshots = (struct snapshots){.number = snapshots->number,
                                    .window_count = snapshots->window_count,
                                    .first_window = snapshots->first_window,
                                    .to_ns = snapshots->to_ns,
                                    .is_settled = true};
}

void snapshots_begin(struct recording_reader *reader, struct time_range window)
{
    /* Records are held back and taken again here, so nothing can be joined as it comes. */
    if (sink_patience(reader->sink))
        sink_note_too_late(reader->sink);
    struct snapshots *snapshots = &reader->snapshots;
    snapshots_settle(reader);
    sink_expect_no_order(reader->sink);
    snapshots->is_settled = false;
    snapshots->number++;
    /* Version 2 does not say where a window ends. */
    bool has_end = window.to_ns > window.from_ns;
    bool goes_on = snapshots->to_ns && window.from_ns <= snapshots->to_ns + SNAPSHOT_TAIL_NS;
    if (!goes_on) {
        if (has_end)
            holes_add(&reader->holes, HOLE_OVERWRITTEN,
                      (struct time_range){snapshots->to_ns ? snapshots->to_ns : INT64_MIN, window.from_ns});
        snapshots->window_count++;
        reader->window_from_ns = window.from_ns;
    }
    snapshots->to_ns = has_end ? window.to_ns : 0;
    if (snapshots->window_count == 1)
        snapshots->first_window = (struct time_range){reader->window_from_ns, snapshots->to_ns};
}

void snapshots_finish(struct recording_reader *reader)
{
    const struct snapshots *snapshots = &reader->snapshots;
    snapshots_settle(reader);
    if (reader->part.is_going && snapshots->to_ns)
        holes_add(&reader->holes, HOLE_OVERWRITTEN, (struct time_range){snapshots->to_ns, INT64_MAX});
    notes_add(sink_notes(reader->sink), "several-windows", snapshots->window_count > 1 && snapshots->to_ns,
              "nothing was kept between the trace's %u windows, so that time is neither busy nor idle; "
              "the first is --absolute --from %" PRId64 " --to %" PRId64
              ", and the last --absolute --from %" PRId64,
              snapshots->window_count, snapshots->first_window.from_ns, snapshots->first_window.to_ns,
              reader->window_from_ns);
}
