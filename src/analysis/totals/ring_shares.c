#include "analysis/totals/ring_shares.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "query/coverage.h"

static void add_stage(int64_t *total_ns, int64_t from_ns, int64_t to_ns)
{
    if (from_ns != UNKNOWN && to_ns != UNKNOWN)
        *total_ns = saturating_add(*total_ns, MAX_OF(to_ns - from_ns, 0));
}

static int compare_shares(const void *left, const void *right)
{
    const struct ring_share *a = left, *b = right;
    return a->track != b->track                 ? COMPARE(a->track, b->track)
           : a->executing_ns != b->executing_ns ? COMPARE(b->executing_ns, a->executing_ns)
                                                : COMPARE(a->pid, b->pid);
}

/* Kernel events are lost for all rings at once, so the device with the most missing time stands for all. */
static int64_t unrecorded_time(struct trace_reader *reader, struct time_range range)
{
    int64_t most_ns = 0;
    for (uint32_t device = 0; device < reader_catalog(reader)->devices.count; device++) {
        if (reader_tracks(reader, device, TRACK_RING).count == 0)
            continue;
        int64_t ns = 0;
        for (struct time_range rest = range, stretch; query_next_unrecorded(reader, device, &rest, &stretch);)
            ns += stretch.to_ns - stretch.from_ns;
        most_ns = MAX_OF(most_ns, ns);
    }
    return most_ns;
}

/* A process is named after its thread with the most execution, which comes first. */
static void add_up_processes(struct ring_shares *shares)
{
    struct dictionary places = {0};
    for (size_t i = 0; i < shares->all.count; i++) {
        struct ring_share thread = shares->all.items[i];
        thread.pid = thread.tgid == UNKNOWN ? thread.pid : thread.tgid;
        const int64_t key[] = {thread.track, thread.pid};
        uint32_t *place = dictionary_at(&places, KEY_OF(key));
        if (*place == DICTIONARY_ABSENT) {
            *place = (uint32_t)shares->by_process.count;
            *ARRAY_PUSH(shares->by_process) = thread;
            continue;
        }
        struct ring_share *process = &shares->by_process.items[*place];
        process->jobs += thread.jobs;
        process->software_ns = saturating_add(process->software_ns, thread.software_ns);
        process->hardware_ns = saturating_add(process->hardware_ns, thread.hardware_ns);
        process->executing_ns = saturating_add(process->executing_ns, thread.executing_ns);
    }
    sort_items(shares->by_process.items, shares->by_process.count, sizeof(struct ring_share), compare_shares);
    dictionary_free(&places);
}

void ring_shares_compute(struct trace_reader *reader, struct time_range range, struct ring_shares *shares)
{
    struct time_range extent = query_extent(reader, 1U << TRACK_RING);
    extent = (struct time_range){MAX_OF(extent.from_ns, range.from_ns), MIN_OF(extent.to_ns, range.to_ns)};
    *shares = (struct ring_shares){.unrecorded_ns = unrecorded_time(reader, extent)};
    shares->watched_ns = extent.to_ns - extent.from_ns - shares->unrecorded_ns;
    struct dictionary places = {0};
    struct buffer storage = {0};
    struct span_cursor *cursor = query_tracks_of_type(reader, TRACK_RING, range);
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        struct job_stages job = query_job(reader, found, &storage);
        shares->jobs_left_out += job.is_in_hole;
        if (job.is_in_hole)
            continue;
        const int64_t key[] = {found->span.track, job.pid};
        uint32_t *place = dictionary_at(&places, KEY_OF(key));
        if (*place == DICTIONARY_ABSENT) {
            *place = (uint32_t)shares->all.count;
            *ARRAY_PUSH(shares->all) = (struct ring_share){
                .track = found->span.track, .name = found->span.name, .pid = job.pid, .tgid = job.tgid};
        }
        struct ring_share *share = &shares->all.items[*place];
        share->jobs++;
        add_stage(&share->software_ns, job.submit_ns, job.run_ns);
        add_stage(&share->hardware_ns, job.run_ns, job.start_ns);
        if (job.start_ns != UNKNOWN)
            add_stage(&share->executing_ns, MAX_OF(job.start_ns, range.from_ns),
                      MIN_OF(job.end_ns, range.to_ns));
    }
    sort_items(shares->all.items, shares->all.count, sizeof *shares->all.items, compare_shares);
    add_up_processes(shares);
    span_cursor_free(cursor);
    buffer_free(&storage);
    dictionary_free(&places);
}

void ring_shares_free(struct ring_shares *shares)
{
    free(shares->all.items);
    free(shares->by_process.items);
}
