/* What a recording lacks: the counts of dropped events, as notes, and the times in which events may be missing,
 * as holes in the trace's coverage. */
#include "import/recording/reader.h"

#include <stdlib.h>

#include "ingest/missing_work.h"

/* Past this many, one hole covers the rest of the run. */
#define CAPTURE_EDGES_MAX 100000

struct capture_edge {
    int64_t time_ns;
    bool opens;
};

/* The drain reads the clock, stores chunks, and then stores the counts. So new drops came after the reading
 * before last, and before the next one. */
void losses_take_reading(struct recording_reader *reader, int64_t time_ns)
{
    struct losses *losses = &reader->losses;
    if (losses->dropping.to_ns == INT64_MAX)
        losses->dropping.to_ns = time_ns;
    losses->earlier_reading_ns = losses->reading_ns;
    losses->reading_ns = time_ns;
}

void losses_take_counts(struct recording_reader *reader, const uint64_t counts[LOSS_CAUSES_MAX])
{
    struct losses *losses = &reader->losses;
    if (counts[LOSS_BUFFER_FULL] > losses->counts[LOSS_BUFFER_FULL] ||
        counts[LOSS_NO_ROOM] > losses->counts[LOSS_NO_ROOM]) {
        if (losses->dropping.to_ns < losses->earlier_reading_ns) {
            if (losses->dropping.to_ns)
                holes_add(&reader->holes, HOLE_DROPPED, losses->dropping);
            losses->dropping.from_ns = losses->earlier_reading_ns;
        }
        losses->dropping.to_ns = INT64_MAX;
    }
    memcpy(losses->counts, counts, sizeof losses->counts);
}

void losses_take_capture_edge(struct recording_reader *reader, uint64_t ticks, bool opens)
{
    struct losses *losses = &reader->losses;
    struct capture_edge edge = {.time_ns = recording_ticks_to_ns(reader, ticks), .opens = opens};
    if (losses->capture_edges.count < CAPTURE_EDGES_MAX)
        *ARRAY_PUSH(losses->capture_edges) = edge;
}

void losses_take_pause(struct recording_reader *reader, int64_t time_ns, bool pauses)
{
    struct losses *losses = &reader->losses;
    if (pauses && !losses->is_paused) {
        losses->paused_ns = time_ns ? time_ns : INT64_MIN;
    } else if (!pauses && losses->is_paused) {
        holes_add(&reader->holes, HOLE_NOT_RECORDED, (struct time_range){losses->paused_ns, time_ns});
        if (!losses->has_missed_calls)
            catalog_add_property(sink_catalog(reader->sink), import_source(reader->import),
                                 slice_of(PROPERTY_RESUMED), slice_of("true"));
        losses->has_missed_calls = true;
    }
    losses->is_paused = pauses;
}

static int compare_edges(const void *left, const void *right)
{
    const struct capture_edge *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(b->opens, a->opens);
}

/* Under --capture-range, the times at which no process had its range open. */
static void add_uncaptured(struct recording_reader *reader)
{
    struct losses *losses = &reader->losses;
    struct capture_edge *edges = losses->capture_edges.items;
    sort_items(edges, losses->capture_edges.count, sizeof *edges, compare_edges);
    int64_t closed_ns = INT64_MIN;
    size_t open = 0;
    for (size_t i = 0; i < losses->capture_edges.count; i++) {
        if (edges[i].opens && open++ == 0)
            holes_add(&reader->holes, HOLE_NOT_RECORDED, (struct time_range){closed_ns, edges[i].time_ns});
        else if (!edges[i].opens && open > 0 && --open == 0)
            closed_ns = edges[i].time_ns;
    }
    if (losses->capture_edges.count && (open == 0 || losses->capture_edges.count == CAPTURE_EDGES_MAX))
        holes_add(&reader->holes, HOLE_NOT_RECORDED, (struct time_range){closed_ns, INT64_MAX});
    free(edges);
}

static void note_dropped_events(const struct losses *losses, note_list *notes)
{
    static const char *const causes[LOSS_CAUSES_MAX] = {
        [LOSS_BUFFER_FULL] = "while the recorder's buffer was full (raise --buffer, or use --no-drop)",
        [LOSS_NO_ROOM] = "by threads that got no buffer, as memory, address space or the disk ran out",
        [LOSS_IN_HANDLER] = "by signal handlers that interrupted the recorder",
        [LOSS_TOO_DEEP] = "that were nested too deeply"};
    struct buffer message = {0};
    uint64_t total = 0;
    for (int cause = 0; cause < LOSS_CAUSES_MAX; cause++) {
        if (!losses->counts[cause] || cause == LOSS_NAMES || cause == LOSS_ARGUMENTS)
            continue;
        total += losses->counts[cause];
        buffer_printf(&message, "%s %s", message.size ? "; and" : "events were dropped",
                      causes[cause] ? causes[cause] : "for other causes");
    }
    notes_add(notes, "dropped", total, "%s", buffer_string(&message));
    buffer_free(&message);
}

void losses_finish(struct recording_reader *reader)
{
    const struct losses *losses = &reader->losses;
    note_list *notes = sink_notes(reader->sink);
    note_dropped_events(losses, notes);
    notes_add(notes, "names-lost", losses->counts[LOSS_NAMES],
              "a name could not be recorded, as there was no room for it, so some events have none");
    notes_add(
        notes, "arguments-dropped", losses->counts[LOSS_ARGUMENTS],
        "an event was recorded without some of its arguments: they were past the recorder's limit for one "
        "event, or its buffer was full");
    if (losses->dropping.to_ns)
        holes_add(&reader->holes, HOLE_DROPPED, losses->dropping);
    bool has_windows = reader->snapshots.number || reader->part.from_ns || losses->capture_edges.count ||
                       losses->has_missed_calls;
    sink_set_extent(reader->sink, import_source(reader->import),
                    has_windows ? EXTENT_WINDOWS : EXTENT_WHOLE_RUN);
    add_uncaptured(reader);
    if (losses->is_paused)
        holes_add(&reader->holes, HOLE_NOT_RECORDED, (struct time_range){losses->paused_ns, INT64_MAX});
    holes_finish(&reader->holes, reader->import, reader->host_clock);
}
