#include "serve/request.h"

#include <inttypes.h>

#include "analysis/compare/name_samples.h"
#include "base/decimal.h"
#include "view/bins.h"

/* Every request checks its filter anew, and a picture must not wait for a pass over a long trace. */
#define FILTER_CHECK_SPANS_MAX 300000

#define PATTERN_MAX_BYTES 1024

const char *request_text(struct request *request, const char *name)
{
    const char *text = request->client.parameter(request->client.connection, name);
    return text ? text : "";
}

int64_t request_number(struct request *request, const char *name, int64_t least, int64_t most)
{
    int64_t number;
    if (integer_parse(slice_of(request_text(request, name)), &number) && number >= least && number <= most)
        return number;
    if (!error_is_set(&request->error))
        error_set(&request->error, ERROR_USAGE, "%s must be a whole number from %" PRId64 " to %" PRId64, name,
                  least, most);
    return least;
}

uint32_t request_device(struct request *request)
{
    return (uint32_t)request_number(request, "device", 0,
                                    (int64_t)reader_catalog(request->reader)->devices.count - 1);
}

const struct compared_run *request_run(struct request *request)
{
    static const char *const runs[] = {"a", "b"};
    const char *run = request_text(request, "run");
    int side = name_index(runs, COUNT_OF(runs), slice_of(run));
    if (side >= 0 && request->comparison)
        return &request->comparison->runs[side];
    if (*run)
        error_set(&request->error, ERROR_USAGE, "run must be a or b, and needs --compare");
    return NULL;
}

const char *request_pattern(struct request *request, const char *name)
{
    const char *pattern = request_text(request, name);
    if (strlen(pattern) <= PATTERN_MAX_BYTES)
        return pattern;
    error_set(&request->error, ERROR_USAGE, "a search may have at most %d bytes", PATTERN_MAX_BYTES);
    return "";
}

static void read_pattern(struct request *request, const char *pattern)
{
    if (!selection_set_name(&request->selection, pattern, PATTERN_IGNORE_CASE, &request->error))
        error_prefix(&request->error, "the search is not a regular expression");
}

bool request_read_selection(struct request *request)
{
    struct selection *selection = &request->selection;
    const char *kind = request_text(request, "kind"), *pattern = request_pattern(request, "name");
    const char *filter = request_text(request, "argument");
    selection->range.from_ns = request_number(request, "from", 0, TIME_LIMIT_NS - 1);
    selection->range.to_ns = request_number(request, "to", selection->range.from_ns + 1, TIME_LIMIT_NS);
    if (*request_text(request, "least"))
        selection->least_ns = request_number(request, "least", 0, TIME_LIMIT_NS);
    int kind_index = name_index(kind_names, KIND_COUNT, slice_of(kind));
    selection->kinds = kind_index < 0 ? KINDS_SPANS : KIND_BIT(kind_index);
    if (*kind && kind_index < 0)
        error_set(&request->error, ERROR_USAGE, "there is no such kind of span");
    /* So that the names in a diff, such as gpuMemcpy, can be searched for. */
    selection->put_other_name = request->comparison ? put_common_name : NULL;
    if (*pattern)
        read_pattern(request, pattern);
    if (*filter && !error_is_set(&request->error) &&
        !(selection_set_filter(selection, filter, &request->error) &&
          filter_check(selection->filter, request->reader, FILTER_CHECK_SPANS_MAX, &request->error)))
        error_prefix(&request->error, "the filter");
    return !error_is_set(&request->error);
}

struct bin_row request_row(struct request *request, size_t most)
{
    struct time_range range = request->selection.range;
    int64_t wanted = request_number(request, "bins", 1, (int64_t)most);
    size_t count = (size_t)MIN_OF(wanted, range.to_ns - range.from_ns);
    return bin_row_new(range, count);
}

static const struct lane *take_lane(struct trace_reader *reader, struct slice *name)
{
    int64_t track, depth;
    if (!integer_parse(slice_split(name, '.'), &track) || !integer_parse(slice_split(name, '.'), &depth) ||
        (uint64_t)track >= reader_catalog(reader)->tracks.count)
        return NULL;
    size_t count;
    const struct lane *lanes = reader_track_lanes(reader, (uint32_t)track, &count);
    for (size_t i = 0; i < count; i++)
        if (lane_depth(lanes[i].key) == depth)
            return &lanes[i];
    return NULL;
}

const struct lane *request_lane(struct request *request, struct slice name)
{
    const struct lane *lane = take_lane(request->reader, &name);
    if (!lane)
        error_set(&request->error, ERROR_USAGE, "this trace has no such lane");
    return lane;
}

bool request_span(struct request *request, struct found_span *found)
{
    struct slice name = slice_of(request_text(request, "id"));
    int64_t index;
    if (integer_parse(name, &index) && reader_numbered_span(request->reader, (uint64_t)index, &found->ref) &&
        reader_span(request->reader, found->ref, &found->span))
        return true;
    const struct lane *lane = take_lane(request->reader, &name);
    if (lane && integer_parse(name, &index) && (uint64_t)index < lane->count) {
        found->ref = (struct span_ref){lane->key, (uint64_t)index};
        if (reader_span(request->reader, found->ref, &found->span))
            return true;
    }
    error_set(&request->error, ERROR_USAGE, "this trace has no such span");
    return false;
}

struct json_writer request_begin_answer(struct request *request)
{
    struct json_writer json = {.out = &request->writer->text};
    json_begin_object(&json, NULL);
    return json;
}
