#include "view/rows.h"

#include <stdlib.h>

#include "base/dictionary.h"
#include "query/rows.h"
#include "query/scheduled.h"

/* Choosing whose idle time to explain takes a pass over all jobs, which each view would ask for anew. */
#define EXPLAINED_JOBS_MAX 200000

const char *const row_type_names[ROW_TYPE_COUNT] = {
    [ROW_HOST] = "host", [ROW_HEADING] = "heading", [ROW_TRACK] = "track", [ROW_OVERLAP] = "overlap"};

/* The tracks of one device or process: neighbours in the order of tracks. */
struct group {
    const uint32_t *tracks;
    size_t count;
    uint32_t host_place; /* hosts are in the order of their first tracks */
    bool only_ran;
};

struct planner {
    struct trace_reader *reader;
    const struct catalog *catalog;
    struct time_range range;
    enum row_choice choice;
    struct row_plan plan;
    ARRAY(struct group) groups;
};

uint32_t track_overlap_device(const struct catalog *catalog, const struct track *track)
{
    bool has_times = track->type == TRACK_STREAM && !catalog->devices.items[track->device].unplaced;
    return has_times ? track->device : NO_INDEX;
}

static const struct track *track_at(const struct planner *planner, uint32_t index)
{
    return &planner->catalog->tracks.items[index];
}

static void find_groups(struct planner *planner, const uint32_t *order)
{
    for (size_t i = 0; i < planner->catalog->tracks.count; i++) {
        const struct track *track = track_at(planner, order[i]);
        if (i == 0 || !tracks_share_group(track_at(planner, order[i - 1]), track))
            *ARRAY_PUSH(planner->groups) = (struct group){.tracks = &order[i], .only_ran = true};
        struct group *group = &planner->groups.items[planner->groups.count - 1];
        group->count++;
        group->only_ran &= track->type == TRACK_RUNNING || track->type == TRACK_EVENTS;
    }
}

/* Samples are evidence for other outputs, and make no row. */
static bool has_events(const struct planner *planner, uint32_t track)
{
    return track_at(planner, track)->type != TRACK_SAMPLES &&
           query_track_count(planner->reader, track, planner->range) > 0;
}

static bool is_extra(const struct planner *planner, const struct track *track)
{
    if (track->type == TRACK_DEVICE_SIDE || track->type == TRACK_ASYNC)
        return query_extent(planner->reader, 1U << TRACK_STREAM).to_ns > 0;
    return track->type == TRACK_COUNTER || track->type == TRACK_RUNNING || track->type == TRACK_EVENTS;
}

static bool is_shown(const struct planner *planner, uint32_t track)
{
    return has_events(planner, track) &&
           (planner->choice != ROWS_MAIN || !is_extra(planner, track_at(planner, track)));
}

/* Makes each group start with a track that is shown, and drops those that have none. */
static void trim_groups(struct planner *planner)
{
    size_t kept = 0;
    for (size_t i = 0; i < planner->groups.count; i++) {
        struct group group = planner->groups.items[i];
        for (; group.count && !is_shown(planner, *group.tracks); group.tracks++, group.count--)
            planner->plan.left_out += has_events(planner, *group.tracks);
        if (group.count)
            planner->groups.items[kept++] = group;
    }
    planner->groups.count = kept;
}

static const char *host_of(const struct planner *planner, const struct group *group)
{
    return track_host(planner->catalog, track_at(planner, *group->tracks));
}

/* A system has hundreds of processes that did nothing of note, so they go last. */
static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->host_place != b->host_place)
        return COMPARE(a->host_place, b->host_place);
    return a->only_ran != b->only_ran ? COMPARE(a->only_ran, b->only_ran) : COMPARE(a->tracks, b->tracks);
}

/* Returns the number of hosts. */
static size_t sort_by_host(struct planner *planner)
{
    struct dictionary places = {0};
    for (size_t i = 0; i < planner->groups.count; i++) {
        struct group *group = &planner->groups.items[i];
        uint32_t *place = dictionary_at(&places, slice_of(host_of(planner, group)));
        if (*place == DICTIONARY_ABSENT)
            *place = (uint32_t)places.count - 1;
        group->host_place = *place;
    }
    sort_items(planner->groups.items, planner->groups.count, sizeof(struct group), compare_groups);
    size_t hosts = places.count;
    dictionary_free(&places);
    return hosts;
}

static void add_row(struct planner *planner, enum row_type type, uint32_t track, char *label)
{
    bool is_on_request = type == ROW_TRACK && track_at(planner, track)->type == TRACK_EVENTS;
    *ARRAY_PUSH(planner->plan.rows) = (struct row){
        .type = type, .track = track, .device = NO_INDEX, .label = label, .is_on_request = is_on_request};
}

static void add_strip(struct planner *planner, uint32_t device, const char *label)
{
    if (device == NO_INDEX)
        return;
    *ARRAY_PUSH(planner->plan.rows) =
        (struct row){.type = ROW_OVERLAP, .track = NO_INDEX, .device = device, .label = xstrdup(label)};
}

static void add_overlap_row(struct planner *planner, uint32_t device)
{
    /* The page's strip shows more. */
    add_strip(planner, device, planner->choice == ROWS_FOR_PAGE ? "busy, or why idle" : "overlap");
}

/* Where there are streams, it is their idle time that is explained. */
static bool has_explained_rings(const struct planner *planner, uint32_t device)
{
    if (device == NO_INDEX || query_has_tracks(planner->reader, TRACK_STREAM))
        return false;
    struct track_set rings = reader_tracks(planner->reader, device, TRACK_RING);
    uint64_t jobs = 0;
    for (size_t i = 0; i < rings.count; i++)
        jobs += query_track_count(planner->reader, rings.tracks[i], ALL_TIME);
    return jobs > 0 && jobs <= EXPLAINED_JOBS_MAX;
}

/* Several processes can each have a "stream 7" on one device. */
static bool is_shared_device(const struct planner *planner, const struct group *group)
{
    const struct track *first = track_at(planner, group->tracks[0]);
    for (size_t i = 1; i < group->count; i++) {
        const struct track *track = track_at(planner, group->tracks[i]);
        if (track->process != first->process && strcmp(track->name, first->name) == 0)
            return true;
    }
    return false;
}

static void add_group(struct planner *planner, const struct group *group)
{
    const struct catalog *catalog = planner->catalog;
    struct buffer heading = {0};
    catalog_label_group(catalog, track_at(planner, *group->tracks), &heading);
    add_row(planner, ROW_HEADING, *group->tracks, xstrdup(buffer_string(&heading)));
    buffer_free(&heading);

    bool is_shared = is_shared_device(planner, group);
    uint32_t streams_device = NO_INDEX; /* if the last row was a stream */
    for (const uint32_t *index = group->tracks; index < group->tracks + group->count; index++) {
        const struct track *track = track_at(planner, *index);
        if (!is_shown(planner, *index)) {
            planner->plan.left_out += has_events(planner, *index);
            continue;
        }
        if (track->type != TRACK_STREAM)
            add_overlap_row(planner, streams_device);
        streams_device = track_overlap_device(catalog, track);
        add_row(planner, ROW_TRACK, *index,
                is_shared ? xprintf("%s (%s)", track->name, catalog->processes.items[track->process].pid)
                          : xstrdup(track->name));
    }
    add_overlap_row(planner, streams_device);
    uint32_t device = track_at(planner, *group->tracks)->device;
    if (planner->choice == ROWS_FOR_PAGE && has_explained_rings(planner, device))
        add_strip(planner, device, "why idle");
}

struct row_plan row_plan_make(struct trace_reader *reader, struct time_range range, enum row_choice choice)
{
    struct planner planner = {
        .reader = reader, .catalog = reader_catalog(reader), .range = range, .choice = choice};
    uint32_t *order = query_track_order(planner.catalog);
    find_groups(&planner, order);
    trim_groups(&planner);
    bool names_hosts = choice == ROWS_FOR_PAGE && sort_by_host(&planner) > 1;
    for (size_t i = 0; i < planner.groups.count; i++) {
        const struct group *group = &planner.groups.items[i];
        const char *host = host_of(&planner, group);
        if (names_hosts && (i == 0 || group[-1].host_place != group->host_place))
            add_row(&planner, ROW_HOST, *group->tracks, xstrdup(*host ? host : "unknown host"));
        add_group(&planner, group);
    }
    free(planner.groups.items);
    free(order);
    return planner.plan;
}

void row_plan_free(struct row_plan *plan)
{
    for (size_t i = 0; i < plan->rows.count; i++)
        free(plan->rows.items[i].label);
    free(plan->rows.items);
}
