/* What is done every so many entries, so that a long recording's device work can be stored while it is read.
 * The steps depend on the recording alone, so the trace is the same whether or not the sink makes use of them.
 */
#include "import/recording/reader.h"

#include "ingest/running/lag.h"

#define STEP_ENTRIES 32768

_Static_assert(CORRELATION_BITS == ID_SERIES_SHIFT, "each interface numbers its own launches");

/* Else they would be numbered by when their first range is projected. */
static void make_tracks_for_ranges(struct recording_reader *reader)
{
    for (size_t i = 0; i < reader->streams.count; i++)
        if (reader->streams.items[i].operations != NO_INDEX)
            recording_stream_track(reader, reader->streams.items[i].id, false, false);
}

void recording_pace(struct recording_reader *reader)
{
    if (reader->entries_since_pace < STEP_ENTRIES || reader->snapshots.number || reader->part.from_ns)
        return;
    reader->entries_since_pace = 0;
    sink_settle_clocks(reader->sink);
    if (reader->projection)
        make_tracks_for_ranges(reader);
    uint64_t patience = sink_patience(reader->sink);
    if (patience == 0)
        return;
    size_t lag_steps = MAX_OF(MIN_OF(patience / STEP_ENTRIES, LAG_STEPS_MAX), 1);
    sink_advance(reader->sink, lag_steps);
    recording_join_old_event_waits(reader, lag_steps);
    if (reader->projection) {
        recording_project_open_regions(reader);
        projection_advance(reader->projection, lag_steps);
    }
}

static uint32_t track_for_ranges(void *context, uint32_t id)
{
    const struct recording_reader *reader = context;
    uint32_t index = dictionary_get(&reader->stream_ids, KEY_OF(id));
    return index == DICTIONARY_ABSENT ? NO_INDEX : reader->streams.items[index].side;
}

void recording_list_open_spans(void *context, span_list *open)
{
    const struct recording_reader *reader = context;
    recording_list_open_regions(reader, open);
    recording_list_event_waits(reader, open);
    if (reader->projection)
        projection_list_open(reader->projection, track_for_ranges, open);
}
