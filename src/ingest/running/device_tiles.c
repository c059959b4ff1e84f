#include "ingest/running/device_tiles.h"

#include <stdlib.h>

#include "model/catalog.h"
#include "model/link.h"
#include "store/tile.h"

void device_tiles_free(struct device_tiles *tiles)
{
    free(tiles->devices.items);
    free(tiles->complete_ns.items);
    free(tiles->changed_ns.items);
}

static void make_room(struct device_tiles *tiles, size_t device_count)
{
    while (tiles->complete_ns.count < device_count) {
        *ARRAY_PUSH(tiles->complete_ns) = 0;
        *ARRAY_PUSH(tiles->changed_ns) = INT64_MAX;
    }
}

static uint32_t device_of(const struct device_tiles *tiles, uint32_t track)
{
    return track < tiles->devices.count ? tiles->devices.items[track] : NO_INDEX;
}

void device_tiles_set_device(struct device_tiles *tiles, uint32_t stream, uint32_t device)
{
    uint32_t before = device_of(tiles, stream);
    make_room(tiles, (size_t)device + 1);
    if (before != NO_INDEX && before != device)
        tiles->changed_ns.items[before] = tiles->changed_ns.items[device] = 0;
    while (tiles->devices.count <= stream)
        *ARRAY_PUSH(tiles->devices) = NO_INDEX;
    tiles->devices.items[stream] = device;
}

static bool is_out_of_date(const struct device_tiles *tiles, const struct block_label *label)
{
    if (label->type == BLOCK_BUSY)
        return label->end_ns > tiles->changed_ns.items[label->lane];
    if (label->type != BLOCK_TILE || !(label->lane & DEVICE_LANE_BIT))
        return false;
    unsigned level = tile_key_level(label->first);
    return tile_range(level, label->first - tile_key(level, 0)).to_ns >
           tiles->changed_ns.items[lane_track(label->lane & ~DEVICE_LANE_BIT)];
}

void device_tiles_check(struct device_tiles *tiles, struct block_writer *writer)
{
    if (tiles->complete_ns.count == 0)
        return;
    block_writer_sort(writer);
    const block_directory *directory = &writer->directory;
    for (size_t i = 0; i < directory->count; i++) {
        const struct directory_entry *entry = &directory->items[i];
        uint32_t device = entry->label.type == BLOCK_SPANS && entry->offset >= tiles->checked_bytes
                              ? device_of(tiles, lane_track(entry->label.lane))
                              : NO_INDEX;
        if (device != NO_INDEX)
            tiles->changed_ns.items[device] = MIN_OF(tiles->changed_ns.items[device], entry->label.start_ns);
    }
    for (size_t i = 0; i < directory->count; i++)
        if (is_out_of_date(tiles, &directory->items[i].label))
            block_retract(writer, directory->items[i].offset);
    for (size_t i = 0; i < tiles->changed_ns.count; i++)
        tiles->changed_ns.items[i] = INT64_MAX;
    tiles->checked_bytes = writer->size + writer->pending.size;
}

/* A stream with no more spans waiting is taken to be idle. */
const int64_t *device_tiles_guess(struct device_tiles *tiles, const struct stream_progress *streams,
                                  size_t count, size_t device_count)
{
    make_room(tiles, device_count);
    for (size_t i = 0; i < count; i++) {
        int64_t *complete_ns = &tiles->complete_ns.items[device_of(tiles, streams[i].track)];
        *complete_ns = MAX_OF(*complete_ns, streams[i].latest_start_ns);
    }
    for (size_t i = 0; i < count; i++) {
        int64_t *complete_ns = &tiles->complete_ns.items[device_of(tiles, streams[i].track)];
        if (streams[i].has_more)
            *complete_ns = MIN_OF(*complete_ns, streams[i].latest_start_ns);
    }
    return tiles->complete_ns.items;
}
