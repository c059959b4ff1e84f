/* The device's operations come in order of start, so the union of their times needs only the latest end so far.
 * An operation that starts after that ends a gap: with kernels from 0 to 5 and 3 to 8 and a copy from 10 to 12,
 * the gap is 8 to 10. Gaps go to idle_causes.c, copies to copy_causes.c. A window
 * that begins or ends in a gap has that whole gap explained, and keeps its own part.
 * For n operations on s streams the pass itself is O(n log s). */
#include "analysis/why/device_causes.h"

#include "analysis/graph/stretches.h"
#include "analysis/why/copy_causes.h"
#include "analysis/why/idle_causes.h"
#include "base/decimal.h"
#include "base/progress.h"
#include "query/abandon.h"
#include "query/coverage.h"
#include "query/links.h"

struct time_covered {
    int64_t until_ns, *total_ns;
};

static void cover(struct time_covered *covered, struct time_range time)
{
    *covered->total_ns += MAX_OF(time.to_ns - MAX_OF(time.from_ns, covered->until_ns), 0);
    covered->until_ns = MAX_OF(covered->until_ns, time.to_ns);
}

struct pass {
    const struct device_inquiry *inquiry;
    struct device_causes *causes;
    struct idle_inquiry idle;
    struct copy_inquiry copies;
    struct time_covered busy, copying, kernels, computing, communicating, computing_in_window;
    uint64_t count; /* of operations in the range */
    bool has_last;
    struct found_span last; /* to end so far; perhaps before the range */
};

static struct track_set tracks_of(struct trace_reader *reader, const struct device_causes *causes)
{
    return reader_tracks(reader, causes->device, causes->pid == UNKNOWN ? TRACK_STREAM : TRACK_RING);
}

static struct span_cursor *open_work(struct trace_reader *reader, struct time_range range,
                                     const struct device_causes *causes)
{
    struct span_cursor *cursor =
        span_cursor_new(reader, range, causes->pid == UNKNOWN ? KINDS_OPERATIONS : KIND_BIT(KIND_JOB));
    struct track_set set = tracks_of(reader, causes);
    for (size_t i = 0; i < set.count; i++)
        span_cursor_add_track(cursor, set.tracks[i]);
    return cursor;
}

static bool is_theirs(struct idle_inquiry *idle, const struct found_span *found, struct device_causes *causes)
{
    struct job_stages job = query_job(idle->reader, found, &idle->storage);
    causes->process_name = job_owner(&job) == causes->pid ? found->span.name : causes->process_name;
    return job_is_of(&job, causes->pid) && (causes->pid != ANY_OWNER || job.start_ns != UNKNOWN);
}

static enum api api_used(struct host *host, const struct found_span *operation)
{
    struct found_span call;
    struct found_span region;
    if (operation->span.kind == KIND_JOB || !host_issuer(host, operation, &call))
        return API_UNKNOWN;
    const struct span *span = &call.span;
    if (host_region(host, span->track, (struct time_range){span->start_ns, span->end_ns}, &region) &&
        region.span.role == REGION_OPERATOR)
        return region.span.api;
    return span->api;
}

/* A gap that is not between two operations of the range counts only for the window. */
static void explain_outer_gap(struct pass *pass, const struct found_span *next)
{
    struct ledger *ledger = pass->inquiry->ledger;
    struct time_range window = pass->inquiry->window;
    struct time_range gap = {pass->has_last ? pass->last.span.end_ns : window.from_ns,
                             next ? next->span.start_ns : window.to_ns};
    if (range_length(range_within(gap, window)) == 0)
        return;
    ledger->all_ns = NULL;
    if (next)
        idle_explain_gap(&pass->idle, next, gap);
    else
        idle_explain_end(&pass->idle, &pass->last, pass->inquiry->step_thread, gap);
    ledger->all_ns = pass->causes->cause_ns;
}

static void explain_inner_gap(struct pass *pass, const struct found_span *next, struct time_range gap)
{
    struct trace_reader *reader = pass->inquiry->reader;
    idle_explain_gap(&pass->idle, next, gap);
    for (struct time_range missing; reader_catalog(reader)->holes.count &&
                                    query_next_unrecorded(reader, pass->causes->device, &gap, &missing);)
        pass->causes->unrecorded_ns += range_length(missing);
}

static void sample_api(struct pass *pass, const struct found_span *found)
{
    pass->causes->api = api_for_advice(pass->causes->api, api_used(pass->inquiry->host, found));
    struct found_span call, operation;
    pass->causes->samples++;
    if (query_launcher(pass->inquiry->reader, found->ref, &call)) {
        struct launched launched = query_launched(pass->inquiry->reader, call.ref);
        size_t count = 0;
        while (count < 2 && query_next_launched(&launched, &operation))
            count++;
        pass->causes->graph_samples += count > 1;
    }
    pass->idle.has_operators = pass->causes->api == API_PYTORCH;
}

static void add_copy(struct pass *pass, const struct found_span *found, struct time_range time)
{
    const struct span *copy = &found->span;
    struct window_causes *window = &pass->causes->window;
    cover(&pass->copying, time);
    copies_add_copy(&pass->copies, found, time);
    if (!(copy->flags & SPAN_HAS_BYTES) || !span_in_range(copy, pass->inquiry->ledger->window))
        return;
    if (copy->direction == DIRECTION_TO_DEVICE)
        window->uploaded_bytes = saturating_add(window->uploaded_bytes, copy->amount);
    else if (copy->direction == DIRECTION_TO_HOST)
        window->downloaded_bytes = saturating_add(window->downloaded_bytes, copy->amount);
}

static void add_kernel(struct pass *pass, const struct found_span *found, struct time_range time)
{
    cover(&pass->kernels, time);
    copies_add_kernel(&pass->copies, found, time);
    if (!span_exchange(&found->span)) {
        cover(&pass->computing, time);
        cover(&pass->computing_in_window, range_within(time, pass->inquiry->ledger->window));
        return;
    }
    cover(&pass->communicating, time);
    if (pass->inquiry->exchanges)
        exchange_totals_add(pass->inquiry->exchanges, found);
}

static void add_operation(struct pass *pass, const struct found_span *found)
{
    struct time_range time = span_within(&found->span, pass->inquiry->range);
    if ((pass->count & (pass->count - 1)) == 0) /* a few samples will do */
        sample_api(pass, found);
    if (pass->count++ == 0) {
        pass->causes->time.from_ns = time.from_ns;
        explain_outer_gap(pass, found);
    } else if (time.from_ns > pass->busy.until_ns) {
        explain_inner_gap(pass, found, (struct time_range){pass->busy.until_ns, time.from_ns});
    }
    cover(&pass->busy, time);
    if (!pass->has_last || found->span.end_ns >= pass->last.span.end_ns)
        pass->last = *found;
    pass->has_last = true;
    if (found->span.kind == KIND_COPY)
        add_copy(pass, found, time);
    else if (found->span.kind == KIND_KERNEL)
        add_kernel(pass, found, time);
    progress_step("explaining", pass->count, 0);
}

static void find_last_before(struct pass *pass)
{
    struct track_set set = tracks_of(pass->inquiry->reader, pass->causes);
    pass->last.span.end_ns = -1;
    for (size_t i = 0; i < set.count; i++)
        keep_last_of_track(pass->inquiry->reader, set.tracks[i], pass->inquiry->range.from_ns, &pass->last);
    pass->has_last = pass->last.span.end_ns >= 0 &&
                     (pass->causes->pid == UNKNOWN || is_theirs(&pass->idle, &pass->last, pass->causes));
}

/* Gives whether the device has any operation, in the range or beside it. */
static bool walk_operations(struct pass *pass)
{
    const struct device_inquiry *inquiry = pass->inquiry;
    struct device_causes *causes = pass->causes;
    bool has_window = range_length(inquiry->window) > 0;
    if (has_window)
        find_last_before(pass);
    struct span_cursor *work = open_work(
        inquiry->reader,
        (struct time_range){inquiry->range.from_ns, has_window ? INT64_MAX : inquiry->range.to_ns}, causes);
    const struct found_span *found;
    while ((found = span_cursor_next_wanted(work))) {
        if (causes->pid != UNKNOWN && !is_theirs(&pass->idle, found, causes))
            continue;
        causes->unplaced = found->span.flags & SPAN_UNPLACED;
        if (causes->unplaced || found->span.start_ns >= inquiry->range.to_ns)
            break;
        add_operation(pass, found);
    }
    bool has_any = found || pass->has_last;
    /* A walk that was broken off would take all the rest for one gap. */
    if (has_any && !causes->unplaced && !reader_is_abandoned(inquiry->reader)) {
        sample_api(pass, found ? found : &pass->last);
        explain_outer_gap(pass, found);
    }
    span_cursor_free(work);
    return has_any;
}

bool device_explain(const struct device_inquiry *inquiry, struct device_causes *causes)
{
    struct ledger *ledger = inquiry->ledger;
    struct pass pass = {.inquiry = inquiry,
                        .causes = causes,
                        .idle = {.reader = inquiry->reader,
                                 .host = inquiry->host,
                                 .ledger = ledger,
                                 .device = causes->device,
                                 .has_rings = query_has_tracks(inquiry->reader, TRACK_RING),
                                 .has_operators = causes->api == API_PYTORCH},
                        .copies = {.reader = inquiry->reader,
                                   .host = inquiry->host,
                                   .ledger = ledger,
                                   .device = causes->device,
                                   .has_one_stream = tracks_of(inquiry->reader, causes).count == 1},
                        .busy.total_ns = &pass.idle.busy_ns,
                        .copying.total_ns = &causes->copying_ns,
                        .kernels.total_ns = &causes->kernels_ns,
                        .computing.total_ns = &causes->computing_ns,
                        .communicating.total_ns = &causes->communicating_ns,
                        .computing_in_window.total_ns = &causes->window.computing_ns};
    bool has_window = range_length(inquiry->window) > 0;
    ledger->window = has_window ? inquiry->window : inquiry->range;
    ledger->all_ns = causes->cause_ns;
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        causes->window.cause_ns[cause] = ledger->totals[cause].ns;
    bool has_any = walk_operations(&pass);
    copies_finish(&pass.copies);
    ledger->all_ns = NULL;
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        causes->window.cause_ns[cause] = ledger->totals[cause].ns - causes->window.cause_ns[cause];
    causes->cause_ns[CAUSE_NOT_RECORDED] -= causes->unrecorded_ns;
    causes->time.to_ns = pass.busy.until_ns;
    causes->window.time = has_window ? inquiry->window : causes->time;
    causes->busy_ns = pass.idle.busy_ns;
    buffer_free(&pass.idle.storage);
    return has_any;
}

int64_t device_lost_ns(const struct device_causes *causes, bool of_idling)
{
    int64_t ns = 0;
    for (unsigned cause = 0; cause < CAUSE_COUNT; cause++)
        ns +=
            (of_idling ? cause_is_of_idling(cause) : cause_is_of_copying(cause)) ? causes->cause_ns[cause] : 0;
    return ns;
}

int64_t window_idle_ns(const struct window_causes *window)
{
    int64_t ns = 0;
    for (unsigned cause = 0; cause_is_of_idling(cause); cause++)
        ns += cause == CAUSE_NOT_RECORDED ? 0 : window->cause_ns[cause];
    return ns;
}
