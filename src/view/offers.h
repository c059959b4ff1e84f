/* Which analyses have something to say of a trace. It reads the stored totals, and few spans. */
#pragma once
#include "query/trace.h"

enum offer {
    OFFER_GPU,     /* kernels, copies or memsets */
    OFFER_HOST,    /* regions or calls */
    OFFER_SAMPLES, /* of stacks */
    OFFER_MEMORY,
    OFFER_COLLECTIVES,
    OFFER_COUNT,
};

extern const char *const offer_names[OFFER_COUNT];

struct offers {
    bool has[OFFER_COUNT];
};

struct offers offers_find(struct trace_reader *reader);
