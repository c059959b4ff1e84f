/* Names that come again and again, over the whole trace. They are added up from the stored totals, so few spans
 * are read. Free each result with name_ranking_free. */
#pragma once
#include "analysis/totals/name_totals.h"

/* The processes that held the rings longest. Each keeps its place, and so its colour, whatever is in view. */
struct name_ranking ring_owners(struct trace_reader *reader, size_t most, struct error *error);

/* What could mark a frame. Marks come commonest first, and regions with the most time first. */
struct name_ranking frame_markers(struct trace_reader *reader, enum span_kind kind, size_t most,
                                  struct error *error);
