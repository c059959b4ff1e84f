#include "ingest/pairing.h"

#include <stdlib.h>

#include "base/progress.h"
#include "ingest/in_order.h"
#include "ingest/packed_event.h"
#include "ingest/sink-private.h"

/* How many open spans an end looks through for its name. */
#define SEARCH_DEPTH 64
#define EARLY_KEYS_MAX 4096
#define EARLY_DEPTH_MAX 256
#define LONE_HALVES_MAX 256

enum half {
    BEGIN,
    END,
    WHOLE,
};

struct open_span {
    uint32_t track, name;
    int64_t start_ns;
    size_t offset, size; /* of its packed event in `packed` */
};

struct pairing {
    struct sink *sink;
    struct pair_key key;
    bool is_early;
    ARRAY(struct open_span) stack;
    struct buffer packed, args;
    link_end_list links, end_links;
    uint64_t orphan_ends, unfinished;
};

/* One key's begins and ends, while they come in order. */
struct early_key {
    struct pairing pairing;
    int64_t latest_ns;
    bool is_sorted; /* from `latest_ns` on, they go to the sorter */
};

/* Of a single key. An end comes first if it is on another thread. */
struct lone_half {
    struct pair_key key;
    bool is_end;
    uint32_t track;
    int64_t time_ns;
    struct buffer packed;
};

struct early_pairs {
    struct dictionary places;
    ARRAY(struct early_key) keys;
    ARRAY(struct lone_half) lone; /* as they came */
    struct pairing single;
};

static void push(struct sink *sink, struct pair_key key, enum half half, const struct sink_event *event)
{
    struct buffer *scratch = &sink->scratch;
    scratch->size = 0;
    buffer_put_varint(scratch, event->span.track);
    buffer_put_char(scratch, key.by_name);
    buffer_put_char(scratch, (char)half);
    event_pack(scratch, event);
    sorter_push(sink->pairs, (struct sort_key){key.scope, key.id, key_from_signed(event->span.end_ns)},
                buffer_slice(scratch));
}

void pairing_push_whole(struct sink *sink, struct pair_key key, const struct sink_event *event)
{
    push(sink, key, WHOLE, event);
}

static void add_span(struct pairing *pairing, const struct sink_event *event)
{
    struct sink *sink = pairing->sink;
    if (pairing->is_early && in_order_holds(sink->order, event->span.track))
        pairing_push_whole(sink, pairing->key, event);
    else
        sink_add_ranked(sink, event, &(struct sort_key){TIE_PAIRED, pairing->key.scope, pairing->key.id});
}

static struct sink_event open_event(struct pairing *pairing, size_t index)
{
    struct open_span open = pairing->stack.items[index];
    struct cursor cursor = cursor_over((struct slice){pairing->packed.data + open.offset, open.size});
    return event_unpack(&cursor, open.track, open.start_ns, &pairing->links);
}

static void close_span(struct pairing *pairing, size_t index, int64_t end_ns, const struct sink_event *end)
{
    struct open_span *stack = pairing->stack.items, open = stack[index];
    struct sink_event event = open_event(pairing, index);
    event.span.end_ns = MAX_OF(end_ns, open.start_ns);
    if (!end) {
        event.span.flags |= SPAN_UNFINISHED;
    } else if (end->args.size) {
        args_merge(&pairing->args, event.args, end->args);
        event.args = buffer_slice(&pairing->args);
    }
    add_span(pairing, &event);

    size_t after = open.offset + open.size;
    memmove(pairing->packed.data + open.offset, pairing->packed.data + after, pairing->packed.size - after);
    pairing->packed.size -= open.size;
    for (pairing->stack.count--; index < pairing->stack.count; index++) {
        stack[index] = stack[index + 1];
        stack[index].offset -= open.size;
    }
}

/* The latest begin that fits best: the same name counts most, then the same track. */
static size_t best_match(const struct pairing *pairing, const struct span *end)
{
    size_t best = pairing->stack.count - 1;
    int best_score = -1;
    for (size_t i = pairing->stack.count; i-- > 0 && pairing->stack.count - i <= SEARCH_DEPTH;) {
        const struct open_span *open = &pairing->stack.items[i];
        int score = 2 * (open->name == end->name) + (open->track == end->track);
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static void take_half(struct pairing *pairing, bool is_end, const struct sink_event *event)
{
    const struct span *span = &event->span;
    if (!is_end) {
        size_t offset = pairing->packed.size;
        event_pack(&pairing->packed, event);
        *ARRAY_PUSH(pairing->stack) = (struct open_span){.track = span->track,
                                                         .name = span->name,
                                                         .start_ns = span->start_ns,
                                                         .offset = offset,
                                                         .size = pairing->packed.size - offset};
    } else if (pairing->stack.count == 0) {
        pairing->orphan_ends += sink_extent_of_track(pairing->sink, span->track) != EXTENT_WINDOWS;
    } else {
        close_span(pairing, pairing->key.by_name ? best_match(pairing, span) : pairing->stack.count - 1,
                   span->start_ns, event);
    }
}

static void take_record(struct pairing *pairing, const struct sorted_record *record)
{
    struct cursor cursor = cursor_over(record->payload);
    uint32_t track = (uint32_t)cursor_varint(&cursor);
    pairing->key = (struct pair_key){
        .scope = (uint32_t)record->key.major, .id = record->key.middle, .by_name = cursor_varint(&cursor)};
    enum half half = (enum half)cursor_varint(&cursor);
    struct sink_event event = event_unpack(&cursor, track, 0, &pairing->end_links);
    event.span.start_ns = key_to_signed(record->key.minor) - event.span.end_ns;
    event.span.end_ns = key_to_signed(record->key.minor);
    if (half == WHOLE)
        add_span(pairing, &event);
    else
        take_half(pairing, half == END, &event);
}

static void pairing_free(struct pairing *pairing)
{
    free(pairing->stack.items);
    free(pairing->links.items);
    free(pairing->end_links.items);
    buffer_free(&pairing->packed);
    buffer_free(&pairing->args);
    *pairing = (struct pairing){0};
}

static struct early_pairs *early_pairs_of(struct sink *sink)
{
    if (!sink->early_pairs)
        sink->early_pairs = xcalloc(1, sizeof *sink->early_pairs);
    return sink->early_pairs;
}

/* NULL if there are too many. */
static struct early_key *find_early_key(struct sink *sink, struct pair_key key)
{
    struct early_pairs *early = early_pairs_of(sink);
    const uint64_t name[] = {key.scope, key.id};
    uint32_t place = dictionary_get(&early->places, KEY_OF(name));
    if (place == DICTIONARY_ABSENT && early->keys.count < EARLY_KEYS_MAX) {
        place = *dictionary_at(&early->places, KEY_OF(name)) = (uint32_t)early->keys.count;
        *ARRAY_PUSH(early->keys) =
            (struct early_key){.pairing = {.sink = sink, .key = key, .is_early = true}, .latest_ns = INT64_MIN};
    }
    return place == DICTIONARY_ABSENT ? NULL : &early->keys.items[place];
}

static void start_sorting(struct early_key *early)
{
    struct pairing *pairing = &early->pairing;
    for (size_t i = 0; i < pairing->stack.count; i++) {
        struct sink_event begin = open_event(pairing, i);
        push(pairing->sink, pairing->key, BEGIN, &begin);
    }
    pairing_free(pairing);
    early->is_sorted = true;
}

static struct lone_half take_lone(struct early_pairs *early, size_t index)
{
    struct lone_half half = early->lone.items[index];
    memmove(early->lone.items + index, early->lone.items + index + 1,
            (--early->lone.count - index) * sizeof half);
    return half;
}

static struct sink_event lone_event(const struct lone_half *half, link_end_list *links)
{
    struct cursor cursor = cursor_over(buffer_slice(&half->packed));
    return event_unpack(&cursor, half->track, half->time_ns, links);
}

static void sort_lone(struct sink *sink, struct lone_half half)
{
    struct sink_event event = lone_event(&half, &sink->early_pairs->single.end_links);
    push(sink, half.key, half.is_end ? END : BEGIN, &event);
    buffer_free(&half.packed);
}

/* `half` came first. Of equal times, the sort would put that first too. */
static void join_single(struct sink *sink, struct lone_half half, bool is_end, const struct sink_event *event)
{
    struct pairing *pairing = &sink->early_pairs->single;
    struct sink_event other = lone_event(&half, &pairing->end_links);
    pairing->sink = sink;
    pairing->key = half.key;
    pairing->is_early = true;
    if (half.is_end != is_end && is_end == (half.time_ns <= event->span.start_ns)) {
        take_half(pairing, false, is_end ? &other : event);
        take_half(pairing, true, is_end ? event : &other);
    } else {
        in_order_give_up(sink->order);
    }
    buffer_free(&half.packed);
}

static void add_single(struct sink *sink, struct pair_key key, bool is_end, const struct sink_event *event)
{
    struct early_pairs *early = early_pairs_of(sink);
    for (size_t i = early->lone.count; i-- > 0;) {
        if (early->lone.items[i].key.scope == key.scope && early->lone.items[i].key.id == key.id) {
            join_single(sink, take_lone(early, i), is_end, event);
            return;
        }
    }
    if (early->lone.count == LONE_HALVES_MAX) {
        struct lone_half oldest = take_lone(early, 0);
        if (!oldest.is_end)
            in_order_hold(sink->order, oldest.track);
        sort_lone(sink, oldest);
    }
    struct lone_half *half = ARRAY_PUSH(early->lone);
    *half = (struct lone_half){
        .key = key, .is_end = is_end, .track = event->span.track, .time_ns = event->span.start_ns};
    event_pack(&half->packed, event);
}

void pairing_add(struct sink *sink, struct pair_key key, bool is_end, const struct sink_event *event)
{
    if (sink->order && key.is_single) {
        add_single(sink, key, is_end, event);
        return;
    }
    const struct span *span = &event->span;
    struct early_key *early = sink->order && key.is_of_thread ? find_early_key(sink, key) : NULL;
    if (early && span->start_ns < early->latest_ns)
        in_order_give_up(sink->order);
    if (early && !early->is_sorted && !is_end &&
        (in_order_holds(sink->order, span->track) || early->pairing.stack.count == EARLY_DEPTH_MAX)) {
        for (size_t i = 0; i < early->pairing.stack.count; i++)
            in_order_hold(sink->order, early->pairing.stack.items[i].track);
        start_sorting(early);
    }
    /* An end with no begin is left to the sorter, to be counted when the source's extent is known. */
    if (early && !early->is_sorted && (!is_end || early->pairing.stack.count)) {
        early->latest_ns = span->start_ns;
        take_half(&early->pairing, is_end, event);
        return;
    }
    if (early && !early->is_sorted)
        early->latest_ns = span->start_ns;
    else if (sink->order && !is_end)
        in_order_hold(sink->order, span->track);
    push(sink, key, is_end ? END : BEGIN, event);
}

void pairing_list_open(const struct sink *sink, span_list *open)
{
    for (size_t i = 0; sink->early_pairs && i < sink->early_pairs->lone.count; i++) {
        const struct lone_half *half = &sink->early_pairs->lone.items[i];
        if (!half->is_end)
            *ARRAY_PUSH(*open) = (struct coming_span){
                .track = half->track, .start_ns = half->time_ns, .least_end_ns = OUTLASTS_ALL};
    }
    for (size_t i = 0; sink->early_pairs && i < sink->early_pairs->keys.count; i++) {
        const struct pairing *pairing = &sink->early_pairs->keys.items[i].pairing;
        for (size_t k = 0; k < pairing->stack.count; k++)
            *ARRAY_PUSH(*open) = (struct coming_span){.track = pairing->stack.items[k].track,
                                                      .start_ns = pairing->stack.items[k].start_ns,
                                                      .least_end_ns = OUTLASTS_ALL};
    }
}

void pairing_free_early(struct sink *sink)
{
    struct early_pairs *early = sink->early_pairs;
    if (!early)
        return;
    for (size_t i = 0; i < early->keys.count; i++)
        pairing_free(&early->keys.items[i].pairing);
    for (size_t i = 0; i < early->lone.count; i++)
        buffer_free(&early->lone.items[i].packed);
    free(early->lone.items);
    pairing_free(&early->single);
    dictionary_free(&early->places);
    free(early->keys.items);
    free(early);
    sink->early_pairs = NULL;
}

void sink_note_unpaired(struct sink *sink, uint64_t orphan_ends, uint64_t unfinished)
{
    notes_add(sink_notes(sink), "orphan-end", orphan_ends,
              "an end with no begin at or before its time was left out");
    notes_add(sink_notes(sink), "unfinished", sink->is_going ? 0 : unfinished,
              "a span has no end; it is marked unfinished and lasts until the last event of its file");
}

void pairing_drain(struct sorter *pairs, struct sink *sink, int64_t (*last_time)(struct sink *, uint32_t track))
{
    for (size_t i = 0; sink->early_pairs && i < sink->early_pairs->keys.count; i++)
        start_sorting(&sink->early_pairs->keys.items[i]);
    while (sink->early_pairs && sink->early_pairs->lone.count)
        sort_lone(sink, take_lone(sink->early_pairs, 0));
    pairing_free_early(sink);
    struct pairing pairing = {.sink = sink};
    struct sorted_record record;
    struct sort_key group = {0};
    for (uint64_t done = 0;; done++) {
        bool more = sorter_next(pairs, &record);
        while (pairing.stack.count &&
               (!more || record.key.major != group.major || record.key.middle != group.middle)) {
            size_t top = pairing.stack.count - 1;
            uint32_t track = pairing.stack.items[top].track;
            close_span(&pairing, top, last_time(sink, track), NULL);
            pairing.unfinished += sink_extent_of_track(sink, track) != EXTENT_WINDOWS;
        }
        if (!more)
            break;
        group = record.key;
        take_record(&pairing, &record);
        progress_step("pairing begins and ends", done, sorter_count(pairs));
    }
    sink_note_unpaired(sink, pairing.orphan_ends, pairing.unfinished);
    pairing_free(&pairing);
}
