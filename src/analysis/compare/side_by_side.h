/* Two runs as one trace, for the viewer. They line up at their first steps after start-up, or else at their
 * first GPU operations. */
#pragma once
#include "query/trace.h"

/* NULL on failure. Each of `alone` is the same trace with one run's events only; the caller closes them. */
struct trace_reader *side_by_side(struct trace_reader *readers[2], bool by_steps, struct trace_reader *alone[2],
                                  struct error *error);
