/* Each exchange has links to the ranks that it depended on, made on import. The latest of their starts splits
 * it. If rank 0 is in a barrier from 10 to 52 ms and rank 3 enters at 50, then 40 ms are waiting and 2 ms are
 * transfer. An exchange costs a walk over its links. */
#include "analysis/why/exchange_totals.h"

#include <stdlib.h>

#include "analysis/why/lost_time.h"
#include "base/decimal.h"
#include "model/roles.h"
#include "query/abandon.h"
#include "query/links.h"

#define NAMES_MAX 4096

struct peers {
    int64_t ready_ns;
    bool has_ends, has_links;
};

/* A send that has not ended when its receive is posted was waiting for that. */
static void take_latest(struct trace_reader *reader, const struct found_span *end, const struct span *call,
                        struct peers *peers)
{
    bool has_links = false;
    peers->has_ends = true;
    for (int side = LINK_TO; side >= LINK_FROM; side--) {
        bool may_wait = side == LINK_TO || span_exchange(&end->span) == SPAN_SENDS;
        struct link_cursor links = reader_links(reader, end->ref, (enum link_side)side);
        for (struct link link; (may_wait || !has_links) && reader_next_link(&links, &link);) {
            struct found_span other = {.ref = link.ends[!side]};
            struct arg posted;
            has_links |= link.type == LINK_MESSAGE;
            if (link.type != LINK_MESSAGE || !may_wait || !reader_span(reader, other.ref, &other.span))
                continue;
            if (other.span.flags & SPAN_RECEIVES && query_known_arg(reader, other.ref, KNOWN_POSTED, &posted))
                other.span.start_ns = saturating_add(other.span.start_ns, MIN_OF(posted.value, 0));
            if (side == LINK_TO || other.span.start_ns < call->end_ns)
                peers->ready_ns = MAX_OF(peers->ready_ns, other.span.start_ns);
        }
    }
    peers->has_links |= has_links;
}

static struct peers find_peers(struct trace_reader *reader, const struct found_span *span)
{
    struct peers peers = {0};
    if (span_exchange(&span->span))
        take_latest(reader, span, &span->span, &peers);
    /* A call that completes several requests has a mark for each, inside it or at its end. */
    size_t count = 0;
    const struct lane *lanes =
        span->span.kind == KIND_MPI ? reader_track_lanes(reader, span->span.track, &count) : NULL;
    for (size_t i = lane_depth(span->ref.lane); i < MIN_OF(count, lane_depth(span->ref.lane) + 2); i++) {
        struct found_span mark = {
            .ref = {lanes[i].key, reader_lane_seek(reader, &lanes[i], span->span.start_ns + 1)}};
        for (; reader_span(reader, mark.ref, &mark.span) && mark.span.start_ns <= span->span.end_ns;
             mark.ref.index++)
            if (mark.span.kind == KIND_MARK && span_exchange(&mark.span))
                take_latest(reader, &mark, &span->span, &peers);
    }
    return peers;
}

static struct exchange_total *total_of(struct exchange_totals *totals, uint32_t name)
{
    if (totals->all.count >= NAMES_MAX && dictionary_get(&totals->places, KEY_OF(name)) == DICTIONARY_ABSENT)
        name = 0;
    uint32_t *place = dictionary_at(&totals->places, KEY_OF(name));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)totals->all.count;
        *ARRAY_PUSH(totals->all) = (struct exchange_total){.name = name};
    }
    return &totals->all.items[*place];
}

void exchange_totals_add(struct exchange_totals *totals, const struct found_span *found)
{
    struct time_range time = span_within(&found->span, totals->range);
    struct peers peers = find_peers(totals->reader, found);
    struct exchange_total *total = total_of(totals, found->span.name);
    total->count++;
    totals->has_links |= peers.has_links;
    /* Nothing shows that a call which has not returned ever came to move data. */
    if ((peers.has_ends && !peers.has_links) || found->span.flags & SPAN_UNFINISHED) {
        total->unmatched++;
        total->unmatched_ns = saturating_add(total->unmatched_ns, range_length(time));
        return;
    }
    int64_t ready_ns = MIN_OF(MAX_OF(peers.ready_ns, time.from_ns), time.to_ns);
    total->wait_ns = saturating_add(total->wait_ns, ready_ns - time.from_ns);
    total->transfer_ns = saturating_add(total->transfer_ns, time.to_ns - ready_ns);
}

void exchange_totals_add_mpi(struct exchange_totals *totals)
{
    struct trace_reader *reader = totals->reader;
    for (size_t i = 0; i < reader_lanes(reader).count; i++) {
        const struct track *track =
            &reader_catalog(reader)->tracks.items[lane_track(reader_lanes(reader).items[i].key)];
        if (track->type != TRACK_THREAD ||
            reader_catalog(reader)->processes.items[track->process].rank == NO_RANK)
            continue;
        struct span_cursor *calls = span_cursor_new(reader, totals->range, KIND_BIT(KIND_MPI));
        span_cursor_add_lane(calls, &reader_lanes(reader).items[i]);
        for (const struct found_span *found; (found = span_cursor_next_wanted(calls));)
            if (found->span.role != CALL_JOB_SETUP)
                exchange_totals_add(totals, found);
        span_cursor_free(calls);
    }
    /* Where no call has a peer in the trace, none of them is known not to have waited. */
    for (size_t i = 0; !totals->has_links && i < totals->all.count; i++) {
        struct exchange_total *total = &totals->all.items[i];
        total->unmatched = total->count;
        total->unmatched_ns = saturating_add(total->unmatched_ns, total->transfer_ns);
        total->transfer_ns = 0;
    }
}

void exchange_totals_free(struct exchange_totals *totals)
{
    free(totals->all.items);
    dictionary_free(&totals->places);
}
