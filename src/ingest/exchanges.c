/* Messages with one communicator, sender, receiver and tag are a channel, and arrive in the order in which they
 * were sent. They go to the receives in the order in which those were posted, but are numbered as they
 * complete; so the numbers are sorted apart from the receives, and the two are put together again:
 *
 *   sends             0       1
 *   receives posted   A       B       B completes first, so it has number 0, and A has 1
 *   matched           0 - A   1 - B
 *
 * A non-blocking collective is a mark where it completes, and its rank came when it was posted. A collective
 * kernel gets its number from kernel_series.h. All this costs one sort of the exchanges, and a second of the
 * receives. */
#include "ingest/exchanges.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "base/progress.h"
#include "ingest/kernel_series.h"

const char *const exchange_words[WORD_END] = {
    [WORD_NONE] = "",
    [WORD_COMM] = ARG_KEY_COMM,
    [WORD_NUMBER] = ARG_KEY_NUMBER,
    [WORD_PEER] = ARG_KEY_PEER,
    [WORD_TAG] = ARG_KEY_TAG,
    [WORD_POSTED] = ARG_KEY_POSTED,
    [WORD_ROOT] = ARG_KEY_ROOT,
    [WORD_WAITS_FOR] = ARG_KEY_WAITS_FOR,
    [WORD_GROUP] = VENDOR_KEY_GROUP,
    [WORD_COLLECTIVE] = VENDOR_KEY_COLLECTIVE,
    [WORD_ELEMENTS] = VENDOR_KEY_ELEMENTS,
    [WORD_ALL] = WAITS_FOR_ALL,
    [WORD_FIRST_AMONG_ALL] = VENDOR_AMONG_ALL,
    [WORD_FIRST_ROOTED] = VENDOR_ROOTED,
    [WORD_FIRST_UNEVEN] = VENDOR_UNEVEN,
};

struct member {
    uint32_t domain;
    int64_t start_ns, end_ns; /* fitted, not yet aligned */
    bool is_non_blocking;     /* then it starts when it was posted, and ends whenever the program asked */
};

/* The ends of one message, or the ranks of one collective. */
struct gathering {
    struct sort_key key;
    ARRAY(struct member) members;
    size_t sends;
    bool peer_is_here;
    uint64_t unmatched;
};

struct exchanges {
    struct clocks *clocks;
    struct sorter *numbered, *receives;
    struct kernel_series *kernels;
    struct dictionary jobs_by_process, jobs_by_rank;
    struct buffer packed;
    struct gathering gathering;
    uint64_t given_back;
};

bool note_is_from_matching(const char *code)
{
    return strcmp(code, "unmatched-message") == 0 || strcmp(code, "message-before-send") == 0 ||
           strcmp(code, "unmatched-collective") == 0 || strcmp(code, "missing-ranks") == 0;
}

struct exchanges *exchanges_new(struct clocks *clocks, size_t sorter_bytes, struct error *failure)
{
    struct exchanges *exchanges = xmalloc(sizeof *exchanges);
    *exchanges = (struct exchanges){.clocks = clocks,
                                    .numbered = sorter_new(sorter_bytes, failure),
                                    .receives = sorter_new(sorter_bytes, failure),
                                    .kernels = kernel_series_new(clocks, sorter_bytes, failure)};
    return exchanges;
}

void exchanges_free(struct exchanges *exchanges)
{
    if (!exchanges)
        return;
    sorter_free(exchanges->numbered);
    sorter_free(exchanges->receives);
    kernel_series_free(exchanges->kernels);
    dictionary_free(&exchanges->jobs_by_process);
    dictionary_free(&exchanges->jobs_by_rank);
    buffer_free(&exchanges->packed);
    free(exchanges->gathering.members.items);
    free(exchanges);
}

static const struct track *track_of(const struct exchanges *exchanges, const struct span *span)
{
    return &exchanges->clocks->catalog->tracks.items[span->track];
}

static int32_t rank_of(const struct exchanges *exchanges, const struct span *span)
{
    return exchanges->clocks->catalog->processes.items[track_of(exchanges, span)->process].rank;
}

static uint32_t count_one(struct dictionary *counts, struct slice key)
{
    uint32_t *count = dictionary_at(counts, key);
    *count = *count == DICTIONARY_ABSENT ? 1 : *count + 1;
    return *count;
}

/* A script may run several jobs. The second process with a rank belongs to the second of them. */
static uint32_t job_of(struct exchanges *exchanges, const struct span *span)
{
    int32_t rank = rank_of(exchanges, span);
    uint32_t *job = dictionary_at(&exchanges->jobs_by_process, KEY_OF(track_of(exchanges, span)->process));
    if (*job == DICTIONARY_ABSENT)
        *job = count_one(&exchanges->jobs_by_rank, KEY_OF(rank));
    return *job;
}

/* `detail` is a message's peer, a collective's posting from its start, or a kernel's series. */
static void pack(struct exchanges *exchanges, const struct span *span, int64_t detail, struct slice payload)
{
    struct buffer *packed = &exchanges->packed;
    packed->size = 0;
    buffer_put_varint(packed, span->track);
    buffer_put_signed(packed, span->start_ns);
    buffer_put_signed(packed, span_duration(span));
    buffer_put_signed(packed, detail);
    buffer_put_slice(packed, payload);
}

static bool is_named_collective(const struct envelope *envelope)
{
    return envelope->values[WORD_COLLECTIVE] >= WORD_FIRST_AMONG_ALL &&
           envelope->values[WORD_COLLECTIVE] < WORD_END;
}

/* A kernel that may be a send or a receive has none, and is not matched: not all of its group run it. */
static uint32_t series_of(struct exchanges *exchanges, const struct span *span, const struct envelope *envelope)
{
    int64_t operation = envelope->values[WORD_COLLECTIVE];
    if (span->role != KERNEL_COLLECTIVE && !is_named_collective(envelope))
        return NO_INDEX;
    struct series_name name = {.kernel = envelope->name,
                               .operation = operation,
                               .group = envelope->values[WORD_GROUP],
                               .needs_all = span->role == KERNEL_COLLECTIVE || operation < WORD_FIRST_ROOTED};
    return kernel_series_find(exchanges->kernels, span, name);
}

static void hold_kernel(struct exchanges *exchanges, const struct span *span, const struct envelope *envelope,
                        struct slice payload)
{
    bool has_size = envelope->has[WORD_ELEMENTS] && is_named_collective(envelope) &&
                    envelope->values[WORD_COLLECTIVE] < WORD_FIRST_UNEVEN;
    uint32_t series = series_of(exchanges, span, envelope);
    pack(exchanges, span, series, payload);
    kernel_series_add(exchanges->kernels, series, span,
                      has_size ? envelope->values[WORD_ELEMENTS] : NO_ELEMENTS,
                      buffer_slice(&exchanges->packed));
}

static enum exchange_part part_in_collective(const struct envelope *envelope, int32_t rank)
{
    bool is_root = envelope->has[WORD_ROOT] && envelope->values[WORD_ROOT] == rank;
    if (envelope->values[WORD_WAITS_FOR] == WORD_ROOT)
        return is_root ? PART_ROOT : PART_AFTER_ROOT;
    return envelope->values[WORD_WAITS_FOR] == WORD_ALL ? PART_AMONG_ALL : PART_OF_OTHER;
}

bool exchanges_find_key(struct exchanges *exchanges, const struct span *span, const struct envelope *envelope,
                        struct exchange_key *key)
{
    if (span->kind == KIND_KERNEL) {
        *key = (struct exchange_key){.part = PART_OF_OTHER_KERNEL};
        return series_of(exchanges, span, envelope) != NO_INDEX;
    }
    const int64_t *values = envelope->values;
    int32_t rank = rank_of(exchanges, span);
    if (rank == NO_RANK || !envelope->has[WORD_NUMBER])
        return false;
    bool sends = span_exchange(span) == SPAN_SENDS, is_message = span_exchange(span) != SPAN_COLLECTIVE;
    /* A collective's channel is the first two. */
    const int64_t channel[] = {job_of(exchanges, span), values[WORD_COMM], sends ? rank : values[WORD_PEER],
                               sends ? values[WORD_PEER] : rank, values[WORD_TAG]};
    struct slice name = {.data = (const char *)channel,
                         .size = is_message ? sizeof channel : 2 * sizeof *channel};
    *key = (struct exchange_key){.channel = hash_bytes(name, 0),
                                 .number = (uint64_t)values[WORD_NUMBER],
                                 .posted_ns = saturating_add(span->start_ns, values[WORD_POSTED]),
                                 .detail = is_message ? values[WORD_PEER] : MIN_OF(values[WORD_POSTED], 0),
                                 .part = sends        ? PART_SEND
                                         : is_message ? PART_RECEIVE
                                                      : part_in_collective(envelope, rank)};
    return true;
}

void exchanges_hold_call(struct exchanges *exchanges, const struct span *span, const struct exchange_key *key,
                         struct slice payload)
{
    pack(exchanges, span, key->detail, payload);
    sorter_push(exchanges->numbered, (struct sort_key){key->channel, key->number, key->part},
                key->part == PART_RECEIVE ? NO_SLICE : buffer_slice(&exchanges->packed));
    if (key->part == PART_RECEIVE)
        sorter_push(exchanges->receives,
                    (struct sort_key){key->channel, key_from_signed(key->posted_ns), key->number},
                    buffer_slice(&exchanges->packed));
}

bool exchanges_hold(struct exchanges *exchanges, const struct span *span, const struct envelope *envelope,
                    struct slice payload)
{
    struct exchange_key key;
    if (!exchanges_find_key(exchanges, span, envelope, &key))
        return false;
    if (span->kind == KIND_KERNEL)
        hold_kernel(exchanges, span, envelope, payload);
    else
        exchanges_hold_call(exchanges, span, &key, payload);
    return true;
}

static void number_kernels(struct exchanges *exchanges)
{
    for (struct numbered_kernel kernel; kernel_series_next(exchanges->kernels, &kernel);)
        sorter_push(exchanges->numbered,
                    (struct sort_key){.major = hash_bytes(KEY_OF(kernel.series), KIND_KERNEL),
                                      .middle = kernel.number,
                                      .minor = kernel.needs_all ? PART_KERNEL_AMONG_ALL : PART_OF_OTHER_KERNEL},
                    kernel.payload);
}

static void bound_among_all(struct alignment *alignment, const struct member *members, size_t count,
                            bool on_device)
{
    const struct member *first = members;
    int64_t shortest_ns = INT64_MAX;
    for (const struct member *member = members; member < members + count; member++) {
        first = member->domain < first->domain ? member : first;
        shortest_ns = MIN_OF(shortest_ns, member->end_ns - member->start_ns);
    }
    for (const struct member *member = members; member < members + count; member++) {
        alignment_add_order(alignment, first->domain, first->start_ns, member->domain, member->end_ns);
        alignment_add_order(alignment, member->domain, member->start_ns, first->domain, first->end_ns);
        if (first->is_non_blocking || member->is_non_blocking)
            continue;
        /* On a host, a rank can be preempted for any time before it notes the end. */
        alignment_add_meeting(alignment, first->domain, first->end_ns, member->domain, member->end_ns,
                              on_device ? shortest_ns : NO_SLACK_KNOWN);
    }
}

static void conclude(struct alignment *alignment, struct gathering *gathering)
{
    const struct member *members = gathering->members.items;
    size_t count = gathering->members.count;
    uint64_t first_part = gathering->key.minor;
    bool is_paired = count == 2 && gathering->sends == 1;
    if (first_part <= PART_RECEIVE && !is_paired)
        gathering->unmatched += gathering->peer_is_here ? count : 0;
    else if (first_part == PART_SEND || first_part == PART_ROOT)
        for (size_t i = 1; i < count; i++)
            alignment_add_order(alignment, members[0].domain, members[0].start_ns, members[i].domain,
                                members[i].end_ns);
    else if (first_part == PART_AMONG_ALL || first_part == PART_KERNEL_AMONG_ALL)
        bound_among_all(alignment, members, count, first_part == PART_KERNEL_AMONG_ALL);
    gathering->members.count = gathering->sends = 0;
}

static void gather(struct exchanges *exchanges, const struct matched_exchange *matched, enum exchange_part part,
                   int32_t peer)
{
    struct gathering *gathering = &exchanges->gathering;
    const struct clock_state *state = clock_of_track(exchanges->clocks, matched->track);
    struct member member = {
        .domain = state->domain,
        .is_non_blocking = matched->end.offset_ns < 0,
        .start_ns = clock_fit_map(&state->clock.fit, saturating_add(matched->start_ns, matched->end.offset_ns)),
        .end_ns = clock_fit_map(&state->clock.fit, matched->end_ns)};
    if (time_is_valid(member.start_ns) && time_is_valid(member.end_ns) && !state->clock.floating)
        *ARRAY_PUSH(gathering->members) = member;
    exchanges->clocks->alignment.domains.items[state->domain].has_messages |= part < PART_KERNEL_AMONG_ALL;
    gathering->sends += part == PART_SEND;
    if (part <= PART_RECEIVE)
        gathering->peer_is_here = dictionary_get(&exchanges->jobs_by_rank, KEY_OF(peer)) != DICTIONARY_ABSENT;
}

static enum link_role role_of(enum exchange_part part)
{
    if (part == PART_SEND || part == PART_ROOT)
        return ROLE_SOURCE;
    return part == PART_RECEIVE || part == PART_AFTER_ROOT ? ROLE_TARGET : ROLE_MEMBER;
}

struct link_end exchange_link_end(const struct exchange_key *key)
{
    return (struct link_end){
        .id = hash_bytes(KEY_OF(key->channel), key->number),
        .type = LINK_MESSAGE,
        .role = role_of(key->part),
        .offset_ns = key->part > PART_RECEIVE && key->part < PART_KERNEL_AMONG_ALL ? key->detail : 0};
}

static bool finish(struct exchanges *exchanges)
{
    conclude(&exchanges->clocks->alignment, &exchanges->gathering);
    notes_add(&exchanges->clocks->catalog->notes, "unmatched-message", exchanges->gathering.unmatched,
              "a message's other end is not in the trace of its rank, as when recording began or ended between "
              "the two");
    return false;
}

bool exchanges_next(struct exchanges *exchanges, struct matched_exchange *matched)
{
    if (exchanges->given_back == 0)
        number_kernels(exchanges);
    struct sorted_record record;
    if (!sorter_next(exchanges->numbered, &record))
        return finish(exchanges);
    struct sort_key key = record.key;
    struct gathering *gathering = &exchanges->gathering;
    if (exchanges->given_back == 0 || key.major != gathering->key.major ||
        key.middle != gathering->key.middle) {
        conclude(&exchanges->clocks->alignment, gathering);
        gathering->key = key;
    }
    enum exchange_part part = (enum exchange_part)key.minor;
    if (part == PART_RECEIVE && !sorter_next(exchanges->receives, &record))
        return finish(exchanges);

    struct cursor cursor = cursor_over(record.payload);
    matched->track = (uint32_t)cursor_varint(&cursor);
    matched->start_ns = cursor_signed(&cursor);
    matched->end_ns = matched->start_ns + cursor_signed(&cursor);
    int64_t detail = cursor_signed(&cursor);
    matched->payload = cursor_rest(&cursor);
    matched->end = exchange_link_end(
        &(struct exchange_key){.channel = key.major, .number = key.middle, .detail = detail, .part = part});
    bool is_kernel = part >= PART_KERNEL_AMONG_ALL;
    matched->is_linked = !is_kernel || kernel_series_is_trusted(exchanges->kernels, (uint32_t)detail);
    if (matched->is_linked)
        gather(exchanges, matched, part, (int32_t)detail);
    progress_step("matching messages", exchanges->given_back++, sorter_count(exchanges->numbered));
    return true;
}
