/* A saving is the difference of two replays, one unchanged and one with a remedy applied, so that the replay's
 * own error cancels. Both are read at the end of start-up, of each step and of the stretch. A step's saving is
 * what the run gains during it, and the median of those leaves out a stall that happened once.
 *
 *   unchanged   steps end at 10, 20, 70, 80
 *   remedied                  8, 16, 24, 32      the steps save 2, 2, 42 and 2; the run saves 48
 */
#include "analysis/replay/savings.h"

#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/progress.h"
#include "query/abandon.h"

/* Over all replays of a stretch. Only a run with many late ranks comes to this. */
#define PLAYED_NODES_MAX 200000000

/* The moments at which a replay is read, beside the end of the stretch. */
struct readings {
    int64_t *times_ns; /* the start of the first step, and the end of each */
    size_t count;
    int64_t steady_ns;
};

struct timeline {
    int64_t *at_steps_ns;
    int64_t steady_ns, end_ns;
};

struct remedy_group {
    const struct piece *pieces;
    size_t count;
    double ns;
};

static const struct step *step_of(const struct savings *savings, const struct sample_stretch *sample,
                                  size_t index)
{
    return &savings->steps->all.items[sample->first_step + index];
}

void savings_open_stretch(struct savings *savings, struct host *host, const piece_list *pieces,
                          struct replayed_stretch *stretch)
{
    const struct sample_stretch *sample = stretch->sample;
    uint32_t thread = savings->steps->track;
    bool has_thread = sample->step_count && thread != NO_INDEX &&
                      reader_catalog(savings->reader)->tracks.items[thread].type == TRACK_THREAD;
    bool ends_with_step = sample->step_count &&
                          step_of(savings, sample, sample->step_count - 1)->time.to_ns == sample->time.to_ns;
    ARRAY(struct probe) probes = {0};
    for (size_t i = 0; has_thread && i < sample->step_count; i++)
        *ARRAY_PUSH(probes) =
            (struct probe){.track = thread, .time_ns = step_of(savings, sample, i)->host.to_ns};
    size_t step_probes = probes.count;
    /* A stretch that ends in a gap ends where the thread is that the device waits for. */
    for (size_t i = 0; !(ends_with_step && has_thread) && i < pieces->count; i++)
        if (pieces->items[i].time.to_ns == sample->time.to_ns && pieces->items[i].track != NO_INDEX)
            *ARRAY_PUSH(probes) =
                (struct probe){.track = pieces->items[i].track, .time_ns = sample->time.to_ns};
    struct graph_request request = {.range = {sample->time.from_ns - sample->lead_in_ns, sample->time.to_ns},
                                    .pid = savings->pid,
                                    .probes = probes.items,
                                    .probe_count = probes.count};
    graph_build(&stretch->graph, savings->reader, host, &request);
    stretch->finishers = (finisher_list){0};
    finishers_add_operations(&stretch->finishers, &stretch->graph, !ends_with_step);
    for (size_t i = 0; i < probes.count; i++)
        *ARRAY_PUSH(stretch->finishers) = (struct finisher){
            .by_ns = i < step_probes ? step_of(savings, sample, i)->time.to_ns : sample->time.to_ns,
            .node = probes.items[i].node};
    if (stretch->graph.operations.count == 0)
        finishers_add_threads(&stretch->finishers, &stretch->graph, stretch->finishers.count);
    finishers_sort(&stretch->finishers);
    free(probes.items);
}

/* Start-up ends with an annotated step, or else with a kernel's start; what leads up to that shows only in its
 * end. */
static int64_t steady_reading_ns(const struct savings *savings, const struct graph *graph)
{
    if (savings->steady_from_ns <= graph->range.from_ns)
        return -1;
    for (uint32_t i = 0; savings->steps->track == NO_INDEX && i < graph->operations.count; i++)
        if (graph_span(graph, i)->start_ns >= savings->steady_from_ns)
            return graph_span(graph, i)->end_ns;
    return savings->steady_from_ns;
}

static struct readings plan_readings(const struct savings *savings, const struct replayed_stretch *stretch)
{
    const struct sample_stretch *sample = stretch->sample;
    struct readings readings = {.times_ns = xcalloc(sample->step_count + 1, sizeof(int64_t)),
                                .count = sample->step_count ? sample->step_count + 1 : 0,
                                .steady_ns = steady_reading_ns(savings, &stretch->graph)};
    for (size_t i = 0; i < readings.count; i++)
        readings.times_ns[i] = i ? step_of(savings, sample, i - 1)->time.to_ns
                                 : step_own_time(step_of(savings, sample, 0)).from_ns;
    return readings;
}

static void play(struct replay *replay, const struct replayed_stretch *stretch, const struct readings *readings,
                 struct timeline *timeline)
{
    replay_run(replay);
    replay_finish_times(replay, &stretch->finishers, readings->times_ns, timeline->at_steps_ns,
                        readings->count);
    replay_finish_times(replay, &stretch->finishers, &readings->steady_ns, &timeline->steady_ns, 1);
    replay_finish_times(replay, &stretch->finishers, &stretch->sample->time.to_ns, &timeline->end_ns, 1);
}

static void note_unchanged(struct savings *savings, const struct replayed_stretch *stretch, int64_t end_ns)
{
    const struct graph *graph = &stretch->graph;
    uint32_t last = stretch->finishers.items[0].node;
    for (size_t i = 0; i < stretch->finishers.count; i++)
        if (graph->nodes.items[stretch->finishers.items[i].node].time.to_ns >
            graph->nodes.items[last].time.to_ns)
            last = stretch->finishers.items[i].node;
    int64_t real_end_ns = graph->nodes.items[last].time.to_ns;
    savings->real_ns += real_end_ns - graph->range.from_ns;
    savings->replayed_ns = saturating_add(savings->replayed_ns, end_ns - graph->range.from_ns);
    savings->off_ns = saturating_add(savings->off_ns, llabs(end_ns - real_end_ns));
    if (graph->operations.count || graph->meetings.count) /* else there is only the host to choose */
        path_shares_add(&savings->path, graph, last, savings->steady_from_ns, stretch->sample->weight);
}

static struct remedy_tally *tally_of(struct savings *savings, struct remedy remedy)
{
    uint32_t *place = dictionary_at(&savings->places, KEY_OF(remedy));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)savings->tallies.count;
        *ARRAY_PUSH(savings->tallies) = (struct remedy_tally){.remedy = remedy};
    }
    return &savings->tallies.items[*place];
}

static bool is_usual_step(const struct savings *savings, const struct sample_stretch *sample, size_t index)
{
    const struct step *step = step_of(savings, sample, index);
    return !sample->is_unusual && sample->first_step + index >= savings->steps->first_steady &&
           step->standing == STEP_MEASURED && step->phase == savings->steps->main_phase;
}

static void add_to_tally(struct savings *savings, struct remedy_tally *tally,
                         const struct sample_stretch *sample, const struct timeline *before,
                         const struct timeline *after)
{
    int64_t saved_ns = before->end_ns - after->end_ns;
    for (size_t i = 0; i < sample->step_count; i++) {
        int64_t ns = (before->at_steps_ns[i + 1] - after->at_steps_ns[i + 1]) -
                     (before->at_steps_ns[i] - after->at_steps_ns[i]);
        /* A frame that is ready sooner still waits for the display. */
        int64_t most_ns = MAX_OF(step_length(step_of(savings, sample, i)) - savings->frame_ns, 0);
        if (savings->frame_ns && ns > most_ns) {
            saved_ns -= ns - most_ns;
            ns = most_ns;
        }
        if (ns > 0 && is_usual_step(savings, sample, i))
            *ARRAY_PUSH(tally->step_ns) = ns;
    }
    saved_ns = MIN_OF(MAX_OF(saved_ns, 0), range_length(sample->time));
    tally->ns += sample->weight * (double)saved_ns;
    if (savings->steady_from_ns < sample->time.to_ns)
        tally->steady_ns +=
            sample->weight * (double)MAX_OF(saved_ns - MAX_OF(before->steady_ns - after->steady_ns, 0), 0);
}

static int compare_pieces(const void *a, const void *b)
{
    return memcmp(&((const struct piece *)a)->remedy, &((const struct piece *)b)->remedy,
                  sizeof(struct remedy));
}

static int compare_groups(const void *left, const void *right)
{
    const struct remedy_group *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->pieces, b->pieces);
}

static void play_remedies(struct savings *savings, piece_list *pieces, const struct replayed_stretch *stretch)
{
    ARRAY(struct remedy_group) groups = {0};
    sort_items(pieces->items, pieces->count, sizeof *pieces->items, compare_pieces);
    for (size_t i = 0; i < pieces->count; i++) {
        if (i == 0 || compare_pieces(&pieces->items[i - 1], &pieces->items[i]) != 0)
            *ARRAY_PUSH(groups) = (struct remedy_group){.pieces = &pieces->items[i]};
        groups.items[groups.count - 1].count++;
        groups.items[groups.count - 1].ns += (double)range_length(pieces->items[i].time);
    }
    sort_items(groups.items, groups.count, sizeof *groups.items, compare_groups);
    struct readings readings = plan_readings(savings, stretch);
    struct timeline before = {.at_steps_ns = xcalloc(readings.count, sizeof(int64_t))},
                    after = {.at_steps_ns = xcalloc(readings.count, sizeof(int64_t))};
    struct replay replay = replay_open(&stretch->graph);
    play(&replay, stretch, &readings, &before);
    note_unchanged(savings, stretch, before.end_ns);
    for (size_t i = 0; i < groups.count && !reader_is_abandoned(savings->reader); i++) {
        const struct remedy_group *group = &groups.items[i];
        struct remedy_tally *tally = tally_of(savings, group->pieces->remedy);
        if (tally->remedy.cause == CAUSE_LATE_RANK && tally->remedy.scope == REMEDY_WHOLE &&
            i * stretch->graph.nodes.count > PLAYED_NODES_MAX)
            tally->was_skipped = true;
        if (tally->was_skipped || !cause_has_remedy(tally->remedy.cause))
            continue;
        replay_reset(&replay);
        remedy_apply(&replay, group->pieces, group->count);
        play(&replay, stretch, &readings, &after);
        add_to_tally(savings, tally, stretch->sample, &before, &after);
        if (savings->listener.see)
            savings->listener.see(savings->listener.context, tally->remedy, &replay);
        progress_report("replaying", i, groups.count);
    }
    replay_close(&replay);
    free(before.at_steps_ns);
    free(after.at_steps_ns);
    free(readings.times_ns);
    free(groups.items);
}

void savings_close_stretch(struct savings *savings, piece_list *pieces, struct replayed_stretch *stretch)
{
    if (stretch->finishers.count)
        play_remedies(savings, pieces, stretch);
    for (size_t i = 0; i < stretch->sample->step_count; i++)
        savings->step_count += is_usual_step(savings, stretch->sample, i);
    free(stretch->finishers.items);
    graph_free(&stretch->graph);
}

static int compare_largest_first(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)b, *(const int64_t *)a);
}

struct saving savings_get(struct savings *savings, struct remedy remedy)
{
    uint32_t place = dictionary_get(&savings->places, KEY_OF(remedy));
    if (place == DICTIONARY_ABSENT || savings->tallies.items[place].was_skipped ||
        !cause_has_remedy(remedy.cause))
        return (struct saving){.is_known = false};
    struct remedy_tally *tally = &savings->tallies.items[place];
    struct saving saving = {.is_known = true, .ns = llround(tally->ns), .steady_ns = llround(tally->steady_ns)};
    sort_items(tally->step_ns.items, tally->step_ns.count, sizeof(int64_t), compare_largest_first);
    size_t middle = savings->step_count / 2, all_steps = steps_steady_count(savings->steps);
    if (savings->step_count == 0 && all_steps) /* they are too long for one graph */
        saving.per_step_ns = saving.steady_ns / (int64_t)all_steps;
    else if (middle < tally->step_ns.count)
        saving.per_step_ns = tally->step_ns.items[middle];
    saving.per_step_ns = MIN_OF(saving.per_step_ns, MIN_OF(saving.ns, savings->steps->median_ns));
    return saving;
}

void savings_free(struct savings *savings)
{
    for (size_t i = 0; i < savings->tallies.count; i++)
        free(savings->tallies.items[i].step_ns.items);
    free(savings->tallies.items);
    dictionary_free(&savings->places);
}
