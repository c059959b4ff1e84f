#include "analysis/totals/ranks.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "model/roles.h"
#include "query/coverage.h"
#include "query/spans.h"

struct rank_totals *ranks_of_track(struct rank_summary *summary, const struct catalog *catalog, uint32_t track)
{
    const struct process *process = &catalog->processes.items[catalog->tracks.items[track].process];
    if (process->rank == NO_RANK)
        return NULL;
    uint32_t *place = dictionary_at(&summary->rank_places, KEY_OF(process->rank));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)summary->ranks.count;
        *ARRAY_PUSH(summary->ranks) =
            (struct rank_totals){.rank = process->rank, .host = process->host, .first_ns = INT64_MAX};
    }
    return &summary->ranks.items[*place];
}

static void count_traffic(struct rank_summary *summary, struct traffic message)
{
    const int32_t pair[] = {message.from, message.to};
    uint32_t *place = dictionary_at(&summary->traffic_places, KEY_OF(pair));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)summary->traffic.count;
        *ARRAY_PUSH(summary->traffic) = (struct traffic){.from = message.from, .to = message.to};
    }
    summary->traffic.items[*place].messages += message.messages;
    summary->traffic.items[*place].bytes = saturating_add(summary->traffic.items[*place].bytes, message.bytes);
}

void ranks_add(struct rank_summary *summary, struct rank_totals *totals, uint32_t track,
               const struct span_total *some, struct time_range time)
{
    const struct span *like = &some->like;
    totals->first_ns = MIN_OF(totals->first_ns, time.from_ns);
    totals->last_ns = MAX_OF(totals->last_ns, time.to_ns);
    if (like->kind == KIND_MPI) {
        totals->thread = totals->mpi_calls ? totals->thread : track;
        totals->mpi_calls += some->count;
        int64_t *ns = like->role == CALL_JOB_SETUP ? &totals->setup_ns : &totals->mpi_ns;
        *ns = saturating_add(*ns, some->ns);
    }
    if (span_exchange(like) == SPAN_RECEIVES) {
        totals->messages_received += some->count;
        totals->bytes_received = saturating_add(totals->bytes_received, like->amount);
    } else if (span_exchange(like) == SPAN_SENDS) {
        totals->messages_sent += some->count;
        totals->bytes_sent = saturating_add(totals->bytes_sent, like->amount);
        if (some->peer != NO_PEER)
            count_traffic(summary, (struct traffic){.from = totals->rank,
                                                    .to = (int32_t)some->peer,
                                                    .messages = some->count,
                                                    .bytes = like->amount});
    }
}

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE(((const struct rank_totals *)a)->rank, ((const struct rank_totals *)b)->rank);
}

static int compare_traffic(const void *left, const void *right)
{
    const struct traffic *a = left, *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes)
           : a->from != b->from ? COMPARE(a->from, b->from)
                                : COMPARE(a->to, b->to);
}

/* A call that began before a pause is recorded to its end, so that much of the pause is known. */
static int64_t time_outside_mpi_ns(struct trace_reader *reader, uint32_t thread, struct time_range time)
{
    int64_t ns = 0, until_ns = time.from_ns;
    struct span_cursor *cursor = span_cursor_new(reader, time, KIND_BIT(KIND_MPI));
    span_cursor_add_track(cursor, thread);
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        ns += MAX_OF(found->span.start_ns - until_ns, 0);
        until_ns = MAX_OF(until_ns, found->span.end_ns);
    }
    span_cursor_free(cursor);
    return ns + MAX_OF(time.to_ns - until_ns, 0);
}

static void measure_holes(struct trace_reader *reader, struct rank_totals *totals)
{
    struct time_range rest = {totals->first_ns, totals->last_ns};
    for (const struct hole *hole;
         rest.from_ns < rest.to_ns && (hole = query_track_hole(reader, totals->thread, rest));) {
        struct time_range part = {MAX_OF(hole->time.from_ns, rest.from_ns),
                                  MIN_OF(hole->time.to_ns, rest.to_ns)};
        totals->unrecorded_ns += time_outside_mpi_ns(reader, totals->thread, part);
        rest.from_ns = part.to_ns;
    }
}

void ranks_finish(struct rank_summary *summary, struct trace_reader *reader)
{
    const struct catalog *catalog = reader_catalog(reader);
    size_t kept = 0;
    for (size_t i = 0; i < summary->ranks.count; i++)
        if (summary->ranks.items[i].mpi_calls)
            summary->ranks.items[kept++] = summary->ranks.items[i];
    summary->ranks.count = kept;
    sort_items(summary->ranks.items, kept, sizeof *summary->ranks.items, compare_ranks);
    sort_items(summary->traffic.items, summary->traffic.count, sizeof *summary->traffic.items, compare_traffic);
    int64_t all_work_ns = 0;
    for (size_t i = 0; i < kept; i++) {
        measure_holes(reader, &summary->ranks.items[i]);
        int64_t work_ns = rank_work_ns(&summary->ranks.items[i]);
        all_work_ns = saturating_add(all_work_ns, work_ns);
        if (i == 0 || work_ns > summary->most_work_ns) {
            summary->most_work_ns = work_ns;
            summary->busiest_rank = summary->ranks.items[i].rank;
        }
    }
    summary->mean_work_ns = kept ? all_work_ns / (int64_t)kept : 0;
    for (size_t i = 0; i < catalog->properties.count; i++)
        if (strcmp(catalog->properties.items[i].key, PROPERTY_JOB_SIZE) == 0)
            summary->job_size =
                MAX_OF(summary->job_size, leading_number(slice_of(catalog->properties.items[i].json)));
}

void ranks_free(struct rank_summary *summary)
{
    free(summary->ranks.items);
    free(summary->traffic.items);
    dictionary_free(&summary->rank_places);
    dictionary_free(&summary->traffic_places);
}
