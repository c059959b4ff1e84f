/* Figures and downloads, the same as the command line's. */
#include "export/frames_json.h"
#include "export/summary_json.h"
#include "render/timeline.h"
#include "serve/answers.h"

#define SVG_WIDTH_PX 1200
#define CSV_EVENTS_MAX 2000000
#define FRAMES_SENT_MAX 200000

static void write_summary(struct request *request, struct trace_reader *reader, struct time_range range)
{
    struct summary summary = {0};
    if (summary_compute(reader, range, TOP_NAMES, &summary, &request->error))
        summary_write_json(&request->writer->text, reader, &summary, false);
    summary_free(&summary);
}

static void write_summary_of_run(struct request *request, const struct compared_run *run)
{
    struct time_range range = request->selection.range;
    struct trace_reader *reader = reader_new(run->reader, reader_memory(request->reader));
    write_summary(
        request, reader,
        (struct time_range){MAX_OF(range.from_ns - run->shift_ns, 0), MAX_OF(range.to_ns - run->shift_ns, 0)});
    reader_close(reader);
}

void answer_summary(struct request *request)
{
    const struct compared_run *run = request_run(request);
    if (!request_read_selection(request))
        return;
    if (run)
        write_summary_of_run(request, run);
    else
        write_summary(request, request->reader, request->selection.range);
}

void write_durations(struct json_writer *json, const struct durations *durations)
{
    json_begin_object(json, NULL);
    json_write_span_id(json, "longest", durations->longest);
    json_write_count(json, "count", durations->count);
    json_write_integer(json, "total_ns", durations->total_ns);
    json_write_integer(json, "min_ns", durations->least_ns);
    json_write_integer(json, "p50_ns", durations->p50_ns);
    json_write_integer(json, "p90_ns", durations->p90_ns);
    json_write_integer(json, "p99_ns", durations->p99_ns);
    json_write_integer(json, "max_ns", durations->most_ns);
    json_begin_array(json, "histogram");
    for (size_t i = 0; i < HISTOGRAM_BINS; i++)
        json_write_count(json, NULL, durations->histogram[i]);
    json_end(json);
    json_end(json);
}

void answer_durations(struct request *request)
{
    struct found_span example;
    struct durations durations;
    if (request_span(request, &example) &&
        durations_of_name(request->reader, &example.span, &durations, &request->error))
        write_durations(&(struct json_writer){.out = &request->writer->text}, &durations);
}

void answer_frames(struct request *request)
{
    struct frame_request wanted = {.crtc = ANY_DISPLAY};
    if (*request_text(request, "marker"))
        wanted.names = request_pattern(request, "marker");
    if (*request_text(request, "budget"))
        wanted.budget_ns = request_number(request, "budget", 1, TIME_LIMIT_NS);
    if (*request_text(request, "crtc"))
        wanted.crtc = request_number(request, "crtc", 0, INT32_MAX);
    if (!request_read_selection(request))
        return;
    struct frame_results results;
    size_t count = 0;
    wanted.range = request->selection.range;
    bool ok = frame_results_compute(request->reader, &wanted, &results, &request->error);
    for (size_t i = 0; i < results.report.series.count; i++)
        count += results.report.series.items[i].count;
    if (ok && count > FRAMES_SENT_MAX)
        error_set(&request->error, ERROR_USAGE,
                  "the graph shows at most %d frames; mark a range with Shift+drag", FRAMES_SENT_MAX);
    else if (ok)
        frames_write_json(request->writer, request->reader, &results, false);
    frame_results_free(&results);
}

void answer_csv(struct request *request)
{
    if (!request_read_selection(request))
        return;
    if (query_event_count(request->reader, request->selection.range) > CSV_EVENTS_MAX)
        error_set(&request->error, ERROR_USAGE,
                  "the range holds over %d events; zoom in, or run gpuline list --format csv", CSV_EVENTS_MAX);
    else
        span_rows_write_csv(request->writer, request->reader, &request->selection, false);
}

void answer_svg(struct request *request)
{
    if (!request_read_selection(request))
        return;
    struct timeline timeline;
    timeline_plan(&timeline, request->reader,
                  &(struct timeline_request){.range = request->selection.range, .has_range = true});
    timeline_write_svg(request->writer, &timeline, SVG_WIDTH_PX);
    timeline_free(&timeline);
}
