#include "view/rank_time.h"

#include <stdlib.h>

#include "base/dictionary.h"
#include "model/roles.h"
#include "query/abandon.h"
#include "query/coverage.h"
#include "query/rows.h"
#include "view/rows.h"

#define NOTICEABLE_SHARE 0.01
#define LARGE_SHARE 0.1

const char *const rank_part_names[RANK_PART_COUNT] = {
    [RANK_COMPUTING] = "computing", [RANK_COMMUNICATING] = "communicating", [RANK_IN_MPI] = "mpi",
    [RANK_IN_SETUP] = "setup",      [RANK_UNRECORDED] = "unrecorded",
};

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(((const struct rank *)a)->number, ((const struct rank *)b)->number);
}

rank_list ranks_list(struct trace_reader *reader)
{
    const struct catalog *catalog = reader_catalog(reader);
    rank_list ranks = {0};
    struct dictionary places = {0};
    for (uint32_t i = 0; i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[i];
        int32_t number = catalog->processes.items[track->process].rank;
        size_t lanes;
        reader_track_lanes(reader, i, &lanes);
        if (lanes == 0 || number == NO_RANK ||
            (track->type != TRACK_THREAD && track_overlap_device(catalog, track) == NO_INDEX))
            continue;
        uint32_t *place = dictionary_at(&places, KEY_OF(number));
        if (*place >= ranks.count) {
            *place = (uint32_t)ranks.count;
            *ARRAY_PUSH(ranks) = (struct rank){.number = number};
        }
        *ARRAY_PUSH(ranks.items[*place].tracks) = i;
    }
    dictionary_free(&places);
    sort_items(ranks.items, ranks.count, sizeof *ranks.items, compare_numbers);
    return ranks;
}

void rank_list_free(rank_list *ranks)
{
    for (size_t i = 0; i < ranks->count; i++)
        free(ranks->items[i].tracks.items);
    free(ranks->items);
}

struct pass {
    struct time_range range;
    rank_visitor *visit;
    void *context;
    int64_t now_ns;                    /* all before this has been given */
    int64_t until_ns[RANK_PART_COUNT]; /* how far what has started of each part reaches */
};

static void advance(struct pass *pass, int64_t to_ns)
{
    to_ns = MIN_OF(to_ns, pass->range.to_ns);
    for (enum rank_part part = 0; part < RANK_PART_COUNT; part++) {
        struct time_range time = {pass->now_ns, MIN_OF(pass->until_ns[part], to_ns)};
        if (part != RANK_UNRECORDED)
            time.from_ns = MAX_OF(time.from_ns, pass->until_ns[RANK_UNRECORDED]);
        if (part == RANK_COMMUNICATING)
            time.from_ns = MAX_OF(time.from_ns, pass->until_ns[RANK_COMPUTING]);
        if (time.from_ns < time.to_ns)
            pass->visit(pass->context, part, time);
    }
    pass->now_ns = MAX_OF(pass->now_ns, to_ns);
}

static void take(struct pass *pass, enum rank_part part, struct time_range time)
{
    advance(pass, time.from_ns);
    pass->until_ns[part] = MAX_OF(pass->until_ns[part], time.to_ns);
}

static enum rank_part part_of(const struct span *span)
{
    if (span->kind == KIND_MPI)
        return span->role == CALL_JOB_SETUP ? RANK_IN_SETUP : RANK_IN_MPI;
    return span->role == KERNEL_COLLECTIVE || span->role == KERNEL_COMMUNICATION ? RANK_COMMUNICATING
                                                                                 : RANK_COMPUTING;
}

static void add_holes(stretch_list *stretches, struct trace_reader *reader, uint32_t track,
                      struct time_range rest)
{
    uint32_t device = reader_catalog(reader)->tracks.items[track].device;
    if (device != NO_INDEX) {
        for (struct time_range stretch; query_next_unrecorded(reader, device, &rest, &stretch);)
            *ARRAY_PUSH(*stretches) = stretch;
        return;
    }
    for (const struct hole *hole; rest.from_ns < rest.to_ns && (hole = query_track_hole(reader, track, rest));
         rest.from_ns = hole->time.to_ns)
        *ARRAY_PUSH(*stretches) = hole->time;
}

/* In order of start; they may overlap. */
static stretch_list unrecorded_of(struct trace_reader *reader, const struct rank *rank, struct time_range range)
{
    stretch_list stretches = {0};
    int64_t first_ns = INT64_MAX, last_ns = 0;
    for (size_t i = 0, count; i < rank->tracks.count; i++) {
        const struct lane *lanes = reader_track_lanes(reader, rank->tracks.items[i], &count);
        for (const struct lane *lane = lanes; lane < lanes + count; lane++) {
            first_ns = MIN_OF(first_ns, lane->start_ns);
            last_ns = MAX_OF(last_ns, lane->end_ns);
        }
        add_holes(&stretches, reader, rank->tracks.items[i], range);
    }
    *ARRAY_PUSH(stretches) = (struct time_range){INT64_MIN, first_ns};
    *ARRAY_PUSH(stretches) = (struct time_range){last_ns, INT64_MAX};
    sort_items(stretches.items, stretches.count, sizeof *stretches.items, compare_range_starts);
    return stretches;
}

void rank_visit(struct trace_reader *reader, const struct rank *rank, struct time_range range,
                rank_visitor *visit, void *context)
{
    struct pass pass = {.range = range, .visit = visit, .context = context, .now_ns = range.from_ns};
    stretch_list unrecorded = unrecorded_of(reader, rank, range);
    size_t next = 0;
    struct span_cursor *cursor = span_cursor_new(reader, range, KINDS_OPERATIONS | KIND_BIT(KIND_MPI));
    for (size_t i = 0; i < rank->tracks.count && !reader_is_abandoned(reader); i++)
        span_cursor_add_track(cursor, rank->tracks.items[i]);
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        for (; next < unrecorded.count && unrecorded.items[next].from_ns <= found->span.start_ns; next++)
            take(&pass, RANK_UNRECORDED, unrecorded.items[next]);
        take(&pass, part_of(&found->span), (struct time_range){found->span.start_ns, found->span.end_ns});
    }
    for (; next < unrecorded.count; next++)
        take(&pass, RANK_UNRECORDED, unrecorded.items[next]);
    advance(&pass, range.to_ns);
    span_cursor_free(cursor);
    free(unrecorded.items);
}

static void add_time(void *context, enum rank_part part, struct time_range time)
{
    ((struct rank_time *)context)->ns[part] += time.to_ns - time.from_ns;
}

struct rank_time rank_time_of(struct trace_reader *reader, const struct rank *rank, struct time_range range)
{
    struct rank_time time = {0};
    rank_visit(reader, rank, range, add_time, &time);
    /* A device or another thread may work while one thread joins the job; no part is more than the whole. */
    time.present_ns = range.to_ns - range.from_ns - time.ns[RANK_UNRECORDED] - time.ns[RANK_IN_SETUP];
    time.present_ns = MAX_OF(time.present_ns, time.ns[RANK_COMPUTING] + time.ns[RANK_COMMUNICATING]);
    time.present_ns = MAX_OF(time.present_ns, time.ns[RANK_IN_MPI]);
    return time;
}

bool least_waiting_find(const struct rank_time *times, size_t count, enum rank_part part,
                        struct least_waiting *least)
{
    double all_shares = 0;
    size_t present = 0;
    *least = (struct least_waiting){0};
    for (size_t i = 0; i < count; i++) {
        if (times[i].present_ns == 0)
            continue;
        double share = (double)times[i].ns[part] / (double)times[i].present_ns;
        all_shares += share;
        if (present++ == 0 || share < least->share)
            *least = (struct least_waiting){.place = i, .share = share};
    }
    if (present < 2 || all_shares == 0)
        return false;
    least->others_share = (all_shares - least->share) / (double)(present - 1);
    double lead = least->others_share - least->share;
    least->stands_out = lead >= LARGE_SHARE || (lead >= NOTICEABLE_SHARE && lead > least->share);
    return true;
}
