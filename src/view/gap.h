/* Why a device was idle, at one moment or all over a picture. This runs `explain` on the events around that
 * time, so its cost does not grow with the trace. */
#pragma once
#include "analysis/why/explain.h"
#include "model/bin.h"

#define GAP_CAUSES_MAX 64

struct gap_share {
    struct site_key key;
    int64_t ns;
};

struct gap {
    int64_t pid; /* in a trace of kernel jobs, the process for which the device was idle; else UNKNOWN */
    int64_t at_ns;
    struct time_range time;
    size_t count;
    struct gap_share shares[GAP_CAUSES_MAX]; /* most time first */
};

/* The one unbroken run of idle time that holds a moment. False if the device was not idle then. */
bool gap_find(struct trace_reader *reader, uint32_t device, int64_t at_ns, struct gap *gap,
              struct error *error);

/* The device was idle for a cause during `ns` of `time`. */
struct idle_piece {
    struct time_range time;
    int64_t ns;
    enum cause cause;
};

struct idle_picture {
    ARRAY(struct idle_piece) pieces; /* in order of time */
    int64_t pid;                     /* as in a gap */
    bool is_exact;                   /* each is idle all through; else each has the time of a bin */
    bool has_too_many;               /* the range has too many operations to pass over, so there are none */
};

/* With more than `pieces_max` pieces it gives the bins of `row` instead. The caller frees `pieces.items`. */
struct idle_picture gaps_find(struct trace_reader *reader, uint32_t device, const struct bin_row *row,
                              size_t pieces_max, struct error *error);
