/* The part of a trace worth looking at first: where the GPU worked. */
#pragma once
#include "query/trace.h"

/* A first view begins this part of its length early. */
#define FOCUS_MARGIN_DIVISOR 50

struct focus {
    struct time_range range;      /* never empty */
    uint64_t operations_left_out; /* stragglers beyond a long idle gap, such as the copies of start-up */
};

/* All events, with an end that includes the last one even if it has no length. */
struct time_range focus_whole(const struct trace_reader *reader);

struct focus focus_on_gpu(struct trace_reader *reader);
