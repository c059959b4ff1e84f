#include "export/standstill_json.h"

#include "export/fields.h"

void standstill_write_json(struct json_writer *json, struct trace_reader *reader,
                           const struct standstill *standstill)
{
    if (!standstill->is_paused && !standstill->due_ns && !standstill->idle_devices && !standstill->gpu_calls &&
        !standstill->waiting_ranks) {
        json_write_null(json, "standstill");
        return;
    }
    json_begin_object(json, "standstill");
    json_write_integer(json, "work_due_ns", standstill->due_ns);
    json_write_integer(json, "no_work_ns", standstill->idle_ns);
    json_write_name(json, "gpu_call", reader, standstill->gpu_call.name);
    json_write_integer(json, "gpu_call_ns", span_duration(&standstill->gpu_call));
    json_write_count(json, "waiting_ranks", standstill->waiting_ranks);
    int32_t absent = standstill_absent_rank(standstill);
    json_write_integer_if(json, "absent_rank", absent, absent != NO_RANK);
    json_begin_array(json, "messages");
    struct buffer message = {0};
    for (enum standstill_part part = 0; part < STANDSTILL_PART_COUNT; part++, message.size = 0)
        if (standstill_describe(&message, reader, standstill, part))
            json_write_text(json, NULL, buffer_slice(&message));
    buffer_free(&message);
    json_end(json);
    json_end(json);
}
