#include "analysis/frames/labels.h"

#include "vendors/steps.h"

bool span_is_gpu_label(struct trace_reader *reader, const struct span *span)
{
    return span->kind == KIND_REGION &&
           reader_catalog(reader)->tracks.items[span->track].type == TRACK_DEVICE_SIDE &&
           slice_is(reader_string(reader, span->category), "label") &&
           vendors_step_name(reader_string(reader, span->name)).promise != PROMISE_FRAME;
}
