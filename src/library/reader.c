#include "library/library.h"

#include <stdlib.h>

#include "export/arrow_stream.h"
#include "export/explain_json.h"
#include "export/ops_json.h"
#include "export/summary_json.h"
#include "import/import_cache.h"
#include "serve/report.h"

static _Thread_local struct error latest_error;

struct error *library_error(void)
{
    latest_error = (struct error){0};
    return &latest_error;
}

struct gpuline_trace *library_trace(struct trace_reader *reader)
{
    struct gpuline_trace *trace = reader ? xmalloc(sizeof *trace) : NULL;
    if (trace)
        trace->reader = reader;
    return trace;
}

char *library_text(struct buffer *text, bool ok)
{
    buffer_string(text);
    if (!ok)
        buffer_free(text);
    return text->data;
}

const char *gpuline_trace_error(void)
{
    return latest_error.message;
}

static struct gpuline_trace *open_trace(const char *const *paths, size_t count, size_t memory_bytes,
                                        bool takes_profiles)
{
    struct error *error = library_error();
    struct inputs inputs = {.paths = (char *const *)paths,
                            .count = count,
                            .takes_profiles = takes_profiles,
                            .memory_bytes = memory_bytes ? memory_bytes : DEFAULT_MEMORY_BYTES};
    if (count == 0)
        error_set(error, ERROR_USAGE, "name a trace file or folder");
    if (inputs.memory_bytes < MEMORY_MIN_BYTES || inputs.memory_bytes > MEMORY_MAX_BYTES)
        error_set(error, ERROR_USAGE, "the memory budget must be from 4 MiB to 1 TiB");
    return error_is_set(error) ? NULL : library_trace(import_cache_open(&inputs, error));
}

struct gpuline_trace *gpuline_trace_open(const char *const *paths, size_t count, size_t memory_bytes)
{
    return open_trace(paths, count, memory_bytes, false);
}

struct gpuline_trace *gpuline_trace_open_profiles(const char *const *paths, size_t count, size_t memory_bytes)
{
    return open_trace(paths, count, memory_bytes, true);
}

void gpuline_trace_close(struct gpuline_trace *trace)
{
    if (trace)
        reader_close(trace->reader);
    free(trace);
}

bool library_check_range(struct time_range *range, struct error *error)
{
    range->from_ns = MAX_OF(range->from_ns, 0);
    return range->from_ns < range->to_ns ||
           error_set(error, ERROR_USAGE, "a range must end after it starts, and after 0");
}

char *gpuline_trace_summary(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns, size_t top)
{
    struct error *error = library_error();
    struct time_range range = {from_ns, to_ns};
    struct summary summary = {0};
    struct buffer out = {0};
    bool ok = library_check_range(&range, error) && summary_compute(trace->reader, range, top, &summary, error);
    if (ok)
        summary_write_json(&out, trace->reader, &summary, false);
    summary_free(&summary);
    return library_text(&out, ok);
}

char *gpuline_trace_explain(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns)
{
    struct error *error = library_error();
    struct explain_request request = {.range = {from_ns, to_ns}};
    struct explain_report report = {.files = "FILE..."};
    struct buffer out = {0};
    bool ok = library_check_range(&request.range, error) &&
              explain(trace->reader, &request, &report.explanation, error);
    report.range = request.range;
    if (ok)
        explain_write_json(&out, trace->reader, &report);
    explanation_free(&report.explanation);
    return library_text(&out, ok);
}

char *gpuline_trace_ops(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns, const char *by,
                        const char *peak, size_t top, unsigned flags)
{
    struct error *error = library_error();
    struct ops_request request = {
        .range = {from_ns, to_ns}, .top_count = top, .never_samples = flags & GPULINE_OPS_FULL};
    struct buffer out = {0};
    bool ok = library_check_range(&request.range, error) &&
              (!by || ops_grouping_parse(by, &request.by, error)) &&
              (!peak || given_peaks_parse(peak, &request.peaks, error));
    if (ok) {
        struct ops ops;
        ops_compute(trace->reader, &request, &ops);
        ops_write_json(&out, trace->reader, &ops);
        ops_free(&ops);
    }
    return library_text(&out, ok);
}

char *gpuline_trace_report(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns)
{
    struct error *error = library_error();
    struct time_range range = {from_ns, to_ns};
    struct writer writer = writer_open(-1, false);
    bool ok = library_check_range(&range, error) &&
              report_write(&writer, trace->reader, range, from_ns > 0 || to_ns < INT64_MAX, error);
    return library_text(&writer.text, ok);
}

static bool read_kinds(const char *list, uint32_t *kinds, struct error *error)
{
    *kinds = list ? 0 : KINDS_SPANS;
    for (struct slice rest = slice_of(list ? list : ""); rest.size;) {
        struct slice name = slice_trim(slice_split(&rest, ','));
        int kind = name_index(kind_names, KIND_COUNT, name);
        if (kind < 0)
            return error_set(error, ERROR_USAGE, "\"%.*s\" is no kind of span", SLICE_ARGS(name));
        *kinds |= KIND_BIT(kind);
    }
    return true;
}

static bool read_filter(const char *text, struct trace_reader *reader, struct selection *selection,
                        struct error *error)
{
    return (selection_set_filter(selection, text, error) &&
            filter_check(selection->filter, reader, UINT64_MAX, error)) ||
           error_prefix(error, "where");
}

int gpuline_trace_spans(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns, const char *kinds,
                        const char *name, const char *where, unsigned flags, struct ArrowArrayStream *stream)
{
    struct error *error = library_error();
    struct selection selection = {.range = {from_ns, to_ns}, .is_absolute = flags & GPULINE_SPANS_ABSOLUTE};
    bool ok = library_check_range(&selection.range, error) && read_kinds(kinds, &selection.kinds, error) &&
              (!name || selection_set_name(&selection, name, PATTERN_PLAIN, error) ||
               error_prefix(error, "name %s", name)) &&
              (!where || read_filter(where, trace->reader, &selection, error));
    if (!ok) {
        selection_free(&selection);
        return -1;
    }
    struct trace_reader *reader = reader_new(trace->reader, reader_memory(trace->reader));
    arrow_stream_open(stream, reader, selection, flags & GPULINE_SPANS_ABSOLUTE,
                      flags & GPULINE_SPANS_ARGUMENTS);
    return 0;
}
