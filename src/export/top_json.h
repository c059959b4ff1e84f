/* The members of a summary, and what `top` adds to them. */
#pragma once
#include "analysis/top/status.h"

void top_write_json(struct buffer *out, struct trace_reader *reader, const struct run_status *status);
