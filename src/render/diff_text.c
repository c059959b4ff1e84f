#include "render/diff_text.h"

#include <stdlib.h>

#include "base/units.h"
#include "render/table.h"

static void put_times(struct text_table *table, const struct change *change)
{
    int64_t ns = change_ns(change);
    table_put(table, slice_of(duration_text(change->ns[0]).text));
    table_put(table, slice_of(duration_text(change->ns[1]).text));
    table_printf(table, "%s%s", ns > 0 ? "+" : ns < 0 ? "-" : "", duration_text(llabs(ns)).text);
    table_put(table, slice_of(verdict_names[change->verdict]));
}

static size_t count_changed(const change_list *changes)
{
    size_t count = 0;
    while (count < changes->count && change_counts(&changes->items[count]))
        count++;
    return count;
}

static void put_totals(struct buffer *out, const struct terminal *terminal, const struct diff *diff)
{
    struct text_table table = {.terminal = terminal};
    table_set_columns(&table, "A|B|change|<is|<time");
    for (enum diff_total total = 0; total < TOTAL_COUNT; total++)
        if (diff_has_total(diff, total)) {
            put_times(&table, &diff->totals[total]);
            table_put(&table, slice_of(diff->totals[total].name));
        }
    if (diff->other_phase.name) {
        put_times(&table, &diff->other_phase);
        table_put(&table, slice_of(diff->other_phase.name));
    }
    for (size_t i = 0; i < count_changed(&diff->causes); i++) {
        put_times(&table, &diff->causes.items[i]);
        table_printf(&table, "%s: %s", diff->causes.items[i].kind, diff->causes.items[i].name);
    }
    table_finish(&table, out);
}

static void put_frames(struct buffer *out, const struct terminal *terminal, const struct frame_changes *frames)
{
    struct buffer heading = {0};
    buffer_printf(&heading, "Frames: %s and %s, with %s and %s stutters", count_text(frames->frames[0]).text,
                  count_text(frames->frames[1]).text, count_text(frames->stutters[0]).text,
                  count_text(frames->stutters[1]).text);
    buffer_put_char(out, '\n');
    terminal_put_heading(terminal, out, buffer_slice(&heading));
    buffer_free(&heading);
    struct text_table table = {.terminal = terminal};
    table_set_columns(&table, "A|B|change|<is|<figure");
    for (enum frame_figure figure = 0; figure < FIGURE_COUNT; figure++) {
        const struct change *change = &frames->changes[figure];
        if (!change->name)
            continue;
        if (figure_is_a_rate(figure)) {
            double a = frames_per_second((double)change->ns[0]), b = frames_per_second((double)change->ns[1]);
            table_printf(&table, "%.1f fps", a);
            table_printf(&table, "%.1f fps", b);
            table_printf(&table, "%+.1f fps", b - a);
            table_put(&table, slice_of(verdict_names[change->verdict]));
        } else {
            put_times(&table, change);
        }
        table_printf(&table, "%s%s", change->name, figure >= FIGURE_HOST ? " time of an ordinary frame" : "");
    }
    table_finish(&table, out);
    if (frames->limits[0] || frames->limits[1])
        buffer_printf(out, "  What limits the rate: %s in A, and %s in B.\n",
                      frames->limits[0] ? frame_limit_names[frames->limits[0]] : "unclear",
                      frames->limits[1] ? frame_limit_names[frames->limits[1]] : "unclear");
}

static void put_names(struct buffer *out, const struct terminal *terminal, const struct diff *diff,
                      const change_list *changes, size_t shown)
{
    struct text_table table = {.terminal = terminal};
    table_set_columns(&table, "A|B|change|<is|count|<kind|<name");
    for (size_t i = 0; i < shown; i++) {
        const struct change *change = &changes->items[i];
        put_times(&table, change);
        if (change->counts[0] == change->counts[1])
            table_printf(&table, "%.7g", change->counts[0]);
        else
            table_printf(&table, diff->is_per_step ? "%.4g to %.4g" : "%.0f to %.0f", change->counts[0],
                         change->counts[1]);
        table_put(&table, slice_of(change->kind));
        table_put(&table, slice_of(change->name));
    }
    table_finish(&table, out);
}

static void put_section(struct buffer *out, const struct terminal *terminal, const struct diff *diff,
                        const change_list *changes, size_t top_count)
{
    bool is_of_operators = changes == &diff->operators;
    size_t changed = count_changed(changes);
    struct buffer heading = {0};
    buffer_printf(&heading, "%s of %s %s", count_text(changed).text, count_text(changes->count).text,
                  is_of_operators ? "operators changed in GPU time" : "names changed");
    if (is_of_operators && diff->common_operators.is_sampled)
        buffer_put_string(&heading, ", by a sample");
    if (changed > top_count)
        buffer_printf(&heading, "; the largest %zu", top_count);
    buffer_put_char(out, '\n');
    terminal_put_heading(terminal, out, buffer_slice(&heading));
    if (changed && top_count)
        put_names(out, terminal, diff, changes, MIN_OF(changed, top_count));
    buffer_free(&heading);
}

void diff_write_text(struct buffer *out, const struct terminal *terminal, struct trace_reader *readers[2],
                     const struct diff *diff, size_t top_count)
{
    for (size_t side = 0; side < 2; side++) {
        buffer_printf(out, "%c: ", "AB"[side]);
        terminal_put_text(terminal, out, slice_of(reader_trace_name(readers[side])), SIZE_MAX);
        if (diff->is_per_step)
            buffer_printf(out, ", %s step%s", count_text(diff->steps[side]).text, plural(diff->steps[side]));
        buffer_put_char(out, '\n');
    }
    if (diff->frames.is_known)
        put_frames(out, terminal, &diff->frames);
    buffer_put_char(out, '\n');
    struct buffer heading = {0};
    if (diff_phase_name(diff))
        buffer_printf(&heading, "In a mean %s step", diff_phase_name(diff));
    else
        buffer_put_string(&heading, diff->is_per_step ? "In a mean step" : "In the whole run");
    terminal_put_heading(terminal, out, buffer_slice(&heading));
    put_totals(out, terminal, diff);
    if (diff->operators.count)
        put_section(out, terminal, diff, &diff->operators, top_count);
    put_section(out, terminal, diff, &diff->names, top_count);
    buffer_free(&heading);
}
