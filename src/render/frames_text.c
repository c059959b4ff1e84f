#include "render/frames_text.h"

#include "analysis/frames/late_frames.h"
#include "base/decimal.h"
#include "base/units.h"
#include "export/fields.h"
#include "render/table.h"

#define BLAMES_SHOWN 5

static void put_blames(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                       const struct late_frames *late)
{
    struct text_table table = {.terminal = terminal};
    struct buffer text = {0};
    table_set_columns(&table, "late|<because");
    for (size_t i = 0; i < MIN_OF(late->blames.count, BLAMES_SHOWN); i++) {
        table_put(&table, slice_of(count_text(late->blames.items[i].count).text));
        text.size = 0;
        frame_verdict_name(&text, reader, &late->blames.items[i].longest.verdict);
        table_put(&table, buffer_slice(&text));
    }
    uint64_t others = 0;
    for (size_t i = BLAMES_SHOWN; i < late->blames.count; i++)
        others += late->blames.items[i].count;
    if (others) {
        table_put(&table, slice_of(count_text(others).text));
        table_put(&table, slice_of("other reasons"));
    }
    buffer_free(&text);
    buffer_put_char(out, '\n');
    table_finish(&table, out);
}

static void put_late(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                     const struct frame_report *report, const struct frame_series *series, size_t top,
                     bool absolute)
{
    struct late_frames late = late_frames_find(reader, report, series, top);
    put_blames(out, terminal, reader, &late);
    struct text_table table = {.terminal = terminal, .uncut = true};
    struct buffer start = {0}, cause = {0};
    table_set_columns(&table, absolute ? "start (ns)" : "start (ms)");
    table_set_columns(&table, "length|missed|of which|<cause");
    for (size_t i = 0; i < late.longest.count; i++) {
        const struct frame *frame = &late.longest.items[i];
        start.size = 0;
        decimal_write(&start, saturating_add(frame->time.from_ns, time_base(reader, absolute)),
                      absolute ? 0 : 6);
        table_put(&table, buffer_slice(&start));
        table_put(&table, slice_of(frame->lacks_end ? "-" : duration_text(frame_duration(frame)).text));
        table_put(&table, slice_of(frame->missed < 0 ? "-" : count_text((uint64_t)frame->missed).text));
        table_put(&table, slice_of(frame->verdict.ns == UNKNOWN ? "-" : duration_text(frame->verdict.ns).text));
        cause.size = 0;
        frame_verdict_describe(&cause, reader, &frame->verdict);
        table_put(&table, buffer_slice(&cause));
    }
    buffer_put_char(out, '\n');
    table_finish(&table, out);
    if (series->late > top)
        buffer_printf(out, "  and %s shorter one%s; --top lists more\n", count_text(series->late - top).text,
                      plural(series->late - top));
    buffer_free(&start);
    buffer_free(&cause);
    late_frames_free(&late);
}

static void put_figures(struct buffer *out, const struct frame_report *report,
                        const struct frame_series *series)
{
    uint64_t count = series->count;
    buffer_printf(out, "  %s frame%s: median %s, 90%% %s, 99%% %s, longest %s\n", count_text(count).text,
                  plural(count), duration_text(series->median_ns).text, duration_text(series->p90_ns).text,
                  duration_text(series->p99_ns).text, duration_text(series->longest_ns).text);
    if (series->is_judged)
        buffer_printf(out, "  %s janky, as the compositor judged them", count_text(series->late).text);
    else
        buffer_printf(out, "  %s late (over %s)", count_text(series->late).text,
                      duration_text(series->late_after_ns).text);
    if (series->unwatched < count)
        buffer_printf(out, "; %s vblank%s missed", count_text(series->missed).text, plural(series->missed));
    if (series->unwatched && report->display != NO_INDEX)
        buffer_printf(out, "; no vblanks were recorded during %s of the frames",
                      count_text(series->unwatched).text);
    buffer_put_char(out, '\n');
    if (series->without_end)
        buffer_printf(out, "  %s of the frames had not ended when the trace did\n",
                      count_text(series->without_end).text);
    if (series->left_out)
        buffer_printf(out, "  %s more left out, as events are missing there\n",
                      count_text(series->left_out).text);
}

static void put_rate(struct buffer *out, const char *lead, const struct frame_rate *rate)
{
    if (rate->count == 0)
        return;
    buffer_printf(out, "  %s%.1f fps", lead, frames_per_second(frame_rate_mean_ns(rate)));
    if (rate->low_1_ns)
        buffer_printf(out, ", 1%% low %.1f", frames_per_second((double)rate->low_1_ns));
    if (rate->low_01_ns)
        buffer_printf(out, ", 0.1%% low %.1f", frames_per_second((double)rate->low_01_ns));
    if (rate->changes)
        buffer_printf(out, "; jitter %s, %s stutter%s", duration_text(frame_rate_jitter_ns(rate)).text,
                      count_text(rate->stutters).text, plural(rate->stutters));
    buffer_put_char(out, '\n');
}

/* A program that swaps once and then loads has a first frame that would pass for its lows. */
static void put_first(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                      const struct frame_series *series, const struct frame_figures *figures, bool absolute)
{
    int64_t ns = figures->loading.to_ns - figures->loading.from_ns;
    if (ns == 0 || ns < series->longest_ns)
        return;
    struct buffer text = {0};
    buffer_put_string(&text, "The longest frame is the first, as when a program loads; --from ");
    decimal_write(&text, saturating_add(figures->loading.to_ns, time_base(reader, absolute)), 6);
    buffer_put_string(&text, "ms leaves it out.");
    terminal_put_paragraph(terminal, out, "  ", buffer_slice(&text));
    buffer_free(&text);
}

static void put_limit(struct buffer *out, const struct terminal *terminal, const struct frame_figures *figures)
{
    struct buffer text = {0};
    frame_limit_describe(&text, figures);
    if (text.size)
        terminal_put_paragraph(terminal, out, "  ", buffer_slice(&text));
    buffer_free(&text);
}

static void put_cheaper(struct buffer *out, size_t count)
{
    if (count)
        buffer_printf(out, "  and %s cheaper one%s; --top lists more\n", count_text(count).text, plural(count));
}

static void put_passes(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                       const struct frame_figures *figures, size_t top)
{
    size_t shown = MIN_OF(figures->passes.count, top);
    if (shown == 0)
        return;
    struct text_table table = {.terminal = terminal};
    table_set_columns(&table, "a frame|of GPU time|count|<kind|<pass");
    for (const struct frame_pass *pass = figures->passes.items; pass < figures->passes.items + shown; pass++) {
        table_put(&table, slice_of(duration_text(pass->ns / (int64_t)figures->made.count).text));
        table_put(&table, slice_of(percent_text(pass->ns, figures->passes_ns).text));
        table_put(&table, slice_of(count_text(pass->count).text));
        table_put(&table, slice_of(kind_names[pass->kind]));
        table_put(&table, reader_string(reader, pass->name));
    }
    buffer_put_char(out, '\n');
    table_finish(&table, out);
    put_cheaper(out, figures->passes.count - shown);
}

static void put_labels(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                       const struct frame_figures *figures, size_t top)
{
    size_t shown = MIN_OF(figures->labels.count, top);
    if (shown == 0)
        return;
    struct text_table table = {.terminal = terminal};
    table_set_columns(&table, "a frame|count|<label within a pass, or around several");
    for (const struct frame_pass *label = figures->labels.items; label < figures->labels.items + shown;
         label++) {
        table_put(&table, slice_of(duration_text(label->ns / (int64_t)figures->made.count).text));
        table_put(&table, slice_of(count_text(label->count).text));
        table_put(&table, reader_string(reader, label->name));
    }
    buffer_put_char(out, '\n');
    table_finish(&table, out);
    put_cheaper(out, figures->labels.count - shown);
}

void frames_write_text(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                       const struct frame_results *results, size_t top, bool absolute)
{
    const struct frame_report *report = &results->report;
    const struct catalog *catalog = reader_catalog(reader);
    if (report->display == NO_INDEX && report->series.count) {
        buffer_put_string(out, "No vblanks were recorded, so there is no telling which were missed.\n"
                               "gpuline record --system records them.\n");
    } else if (report->display != NO_INDEX) {
        buffer_printf(out, "%s vblanks on crtc %d, every %s (%.1f Hz)\n", count_text(report->vblanks).text,
                      leading_number(slice_of(catalog->tracks.items[report->display].tid)),
                      duration_text(report->refresh_ns).text, 1e9 / (double)report->refresh_ns);
    }
    if (report->series.count == 0 && report->display != NO_INDEX)
        buffer_put_char(out, '\n');
    if (report->series.count == 0 && report->left_out)
        buffer_printf(out, "No frame can be judged: events are missing during all %s.\n",
                      count_text(report->left_out).text);
    else if (report->series.count == 0)
        buffer_put_string(
            out, "There are no frames here. They come from Vulkan's presents, from OpenGL's swaps, from\n"
                 "gpuline_frame(), or from the regions or marks that --name matches.\n");
    for (size_t i = 0; i < report->series.count; i++) {
        const struct frame_series *series = &report->series.items[i];
        struct buffer heading = {0};
        catalog_label_group(catalog, &catalog->tracks.items[series->track], &heading);
        buffer_printf(&heading, ": %s", catalog->tracks.items[series->track].name);
        buffer_put_char(out, '\n');
        terminal_put_heading(terminal, out, buffer_slice(&heading));
        buffer_free(&heading);
        const struct frame_figures *figures = &results->figures[i];
        put_rate(out, "", &figures->made);
        put_rate(out, "on the display: ", &figures->shown);
        put_figures(out, report, series);
        put_first(out, terminal, reader, series, figures, absolute);
        put_limit(out, terminal, figures);
        put_passes(out, terminal, reader, figures, top);
        put_labels(out, terminal, reader, figures, top);
        if (series->late)
            put_late(out, terminal, reader, report, series, top, absolute);
    }
}
