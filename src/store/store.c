#include "store/store.h"

#include <assert.h>
#include <stdlib.h>

#include "base/decimal.h"

struct placed_segment *store_plan_add(struct store_plan *plan, const struct segment *segment,
                                      const struct time_map *map)
{
    store_file_retain(segment->file);
    struct placed_segment *placed = ARRAY_PUSH(plan->segments);
    *placed = (struct placed_segment){.segment = segment, .map = time_map_copy(map)};
    return placed;
}

static void take_times_and_notes(struct catalog *frame, const struct catalog *from)
{
    frame->origin_ns = from->origin_ns;
    frame->epoch_offset_ns = from->epoch_offset_ns;
    frame->clock_domain = from->clock_domain ? xstrdup(from->clock_domain) : NULL;
    notes_merge(&frame->notes, &from->notes);
}

struct store_plan store_plan_of_segment(const struct segment *segment, const struct time_map *map)
{
    struct store_plan plan = {0};
    store_plan_add(&plan, segment, map);
    take_times_and_notes(&plan.frame, &segment->catalog);
    return plan;
}

static int64_t origin_since_1970(const struct segment *segment)
{
    return segment->catalog.origin_ns + segment->catalog.epoch_offset_ns;
}

/* For segments whose join is lost: each lies where its own clock says. */
static struct store_plan plan_by_origins(const struct store_file *file)
{
    const struct segment *segments = file->segments.items, *earliest = NULL;
    assert(segments);
    for (size_t i = 0; i < file->segments.count; i++)
        if (catalog_has_times(&segments[i].catalog) &&
            (!earliest || origin_since_1970(&segments[i]) < origin_since_1970(earliest)))
            earliest = &segments[i];
    earliest = earliest ? earliest : segments;
    struct store_plan plan = {.frame = {.origin_ns = earliest->catalog.origin_ns,
                                        .epoch_offset_ns = earliest->catalog.epoch_offset_ns}};
    for (size_t i = 0; i < file->segments.count; i++) {
        int64_t shift_ns = saturating_add(origin_since_1970(&segments[i]), -origin_since_1970(earliest));
        store_plan_add(&plan, &segments[i],
                       &(struct time_map){.shift_ns = catalog_has_times(&segments[i].catalog) ? shift_ns : 0});
        notes_merge(&plan.frame.notes, &segments[i].catalog.notes);
    }
    return plan;
}

struct store_plan store_plan_of_join(const struct store_file *file)
{
    assert(file->has_join);
    struct store_plan plan = store_plan_of_segment(&file->join, &(struct time_map){0});
    const struct catalog *join = &file->join.catalog;
    for (size_t i = 0; i < join->clocks.count; i++)
        catalog_add_clock(&plan.frame, slice_of(join->clocks.items[i].name), join->clocks.items[i]);
    return plan;
}

static struct store_plan plan_by_join(const struct store_file *file)
{
    struct store_plan plan = store_plan_of_join(file);
    for (size_t i = 0; i < file->segments.count; i++)
        store_plan_add(&plan, &file->segments.items[i], file->segments.items[i].map)->hides_messages = true;
    return plan;
}

struct store_plan store_plan_of_file(struct store_file *file)
{
    struct store_plan plan = file->has_join ? plan_by_join(file)
                             : file->segments.count > 1
                                 ? plan_by_origins(file)
                                 : store_plan_of_segment(file->segments.items, &(struct time_map){0});
    notes_merge(&plan.frame.notes, &file->damage);
    return plan;
}

static void append_catalog(struct catalog *catalog, struct placed_segment *placed)
{
    static const struct catalog nothing;
    const struct catalog *own = segment_is_join(placed->segment) ? &nothing : &placed->segment->catalog;
    placed->offsets = catalog_append(catalog, own);
    for (size_t i = placed->offsets.source; placed->label && i < catalog->sources.count; i++)
        string_replace(&catalog->sources.items[i].name, xstrdup(placed->label));
    for (size_t i = 0; i < own->holes.count; i++) {
        struct hole hole = hole_appended(own->holes.items[i], placed->offsets);
        if (hole.time.from_ns > 0)
            hole.time.from_ns = time_map_apply(&placed->map, hole.time.from_ns);
        if (hole.time.to_ns < INT64_MAX)
            hole.time.to_ns = time_map_apply(&placed->map, hole.time.to_ns);
        *ARRAY_PUSH(catalog->holes) = hole;
    }
}

/* Totals, busy times and tiles are sums over time, which hold after a shift but not after a drift. */
static bool shift_sums(const struct placed_segment *placed, struct block_label *label)
{
    const struct segment *segment = placed->segment;
    bool is_placed = label->flags & BLOCK_IS_PLACED;
    const struct time_map *made_with = is_placed ? segment->map : &(struct time_map){0};
    int64_t shift_ns;
    return made_with && time_maps_are_parallel(made_with, &placed->map) &&
           !__builtin_sub_overflow(placed->map.shift_ns, made_with->shift_ns, &shift_ns) &&
           !__builtin_add_overflow(label->start_ns, shift_ns, &label->start_ns) &&
           !__builtin_add_overflow(label->end_ns, shift_ns, &label->end_ns);
}

static bool renumber_lane(const struct placed_segment *placed, struct block_label *label)
{
    const struct catalog *own = &placed->segment->catalog;
    bool is_devices = label->lane & DEVICE_LANE_BIT;
    size_t count = is_devices ? own->devices.count : own->tracks.count;
    bool exists = segment_is_join(placed->segment) || lane_track(label->lane & ~DEVICE_LANE_BIT) < count;
    label->lane += lane_key(is_devices ? placed->offsets.device : placed->offsets.track, 0);
    return exists;
}

/* Makes a segment's label the store's. False for a block that the store has no use for. */
static bool translate_label(const struct store *store, size_t index, struct block_label *label)
{
    const struct placed_segment *placed = &store->plan.segments.items[index];
    if (store->is_one_segment)
        return true;
    label->segment = (uint16_t)index;
    if (placed->hides_events && label->type != BLOCK_STRINGS)
        return false;
    if (segment_is_join(placed->segment))
        return (label->type == BLOCK_JOINT_LINKS_FROM || label->type == BLOCK_JOINT_LINKS_TO) &&
               renumber_lane(placed, label);
    switch (label->type) {
    case BLOCK_STRINGS: label->first += placed->strings.offset; return true;
    case BLOCK_SPANS:
        label->start_ns = time_map_apply(&placed->map, label->start_ns);
        label->end_ns = time_map_apply(&placed->map, label->end_ns);
        return renumber_lane(placed, label);
    case BLOCK_ARGS:
    case BLOCK_LINKS_FROM:
    case BLOCK_LINKS_TO: return renumber_lane(placed, label);
    case BLOCK_TILE:
    case BLOCK_COUNTER_TILE:
    case BLOCK_TOTALS: return shift_sums(placed, label) && renumber_lane(placed, label);
    case BLOCK_BUSY:
        if (label->lane >= placed->segment->catalog.devices.count || !shift_sums(placed, label))
            return false;
        label->lane += placed->offsets.device;
        label->first = (uint64_t)label->start_ns;
        return true;
    default: return false;
    }
}

/* Adds every segment's blocks of one type, either of tracks or (with DEVICE_LANE_BIT) of devices. Since
 * segments are numbered on from each other, that keeps the directory in order. */
static void append_blocks(struct store *store, unsigned type, uint64_t lane_bit)
{
    for (size_t index = 0; index < store->plan.segments.count; index++) {
        const block_directory *own = &store->plan.segments.items[index].segment->directory;
        for (size_t i = directory_find(own, type, lane_bit, 0); i < own->count; i++) {
            struct directory_entry entry = own->items[i];
            if (entry.label.type != type || (entry.label.lane & DEVICE_LANE_BIT) != lane_bit)
                break;
            if (translate_label(store, index, &entry.label))
                store->directory.items[store->directory.count++] = entry;
        }
    }
}

static bool merge_segments(struct store *store, size_t memory_bytes, struct error *error)
{
    const struct catalog *frame = &store->plan.frame;
    struct string_numbering numbering = {.budget_bytes = memory_bytes / 8};
    size_t block_count = 0;
    bool fits = store->plan.segments.count <= JOIN_SEGMENT;
    for (size_t i = 0; fits && i < store->plan.segments.count; i++) {
        struct placed_segment *placed = &store->plan.segments.items[i];
        append_catalog(&store->catalog, placed);
        fits = string_numbering_add(&numbering, placed->segment, &placed->strings);
        block_count += placed->segment->directory.count;
    }
    string_numbering_free(&numbering);
    if (!fits)
        return error_set(error, ERROR_INPUT,
                         "%s: the files are too many to be read together, or hold too many texts", store->name);
    if (store->catalog.tracks.count > TRACKS_MAX)
        return error_set(error, ERROR_INPUT,
                         "%s: more than %d threads, streams and counters, which is the limit", store->name,
                         TRACKS_MAX);
    for (size_t i = 0; i < frame->clocks.count; i++)
        catalog_add_clock(&store->catalog, slice_of(frame->clocks.items[i].name), frame->clocks.items[i]);

    store->directory.items = xrealloc(NULL, block_count, sizeof *store->directory.items);
    for (unsigned type = BLOCK_STRINGS; type < BLOCK_TYPES_END; type++) {
        append_blocks(store, type, 0);
        append_blocks(store, type, DEVICE_LANE_BIT);
    }
    return true;
}

static void index_lanes(struct store *store)
{
    const block_directory *directory = &store->directory;
    struct lane *lane = NULL;
    for (size_t i = directory_find(directory, BLOCK_SPANS, 0, 0);
         i < directory->count && directory->items[i].label.type == BLOCK_SPANS; i++) {
        const struct block_label *label = &directory->items[i].label;
        if (!lane || lane->key != label->lane) {
            uint64_t first_number = lane ? lane->first_number + lane->count : 0;
            lane = ARRAY_PUSH(store->lanes);
            *lane = (struct lane){.key = label->lane,
                                  .first_number = first_number,
                                  .start_ns = label->start_ns,
                                  .first_block = (uint32_t)i};
        }
        lane->block_count++;
        lane->count = label->first + label->count;
        lane->end_ns = label->end_ns;
    }
}

static void index_tracks(struct store *store)
{
    store->tracks = track_index_new(&store->catalog);
    for (size_t type = 0; type < TRACK_TYPE_COUNT; type++)
        store->extents[type] = (struct time_range){.from_ns = INT64_MAX, .to_ns = 0};
    for (size_t i = 0; i < store->lanes.count; i++) {
        const struct lane *lane = &store->lanes.items[i];
        struct time_range *extent = &store->extents[store->catalog.tracks.items[lane_track(lane->key)].type];
        extent->from_ns = MIN_OF(extent->from_ns, lane->start_ns);
        extent->to_ns = MAX_OF(extent->to_ns, lane->end_ns);
    }
}

/* Whether a segment's blocks can be used with no translation. */
static bool stays_in_place(const struct placed_segment *placed)
{
    const struct segment *segment = placed->segment;
    bool has_placed_blocks = false;
    for (size_t i = 0; i < segment->directory.count; i++)
        has_placed_blocks |= segment->directory.items[i].label.flags & BLOCK_IS_PLACED;
    return placed->map.shift_ns == 0 && placed->map.knots.count == 0 && !placed->label && !has_placed_blocks;
}

struct store *store_new(struct store_plan plan, const char *name, size_t memory_bytes, struct error *error)
{
    assert(plan.segments.count > 0);
    struct store *store = xmalloc(sizeof *store);
    *store = (struct store){.references = 1,
                            .name = xstrdup(name),
                            .plan = plan,
                            .is_one_segment = plan.segments.count == 1 && stays_in_place(plan.segments.items)};
    if (store->is_one_segment) {
        store->catalog = plan.segments.items->segment->catalog;
        store->directory = plan.segments.items->segment->directory;
    } else if (!merge_segments(store, memory_bytes, error)) {
        store_release(store);
        return NULL;
    }
    store->catalog.origin_ns = plan.frame.origin_ns;
    store->catalog.epoch_offset_ns = plan.frame.epoch_offset_ns;
    store->catalog.clock_domain = plan.frame.clock_domain;
    store->catalog.notes = plan.frame.notes;
    index_lanes(store);
    index_tracks(store);
    store->holes = hole_index_new(&store->catalog);
    return store;
}

void store_retain(struct store *store)
{
    store->references++;
}

void store_release(struct store *store)
{
    if (!store || --store->references > 0)
        return;
    if (!store->is_one_segment) {
        /* These two are the frame's. */
        store->catalog.clock_domain = NULL;
        store->catalog.notes = (note_list){0};
        catalog_free(&store->catalog);
        free(store->directory.items);
    }
    for (size_t i = 0; i < store->plan.segments.count; i++) {
        struct placed_segment *placed = &store->plan.segments.items[i];
        time_map_free(&placed->map);
        free(placed->label);
        free(placed->strings.shared);
        store_file_release(placed->segment->file);
    }
    free(store->plan.segments.items);
    catalog_free(&store->plan.frame);
    track_index_free(&store->tracks);
    hole_index_free(&store->holes);
    free(store->lanes.items);
    free(store->remove_if_damaged);
    free(store->name);
    free(store);
}

const struct placed_segment *store_segment_of(const struct store *store, const struct block_label *label)
{
    return &store->plan.segments.items[store->is_one_segment ? 0 : label->segment];
}

bool store_read_block(const struct store *store, struct block_reader *reader, size_t index,
                      struct block_label *own_label)
{
    const struct directory_entry *entry = &store->directory.items[index];
    if (!block_read_at(reader, &store_segment_of(store, &entry->label)->segment->file->blocks, entry->offset,
                       own_label))
        return false;
    struct block_label translated = *own_label;
    return translate_label(store, entry->label.segment, &translated) &&
           memcmp(&translated, &entry->label, sizeof translated) == 0;
}

void store_place_spans(const struct store *store, const struct block_label *label, struct span *spans,
                       size_t count)
{
    const struct time_map *map = &store_segment_of(store, label)->map;
    for (size_t i = 0; !store->is_one_segment && i < count; i++) {
        spans[i].track = lane_track(label->lane);
        spans[i].start_ns = time_map_apply(map, spans[i].start_ns);
        spans[i].end_ns = time_map_apply(map, spans[i].end_ns);
    }
}

bool store_has_blocks(const struct store *store, enum block_type type)
{
    size_t index = directory_find(&store->directory, type, 0, 0);
    return index < store->directory.count && store->directory.items[index].label.type == type;
}
