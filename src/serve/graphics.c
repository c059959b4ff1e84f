/* What the page needs for a system trace: its processes' colours, its holes, and what could mark a frame. */
#include "query/scheduled.h"
#include "serve/answers.h"
#include "view/palette.h"
#include "view/recurring.h"

#define MARKERS_MAX 50
#define MARKER_COUNT_MIN 2

void write_owners(struct json_writer *json, struct trace_reader *reader)
{
    /* If the names cannot be added up, jobs are drawn all the same, in one colour. */
    struct error ignored = {0};
    struct name_ranking owners = {0};
    if (query_has_tracks(reader, TRACK_RING))
        owners = ring_owners(reader, LOOK_COUNT - LOOK_OWNER, &ignored);
    json_begin_array(json, "owners");
    for (size_t i = 0; i < owners.top.count; i++) {
        json_begin_object(json, NULL);
        json_write_string(json, "name", owners.top.items[i].name);
        json_write_string(json, "fill", looks[LOOK_OWNER + i].fill);
        json_write_string(json, "dark_fill", looks[LOOK_OWNER + i].dark_fill);
        json_end(json);
    }
    json_end(json);
    name_ranking_free(&owners);
}

static void write_markers(struct json_writer *json, struct request *request, const char *key,
                          enum span_kind kind)
{
    struct name_ranking markers = frame_markers(request->reader, kind, MARKERS_MAX, &request->error);
    json_begin_array(json, key);
    for (size_t i = 0; i < markers.top.count; i++) {
        if (markers.top.items[i].count < MARKER_COUNT_MIN)
            continue;
        json_begin_object(json, NULL);
        json_write_string(json, "name", markers.top.items[i].name);
        json_write_count(json, "count", markers.top.items[i].count);
        json_end(json);
    }
    json_end(json);
    name_ranking_free(&markers);
}

void answer_frame_markers(struct request *request)
{
    struct json_writer json = request_begin_answer(request);
    write_markers(&json, request, "marks", KIND_MARK);
    write_markers(&json, request, "regions", KIND_REGION);
    json_end(&json);
}

void answer_holes(struct request *request)
{
    static const char *const scopes[HOLE_SCOPE_COUNT] = {
        [HOLE_IN_TRACK] = "track", [HOLE_IN_DEVICE] = "device", [HOLE_IN_SOURCE] = "source"};
    static const char *const causes[HOLE_CAUSE_COUNT] = {
        [HOLE_CAUSE_UNKNOWN] = "The trace does not say why.",
        [HOLE_DROPPED] = "A buffer was full, and events were dropped.",
        [HOLE_OVERWRITTEN] = "A buffer wrapped, and events were overwritten.",
        [HOLE_NOT_RECORDED] = "Recording had not begun, had ended, or was paused.",
        [HOLE_LOST_WORK] = "Launches have no record of their work."};
    const struct catalog *catalog = reader_catalog(request->reader);
    struct json_writer json = request_begin_answer(request);
    json_begin_array(&json, "holes");
    for (size_t i = 0; i < catalog->holes.count; i++) {
        const struct hole *hole = &catalog->holes.items[i];
        if (hole->cause == HOLE_EARLIER_CALLS) /* nothing is missing from the device's rows */
            continue;
        json_begin_object(&json, NULL);
        json_write_string(&json, "scope", scopes[hole->scope]);
        json_write_integer(&json, "id", hole->index);
        json_write_integer(&json, "start_ns", hole->time.from_ns);
        json_write_integer_if(&json, "end_ns", hole->time.to_ns, hole->time.to_ns < TIME_LIMIT_NS);
        json_write_string(&json, "message", causes[hole->cause]);
        json_end(&json);
    }
    json_end(&json);
    json_end(&json);
}
