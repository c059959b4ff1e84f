/* What a timeline shows, whatever it is drawn in: a range, an axis, and rows under headings. */
#pragma once
#include "base/units.h"
#include "codec/writer.h"
#include "render/palette.h"
#include "render/terminal.h"
#include "store/store.h"

enum row_type {
    ROW_HEADING,
    ROW_TRACK,
    ROW_OVERLAP,
};

struct timeline_row {
    enum row_type type;
    uint32_t index; /* a track, or for ROW_OVERLAP a device */
    char *label;
};

struct timeline {
    struct store *store;
    struct time_range range;
    bool absolute;
    ARRAY(struct timeline_row) rows;
    char *title;
    ARRAY(char *) remarks; /* on what is not shown */
    struct {
        uint32_t name;
        char *label;
    } owners[LOOK_COUNT - LOOK_OWNER];
};

struct timeline_request {
    struct time_range range;
    bool has_range, whole_trace, all_rows, absolute;
};

void timeline_plan(struct timeline *timeline, struct store *store, const struct timeline_request *request);
void timeline_free(struct timeline *timeline);

/* As look_of, but a job has its process's. */
enum look timeline_look(const struct timeline *timeline, const struct bin *bin);

/* Safe to show. */
const char *timeline_meaning(const struct timeline *timeline, enum look look);

/* What one cell of a row shows. */
struct cell {
    enum look look;
    int64_t busy_ns, width_ns;
    bool is_empty;
};

/* Fills `count` cells for a row with all of its lanes as one, and returns the row's busy time. */
int64_t timeline_cells(const struct timeline *timeline, const struct timeline_row *row, struct cell *cells,
                       size_t count);

struct tick {
    int64_t time_ns;
    struct short_text label;
};

#define TICKS_MAX 64

/* At round times, at most `most` of them. On the source's clock, labels count from the range's start. */
size_t timeline_ticks(const struct timeline *timeline, size_t most, struct tick ticks[TICKS_MAX]);

void timeline_write_text(struct writer *writer, const struct timeline *timeline,
                         const struct terminal *terminal);
void timeline_write_json(struct writer *writer, const struct timeline *timeline, size_t bin_count);
void timeline_write_svg(struct writer *writer, const struct timeline *timeline, size_t width_px);
