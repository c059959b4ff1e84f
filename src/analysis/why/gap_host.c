/* The first part of a gap: what the thread did instead of issuing the next operation. */
#include "analysis/why/gap-private.h"
#include "analysis/why/thresholds.h"

#define SYNCS_IN_A_ROW_NS 1000000

static enum detail detail_of_slow_call(const struct span *call)
{
    if (call->role == CALL_LAUNCH)
        return call->api == API_VULKAN ? DETAIL_SLOW_SUBMIT : DETAIL_SLOW_LAUNCH;
    return role_compiles(call->role)    ? DETAIL_COMPILING
           : call->role == CALL_PRESENT ? DETAIL_PRESENTING
                                        : DETAIL_NONE;
}

struct site_key gap_key_of_call(struct gap *gap, enum cause cause, const struct span *call)
{
    struct found_span region;
    bool has_region = host_region(gap->inquiry->host, call->track,
                                  (struct time_range){call->start_ns, call->end_ns}, &region);
    return (struct site_key){.cause = cause,
                             .detail = cause == CAUSE_HOST_BUSY ? detail_of_slow_call(call) : DETAIL_NONE,
                             .device = gap->inquiry->device,
                             .call = call->name,
                             .region = has_region ? place_name(gap->inquiry->reader, &region.span) : 0};
}

/* A framework takes far longer from one launch to the next than a loop in C does. */
static bool is_dispatching(const struct gap *gap, const struct found_span *region)
{
    bool is_own_work = region && region->span.role == ROLE_NONE &&
                       span_duration(&region->span) < 2 * range_length(gap->of_host);
    return gap->inquiry->has_operators && range_length(gap->of_host) <= DISPATCH_MAX_NS && !is_own_work;
}

static void charge_running(struct gap *gap, uint32_t thread, struct time_range time)
{
    if (range_length(time) <= 0)
        return;
    if (range_length(gap->of_host) <= LAUNCHING_MAX_NS) {
        gap_charge(gap, (struct site_key){.cause = CAUSE_LAUNCH_BOUND}, NULL, time);
        return;
    }
    struct host *host = gap->inquiry->host;
    struct found_span region;
    struct time_range before = time;
    uint32_t program = host_awaited_program(host, thread, &before);
    if (program != NO_INDEX) {
        gap_charge_thread(gap, program, before);
        gap->blank.thread = thread;
        gap_charge(gap, (struct site_key){.cause = CAUSE_LAUNCH_BOUND}, NULL,
                   (struct time_range){before.to_ns, time.to_ns});
        return;
    }
    if (host_awaited_region(host, thread, time, &region)) {
        gap->blank.thread = region.span.track;
        gap_charge(gap,
                   (struct site_key){
                       .cause = CAUSE_HOST_BLOCKED, .detail = DETAIL_OTHER_THREAD, .region = region.span.name},
                   &region, time);
        gap->blank.thread = thread;
        return;
    }
    if (gap->inquiry->has_operators &&
        host_region_with_role(host, thread, time.from_ns + range_length(time) / 2, REGION_LOADER, &region)) {
        gap_charge(
            gap,
            (struct site_key){.cause = CAUSE_HOST_BUSY, .detail = DETAIL_LOADER, .region = region.span.name},
            &region, time);
        return;
    }
    bool has_region =
        host_region(host, thread, range_length(time) > LAUNCHING_MAX_NS ? time : gap->of_host, &region);
    if (is_dispatching(gap, has_region ? &region : NULL))
        gap_charge(gap, (struct site_key){.cause = CAUSE_LAUNCH_BOUND}, NULL, time);
    else if ((!has_region || region.span.role != REGION_LOADER) && host_was_sampled_asleep(host, thread, time))
        gap_charge(gap,
                   (struct site_key){.cause = CAUSE_HOST_BLOCKED,
                                     .detail = DETAIL_ASLEEP,
                                     .region = has_region ? place_name(gap->inquiry->reader, &region.span) : 0},
                   has_region ? &region : NULL, time);
    else if (has_region && (region.span.role == REGION_STEP || region.span.kind == KIND_FRAME))
        gap_charge(gap, (struct site_key){.cause = CAUSE_HOST_BUSY, .detail = DETAIL_IN_STEP}, &region, time);
    else if (has_region)
        gap_charge(gap,
                   (struct site_key){.cause = CAUSE_HOST_BUSY,
                                     .detail = region.span.role == REGION_LOADER ? DETAIL_LOADER : DETAIL_NONE,
                                     .region = region.span.name},
                   &region, time);
    else
        gap_charge(gap, (struct site_key){.cause = CAUSE_HOST_BUSY}, NULL, time);
}

/* A remedy removes the whole that a piece is a part of, and faster code does not shorten the sleep beside it.
 */
static void charge_own_code(struct gap *gap, uint32_t thread, struct time_range time)
{
    struct host *host = gap->inquiry->host;
    struct time_range away, whole = gap->blank.whole;
    for (struct absence absence; host_first_absence(host, thread, time, &away, &absence);
         time.from_ns = away.to_ns) {
        gap->blank.whole = host_stretch_at(host, thread, time.from_ns);
        charge_running(gap, thread, (struct time_range){time.from_ns, away.from_ns});
        gap->blank.whole = host_stretch_at(host, thread, away.from_ns);
        struct found_span region;
        uint32_t name =
            host_region(host, thread, away, &region) ? place_name(gap->inquiry->reader, &region.span) : 0;
        bool was_preempted = absence.reason == ABSENCE_PREEMPTED;
        int64_t ready_ns =
            was_preempted ? away.from_ns : MIN_OF(MAX_OF(absence.ready_ns, away.from_ns), away.to_ns);
        gap_charge(
            gap,
            (struct site_key){
                .cause = CAUSE_HOST_BLOCKED, .detail = DETAIL_ASLEEP, .region = name, .culprit = absence.by},
            NULL, (struct time_range){away.from_ns, ready_ns});
        gap_charge(gap,
                   (struct site_key){.cause = CAUSE_HOST_BLOCKED,
                                     .detail = DETAIL_PREEMPTED,
                                     .region = name,
                                     .culprit = was_preempted ? absence.by : 0},
                   NULL, (struct time_range){ready_ns, away.to_ns});
    }
    gap->blank.whole = host_stretch_at(host, thread, time.from_ns);
    charge_running(gap, thread, time);
    gap->blank.whole = whole;
}

/* An asynchronous copy holds its caller too, if its memory is pageable or the call was told to block. */
static bool is_waiting(const struct gap *gap, const struct found_span *call)
{
    const struct span *span = &call->span;
    if (call->span.role != CALL_COPY)
        return role_waits_for_gpu(span->role) || span->role == CALL_BLOCKING_COPY ||
               (span->role == CALL_POLL && span->start_ns < gap->time.from_ns + LAUNCHING_MAX_NS);
    return span->start_ns < gap->time.from_ns - LAUNCHING_MAX_NS ||
           (gap->next->span.memory == MEMORY_PAGEABLE && span->end_ns >= gap->of_host.to_ns);
}

/* Polls in a row are one wait, which began with the first. This looks back twice as far each time. */
static int64_t wait_start_ns(struct gap *gap, const struct span *call)
{
    int64_t start_ns = call->start_ns;
    for (int64_t back_ns = TURNAROUND_MAX_NS; call->role == CALL_POLL && back_ns < call->start_ns;
         back_ns *= 2) {
        struct time_range before = {call->start_ns - back_ns, start_ns};
        struct found_span earlier;
        if (!host_first_call(gap->inquiry->host, call->track, before, &earlier))
            continue;
        while (earlier.span.role != CALL_POLL) {
            back_ns = call->start_ns; /* the run begins after this call */
            if (!host_first_call(gap->inquiry->host, call->track,
                                 (struct time_range){earlier.span.end_ns, start_ns}, &earlier))
                return start_ns;
        }
        start_ns = earlier.span.start_ns;
    }
    return start_ns;
}

static void note_lost_lead(struct gap *gap, const struct found_span *call)
{
    struct idle_inquiry *inquiry = gap->inquiry;
    struct lead_lost *lead = &inquiry->lead;
    const struct span *span = &call->span;
    int64_t waited_ns = MIN_OF(MIN_OF(span->end_ns, gap->time.from_ns) - wait_start_ns(gap, span),
                               inquiry->busy_ns - lead->busy_before_ns);
    if (waited_ns <= 0 || (waited_ns < lead->left_ns && span->start_ns < lead->call.to_ns + SYNCS_IN_A_ROW_NS))
        return;
    *lead = (struct lead_lost){.blame = {.key = gap_key_of_call(gap, CAUSE_HOST_SYNC, span),
                                         .span = call->ref,
                                         .instance = gap->blank.instance,
                                         .thread = span->track},
                               .call = {span->start_ns, span->end_ns},
                               .left_ns = waited_ns,
                               .busy_before_ns = inquiry->busy_ns,
                               .is_of_graphics = span->api == API_VULKAN || span->api == API_OPENGL,
                               .read_until_ns = span->end_ns};
    gap->is_syncs = gap->of_host.to_ns - MAX_OF(span->end_ns, gap->of_host.from_ns) <= lead->left_ns;
}

/* The display keeps a program from getting far ahead. So a lead would have lasted only until a present held the
 * thread for the GPU's work, or until the next frame. */
static void end_lead_at_presents(struct gap *gap)
{
    struct lead_lost *lead = &gap->inquiry->lead;
    struct time_range unread = {lead->read_until_ns, gap->time.from_ns};
    for (struct found_span found;
         lead->left_ns > 0 && host_first_call(gap->inquiry->host, lead->blame.thread, unread, &found);
         lead->read_until_ns = unread.from_ns = found.span.end_ns) {
        const struct span *call = &found.span;
        if (call->role != CALL_PRESENT)
            continue;
        bool was_held = call->start_ns < unread.to_ns - LAUNCHING_MAX_NS && call->end_ns >= unread.to_ns;
        if (was_held || call->name == lead->first_present)
            lead->left_ns = 0;
        else if (!lead->first_present)
            lead->first_present = call->name;
    }
}

bool gap_is_within_lead(struct gap *gap)
{
    if (gap->inquiry->lead.is_of_graphics)
        end_lead_at_presents(gap);
    return range_length(gap->of_host) <= gap->inquiry->lead.left_ns;
}

static void charge_call(struct gap *gap, const struct found_span *call, struct time_range time)
{
    const struct span *span = &call->span;
    bool is_long =
        role_compiles(span->role) ||
        span_duration(span) > (role_issues_work(call->span.role) ? DISPATCH_MAX_NS : LAUNCHING_MAX_NS);
    bool is_allocation = span->role == CALL_ALLOCATE || span->role == CALL_FREE;
    enum cause cause = is_waiting(gap, call) ? CAUSE_HOST_SYNC
                       : is_allocation       ? CAUSE_ALLOCATION
                       : call_blocks(span)   ? CAUSE_HOST_BLOCKED
                       : is_long             ? CAUSE_HOST_BUSY
                                             : CAUSE_LAUNCH_BOUND;
    if (cause == CAUSE_HOST_SYNC)
        note_lost_lead(gap, call);
    if (range_length(time) <= 0)
        return;
    if (cause == CAUSE_LAUNCH_BOUND)
        gap_charge(gap, (struct site_key){.cause = cause}, NULL, time);
    else
        gap_charge(gap, gap_key_of_call(gap, cause, span), call, time);
}

void gap_charge_thread(struct gap *gap, uint32_t thread, struct time_range time)
{
    gap->blank.thread = thread;
    if (thread == NO_INDEX) {
        gap_charge(gap, (struct site_key){.cause = CAUSE_UNKNOWN_IDLE}, NULL, time);
        return;
    }
    struct time_range unread = {MAX_OF(time.from_ns - SKEW_NS, 0), time.to_ns};
    for (struct found_span call;
         time.from_ns < time.to_ns && host_first_call(gap->inquiry->host, thread, unread, &call);) {
        struct time_range inside = span_within(&call.span, time);
        if (time.from_ns < inside.from_ns)
            charge_own_code(gap, thread, (struct time_range){time.from_ns, inside.from_ns});
        charge_call(gap, &call, inside);
        time.from_ns = inside.to_ns;
        unread.from_ns = call.span.end_ns;
    }
    if (time.from_ns < time.to_ns)
        charge_own_code(gap, thread, time);
}

void gap_charge_host(struct gap *gap, uint32_t thread)
{
    struct idle_inquiry *inquiry = gap->inquiry;
    struct time_range rest = gap->of_host;
    if (inquiry->knows_thread && inquiry->thread != thread && inquiry->thread != NO_INDEX &&
        thread != NO_INDEX && range_length(rest) > LAUNCHING_MAX_NS) {
        rest.from_ns = host_woken_ns(inquiry->host, thread, rest);
        gap_charge_thread(gap, inquiry->thread, (struct time_range){gap->of_host.from_ns, rest.from_ns});
    }
    gap_charge_thread(gap, thread, rest);
}
