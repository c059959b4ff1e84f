/* A matching operation gets shorter, and so does whatever a thread does within a matching region or call. The
 * graph is then replayed, and set against a replay with no change. The spans in question may be rare, so no
 * sample will do: a long run is replayed stretch by stretch, and the gains are added up. */
#include "analysis/replay/what_if.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/graph/stretches.h"
#include "analysis/replay/replay.h"
#include "analysis/why/lost_time.h"
#include "base/decimal.h"
#include "base/progress.h"
#include "query/abandon.h"
#include "query/selection.h"

#define SPEED_MIN 0.01

struct change {
    struct selection selection;
    struct matcher *matcher;
    double saved_share;
    uint64_t matches;
};

static bool read_question(const char *question, struct selection *selection, double *saved_share,
                          struct error *error)
{
    const char *equals = strrchr(question, '=');
    char *end = NULL;
    double speed = !equals ? 0 : strcmp(equals, "=gone") == 0 ? INFINITY : strtod(equals + 1, &end);
    if (!(speed >= SPEED_MIN) || (end && strcmp(end, "x") != 0))
        return error_set(error, ERROR_USAGE,
                         "--what-if %s: expected a name and a speed, as in gemm=2x or load=gone", question);
    *saved_share = 1 - 1 / speed;
    char *pattern = slice_dup((struct slice){question, (size_t)(equals - question)});
    bool ok = selection_set_name(selection, pattern, PATTERN_PLAIN, error) ||
              error_prefix(error, "--what-if %s", question);
    free(pattern);
    return ok;
}

bool what_if_check(const char *question, struct error *error)
{
    struct selection selection = {0};
    bool ok = read_question(question, &selection, &(double){0}, error);
    selection_free(&selection);
    return ok;
}

/* Here and on threads, a span that crosses into the next stretch is counted there. */
static void change_operations(struct replay *replay, struct change *change, bool is_last)
{
    const struct graph *graph = replay->graph;
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        if (!matcher_accepts(change->matcher, &graph->spans.items[i]))
            continue;
        change->matches += is_last || graph_span(graph, i)->end_ns <= graph->range.to_ns;
        replay_shorten(replay, graph->operations.items[i].work, change->saved_share);
    }
}

static void change_threads(struct replay *replay, struct change *change, bool is_last)
{
    const struct graph *graph = replay->graph;
    cut_list cuts = {0};
    struct span_cursor *cursor = query_tracks_of_type(graph->reader, TRACK_THREAD, graph->range);
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        if (found->span.kind == KIND_MARK || !matcher_accepts(change->matcher, found))
            continue;
        change->matches += is_last || found->span.end_ns <= graph->range.to_ns;
        *ARRAY_PUSH(cuts) = (struct cut){.group = found->span.track, .time = span_time(&found->span)};
    }
    span_cursor_free(cursor);
    replay_cut(replay, &cuts, change->saved_share, NULL);
    free(cuts.items);
}

/* A call that is gone waits for nothing. */
static void drop_waits(struct replay *replay, struct change *change)
{
    const struct graph *graph = replay->graph;
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        uint32_t span = graph->nodes.items[i].span;
        if (span != NO_INDEX && matcher_accepts(change->matcher, &graph->spans.items[span]))
            replay_drop_waits(replay, i);
    }
}

/* `end` is a node of a thread that ends the run, or NO_INDEX. */
static int64_t gain_in_stretch(const struct graph *graph, uint32_t end, struct change *changes,
                               const struct what_if *what_if, bool is_last)
{
    struct replay replay = replay_open(graph);
    finisher_list finishers = {0};
    finishers_add_operations(&finishers, graph, true);
    if (end != NO_INDEX)
        *ARRAY_PUSH(finishers) = (struct finisher){.by_ns = graph->range.to_ns, .node = end};
    if (finishers.count == 0)
        finishers_add_threads(&finishers, graph, false);
    int64_t before_ns, after_ns;
    replay_run(&replay);
    replay_finish_times(&replay, &finishers, &graph->range.to_ns, &before_ns, 1);
    for (struct change *change = changes; change < changes + what_if->questions.count; change++) {
        change_operations(&replay, change, is_last);
        change_threads(&replay, change, is_last);
        if (change->saved_share == 1)
            drop_waits(&replay, change);
    }
    replay_run(&replay);
    replay_finish_times(&replay, &finishers, &graph->range.to_ns, &after_ns, 1);
    if (what_if->listener)
        what_if->listener(what_if->context, &replay, what_if->length_ns - what_if->new_length_ns);
    free(finishers.items);
    replay_close(&replay);
    return before_ns - after_ns;
}

static void play(struct trace_reader *reader, struct host *host, const struct span *last,
                 struct graph_request request, struct change *changes, struct what_if *what_if)
{
    struct probe end = {.track = last->track, .time_ns = last->end_ns};
    struct time_range run = request.range;
    what_if->length_ns = what_if->new_length_ns = range_length(run);
    for (struct time_range rest = run; rest.from_ns < rest.to_ns && !reader_is_abandoned(reader);
         rest.from_ns = request.range.to_ns) {
        struct graph graph;
        request.range = stretch_at_start(reader, rest, stretch_events_max(reader));
        request.probes = &end;
        request.probe_count =
            request.range.to_ns == run.to_ns && span_is_call(last) && span_duration(last) == 0;
        graph_build(&graph, reader, host, &request);
        int64_t gain_ns = gain_in_stretch(&graph, request.probe_count ? end.node : NO_INDEX, changes, what_if,
                                          request.range.to_ns == run.to_ns);
        what_if->new_length_ns = MAX_OF(saturating_add(what_if->new_length_ns, -gain_ns), 0);
        graph_free(&graph);
        progress_report("replaying", (uint64_t)(request.range.to_ns - run.from_ns),
                        (uint64_t)range_length(run));
    }
}

bool what_if_play(struct trace_reader *reader, struct time_range range, int64_t pid, struct what_if *what_if,
                  struct error *error)
{
    size_t count = what_if->questions.count;
    struct change *changes = xcalloc(count, sizeof *changes);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        changes[i].selection.kinds = KINDS_SPANS;
        ok = ok && read_question(what_if->questions.items[i].text, &changes[i].selection,
                                 &changes[i].saved_share, error);
        changes[i].matcher = matcher_new(reader, &changes[i].selection);
    }
    struct found_span last;
    struct host *host = host_new(reader);
    if (ok && catalog_has_times(reader_catalog(reader)) && run_end(reader, host, range, &last))
        play(reader, host, &last.span,
             (struct graph_request){.range = {range.from_ns, last.span.end_ns}, .pid = pid}, changes, what_if);
    for (size_t i = 0; i < count; i++) {
        what_if->questions.items[i].matches = changes[i].matches;
        ok = ok && (changes[i].matches ||
                    error_set(error, ERROR_USAGE, "--what-if %s: nothing with a time has such a name",
                              what_if->questions.items[i].text));
        matcher_free(changes[i].matcher);
        selection_free(&changes[i].selection);
    }
    free(changes);
    host_free(host);
    return ok;
}

uint64_t what_if_describe(struct buffer *out, const struct what_if *what_if)
{
    uint64_t matches = 0;
    for (size_t i = 0; i < what_if->questions.count; i++) {
        buffer_printf(out, "%s%s", i ? " and " : "", what_if->questions.items[i].text);
        matches += what_if->questions.items[i].matches;
    }
    return matches;
}
