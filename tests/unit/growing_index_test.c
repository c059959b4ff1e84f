/* A segment that is indexed as it grows must end with the tiles and the figures of one that is indexed once. */
#include "support.h"

#include <unistd.h>

#include "base/file.h"
#include "ingest/placement.h"
#include "ingest/side_index.h"
#include "model/catalog_items.h"
#include "query/activity.h"
#include "query/busy.h"
#include "query/stores.h"
#include "store/tile.h"

#define DEVICES 2
#define STREAMS (3 * DEVICES)
#define ROUNDS 12
#define MEMORY_BYTES (32 * MIB)
#define BINS 64

enum way {
    AT_THE_END,
    AS_IT_GROWS,
    WITH_LOSSES, /* some of the blocks that were made as it grew are left out, and some are damaged */
};

struct growing {
    struct block_writer writer;
    uint64_t seed, loss_seed;
    struct stream {
        struct placement *placement;
        int64_t next_ns;
    } streams[STREAMS];
    size_t last_tiles, last_busy_pieces; /* that the last indexing wrote, of devices */
};

static void write_catalog(struct block_writer *writer)
{
    struct catalog catalog = {0};
    struct buffer contents = {0};
    uint32_t source = catalog_add_source(&catalog, slice_of("test"), slice_of("test"));
    uint32_t process = catalog_add_process(&catalog, source, slice_of("1"), slice_of("test"));
    for (uint32_t device = 0; device < DEVICES; device++)
        catalog_add_device(&catalog, source, slice_of("GPU"), NO_SLICE);
    for (uint32_t track = 0; track < STREAMS; track++)
        catalog_add_track(&catalog, TRACK_STREAM, process, track % DEVICES, NO_SLICE, slice_of("stream"));
    catalog_encode(&catalog, &contents);
    block_write(writer, (struct block_label){.type = BLOCK_CATALOG}, buffer_slice(&contents));
    buffer_free(&contents);
    catalog_free(&catalog);
}

/* Mostly short operations, with a rare one that is very long or has no length, and a rare long gap. */
static void add_until(struct growing *growing, uint32_t track, int64_t until_ns)
{
    struct stream *stream = &growing->streams[track];
    uint64_t *seed = &growing->seed;
    while (stream->next_ns < until_ns) {
        int64_t length_ns = random_below(seed, random_below(seed, 8000) ? 600 : 3000000);
        struct span span = {.start_ns = stream->next_ns,
                            .end_ns = stream->next_ns + length_ns,
                            .track = track,
                            .kind = random_below(seed, 4) ? KIND_KERNEL : KIND_COPY};
        placement_add_at(stream->placement, 0, &(struct sink_event){.span = span});
        stream->next_ns = span.end_ns + random_below(seed, random_below(seed, 8000) ? 600 : 6000000);
    }
    placement_flush(stream->placement);
}

static bool is_devices_tile(const struct block_label *label)
{
    return label->type == BLOCK_TILE && label->lane & DEVICE_LANE_BIT;
}

static void damage_some(struct growing *growing, size_t first)
{
    block_writer_flush(&growing->writer);
    for (size_t i = first; i < growing->writer.directory.count; i++) {
        off_t contents = (off_t)(growing->writer.directory.items[i].offset + sizeof(struct block_header));
        if (random_below(&growing->loss_seed, 5) == 0)
            assert_int_equal(pwrite(growing->writer.fd, "?", 1, contents), 1);
    }
}

/* With no times, it is the last indexing. */
static void make_index(struct growing *growing, const int64_t *complete_ns, bool with_losses)
{
    struct store_file *file = store_file_of_writer(&growing->writer);
    assert_non_null(file);
    struct side_index index = {.segment = file->segments.items,
                               .map = &(struct time_map){0},
                               .memory_bytes = MEMORY_BYTES,
                               .is_growing = complete_ns != NULL,
                               .devices_complete_ns = complete_ns};
    side_index_make(&index);
    block_directory *made = &index.writer.directory;
    growing->last_tiles = growing->last_busy_pieces = 0;
    for (size_t i = 0; i < made->count; i++) {
        growing->last_tiles += is_devices_tile(&made->items[i].label);
        growing->last_busy_pieces += made->items[i].label.type == BLOCK_BUSY ? made->items[i].label.count : 0;
    }
    if (with_losses && random_below(&growing->loss_seed, 2))
        made->count = (size_t)random_below(&growing->loss_seed, (int64_t)made->count + 1);
    size_t first = growing->writer.directory.count;
    assert_true(side_index_move(&index, &growing->writer));
    if (with_losses)
        damage_some(growing, first);
    store_file_release(file);
}

static struct trace_reader *grow(struct growing *growing, uint64_t seed, enum way way)
{
    struct error error = {0};
    *growing = (struct growing){.seed = seed, .loss_seed = seed};
    block_writer_open(&growing->writer, scratch_open(&error));
    write_catalog(&growing->writer);
    for (uint32_t track = 0; track < STREAMS; track++)
        growing->streams[track].placement = placement_of_track(&growing->writer, track);
    int64_t complete_ns[DEVICES] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t device = 0; device < DEVICES; device++) {
            complete_ns[device] += random_below(&growing->seed, 5000000);
            /* Some end just where a tile does. */
            complete_ns[device] += round % 3 ? 0 : -complete_ns[device] & 0xfffff;
        }
        for (uint32_t track = 0; track < STREAMS; track++)
            add_until(growing, track, complete_ns[track % DEVICES] + random_below(&growing->seed, 2) * 500000);
        if (way != AT_THE_END)
            make_index(growing, complete_ns, way == WITH_LOSSES);
    }
    /* A device may be complete long past its last operation. */
    if (way != AT_THE_END && seed % 2)
        make_index(growing, (int64_t[DEVICES]){INT64_MAX, INT64_MIN}, false);
    for (uint32_t track = 0; track < STREAMS; track++)
        placement_finish(growing->streams[track].placement);
    make_index(growing, NULL, false);
    block_writer_finish(&growing->writer);
    struct trace_reader *reader = trace_open(growing->writer.fd, "test", MEMORY_BYTES, &error);
    assert_non_null(reader);
    return reader;
}

static void assert_same_bins(struct trace_reader *readers[2], uint32_t device, struct time_range range)
{
    struct bin bins[2][ACTIVITY_COUNT][BINS];
    for (size_t i = 0; i < 2; i++)
        query_activity_bins(readers[i], device,
                            (struct bin_row[]){{.range = range, .count = BINS, .bins = bins[i][0]},
                                               {.range = range, .count = BINS, .bins = bins[i][1]}});
    for (size_t k = 0; k < ACTIVITY_COUNT; k++)
        for (size_t bin = 0; bin < BINS; bin++)
            assert_int_equal(bins[0][k][bin].busy_ns, bins[1][k][bin].busy_ns);
}

/* Bins that do not line up with the tiles' are near enough, and the same only if the same tiles are there. */
static void assert_same_answers(struct trace_reader *readers[2], uint64_t seed, bool has_same_tiles)
{
    for (int64_t i = 0; i < 24; i++) {
        uint32_t device = i % DEVICES;
        int64_t width_ns = INT64_C(1) << (22 - i / 2), from_ns = i < 4 ? 0 : random_below(&seed, 25000000);
        struct time_range range = {from_ns, from_ns + BINS * width_ns};
        struct busy_totals totals[] = {query_busy_totals(readers[0], device, range),
                                       query_busy_totals(readers[1], device, range)};
        assert_memory_equal(&totals[0], &totals[1], sizeof *totals);
        if (has_same_tiles)
            assert_same_bins(readers, device, range);
        assert_same_bins(readers, device,
                         (struct time_range){range.from_ns & -width_ns, range.to_ns & -width_ns});
    }
}

static void assert_same_tiles(const block_directory *a, const block_directory *b)
{
    size_t i = directory_find(a, BLOCK_TILE, DEVICE_LANE_BIT, 0),
           k = directory_find(b, BLOCK_TILE, DEVICE_LANE_BIT, 0);
    for (; is_devices_tile(&a->items[i].label) || is_devices_tile(&b->items[k].label); i++, k++)
        assert_memory_equal(&a->items[i].label, &b->items[k].label, sizeof(struct block_label));
}

static void compare_with_one_indexing(enum way way)
{
    for (uint64_t seed = 1; seed <= 3; seed++) {
        struct growing once, grown;
        struct trace_reader *readers[] = {grow(&once, seed, AT_THE_END), grow(&grown, seed, way)};
        assert_same_answers(readers, seed, way == AS_IT_GROWS);
        if (way == AS_IT_GROWS) {
            assert_same_tiles(&once.writer.directory, &grown.writer.directory);
            assert_true(grown.last_tiles < once.last_tiles / 2);
            assert_true(grown.last_busy_pieces < once.last_busy_pieces / 4);
        }
        reader_close(readers[0]);
        reader_close(readers[1]);
        block_writer_free(&once.writer);
        block_writer_free(&grown.writer);
    }
}

TEST(a_device_is_indexed_as_it_grows_and_little_is_left_for_the_end)
{
    compare_with_one_indexing(AS_IT_GROWS);
}

TEST(lost_and_damaged_blocks_of_the_index_change_no_answer)
{
    compare_with_one_indexing(WITH_LOSSES);
}

RUN_TESTS(cmocka_unit_test(a_device_is_indexed_as_it_grows_and_little_is_left_for_the_end),
          cmocka_unit_test(lost_and_damaged_blocks_of_the_index_change_no_answer))
