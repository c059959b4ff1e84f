/* What the page needs once: the trace's rows, extent, colours and notes. */
#include <stdlib.h>

#include "analysis/totals/focus.h"
#include "import/inputs.h"
#include "query/rows.h"
#include "serve/answers.h"
#include "serve/going_run.h"
#include "view/idle_threads.h"
#include "view/palette.h"
#include "view/rows.h"

static void write_track(struct json_writer *json, struct trace_reader *reader, uint32_t id, bool starts_group)
{
    const struct catalog *catalog = reader_catalog(reader);
    const struct track *track = &catalog->tracks.items[id];
    uint32_t device = track_overlap_device(catalog, track);
    int32_t rank = catalog->processes.items[track->process].rank;
    bool is_vblank = track->type == TRACK_DISPLAY && track->tid[0];
    json_begin_object(json, NULL);
    json_write_integer(json, "id", id);
    json_write_string(json, "type", track_type_names[track->type]);
    json_write_string(json, "name", track->name);
    json_write_integer_if(json, "overlap_device", device, device != NO_INDEX);
    json_write_integer_if(json, "vblanks", (int64_t)(is_vblank ? query_track_count(reader, id, ALL_TIME) : 0),
                          is_vblank);
    json_write_integer_if(json, "rank", rank, rank != NO_RANK);
    json_write_integer_if(json, "device", track->device, track->device != NO_INDEX);
    json_write_integer(json, "source", catalog->processes.items[track->process].source);
    json_write_string(json, "unit", track->unit);
    if (starts_group) {
        struct buffer label = {0};
        catalog_label_group(catalog, track, &label);
        json_write_text(json, "group", buffer_slice(&label));
        json_write_string(json, "host", track_host(catalog, track));
        buffer_free(&label);
    }
    size_t count;
    const struct lane *lanes = reader_track_lanes(reader, id, &count);
    json_begin_array(json, "depths");
    for (size_t i = 0; i < count; i++)
        json_write_integer(json, NULL, lane_depth(lanes[i].key));
    json_end(json);
    json_end(json);
}

static void write_tracks(struct json_writer *json, struct trace_reader *reader)
{
    const struct catalog *catalog = reader_catalog(reader);
    uint32_t *order = query_track_order(catalog);
    const struct track *previous = NULL;
    json_begin_array(json, "tracks");
    for (size_t i = 0, lanes; i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[order[i]];
        reader_track_lanes(reader, order[i], &lanes);
        if (lanes == 0)
            continue;
        write_track(json, reader, order[i], !previous || !tracks_share_group(previous, track));
        previous = track;
    }
    json_end(json);
    free(order);
}

static void write_rows(struct json_writer *json, struct trace_reader *reader)
{
    struct row_plan plan = row_plan_make(reader, ALL_TIME, ROWS_FOR_PAGE);
    json_begin_array(json, "rows");
    for (size_t i = 0; i < plan.rows.count; i++) {
        const struct row *row = &plan.rows.items[i];
        json_begin_object(json, NULL);
        json_write_string(json, "type", row_type_names[row->type]);
        json_write_integer(json, "id", row->type == ROW_OVERLAP ? row->device : row->track);
        json_write_string(json, "label", row->label);
        json_write_boolean(json, "on_request", row->is_on_request);
        json_end(json);
    }
    json_end(json);
    row_plan_free(&plan);
}

/* Frees them. */
static void write_track_list(struct json_writer *json, const char *key, track_list tracks)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < tracks.count; i++)
        json_write_integer(json, NULL, tracks.items[i]);
    json_end(json);
    free(tracks.items);
}

static void write_looks(struct json_writer *json)
{
    json_begin_array(json, "looks");
    for (int look = 0; look < LOOK_OWNER; look++) {
        json_begin_object(json, NULL);
        json_write_string(json, "meaning", looks[look].meaning);
        json_write_string(json, "fill", looks[look].fill);
        json_write_string(json, "dark_fill", looks[look].dark_fill);
        json_write_string(json, "text", looks[look].text_fill);
        json_end(json);
    }
    json_end(json);
}

/* A run goes by the name that was given to -o, unless the user has named its recording. */
static struct slice title_of(const struct trace_reader *reader)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct slice name = slice_of(catalog->sources.count ? basename(catalog->sources.items[0].name) : "");
    if (slice_ends_with(name, RECORDING_SUFFIX) &&
        !slice_ends_with(slice_of(reader_trace_name(reader)), RECORDING_SUFFIX))
        name.size -= strlen(RECORDING_SUFFIX);
    return name;
}

void write_outline(struct json_writer *json, const char *key, struct trace_reader *reader,
                   struct time_range first_view, const struct going_run *run, bool is_comparison)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct time_range view = first_view;
    int64_t end_ns = focus_whole(reader).to_ns;
    view.to_ns = MIN_OF(view.to_ns, end_ns);
    if (view.from_ns >= view.to_ns)
        view = focus_on_gpu(reader).range;
    else
        view.from_ns = MAX_OF(view.from_ns - (view.to_ns - view.from_ns) / FOCUS_MARGIN_DIVISOR, 0);
    json_begin_object(json, key);
    json_write_origin(json, catalog);
    json_write_text(json, "name", title_of(reader));
    json_write_count(json, "files", catalog->sources.count);
    json_write_times(json, (struct time_range){0, end_ns}, 0, true);
    json_write_integer(json, "view_from_ns", view.from_ns);
    json_write_integer(json, "view_to_ns", view.to_ns);
    if (run)
        json_write_string(json, "run", run->is_followed ? "followed" : "going");
    json_write_boolean(json, "is_comparison", is_comparison);
    write_looks(json);
    write_owners(json, reader);
    json_write_boolean(json, "has_holes", catalog->holes.count > 0);
    write_tracks(json, reader);
    write_rows(json, reader);
    write_track_list(json, "heat_tracks", heat_tracks(reader));
    write_track_list(json, "idle_tracks", idle_threads(reader, view));
    json_write_notes(json, reader_notes(reader));
    json_end(json);
}

void answer_trace(struct request *request)
{
    write_outline(&(struct json_writer){.out = &request->writer->text}, NULL, request->reader,
                  request->first_view, request->going_run, request->comparison != NULL);
}
