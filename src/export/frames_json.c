#include "export/frames_json.h"

#include <inttypes.h>

#include "base/decimal.h"
#include "codec/quote.h"
#include "export/fields.h"

static void put_series(struct buffer *out, const struct catalog *catalog, const struct frame_series *series)
{
    const struct track *track = &catalog->tracks.items[series->track];
    const struct process *process = &catalog->processes.items[track->process];
    buffer_put_string(out, "{\"pid\":");
    quote_json_id(out, process->pid);
    json_put_string(out, "process", slice_of(process->name));
    json_put_string(out, "track", slice_of(track->name));
    json_put_integer(out, "frames", (int64_t)series->frames.count, true);
    json_put_integer(out, "median_ns", series->median_ns, true);
    json_put_integer(out, "p90_ns", series->p90_ns, true);
    json_put_integer(out, "p99_ns", series->p99_ns, true);
    json_put_integer(out, "longest_ns", series->longest_ns, true);
    json_put_integer(out, "late_after_ns", series->late_after_ns, true);
    json_put_integer(out, "late", (int64_t)series->late, true);
    json_put_integer(out, "missed_vblanks", (int64_t)series->missed, series->unwatched < series->frames.count);
    json_put_integer(out, "frames_without_vblanks", (int64_t)series->unwatched, true);
    buffer_put_char(out, '}');
}

static void put_frame(struct buffer *out, struct store *store, const struct frame *frame, int64_t base_ns)
{
    const struct frame_verdict *verdict = &frame->verdict;
    json_put_integer(out, "start_ns", saturating_add(frame->time.from_ns, base_ns), true);
    json_put_integer(out, "end_ns", saturating_add(frame->time.to_ns, base_ns), true);
    json_put_integer(out, "duration_ns", frame_duration(frame), true);
    json_put_integer(out, "missed_vblanks", frame->missed, frame->missed >= 0);
    buffer_printf(out, ",\"late\":%s", frame->is_late ? "true" : "false");
    json_put_optional_string(out, "cause", slice_of(frame_cause_names[verdict->cause]), frame->is_late);
    if (frame->is_late) {
        struct buffer message = {0};
        frame_verdict_describe(&message, store, verdict);
        json_put_string(out, "message", buffer_slice(&message));
        json_put_integer(out, "cause_ns", verdict->ns, true);
        json_put_optional_string(out, "culprit", store_string(store, verdict->culprit), verdict->culprit);
        json_put_integer(out, "culprit_pid", verdict->culprit_pid, verdict->culprit_pid != UNKNOWN);
        buffer_free(&message);
    }
    buffer_put_char(out, '}');
}

void frames_write_json(struct writer *writer, struct store *store, const struct frame_report *report,
                       bool absolute)
{
    struct buffer *out = &writer->text;
    bool has_vblanks = report->display != NO_INDEX;
    buffer_put_char(out, '{');
    json_put_origin(out, &store->catalog);
    json_put_integer(out, "vblanks", (int64_t)report->vblanks, has_vblanks);
    json_put_integer(out, "crtc",
                     has_vblanks ? leading_number(slice_of(store->catalog.tracks.items[report->display].tid))
                                 : 0,
                     has_vblanks);
    json_put_integer(out, "refresh_ns", report->refresh_ns, has_vblanks);
    buffer_put_string(out, ",\"series\":[");
    for (size_t i = 0; i < report->series.count; i++) {
        buffer_put_string(out, i ? ",\n" : "\n");
        put_series(out, &store->catalog, &report->series.items[i]);
    }
    buffer_put_string(out, "],\n\"frames\":[");
    for (size_t i = 0; i < report->series.count; i++)
        for (size_t k = 0; k < report->series.items[i].frames.count && writer_drain(writer); k++) {
            buffer_printf(out, "%s\n{\"series\":%zu", i || k ? "," : "", i);
            put_frame(out, store, &report->series.items[i].frames.items[k], time_base(store, absolute));
        }
    buffer_put_char(out, ']');
    json_put_notes(out, &store->catalog.notes);
    buffer_put_string(out, "}\n");
}
