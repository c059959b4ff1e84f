#include "export/diff_json.h"

#include "export/fields.h"

static void write_change(struct json_writer *json, const struct change *change, bool has_counts)
{
    json_begin_entry(json);
    json_write_string(json, "name", change->name);
    json_write_string(json, "kind", change->kind);
    json_write_integer(json, "a_ns", change->ns[0]);
    json_write_integer(json, "b_ns", change->ns[1]);
    json_write_integer(json, "change_ns", change_ns(change));
    if (has_counts) {
        json_write_real(json, "a_count", change->counts[0]);
        json_write_real(json, "b_count", change->counts[1]);
    }
    json_write_string(json, "verdict", verdict_names[change->verdict]);
    json_end(json);
}

void diff_write_json(struct buffer *out, struct trace_reader *readers[2], const struct diff *diff,
                     size_t top_count)
{
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_string(&json, "per", diff->is_per_step ? "step" : "run");
    json_write_string(&json, "phase", diff_phase_name(diff));
    for (size_t side = 0; side < 2; side++) {
        json_begin_object(&json, side ? "b" : "a");
        json_write_string(&json, "name", reader_trace_name(readers[side]));
        json_write_integer_if(&json, "steps", (int64_t)diff->steps[side], diff->steps[side]);
        const struct frame_changes *frames = &diff->frames;
        json_write_integer_if(&json, "frames", (int64_t)frames->frames[side], frames->is_known);
        json_write_integer_if(&json, "stutters", (int64_t)frames->stutters[side], frames->is_known);
        json_write_string(&json, "limited_by",
                          frames->is_known ? frame_limit_names[frames->limits[side]] : NULL);
        json_write_notes(&json, reader_notes(readers[side]));
        json_end(&json);
    }
    json_begin_list(&json, "totals");
    for (enum diff_total total = 0; total < TOTAL_COUNT; total++)
        if (diff_has_total(diff, total))
            write_change(&json, &diff->totals[total], false);
    if (diff->other_phase.name)
        write_change(&json, &diff->other_phase, false);
    json_end(&json);
    json_begin_list(&json, "frames");
    for (enum frame_figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (diff->frames.changes[figure].name)
            write_change(&json, &diff->frames.changes[figure], false);
    json_end(&json);
    json_begin_list(&json, "causes");
    for (size_t i = 0; i < diff->causes.count; i++)
        write_change(&json, &diff->causes.items[i], false);
    json_end(&json);
    json_begin_list(&json, "operators");
    for (size_t i = 0; i < MIN_OF(diff->operators.count, top_count); i++)
        write_change(&json, &diff->operators.items[i], true);
    json_end(&json);
    json_write_boolean(&json, "operators_sampled", diff->common_operators.is_sampled);
    json_begin_list(&json, "names");
    for (size_t i = 0; i < MIN_OF(diff->names.count, top_count); i++)
        write_change(&json, &diff->names.items[i], true);
    json_end(&json);
    json_end_document(&json);
}
