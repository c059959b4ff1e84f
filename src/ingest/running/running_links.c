#include "ingest/running/running_links.h"

#include <stdlib.h>

#include "base/progress.h"
#include "ingest/linking-private.h"
#include "ingest/running/link_lanes.h"
#include "ingest/running/source_archive.h"

#define PASS_MAX_ENDS 65536
/* Of the budget, for each end of a pass: it is sorted, carried, and becomes a link on two sides. */
#define BYTES_PER_END 1024
/* More launches than this are not waiting in one process's queues. */
#define QUEUED_MAX 4096
/* Late links may cost this many times the writing of all. */
#define REWRITES_PER_BLOCK 4
#define REWRITES_MIN 1024

/* The ids of one scope that have the same highest bits. */
struct series {
    uint64_t done_end, ripe_end; /* the first id that is not */
    struct archived_series archived;
};

/* A series, during a pass. */
struct stretch {
    struct series *series;
    uint64_t space, prefix;
    uint64_t carried, latest_end, latest_work_end;
    bool has_work, is_of_launches;
};

enum fate {
    LINKED,
    CARRIED,
    SET_ASIDE,
};

struct running_links {
    size_t budget_bytes;
    struct sorter *ends, *carried, *set_aside;
    uint64_t carried_count;
    struct linking linking;
    struct link_lanes lanes[2];
    struct source_archive archive;
    struct dictionary places;
    ARRAY(struct series *) series;
    bool is_last, has_failed;
};

uint64_t running_links_pass_size(const struct running_links *links)
{
    return MIN_OF(links->budget_bytes / BYTES_PER_END, PASS_MAX_ENDS);
}

struct running_links *running_links_new(struct block_writer *writer, size_t budget_bytes, struct error *failure)
{
    struct running_links *links = xmalloc(sizeof *links);
    *links = (struct running_links){.budget_bytes = budget_bytes,
                                    .ends = sorter_new(budget_bytes / 2, failure),
                                    .carried = sorter_new(budget_bytes / 2, failure),
                                    .set_aside = sorter_new(budget_bytes / 2, failure),
                                    .linking.digest = launch_digest_new(budget_bytes / 8, failure),
                                    .archive = {.failure = failure, .fd = -1}};
    for (int side = LINK_FROM; side <= LINK_TO; side++) {
        links->linking.sides[side] = sorter_new(budget_bytes / 4, failure);
        links->lanes[side] = (struct link_lanes){
            .writer = writer, .side = (enum link_side)side, .waiting_max = 4 * running_links_pass_size(links)};
    }
    return links;
}

void running_links_free(struct running_links *links)
{
    if (!links)
        return;
    sorter_free(links->ends);
    sorter_free(links->carried);
    sorter_free(links->set_aside);
    launch_digest_free(links->linking.digest);
    for (int side = LINK_FROM; side <= LINK_TO; side++) {
        sorter_free(links->linking.sides[side]);
        link_lanes_free(&links->lanes[side]);
    }
    for (size_t i = 0; i < links->series.count; i++) {
        archived_series_free(&links->series.items[i]->archived);
        free(links->series.items[i]);
    }
    free(links->series.items);
    dictionary_free(&links->places);
    source_archive_free(&links->archive);
    free(links);
}

struct sorter *running_links_ends(struct running_links *links)
{
    return links->ends;
}

uint64_t running_links_fresh(const struct running_links *links)
{
    return sorter_count(links->ends) - links->carried_count;
}

static struct stretch begin_stretch(struct running_links *links, struct sort_key key)
{
    const uint64_t name[] = {key.major, key.middle >> ID_SERIES_SHIFT};
    uint32_t *place = dictionary_at(&links->places, KEY_OF(name));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)links->series.count;
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
        *ARRAY_PUSH(links->series) = xcalloc(1, sizeof(struct series));
    }
    return (struct stretch){.series = links->series.items[*place], .space = name[0], .prefix = name[1]};
}

/* Calls run ahead of their work, so launches ripen as their work comes. */
static void end_stretch(struct running_links *links, const struct stretch *stretch)
{
    struct series *series = stretch->series;
    if (!series)
        return;
    launch_digest_break(links->linking.digest);
    bool work_may_come =
        stretch->is_of_launches &&
        stretch->carried <= (stretch->has_work ? 4 * running_links_pass_size(links) : QUEUED_MAX);
    series->done_end = series->ripe_end;
    series->ripe_end = MAX_OF(series->ripe_end, work_may_come ? stretch->latest_work_end : stretch->latest_end);
}

static bool is_outer(const struct joined_end *source, const struct joined_end *other)
{
    return source->duration_ns != other->duration_ns
               ? source->duration_ns > other->duration_ns
               : lane_track(source->ref.lane) < lane_track(other->ref.lane);
}

/* `first` is the group's first end: its outermost source, if it has one. */
static enum fate begin_group(struct running_links *links, struct series *series,
                             const struct sorted_record *record, const struct joined_end *first)
{
    struct launch_digest *digest = links->linking.digest;
    uint64_t id = record->key.middle;
    if (id >= series->ripe_end && !links->is_last)
        return CARRIED;
    bool straggles = id < series->done_end;
    struct slice archived = straggles ? source_archive_find(&links->archive, &series->archived, id) : NO_SLICE;
    if (archived.size) {
        struct joined_end source = linking_unpack_end(archived);
        links->has_failed |= first->role == ROLE_SOURCE && is_outer(first, &source);
        launch_digest_begin_group(digest, record->key, GROUP_RESUMES);
        linking_take(&links->linking, &source);
        return LINKED;
    }
    if (first->role != ROLE_SOURCE && !links->is_last) {
        launch_digest_break(digest);
        return SET_ASIDE;
    }
    if (!links->is_last)
        source_archive_add(&links->archive, &series->archived, id, record->payload);
    launch_digest_begin_group(digest, record->key, straggles ? GROUP_STRAGGLES : GROUP_IN_TURN);
    return LINKED;
}

static void see_end(struct stretch *stretch, uint64_t id, const struct joined_end *end, enum fate fate)
{
    stretch->is_of_launches = end->type == LINK_LAUNCH;
    stretch->carried += fate == CARRIED;
    stretch->latest_end = id + 1;
    if (end->role == ROLE_TARGET && kind_is_operation(end->kind)) {
        stretch->has_work = true;
        stretch->latest_work_end = id + 1;
    }
}

static void link_ends(struct running_links *links, struct sorter *ends)
{
    struct stretch stretch = {0};
    struct sort_key group = {.major = UINT64_MAX};
    enum fate fate = LINKED;
    uint64_t done = 0;
    for (struct sorted_record record; sorter_next(ends, &record); group = record.key) {
        struct joined_end end = linking_unpack_end(record.payload);
        bool is_message = end.type == LINK_MESSAGE;
        if (record.key.major != group.major || record.key.middle != group.middle) {
            linking_end_group(&links->linking);
            if (!is_message && (!stretch.series || record.key.major != stretch.space ||
                                record.key.middle >> ID_SERIES_SHIFT != stretch.prefix)) {
                end_stretch(links, &stretch);
                stretch = begin_stretch(links, record.key);
            }
            fate = is_message ? LINKED : begin_group(links, stretch.series, &record, &end);
        }
        if (!is_message)
            see_end(&stretch, record.key.middle, &end, fate);
        if (fate == LINKED)
            linking_take(&links->linking, &end);
        else
            sorter_push(fate == CARRIED ? links->carried : links->set_aside, record.key, record.payload);
        if (links->is_last)
            progress_step("linking", done++, sorter_count(ends));
    }
    linking_end_group(&links->linking);
    end_stretch(links, &stretch);
}

static void write_links(struct running_links *links)
{
    for (int side = LINK_FROM; side <= LINK_TO; side++) {
        link_lanes_add(&links->lanes[side], links->linking.sides[side], links->is_last);
        sorter_clear(links->linking.sides[side]);
    }
}

bool running_links_pass(struct running_links *links)
{
    struct sorter *ends = links->ends;
    link_ends(links, ends);
    write_links(links);
    sorter_clear(ends);
    links->ends = links->carried;
    links->carried = ends;
    links->carried_count = sorter_count(links->ends);
    const struct link_lanes *from = &links->lanes[LINK_FROM];
    uint64_t blocks = from->written_blocks - from->rewritten_blocks;
    return !links->has_failed && links->archive.stragglers.size < links->budget_bytes / 8 &&
           from->rewritten_blocks < REWRITES_MIN + REWRITES_PER_BLOCK * blocks;
}

struct sorter *running_links_last_ends(struct running_links *links)
{
    for (struct sorted_record record; sorter_next(links->ends, &record);)
        sorter_push(links->set_aside, record.key, record.payload);
    sorter_free(links->ends);
    sorter_free(links->carried);
    links->ends = links->carried = NULL;
    return links->set_aside;
}

bool running_links_finish(struct running_links *links)
{
    links->is_last = true;
    link_ends(links, links->set_aside);
    write_links(links);
    return !links->has_failed;
}

bool running_links_report(struct running_links *links, struct missing_work *missing, note_list *notes)
{
    linking_add_notes(&links->linking, notes);
    return launch_digest_replay(links->linking.digest, missing);
}
