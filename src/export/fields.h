/* Pieces that several machine-readable outputs share. */
#pragma once
#include "codec/json_writer.h"
#include "model/longest.h"
#include "query/spans.h"

/* What an output adds to stored times: 0, or the origin for the source's own clock. */
static inline int64_t time_base(const struct trace_reader *reader, bool absolute)
{
    return absolute ? reader_catalog(reader)->origin_ns : 0;
}

/* The member "origin_ns". It is a string, as it is too large for a double. */
void json_write_origin(struct json_writer *json, const struct catalog *catalog);

/* The member "notes". */
void json_write_notes(struct json_writer *json, const note_list *notes);

/* "TRACK.DEPTH" and "TRACK.DEPTH.INDEX". */
void json_write_lane_id(struct json_writer *json, const char *key, uint64_t lane);
void json_write_span_id(struct json_writer *json, const char *key, struct span_ref ref);
void json_write_longest(struct json_writer *json, const char *key, const struct longest *longest); /* or null */

/* A string of the trace, or null for the empty one. */
void json_write_name(struct json_writer *json, const char *key, struct trace_reader *reader, uint32_t name);

/* The members "start_ns" and "end_ns", on the output's clock; null unless `known`. */
void json_write_times(struct json_writer *json, struct time_range time, int64_t base_ns, bool known);

void json_write_counter_value(struct json_writer *json, const char *key, const struct span *sample);

/* A span's arguments as JSON. All zeros is ready for use. */
struct span_details {
    struct buffer args_json; /* an object; stage times in it are on the output's clock */
    struct buffer packed;
};

void span_details_read(struct span_details *details, struct trace_reader *reader,
                       const struct found_span *found, int64_t base_ns);
void span_details_free(struct span_details *details);
