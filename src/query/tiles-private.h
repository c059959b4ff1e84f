/* Reading and writing tiles: what bins, counters, activity and the index share. */
#pragma once
#include "query/busy.h"
#include "query/reader-private.h"

/* Walks a lane's stored tiles within a row, at the level that suits the row. Between them lie stretches that
 * are sparse enough to be computed from their spans.
 *
 * If the row's bins line up with those of some level, that level is exact. Otherwise, as when the lane's
 * segment has been shifted, it takes bins a sixteenth as wide as the row's. */
struct tile_walk {
    struct trace_reader *reader;
    unsigned level;
    int64_t origin_ns; /* where tile 0 starts */
    size_t entry, end_entry;
};

struct stored_tile {
    const struct decoded_block *block;
    uint64_t key;
    struct time_range time;
};

struct tile_walk tile_walk_start(struct trace_reader *reader, enum block_type type, uint64_t lane,
                                 const struct bin_row *row);
bool tile_walk_next(struct tile_walk *walk, struct stored_tile *tile);

/* One or more series whose tiles are stored together, under neighbouring lane keys. */
struct tiled_series {
    uint64_t first_lane;
    size_t count;
    /* Adds a stretch that has no stored tile to the rows. */
    void (*compute)(struct trace_reader *reader, const void *context, struct time_range clip,
                    struct bin_row *rows);
    const void *context;
};

/* Fills a row for each of the series; they have one range and count. */
void query_tiled_bins(struct trace_reader *reader, const struct tiled_series *series, struct bin_row *rows);

/* These add a lane's spans within `clip`, a part of the row's range: exactly, at the cost of reading them. */
void bin_lane_spans(struct trace_reader *reader, const struct lane *lane, struct time_range clip,
                    struct bin_row *row);
void bin_lane_samples(struct trace_reader *reader, const struct lane *lane, struct time_range clip,
                      const struct bin_row *row, struct counter_bin *bins);

/* Appends the tiles and busy times that the devices lack, in one sweep over each that has many operations. */
void activity_write_tiles(struct block_writer *writer, struct trace_reader *written);

/* Only those that lie before each device's time; see index_write_so_far. */
void activity_write_tiles_so_far(struct block_writer *writer, struct trace_reader *written,
                                 const int64_t *complete_ns);

struct busy_writer {
    struct block_writer *writer;
    uint32_t device;
    struct busy_totals totals;
    struct block_label label; /* all before its end_ns has been added */
};

/* It goes on after the device's last stored stretch. */
struct busy_writer busy_writer_resume(struct block_writer *writer, const struct trace_reader *written,
                                      uint32_t device);

/* Takes the pieces of a sweep that starts no later than it has come. It passes over those that it has. */
void busy_writer_add(struct busy_writer *busy, struct time_range piece, const struct running *running);

/* Adds what it lacks before that time, by a sweep of its own. */
void busy_writer_catch_up(struct busy_writer *busy, struct trace_reader *written, int64_t to_ns);
void busy_writer_flush(struct busy_writer *busy);
