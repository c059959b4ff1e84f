/* Why a device was idle. A gap is ended by one operation, so the question is why that had not started: first
 * what its thread did instead of issuing it, then what kept it in its queue. */
#pragma once
#include "analysis/why/host_activity.h"
#include "analysis/why/lost_time.h"

/* The time for which the host was held back by a synchronisation. Without that it would have been as far ahead,
 * so the gaps that it then leaves are the synchronisation's, up to as much. */
struct lead_lost {
    struct blame blame;
    struct time_range call;
    int64_t left_ns, busy_before_ns;

    bool is_of_graphics;
    int64_t read_until_ns;  /* how far the thread's later calls have been searched for presents */
    uint32_t first_present; /* the name of the first that presented or acquired, or 0 */
};

/* One device's. Set the first five, and the rest to zero. */
struct idle_inquiry {
    struct trace_reader *reader;
    struct host *host;
    struct ledger *ledger;
    uint32_t device;
    bool has_rings;

    int64_t busy_ns;    /* so far; the caller keeps it up */
    bool has_operators; /* its work comes from a framework; the caller keeps this up too */
    bool knows_thread;
    uint32_t thread;         /* the last that issued work, or NO_INDEX */
    int64_t linked_until_ns; /* the start of the last call that a link led to */
    struct lead_lost lead;
    struct buffer storage;
};

void idle_explain_gap(struct idle_inquiry *inquiry, const struct found_span *next, struct time_range gap);

/* For the time after a device's last operation. `thread`, if not NO_INDEX, is the one that runs the program's
 * steps. */
void idle_explain_end(struct idle_inquiry *inquiry, const struct found_span *last, uint32_t thread,
                      struct time_range time);
