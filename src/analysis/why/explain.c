/* First the steps say which window to cover. A pass over each device then gives its lost time exact causes, and
 * replays of the graph say what each of them is worth. */
#include "analysis/why/explain.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/frames/pace.h"
#include "analysis/totals/ring_shares.h"
#include "analysis/why/replayed_findings.h"
#include "analysis/why/start_up.h"
#include "base/decimal.h"
#include "query/abandon.h"
#include "query/rows.h"

#define SITE_BYTES 256 /* with its place in the dictionary */
#define TRACKS_OF_WORK (1U << TRACK_THREAD | 1U << TRACK_STREAM | 1U << TRACK_RING)

static bool track_is_of(const struct catalog *catalog, uint32_t index, int64_t pid)
{
    const struct track *track = &catalog->tracks.items[index];
    return leading_number(slice_of(catalog->processes.items[track->process].pid)) == pid ||
           leading_number(slice_of(track->tid)) == pid;
}

/* The process that has the steps, or else one that annotated its work, is the one that was recorded; among
 * equals, the one with most jobs. */
static void choose_process(struct trace_reader *reader, struct host *host, struct explanation *explanation)
{
    const struct catalog *catalog = reader_catalog(reader);
    uint32_t step_track = explanation->steps.track;
    struct ring_shares shares;
    ring_shares_compute(reader, ALL_TIME, &shares);
    explanation->pid = shares.all.count ? ANY_OWNER : UNKNOWN;
    uint64_t most_jobs = 0;
    for (size_t i = 0; i < shares.all.count; i++) {
        const struct ring_share *share = &shares.all.items[i];
        int64_t owner = share->tgid == UNKNOWN ? share->pid : share->tgid;
        uint32_t thread = host_thread_numbered(host, share->pid);
        bool has_spans = thread != NO_INDEX && catalog->tracks.items[thread].type == TRACK_THREAD;
        enum process_choice claim = step_track != NO_INDEX && track_is_of(catalog, step_track, owner)
                                        ? CHOSEN_FOR_STEPS
                                    : has_spans ? CHOSEN_FOR_ANNOTATIONS
                                                : CHOSEN_FOR_MOST_JOBS;
        if (share->pid != UNKNOWN &&
            (claim == explanation->chosen_for ? share->jobs > most_jobs : claim > explanation->chosen_for)) {
            most_jobs = share->jobs;
            explanation->chosen_for = claim;
            explanation->pid = owner;
        }
    }
    ring_shares_free(&shares);
}

int64_t explained_process(struct trace_reader *reader, struct time_range range)
{
    if (query_has_tracks(reader, TRACK_STREAM) || !query_has_tracks(reader, TRACK_RING))
        return UNKNOWN;
    struct explanation chosen = {.pid = UNKNOWN};
    struct host *host = host_new(reader);
    if (steps_find(reader, range, NULL, &chosen.steps, &(struct error){0}))
        choose_process(reader, host, &chosen);
    host_free(host);
    steps_free(&chosen.steps);
    return chosen.pid;
}

static bool is_still_wanted(const struct trace_reader *reader, struct error *error)
{
    return !reader_is_abandoned(reader) || error_set(error, ERROR_USAGE, "nobody waits for the explanation");
}

/* The range that was asked for, else the steps. Empty if there is neither. Steps that were only inferred from
 * kernels leave out the copies before the first and after the last, so they set no window. */
static struct time_range choose_window(struct trace_reader *reader, struct time_range range,
                                       const struct steps *steps)
{
    struct time_range whole = query_extent(reader, UINT32_MAX);
    if (range.from_ns > whole.from_ns || range.to_ns < whole.to_ns)
        return range_within(range, whole);
    if (steps->all.count == 0 || steps->by_kernels)
        return (struct time_range){0, 0};
    return (struct time_range){step_own_time(steps->all.items).from_ns,
                               steps->all.items[steps->all.count - 1].time.to_ns};
}

/* The part of a step with which a range begins is no start-up. */
static int64_t find_steady_start_ns(struct trace_reader *reader, struct time_range range,
                                    const struct steps *steps)
{
    if (steps->all.count == 0)
        return start_up_end_ns(reader);
    int64_t first_ns = step_own_time(&steps->all.items[steps->first_steady]).from_ns;
    if (steps->first_steady || range.from_ns <= query_extent(reader, UINT32_MAX).from_ns)
        return first_ns;
    int64_t start_up_ns = start_up_end_ns(reader);
    return MIN_OF(first_ns, start_up_ns);
}

static void explain_devices(const struct device_inquiry *inquiry, const struct explain_request *request,
                            struct explanation *explanation)
{
    const struct catalog *catalog = reader_catalog(inquiry->reader);
    uint32_t *order = query_device_order(catalog);
    for (size_t i = 0; i < catalog->devices.count && !reader_is_abandoned(inquiry->reader); i++) {
        struct device_causes causes = {.device = order[i], .pid = explanation->pid};
        if ((request->is_of_one_device && request->device != order[i]) || !device_explain(inquiry, &causes))
            continue;
        *ARRAY_PUSH(explanation->devices) = causes;
        explanation->api = api_for_advice(explanation->api, causes.api);
        for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
            explanation->cause_ns[cause] =
                saturating_add(explanation->cause_ns[cause], causes.window.cause_ns[cause]);
        if (!causes.unplaced)
            explanation->device_ns = saturating_add(explanation->device_ns, range_length(causes.window.time));
    }
    free(order);
}

static int compare_exchanges(const void *left, const void *right)
{
    const struct exchange_total *a = left, *b = right;
    return a->wait_ns != b->wait_ns ? COMPARE(b->wait_ns, a->wait_ns)
                                    : COMPARE(saturating_add(b->transfer_ns, b->unmatched_ns),
                                              saturating_add(a->transfer_ns, a->unmatched_ns));
}

static void keep_exchanges(const struct exchange_totals *totals, struct explanation *explanation)
{
    for (size_t i = 0; i < totals->all.count; i++) {
        *ARRAY_PUSH(explanation->exchanges) = totals->all.items[i];
        explanation->cause_ns[CAUSE_LATE_RANK] =
            saturating_add(explanation->cause_ns[CAUSE_LATE_RANK], totals->all.items[i].wait_ns);
    }
    sort_items(explanation->exchanges.items, explanation->exchanges.count, sizeof(struct exchange_total),
               compare_exchanges);
}

/* From the first operation of any device to the last; with none, the threads' time. */
static struct time_range time_of_work(struct trace_reader *reader, const struct explanation *explanation)
{
    if (explanation->devices.count == 0)
        return query_extent(reader, TRACKS_OF_WORK);
    struct time_range time = {INT64_MAX, 0};
    for (size_t i = 0; i < explanation->devices.count; i++) {
        const struct device_causes *device = &explanation->devices.items[i];
        if (!device->unplaced)
            time = (struct time_range){MIN_OF(time.from_ns, device->time.from_ns),
                                       MAX_OF(time.to_ns, device->time.to_ns)};
    }
    return time.from_ns < time.to_ns ? time : (struct time_range){0, 0};
}

/* Another process's frames, such as a compositor's, say nothing of the one that is explained. */
static struct pace find_own_pace(struct trace_reader *reader, struct time_range range, int64_t pid)
{
    struct pace pace = pace_find(reader, range);
    return pace.period_ns && (pid == UNKNOWN || track_is_of(reader_catalog(reader), pace.track, pid))
               ? pace
               : (struct pace){0};
}

static void make_findings(const struct device_inquiry *inquiry, const struct explain_request *request,
                          const struct pace *pace, struct explanation *explanation)
{
    struct trace_reader *reader = inquiry->reader;
    slow_steps_find(reader, &explanation->steps, explanation->pid == UNKNOWN ? 0 : explanation->pid,
                    &explanation->slow_steps);
    explanation->window = range_length(inquiry->window) > 0
                              ? inquiry->window
                              : range_within(time_of_work(reader, explanation), request->range);
    if (request->without_replay || range_length(explanation->window) == 0 ||
        !catalog_has_times(reader_catalog(reader)))
        explanation->findings = findings_of_ledger(reader_catalog(reader), inquiry->ledger);
    else
        findings_replay(inquiry, pace->track == explanation->steps.track ? pace->period_ns : 0,
                        request->of_remedies, explanation);
    if (reader_is_abandoned(reader))
        return;
    if (!request->without_replay && deadlock_find(reader, &explanation->deadlock) &&
        range_length(range_within(explanation->deadlock.time, request->range)) > 0)
        findings_add_deadlock(&explanation->findings, &explanation->deadlock);
    if (!request->without_replay && range_length(explanation->window) > 0)
        explanation->kernels = kernel_mix_of(reader, explanation->window);
    if (pace->is_paced) {
        explanation->bound = BOUND_DISPLAY;
        explanation->bound_share = (double)pace->frames / (double)MAX_OF(pace->frames + pace->missed, 1);
    }
}

bool explain(struct trace_reader *reader, const struct explain_request *request,
             struct explanation *explanation, struct error *error)
{
    assert(!request->is_of_one_device || request->device < reader_catalog(reader)->devices.count);
    *explanation = (struct explanation){.steps.track = NO_INDEX, .bound = BOUND_UNKNOWN};
    struct steps *steps = &explanation->steps;
    if (!request->totals_only && !(steps_find(reader, request->range, request->step_names, steps, error) &&
                                   is_still_wanted(reader, error)))
        return false;
    struct host *host = host_new(reader);
    explanation->pid = request->pid ? request->pid : UNKNOWN;
    if (request->pid)
        explanation->chosen_for = CHOSEN_BY_USER;
    else if (!query_has_tracks(reader, TRACK_STREAM))
        choose_process(reader, host, explanation);
    if (steps->track != NO_INDEX && !request->step_names && explanation->pid != UNKNOWN &&
        !track_is_of(reader_catalog(reader), steps->track, explanation->pid)) {
        steps_free(steps); /* they are another process's */
        *steps = (struct steps){.track = NO_INDEX, .device = NO_INDEX};
    }
    if (!request->totals_only)
        explanation->steady_from_ns = find_steady_start_ns(reader, request->range, steps);
    struct ledger ledger = {.most_sites = reader_memory(reader) / 8 / SITE_BYTES,
                            .steady_from_ns = explanation->steady_from_ns,
                            .listener = request->listener,
                            .context = request->context};
    struct exchange_totals exchanges = {.reader = reader, .range = request->range};
    struct device_inquiry inquiry = {.reader = reader,
                                     .host = host,
                                     .ledger = &ledger,
                                     .exchanges = &exchanges,
                                     .range = request->range,
                                     .step_thread = steps->track};
    if (!request->totals_only)
        inquiry.window = choose_window(reader, request->range, steps);
    else if (request->range_is_window)
        inquiry.window = request->range;
    struct pace pace =
        request->totals_only ? (struct pace){0} : find_own_pace(reader, request->range, explanation->pid);
    ledger.is_paced = pace.is_paced;
    explain_devices(&inquiry, request, explanation);
    if (!request->is_of_one_device)
        exchange_totals_add_mpi(&exchanges);
    keep_exchanges(&exchanges, explanation);
    if (!request->totals_only && !reader_is_abandoned(reader))
        make_findings(&inquiry, request, &pace, explanation);
    exchange_totals_free(&exchanges);
    ledger_free(&ledger);
    host_free(host);
    if (!is_still_wanted(reader, error))
        return false;
    return !request->pid || request->totals_only || explanation->devices.count ||
           error_set(error, ERROR_USAGE,
                     "--pid %" PRId64 ": it has no GPU jobs here; gpuline jobs lists who has", request->pid);
}

void explanation_free(struct explanation *explanation)
{
    slow_steps_free(&explanation->slow_steps);
    throttling_free(&explanation->throttling);
    deadlock_free(&explanation->deadlock);
    free(explanation->devices.items);
    finding_list_free(&explanation->findings);
    free(explanation->exchanges.items);
    steps_free(&explanation->steps);
}
