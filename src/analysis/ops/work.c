/* A sample cuts each device's time into equal strata. In each it visits one run of neighbouring operations, so
 * that few blocks are read and operators stay whole, and scales them to the stratum's stored total:
 *
 *     strata    |  40 ms        |  10 ms        |
 *     visited      [2 ms]                [2 ms]        weights 20 and 5
 *
 * The runs start at different places in their strata, so that they do not keep time with the program's steps.
 */
#include "analysis/ops/work.h"

#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "query/abandon.h"
#include "query/spans.h"
#include "query/totals.h"

#define STRATA_MAX 64
#define RUN_OPERATIONS_MIN 4096
#define GOLDEN_RATIO 0.6180339887
/* An operator's kernels lie close together, so this many on each side of an edge tell which calls it cuts. */
#define EDGE_OPERATIONS 32
#define LEADING_OPERATIONS 8 /* of one name, at the start of a call */
#define CALLS_REMEMBERED 32768
#define CALL_BYTES 64 /* in a dictionary */
/* A longer region can have more than CALLS_REMEMBERED others between two of its kernels. */
#define LONG_CALL_NS 10000000

/* An operator that its kernels name themselves has no span to tell its calls apart. Neighbours on a stream that
 * name the same one are one call, until the first of them comes again: "a a b a a b" is two, and so is "a a".
 */
struct named_call {
    uint32_t operator_name, module_name, first_name;
    bool has_others; /* than those of the first name */
    uint64_t number; /* of its first operation */
};

struct work_walk {
    struct trace_reader *reader;
    const struct work_request *request;
    struct origins *origins;
    struct work_totals totals;
    struct dictionary recent_calls, older_calls, long_calls, cut_calls;
    struct named_call *named_calls; /* the latest, by track */
};

struct call_key {
    uint64_t number, graph_launch;
    uint32_t name, topic;
};

static struct call_key call_key(const struct work *work, uint32_t topic)
{
    const struct origin *origin = &work->origin;
    struct trace_reader *reader = work->walk->reader;
    struct span_ref ref = origin->region.span.name ? origin->region.ref
                          : origin->has_launch     ? origin->launch.ref
                                                   : work->operation->ref;
    return (struct call_key){.number = reader_span_number(reader, ref),
                             .graph_launch =
                                 origin->has_capture ? reader_span_number(reader, origin->launch.ref) + 1 : 0,
                             .name = origin->operator_name,
                             .topic = topic};
}

static bool add_if_new(struct dictionary *calls, const struct call_key *key)
{
    uint32_t *place = dictionary_at(calls, KEY_OF(*key));
    bool is_new = *place == DICTIONARY_ABSENT;
    *place = 0;
    return is_new;
}

static bool names_its_operator(const struct work *work)
{
    return work->origin.operator_name && !work->origin.region.span.name;
}

/* Whether its like are soon followed by other work of the same operator, as fills are by their kernel. */
static bool leads_to_others(const struct work *work)
{
    struct trace_reader *reader = work->walk->reader;
    const struct span *own = &work->operation->span;
    struct found_span next = {0}, found;
    size_t count;
    /* Operations that overlap by a few nanoseconds lie in different lanes. */
    const struct lane *lanes = reader_track_lanes(reader, lane_track(work->operation->ref.lane), &count);
    for (size_t i = 0; i < count; i++) {
        found.ref = (struct span_ref){lanes[i].key, reader_lane_seek(reader, &lanes[i], own->start_ns)};
        uint64_t end = MIN_OF(lanes[i].count, found.ref.index + LEADING_OPERATIONS);
        for (; found.ref.index < end && reader_span(reader, found.ref, &found.span); found.ref.index++)
            if (found.span.name != own->name && found.span.start_ns > own->start_ns &&
                (!next.span.name || found.span.start_ns < next.span.start_ns))
                next = found;
    }
    struct arg name;
    return next.span.name && query_known_arg(reader, next.ref, KNOWN_OPERATOR, &name) &&
           name.type == ARG_TEXT && name.value == work->origin.operator_name;
}

static void follow_named_call(const struct work *work)
{
    const struct origin *origin = &work->origin;
    const struct found_span *operation = work->operation;
    struct named_call *call = &work->walk->named_calls[lane_track(operation->ref.lane)];
    if (!names_its_operator(work))
        *call = (struct named_call){0};
    else if (call->operator_name != origin->operator_name || call->module_name != origin->module_name ||
             (call->first_name == operation->span.name && (call->has_others || !leads_to_others(work))))
        *call = (struct named_call){.operator_name = origin->operator_name,
                                    .module_name = origin->module_name,
                                    .first_name = operation->span.name,
                                    .number = reader_span_number(work->walk->reader, operation->ref)};
    else
        call->has_others |= call->first_name != operation->span.name;
}

bool work_is_first(const struct work *work, uint32_t topic)
{
    struct work_walk *walk = work->walk;
    struct call_key key = call_key(work, topic);
    if (names_its_operator(work))
        key.number = walk->named_calls[lane_track(work->operation->ref.lane)].number;
    size_t affordable = reader_memory(walk->reader) / 32 / CALL_BYTES;
    if (span_duration(&work->origin.region.span) > LONG_CALL_NS &&
        (walk->long_calls.count < affordable ||
         dictionary_get(&walk->long_calls, KEY_OF(key)) != DICTIONARY_ABSENT))
        return add_if_new(&walk->long_calls, &key);
    if (walk->recent_calls.count >= MIN_OF(affordable, CALLS_REMEMBERED)) {
        struct dictionary oldest = walk->older_calls;
        dictionary_clear(&oldest);
        walk->older_calls = walk->recent_calls;
        walk->recent_calls = oldest;
    }
    return add_if_new(&walk->recent_calls, &key) &&
           dictionary_get(&walk->older_calls, KEY_OF(key)) == DICTIONARY_ABSENT;
}

bool work_is_cut(const struct work *work)
{
    if (work->walk->cut_calls.count == 0)
        return false;
    struct call_key key = call_key(work, 0);
    return dictionary_get(&work->walk->cut_calls, KEY_OF(key)) != DICTIONARY_ABSENT;
}

static void mark_cut_near(struct work_walk *walk, const struct lane *lane, int64_t edge_ns)
{
    struct time_range range = walk->request->range;
    if (edge_ns <= lane->start_ns && edge_ns == range.from_ns)
        return;
    if (edge_ns >= lane->end_ns && edge_ns == range.to_ns)
        return;
    uint64_t middle = reader_lane_seek(walk->reader, lane, edge_ns);
    for (uint64_t index = middle - MIN_OF(middle, EDGE_OPERATIONS); index < middle + EDGE_OPERATIONS; index++) {
        struct found_span found = {.ref = {lane->key, index}};
        if (index >= lane->count || !reader_span(walk->reader, found.ref, &found.span) ||
            (found.span.start_ns >= range.from_ns && found.span.end_ns <= range.to_ns))
            continue;
        struct work work = {.operation = &found, .walk = walk};
        origin_of(walk->origins, &found, &work.origin);
        struct call_key key = call_key(&work, 0);
        add_if_new(&walk->cut_calls, &key);
    }
}

static void mark_cut_calls(struct work_walk *walk, uint32_t device)
{
    struct track_set streams = reader_tracks(walk->reader, device, TRACK_STREAM);
    dictionary_clear(&walk->cut_calls);
    for (size_t i = 0, count; i < streams.count; i++) {
        const struct lane *lanes = reader_track_lanes(walk->reader, streams.tracks[i], &count);
        for (size_t j = 0; j < count; j++) {
            mark_cut_near(walk, &lanes[j], walk->request->range.from_ns);
            mark_cut_near(walk, &lanes[j], walk->request->range.to_ns);
        }
    }
}

struct amount {
    uint32_t kinds;
    uint64_t count;
    int64_t ns;
    struct time_range time;
};

static void add_totals(void *context, const struct span_total *totals, size_t count, struct time_range time)
{
    struct amount *amount = context;
    for (size_t i = 0; i < count; i++)
        if (KIND_BIT(totals[i].like.kind) & amount->kinds) {
            amount->count += totals[i].count;
            amount->ns = saturating_add(amount->ns, totals[i].ns);
            amount->time.from_ns = MIN_OF(amount->time.from_ns, time.from_ns);
            amount->time.to_ns = MAX_OF(amount->time.to_ns, time.to_ns);
        }
}

static struct amount stored_amount(const struct work_walk *walk, uint32_t device, struct time_range range)
{
    struct amount amount = {.kinds = walk->request->kinds, .time = {INT64_MAX, 0}};
    struct track_set streams = reader_tracks(walk->reader, device, TRACK_STREAM);
    for (size_t i = 0, count; i < streams.count; i++) {
        const struct lane *lanes = reader_track_lanes(walk->reader, streams.tracks[i], &count);
        for (size_t j = 0; j < count; j++)
            query_lane_totals(walk->reader, &lanes[j], range, add_totals, &amount);
    }
    return amount;
}

static int64_t time_within(const struct span *span, struct time_range range)
{
    return MIN_OF(span->end_ns, range.to_ns) - MAX_OF(span->start_ns, range.from_ns);
}

static struct span_cursor *open_operations(const struct work_walk *walk, uint32_t device,
                                           struct time_range range)
{
    struct span_cursor *cursor = span_cursor_new(walk->reader, range, walk->request->kinds);
    span_cursor_add_streams(cursor, device);
    return cursor;
}

static void visit_all(struct work_walk *walk, uint32_t device, struct time_range range, double weight)
{
    struct span_cursor *cursor = open_operations(walk, device, range);
    struct work work = {.origins = walk->origins, .weight = weight, .walk = walk};
    while ((work.operation = span_cursor_next_wanted(cursor))) {
        work.ns = (double)time_within(&work.operation->span, range) * weight;
        origin_of(walk->origins, work.operation, &work.origin);
        follow_named_call(&work);
        walk->request->visit(walk->request->context, &work);
        walk->totals.visited++;
    }
    span_cursor_free(cursor);
}

/* Ends the run after `count` operations. */
static struct time_range shortened(const struct work_walk *walk, uint32_t device, struct time_range run,
                                   uint64_t count)
{
    struct span_cursor *cursor = open_operations(walk, device, run);
    const struct found_span *found;
    for (uint64_t seen = 0; (found = span_cursor_next(cursor)); seen++)
        if (seen >= count && found->span.start_ns > run.from_ns)
            break;
    run.to_ns = found ? found->span.start_ns : run.to_ns;
    span_cursor_free(cursor);
    return run;
}

/* `place` is from 0 to 1. */
static void visit_stratum(struct work_walk *walk, uint32_t device, struct time_range stratum, uint64_t count,
                          double place)
{
    struct amount whole = stored_amount(walk, device, stratum);
    if (whole.count <= count) {
        visit_all(walk, device, stratum, 1);
        return;
    }
    double skipped = place * (1 - (double)count / (double)whole.count);
    struct time_range run = stratum;
    run.from_ns = whole.time.from_ns + (int64_t)(skipped * (double)(whole.time.to_ns - whole.time.from_ns));
    run = shortened(walk, device, run, count);
    struct amount part = stored_amount(walk, device, run);
    /* The device was mostly idle from there on. */
    if (part.count < count / 2) {
        run = shortened(walk, device, stratum, count);
        part = stored_amount(walk, device, run);
    }
    visit_all(walk, device, run, part.ns ? (double)whole.ns / (double)part.ns : 1);
}

static void visit_sample(struct work_walk *walk, uint32_t device)
{
    struct amount whole = stored_amount(walk, device, walk->request->range);
    if (whole.count == 0)
        return;
    double share = (double)whole.count / (double)walk->totals.operations;
    uint64_t count = (uint64_t)ceil(share * (double)walk->request->sample_count);
    int64_t strata = (int64_t)MIN_OF(count / RUN_OPERATIONS_MIN + 1, STRATA_MAX);
    int64_t length_ns = MIN_OF(whole.time.to_ns + 1, walk->request->range.to_ns) - whole.time.from_ns;
    for (int64_t i = 0; i < strata; i++) {
        struct time_range stratum = {whole.time.from_ns + scale_by(length_ns, i, strata),
                                     whole.time.from_ns + scale_by(length_ns, i + 1, strata)};
        if (stratum.from_ns < stratum.to_ns)
            visit_stratum(walk, device, stratum, count / (uint64_t)strata,
                          fmod((double)(i + device + 1) * GOLDEN_RATIO, 1));
    }
}

struct work_totals work_visit(struct trace_reader *reader, const struct work_request *request)
{
    struct work_walk walk = {.reader = reader, .request = request, .origins = origins_new(reader)};
    walk.named_calls = xcalloc(reader_catalog(reader)->tracks.count, sizeof *walk.named_calls);
    origins_skip_steps(walk.origins);
    uint32_t device_count = (uint32_t)reader_catalog(reader)->devices.count;
    for (uint32_t device = 0; device < device_count; device++) {
        struct amount amount = stored_amount(&walk, device, request->range);
        walk.totals.operations += amount.count;
        walk.totals.gpu_ns = saturating_add(walk.totals.gpu_ns, amount.ns);
    }
    walk.totals.is_sampled = request->most_exact && walk.totals.operations > request->most_exact;
    for (uint32_t device = 0; device < device_count; device++) {
        if (walk.totals.is_sampled) {
            visit_sample(&walk, device);
        } else {
            mark_cut_calls(&walk, device);
            visit_all(&walk, device, request->range, 1);
        }
    }
    origins_free(walk.origins);
    free(walk.named_calls);
    dictionary_free(&walk.recent_calls);
    dictionary_free(&walk.older_calls);
    dictionary_free(&walk.long_calls);
    dictionary_free(&walk.cut_calls);
    return walk.totals;
}
