#include "ingest/pairing.h"

#include <stdlib.h>

#include "base/progress.h"
#include "ingest/packed_event.h"
#include "ingest/sink-private.h"

/* How many open spans an end looks through for its name. */
#define SEARCH_DEPTH 64

struct open_span {
    uint32_t track, name;
    int64_t start_ns;
    size_t offset, size; /* of its packed event in `packed` */
};

struct pairing {
    struct sink *sink;
    ARRAY(struct open_span) stack;
    struct buffer packed, args;
    link_end_list links, end_links;
    uint64_t orphan_ends, unfinished;
};

void pairing_push(struct sorter *pairs, struct buffer *scratch, struct pair_key key, bool is_end,
                  const struct sink_event *event)
{
    scratch->size = 0;
    buffer_put_varint(scratch, event->span.track);
    buffer_put_char(scratch, key.by_name);
    buffer_put_char(scratch, is_end);
    event_pack(scratch, event);
    sorter_push(pairs, (struct sort_key){key.scope, key.id, key_from_signed(event->span.start_ns)},
                buffer_slice(scratch));
}

static void close_span(struct pairing *pairing, size_t index, int64_t end_ns, const struct sink_event *end)
{
    struct open_span *stack = pairing->stack.items, open = stack[index];
    struct cursor cursor = cursor_over((struct slice){pairing->packed.data + open.offset, open.size});
    struct sink_event event = event_unpack(&cursor, open.track, open.start_ns, &pairing->links);
    event.span.end_ns = MAX_OF(end_ns, open.start_ns);
    if (!end) {
        event.span.flags |= SPAN_UNFINISHED;
    } else if (end->args.size) {
        args_merge(&pairing->args, event.args, end->args);
        event.args = buffer_slice(&pairing->args);
    }
    sink_add(pairing->sink, &event);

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

static void take(struct pairing *pairing, const struct sorted_record *record)
{
    struct cursor cursor = cursor_over(record->payload);
    uint32_t track = (uint32_t)cursor_varint(&cursor);
    bool by_name = cursor_varint(&cursor), is_end = cursor_varint(&cursor);
    struct slice packed = {cursor.at, cursor_left(&cursor)};
    int64_t time_ns = key_to_signed(record->key.minor);
    struct sink_event event = event_unpack(&cursor, track, time_ns, &pairing->end_links);
    if (!is_end) {
        *ARRAY_PUSH(pairing->stack) = (struct open_span){.track = track,
                                                         .name = event.span.name,
                                                         .start_ns = time_ns,
                                                         .offset = pairing->packed.size,
                                                         .size = packed.size};
        buffer_put_slice(&pairing->packed, packed);
    } else if (pairing->stack.count == 0) {
        pairing->orphan_ends += sink_extent_of_track(pairing->sink, track) != EXTENT_WINDOWS;
    } else {
        close_span(pairing, by_name ? best_match(pairing, &event.span) : pairing->stack.count - 1, time_ns,
                   &event);
    }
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
        take(&pairing, &record);
        progress_step("pairing begins and ends", done, sorter_count(pairs));
    }
    sink_note_unpaired(sink, pairing.orphan_ends, pairing.unfinished);
    free(pairing.stack.items);
    free(pairing.links.items);
    free(pairing.end_links.items);
    buffer_free(&pairing.packed);
    buffer_free(&pairing.args);
}
