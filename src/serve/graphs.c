/* Frame times, and a field of some events as a series. */
#include <inttypes.h>
#include <stdlib.h>

#include "export/frames_json.h"
#include "serve/request.h"

#define BINS_MAX 4096
#define FRAMES_SENT_MAX 200000

bool put_frames(struct writer *writer, struct store *store, struct time_range range, struct error *error)
{
    struct frame_report report;
    size_t count = 0;
    bool ok = frames_compute(store, &(struct frame_request){.range = range, .crtc = -1}, &report, error);
    for (size_t i = 0; i < report.series.count; i++)
        count += report.series.items[i].frames.count;
    ok = ok && (count <= FRAMES_SENT_MAX ||
                error_set(error, ERROR_USAGE, "the graph shows at most %d frames; mark a range with Shift+drag",
                          FRAMES_SENT_MAX));
    if (ok)
        frames_write_json(writer, store, &report, false);
    frames_free(&report);
    return ok;
}

void answer_frames(struct request *request)
{
    if (request_read_selection(request))
        put_frames(request->writer, request->store, request->selection.range, &request->error);
}

struct sample {
    int64_t time_ns;
    struct arg value;
};

static double value_of(struct arg arg)
{
    double value = (double)arg.value;
    while (arg.places--)
        value /= 10;
    return value;
}

/* As for a counter: each bin's highest value, and its last. */
void answer_plot(struct request *request)
{
    if (!request_read_selection(request))
        return;
    struct buffer *out = &request->writer->text, storage = {0};
    struct bin_row row = request_row(request, BINS_MAX);
    struct selection_cursor *cursor = selection_open(request->store, &request->selection);
    struct sample kept[2] = {0}, sample = {0};
    int64_t bin_end_ns = -1;
    buffer_put_string(out, "{\"samples\":[");
    for (bool is_first = true, more = true; more;) {
        const struct found_span *found = selection_next(cursor);
        more = found;
        if (more &&
            (!query_arg(request->store, found->ref, request_text(request, "field"), &storage, &sample.value) ||
             sample.value.type != ARG_NUMBER))
            continue;
        sample.time_ns = more ? MAX_OF(found->span.start_ns, row.range.from_ns) : INT64_MAX;
        bool ends_bin = sample.time_ns >= bin_end_ns;
        for (size_t i = 0; ends_bin && bin_end_ns >= 0 && i < COUNT_OF(kept); i++, is_first = false)
            buffer_printf(out, "%s%" PRId64 ",%.17g", is_first ? "" : ",", kept[i].time_ns,
                          value_of(kept[i].value));
        if (more && ends_bin)
            bin_end_ns = bin_row_edge(&row, bin_row_index(&row, sample.time_ns) + 1);
        kept[0] = ends_bin || value_of(sample.value) > value_of(kept[0].value) ? sample : kept[0];
        kept[1] = sample;
    }
    buffer_put_string(out, "]}");
    selection_close(cursor);
    buffer_free(&storage);
    free(row.bins);
}
