/* What the page draws of a parallel run: arrows between ranks, and each rank against time. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "query/activity.h"
#include "query/bins.h"
#include "query/links.h"
#include "serve/request.h"

/* More would hide what lies under them. */
#define ARROWS_MAX 1000
#define SCANNED_SPANS_MAX 200000
#define HEAT_BINS_MAX 1024

static size_t put_arrows(struct buffer *out, struct store *store, const struct found_span *found,
                         struct time_range range, size_t count)
{
    struct span_links links = query_links(store, found->ref, ALL_TIME);
    for (struct found_link link; query_next_link(&links, &link);) {
        const struct found_span *from = link.side == LINK_FROM ? found : &link.other,
                                *to = link.side == LINK_FROM ? &link.other : found;
        /* One whose ends are both in view is met twice. */
        if (link.link.type != LINK_MESSAGE || (link.side == LINK_TO && span_in_range(&from->span, range)))
            continue;
        buffer_printf(out,
                      "%s[\"%" PRIu32 ".%" PRIu32 "\",%" PRId64 ",\"%" PRIu32 ".%" PRIu32 "\",%" PRId64 "]",
                      count++ ? "," : "", lane_track(from->ref.lane), lane_depth(from->ref.lane),
                      from->span.start_ns, lane_track(to->ref.lane), lane_depth(to->ref.lane), to->span.end_ns);
    }
    return count;
}

void answer_messages(struct request *request)
{
    if (!request_read_selection(request))
        return;
    struct buffer *out = &request->writer->text;
    struct time_range range = request->selection.range;
    struct span_cursor *cursor =
        span_cursor_new(request->store, range, KIND_BIT(KIND_MPI) | KIND_BIT(KIND_MARK));
    bool too_many = query_event_count(request->store, range) > SCANNED_SPANS_MAX;
    size_t count = 0;
    span_cursor_add_all(cursor);
    buffer_put_string(out, "{\"arrows\":[");
    for (const struct found_span *found; !too_many && (found = span_cursor_next(cursor));
         too_many = count > ARROWS_MAX)
        if (span_exchange(&found->span) == SPAN_SENDS || span_exchange(&found->span) == SPAN_RECEIVES)
            count = put_arrows(out, request->store, found, range, count);
    out->size = too_many ? strlen("{\"arrows\":[") : out->size;
    buffer_printf(out, "],\"too_many\":%s}", too_many ? "true" : "false");
    span_cursor_free(cursor);
}

/* For one track, its time in MPI; for one device, its busy time. */
void answer_heat(struct request *request)
{
    if (!request_read_selection(request))
        return;
    struct buffer *out = &request->writer->text;
    struct store *store = request->store;
    struct bin_row rows[ACTIVITY_COUNT] = {request_row(request, HEAT_BINS_MAX),
                                           request_row(request, HEAT_BINS_MAX)};
    buffer_put_string(out, "{\"shares\":[");
    struct slice names = slice_of(request_text(request, "tracks"));
    for (size_t count = 0; names.size && !error_is_set(&request->error); count++) {
        int64_t track;
        if (!integer_parse(slice_split(&names, ','), &track) ||
            (uint64_t)track >= store->catalog.tracks.count || count == LANES_MAX) {
            error_set(&request->error, ERROR_USAGE, "tracks must be at most %d of this trace's", LANES_MAX);
            break;
        }
        if (store->catalog.tracks.items[track].type == TRACK_STREAM)
            query_activity_bins(store, store->catalog.tracks.items[track].device, rows);
        else
            query_track_bins(store, (uint32_t)track, KIND_BIT(KIND_MPI), rows);
        put_shares(out, count ? ",[" : "[", rows);
        buffer_put_char(out, ']');
    }
    buffer_put_string(out, "]}");
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        free(rows[i].bins);
}
