/* What the page draws. A lane comes as spans where they are few, else as bins, so an answer's size follows the
 * screen's and not the trace's. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "codec/quote.h"
#include "export/fields.h"
#include "query/activity.h"
#include "query/bins.h"
#include "query/scheduled.h"
#include "render/palette.h"
#include "serve/request.h"

#define BINS_MAX 4096
#define LABEL_MAX_BYTES 200
#define FULL_SHARE 1000
/* A search reads spans, not tiles. Past this many, a picture leaves the rest of its lanes to answer_matches. */
#define SCANNED_SPANS_MAX 500000

struct picture {
    struct store *store;
    struct buffer *out;
    struct bin_row row;
    struct matcher *search; /* or NULL */
    uint64_t scan_allowance;
    bool search_is_partial;
    struct dictionary label_numbers;
    ARRAY(uint32_t) labels;
};

static uint32_t label_of(struct picture *picture, uint32_t name)
{
    uint32_t *number = dictionary_at(&picture->label_numbers, KEY_OF(name));
    if (*number == DICTIONARY_ABSENT) {
        *number = (uint32_t)picture->labels.count;
        *ARRAY_PUSH(picture->labels) = name;
    }
    return *number;
}

static void put_numbers(struct buffer *out, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (out->data[out->size - 1] != '[')
            buffer_put_char(out, ',');
        integer_write(out, numbers[i]);
    }
}

static struct span_cursor *open_lane(struct picture *picture, const struct lane *lane)
{
    struct span_cursor *cursor = span_cursor_new(picture->store, picture->row.range, KINDS_ALL);
    span_cursor_add_lane(cursor, lane);
    return cursor;
}

static void put_spans(struct picture *picture, const struct lane *lane)
{
    struct span_cursor *cursor = open_lane(picture, lane);
    buffer_put_string(picture->out, "\"spans\":[");
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        const struct span *span = &found->span;
        int64_t numbers[] = {span->start_ns, span->end_ns, look_of(span->kind, span->direction, span->flags),
                             label_of(picture, span->name),
                             !picture->search || matcher_accepts(picture->search, found)};
        put_numbers(picture->out, numbers, COUNT_OF(numbers));
    }
    span_cursor_free(cursor);
}

/* A bin needs one match, so the rest of its spans are passed over unread. */
static void find_matches(struct matcher *search, const struct lane *lane, const struct bin_row *row,
                         bool *matches)
{
    struct found_span found = {.ref = {lane->key, store_lane_seek(search->store, lane, row->range.from_ns)}};
    struct span *block = xmalloc(BLOCK_SPANS_MAX * sizeof *block); /* as matching turns the cache over */
    const struct span *spans;
    int64_t lit_until_ns = row->range.from_ns - 1;
    for (size_t count; (count = store_lane_spans(search->store, lane, &found.ref.index, &spans)) &&
                       spans->start_ns < row->range.to_ns;) {
        memcpy(block, spans, count * sizeof *block);
        for (size_t i = 0; i < count && block[i].start_ns < row->range.to_ns; i++, found.ref.index++) {
            found.span = block[i];
            if (found.span.end_ns < lit_until_ns || !matcher_accepts(search, &found))
                continue;
            int64_t first_ns = MAX_OF(found.span.start_ns, row->range.from_ns);
            size_t last = bin_row_index(row, MAX_OF(first_ns, MIN_OF(found.span.end_ns, row->range.to_ns) - 1));
            for (size_t bin = bin_row_index(row, first_ns); bin <= last; bin++)
                matches[bin] = true;
            lit_until_ns = bin_row_edge(row, last + 1);
        }
        found.ref.index = MAX_OF(found.ref.index, store_lane_seek(search->store, lane, lit_until_ns));
    }
    free(block);
}

static int64_t busy_share(const struct bin_row *row, size_t index)
{
    int64_t width_ns = bin_row_edge(row, index + 1) - bin_row_edge(row, index);
    int64_t share = scale_by(row->bins[index].busy_ns, FULL_SHARE, width_ns);
    return bin_is_empty(&row->bins[index]) ? 0 : MAX_OF(share, 1);
}

static void put_bins(struct picture *picture, const struct lane *lane, uint64_t count)
{
    bool matches[BINS_MAX] = {0};
    if (picture->search && count > picture->scan_allowance) {
        picture->search_is_partial = true;
        buffer_put_string(picture->out, "\"unsearched\":true,");
    } else if (picture->search) {
        picture->scan_allowance -= count;
        find_matches(picture->search, lane, &picture->row, matches);
    }
    query_lane_bins(picture->store, lane, &picture->row);
    buffer_put_string(picture->out, "\"bins\":[");
    for (size_t i = 0; i < picture->row.count; i++) {
        const struct bin *bin = &picture->row.bins[i];
        int64_t numbers[] = {busy_share(&picture->row, i), look_of_bin(bin), label_of(picture, bin->name),
                             !picture->search || matches[i]};
        put_numbers(picture->out, numbers, COUNT_OF(numbers));
    }
}

static void put_sample(struct buffer *out, const struct span *sample)
{
    put_numbers(out, &sample->start_ns, 1);
    buffer_put_char(out, ',');
    put_counter_value(out, sample);
}

static double value_of(const struct span *sample)
{
    return sample->flags & SPAN_REAL_VALUE ? span_real_value(sample) : (double)sample->amount;
}

/* The sample before the range, then each bin's highest and last. */
static void put_samples(struct picture *picture, const struct lane *lane)
{
    struct span peak, last;
    uint64_t first = store_lane_seek(picture->store, lane, picture->row.range.from_ns);
    buffer_put_string(picture->out, "\"samples\":[");
    if (first && store_span(picture->store, (struct span_ref){lane->key, first - 1}, &last))
        put_sample(picture->out, &last);
    struct span_cursor *cursor = open_lane(picture, lane);
    for (const struct found_span *found = span_cursor_next(cursor); found;) {
        size_t bin = bin_row_index(&picture->row, MAX_OF(found->span.start_ns, picture->row.range.from_ns));
        peak = last = found->span;
        while ((found = span_cursor_next(cursor)) &&
               found->span.start_ns < bin_row_edge(&picture->row, bin + 1)) {
            last = found->span;
            peak = value_of(&last) > value_of(&peak) ? last : peak;
        }
        put_sample(picture->out, &peak);
        put_sample(picture->out, &last);
    }
    span_cursor_free(cursor);
}

/* For each job on a queue, when it reached the ring and when it began to execute. */
static void put_stages(struct picture *picture, const struct lane *lane)
{
    struct span_cursor *cursor = open_lane(picture, lane);
    struct buffer storage = {0};
    buffer_put_string(picture->out, "],\"stages\":[");
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        struct job_stages job = query_job(picture->store, found, &storage);
        bool known = job.start_ns != UNKNOWN;
        put_numbers(
            picture->out,
            (int64_t[]){known ? job.run_ns : found->span.end_ns, known ? job.start_ns : found->span.end_ns}, 2);
    }
    buffer_free(&storage);
    span_cursor_free(cursor);
}

static void put_lane(struct picture *picture, const struct lane *lane)
{
    uint64_t count = query_lane_count(picture->store, lane, picture->row.range);
    buffer_printf(picture->out, "{\"first\":%" PRIu64 ",",
                  store_lane_seek(picture->store, lane, picture->row.range.from_ns));
    uint32_t type = picture->store->catalog.tracks.items[lane_track(lane->key)].type;
    if (type == TRACK_COUNTER)
        put_samples(picture, lane);
    else if (count <= picture->row.count)
        put_spans(picture, lane);
    else
        put_bins(picture, lane, count);
    if (type == TRACK_QUEUE && count <= picture->row.count)
        put_stages(picture, lane);
    buffer_put_string(picture->out, "]}");
}

static void put_labels(struct picture *picture)
{
    buffer_put_string(picture->out, ",\"labels\":[");
    for (size_t i = 0; i < picture->labels.count; i++) {
        struct slice name = store_string(picture->store, picture->labels.items[i]);
        buffer_put_string(picture->out, i ? "," : "");
        quote_json(picture->out, (struct slice){name.data, MIN_OF(name.size, LABEL_MAX_BYTES)});
    }
    buffer_put_char(picture->out, ']');
}

void answer_lanes(struct request *request)
{
    if (!request_read_selection(request))
        return;
    const struct selection *selection = &request->selection;
    struct picture picture = {.store = request->store,
                              .out = &request->writer->text,
                              .row = request_row(request, BINS_MAX),
                              .scan_allowance = SCANNED_SPANS_MAX};
    if (selection->name || selection->argument || selection->least_ns || selection->kinds != KINDS_SPANS)
        picture.search = matcher_new(request->store, selection);
    buffer_put_string(picture.out, "{\"lanes\":[");
    struct slice names = slice_of(request_text(request, "lanes"));
    for (size_t count = 0; names.size && !error_is_set(&request->error); count++) {
        const struct lane *lane = request_lane(request, slice_split(&names, ','));
        buffer_put_string(picture.out, count ? "," : "");
        if (count == LANES_MAX)
            error_set(&request->error, ERROR_USAGE, "a request may name at most %d lanes", LANES_MAX);
        else if (lane)
            put_lane(&picture, lane);
    }
    buffer_printf(picture.out, "],\"search_is_partial\":%s", picture.search_is_partial ? "true" : "false");
    put_labels(&picture);
    buffer_put_char(picture.out, '}');
    matcher_free(picture.search);
    dictionary_free(&picture.label_numbers);
    free(picture.labels.items);
    free(picture.row.bins);
}

void answer_matches(struct request *request)
{
    const struct lane *lane = request_lane(request, slice_of(request_text(request, "lane")));
    if (!lane || !request_read_selection(request))
        return;
    struct bin_row row = request_row(request, BINS_MAX);
    struct matcher *search = matcher_new(request->store, &request->selection);
    bool matches[BINS_MAX] = {0};
    find_matches(search, lane, &row, matches);
    buffer_put_string(&request->writer->text, "{\"matches\":[");
    for (size_t i = 0; i < row.count; i++)
        put_numbers(&request->writer->text, &(int64_t){matches[i]}, 1);
    buffer_put_string(&request->writer->text, "]}");
    matcher_free(search);
    free(row.bins);
}

void put_shares(struct buffer *out, const char *opening, const struct bin_row *row)
{
    buffer_put_string(out, opening);
    for (size_t i = 0; i < row->count; i++)
        put_numbers(out, &(int64_t){busy_share(row, i)}, 1);
}

void answer_device(struct request *request)
{
    struct buffer *out = &request->writer->text;
    int64_t device = request_number(request, "device", 0, (int64_t)request->store->catalog.devices.count - 1);
    if (!request_read_selection(request))
        return;
    struct bin_row rows[ACTIVITY_COUNT] = {request_row(request, BINS_MAX), request_row(request, BINS_MAX)};
    query_activity_bins(request->store, (uint32_t)device, rows);
    put_shares(out, "{\"busy\":[", &rows[ACTIVITY_BUSY]);
    put_shares(out, "],\"overlap\":[", &rows[ACTIVITY_OVERLAP]);
    buffer_put_string(out, "]}");
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        free(rows[i].bins);
}
