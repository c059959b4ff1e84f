#pragma once
#include "analysis/frames/frame_figures.h"
#include "codec/writer.h"

void frames_write_json(struct writer *writer, struct trace_reader *reader, const struct frame_results *results,
                       bool absolute);
