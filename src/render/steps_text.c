#include "render/steps_text.h"

#include "analysis/why/wording.h"
#include "base/units.h"

#define SLOW_STEPS_SHOWN 3
/* A wait behind earlier work is mentioned if it is over this part of the step. */
#define BEHIND_DIVISOR 20

static void put_lengths(struct buffer *text, const struct steps *steps)
{
    static const enum step_phase order[] = {PHASE_DECODE, PHASE_PREFILL, PHASE_NONE};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        const struct phase_figures *figures = &steps->phases[order[i]];
        if (figures->count == 0)
            continue;
        buffer_printf(text, "%s%s ", text->size ? " and " : "", count_text(figures->count).text);
        if (steps_have_phases(steps))
            buffer_printf(text, "%s ", step_phase_names[order[i]]);
        buffer_printf(text, "%s %s", figures->count > 1 ? "steps of usually" : "step of",
                      duration_text(figures->median_ns).text);
    }
}

static void put_steps(struct buffer *text, struct trace_reader *reader, const struct steps *steps)
{
    const struct step *first = &steps->all.items[steps->first_steady];
    put_lengths(text, steps);
    buffer_put_string(text, steps->by_kernels               ? ", each from the kernel "
                            : steps_steady_count(steps) > 1 ? ", the first named "
                                                            : ", named ");
    put_short_name(text, reader_string(reader, first->name));
    buffer_put_char(text, '.');
    if (steps->first_steady)
        buffer_printf(text, " Warm-up ends at %s.", duration_text(first->time.from_ns).text);
    if (first == steps->all.items && first->behind_ns > step_length(first) / BEHIND_DIVISOR)
        buffer_printf(text, " The first step counts from %s, when earlier work was done.",
                      duration_text(step_own_time(first).from_ns).text);
    if (steps->cut_count)
        buffer_printf(text, " Events are missing in %s more, which %s left out.",
                      count_text(steps->cut_count).text, steps->cut_count > 1 ? "are" : "is");
}

void steps_write_overview(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                          const struct steps *steps)
{
    struct buffer text = {0};
    if (steps->all.count)
        put_steps(&text, reader, steps);
    else
        steps_put_reason(&text, steps);
    terminal_put_paragraph(terminal, out, "", buffer_slice(&text));
    buffer_free(&text);
}

void steps_write_slow(struct buffer *out, const struct terminal *terminal, const struct steps *steps,
                      const struct slow_steps *slow_steps)
{
    if (slow_steps->count == 0)
        return;
    struct buffer text = {0};
    buffer_printf(&text, "%s slow step%s", count_text(slow_steps->count).text, plural(slow_steps->count));
    buffer_put_char(out, '\n');
    terminal_put_heading(terminal, out, buffer_slice(&text));
    for (size_t i = 0; i < MIN_OF(slow_steps->slowest.count, SLOW_STEPS_SHOWN); i++) {
        const struct slow_step *slow = &slow_steps->slowest.items[i];
        const struct step *step = &steps->all.items[slow->index];
        text.size = 0;
        buffer_printf(&text, "Step %zu", steps->first_number + slow->index);
        if (steps_have_phases(steps))
            buffer_printf(&text, " (%s)", step_phase_names[step->phase]);
        buffer_printf(&text, ", at %s, took %s", duration_text(step_own_time(step).from_ns).text,
                      duration_text(step_length(step)).text);
        if (slow->difference) {
            buffer_printf(&text, ", with %s more %s ", duration_text(slow->difference_ns).text,
                          slow->is_cause ? "of" : "in");
            put_short_name(&text, slice_of(slow->difference));
        }
        buffer_put_char(&text, '.');
        terminal_put_paragraph(terminal, out, "  ", buffer_slice(&text));
    }
    buffer_free(&text);
}
