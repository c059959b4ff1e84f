/* The part of the door that finds spans: by their place, their number or their time. A lane's blocks are
 * neighbours in the directory, and their labels give their indexes and times, so each search is one among the
 * labels and one within a block. */
#include "query/reader-private.h"

#include <assert.h>

static bool label_is_before(const struct block_label *label, unsigned type, uint64_t lane, uint64_t first)
{
    if (label->type != type)
        return label->type < type;
    return label->lane != lane ? label->lane < lane : label->first < first;
}

/* Most reading stays in one block of a lane for a while. */
size_t reader_find_entry(struct trace_reader *reader, unsigned type, uint64_t lane, uint64_t first)
{
    const block_directory *directory = &reader->store->directory;
    size_t *guess =
        &reader->recent_entries[(lane_track(lane) * 37 + lane_depth(lane) * 11 + type) % RECENT_ENTRIES];
    if ((*guess && !label_is_before(reader_label(reader, *guess - 1), type, lane, first)) ||
        (*guess < directory->count && label_is_before(reader_label(reader, *guess), type, lane, first)))
        *guess = directory_find(directory, type, lane, first);
    return *guess;
}

const struct decoded_block *reader_block_holding(struct trace_reader *reader, unsigned type, uint64_t lane,
                                                 uint64_t item, size_t *position)
{
    size_t after = reader_find_entry(reader, type, lane, item + 1);
    const struct block_label *label = after ? reader_label(reader, after - 1) : NULL;
    if (!label || label->type != type || label->lane != lane || item - label->first >= label->count)
        return NULL;
    *position = (size_t)(item - label->first);
    return cache_get(&reader->cache, after - 1);
}

struct lane_list reader_lanes(const struct trace_reader *reader)
{
    return (struct lane_list){.items = reader->store->lanes.items, .count = reader->store->lanes.count};
}

static size_t first_lane_from(struct lane_list lanes, uint64_t key)
{
    size_t low = 0, high = lanes.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lanes.items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct lane *reader_track_lanes(const struct trace_reader *reader, uint32_t track, size_t *count)
{
    struct lane_list lanes = reader_lanes(reader);
    size_t first = first_lane_from(lanes, lane_key(track, 0));
    *count = track == NO_INDEX ? 0 : first_lane_from(lanes, lane_key(track + 1, 0)) - first;
    return *count ? &lanes.items[first] : NULL;
}

uint64_t reader_span_number(const struct trace_reader *reader, struct span_ref ref)
{
    struct lane_list lanes = reader_lanes(reader);
    size_t lane = first_lane_from(lanes, ref.lane);
    return (lane < lanes.count ? lanes.items[lane].first_number : 0) + ref.index;
}

bool reader_numbered_span(const struct trace_reader *reader, uint64_t number, struct span_ref *ref)
{
    struct lane_list lanes = reader_lanes(reader);
    for (size_t low = 0, high = lanes.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct lane *lane = &lanes.items[middle];
        *ref = (struct span_ref){.lane = lane->key, .index = number - lane->first_number};
        if (number < lane->first_number)
            high = middle;
        else if (ref->index >= lane->count)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

/* The first of the lane's blocks that ends (or starts) at or after `time_ns`. */
static size_t first_block_from(const struct trace_reader *reader, const struct lane *lane, int64_t time_ns,
                               bool by_start)
{
    assert(lane->first_block + lane->block_count <= reader->store->directory.count);
    size_t low = lane->first_block, high = low + lane->block_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct block_label *label = reader_label(reader, middle);
        if ((by_start ? label->start_ns : label->end_ns) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t reader_lane_first_block(const struct trace_reader *reader, const struct lane *lane, int64_t from_ns)
{
    return first_block_from(reader, lane, from_ns, false);
}

size_t reader_lane_blocks(const struct trace_reader *reader, const struct lane *lane, struct time_range range)
{
    size_t first = first_block_from(reader, lane, range.from_ns, false);
    size_t after = first_block_from(reader, lane, range.to_ns, true);
    return after > first ? after - first : 0;
}

uint64_t reader_lane_seek(struct trace_reader *reader, const struct lane *lane, int64_t from_ns)
{
    size_t entry = first_block_from(reader, lane, from_ns, false);
    if (entry == lane->first_block + lane->block_count)
        return lane->count;
    const struct block_label *label = reader_label(reader, entry);
    const struct decoded_block *block = label->start_ns >= from_ns ? NULL : cache_get(&reader->cache, entry);
    size_t low = 0, high = block ? label->count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (block->spans[middle].end_ns <= from_ns && block->spans[middle].start_ns < from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return label->first + low;
}

size_t reader_borrow_spans(struct trace_reader *reader, const struct lane *lane, uint64_t *index,
                           const struct span **spans)
{
    size_t entry = reader_find_entry(reader, BLOCK_SPANS, lane->key, *index + 1);
    for (entry -= entry > lane->first_block; entry < lane->first_block + lane->block_count; entry++) {
        const struct block_label *label = reader_label(reader, entry);
        const struct decoded_block *block =
            *index < label->first + label->count ? cache_get(&reader->cache, entry) : NULL;
        if (block) {
            *index = MAX_OF(*index, label->first);
            *spans = block->spans + (*index - label->first);
            return (size_t)(label->first + label->count - *index);
        }
    }
    return 0;
}

size_t reader_lane_spans(struct trace_reader *reader, const struct lane *lane, uint64_t *index,
                         struct span *spans, size_t most)
{
    assert(most > 0);
    const struct span *cached;
    size_t count = reader_borrow_spans(reader, lane, index, &cached);
    count = MIN_OF(count, most);
    if (count)
        memcpy(spans, cached, count * sizeof *spans);
    return count;
}

bool reader_span(struct trace_reader *reader, struct span_ref ref, struct span *span)
{
    size_t position;
    const struct decoded_block *block =
        reader_block_holding(reader, BLOCK_SPANS, ref.lane, ref.index, &position);
    if (block)
        *span = block->spans[position];
    return block != NULL;
}

struct slice reader_borrow_args(struct trace_reader *reader, struct span_ref ref)
{
    size_t position;
    const struct decoded_block *block =
        reader_block_holding(reader, BLOCK_ARGS, ref.lane, ref.index, &position);
    return block ? packed_args_of(&block->packed, position) : NO_SLICE;
}
