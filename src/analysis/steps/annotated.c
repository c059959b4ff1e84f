/* Regions whose names differ only in their numbers are a family: "step 1" and "step 2", or all of a server's
 * prefill and decode steps. One family on one track gives the steps. Nested loops, frames and other ranks offer
 * several, so they are ranked: by what their names promise, then by whether their thread launches GPU work, and
 * then by their time, which favours the outer loop and the slowest rank. No index takes part in that choice.
 *
 * The ranking reads the lanes' stored totals. Only lanes that hold the chosen family are read span by span. */
#include "analysis/steps/finding.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "model/roles.h"
#include "query/abandon.h"
#include "query/totals.h"

#define MEMO_SIZE 4096
#define FAMILY_BYTES 256 /* with its name, and its place in the dictionary */
/* Any region may be a loop's, by its arguments. This many names are read, and the longest families asked. */
#define PLAIN_NAMES_MAX 1000000
#define PLAIN_FAMILIES_ASKED 256
#define PARENTS_ASKED 16
/* Beside frames, steps must take this part of the frames' time, unless there is about one to a frame. */
#define FRAME_SHARE_DIVISOR 4

/* A family's spans on one track. */
struct share {
    uint32_t track;
    bool launches;
    uint64_t count;
    int64_t ns;
};

struct family {
    bool is_of_steps;
    enum step_promise promise;
    struct share latest, best;
    /* Where to look for one of its spans: */
    const struct lane *lane;
    int64_t from_ns;
    uint32_t name;
};

struct survey {
    struct trace_reader *reader;
    struct matcher *matcher;
    ARRAY(struct family) families;
    struct dictionary places;
    size_t plain_names;
    struct {
        uint32_t name, place;
        bool is_set;
    } memo[MEMO_SIZE];
    struct dictionary owners; /* for a source and a rank, its place in `work_ends` */
    ARRAY(int64_t) work_ends;

    /* Of the track that is being read: */
    const struct lane *lane;
    bool launches;
    ARRAY(uint32_t) present;

    uint32_t chosen;
    bool lane_has_chosen;
};

static uint32_t add_family(struct survey *survey, const struct span *span, bool is_plain)
{
    struct step_name name = vendors_step_name(reader_string(survey->reader, span->name));
    if (survey->matcher)
        name = (struct step_name){.family = NO_SLICE, .promise = PROMISE_STEP};
    size_t most = reader_memory(survey->reader) / 16 / FAMILY_BYTES;
    if (survey->chosen != NO_INDEX || survey->families.count >= (is_plain ? most : 2 * most))
        return dictionary_get(&survey->places, name.family);
    uint32_t *place = dictionary_at(&survey->places, name.family);
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)survey->families.count;
        *ARRAY_PUSH(survey->families) =
            (struct family){.is_of_steps = !is_plain,
                            .promise = span->kind == KIND_FRAME ? PROMISE_FRAME : name.promise,
                            .name = span->name};
    }
    return *place;
}

/* NO_INDEX for a span that cannot be a step. */
static uint32_t family_of(struct survey *survey, const struct span *span)
{
    bool is_plain = !survey->matcher && span->kind == KIND_REGION && span->role == ROLE_NONE;
    if (span->flags & (SPAN_UNFINISHED | SPAN_UNPLACED))
        return NO_INDEX;
    if (survey->matcher ? !matcher_accepts(survey->matcher, &(struct found_span){.span = *span})
                        : !is_plain && span->kind != KIND_FRAME && span->role != REGION_STEP)
        return NO_INDEX;
    size_t slot = span->name % MEMO_SIZE;
    if (!survey->memo[slot].is_set || survey->memo[slot].name != span->name) {
        if (is_plain && survey->chosen == NO_INDEX && ++survey->plain_names > PLAIN_NAMES_MAX)
            return NO_INDEX;
        survey->memo[slot].is_set = true;
        survey->memo[slot].name = span->name;
        survey->memo[slot].place = add_family(survey, span, is_plain);
    }
    return survey->memo[slot].place;
}

static void add_totals(void *context, const struct span_total *totals, size_t count, struct time_range time)
{
    struct survey *survey = context;
    for (const struct span_total *total = totals; total < totals + count; total++) {
        survey->launches |= role_issues_work(total->like.role);
        uint32_t place = total->ns ? family_of(survey, &total->like) : NO_INDEX;
        if (place == NO_INDEX)
            continue;
        struct family *family = &survey->families.items[place];
        if (!family->lane) {
            family->lane = survey->lane;
            family->from_ns = time.from_ns;
        }
        if (family->latest.count == 0)
            *ARRAY_PUSH(survey->present) = place;
        family->latest.count += total->count;
        family->latest.ns = saturating_add(family->latest.ns, total->ns);
    }
}

static int64_t *work_end_of(struct survey *survey, uint32_t source, int32_t rank)
{
    const int64_t owner[] = {source, rank};
    uint32_t *place = dictionary_at(&survey->owners, KEY_OF(owner));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)survey->work_ends.count;
        *ARRAY_PUSH(survey->work_ends) = 0;
    }
    return &survey->work_ends.items[*place];
}

/* When the GPU work of the track's rank ends. */
static int64_t work_end_ns(struct survey *survey, uint32_t track)
{
    const struct catalog *catalog = reader_catalog(survey->reader);
    struct lane_list lanes = reader_lanes(survey->reader);
    for (size_t i = survey->owners.count ? lanes.count : 0; i < lanes.count; i++) {
        const struct track *stream = &catalog->tracks.items[lane_track(lanes.items[i].key)];
        if (stream->type != TRACK_STREAM)
            continue;
        const struct device *device = &catalog->devices.items[stream->device];
        int64_t *end_ns = work_end_of(survey, device->source, device->rank);
        *end_ns = MAX_OF(*end_ns, lanes.items[i].end_ns);
    }
    const struct process *process = &catalog->processes.items[catalog->tracks.items[track].process];
    return *work_end_of(survey, process->source, process->rank);
}

static bool is_better(struct survey *survey, const struct share *a, const struct share *b)
{
    if (b->count == 0 || a->launches != b->launches)
        return b->count == 0 || a->launches;
    if (a->ns != b->ns)
        return a->ns > b->ns;
    return a->count != b->count ? a->count > b->count
                                : work_end_ns(survey, a->track) > work_end_ns(survey, b->track);
}

static void survey_track(struct survey *survey, uint32_t track)
{
    size_t count;
    const struct lane *lanes = reader_track_lanes(survey->reader, track, &count);
    survey->launches = false;
    survey->present.count = 0;
    for (size_t i = 0; i < count; i++) {
        survey->lane = &lanes[i];
        query_lane_totals(survey->reader, &lanes[i], ALL_TIME, add_totals, survey);
    }
    for (size_t i = 0; i < survey->present.count; i++) {
        struct family *family = &survey->families.items[survey->present.items[i]];
        family->latest.track = track;
        family->latest.launches = survey->launches;
        if (is_better(survey, &family->latest, &family->best))
            family->best = family->latest;
        family->latest = (struct share){0};
    }
}

static bool is_numbered_as_iteration(struct trace_reader *reader, const struct family *family)
{
    struct found_span found = {
        .ref = {family->lane->key, reader_lane_seek(reader, family->lane, family->from_ns)}};
    for (; reader_span(reader, found.ref, &found.span); found.ref.index++)
        if (found.span.name == family->name)
            return query_known_arg(reader, found.ref, KNOWN_ITERATION, &(struct arg){0});
    return false;
}

struct plain_family {
    int64_t ns;
    struct family *family;
};

static int compare_plain(const void *a, const void *b)
{
    return COMPARE(((const struct plain_family *)b)->ns, ((const struct plain_family *)a)->ns);
}

static void find_loops(struct survey *survey)
{
    ARRAY(struct plain_family) plain = {0};
    for (size_t i = 0; i < survey->families.count; i++) {
        struct family *family = &survey->families.items[i];
        if (!family->is_of_steps && family->lane)
            *ARRAY_PUSH(plain) = (struct plain_family){.ns = family->best.ns, .family = family};
    }
    sort_items(plain.items, plain.count, sizeof *plain.items, compare_plain);
    for (size_t i = 0; i < MIN_OF(plain.count, PLAIN_FAMILIES_ASKED); i++)
        plain.items[i].family->is_of_steps = is_numbered_as_iteration(survey->reader, plain.items[i].family);
    free(plain.items);
}

/* A game may have a region "step" for its physics, and its frames are still what repeats. */
static bool stands_beside_frames(const struct share *steps, const struct share *frames)
{
    return steps->ns >= frames->ns / FRAME_SHARE_DIVISOR ||
           (steps->count >= frames->count / 2 && steps->count / 2 <= frames->count);
}

static const struct family *choose_family(struct survey *survey)
{
    const struct family *best[PROMISE_COUNT] = {0}, *chosen = NULL;
    for (size_t i = 0; i < survey->families.count; i++) {
        const struct family *family = &survey->families.items[i];
        enum step_promise promise = family->promise;
        if (promise == PROMISE_IF_REPEATED)
            promise = family->best.count > 1 ? PROMISE_STEP : PROMISE_WEAK;
        if (family->is_of_steps && family->best.count &&
            (!best[promise] || is_better(survey, &family->best, &best[promise]->best)))
            best[promise] = family;
    }
    if (best[PROMISE_STEP] && best[PROMISE_FRAME] &&
        !stands_beside_frames(&best[PROMISE_STEP]->best, &best[PROMISE_FRAME]->best))
        best[PROMISE_STEP] = NULL;
    for (size_t promise = 0; promise < PROMISE_COUNT; promise++)
        chosen = best[promise] ? best[promise] : chosen;
    return chosen;
}

static void look_for_chosen(void *context, const struct span_total *totals, size_t count,
                            struct time_range time)
{
    (void)time;
    struct survey *survey = context;
    for (size_t i = 0; i < count && !survey->lane_has_chosen; i++)
        survey->lane_has_chosen = family_of(survey, &totals[i].like) == survey->chosen;
}

static struct span_cursor *open_chosen_lanes(struct survey *survey, uint32_t track)
{
    struct span_cursor *cursor = span_cursor_new(survey->reader, ALL_TIME, KINDS_SPANS);
    size_t count;
    const struct lane *lanes = reader_track_lanes(survey->reader, track, &count);
    for (size_t i = 0; i < count; i++) {
        survey->lane_has_chosen = false;
        query_lane_totals(survey->reader, &lanes[i], ALL_TIME, look_for_chosen, survey);
        if (survey->lane_has_chosen)
            span_cursor_add_lane(cursor, &lanes[i]);
    }
    return cursor;
}

/* By its own name, or by that of a region around it. */
static bool is_called_warm_up(struct trace_reader *reader, struct found_span found)
{
    for (size_t asked = 0; asked < PARENTS_ASKED; asked++) {
        if (found.span.role != REGION_PYTHON_FRAME &&
            vendors_is_warm_up(reader_string(reader, found.span.name)))
            return true;
        if (!query_parent(reader, &found, &found))
            break;
    }
    return false;
}

static size_t collect(struct survey *survey, struct step_quota *quota, struct steps *steps)
{
    struct span_cursor *cursor = open_chosen_lanes(survey, steps->track);
    size_t warm_up = 0;
    int64_t until_ns = 0;
    bool wants_more = true;
    for (const struct found_span *found; wants_more && (found = span_cursor_next_wanted(cursor));) {
        const struct span *span = &found->span;
        bool is_wanted = family_of(survey, span) == survey->chosen;
        if (!span_duration(span) || (!is_wanted && (!survey->matcher || span->role != REGION_STEP)))
            continue;
        struct step step = {.time = {span->start_ns, span->end_ns},
                            .host = {span->start_ns, span->end_ns},
                            .name = span->name,
                            .phase = vendors_step_name(reader_string(survey->reader, span->name)).phase,
                            .standing = is_wanted ? STEP_MEASURED : STEP_UNWANTED};
        /* A server's other steps stay, or their time would be added to the next that the user named. */
        if (!is_wanted && step.phase == PHASE_NONE)
            continue;
        if (span->start_ns < until_ns) {
            if (!is_wanted || steps->all.items[steps->all.count - 1].standing != STEP_UNWANTED)
                continue;
            warm_up = MIN_OF(warm_up, steps->all.count - 1);
            steps->all.count--;
        }
        warm_up += warm_up == steps->all.count && is_called_warm_up(survey->reader, *found);
        until_ns = span->end_ns;
        wants_more = steps_append(steps, quota, step);
    }
    span_cursor_free(cursor);
    /* With nothing after it, a warm-up is the run. */
    bool is_all = warm_up >= steps->all.count && !quota->lacks_end;
    return quota->lacks_start || is_all ? 0 : MIN_OF(warm_up, steps->all.count);
}

size_t steps_find_annotated(struct trace_reader *reader, struct matcher *matcher, struct step_quota *quota,
                            struct steps *steps)
{
    struct survey *survey = xcalloc(1, sizeof *survey);
    survey->reader = reader;
    survey->matcher = matcher;
    survey->chosen = NO_INDEX;
    const struct catalog *catalog = reader_catalog(reader);
    for (uint32_t track = 0; track < catalog->tracks.count; track++)
        if (catalog->tracks.items[track].type == TRACK_THREAD ||
            catalog->tracks.items[track].type == TRACK_ASYNC)
            survey_track(survey, track);
    find_loops(survey);
    const struct family *family = choose_family(survey);
    size_t warm_up = 0;
    if (family) {
        survey->chosen = (uint32_t)(family - survey->families.items);
        steps->track = family->best.track;
        warm_up = collect(survey, quota, steps);
    }
    free(survey->families.items);
    free(survey->present.items);
    free(survey->work_ends.items);
    dictionary_free(&survey->places);
    dictionary_free(&survey->owners);
    free(survey);
    return warm_up;
}
