/* Aligns the clocks of different hosts by what their ranks exchanged.
 *
 * Causes bound a clock: nothing arrives before it was sent. The ends of a collective say where within those
 * bounds it most likely lies; its starts do not, and aligning them would hide the rank that came late. A clock
 * is left alone if nothing speaks against it, gets one offset if that will do, else a drift as well, else
 * several pieces. */
#pragma once
#include "ingest/clock_fit.h"

#define NO_SLACK_KNOWN (-1)

enum domain_outcome {
    DOMAIN_UNTOUCHED, /* the reference of those that it exchanged with, if any */
    DOMAIN_ALIGNED,
    DOMAIN_CONTRADICTED,
};

struct clock_domain {
    struct clock_fit fit; /* onto the reference */
    enum domain_outcome outcome;
    int64_t error_ns;  /* negative if it is bounded on one side only */
    bool has_messages; /* which are surely matched rightly, as collective kernels may not be */
    uint32_t track;    /* any of its own */
};

struct clock_bound {
    uint32_t from, to;
    int64_t from_ns, to_ns;
    bool is_meeting;
    int64_t slack_ns;
};

/* All zeros is empty. The caller adds the domains, and sets the budget. */
struct alignment {
    ARRAY(struct clock_domain) domains;
    ARRAY(struct clock_bound) bounds;
    size_t budget_bytes;
};

/* `from_ns` on one domain's clock was no later than `to_ns` on the other's. */
void alignment_add_order(struct alignment *alignment, uint32_t from, int64_t from_ns, uint32_t to,
                         int64_t to_ns);

/* The two times were about the same: mostly within `slack_ns`, if that is known. */
void alignment_add_meeting(struct alignment *alignment, uint32_t one, int64_t one_ns, uint32_t other,
                           int64_t other_ns, int64_t slack_ns);

void alignment_solve(struct alignment *alignment);
void alignment_free(struct alignment *alignment);
