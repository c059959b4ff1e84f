#pragma once
#include "analysis/totals/summary.h"
#include "codec/json_writer.h"

void summary_write_json(struct buffer *out, struct trace_reader *reader, const struct summary *summary,
                        bool absolute);

/* The same, into an object that is open. */
void summary_write_members(struct json_writer *json, struct trace_reader *reader, const struct summary *summary,
                           bool absolute);

/* The key of each list of names. */
extern const char *const ranking_keys[GROUP_COUNT];
