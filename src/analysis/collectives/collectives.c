#include "analysis/collectives/collectives.h"

#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "query/job.h"

/* Past it, new kinds lose their sizes and groups. */
#define ROWS_MAX 16384

struct tally {
    struct collectives *collectives;
    struct time_range range;
    bool lacks_ranks;
    ARRAY(struct rank_part) members; /* of one collective, in the order of their coming */
    struct dictionary places;
    struct dictionary unmatched; /* by row and party: how many */
};

static uint32_t row_of(struct tally *tally, struct collective_kind kind)
{
    if (tally->places.count >= ROWS_MAX && dictionary_get(&tally->places, KEY_OF(kind)) == DICTIONARY_ABSENT)
        kind = (struct collective_kind){
            .bytes = NO_SIZE, .ranks = NO_SIZE, .operation = kind.operation, .form = kind.form};
    uint32_t *place = dictionary_at(&tally->places, KEY_OF(kind));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)tally->collectives->rows.count;
        *ARRAY_PUSH(tally->collectives->rows) = (struct collective_row){.kind = kind};
    }
    return *place;
}

static struct collective_kind kind_of(const struct rank_part *member)
{
    struct collective_kind kind = {.bytes = member->bytes,
                                   .ranks = member->ranks,
                                   .group = member->group,
                                   .name = member->name,
                                   .operation = member->operation,
                                   .form = member->form,
                                   .size_is_as_given = member->size_meaning == SIZE_AS_GIVEN};
    if (member->size_meaning == SIZE_OF_PART && kind.bytes != NO_SIZE)
        kind.bytes = kind.ranks == NO_SIZE ? NO_SIZE : scale_by(kind.bytes, kind.ranks, 1);
    return kind;
}

static int64_t own_ns(const struct rank_part *member)
{
    return member->posting.to_ns - member->posting.from_ns +
           (member->time.to_ns - member->time.from_ns) / member->sharing;
}

/* All ranks of a group run the same collectives, so there were as many as the busiest rank has. */
static void add_unmatched(struct tally *tally, struct collective_kind kind, const struct rank_part *member)
{
    const uint32_t key[] = {row_of(tally, kind), member->party};
    struct collective_row *row = &tally->collectives->rows.items[key[0]];
    uint32_t *count = dictionary_at(&tally->unmatched, KEY_OF(key));
    *count = *count == DICTIONARY_ABSENT ? 1 : *count + 1;
    row->unmatched = MAX_OF(row->unmatched, *count);
    row->total_ns = saturating_add(row->total_ns, own_ns(member));
    longest_offer(&row->part, member->ref, own_ns(member));
}

/* When the last rank came, of those that came by `time_ns`. */
static int64_t last_coming(const struct tally *tally, int64_t time_ns)
{
    size_t low = 1, high = tally->members.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tally->members.items[middle].came_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return tally->members.items[low - 1].came_ns;
}

static void add_matched(struct tally *tally, struct collective_kind kind)
{
    uint32_t place = row_of(tally, kind);
    struct collective_row *row = &tally->collectives->rows.items[place];
    int64_t longest_ns = 0;
    for (size_t i = 0; i < tally->members.count; i++) {
        const struct rank_part *member = &tally->members.items[i];
        int64_t ready_ns = last_coming(tally, member->time.to_ns);
        int64_t wait_ns = MAX_OF(ready_ns - member->time.from_ns, 0) / member->sharing +
                          MAX_OF(MIN_OF(ready_ns, member->posting.to_ns) - member->posting.from_ns, 0);
        row->wait_ns = saturating_add(row->wait_ns, wait_ns);
        row->transfer_ns = saturating_add(row->transfer_ns, own_ns(member) - wait_ns);
        row->total_ns = saturating_add(row->total_ns, own_ns(member));
        longest_offer(&row->part, member->ref, own_ns(member));
        longest_ns = MAX_OF(longest_ns, member->time.to_ns - ready_ns);
    }
    row->moving_ns = saturating_add(row->moving_ns, longest_ns);
    row->matched++;
}

/* Takes into `all` what it lacks. False if the two cannot be of one collective. */
static bool agree(struct rank_part *all, const struct rank_part *one, bool *sizes_differ)
{
    if ((all->operation && one->operation && all->operation != one->operation) ||
        (all->group && one->group && all->group != one->group))
        return false;
    if (!all->operation && one->operation) {
        all->operation = one->operation;
        all->name = 0;
    }
    all->group = all->group ? all->group : one->group;
    all->ranks = MAX_OF(all->ranks, one->ranks);
    all->has_links |= one->has_links;
    all->must_have_links |= one->must_have_links;
    /* A rank that only receives, or works in place, may have no size. */
    *sizes_differ |= all->bytes > 0 && one->bytes > 0 && all->bytes != one->bytes;
    if (one->bytes > all->bytes) {
        all->bytes = one->bytes;
        all->size_meaning = one->size_meaning;
    }
    return true;
}

static void conclude(struct tally *tally)
{
    const struct rank_part *members = tally->members.items;
    int64_t count = (int64_t)tally->members.count;
    if (count == 0 || members[0].came_ns < tally->range.from_ns || members[0].came_ns >= tally->range.to_ns)
        return;
    struct rank_part all = members[0];
    bool is_one = true, sizes_differ = false;
    for (int64_t i = 1; is_one && i < count; i++)
        is_one = agree(&all, &members[i], &sizes_differ);
    if (sizes_differ && all.size_meaning != SIZE_AS_GIVEN)
        all.bytes = NO_SIZE;
    if (all.ranks == NO_SIZE && count > 1 && !tally->lacks_ranks)
        all.ranks = count;
    /* Links are left out where the ranks' clocks contradict the match. */
    if (is_one && all.ranks == count && (count == 1 || all.has_links || !all.must_have_links)) {
        add_matched(tally, kind_of(&all));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        add_unmatched(tally, kind_of(is_one ? &all : &members[i]), &members[i]);
}

static int compare_rows(const void *left, const void *right)
{
    const struct collective_row *a = left, *b = right;
    if (a->total_ns != b->total_ns)
        return COMPARE(b->total_ns, a->total_ns);
    if (a->kind.operation != b->kind.operation)
        return COMPARE(a->kind.operation, b->kind.operation);
    return a->kind.bytes != b->kind.bytes ? COMPARE(b->kind.bytes, a->kind.bytes)
                                          : COMPARE(a->kind.group, b->kind.group);
}

bool collectives_find(struct trace_reader *reader, struct time_range range, struct collectives *collectives,
                      struct error *error)
{
    *collectives = (struct collectives){0};
    struct error failure = {0};
    struct sorter *sorter = sorter_new(reader_memory(reader) / 4, &failure);
    collectives->never_completed = members_gather(reader, sorter, &collectives->texts);
    struct tally tally = {.collectives = collectives,
                          .range = range,
                          .lacks_ranks = query_job_ranks(reader_catalog(reader)).missing > 0};
    struct sort_key key = {0};
    for (struct sorted_record record; sorter_next(sorter, &record); key = record.key) {
        if (record.key.major != key.major || record.key.middle != key.middle) {
            conclude(&tally);
            tally.members.count = 0;
        }
        memcpy(ARRAY_PUSH(tally.members), record.payload.data, sizeof(struct rank_part));
    }
    conclude(&tally);
    sort_items(collectives->rows.items, collectives->rows.count, sizeof *collectives->rows.items, compare_rows);
    sorter_free(sorter);
    free(tally.members.items);
    dictionary_free(&tally.places);
    dictionary_free(&tally.unmatched);
    if (error_is_set(&failure))
        *error = failure;
    return !error_is_set(&failure);
}

void collectives_free(struct collectives *collectives)
{
    free(collectives->rows.items);
    member_texts_free(&collectives->texts);
}

double collective_algorithm_bandwidth(const struct collective_row *row)
{
    if (row->kind.bytes <= 0 || row->kind.ranks < 2 || row->kind.size_is_as_given || row->moving_ns <= 0)
        return NAN;
    return (double)row->kind.bytes * (double)row->matched / (double)row->moving_ns;
}

/* The factors are those of nccl-tests: doc/PERFORMANCE.md, and src/gather.cu and scatter.cu for those two. */
double collective_bus_bandwidth(const struct collective_row *row)
{
    double bandwidth = collective_algorithm_bandwidth(row), ranks = (double)row->kind.ranks;
    switch (row->kind.operation) {
    case OPERATION_ALLREDUCE: return bandwidth * 2 * (ranks - 1) / ranks;
    case OPERATION_ALLGATHER:
    case OPERATION_REDUCESCATTER:
    case OPERATION_ALLTOALL:
    case OPERATION_GATHER:
    case OPERATION_SCATTER: return bandwidth * (ranks - 1) / ranks;
    case OPERATION_BROADCAST:
    case OPERATION_REDUCE: return bandwidth;
    default: return NAN;
    }
}
