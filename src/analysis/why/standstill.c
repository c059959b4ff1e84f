#include "analysis/why/standstill.h"

#include <inttypes.h>

#include "analysis/why/wording.h"
#include "base/decimal.h"
#include "base/dictionary.h"
#include "base/units.h"
#include "model/note_table.h"
#include "query/coverage.h"

#define LONG_NS NS_PER_SECOND

static void find_due_work(struct trace_reader *reader, struct time_range range, struct standstill *standstill)
{
    const struct catalog *catalog = reader_catalog(reader);
    int64_t end_ns = MIN_OF(range.to_ns, TIME_LIMIT_NS);
    if (range.to_ns >= TIME_LIMIT_NS)
        end_ns = query_extent(reader, UINT32_MAX).to_ns;
    for (const struct hole *hole = catalog->holes.items; hole < catalog->holes.items + catalog->holes.count;
         hole++) {
        if (hole->scope != HOLE_IN_DEVICE || hole->cause != HOLE_LOST_WORK || hole->time.to_ns < end_ns ||
            end_ns - hole->time.from_ns < MAX_OF(standstill->due_ns, LONG_NS))
            continue;
        standstill->device = hole->index;
        standstill->due_ns = end_ns - hole->time.from_ns;
    }
}

/* The rank of a lane whose last span is long and still open, else NO_RANK. */
static int32_t read_open_span(struct trace_reader *reader, const struct lane *lane, struct time_range range,
                              struct span *span)
{
    const struct catalog *catalog = reader_catalog(reader);
    const struct track *track = &catalog->tracks.items[lane_track(lane->key)];
    int32_t rank = catalog->processes.items[track->process].rank;
    bool is_open = track->type == TRACK_THREAD && rank != NO_RANK &&
                   reader_span(reader, (struct span_ref){lane->key, lane->count - 1}, span) &&
                   span->flags & SPAN_UNFINISHED && span_duration(span) >= LONG_NS &&
                   span->start_ns < range.to_ns && span->end_ns > range.from_ns;
    return is_open ? rank : NO_RANK;
}

/* False if it was there already. */
static bool add_rank(struct dictionary *seen, int32_t rank)
{
    uint32_t *place = dictionary_at(seen, KEY_OF(rank));
    bool is_new = *place == DICTIONARY_ABSENT;
    *place = 0;
    return is_new;
}

static void find_ranks(struct trace_reader *reader, struct time_range range, struct standstill *standstill)
{
    const struct catalog *catalog = reader_catalog(reader);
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
    for (size_t i = 0; i < catalog->processes.count && standstill->waiting_ranks; i++) {
        int32_t rank = catalog->processes.items[i].rank;
        if (rank != NO_RANK && add_rank(&seen, rank) &&
            (standstill->other_ranks++ == 0 || rank < standstill->first_other_rank))
            standstill->first_other_rank = rank;
    }
    for (size_t i = 0; i < lanes.count && standstill->other_ranks; i++)
        if (read_open_span(reader, &lanes.items[i], range, &span) == standstill->first_other_rank &&
            span.start_ns >= standstill->region.start_ns)
            standstill->region = span;
    dictionary_free(&seen);
}

struct standstill standstill_find(struct trace_reader *reader, struct time_range range)
{
    struct standstill standstill = {.device = NO_INDEX};
    if (notes_tell_of_due_work(reader_notes(reader)))
        find_due_work(reader, range, &standstill);
    find_ranks(reader, range, &standstill);
    return standstill;
}

void standstill_describe_device(struct buffer *out, struct trace_reader *reader,
                                const struct standstill *standstill)
{
    if (standstill->device == NO_INDEX)
        return;
    buffer_printf(out, "For the last %s, work that was launched has not been seen to finish on ",
                  duration_text(standstill->due_ns).text);
    catalog_label_device(reader_catalog(reader), standstill->device, out);
    buffer_put_string(out, ". That time counts as neither busy nor idle.");
}

static void put_stay(struct buffer *out, struct trace_reader *reader, const struct span *span)
{
    buffer_put_string(out, "has been in ");
    put_short_name(out, reader_string(reader, span->name));
    buffer_printf(out, " for the last %s", duration_text(span_duration(span)).text);
}

void standstill_describe_ranks(struct buffer *out, struct trace_reader *reader,
                               const struct standstill *standstill)
{
    if (standstill->waiting_ranks == 0)
        return;
    size_t more = standstill->waiting_ranks - 1;
    buffer_printf(out, "Rank %" PRId32 " ", standstill->first_waiting_rank);
    put_stay(out, reader, &standstill->longest_call);
    if (more)
        buffer_printf(out, ", and %s more %s waiting in MPI", count_text(more).text, more == 1 ? "is" : "are");
    buffer_put_char(out, '.');
    if (standstill->other_ranks == 0)
        return;
    buffer_printf(out, " Rank %" PRId32, standstill->first_other_rank);
    if (standstill->other_ranks > 1)
        buffer_printf(out, ", like %s more,", count_text(standstill->other_ranks - 1).text);
    buffer_put_string(out, " is in no long call");
    if (span_duration(&standstill->region)) {
        buffer_put_string(out, ", and ");
        put_stay(out, reader, &standstill->region);
    }
    buffer_put_char(out, '.');
}
