/* Work that had not finished where the recording ends leaves a hole in its stream, whatever the other streams
 * have finished since. The recorder reports such work: see recorder/core/due_work.h. */
#include "import/recording/reader.h"

#include <inttypes.h>
#include <stdlib.h>

/* A process that has been silent for this long is gone, and its work with it. */
#define SILENCE_MAX_NS (10 * (int64_t)DUE_WORK_REPORT_NS)

bool due_work_take(struct recording_reader *reader, struct cursor cursor)
{
    struct due_work_record record;
    cursor_copy(&cursor, &record, sizeof record);
    uint32_t index = dictionary_get(&reader->stream_ids, KEY_OF(record.head.id));
    if (cursor.failed || index == DICTIONARY_ABSENT)
        return false;
    struct recorded_stream *stream = &reader->streams.items[index];
    stream->due = record.since_ticks ? (struct time_range){recording_ticks_to_ns(reader, record.since_ticks),
                                                           recording_ticks_to_ns(reader, record.ticks)}
                                     : (struct time_range){0, 0};
    return true;
}

static void note_time_reached(struct recording_reader *reader)
{
    char *text = xprintf("%" PRId64, reader->last_ns);
    catalog_add_property(sink_catalog(reader->sink), import_source(reader->import),
                         slice_of(PROPERTY_REACHED_NS), slice_of(text));
    free(text);
}

void due_work_finish(struct recording_reader *reader)
{
    if (reader->part.is_going)
        note_time_reached(reader);
    /* A program can end before its timer has taken back the last report. */
    if (!reader->part.is_going && reader->work_expected <= reader->work_delivered)
        return;
    for (size_t i = 0; i < reader->streams.count; i++) {
        struct time_range time = reader->streams.items[i].due;
        if (time.from_ns >= time.to_ns)
            continue;
        if (time.to_ns > reader->last_ns - SILENCE_MAX_NS)
            time.to_ns = INT64_MAX;
        uint32_t track = recording_stream_track(reader, reader->streams.items[i].id, true, true);
        sink_add_hole(
            reader->sink, reader->host_clock,
            (struct hole){.scope = HOLE_IN_TRACK, .index = track, .cause = HOLE_LOST_WORK, .time = time});
    }
}
