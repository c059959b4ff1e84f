/* Without annotations, steps start at a kernel that comes back at a steady distance. In A B B C A B B C A,
 * kernel A returns every 4 and B at no steady distance, so each A starts a round.
 *
 * A model's layers repeat like that too, so rounds are steps only with more evidence: in most of them the host
 * waits for the GPU or gets a result from it, or else they are all that the program runs. The first kernels
 * decide that, and one pass over the device's kernels then cuts the steps. */
#include "analysis/steps/finding.h"

#include <stdlib.h>

#include "base/dictionary.h"
#include "model/roles.h"
#include "query/abandon.h"
#include "query/links.h"

#define PROBED_KERNELS 65536
#define PROBED_ROUNDS 32
#define PARENTS_ASKED 16
#define REPEATS_MIN 3
/* For rounds in which the host takes no part. */
#define BARE_REPEATS_MIN 8
#define MORE_THAN_ANY_LAYERS 256

struct recurrence {
    uint32_t name;
    bool communicates;
    size_t first, last, count, spacing, regular; /* `regular` spacings equalled the one before */
};

struct loop {
    struct trace_reader *reader;
    uint32_t device;
    struct recurrence anchor;
    bool has_strangers, has_strangers_inside; /* kernels that are not in every round */
};

static struct span_cursor *open_work(const struct loop *loop, struct time_range range, enum span_kind kind)
{
    struct span_cursor *work = span_cursor_new(loop->reader, range, KIND_BIT(kind));
    span_cursor_add_streams(work, loop->device);
    return work;
}

/* That of the lane with most operations, or NO_INDEX. */
static uint32_t busiest_device(const struct trace_reader *reader)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct lane_list lanes = reader_lanes(reader);
    const struct lane *best = NULL;
    for (const struct lane *lane = lanes.items; lane && lane < lanes.items + lanes.count; lane++) {
        const struct track *track = &catalog->tracks.items[lane_track(lane->key)];
        if (track->type != TRACK_STREAM || catalog->devices.items[track->device].unplaced)
            continue;
        if (!best || lane->count > best->count ||
            (lane->count == best->count && lane->end_ns - lane->start_ns > best->end_ns - best->start_ns))
            best = lane;
    }
    return best ? catalog->tracks.items[lane_track(best->key)].device : NO_INDEX;
}

/* Of the kernels that come back at a steady distance, the first with the longest one starts a round. */
static void choose_anchor(struct loop *loop)
{
    struct span_cursor *kernels = open_work(loop, ALL_TIME, KIND_KERNEL);
    ARRAY(struct recurrence) all = {0};
    struct dictionary places = {0};
    size_t seen = 0;
    for (const struct found_span *found; seen < PROBED_KERNELS && (found = span_cursor_next(kernels)); seen++) {
        uint32_t *place = dictionary_at(&places, KEY_OF(found->span.name));
        if (*place >= all.count) {
            *place = (uint32_t)all.count;
            *ARRAY_PUSH(all) = (struct recurrence){.name = found->span.name,
                                                   .communicates = span_exchange(&found->span),
                                                   .first = seen,
                                                   .last = seen};
        }
        struct recurrence *kernel = &all.items[*place];
        kernel->regular += kernel->count++ > 1 && seen - kernel->last == kernel->spacing;
        kernel->spacing = seen - kernel->last;
        kernel->last = seen;
    }
    struct recurrence *anchor = &loop->anchor;
    for (size_t i = 0; i < all.count; i++) {
        const struct recurrence *kernel = &all.items[i];
        if (kernel->count >= REPEATS_MIN && 3 * kernel->regular >= 2 * (kernel->count - 2) &&
            2 * (kernel->last - kernel->first) >= seen && kernel->spacing > anchor->spacing)
            *anchor = *kernel;
    }
    for (size_t i = 0; i < all.count; i++) {
        const struct recurrence *kernel = &all.items[i];
        bool is_stranger = kernel->count + 1 < anchor->count;
        loop->has_strangers |= is_stranger;
        loop->has_strangers_inside |=
            is_stranger && kernel->last > anchor->first && kernel->first < anchor->last;
    }
    free(all.items);
    dictionary_free(&places);
    span_cursor_free(kernels);
}

/* An upload is no evidence: a model that does not fit the GPU has one for each layer. */
static bool copies_to_host(const struct loop *loop, struct time_range round)
{
    struct span_cursor *copies = open_work(loop, round, KIND_COPY);
    const struct found_span *found;
    while ((found = span_cursor_next(copies)) && found->span.direction != DIRECTION_TO_HOST)
        continue;
    span_cursor_free(copies);
    return found != NULL;
}

static bool waits_between(struct trace_reader *reader, const struct span *first, const struct span *second)
{
    struct time_range between = {first->start_ns, MAX_OF(second->start_ns, first->end_ns)};
    struct span_cursor *calls = span_cursor_new(reader, between, KINDS_CALLS | KIND_BIT(KIND_SYNC));
    span_cursor_add_track(calls, first->track);
    const struct found_span *found;
    while ((found = span_cursor_next(calls)) && !role_waits_for_gpu(found->span.role) &&
           found->span.role != CALL_BLOCKING_COPY)
        continue;
    span_cursor_free(calls);
    return found != NULL;
}

/* Counts of the probed rounds. */
struct evidence {
    size_t rounds;
    size_t meeting_host;
    size_t inside_one;   /* with the next round, inside one graph, operator or module; or both run at once */
    size_t of_framework; /* launched by its operators */
};

static void weigh_round(const struct loop *loop, const struct found_span *start, const struct found_span *next,
                        struct evidence *evidence)
{
    struct trace_reader *reader = loop->reader;
    struct found_span call, next_call;
    bool has_calls = query_launcher(reader, start->ref, &call) && query_launcher(reader, next->ref, &next_call);
    bool is_inside = next->span.start_ns < start->span.start_ns + span_duration(&start->span) / 2;
    bool is_of_framework = false;
    evidence->rounds++;
    evidence->meeting_host +=
        copies_to_host(loop, (struct time_range){start->span.start_ns, next->span.start_ns}) ||
        (has_calls && waits_between(reader, &call.span, &next_call.span));
    is_inside |= has_calls && call.ref.lane == next_call.ref.lane && call.ref.index == next_call.ref.index;
    for (size_t asked = 0; has_calls && asked < PARENTS_ASKED && query_parent(reader, &call, &call); asked++)
        if (call.span.role == REGION_OPERATOR || call.span.role == REGION_OTHER_OPERATOR ||
            call.span.role == REGION_MODULE) {
            is_of_framework = true;
            is_inside |= call.span.end_ns >= next_call.span.end_ns;
        }
    evidence->inside_one += is_inside;
    evidence->of_framework += is_of_framework;
}

static bool rounds_are_steps(const struct loop *loop)
{
    struct span_cursor *kernels = open_work(loop, ALL_TIME, KIND_KERNEL);
    struct evidence evidence = {0};
    struct found_span start = {0};
    size_t anchors = 0, stride = loop->anchor.count / PROBED_ROUNDS + 1;
    for (const struct found_span *found; anchors < loop->anchor.count && (found = span_cursor_next(kernels));) {
        if (found->span.name != loop->anchor.name)
            continue;
        if (anchors && (anchors - 1) % stride == 0)
            weigh_round(loop, &start, found, &evidence);
        start = *found;
        anchors++;
    }
    span_cursor_free(kernels);
    if (2 * evidence.inside_one > evidence.rounds)
        return false;
    if (4 * evidence.meeting_host >= 3 * evidence.rounds)
        return true;
    const struct recurrence *anchor = &loop->anchor;
    if (evidence.of_framework || anchor->communicates)
        return false;
    bool is_exact = anchor->regular + 2 == anchor->count && !loop->has_strangers_inside;
    return (anchor->count >= MORE_THAN_ANY_LAYERS && is_exact) ||
           (anchor->count >= BARE_REPEATS_MIN && !loop->has_strangers);
}

static void cut_steps(const struct loop *loop, struct step_quota *quota, struct steps *steps)
{
    struct span_cursor *kernels = open_work(loop, ALL_TIME, KIND_KERNEL);
    struct step step = {.time = {-1, -1}, .name = loop->anchor.name};
    size_t in_step = 0;
    bool wants_more = true;
    for (const struct found_span *found; wants_more && (found = span_cursor_next_wanted(kernels));) {
        if (found->span.name == loop->anchor.name) {
            step.time.to_ns = found->span.start_ns;
            wants_more = step.time.from_ns < 0 || steps_append(steps, quota, step);
            step.time.from_ns = found->span.start_ns;
            in_step = 0;
        }
        if (++in_step <= loop->anchor.spacing)
            step.time.to_ns = MAX_OF(step.time.to_ns, found->span.end_ns);
    }
    /* The last has no next one to end it, so it ends with its kernels, if it has them all. */
    if (wants_more && in_step >= loop->anchor.spacing)
        steps_append(steps, quota, step);
    span_cursor_free(kernels);
}

void steps_find_repeating(struct trace_reader *reader, struct step_quota *quota, struct steps *steps)
{
    struct loop loop = {.reader = reader, .device = busiest_device(reader)};
    if (loop.device != NO_INDEX)
        choose_anchor(&loop);
    if (loop.anchor.count == 0)
        return;
    if (!rounds_are_steps(&loop)) {
        steps->reason = NO_STEPS_MAY_BE_LAYERS;
        return;
    }
    steps->by_kernels = true;
    steps->device = loop.device;
    cut_steps(&loop, quota, steps);
}
