/* The labels of command buffers. Work is named by the innermost one around it, so those within a pass and those
 * around several passes have times that no operation's name shows. */
#pragma once
#include "query/spans.h"

/* A label that only numbers the frame is none. */
bool span_is_gpu_label(struct trace_reader *reader, const struct span *span);

/* False for a label that has little more time than the work that it names. */
static inline bool label_tells_more(int64_t label_ns, int64_t named_work_ns)
{
    return label_ns - label_ns / 10 > named_work_ns;
}
