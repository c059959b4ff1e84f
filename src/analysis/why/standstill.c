#include "analysis/why/standstill.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/why/wording.h"
#include "base/decimal.h"
#include "base/dictionary.h"
#include "base/units.h"
#include "model/note_table.h"
#include "query/coverage.h"

#define LONG_NS NS_PER_SECOND

static int64_t find_end_ns(struct trace_reader *reader, struct time_range range)
{
    const struct catalog *catalog = reader_catalog(reader);
    int64_t end_ns = query_extent(reader, UINT32_MAX).to_ns;
    for (size_t i = 0; i < catalog->properties.count; i++) {
        const struct property *property = &catalog->properties.items[i];
        if (property->source == 0 && strcmp(property->key, PROPERTY_REACHED_NS) == 0)
            end_ns = MAX_OF(end_ns, saturating_add(strtoll(property->json, NULL, 10), -catalog->origin_ns));
    }
    return MIN_OF(end_ns, range.to_ns);
}

static void find_due_work(const struct catalog *catalog, int64_t end_ns, struct standstill *standstill)
{
    for (const struct hole *hole = catalog->holes.items; hole < catalog->holes.items + catalog->holes.count;
         hole++) {
        if (hole->scope == HOLE_IN_SOURCE || hole->cause != HOLE_LOST_WORK || hole->time.to_ns < end_ns ||
            end_ns - hole->time.from_ns < MAX_OF(standstill->due_ns, LONG_NS))
            continue;
        standstill->device =
            hole->scope == HOLE_IN_DEVICE ? hole->index : catalog->tracks.items[hole->index].device;
        standstill->due_ns = end_ns - hole->time.from_ns;
    }
}

static bool ends_in_hole(const struct catalog *catalog, enum hole_cause cause)
{
    for (const struct hole *hole = catalog->holes.items; hole < catalog->holes.items + catalog->holes.count;
         hole++)
        if (hole->scope == HOLE_IN_SOURCE && hole->cause == cause && hole->time.to_ns == INT64_MAX)
            return true;
    return false;
}

static bool read_last_span(struct trace_reader *reader, const struct lane *lane, struct span *span)
{
    return reader_span(reader, (struct span_ref){lane->key, lane->count - 1}, span);
}

static void find_idle_devices(struct trace_reader *reader, int64_t end_ns, struct standstill *standstill)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct lane_list lanes = reader_lanes(reader);
    int64_t *worked_until_ns = xcalloc(catalog->devices.count, sizeof *worked_until_ns);
    struct span span;
    for (size_t i = 0; i < lanes.count; i++) {
        const struct track *track = &catalog->tracks.items[lane_track(lanes.items[i].key)];
        if (track->type == TRACK_STREAM && read_last_span(reader, &lanes.items[i], &span))
            worked_until_ns[track->device] = MAX_OF(worked_until_ns[track->device], span.end_ns);
    }
    for (uint32_t device = 0; device < catalog->devices.count; device++) {
        struct time_range idle = {worked_until_ns[device], end_ns}, hole;
        while (query_next_unrecorded(reader, device, &idle, &hole))
            continue;
        if (worked_until_ns[device] == 0 || range_length(idle) < LONG_NS)
            continue;
        standstill->idle_devices++;
        if (range_length(idle) > standstill->idle_ns) {
            standstill->idle_device = device;
            standstill->idle_ns = range_length(idle);
        }
    }
    free(worked_until_ns);
}

/* Whether it is a thread's lane, whose last span is long and still open. */
static bool ends_in_open_span(struct trace_reader *reader, const struct lane *lane, struct time_range range,
                              struct span *span)
{
    return reader_catalog(reader)->tracks.items[lane_track(lane->key)].type == TRACK_THREAD &&
           read_last_span(reader, lane, span) && span->flags & SPAN_UNFINISHED &&
           span_duration(span) >= LONG_NS && span->start_ns < range.to_ns && span->end_ns > range.from_ns;
}

/* The rank of such a lane, else NO_RANK. */
static int32_t read_open_span(struct trace_reader *reader, const struct lane *lane, struct time_range range,
                              struct span *span)
{
    int32_t rank = catalog_track_rank(reader_catalog(reader), lane_track(lane->key));
    return rank != NO_RANK && ends_in_open_span(reader, lane, range, span) ? rank : NO_RANK;
}

static void find_gpu_calls(struct trace_reader *reader, struct time_range range, struct standstill *standstill)
{
    struct lane_list lanes = reader_lanes(reader);
    struct span span;
    for (size_t i = 0; i < lanes.count; i++) {
        if (!ends_in_open_span(reader, &lanes.items[i], range, &span) ||
            !(role_waits_for_gpu(span.role) || span.role == CALL_COPY || span.role == CALL_BLOCKING_COPY ||
              span.role == CALL_PRESENT))
            continue;
        standstill->gpu_calls++;
        if (span_duration(&span) > span_duration(&standstill->gpu_call))
            standstill->gpu_call = span;
    }
}

/* False if it was there already. */
static bool add_rank(struct dictionary *seen, int32_t rank)
{
    uint32_t *place = dictionary_at(seen, KEY_OF(rank));
    bool is_new = *place == DICTIONARY_ABSENT;
    *place = 0;
    return is_new;
}

/* By rank: for how many milliseconds nothing has begun or ended in it. */
static struct dictionary measure_silences(struct trace_reader *reader, int64_t end_ns)
{
    struct lane_list lanes = reader_lanes(reader);
    struct dictionary silences = {0};
    struct span span;
    for (size_t i = 0; i < lanes.count; i++) {
        uint32_t track = lane_track(lanes.items[i].key);
        if (reader_catalog(reader)->tracks.items[track].type != TRACK_THREAD ||
            !read_last_span(reader, &lanes.items[i], &span))
            continue;
        int32_t rank = catalog_track_rank(reader_catalog(reader), track);
        int64_t silent_ns = MAX_OF(end_ns - (span.flags & SPAN_UNFINISHED ? span.start_ns : span.end_ns), 0);
        uint32_t *least_ms = dictionary_at(&silences, KEY_OF(rank));
        *least_ms = (uint32_t)MIN_OF(silent_ns / NS_PER_MS, (int64_t)*least_ms);
    }
    return silences;
}

/* `seen` has the ranks that wait. The likeliest to hold them up is one that fell silent as they began to. */
static void find_other_ranks(struct trace_reader *reader, int64_t end_ns, struct dictionary *seen,
                             struct standstill *standstill)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct dictionary silences = measure_silences(reader, end_ns);
    int64_t nearest_ns = INT64_MAX;
    for (size_t i = 0; i < catalog->processes.count; i++) {
        int32_t rank = catalog->processes.items[i].rank;
        if (rank == NO_RANK || !add_rank(seen, rank))
            continue;
        int64_t silent_ns = dictionary_get(&silences, KEY_OF(rank)) * NS_PER_MS;
        int64_t apart_ns =
            silent_ns < LONG_NS ? INT64_MAX : llabs(silent_ns - span_duration(&standstill->longest_call));
        if (standstill->other_ranks++ == 0 || apart_ns < nearest_ns)
            standstill->first_other_rank = rank;
        nearest_ns = MIN_OF(nearest_ns, apart_ns);
        standstill->silent_ranks += silent_ns >= LONG_NS;
    }
    dictionary_free(&silences);
}

static void find_ranks(struct trace_reader *reader, struct time_range range, int64_t end_ns,
                       struct standstill *standstill)
{
    struct lane_list lanes = reader_lanes(reader);
    struct dictionary seen = {0};
    struct span span;
    for (size_t i = 0; i < lanes.count; i++) {
        int32_t rank = read_open_span(reader, &lanes.items[i], range, &span);
        if (rank == NO_RANK || span.kind != KIND_MPI)
            continue;
        standstill->waiting_ranks += add_rank(&seen, rank);
        if (span_duration(&span) > span_duration(&standstill->longest_call)) {
            standstill->longest_call = span;
            standstill->first_waiting_rank = rank;
        }
    }
    if (standstill->waiting_ranks)
        find_other_ranks(reader, end_ns, &seen, standstill);
    for (size_t i = 0; i < lanes.count && standstill->other_ranks; i++)
        if (read_open_span(reader, &lanes.items[i], range, &span) == standstill->first_other_rank &&
            span.start_ns >= standstill->region.start_ns)
            standstill->region = span;
    dictionary_free(&seen);
}

struct standstill standstill_find(struct trace_reader *reader, struct time_range range)
{
    struct standstill standstill = {.device = NO_INDEX};
    int64_t end_ns = find_end_ns(reader, range);
    if (notes_tell_of_due_work(reader_notes(reader)))
        find_due_work(reader_catalog(reader), end_ns, &standstill);
    if (notes_tell_of_going_run(reader_notes(reader))) {
        standstill.awaits_snapshot = ends_in_hole(reader_catalog(reader), HOLE_OVERWRITTEN);
        standstill.is_paused =
            standstill.awaits_snapshot || ends_in_hole(reader_catalog(reader), HOLE_NOT_RECORDED);
        find_idle_devices(reader, end_ns, &standstill);
    }
    find_gpu_calls(reader, range, &standstill);
    find_ranks(reader, range, end_ns, &standstill);
    return standstill;
}

static void describe_pause(struct buffer *out, const struct standstill *standstill)
{
    if (standstill->awaits_snapshot)
        buffer_put_string(out, "This is a flight recorder, so nothing after its last snapshot is seen.");
    else if (standstill->is_paused)
        buffer_put_string(out, "Capture is off now, so what the program is doing is not recorded.");
}

static void describe_due_work(struct buffer *out, struct trace_reader *reader,
                              const struct standstill *standstill)
{
    if (standstill->device == NO_INDEX)
        return;
    buffer_printf(out, "For the last %s, work that was launched has not been seen to finish on ",
                  duration_text(standstill->due_ns).text);
    catalog_label_device(reader_catalog(reader), standstill->device, out);
    buffer_put_string(out, ". That time counts as neither busy nor idle.");
}

static void describe_idle_devices(struct buffer *out, struct trace_reader *reader,
                                  const struct standstill *standstill)
{
    if (standstill->idle_devices == 0)
        return;
    size_t more = standstill->idle_devices - 1;
    buffer_printf(out, "For the last %s, no work has been recorded on ",
                  duration_text(standstill->idle_ns).text);
    catalog_label_device(reader_catalog(reader), standstill->idle_device, out);
    buffer_put_char(out, '.');
    if (more)
        buffer_printf(out, " %s more device%s had none for over a second.", count_text(more).text,
                      more == 1 ? " has" : "s have");
}

static void put_stay(struct buffer *out, struct trace_reader *reader, const struct span *span)
{
    buffer_put_string(out, "has been in ");
    put_short_name(out, reader_string(reader, span->name));
    buffer_printf(out, " for the last %s", duration_text(span_duration(span)).text);
}

static void describe_gpu_calls(struct buffer *out, struct trace_reader *reader,
                               const struct standstill *standstill)
{
    if (standstill->gpu_calls == 0)
        return;
    const struct catalog *catalog = reader_catalog(reader);
    int32_t rank = catalog_track_rank(catalog, standstill->gpu_call.track);
    size_t more = standstill->gpu_calls - 1;
    buffer_put_string(out, "Thread ");
    put_short_name(out, slice_of(catalog->tracks.items[standstill->gpu_call.track].tid));
    if (rank != NO_RANK)
        buffer_printf(out, " of rank %" PRId32, rank);
    buffer_put_char(out, ' ');
    put_stay(out, reader, &standstill->gpu_call);
    if (more)
        buffer_printf(out, ", and %s more %s waiting in a GPU call", count_text(more).text,
                      more == 1 ? "is" : "are");
    buffer_put_char(out, '.');
}

static void describe_other_rank(struct buffer *out, struct trace_reader *reader,
                                const struct standstill *standstill, size_t alike)
{
    buffer_printf(out, " Rank %" PRId32, standstill->first_other_rank);
    if (alike > 1)
        buffer_printf(out, ", like %s more,", count_text(alike - 1).text);
    buffer_put_string(out, " is in no long MPI call");
    if (span_duration(&standstill->region)) {
        buffer_put_string(out, ", and ");
        put_stay(out, reader, &standstill->region);
    }
    buffer_put_char(out, '.');
}

static void describe_ranks(struct buffer *out, struct trace_reader *reader, const struct standstill *standstill)
{
    if (standstill->waiting_ranks == 0)
        return;
    size_t more = standstill->waiting_ranks - 1;
    buffer_printf(out, "Rank %" PRId32 " ", standstill->first_waiting_rank);
    put_stay(out, reader, &standstill->longest_call);
    if (more)
        buffer_printf(out, ", and %s more %s waiting in MPI", count_text(more).text, more == 1 ? "is" : "are");
    buffer_put_char(out, '.');
    size_t alike = standstill->other_ranks == 1 ? 1 : standstill->silent_ranks;
    if (alike)
        describe_other_rank(out, reader, standstill, alike);
    size_t active = standstill->other_ranks - alike;
    if (active)
        buffer_printf(out, " %s other rank%s at work.", count_text(active).text, active == 1 ? " is" : "s are");
}

bool standstill_describe(struct buffer *out, struct trace_reader *reader, const struct standstill *standstill,
                         enum standstill_part part)
{
    size_t size = out->size;
    switch (part) {
    case STANDSTILL_PAUSE: describe_pause(out, standstill); break;
    case STANDSTILL_DUE_WORK: describe_due_work(out, reader, standstill); break;
    case STANDSTILL_IDLE_DEVICES: describe_idle_devices(out, reader, standstill); break;
    case STANDSTILL_GPU_CALLS: describe_gpu_calls(out, reader, standstill); break;
    case STANDSTILL_RANKS: describe_ranks(out, reader, standstill); break;
    case STANDSTILL_PART_COUNT: break;
    }
    return out->size > size;
}
