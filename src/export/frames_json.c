#include "export/frames_json.h"

#include "base/decimal.h"
#include "export/code_json.h"
#include "export/fields.h"

#define PASSES_WRITTEN 1000

static void write_rate(struct json_writer *json, const struct frame_rate *rate)
{
    json_write_real(json, "fps", frames_per_second(frame_rate_mean_ns(rate)));
    json_write_real(json, "low_1_fps", frames_per_second((double)rate->low_1_ns));
    json_write_real(json, "low_01_fps", frames_per_second((double)rate->low_01_ns));
    json_write_integer_if(json, "jitter_ns", frame_rate_jitter_ns(rate), rate->changes);
    json_write_integer_if(json, "stutters", (int64_t)rate->stutters, rate->count);
}

static void write_limit(struct json_writer *json, const struct frame_figures *figures)
{
    const struct typical_frames *typical = &figures->typical;
    int64_t count = MAX_OF(typical->count, 1);
    struct buffer message = {0};
    frame_limit_describe(&message, figures);
    json_write_string(json, "limited_by", frame_limit_names[figures->limit]);
    json_write_text_if(json, "limit_message", buffer_slice(&message), message.size);
    json_write_integer_if(json, "ordinary_ns", typical->ns / count, typical->count);
    json_write_integer_if(json, "host_ns", typical_host_ns(typical) / count, typical->gpu_busy_ns);
    json_write_integer_if(json, "gpu_busy_ns", typical->gpu_busy_ns / count, typical->gpu_busy_ns);
    buffer_free(&message);
}

static void write_cost(struct json_writer *json, struct trace_reader *reader,
                       const struct frame_figures *figures, const struct frame_pass *pass)
{
    json_write_text(json, "name", reader_string(reader, pass->name));
    json_write_string(json, "kind", kind_names[pass->kind]);
    json_write_count(json, "count", pass->count);
    json_write_integer(json, "total_ns", pass->ns);
    json_write_integer(json, "per_frame_ns", pass->ns / (int64_t)figures->made.count);
}

static void write_passes(struct json_writer *json, struct trace_reader *reader,
                         const struct frame_figures *figures)
{
    json_begin_array(json, "passes");
    for (size_t i = 0; i < MIN_OF(figures->passes.count, PASSES_WRITTEN); i++) {
        const struct frame_pass *pass = &figures->passes.items[i];
        json_new_line(json, 2);
        json_begin_object(json, NULL);
        write_cost(json, reader, figures, pass);
        json_write_real(json, "share", (double)pass->ns / (double)figures->passes_ns);
        json_end(json);
    }
    json_end(json);
    json_write_count(json, "pass_names", figures->passes.count);
}

static void write_labels(struct json_writer *json, struct trace_reader *reader,
                         const struct frame_figures *figures)
{
    json_begin_array(json, "labels");
    for (size_t i = 0; i < MIN_OF(figures->labels.count, PASSES_WRITTEN); i++) {
        json_new_line(json, 2);
        json_begin_object(json, NULL);
        write_cost(json, reader, figures, &figures->labels.items[i]);
        json_end(json);
    }
    json_end(json);
}

static void write_series(struct json_writer *json, struct trace_reader *reader,
                         const struct frame_series *series, const struct frame_figures *figures)
{
    const struct catalog *catalog = reader_catalog(reader);
    const struct track *track = &catalog->tracks.items[series->track];
    const struct process *process = &catalog->processes.items[track->process];
    json_new_line(json, 0);
    json_begin_object(json, NULL);
    json_write_id(json, "pid", process->pid);
    json_write_string(json, "process", process->name);
    json_write_string(json, "track", track->name);
    json_write_count(json, "frames", series->count);
    json_write_integer(json, "median_ns", series->median_ns);
    json_write_integer(json, "p90_ns", series->p90_ns);
    json_write_integer(json, "p99_ns", series->p99_ns);
    json_write_integer(json, "longest_ns", series->longest_ns);
    json_write_integer_if(json, "late_after_ns", series->late_after_ns, !series->is_judged);
    json_write_count(json, "late", series->late);
    json_write_integer_if(json, "missed_vblanks", (int64_t)series->missed, series->unwatched < series->count);
    json_write_count(json, "frames_without_vblanks", series->unwatched);
    json_write_count(json, "frames_left_out", series->left_out);
    json_write_boolean(json, "paced", figures->pace.is_paced);
    write_rate(json, &figures->made);
    if (figures->shown.count) {
        json_begin_object(json, "shown");
        write_rate(json, &figures->shown);
        json_end(json);
    } else {
        json_write_null(json, "shown");
    }
    write_limit(json, figures);
    write_passes(json, reader, figures);
    write_labels(json, reader, figures);
    json_end(json);
}

static void write_frame(struct json_writer *json, struct trace_reader *reader, size_t series,
                        const struct frame *frame, int64_t base_ns)
{
    const struct frame_verdict *verdict = &frame->verdict;
    json_new_line(json, 0);
    json_begin_object(json, NULL);
    json_write_count(json, "series", series);
    json_write_times(json, frame->time, base_ns, true);
    json_write_integer_if(json, "duration_ns", frame_duration(frame), !frame->lacks_end);
    json_write_integer_if(json, "missed_vblanks", frame->missed, frame->missed >= 0);
    json_write_boolean(json, "late", frame->is_late);
    json_write_string(json, "cause", frame->is_late ? frame_cause_names[verdict->cause] : NULL);
    if (frame->is_late) {
        struct buffer message = {0};
        frame_verdict_describe(&message, reader, verdict);
        json_write_text(json, "message", buffer_slice(&message));
        json_write_integer_if(json, "cause_ns", verdict->ns, verdict->ns != UNKNOWN);
        json_write_name(json, "culprit", reader, verdict->cause == FRAME_REPORTED ? 0 : verdict->culprit);
        json_write_integer_if(json, "culprit_pid", verdict->culprit_pid, verdict->culprit_pid != UNKNOWN);
        json_write_name(json, "within", reader, verdict->within);
        json_write_name(json, "label", reader, verdict->label);
        struct code_place code = {0};
        if (verdict->calls.ns) {
            json_write_span_id(json, "call", verdict->calls.longest.ref);
            code_of_call(reader, &verdict->calls.longest, &code);
        } else {
            json_write_null(json, "call");
        }
        json_write_code(json, &code);
        code_place_free(&code);
        buffer_free(&message);
    }
    json_end(json);
}

void frames_write_json(struct writer *writer, struct trace_reader *reader, const struct frame_results *results,
                       bool absolute)
{
    const struct frame_report *report = &results->report;
    struct json_writer json = {.out = &writer->text};
    bool has_vblanks = report->display != NO_INDEX;
    const char *crtc = has_vblanks ? reader_catalog(reader)->tracks.items[report->display].tid : "";
    json_begin_object(&json, NULL);
    json_write_origin(&json, reader_catalog(reader));
    json_write_integer_if(&json, "vblanks", (int64_t)report->vblanks, has_vblanks);
    json_write_integer_if(&json, "crtc", leading_number(slice_of(crtc)), has_vblanks);
    json_write_integer_if(&json, "refresh_ns", report->refresh_ns, has_vblanks);
    json_write_count(&json, "frames_left_out", report->left_out);
    json_begin_array(&json, "series");
    for (size_t i = 0; i < report->series.count; i++)
        write_series(&json, reader, &report->series.items[i], &results->figures[i]);
    json_end(&json);
    json_begin_list(&json, "frames");
    for (size_t i = 0; i < report->series.count; i++) {
        struct frame_cursor *cursor = frame_cursor_new(reader, report, &report->series.items[i]);
        for (struct frame frame; writer_drain(writer) && frame_cursor_next(cursor, &frame);)
            write_frame(&json, reader, i, &frame, time_base(reader, absolute));
        frame_cursor_free(cursor);
    }
    json_end(&json);
    json_write_notes(&json, reader_notes(reader));
    json_end_document(&json);
}
