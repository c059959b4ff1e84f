/* What the page shows of `explain` and `diff`. */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/why/wording.h"
#include "base/decimal.h"
#include "codec/quote.h"
#include "export/explain_json.h"
#include "serve/request.h"

#define PATH_PIECES_MAX 200000
#define PATH_NAMES_SHOWN 12
/* A gap's cause can lie well before it, so this many events on either side are looked at. */
#define AROUND_GAP_EVENTS 20000
#define GAP_CAUSES_MAX 64

bool put_findings(struct buffer *out, struct store *store, struct time_range range, struct error *error)
{
    struct explain_report report = {.files = "FILE..."};
    bool ok = explain(store, &(struct explain_request){range}, &report.explanation, error);
    if (ok)
        explain_write_json(out, store, &report);
    explanation_free(&report.explanation);
    return ok;
}

void answer_explain(struct request *request)
{
    if (request_read_selection(request))
        put_findings(&request->writer->text, request->store, request->selection.range, &request->error);
}

void answer_diff(struct request *request)
{
    buffer_put_string(&request->writer->text, request->diff_json ? request->diff_json : "null");
}

typedef ARRAY(struct path_piece) piece_list;

static void keep_piece(void *context, const struct path_piece *piece)
{
    piece_list *pieces = context;
    struct path_piece *later = pieces->count ? &pieces->items[pieces->count - 1] : NULL;
    if (later && later->lane == piece->lane && later->time.from_ns == piece->time.to_ns)
        later->time.from_ns = piece->time.from_ns;
    else if (pieces->count < PATH_PIECES_MAX)
        *ARRAY_PUSH(*pieces) = *piece;
}

void put_path(struct buffer *out, struct store *store, struct time_range range)
{
    struct critical_path path;
    piece_list pieces = {0};
    critical_path_find(store, range, &path, keep_piece, &pieces);
    buffer_put_string(out, "{\"pieces\":[");
    for (size_t i = pieces.count; i-- > 0;) {
        const struct path_piece *piece = &pieces.items[i];
        buffer_printf(out, "[\"%" PRIu32 ".%" PRIu32 "\",%" PRId64 ",%" PRId64 "]%s", lane_track(piece->lane),
                      lane_depth(piece->lane), piece->time.from_ns, piece->time.to_ns, i ? "," : "");
    }
    buffer_put_char(out, ']');
    critical_path_put_json(out, store, &path, PATH_NAMES_SHOWN, 0);
    buffer_put_char(out, '}');
    critical_path_free(&path);
    free(pieces.items);
}

void answer_path(struct request *request)
{
    if (request_read_selection(request))
        put_path(&request->writer->text, request->store, request->selection.range);
}

struct gap_share {
    struct site_key key;
    int64_t ns;
};

struct gap_search {
    int64_t at_ns;
    struct time_range time;
    size_t count;
    struct gap_share shares[GAP_CAUSES_MAX];
};

static void add_to_gap(void *context, const struct blame *blame, struct time_range time)
{
    struct gap_search *gap = context;
    if (!cause_is_of_idling(blame->key.cause) || (time.from_ns != gap->time.to_ns && time.from_ns > gap->at_ns))
        return;
    if (time.from_ns != gap->time.to_ns) {
        gap->time.from_ns = time.from_ns;
        gap->count = 0;
    }
    gap->time.to_ns = time.to_ns;
    size_t i = 0;
    while (i < gap->count && memcmp(&gap->shares[i].key, &blame->key, sizeof blame->key) != 0)
        i++;
    if (i == gap->count && i < GAP_CAUSES_MAX)
        gap->shares[gap->count++] = (struct gap_share){blame->key};
    if (i < gap->count)
        gap->shares[i].ns += range_length(time);
}

/* As far from `at_ns` as holds enough events, and an operation of the device. */
static int64_t reach(struct store *store, uint32_t device, int64_t at_ns, bool forward)
{
    for (int64_t ns = 1000; ns < TIME_LIMIT_NS / 4; ns *= 2) {
        struct time_range range = {forward ? at_ns : MAX_OF(at_ns - ns, 0), forward ? at_ns + ns : at_ns};
        if (query_event_count(store, range) < AROUND_GAP_EVENTS)
            continue;
        struct span_cursor *work = span_cursor_new(store, range, KINDS_OPERATIONS);
        span_cursor_add_streams(work, device);
        bool has_work = span_cursor_next(work);
        span_cursor_free(work);
        if (has_work)
            return forward ? range.to_ns : range.from_ns;
    }
    return forward ? INT64_MAX : 0;
}

static int compare_shares(const void *a, const void *b)
{
    return COMPARE(((const struct gap_share *)b)->ns, ((const struct gap_share *)a)->ns);
}

void answer_gap(struct request *request)
{
    struct store *store = request->store;
    struct buffer *out = &request->writer->text, text = {0};
    uint32_t device = (uint32_t)request_number(request, "device", 0, (int64_t)store->catalog.devices.count - 1);
    struct gap_search gap = {request_number(request, "at", 0, TIME_LIMIT_NS / 2), {-1, -1}};
    if (error_is_set(&request->error))
        return;
    struct time_range range = {reach(store, device, gap.at_ns, false), reach(store, device, gap.at_ns, true)};
    struct explanation explanation;
    explain(store, &(struct explain_request){range, .totals_only = true, device + 1, add_to_gap, &gap},
            &explanation, &request->error);
    explanation_free(&explanation);
    if (gap.time.to_ns <= gap.at_ns) {
        buffer_put_string(out, "null");
        return;
    }
    sort_items(gap.shares, gap.count, sizeof *gap.shares, compare_shares);
    buffer_printf(out, "{\"start_ns\":%" PRId64 ",\"end_ns\":%" PRId64 ",\"causes\":[", gap.time.from_ns,
                  gap.time.to_ns);
    for (size_t i = 0; i < gap.count; i++) {
        buffer_printf(out, "%s{\"cause\":\"%s\"", i ? "," : "", cause_names[gap.shares[i].key.cause]);
        json_put_integer(out, "ns", gap.shares[i].ns, true);
        text.size = 0;
        describe_site(&text, store, &gap.shares[i].key, 0);
        json_put_string(out, "message", buffer_slice(&text));
        buffer_put_char(out, '}');
    }
    buffer_put_string(out, "]}");
    buffer_free(&text);
}
