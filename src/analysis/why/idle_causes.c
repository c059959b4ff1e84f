/* A gap has two parts. Until the next operation was issued, the device waited for the host, so each moment goes
 * to what the issuing thread was doing: a wait, an allocation, its own code. After that the operation sat in
 * its queue.
 *
 * For example, a kernel ends at 100 us. The thread returns from a wait at 105, computes until 400, and launches
 * until 410, and the next kernel starts at 420. The first 5 us are the wait's, 295 are the thread's own, and 20
 * are launching. But had the thread not waited, it would have done that work meanwhile; so up to the length of
 * the wait, the rest goes to the wait as well (struct lead_lost).
 *
 * A gap costs one question to the thread's lanes for each call in it. */
#include "analysis/why/idle_causes.h"

#include <assert.h>

#include "analysis/graph/graph.h"
#include "analysis/graph/stretches.h"
#include "analysis/why/gap-private.h"
#include "analysis/why/thresholds.h"
#include "base/decimal.h"
#include "query/coverage.h"

/* Charges what other processes' jobs account for, and gives the rest to `otherwise`. */
static void charge_rivals(struct gap *gap, struct time_range time, struct site_key otherwise)
{
    struct idle_inquiry *inquiry = gap->inquiry;
    const struct catalog *catalog = reader_catalog(inquiry->reader);
    const struct span *next = &gap->next->span;
    bool is_job = next->kind == KIND_JOB;
    struct job_stages own =
        is_job ? query_job(inquiry->reader, gap->next, &inquiry->storage) : (struct job_stages){0};
    if (!is_job)
        own.tgid =
            leading_number(slice_of(catalog->processes.items[catalog->tracks.items[next->track].process].pid));
    struct span_cursor *jobs = query_tracks_of_type(inquiry->reader, TRACK_RING, time);
    for (const struct found_span *found; (found = span_cursor_next(jobs));) {
        struct job_stages job = query_job(inquiry->reader, found, &inquiry->storage);
        struct time_range held = span_within(&found->span, time);
        if (job.pid == UNKNOWN || job_owner(&job) == job_owner(&own) ||
            (is_job && found->span.track != next->track))
            continue;
        gap_charge(gap, otherwise, NULL, (struct time_range){time.from_ns, held.from_ns});
        gap_charge(gap,
                   (struct site_key){.cause = CAUSE_OTHER_PROCESS,
                                     .culprit = found->span.name,
                                     .culprit_number = job_owner(&job)},
                   found, held);
        time.from_ns = held.to_ns;
    }
    span_cursor_free(jobs);
    gap_charge(gap, otherwise, NULL, time);
}

/* An event is a cause only if the trace has the work behind it. Without, there is nothing to act on. */
static bool shows_what_was_awaited(const struct gap *gap, struct time_range time)
{
    struct found_span last;
    if (range_length(time) <= DISPATCH_MAX_NS)
        return true;
    return run_last_span(gap->inquiry->reader, (struct time_range){time.from_ns, time.to_ns + SKEW_NS},
                         &last) &&
           span_is_work(&last.span) && last.span.start_ns < time.to_ns;
}

static void charge_queue(struct gap *gap, const struct found_span *issuer, struct time_range time)
{
    struct site_key key = {.cause = CAUSE_UNKNOWN_IDLE, .detail = DETAIL_IN_QUEUE};
    gap->blank.thread = NO_INDEX;
    /* Vulkan's waits are known by their links alone, so what was awaited is in the trace, and had ended. */
    bool is_past_its_wait = issuer->span.api == API_VULKAN && !shows_what_was_awaited(gap, time);
    if (range_length(time) > TURNAROUND_MAX_NS && host_made_it_wait(gap->inquiry->host, gap->next, issuer) &&
        !is_past_its_wait && (range_length(time) > LATENCY_MAX_NS || time.from_ns == gap->time.from_ns))
        key = (struct site_key){.cause =
                                    shows_what_was_awaited(gap, time) ? CAUSE_DEPENDENCY : CAUSE_UNKNOWN_IDLE,
                                .detail = DETAIL_EVENT};
    else if (range_length(time) <= LATENCY_MAX_NS)
        key.cause = time.from_ns > gap->time.from_ns ? CAUSE_LAUNCH_BOUND : CAUSE_QUEUE_LATENCY;
    else if (gap->next->span.memory == MEMORY_PAGEABLE && issuer->span.end_ns >= time.to_ns)
        key = gap_key_of_call(gap, CAUSE_HOST_SYNC, &issuer->span); /* the call was staging the data */
    if (gap->inquiry->has_rings)
        charge_rivals(gap, time, key);
    else
        gap_charge(gap, key, NULL, time);
}

/* With no link, the first launch within the gap is the one that ended it. If there was none, the work had been
 * issued before; but managed memory moves when the host touches it, with no call. */
static bool guess_issuer(struct gap *gap, struct found_span *call)
{
    struct idle_inquiry *inquiry = gap->inquiry;
    if (!inquiry->knows_thread)
        inquiry->thread = NO_INDEX;
    inquiry->knows_thread = true;
    if (host_guess_issuer(inquiry->host, inquiry->device, gap->time, &inquiry->thread, call))
        return true;
    if (inquiry->thread == NO_INDEX)
        return false;
    *call = (struct found_span){.span.track = NO_INDEX};
    if (gap->next->span.memory == MEMORY_MANAGED)
        call->span =
            (struct span){.start_ns = gap->time.to_ns, .end_ns = gap->time.to_ns, .track = inquiry->thread};
    return true;
}

static struct gap open_gap(struct idle_inquiry *inquiry, const struct found_span *next, struct time_range time)
{
    assert(time.from_ns < time.to_ns);
    return (struct gap){.inquiry = inquiry,
                        .next = next,
                        .time = time,
                        .blank = {.span = next->ref,
                                  .instance = ++inquiry->ledger->instances,
                                  .thread = NO_INDEX,
                                  .held = next->ref,
                                  .whole = ALL_TIME},
                        .has_holes = reader_catalog(inquiry->reader)->holes.count};
}

/* Before a thread's first event and after its last, the trace does not show what it did. Gives the rest. */
static struct time_range charge_outside_thread(struct gap *gap, uint32_t thread, struct time_range time)
{
    struct time_range known =
        thread == NO_INDEX ? (struct time_range){0, 0} : host_thread_time(gap->inquiry->host, thread);
    if (range_length(known) == 0)
        return time;
    known = range_within(known, time);
    gap_charge_unrecorded(gap, (struct time_range){time.from_ns, known.from_ns});
    gap_charge_unrecorded(gap, (struct time_range){known.to_ns, time.to_ns});
    return known;
}

void idle_explain_end(struct idle_inquiry *inquiry, const struct found_span *last, uint32_t thread,
                      struct time_range time)
{
    const struct track *tracks = reader_catalog(inquiry->reader)->tracks.items;
    struct gap gap = open_gap(inquiry, last, time);
    struct found_span issuer;
    uint32_t issuing = host_issuer(inquiry->host, last, &issuer) ? issuer.span.track
                       : inquiry->knows_thread                   ? inquiry->thread
                                                                 : NO_INDEX;
    if (thread == NO_INDEX || issuing == NO_INDEX || tracks[thread].type != TRACK_THREAD ||
        tracks[thread].process != tracks[issuing].process)
        thread = issuing;
    if (gap_is_mostly_unrecorded(&gap)) {
        gap_charge_unrecorded(&gap, time);
        return;
    }
    gap.of_host = charge_outside_thread(&gap, thread, time);
    gap.is_syncs = gap_is_within_lead(&gap);
    gap_charge_thread(&gap, thread, gap.of_host);
}

/* For an operation with no call. False unless a hole since the last known call may have taken that. */
static bool charge_launch_in_hole(struct gap *gap)
{
    const struct idle_inquiry *inquiry = gap->inquiry;
    const struct hole *around = query_device_hole(inquiry->reader, inquiry->device, gap->time);
    struct time_range since_call = {MIN_OF(inquiry->linked_until_ns, gap->time.from_ns), gap->time.to_ns};
    if (around && around->cause == HOLE_EARLIER_CALLS && range_length(gap->time) <= LATENCY_MAX_NS)
        gap_charge(gap, (struct site_key){.cause = CAUSE_QUEUE_LATENCY}, NULL, gap->time);
    else if (query_device_hole(inquiry->reader, inquiry->device, since_call))
        gap_charge_unrecorded(gap, gap->time);
    else
        return false;
    return true;
}

void idle_explain_gap(struct idle_inquiry *inquiry, const struct found_span *next, struct time_range time)
{
    struct gap gap = open_gap(inquiry, next, time);
    if (gap_is_mostly_unrecorded(&gap)) {
        gap_charge_unrecorded(&gap, time);
        return;
    }
    struct found_span issuer;
    bool has_issuer = host_issuer(inquiry->host, next, &issuer);
    inquiry->linked_until_ns = has_issuer ? issuer.span.start_ns : inquiry->linked_until_ns;
    if (!has_issuer && gap.has_holes && charge_launch_in_hole(&gap))
        return;
    if (!has_issuer && (next->span.kind == KIND_JOB || !guess_issuer(&gap, &issuer))) {
        gap_charge(&gap, (struct site_key){.cause = CAUSE_UNKNOWN_IDLE}, NULL, time);
        return;
    }
    const struct span *call = &issuer.span;
    bool was_queued = call->start_ns < time.from_ns &&
                      (issuer.span.role == CALL_BLOCKING_COPY || issuer.span.role == CALL_COPY) &&
                      call->end_ns > time.to_ns;
    gap.of_host = (struct time_range){time.from_ns, was_queued ? time.from_ns : span_within(call, time).to_ns};
    int64_t flushed_ns;
    if (host_flushed_later(inquiry->host, next, call, &flushed_ns))
        gap.of_host.to_ns = MIN_OF(MAX_OF(flushed_ns, time.from_ns), time.to_ns);
    int64_t issued_ns = gap.of_host.to_ns;
    if (inquiry->busy_ns == 0)
        gap.of_host = charge_outside_thread(&gap, call->track, gap.of_host);
    if (range_length(gap.of_host) > 0) {
        gap.is_syncs = gap_is_within_lead(&gap);
        gap_charge_host(&gap, call->track);
    }
    if (issued_ns < time.to_ns)
        charge_queue(&gap, &issuer, (struct time_range){issued_ns, time.to_ns});
    if (call->track != NO_INDEX) {
        inquiry->knows_thread = true;
        inquiry->thread = call->track;
    }
}
