/* The call behind an operation: by its link, by a job's submission, or else by a guess. */
#include "analysis/why/host-private.h"
#include "base/decimal.h"
#include "query/links.h"

/* How long before a launch the call that makes its stream wait is looked for. */
#define STREAM_WAIT_LEAD_NS 200000

#define PROBED_SPANS 4096
#define NO_LAUNCHER (NO_INDEX - 1)

static bool issuer_of_job(struct host *host, const struct found_span *operation, struct found_span *call)
{
    struct job_stages job = query_job(host->reader, operation, &host->storage);
    if (!query_launcher(host->reader, operation->ref, call) ||
        reader_catalog(host->reader)->tracks.items[call->span.track].type != TRACK_THREAD)
        *call =
            (struct found_span){.span = {.track = host_thread_numbered(host, job.pid)}, .ref = operation->ref};
    call->span.start_ns = call->span.end_ns = job.submit_ns == UNKNOWN ? job.run_ns : job.submit_ns;
    call->span.role = CALL_LAUNCH;
    return call->span.start_ns != UNKNOWN;
}

/* Work that waits for the host to signal a semaphore is issued, in effect, by that call. */
static void prefer_late_signal(struct host *host, const struct found_span *operation, struct found_span *call)
{
    struct link_cursor links = reader_links(host->reader, operation->ref, LINK_TO);
    struct span signal;
    for (struct link link; reader_next_link(&links, &link);)
        if (link.type == LINK_WAIT && reader_span(host->reader, link.ends[LINK_FROM], &signal) &&
            signal.kind == KIND_API && signal.start_ns >= call->span.end_ns) {
            *call = (struct found_span){.span = signal, .ref = link.ends[LINK_FROM]};
            call->span.role = CALL_LAUNCH;
        }
}

bool host_issuer(struct host *host, const struct found_span *operation, struct found_span *call)
{
    if (operation->span.kind == KIND_JOB)
        return issuer_of_job(host, operation, call);
    if (!query_launcher(host->reader, operation->ref, call))
        return false;
    if (call->span.api == API_VULKAN)
        prefer_late_signal(host, operation, call);
    return true;
}

bool host_flushed_later(struct host *host, const struct found_span *operation, const struct span *call,
                        int64_t *flushed_ns)
{
    struct arg flushed;
    if (call->api != API_OPENGL || !query_known_arg(host->reader, operation->ref, KNOWN_SUBMITTED, &flushed) ||
        flushed.type != ARG_TIME)
        return false;
    *flushed_ns = saturating_add(operation->span.start_ns, MIN_OF(flushed.value, 0));
    return *flushed_ns > call->end_ns;
}

static uint64_t count_launches(struct host *host, uint32_t track)
{
    size_t lane_count;
    const struct lane *lanes = reader_track_lanes(host->reader, track, &lane_count);
    uint64_t launches = 0;
    for (size_t i = 0; i < lane_count; i++) {
        struct span span;
        for (uint64_t k = 0;
             k < PROBED_SPANS && reader_span(host->reader, (struct span_ref){lanes[i].key, k}, &span); k++)
            launches += role_issues_work(span.role);
    }
    return launches;
}

static uint32_t busiest_launcher(struct host *host, uint32_t device)
{
    const struct catalog *catalog = reader_catalog(host->reader);
    uint32_t busiest = NO_INDEX;
    uint64_t most = 0;
    struct track_set threads = reader_tracks(host->reader, NO_INDEX, TRACK_THREAD);
    for (const uint32_t *thread = threads.tracks; thread < threads.tracks + threads.count; thread++) {
        const struct track *track = &catalog->tracks.items[*thread];
        bool is_near = catalog->processes.items[track->process].source == catalog->devices.items[device].source;
        uint64_t launches = is_near ? count_launches(host, *thread) : 0;
        busiest = launches > most ? *thread : busiest;
        most = MAX_OF(most, launches);
    }
    return busiest;
}

bool host_guess_issuer(struct host *host, uint32_t device, struct time_range range, uint32_t *thread,
                       struct found_span *call)
{
    if (*thread == NO_INDEX) {
        uint32_t source = reader_catalog(host->reader)->devices.items[device].source;
        if (dictionary_get(&host->launchers, KEY_OF(source)) == DICTIONARY_ABSENT) {
            uint32_t busiest = busiest_launcher(host, device);
            *dictionary_at(&host->launchers, KEY_OF(source)) = busiest == NO_INDEX ? NO_LAUNCHER : busiest;
        }
        *thread = dictionary_get(&host->launchers, KEY_OF(source));
        *thread = *thread == NO_LAUNCHER ? NO_INDEX : *thread;
    }
    for (; *thread != NO_INDEX && host_first_call(host, *thread, range, call);
         range.from_ns = call->span.end_ns)
        if (role_issues_work(call->span.role))
            return true;
    return false;
}

bool host_made_it_wait(struct host *host, const struct found_span *operation, const struct found_span *issuer)
{
    struct link_cursor links = reader_links(host->reader, operation->ref, LINK_TO);
    for (struct link link; reader_next_link(&links, &link);)
        if (link.type == LINK_WAIT)
            return true;
    if (!issuer || issuer->span.track == NO_INDEX)
        return false;
    /* There a command names what it waits for; elsewhere a call before the launch makes the stream wait. */
    if (issuer->span.api == API_OPENCL)
        return query_known_arg(host->reader, operation->ref, KNOWN_AWAITED_CORRELATIONS, &(struct arg){0});
    const struct span *launch = &issuer->span;
    struct time_range before = {MAX_OF(launch->start_ns - STREAM_WAIT_LEAD_NS, 0), launch->start_ns};
    bool waits = false;
    for (struct found_span call; host_first_call(host, launch->track, before, &call);
         before.from_ns = call.span.end_ns)
        waits = call.span.role == CALL_STREAM_WAIT || (waits && !role_issues_work(call.span.role));
    return waits;
}
