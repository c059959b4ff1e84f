#include "export/steps_json.h"

#include <stdlib.h>

#include "analysis/steps/step_work.h"
#include "export/fields.h"

/* The list ends at whichever it reaches first. */
#define LISTED_STEPS_MAX 10000
#define LISTED_OPERATIONS_MAX 2000000

static void write_phase(struct json_writer *json, const struct steps *steps, enum step_phase phase)
{
    json_write_string(json, "phase", steps_have_phases(steps) || phase ? step_phase_names[phase] : NULL);
}

static void write_phases(struct json_writer *json, const struct steps *steps)
{
    json_begin_array(json, "phases");
    for (enum step_phase phase = 0; steps_have_phases(steps) && phase < PHASE_COUNT; phase++) {
        if (steps->phases[phase].count == 0)
            continue;
        json_begin_object(json, NULL);
        write_phase(json, steps, phase);
        json_write_count(json, "count", steps->phases[phase].count);
        json_write_integer(json, "median_ns", steps->phases[phase].median_ns);
        json_end(json);
    }
    json_end(json);
}

static void write_slow(struct json_writer *json, const struct steps *steps, const struct slow_steps *slow_steps,
                       int64_t base_ns)
{
    json_write_count(json, "slow_count", slow_steps->count);
    json_begin_array(json, "slow");
    for (size_t i = 0; i < slow_steps->slowest.count; i++) {
        const struct slow_step *slow = &slow_steps->slowest.items[i];
        json_begin_object(json, NULL);
        json_write_count(json, "index", slow->index);
        json_write_times(json, step_own_time(&steps->all.items[slow->index]), base_ns, true);
        json_write_string(json, "difference", slow->difference);
        json_write_integer_if(json, "difference_ns", slow->difference_ns, slow->difference);
        json_end(json);
    }
    json_end(json);
}

static void write_list(struct json_writer *json, struct trace_reader *reader, const struct steps *steps,
                       int64_t base_ns)
{
    size_t count = MIN_OF(steps->all.count, LISTED_STEPS_MAX);
    int64_t *busy_ns = xcalloc(count, sizeof *busy_ns);
    count = steps_measure_busy(reader, steps, 0, count, LISTED_OPERATIONS_MAX, busy_ns);
    json_write_count(json, "unlisted", steps->all.count - count);
    json_begin_array(json, "list");
    for (size_t i = 0; i < count; i++) {
        const struct step *step = &steps->all.items[i];
        bool is_whole = step->standing != STEP_CUT;
        json_new_line(json, 2);
        json_begin_object(json, NULL);
        json_write_name(json, "name", reader, step->name);
        write_phase(json, steps, step->phase);
        json_write_boolean(json, "is_measured", step->standing == STEP_MEASURED && i >= steps->first_steady);
        json_write_times(json, step_own_time(step), base_ns, true);
        json_write_integer_if(json, "length_ns", step_length(step), is_whole);
        json_write_integer_if(json, "host_ns", step->host.to_ns - step->host.from_ns, !steps->by_kernels);
        json_write_integer_if(json, "gpu_busy_ns", busy_ns[i], is_whole && busy_ns[i] != BUSY_UNKNOWN);
        json_end(json);
    }
    json_end(json);
    free(busy_ns);
}

void steps_write_json(struct json_writer *json, struct trace_reader *reader, const struct steps *steps,
                      const struct slow_steps *slow_steps, int64_t base_ns)
{
    json_new_line(json, 0);
    if (steps->all.count == 0) {
        struct buffer reason = {0};
        steps_put_reason(&reason, steps);
        json_write_null(json, "steps");
        json_write_text(json, "why_no_steps", buffer_slice(&reason));
        buffer_free(&reason);
        return;
    }
    json_write_null(json, "why_no_steps");
    json_begin_object(json, "steps");
    json_write_string(json, "source", steps->by_kernels ? "kernels" : "annotations");
    json_write_name(json, "name", reader, steps->name);
    json_write_count(json, "count", steps->all.count);
    json_write_count(json, "first_number", steps->first_number);
    json_write_count(json, "warm_up", steps->first_steady);
    json_write_count(json, "cut", steps->cut_count);
    json_write_integer(json, "median_ns", steps->median_ns);
    write_phase(json, steps, steps->main_phase);
    write_phases(json, steps);
    write_slow(json, steps, slow_steps, base_ns);
    write_list(json, reader, steps, base_ns);
    json_end(json);
}
