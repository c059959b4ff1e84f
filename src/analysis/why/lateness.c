/* What a rank was doing while the others waited need not be what made it late: it may have lost the time
 * earlier. So it is compared with them. A thread is compared with the one that waited longest for it, name by
 * name, since the two last met. A device is compared with the mean of the others, cause by cause, over the
 * window.
 *
 * The longest case is often an accident, so several cases are judged, and the commonest reason is given. */
#include "analysis/why/lateness.h"

#include <stdlib.h>

#include "base/decimal.h"

#define KINDS_OF_OWN_WORK (KINDS_SPANS & ~KIND_BIT(KIND_OMP) & ~KIND_BIT(KIND_MARK))
#define PIECES_MAX 100000
/* Among no more, one case may be drawn most by chance. */
#define FEW_CASES 8

struct excess {
    struct span span; /* one with the name; all zeros for time outside any but a step */
    int64_t ns;
};

struct comparison {
    ARRAY(struct excess) all;
    struct dictionary places;
};

static void add_thread(struct comparison *comparison, struct host *host, uint32_t thread,
                       struct time_range time, int sign)
{
    for (size_t pieces = 0; time.from_ns < time.to_ns && pieces < PIECES_MAX; pieces++) {
        struct time_range piece = time;
        struct found_span found;
        if (!host_innermost(host, thread, KINDS_OF_OWN_WORK, &piece, &found) || found.span.role == REGION_STEP)
            found.span = (struct span){0};
        time.to_ns = piece.from_ns;
        if (found.span.kind == KIND_MPI)
            continue;
        uint32_t *place = dictionary_at(&comparison->places, KEY_OF(found.span.name));
        if (*place == DICTIONARY_ABSENT) {
            *place = (uint32_t)comparison->all.count;
            *ARRAY_PUSH(comparison->all) = (struct excess){.span = found.span};
        }
        comparison->all.items[*place].ns += sign * range_length(piece);
    }
}

/* Of a device; or if that is NO_INDEX, as for one that ranks share, of a process's streams. */
static uint32_t longest_kernel(struct trace_reader *reader, uint32_t device, uint32_t process,
                               struct time_range time)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct span_cursor *kernels = span_cursor_new(reader, time, KIND_BIT(KIND_KERNEL));
    if (device != NO_INDEX)
        span_cursor_add_streams(kernels, device);
    for (uint32_t track = 0; device == NO_INDEX && track < catalog->tracks.count; track++)
        if (catalog->tracks.items[track].type == TRACK_STREAM &&
            catalog->tracks.items[track].process == process)
            span_cursor_add_track(kernels, track);
    int64_t longest_ns = 0;
    uint32_t name = 0;
    for (const struct found_span *found; (found = span_cursor_next(kernels));) {
        int64_t ns = span_exchange(&found->span) ? 0 : range_length(span_within(&found->span, time));
        name = ns > longest_ns ? found->span.name : name;
        longest_ns = MAX_OF(longest_ns, ns);
    }
    span_cursor_free(kernels);
    return name;
}

static void name_largest_site(const struct ledger *ledger, uint32_t device, struct lateness *lateness)
{
    int64_t most_ns = 0;
    for (size_t i = 0; i < ledger->sites.count; i++) {
        const struct site *site = &ledger->sites.items[i];
        if (site->key.cause == lateness->cause && site->key.device == device && site->ns > most_ns) {
            most_ns = site->ns;
            lateness->doing = site->key.call ? site->key.call : site->key.region;
            lateness->detail = (enum detail)site->key.detail;
        }
    }
}

static struct lateness lateness_of_device(struct trace_reader *reader, const struct explanation *explanation,
                                          const struct ledger *ledger, uint32_t device, struct time_range time)
{
    double excess_ns[CAUSE_COUNT] = {0}, computing_ns = 0;
    for (size_t i = 0; i < explanation->devices.count; i++) {
        const struct device_causes *each = &explanation->devices.items[i];
        double weight = each->device == device ? 1 : -1.0 / (double)MAX_OF(explanation->devices.count - 1, 1);
        computing_ns += weight * (double)each->window.computing_ns;
        for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
            excess_ns[cause] += weight * (double)each->window.cause_ns[cause];
    }
    enum cause largest = 0;
    for (enum cause cause = 0; cause < CAUSE_LATE_RANK; cause++)
        largest = excess_ns[cause] > excess_ns[largest] ? cause : largest;
    if (computing_ns > 0 && computing_ns >= excess_ns[largest])
        return (struct lateness){
            .is_known = true, .has_more_work = true, .doing = longest_kernel(reader, device, NO_INDEX, time)};
    struct lateness lateness = {.is_known = excess_ns[largest] > 0 && cause_has_remedy(largest),
                                .cause = largest};
    name_largest_site(ledger, device, &lateness);
    return lateness;
}

static uint32_t device_of_rank(const struct catalog *catalog, const struct explanation *explanation,
                               int32_t rank)
{
    for (size_t i = 0; rank != NO_RANK && i < explanation->devices.count; i++)
        if (catalog->devices.items[explanation->devices.items[i].device].rank == rank)
            return explanation->devices.items[i].device;
    return NO_INDEX;
}

/* What `late` spent more time in than `waiter`, the most. */
static struct excess largest_excess(struct host *host, uint32_t late, uint32_t waiter, struct time_range time)
{
    struct comparison comparison = {0};
    add_thread(&comparison, host, late, time, 1);
    add_thread(&comparison, host, waiter, time, -1);
    struct excess largest = {.ns = 0};
    for (size_t i = 0; i < comparison.all.count; i++)
        largest = comparison.all.items[i].ns > largest.ns ? comparison.all.items[i] : largest;
    free(comparison.all.items);
    dictionary_free(&comparison.places);
    return largest;
}

static bool waits_for_gpu(const struct span *span)
{
    return role_waits_for_gpu(span->role) || span->role == CALL_BLOCKING_COPY;
}

static struct lateness lateness_of_excess(struct excess excess)
{
    const struct span *span = &excess.span;
    return (struct lateness){.is_known = excess.ns > 0,
                             .cause = call_blocks(span) ? CAUSE_HOST_BLOCKED
                                      : span->role == CALL_ALLOCATE || span->role == CALL_FREE
                                          ? CAUSE_ALLOCATION
                                      : role_issues_work(span->role) ? CAUSE_LAUNCH_BOUND
                                                                     : CAUSE_HOST_BUSY,
                             .doing = span->name,
                             .detail = span->role == REGION_LOADER ? DETAIL_LOADER : DETAIL_NONE};
}

static uint32_t issuing_thread(struct trace_reader *reader, struct host *host, struct span_ref operation)
{
    struct found_span found = {.ref = operation}, call;
    return reader_span(reader, operation, &found.span) && host_issuer(host, &found, &call) ? call.span.track
                                                                                           : NO_INDEX;
}

/* All ranks synchronise alike. The one that loses more by it has more to do on its host afterwards. */
static void look_past_synchronising(struct trace_reader *reader, struct host *host,
                                    const struct instance *example, struct lateness *lateness)
{
    uint32_t late = issuing_thread(reader, host, example->held),
             waiter = issuing_thread(reader, host, example->span);
    if (lateness->has_more_work || lateness->cause != CAUSE_HOST_SYNC || late == NO_INDEX || waiter == NO_INDEX)
        return;
    struct excess excess = largest_excess(host, late, waiter, example->whole);
    if (excess.ns > range_length(example->time) / 2 && !waits_for_gpu(&excess.span))
        *lateness = lateness_of_excess(excess);
}

/* In a chain of messages, the waiter does just the same next. */
static bool is_taking_turns(struct trace_reader *reader, struct host *host, const struct instance *example,
                            struct excess excess)
{
    struct span waiter;
    if (!reader_span(reader, example->span, &waiter) || span_exchange(&waiter) != SPAN_RECEIVES)
        return false;
    struct time_range next = {example->whole.to_ns,
                              saturating_add(example->whole.to_ns, excess.ns + excess.ns / 4)};
    struct excess made_up = largest_excess(host, waiter.track, example->thread, next);
    return excess.span.name && made_up.span.name == excess.span.name && made_up.ns > excess.ns - excess.ns / 4;
}

static struct lateness judge_case(struct trace_reader *reader, struct host *host,
                                  const struct explanation *explanation, const struct ledger *ledger,
                                  const struct site *site, const struct instance *example)
{
    const struct catalog *catalog = reader_catalog(reader);
    const struct track *late = &catalog->tracks.items[example->thread];
    if (late->type == TRACK_STREAM) {
        struct lateness lateness =
            lateness_of_device(reader, explanation, ledger, late->device, example->whole);
        look_past_synchronising(reader, host, example, &lateness);
        return lateness;
    }
    struct excess excess =
        largest_excess(host, example->thread, lane_track(example->span.lane), example->whole);
    /* A team's leader is inside regions that its other threads are not, so only a region within the team
     * counts. */
    if (site->key.cause == CAUSE_THREAD_IMBALANCE &&
        (!excess.span.name || excess.span.start_ns < example->whole.from_ns))
        return (struct lateness){.is_known = false};
    if (waits_for_gpu(&excess.span)) {
        uint32_t device = device_of_rank(catalog, explanation, site->key.late.rank);
        uint32_t kernel = longest_kernel(reader, device, late->process, example->whole);
        if (device != NO_INDEX || kernel)
            return (struct lateness){.is_known = true, .has_more_work = true, .doing = kernel};
    }
    struct lateness lateness = lateness_of_excess(excess);
    if (is_taking_turns(reader, host, example, excess))
        lateness.detail = DETAIL_IN_TURN;
    return lateness;
}

static bool is_same_reason(const struct lateness *a, const struct lateness *b)
{
    return a->is_known == b->is_known && (!a->is_known || (a->has_more_work == b->has_more_work &&
                                                           a->cause == b->cause && a->doing == b->doing));
}

struct verdict {
    struct lateness reason;
    struct instance example; /* the longest case with that reason */
    size_t votes;
};

struct lateness lateness_find(struct trace_reader *reader, struct host *host,
                              const struct explanation *explanation, const struct ledger *ledger,
                              struct site *site)
{
    struct verdict verdicts[1 + DRAWN_CASES] = {
        {.reason = judge_case(reader, host, explanation, ledger, site, &site->longest),
         .example = site->longest}};
    struct verdict *best = verdicts, *end = verdicts + 1;
    for (size_t i = 0; site->drawn && i < DRAWN_CASES && best->votes <= DRAWN_CASES / 2; i++) {
        const struct instance *example = &site->drawn->cases[i];
        /* A case with most of the time is drawn again and again, and is the longest to read. */
        bool is_judged = memcmp(example, &best->example, sizeof *example) == 0;
        struct lateness reason =
            is_judged ? best->reason : judge_case(reader, host, explanation, ledger, site, example);
        struct verdict *verdict = verdicts;
        while (verdict < end && !is_same_reason(&verdict->reason, &reason))
            verdict++;
        end += verdict == end;
        if (range_length(example->time) > range_length(verdict->example.time)) {
            verdict->reason = reason;
            verdict->example = *example;
        }
        if (++verdict->votes > best->votes)
            best = verdict;
    }
    size_t alike = 0;
    for (size_t i = 0; site->drawn && i < DRAWN_CASES; i++)
        alike += site->drawn->cases[i].number == best->example.number;
    best->reason.is_of_one_case = site->count > FEW_CASES && alike > DRAWN_CASES / 2;
    site->longest = best->example;
    site->drawn = NULL;
    return best->reason;
}
