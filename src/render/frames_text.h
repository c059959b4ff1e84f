#pragma once
#include "analysis/frames/frame_figures.h"
#include "render/terminal.h"

/* Of each series' late frames, the `top` longest are listed. */
void frames_write_text(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                       const struct frame_results *results, size_t top, bool absolute);
