#include "export/top_json.h"

#include "export/standstill_json.h"
#include "export/summary_json.h"

void top_write_json(struct buffer *out, struct trace_reader *reader, const struct run_status *status)
{
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_boolean(&json, "running", status->is_going);
    json_write_integer(&json, "from_ns", status->range.from_ns);
    json_write_integer(&json, "to_ns", status->range.to_ns);
    const struct steps *steps = &status->explanation.steps;
    json_write_integer_if(&json, "step_ns", steps->median_ns, steps->all.count);
    json_write_real(&json, "fps", frames_per_second(frame_rate_mean_ns(&status->frames.made)));
    const struct finding *late = run_status_late_rank(status);
    int32_t slowest = standstill_absent_rank(&status->standstill);
    if (slowest == NO_RANK && late)
        slowest = late->rank;
    json_write_integer_if(&json, "slowest_rank", slowest, slowest != NO_RANK);
    json_write_count(&json, "waiting_ranks", status->standstill.waiting_ranks);
    json_write_integer(&json, "work_due_ns", status->standstill.due_ns);
    standstill_write_json(&json, reader, &status->standstill);

    const struct fix *fix = run_status_first_fix(status);
    struct buffer message = {0};
    if (fix)
        describe_fix(&message, reader, run_status_present(status), fix);
    json_write_string(&json, "cause", fix ? cause_names[fix->finding->cause] : NULL);
    json_write_text_if(&json, "message", buffer_slice(&message), fix);
    json_write_integer(&json, "cause_from_ns",
                       status->recent_ns ? status->range.to_ns - status->recent_ns : status->range.from_ns);
    buffer_free(&message);

    json_new_line(&json, 0);
    summary_write_members(&json, reader, &status->summary, false);
    json_end_document(&json);
}
