#include "render/summary_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/why/standstill.h"
#include "base/decimal.h"
#include "base/units.h"
#include "model/note_table.h"
#include "render/jobs_text.h"
#include "render/ranks_text.h"

#define NAME_MIN_WIDTH 20

static void put_figure(struct buffer *out, const char *label, int64_t ns)
{
    buffer_printf(out, "  %-20s%10s", label, duration_text(ns).text);
}

static void put_timing(struct buffer *out, const struct gpu_totals *totals, bool is_going)
{
    if (totals->unplaced) {
        buffer_put_string(out, "  busy, idle, overlap    unknown  the source has durations only\n");
        return;
    }
    int64_t watched_ns = saturating_add(totals->busy_ns, totals->idle_ns);
    put_figure(out, "busy", totals->busy_ns);
    buffer_printf(out, "  %s of the %s %sfrom first operation to last\n",
                  percent_text(totals->busy_ns, watched_ns).text, duration_text(watched_ns).text,
                  totals->unrecorded_ns ? "recorded " : "");
    put_figure(out, "idle", totals->idle_ns);
    buffer_printf(out, "  %s\n", percent_text(totals->idle_ns, watched_ns).text);
    if (totals->unrecorded_ns) {
        put_figure(out, "not recorded", totals->unrecorded_ns);
        buffer_put_string(out, "  left out, as events are missing there\n");
    }
    if (totals->lost_work_after)
        buffer_printf(out, "  The work of later launches %s, and is in no figure.\n",
                      is_going ? "has not been seen to finish" : "was not recorded");
    put_figure(out, "copy/kernel overlap", totals->running.overlap_ns);
    if (totals->running.copying_ns)
        buffer_printf(out, "  %s of the time spent copying",
                      percent_text(totals->running.overlap_ns, totals->running.copying_ns).text);
    buffer_put_char(out, '\n');
    if (totals->blit_copies + totals->blit_fills) {
        put_figure(out, "  with blit kernels", totals->running.overlap_with_blits_ns);
        buffer_put_string(out, "  counting them as the copies and fills that they are\n");
    }
}

static void put_concurrency(struct buffer *out, const struct gpu_totals *totals)
{
    if (totals->unplaced || totals->busy_ns == 0)
        return;
    double work_ns = (double)totals->kernel_ns + (double)totals->copy_ns + (double)totals->memset_ns;
    int64_t several_ns = totals->busy_ns - totals->running.concurrency_ns[1];
    buffer_printf(out, "  %-20s%10.2f  on average when busy; peak %u", "concurrency",
                  work_ns / (double)totals->busy_ns, (unsigned)totals->running.peak_concurrency);
    if (several_ns)
        buffer_printf(out, "; above 1 for %s", percent_text(several_ns, totals->busy_ns).text);
    buffer_put_char(out, '\n');
}

static void put_work(struct buffer *out, const char *label, int64_t ns, uint64_t count)
{
    put_figure(out, label, ns);
    buffer_printf(out, "  %9sx", count_text(count).text);
}

static void put_directions(struct buffer *out, const struct gpu_totals *totals)
{
    for (size_t i = 1; i <= DIRECTION_COUNT; i++) {
        const struct transfer_totals *direction = &totals->directions[i % DIRECTION_COUNT];
        if (direction->count == 0)
            continue;
        buffer_printf(out, "    %-18s%10s  %9sx", direction_descriptions[i % DIRECTION_COUNT],
                      duration_text(direction->ns).text, count_text(direction->count).text);
        if (direction->sized_ns)
            buffer_printf(out, "  %9s  %9s/s%s", bytes_text((double)direction->bytes).text,
                          bytes_text((double)direction->bytes * 1e9 / (double)direction->sized_ns).text,
                          direction->bytes_missing ? "  (of those with a size)" : "");
        buffer_put_char(out, '\n');
    }
}

static void put_totals(struct buffer *out, const struct gpu_totals *totals, bool is_going)
{
    put_timing(out, totals, is_going);
    put_concurrency(out, totals);
    put_work(out, "kernels", totals->kernel_ns, totals->kernels);
    if (totals->blit_copies + totals->blit_fills)
        buffer_printf(out, "  of which blits: %s copying, %s filling", count_text(totals->blit_copies).text,
                      count_text(totals->blit_fills).text);
    buffer_put_char(out, '\n');
    put_work(out, "copies", totals->copy_ns, totals->copies);
    if (totals->copies)
        buffer_printf(out, "  %9s",
                      totals->copy_bytes_missing ? "size unknown"
                                                 : bytes_text((double)totals->copy_bytes).text);
    buffer_put_char(out, '\n');
    put_directions(out, totals);
    if (totals->memsets) {
        put_work(out, "memsets", totals->memset_ns, totals->memsets);
        buffer_put_char(out, '\n');
    }
}

static void put_ranking(struct buffer *out, const struct terminal *terminal, const struct name_ranking *ranking,
                        enum name_group group)
{
    static const char *const titles[GROUP_COUNT] = {"kernels", "copies and memsets", "calls", "regions"};
    if (ranking->top.count == 0)
        return;
    buffer_put_char(out, '\n');
    terminal_style(terminal, out, STYLE_BOLD);
    buffer_printf(out, "Top %s", titles[group]);
    terminal_style(terminal, out, STYLE_PLAIN);
    if (ranking->distinct > ranking->top.count)
        buffer_printf(out, " (%zu of %s names)", ranking->top.count, count_text(ranking->distinct).text);
    /* Regions nest, so shares of their sum would mislead. */
    bool with_share = group != GROUP_REGIONS;
    buffer_printf(out, "\n  %9s %6s %9s %9s  name\n", "total", with_share ? "share" : "", "count",
                  group == GROUP_COPIES ? "size" : "mean");
    for (const struct name_total *total = ranking->top.items; total < ranking->top.items + ranking->top.count;
         total++) {
        size_t start = out->size;
        struct short_text last =
            duration_text(saturating_add(total->total_ns, total->nested_ns) / (int64_t)MAX_OF(total->count, 1));
        if (group == GROUP_COPIES)
            last = total->bytes_missing ? (struct short_text){"-"} : bytes_text((double)total->bytes);
        buffer_printf(out, "  %9s %6s %9s %9s  ", duration_text(total->total_ns).text,
                      with_share ? percent_text(total->total_ns, ranking->total_ns).text : "",
                      count_text(total->count).text, last.text);
        size_t width = MAX_OF(terminal->width, out->size - start + NAME_MIN_WIDTH) - (out->size - start);
        (group == GROUP_REGIONS ? terminal_put_text : terminal_put_name)(terminal, out, slice_of(total->name),
                                                                         width);
        buffer_put_char(out, '\n');
    }
}

static void put_device_heading(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                               uint32_t device)
{
    struct buffer label = {0};
    catalog_label_device(reader_catalog(reader), device, &label);
    terminal_put_heading(terminal, out, buffer_slice(&label));
    buffer_free(&label);
}

static void put_alignment(struct buffer *out, const struct catalog *catalog)
{
    size_t aligned = 0;
    int64_t error_ns = 0, shift_ns = 0;
    for (size_t i = 0; i < catalog->clocks.count; i++) {
        const struct clock_report *clock = &catalog->clocks.items[i];
        if (!clock->is_hosts)
            continue;
        aligned++;
        error_ns = clock->error_ns < 0 || error_ns < 0 ? -1 : MAX_OF(error_ns, clock->error_ns);
        shift_ns = MAX_OF(shift_ns, llabs(MAX_OF(clock->shift_ns, -INT64_MAX)));
    }
    if (aligned)
        buffer_printf(
            out, "%zu clocks are aligned by what their ranks exchanged, %s%s; the largest shift is %s\n",
            aligned + 1, error_ns < 0 ? "with no bound, as some of it went one way only" : "to within ",
            error_ns < 0 ? "" : duration_text(error_ns).text, duration_text(shift_ns).text);
}

static void put_clocks(struct buffer *out, const struct terminal *terminal, const struct catalog *catalog)
{
    put_alignment(out, catalog);
    for (size_t i = 0; i < catalog->clocks.count; i++) {
        if (catalog->clocks.items[i].is_hosts)
            continue;
        buffer_printf(out, "Device times are within %s of the host's clock",
                      duration_text(catalog->clocks.items[i].error_ns).text);
        if (catalog->clocks.count > 1) {
            buffer_put_string(out, " on ");
            terminal_put_text(terminal, out, slice_of(catalog->clocks.items[i].name), SIZE_MAX);
        }
        buffer_put_char(out, '\n');
    }
}

/* The figures end with each device's last operation, so they do not show that a run has stalled since. */
static void put_standstill(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                           struct time_range range)
{
    struct standstill standstill = standstill_find(reader, range);
    struct buffer text = {0};
    for (enum standstill_part part = 0; part < STANDSTILL_PART_COUNT; part++, text.size = 0) {
        if (!standstill_describe(&text, reader, &standstill, part))
            continue;
        if (part == STANDSTILL_IDLE_DEVICES)
            buffer_put_string(&text, " The time after a device's last operation is not in its figures.");
        terminal_put_paragraph(terminal, out, "", buffer_slice(&text));
    }
    buffer_free(&text);
}

void summary_write_text(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                        const struct summary *summary, bool absolute)
{
    const struct catalog *catalog = reader_catalog(reader);
    bool is_going = notes_tell_of_going_run(reader_notes(reader));
    buffer_printf(out, "%s event%s", count_text(summary->events).text, plural(summary->events));
    if (summary->events && catalog_has_times(catalog)) {
        buffer_printf(out, " over %s", duration_text(summary->extent.to_ns - summary->extent.from_ns).text);
        if (absolute)
            buffer_printf(out, ", from %" PRId64 " ns",
                          saturating_add(summary->extent.from_ns, catalog->origin_ns));
        else if (summary->extent.from_ns)
            buffer_printf(out, ", from %s", duration_text(summary->extent.from_ns).text);
    }
    buffer_put_char(out, '\n');
    put_clocks(out, terminal, catalog);
    if (notes_tell_of_due_work(reader_notes(reader)))
        put_standstill(out, terminal, reader, summary->range);
    if (summary->devices.count == 0 && summary->parallel.ranks.count == 0 && summary->rings.all.count == 0 &&
        !summary->rings.jobs_left_out)
        buffer_put_string(out, "\nNo kernels, copies or memsets were recognised.\n");
    for (size_t i = 0; i < summary->devices.count; i++) {
        buffer_put_char(out, '\n');
        put_device_heading(out, terminal, reader, summary->devices.items[i].device);
        put_totals(out, &summary->devices.items[i].totals, is_going);
    }
    if (summary->devices.count > 1) {
        buffer_put_char(out, '\n');
        terminal_put_heading(terminal, out, slice_of("All devices, summed"));
        put_totals(out, &summary->gpu, is_going);
    }
    ring_shares_write_text(out, terminal, reader, &summary->rings);
    ranks_write_text(out, terminal, &summary->parallel, summary->top_count);
    for (int group = 0; group < GROUP_COUNT; group++)
        put_ranking(out, terminal, &summary->rankings[group], (enum name_group)group);
}

void summary_write_brief(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                         const struct summary *summary)
{
    for (size_t i = 0; i < summary->devices.count; i++) {
        const struct gpu_totals *totals = &summary->devices.items[i].totals;
        put_device_heading(out, terminal, reader, summary->devices.items[i].device);
        buffer_printf(out, "  %s kernel%s in %s, %s cop%s in %s", count_text(totals->kernels).text,
                      plural(totals->kernels), duration_text(totals->kernel_ns).text,
                      count_text(totals->copies).text, totals->copies == 1 ? "y" : "ies",
                      duration_text(totals->copy_ns).text);
        if (totals->copies && !totals->copy_bytes_missing)
            buffer_printf(out, " (%s)", bytes_text((double)totals->copy_bytes).text);
        int64_t watched_ns = totals->last_ns - totals->first_ns - totals->unrecorded_ns;
        buffer_printf(out, "\n  busy %s of %s; copy/kernel overlap %s",
                      percent_text(totals->busy_ns, watched_ns).text, duration_text(watched_ns).text,
                      duration_text(totals->running.overlap_ns).text);
        if (totals->running.copying_ns)
            buffer_printf(out, " (%s of copying)",
                          percent_text(totals->running.overlap_ns, totals->running.copying_ns).text);
        buffer_put_char(out, '\n');
    }
    ring_shares_write_text(out, terminal, reader, &summary->rings);
}
