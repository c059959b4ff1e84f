#include "export/fields.h"

#include <inttypes.h>
#include <math.h>

#include "base/decimal.h"
#include "model/note_table.h"

void json_write_origin(struct json_writer *json, const struct catalog *catalog)
{
    if (catalog_has_times(catalog))
        json_write_format(json, "origin_ns", "%" PRId64, catalog->origin_ns);
    else
        json_write_null(json, "origin_ns");
}

void json_write_notes(struct json_writer *json, const note_list *notes)
{
    json_begin_list(json, "notes");
    for (size_t i = 0; i < notes->count; i++) {
        const struct note *note = &notes->items[i];
        json_begin_entry(json);
        json_write_string(json, "code", note->code);
        json_write_count(json, "count", note->count);
        json_write_string(json, "message", note->message);
        json_write_string(json, "severity", note_severity_names[note_severity_of(note)]);
        json_write_string(json, "remedy", note_kind_of(note->code)->remedy);
        json_end(json);
    }
    json_end(json);
}

void json_write_lane_id(struct json_writer *json, const char *key, uint64_t lane)
{
    json_write_format(json, key, "%" PRIu32 ".%" PRIu32, lane_track(lane), lane_depth(lane));
}

void json_write_span_id(struct json_writer *json, const char *key, struct span_ref ref)
{
    json_write_format(json, key, "%" PRIu32 ".%" PRIu32 ".%" PRIu64, lane_track(ref.lane), lane_depth(ref.lane),
                      ref.index);
}

void json_write_longest(struct json_writer *json, const char *key, const struct longest *longest)
{
    if (longest->exists)
        json_write_span_id(json, key, longest->ref);
    else
        json_write_null(json, key);
}

void json_write_name(struct json_writer *json, const char *key, struct trace_reader *reader, uint32_t name)
{
    json_write_text_if(json, key, reader_string(reader, name), name);
}

void json_write_times(struct json_writer *json, struct time_range time, int64_t base_ns, bool known)
{
    json_write_integer_if(json, "start_ns", saturating_add(time.from_ns, base_ns), known);
    json_write_integer_if(json, "end_ns", saturating_add(time.to_ns, base_ns), known);
}

void json_write_counter_value(struct json_writer *json, const char *key, const struct span *sample)
{
    if (sample->flags & SPAN_REAL_VALUE)
        json_write_real(json, key, span_real_value(sample));
    else
        json_write_integer(json, key, sample->amount);
}

/* JSON has no number for an infinity or a NaN. As text it is not lost. */
static void write_real_argument(struct json_writer *json, struct arg arg)
{
    double value = 0;
    arg_to_double(arg, &value);
    if (isfinite(value))
        json_write_real(json, NULL, value);
    else
        json_write_format(json, NULL, "%g", value);
}

static void write_argument(struct json_writer *json, struct trace_reader *reader, struct arg arg,
                           int64_t start_ns)
{
    json_write_key(json, reader_string(reader, arg.key));
    switch (arg.type) {
    case ARG_NUMBER: json_write_decimal(json, NULL, arg.value, arg.places); break;
    case ARG_TIME: json_write_integer(json, NULL, saturating_add(start_ns, arg.value)); break;
    case ARG_TEXT: json_write_text(json, NULL, reader_string(reader, (uint32_t)arg.value)); break;
    case ARG_REAL: write_real_argument(json, arg); break;
    default: json_write_foreign(json, NULL, reader_string(reader, (uint32_t)arg.value)); break;
    }
}

void span_details_read(struct span_details *details, struct trace_reader *reader,
                       const struct found_span *found, int64_t base_ns)
{
    struct json_writer json = {.out = &details->args_json};
    details->args_json.size = 0;
    json_begin_object(&json, NULL);
    struct cursor cursor = query_args(reader, found->ref, &details->packed);
    for (struct arg arg; args_next(&cursor, &arg);)
        write_argument(&json, reader, arg, saturating_add(found->span.start_ns, base_ns));
    json_end(&json);
}

void span_details_free(struct span_details *details)
{
    buffer_free(&details->args_json);
    buffer_free(&details->packed);
}
