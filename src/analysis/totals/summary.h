/* How long each device worked, how much its copies and kernels overlapped, and where the time went. Within a
 * range, an operation counts if any of it is inside, and its time is cut to the range. */
#pragma once
#include "analysis/totals/name_totals.h"
#include "analysis/totals/ranks.h"
#include "analysis/totals/ring_shares.h"
#include "query/busy.h"

struct transfer_totals {
    uint64_t count;
    int64_t ns, bytes;
    int64_t sized_ns; /* the whole durations of those whose size is known, for bandwidth */
    bool bytes_missing;
};

struct gpu_totals {
    uint64_t kernels, copies, memsets;
    int64_t kernel_ns, copy_ns, memset_ns, copy_bytes;
    bool copy_bytes_missing;
    struct transfer_totals directions[DIRECTION_COUNT];

    bool unplaced; /* then nothing below is known */
    int64_t first_ns, last_ns;
    int64_t busy_ns, idle_ns;
    int64_t unrecorded_ns; /* the rest of the time from first to last: nothing is seen to run, but in a hole */
    bool lost_work_after;  /* launches after the last operation have no record of their work */
    struct busy_totals running;

    /* Kernels that a runtime launched to carry out copies and fills. */
    uint64_t blit_copies, blit_fills;
    int64_t blit_copy_ns;
};

struct device_summary {
    uint32_t device;
    struct gpu_totals totals;
};

struct summary {
    uint64_t events;
    size_t top_count;
    struct time_range range;
    struct time_range extent; /* of all events, cut to the range */
    struct gpu_totals gpu;
    ARRAY(struct device_summary) devices; /* those that ran anything, by rank and name */
    struct name_ranking rankings[GROUP_COUNT];
    struct rank_summary parallel;
    struct ring_shares rings;
};

static inline uint64_t gpu_operations(const struct gpu_totals *totals)
{
    return totals->kernels + totals->copies + totals->memsets;
}

/* With no `top_count`, only devices are summed. Call summary_free afterwards in any case. */
bool summary_compute(struct trace_reader *reader, struct time_range range, size_t top_count,
                     struct summary *summary, struct error *error);
void summary_free(struct summary *summary);

/* The list of names in which a span on this track counts; false if there is none. */
bool summary_group_of(const struct track *track, const struct span *span, enum name_group *group);

/* Lists it, and adds it to `gpu`. */
void summary_add_device(struct summary *summary, struct device_summary device);
