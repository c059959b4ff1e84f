/* It listens to the replays that give the figures, so the picture and the figure cannot differ. */
#include "view/replayed.h"

#include <stdlib.h>

#include "analysis/why/explain.h"
#include "base/decimal.h"
#include "view/palette.h"

#define SPANS_MAX 200000
#define CUT_STEPS 32

static bool is_drawn(const struct graph *graph, const struct node *node)
{
    return graph->operations.count ? node->type == NODE_WORK
                                   : node->type == NODE_CODE || node->type == NODE_CALL;
}

static size_t count_drawn_before(const struct graph *graph, int64_t time_ns)
{
    size_t count = 0;
    for (size_t i = 0; i < graph->nodes.count; i++)
        count += graph->nodes.items[i].time.from_ns < time_ns && is_drawn(graph, &graph->nodes.items[i]);
    return count;
}

/* All rows are cut at one time of the trace, so that none seems to idle while the others go on. */
static int64_t time_with_room(const struct graph *graph, size_t room)
{
    if (count_drawn_before(graph, INT64_MAX) <= room)
        return INT64_MAX;
    struct time_range between = graph->range;
    for (int step = 0; step < CUT_STEPS; step++) {
        int64_t middle_ns = between.from_ns + range_length(between) / 2;
        *(count_drawn_before(graph, middle_ns) <= room ? &between.from_ns : &between.to_ns) = middle_ns;
    }
    return between.from_ns;
}

static struct replayed_row *row_of(struct replayed_run *run, uint32_t track, bool is_aside)
{
    uint32_t key[] = {track, is_aside};
    uint32_t *number = dictionary_at(&run->row_numbers, KEY_OF(key));
    if (*number == DICTIONARY_ABSENT) {
        *number = (uint32_t)run->rows.count;
        *ARRAY_PUSH(run->rows) = (struct replayed_row){.track = track, .is_aside = is_aside};
    }
    return &run->rows.items[*number];
}

static uint32_t label_of(struct replayed_run *run, uint32_t name)
{
    uint32_t *number = dictionary_at(&run->label_numbers, KEY_OF(name));
    if (*number == DICTIONARY_ABSENT) {
        *number = (uint32_t)run->labels.count;
        *ARRAY_PUSH(run->labels) = name;
    }
    return *number;
}

static void keep_stretch(void *context, const struct replay *replay, int64_t gained_ns)
{
    struct replayed_run *run = context;
    const struct graph *graph = replay->graph;
    if (run->drawn_until_ns != INT64_MAX)
        return;
    run->drawn_until_ns = time_with_room(graph, SPANS_MAX - run->span_count);
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = &graph->nodes.items[i];
        if (!is_drawn(graph, node) || node->time.from_ns >= run->drawn_until_ns || replay->length_ns[i] <= 0)
            continue;
        const struct span *span =
            node->type == NODE_CODE || node->span == NO_INDEX ? NULL : graph_span(graph, node->span);
        int64_t end_ns = saturating_add(
            node->type == NODE_WORK ? replay->done_ns[node->span] : replay->end_ns[i], -gained_ns);
        struct replayed_row *row = row_of(run, node->track, replay_is_aside(replay, i));
        *ARRAY_PUSH(row->spans) = (struct replayed_span){.time = {end_ns - replay->length_ns[i], end_ns},
                                                         .look = span ? look_of_span(span) : LOOK_REGION,
                                                         .label = label_of(run, span ? span->name : 0)};
        run->span_count++;
    }
}

bool replayed_what_if(struct trace_reader *reader, struct time_range range, struct what_if *what_if,
                      struct replayed_run *run, struct error *error)
{
    run->drawn_until_ns = INT64_MAX;
    what_if->listener = keep_stretch;
    what_if->context = run;
    bool ok = what_if_play(reader, range, explained_process(reader, range), what_if, error);
    run->time = (struct time_range){range.from_ns, range.from_ns + what_if->length_ns};
    run->saving_ns = what_if->length_ns - what_if->new_length_ns;
    return ok;
}

struct remedy_search {
    struct remedy wanted;
    struct replayed_run *run;
    size_t stretches;
};

static void keep_if_wanted(void *context, struct remedy remedy, const struct replay *replay)
{
    struct remedy_search *search = context;
    if (memcmp(&remedy, &search->wanted, sizeof remedy) == 0 && search->stretches++ == 0)
        keep_stretch(search->run, replay, 0);
}

static struct saving saving_of(const struct explanation *explanation, struct remedy wanted)
{
    for (size_t i = 0; i < explanation->findings.count; i++) {
        struct remedy remedy = finding_remedy(&explanation->findings.items[i], REMEDY_WHOLE);
        if (memcmp(&remedy, &wanted, sizeof remedy) == 0)
            return explanation->findings.items[i].saving;
    }
    return wanted.scope == REMEDY_ALL_RANKS ? explanation->all_ranks_on_time : (struct saving){0};
}

bool replayed_without(struct trace_reader *reader, struct time_range range, struct remedy remedy,
                      struct replayed_run *run, struct error *error)
{
    run->drawn_until_ns = INT64_MAX;
    struct remedy_search search = {.wanted = remedy, .run = run};
    struct explanation explanation;
    bool ok = explain(
        reader,
        &(struct explain_request){.range = range, .of_remedies = {.see = keep_if_wanted, .context = &search}},
        &explanation, error);
    struct saving saving = saving_of(&explanation, remedy);
    run->time = explanation.window;
    run->saving_ns = saving.ns;
    if (ok && explanation.replay.is_sampled)
        ok = error_set(error, ERROR_USAGE,
                       "savings here come from a sample, which cannot be drawn; mark a shorter range");
    else if (ok && !(saving.is_known && search.stretches))
        ok = error_set(error, ERROR_USAGE, "%s has no saving here", cause_names[remedy.cause]);
    explanation_free(&explanation);
    return ok;
}

void replayed_run_free(struct replayed_run *run)
{
    for (size_t i = 0; i < run->rows.count; i++)
        free(run->rows.items[i].spans.items);
    free(run->rows.items);
    free(run->labels.items);
    dictionary_free(&run->row_numbers);
    dictionary_free(&run->label_numbers);
}
