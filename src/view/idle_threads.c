/* The first picture waits for this, so a thread's blocks are read only if none of its lanes begins or ends in
 * the range, and then only those of the lanes that have spans on both sides of it. */
#include "view/idle_threads.h"

#include "model/roles.h"

/* A wait that leaves no more than this part of the range free at either end fills it. */
#define WAIT_MARGIN_DIVISOR 20

static bool has_an_end_in(const struct lane *lane, struct time_range range)
{
    return (lane->start_ns >= range.from_ns && lane->start_ns < range.to_ns) ||
           (lane->end_ns > range.from_ns && lane->end_ns < range.to_ns);
}

static bool has_an_edge_in(struct trace_reader *reader, const struct lane *lane, struct time_range range)
{
    if (lane->count == 1 || lane->start_ns >= range.to_ns || lane->end_ns < range.from_ns)
        return false;
    struct span first;
    struct span_ref ref = {lane->key, reader_lane_seek(reader, lane, range.from_ns)};
    return reader_span(reader, ref, &first) && first.start_ns < range.to_ns &&
           (first.start_ns >= range.from_ns || first.end_ns < range.to_ns);
}

/* PyTorch's profiler opens and closes the frames of a thread that is parked, such as tqdm's monitor, just as it
 * starts and stops. Their ends are in the range, but are nothing that the thread did. */
static bool is_parked(struct trace_reader *reader, const struct lane *lanes, size_t count,
                      struct time_range range)
{
    int64_t margin_ns = (range.to_ns - range.from_ns) / WAIT_MARGIN_DIVISOR;
    for (size_t i = 0; i < count; i++)
        if (lanes[i].count > 1 || lanes[i].start_ns > range.from_ns + margin_ns ||
            lanes[i].end_ns < range.to_ns - margin_ns)
            return false;
    struct span innermost;
    return count > 0 && reader_span(reader, (struct span_ref){lanes[count - 1].key, 0}, &innermost) &&
           innermost.role == REGION_PYTHON_FRAME;
}

static bool is_idle(struct trace_reader *reader, uint32_t track, struct time_range range)
{
    size_t count;
    const struct lane *lanes = reader_track_lanes(reader, track, &count);
    if (is_parked(reader, lanes, count, range))
        return true;
    for (size_t i = 0; i < count; i++)
        if (has_an_end_in(&lanes[i], range))
            return false;
    for (size_t i = 0; i < count; i++)
        if (has_an_edge_in(reader, &lanes[i], range))
            return false;
    return count > 0;
}

static bool has_open_span(struct trace_reader *reader, uint32_t track)
{
    size_t count;
    const struct lane *lanes = reader_track_lanes(reader, track, &count);
    struct span last;
    for (size_t i = 0; i < count; i++)
        if (reader_span(reader, (struct span_ref){lanes[i].key, lanes[i].count - 1}, &last) &&
            last.flags & SPAN_UNFINISHED)
            return true;
    return false;
}

track_list idle_threads(struct trace_reader *reader, struct time_range range)
{
    const struct catalog *catalog = reader_catalog(reader);
    track_list idle = {0};
    bool all_are_idle = true;
    for (uint32_t track = 0; track < catalog->tracks.count; track++) {
        enum track_type type = catalog->tracks.items[track].type;
        if (type != TRACK_THREAD && type != TRACK_ASYNC)
            continue;
        size_t lane_count;
        reader_track_lanes(reader, track, &lane_count);
        if (is_idle(reader, track, range))
            *ARRAY_PUSH(idle) = track;
        else
            all_are_idle &= lane_count == 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < idle.count; i++)
        if (!all_are_idle || !has_open_span(reader, idle.items[i]))
            idle.items[kept++] = idle.items[i];
    idle.count = kept;
    return idle;
}
