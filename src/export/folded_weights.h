/* Folded stacks of the host's threads, weighted by something other than their own time. */
#pragma once
#include "export/folded.h"

enum folded_weight {
    WEIGHT_TIME,    /* each track's own, as export/folded.h writes it */
    WEIGHT_GPU,     /* an operation's time goes to the stack of its launch */
    WEIGHT_IDLE,    /* a device's gap goes to what the thread did that launched the next operation */
    WEIGHT_SAMPLES, /* a sample's time goes to its stack */
    WEIGHT_COUNT,
};

extern const char *const folded_weight_names[WEIGHT_COUNT];

/* False if the trace has none of that weight. */
bool folded_fold_weighted(struct folded_sink *sink, struct trace_reader *reader, enum folded_weight weight);

/* False, with nothing written, if the trace has none of that weight. */
bool folded_write_weighted(struct writer *writer, struct trace_reader *reader, struct time_range range,
                           enum folded_weight weight);
