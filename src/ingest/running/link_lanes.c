#include "ingest/running/link_lanes.h"

#include <errno.h>
#include <stdlib.h>

#include "ingest/linking-private.h"
#include "store/link_block.h"

#define AFTER_ALL ((struct sort_key){UINT64_MAX, UINT64_MAX, UINT64_MAX})

typedef ARRAY(struct link) link_list;

struct written_block {
    struct sort_key first;
    uint64_t offset;
};

typedef ARRAY(struct written_block) block_list;

struct link_lane {
    block_list blocks; /* in order */
    struct sort_key last_written;
    link_list waiting;
};

/* The sorter's links of one lane, with a look at the next. */
struct incoming {
    struct sorter *sorter;
    struct sorted_record next;
    bool has_next;
    uint64_t lane;
};

/* Where merged links go. A full block is written if it does not reach past `ripe`. */
struct output {
    struct link_lanes *lanes;
    link_list links;
    block_list *blocks;
    struct sort_key ripe, last_written;
};

void link_lanes_free(struct link_lanes *lanes)
{
    for (size_t i = 0; i < lanes->lanes.count; i++) {
        free(lanes->lanes.items[i].blocks.items);
        free(lanes->lanes.items[i].waiting.items);
    }
    free(lanes->lanes.items);
    dictionary_free(&lanes->places);
    block_reader_free(&lanes->reader);
}

static struct sort_key key_of(const struct link_lanes *lanes, const struct link *link)
{
    return link_order(link->ends[lanes->side], link->ends[!lanes->side], link->type);
}

static void write_block(struct output *output, const struct link *links, size_t count)
{
    struct link_lanes *lanes = output->lanes;
    *ARRAY_PUSH(*output->blocks) = (struct written_block){
        .first = key_of(lanes, links), .offset = lanes->writer->size + lanes->writer->pending.size};
    link_block_write(lanes->writer, lanes->side, links, count);
    output->last_written = key_of(lanes, &links[count - 1]);
    lanes->written_blocks++;
}

static void write_all(struct output *output)
{
    for (size_t first = 0; first < output->links.count; first += BLOCK_LINKS_MAX)
        write_block(output, output->links.items + first, MIN_OF(output->links.count - first, BLOCK_LINKS_MAX));
    output->links.count = 0;
}

static void write_if_full(struct output *output)
{
    if (output->links.count != BLOCK_LINKS_MAX)
        return;
    struct sort_key last = key_of(output->lanes, &output->links.items[BLOCK_LINKS_MAX - 1]);
    if (!sort_key_less(&output->ripe, &last))
        write_all(output);
}

static bool comes_before(const struct incoming *incoming, struct sort_key key)
{
    return incoming->has_next && link_order_near(incoming->next.key).lane == incoming->lane &&
           sort_key_less(&incoming->next.key, &key);
}

static void put_incoming_before(struct output *output, struct incoming *incoming, struct sort_key key)
{
    while (comes_before(incoming, key)) {
        linking_unpack_link(&incoming->next, output->lanes->side, ARRAY_PUSH(output->links));
        write_if_full(output);
        incoming->has_next = sorter_next(incoming->sorter, &incoming->next);
    }
}

static void merge(struct output *output, const struct link *old, size_t count, struct incoming *incoming,
                  struct sort_key until)
{
    for (size_t i = 0; i < count; i++) {
        put_incoming_before(output, incoming, key_of(output->lanes, &old[i]));
        *ARRAY_PUSH(output->links) = old[i];
        write_if_full(output);
    }
    put_incoming_before(output, incoming, until);
}

/* Gives the number of its links. */
static size_t take_back(struct link_lanes *lanes, uint64_t offset, struct link *links)
{
    struct block_input input = {.version = STORE_VERSION};
    if (!block_read_back(lanes->writer, &lanes->reader, offset, &input.label))
        return 0;
    input.contents = buffer_slice(&lanes->reader.contents);
    if (!link_block_decode(&input, links))
        lanes->writer->failure = EIO;
    block_retract(lanes->writer, offset);
    lanes->rewritten_blocks++;
    return input.label.count;
}

/* The last that starts at or before the key, or else the first. */
static size_t block_of(const struct link_lane *lane, const struct sort_key *key)
{
    size_t low = 1;
    for (size_t high = lane->blocks.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (sort_key_less(key, &lane->blocks.items[middle].first))
            high = middle;
        else
            low = middle + 1;
    }
    return low - 1;
}

static void replace_blocks(block_list *blocks, size_t first, size_t end, const block_list *fresh)
{
    size_t after = blocks->count - end;
    while (blocks->count < first + fresh->count + after)
        *ARRAY_PUSH(*blocks) = (struct written_block){0};
    memmove(blocks->items + first + fresh->count, blocks->items + end, after * sizeof *blocks->items);
    for (size_t i = 0; i < fresh->count; i++)
        blocks->items[first + i] = fresh->items[i];
    blocks->count = first + fresh->count + after;
}

static struct sort_key last_block_start(const struct output *output)
{
    if (output->links.count)
        return key_of(output->lanes, output->links.items);
    return output->blocks->count ? output->blocks->items[output->blocks->count - 1].first : AFTER_ALL;
}

/* Blocks that start with the same span are read in the order of the file, so the later ones are written anew
 * too. */
static void merge_into_written(struct link_lanes *lanes, struct link_lane *lane, struct incoming *incoming)
{
    struct link *old = xmalloc(BLOCK_LINKS_MAX * sizeof *old);
    block_list fresh = {0};
    struct output output = {.lanes = lanes, .blocks = &fresh, .ripe = AFTER_ALL};
    size_t first = block_of(lane, &incoming->next.key), end = first, count = lane->blocks.count;
    do {
        size_t old_count = take_back(lanes, lane->blocks.items[end++].offset, old);
        merge(&output, old, old_count, incoming,
              end < count ? lane->blocks.items[end].first : lane->last_written);
    } while (end < count && lane->blocks.items[end].first.middle == last_block_start(&output).middle);
    write_all(&output);
    replace_blocks(&lane->blocks, first, end, &fresh);
    free(output.links.items);
    free(fresh.items);
    free(old);
}

static struct output output_of(struct link_lanes *lanes, struct link_lane *lane)
{
    return (struct output){.lanes = lanes, .blocks = &lane->blocks, .last_written = lane->last_written};
}

static void add_to_lane(struct link_lanes *lanes, struct link_lane *lane, struct incoming *incoming,
                        bool is_last)
{
    while (comes_before(incoming, lane->last_written))
        merge_into_written(lanes, lane, incoming);
    struct output output = output_of(lanes, lane);
    link_list *waiting = &lane->waiting;
    if (is_last)
        output.ripe = AFTER_ALL;
    else if (waiting->count)
        output.ripe = key_of(lanes, &waiting->items[waiting->count - 1]);
    merge(&output, waiting->items, waiting->count, incoming, AFTER_ALL);
    free(waiting->items);
    *waiting = output.links;
    lane->last_written = output.last_written;
}

static struct link_lane *find_lane(struct link_lanes *lanes, uint64_t key)
{
    uint32_t *place = dictionary_at(&lanes->places, KEY_OF(key));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)lanes->lanes.count;
        *ARRAY_PUSH(lanes->lanes) = (struct link_lane){0};
    }
    return &lanes->lanes.items[*place];
}

static void write_waiting(struct link_lanes *lanes, struct link_lane *lane)
{
    struct output output = output_of(lanes, lane);
    output.links = lane->waiting;
    write_all(&output);
    free(output.links.items);
    lane->waiting = (link_list){0};
    lane->last_written = output.last_written;
}

void link_lanes_add(struct link_lanes *lanes, struct sorter *links, bool is_last)
{
    struct incoming incoming = {.sorter = links};
    for (incoming.has_next = sorter_next(links, &incoming.next); incoming.has_next;) {
        incoming.lane = link_order_near(incoming.next.key).lane;
        struct link_lane *lane = find_lane(lanes, incoming.lane);
        add_to_lane(lanes, lane, &incoming, is_last);
        if (is_last)
            write_waiting(lanes, lane);
    }
    size_t waiting = 0;
    for (size_t i = 0; i < lanes->lanes.count; i++)
        waiting += lanes->lanes.items[i].waiting.count;
    for (size_t i = 0; (is_last || waiting > lanes->waiting_max) && i < lanes->lanes.count; i++)
        write_waiting(lanes, &lanes->lanes.items[i]);
}
