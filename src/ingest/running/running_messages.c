#include "ingest/running/running_messages.h"

#include <stdlib.h>

#include "ingest/linking.h"

/* Of the budget, with the dictionary's share and room to grow. */
#define BYTES_PER_CHANNEL 256
#define BYTES_PER_WAITING_CALL 256

struct channel {
    uint64_t linked_end;      /* the number after the last that was linked; 0 before the first */
    int64_t linked_posted_ns; /* the latest posting of a receive that was linked */
    size_t most_ranks;
    bool is_held;
};

struct running_messages {
    size_t budget_bytes;
    struct dictionary places;
    ARRAY(struct channel) channels;
    struct sorter *calls, *carried; /* by the channel's place, number and part */
    uint64_t carried_count;
    call_list of_channel, receives;
    bool has_failed;
};

struct running_messages *running_messages_new(size_t budget_bytes, struct error *failure)
{
    struct running_messages *messages = xmalloc(sizeof *messages);
    *messages = (struct running_messages){.budget_bytes = budget_bytes,
                                          .calls = sorter_new(budget_bytes, failure),
                                          .carried = sorter_new(budget_bytes, failure)};
    return messages;
}

void running_messages_free(struct running_messages *messages)
{
    sorter_free(messages->calls);
    sorter_free(messages->carried);
    dictionary_free(&messages->places);
    free(messages->channels.items);
    free(messages->of_channel.items);
    free(messages->receives.items);
    free(messages);
}

/* The place of a new call's channel. */
static uint32_t admit(struct running_messages *messages, const struct exchange_key *key)
{
    uint32_t *place = dictionary_at(&messages->places, KEY_OF(key->channel));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)messages->channels.count;
        *ARRAY_PUSH(messages->channels) = (struct channel){.linked_posted_ns = INT64_MIN};
    }
    const struct channel *channel = &messages->channels.items[*place];
    messages->has_failed |= key->number < channel->linked_end || key->number == UINT64_MAX ||
                            (key->part == PART_RECEIVE && key->posted_ns < channel->linked_posted_ns) ||
                            messages->channels.count > messages->budget_bytes / BYTES_PER_CHANNEL;
    return *place;
}

static void push(struct sorter *calls, uint64_t channel, const struct placed_call *call)
{
    sorter_push(calls, (struct sort_key){channel, call->key.number, call->key.part}, KEY_OF(*call));
}

void running_messages_add(struct running_messages *messages, const struct placed_call *call)
{
    push(messages->calls, admit(messages, &call->key), call);
}

void running_messages_see_held(struct running_messages *messages, const struct exchange_key *key)
{
    uint32_t place = admit(messages, key);
    messages->channels.items[place].is_held = true;
}

uint64_t running_messages_fresh(const struct running_messages *messages)
{
    return sorter_count(messages->calls) - messages->carried_count;
}

static int compare_postings(const void *left, const void *right)
{
    const struct placed_call *a = left, *b = right;
    return a->key.posted_ns != b->key.posted_ns ? COMPARE(a->key.posted_ns, b->key.posted_ns)
                                                : COMPARE(a->key.number, b->key.number);
}

/* The receives trade places, and each place keeps its number. */
static void order_receives_by_posting(struct running_messages *messages)
{
    call_list *calls = &messages->of_channel, *receives = &messages->receives;
    bool is_in_order = true;
    int64_t posted_ns = INT64_MIN;
    for (size_t i = 0; i < calls->count; i++) {
        if (calls->items[i].key.part == PART_RECEIVE) {
            is_in_order &= calls->items[i].key.posted_ns >= posted_ns;
            posted_ns = calls->items[i].key.posted_ns;
        }
    }
    if (is_in_order)
        return;
    receives->count = 0;
    for (size_t i = 0; i < calls->count; i++)
        if (calls->items[i].key.part == PART_RECEIVE)
            *ARRAY_PUSH(*receives) = calls->items[i];
    sort_items(receives->items, receives->count, sizeof *receives->items, compare_postings);
    for (size_t i = 0, next = 0; i < calls->count; i++) {
        uint64_t number = calls->items[i].key.number;
        if (calls->items[i].key.part == PART_RECEIVE) {
            calls->items[i] = receives->items[next++];
            calls->items[i].key.number = number;
        }
    }
}

static size_t count_with_number(const call_list *calls, size_t first)
{
    size_t end = first + 1;
    while (end < calls->count && calls->items[end].key.number == calls->items[first].key.number)
        end++;
    return end - first;
}

static bool is_complete(const struct channel *channel, const struct placed_call *group, size_t count)
{
    if (group->key.part > PART_RECEIVE)
        return count == channel->most_ranks;
    return count == 2 && group[0].key.part == PART_SEND && group[1].key.part == PART_RECEIVE;
}

static void link_group(struct channel *channel, const struct placed_call *group, size_t count, uint32_t scope,
                       struct sorter *ends)
{
    for (const struct placed_call *call = group; call < group + count; call++) {
        struct link_end end = exchange_link_end(&call->key);
        end.scope = scope;
        linking_push(ends, &end, call->track, &call->place);
        if (call->key.part == PART_RECEIVE)
            channel->linked_posted_ns = MAX_OF(channel->linked_posted_ns, call->key.posted_ns);
    }
    channel->linked_end = MAX_OF(channel->linked_end, group->key.number + 1);
}

static void pass_channel(struct running_messages *messages, uint64_t place, uint32_t scope, struct sorter *ends)
{
    struct channel *channel = &messages->channels.items[place];
    call_list *calls = &messages->of_channel;
    order_receives_by_posting(messages);
    for (size_t first = 0, count; first < calls->count; first += count) {
        count = count_with_number(calls, first);
        channel->most_ranks = MAX_OF(channel->most_ranks, count);
    }
    bool is_ripe = !channel->is_held;
    for (size_t first = 0, count; first < calls->count; first += count) {
        struct placed_call *group = calls->items + first;
        count = count_with_number(calls, first);
        for (size_t i = 0; i < count; i++)
            is_ripe &= group[i].is_old;
        if (is_ripe && is_complete(channel, group, count)) {
            link_group(channel, group, count, scope, ends);
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            group[i].is_old = true;
            push(messages->carried, place, &group[i]);
        }
    }
    calls->count = 0;
}

void running_messages_pass(struct running_messages *messages, uint32_t scope, struct sorter *ends)
{
    struct sorter *calls = messages->calls;
    uint64_t place = 0;
    for (struct sorted_record record; sorter_next(calls, &record); place = record.key.major) {
        if (messages->of_channel.count && record.key.major != place)
            pass_channel(messages, place, scope, ends);
        memcpy(ARRAY_PUSH(messages->of_channel), record.payload.data, sizeof(struct placed_call));
    }
    if (messages->of_channel.count)
        pass_channel(messages, place, scope, ends);
    sorter_clear(calls);
    messages->calls = messages->carried;
    messages->carried = calls;
    messages->carried_count = sorter_count(messages->calls);
    messages->has_failed |= messages->carried_count > messages->budget_bytes / BYTES_PER_WAITING_CALL;
}

bool running_messages_next_left(struct running_messages *messages, struct placed_call *call)
{
    struct sorted_record record;
    bool has_one = sorter_next(messages->calls, &record);
    if (has_one)
        memcpy(call, record.payload.data, sizeof *call);
    return has_one;
}

bool running_messages_failed(const struct running_messages *messages)
{
    return messages->has_failed;
}
