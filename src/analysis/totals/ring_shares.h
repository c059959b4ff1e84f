/* Which process and thread held each GPU ring, and how long its jobs waited. */
#pragma once
#include "query/scheduled.h"

struct ring_share {
    uint32_t track, name;
    int64_t pid, tgid;
    uint64_t jobs;
    /* Over the jobs that have both ends of the stage. Execution is cut to the range. */
    int64_t software_ns, hardware_ns, executing_ns;
};

/* False if none of its jobs has both ends of any stage. */
static inline bool ring_share_is_timed(const struct ring_share *share)
{
    return share->executing_ns || share->software_ns || share->hardware_ns;
}

struct ring_shares {
    ARRAY(struct ring_share) all; /* by ring, then the most execution first */
    ARRAY(struct ring_share)
    by_process;             /* the same, with the threads of a process as one; `pid` is the owner */
    int64_t watched_ns;     /* from the first job's start to the last one's end, less the holes */
    int64_t unrecorded_ns;  /* those holes */
    uint64_t jobs_left_out; /* they reach into a hole, and are in no share */
};

void ring_shares_compute(struct trace_reader *reader, struct time_range range, struct ring_shares *shares);
void ring_shares_free(struct ring_shares *shares);
