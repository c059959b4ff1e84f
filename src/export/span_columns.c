#include "export/span_columns.h"

#include "base/decimal.h"

const struct column span_columns[SPAN_COLUMN_COUNT] = {{"id"},
                                                       {"start_ns"},
                                                       {"end_ns"},
                                                       {"duration_ns"},
                                                       {"kind", CELL_TEXT},
                                                       {"name", CELL_TEXT},
                                                       {"rank"},
                                                       {"pid"},
                                                       {"track", CELL_TEXT},
                                                       {"bytes"},
                                                       {"device", CELL_TEXT},
                                                       {"direction", CELL_TEXT},
                                                       {"memory", CELL_TEXT},
                                                       {"category", CELL_TEXT},
                                                       {"unfinished", CELL_BOOLEAN},
                                                       {"track_id"},
                                                       {"depth"}};

static void fill_lane(struct span_cells *row, uint64_t lane)
{
    const struct track *track = &row->store->catalog.tracks.items[lane_track(lane)];
    const struct process *process = &row->store->catalog.processes.items[track->process];
    row->has_lane = true;
    row->lane = lane;
    row->first_number = store_span_number(row->store, (struct span_ref){lane, 0});
    row->cells[COLUMN_RANK] = process->rank == NO_RANK ? CELL_NULL : process->rank;
    if (!integer_parse(slice_of(process->pid), &row->cells[COLUMN_PID]))
        row->cells[COLUMN_PID] = CELL_NULL;
    row->cells[COLUMN_TRACK] = row->cells[COLUMN_TRACK_ID] = lane_track(lane);
    row->cells[COLUMN_DEVICE] = track->device == NO_INDEX ? CELL_NULL : track->device;
    row->cells[COLUMN_DEPTH] = lane_depth(lane);
}

void span_cells_fill(struct span_cells *row, const struct found_span *found)
{
    const struct span *span = &found->span;
    int64_t *cells = row->cells;
    if (!row->has_lane || row->lane != found->ref.lane)
        fill_lane(row, found->ref.lane);
    cells[COLUMN_ID] = (int64_t)(row->first_number + found->ref.index);
    cells[COLUMN_START] =
        span->flags & SPAN_UNPLACED ? CELL_NULL : saturating_add(span->start_ns, row->base_ns);
    cells[COLUMN_END] = span->flags & SPAN_UNPLACED ? CELL_NULL : saturating_add(span->end_ns, row->base_ns);
    cells[COLUMN_DURATION] = span_duration(span);
    cells[COLUMN_KIND] = span->kind;
    cells[COLUMN_NAME] = span->name;
    cells[COLUMN_BYTES] = span->flags & SPAN_HAS_BYTES ? span->amount : CELL_NULL;
    cells[COLUMN_DIRECTION] = span->direction ? span->direction : CELL_NULL;
    cells[COLUMN_MEMORY] = span->memory ? span->memory : CELL_NULL;
    cells[COLUMN_CATEGORY] = span->category ? span->category : CELL_NULL;
    cells[COLUMN_UNFINISHED] = (span->flags & SPAN_UNFINISHED) != 0;
}

struct slice span_cell_text(struct store *store, size_t column, int64_t key)
{
    switch (column) {
    case COLUMN_KIND: return slice_of(kind_names[key]);
    case COLUMN_TRACK: return slice_of(store->catalog.tracks.items[key].name);
    case COLUMN_DEVICE: return slice_of(store->catalog.devices.items[key].name);
    case COLUMN_DIRECTION: return slice_of(direction_names[key]);
    case COLUMN_MEMORY: return slice_of(memory_names[key]);
    default: return store_string(store, (uint32_t)key);
    }
}
