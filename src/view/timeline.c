#include "view/timeline.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/totals/focus.h"
#include "base/decimal.h"
#include "base/text.h"
#include "model/note_table.h"
#include "query/bins.h"
#include "query/scheduled.h"

#define OWNER_BINS 256
#define OWNER_WIDTH 24

static void choose_range(struct timeline *timeline, const struct timeline_request *request)
{
    struct time_range whole = focus_whole(timeline->reader);
    if (request->has_range) {
        timeline->range = request->range;
        if (request->range.to_ns == INT64_MAX)
            timeline->range.to_ns = MAX_OF(whole.to_ns, request->range.from_ns + 1);
        timeline->range.to_ns = MAX_OF(timeline->range.to_ns, timeline->range.from_ns + 1);
        return;
    }
    /* That the GPU has stood still for a while is the news of a run that is going. */
    bool is_whole = request->whole_trace || notes_tell_of_going_run(reader_notes(timeline->reader));
    struct focus focus = is_whole ? (struct focus){.range = whole} : focus_on_gpu(timeline->reader);
    timeline->range = focus.range;
    if (focus.operations_left_out)
        *ARRAY_PUSH(timeline->remarks) =
            xprintf("%s GPU operation%s beyond a long idle gap %s not shown; --full shows the whole trace.",
                    count_text(focus.operations_left_out).text, plural(focus.operations_left_out),
                    focus.operations_left_out == 1 ? "is" : "are");
}

static void make_title(struct timeline *timeline)
{
    const struct catalog *catalog = reader_catalog(timeline->reader);
    struct time_range range = timeline->range;
    struct short_text length = duration_text(range.to_ns - range.from_ns);
    if (!catalog_has_times(catalog))
        timeline->title =
            xprintf("%s of operations laid end to end: the source has no start times", length.text);
    else if (timeline->absolute)
        timeline->title =
            xprintf("%s from %" PRId64 " ns", length.text, saturating_add(range.from_ns, catalog->origin_ns));
    else
        timeline->title =
            xprintf("%s from %s, of a trace of %s", length.text, duration_text(range.from_ns).text,
                    duration_text(focus_whole(timeline->reader).to_ns).text);
}

static void choose_rows(struct timeline *timeline, bool all_rows)
{
    timeline->plan = row_plan_make(timeline->reader, timeline->range, all_rows ? ROWS_ALL : ROWS_MAIN);
    size_t left_out = timeline->plan.left_out;
    if (left_out)
        *ARRAY_PUSH(timeline->remarks) =
            xprintf("--all-rows adds %zu row%s of %s.", left_out, plural(left_out),
                    query_has_tracks(timeline->reader, TRACK_EVENTS) ? "threads, counters and kernel events"
                                                                     : "markers, waits and counters");
    if (timeline->plan.rows.count == 0)
        *ARRAY_PUSH(timeline->remarks) = xstrdup("No stream or thread has events in this range.");
}

static int busiest_first(const void *a, const void *b)
{
    return COMPARE(((const struct bin *)b)->busy_ns, ((const struct bin *)a)->busy_ns);
}

static void choose_owners(struct timeline *timeline)
{
    ARRAY(struct bin) owners = {0};
    struct bin bins[OWNER_BINS];
    for (uint32_t track = 0; track < reader_catalog(timeline->reader)->tracks.count; track++) {
        if (reader_catalog(timeline->reader)->tracks.items[track].type != TRACK_RING)
            continue;
        query_track_bins(timeline->reader, track, KINDS_ALL,
                         &(struct bin_row){.range = timeline->range, .count = OWNER_BINS, .bins = bins});
        for (const struct bin *bin = bins; bin < bins + OWNER_BINS; bin++) {
            size_t i = 0;
            while (i < owners.count && owners.items[i].name != bin->name)
                i++;
            if (i < owners.count)
                bin_merge(&owners.items[i], bin);
            else if (!bin_is_empty(bin))
                *ARRAY_PUSH(owners) = *bin;
        }
    }
    sort_items(owners.items, owners.count, sizeof *owners.items, busiest_first);
    for (size_t i = 0; i < MIN_OF(owners.count, COUNT_OF(timeline->owners)); i++) {
        struct buffer visible = {0}, label = {0};
        text_put_ascii(&visible, reader_string(timeline->reader, owners.items[i].name));
        text_put_fitted(&label, buffer_slice(&visible), OWNER_WIDTH);
        timeline->owners[i].name = owners.items[i].name;
        timeline->owners[i].label = xstrdup(buffer_string(&label));
        buffer_free(&visible);
        buffer_free(&label);
    }
    free(owners.items);
}

enum look timeline_look(const struct timeline *timeline, enum look look, uint32_t name)
{
    for (size_t i = 0; look == LOOK_JOB && i < COUNT_OF(timeline->owners) && timeline->owners[i].label; i++)
        if (timeline->owners[i].name == name)
            return (enum look)(LOOK_OWNER + i);
    return look;
}

const char *timeline_meaning(const struct timeline *timeline, enum look look)
{
    return look >= LOOK_OWNER ? timeline->owners[look - LOOK_OWNER].label : looks[look].meaning;
}

void timeline_plan(struct timeline *timeline, struct trace_reader *reader,
                   const struct timeline_request *request)
{
    *timeline = (struct timeline){.reader = reader, .absolute = request->absolute};
    choose_range(timeline, request);
    make_title(timeline);
    choose_rows(timeline, request->all_rows);
    choose_owners(timeline);
}

void timeline_free(struct timeline *timeline)
{
    row_plan_free(&timeline->plan);
    for (size_t i = 0; i < timeline->remarks.count; i++)
        free(timeline->remarks.items[i]);
    for (size_t i = 0; i < COUNT_OF(timeline->owners); i++)
        free(timeline->owners[i].label);
    free(timeline->remarks.items);
    free(timeline->title);
}

static struct short_text tick_label(int64_t ns, int64_t step_ns, int64_t largest_ns, const char *prefix)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    unsigned unit = 0;
    for (; unit < 3 && largest_ns >= 1000; largest_ns /= 1000)
        unit++;
    unsigned places = 3 * unit;
    for (; places > 0 && step_ns % 10 == 0; places--, step_ns /= 10)
        ns /= 10;
    struct buffer number = {0};
    decimal_write(&number, ns, places);
    struct short_text label;
    snprintf(label.text, sizeof label.text, "%s%s %s", prefix, buffer_string(&number), units[unit]);
    buffer_free(&number);
    return label;
}

/* The least of 1, 2, 5, 10, 20, 50... that is no less than `least_ns`. */
static int64_t round_step(int64_t least_ns)
{
    int64_t power = 1;
    while (power <= least_ns / 10)
        power *= 10;
    if (power >= least_ns)
        return power;
    if (2 * power >= least_ns)
        return 2 * power;
    return 5 * power >= least_ns ? 5 * power : 10 * power;
}

size_t timeline_ticks(const struct timeline *timeline, size_t most, struct tick ticks[TICKS_MAX])
{
    struct time_range range = timeline->range;
    int64_t intervals = (int64_t)MIN_OF(MAX_OF(most, 2), TICKS_MAX - 1);
    int64_t step_ns = round_step((range.to_ns - range.from_ns - 1) / intervals + 1);
    int64_t zero_ns = timeline->absolute ? range.from_ns : 0;
    int64_t time_ns = saturating_add(range.from_ns, (step_ns - (range.from_ns - zero_ns) % step_ns) % step_ns);
    size_t count = 0;
    for (; time_ns < range.to_ns && count < TICKS_MAX; time_ns = saturating_add(time_ns, step_ns))
        ticks[count++] = (struct tick){.time_ns = time_ns,
                                       .label = tick_label(time_ns - zero_ns, step_ns, range.to_ns - zero_ns,
                                                           timeline->absolute ? "+" : "")};
    return count;
}
