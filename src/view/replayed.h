/* A run as a replay played it, to be drawn under the real one. It has each stream's operations at their new
 * times, or if there are none, each thread's own code and calls; waits are the room between them. */
#pragma once
#include "analysis/replay/remedies.h"
#include "analysis/replay/what_if.h"

struct replayed_span {
    struct time_range time;
    uint32_t look, label;
};

struct replayed_row {
    uint32_t track;
    bool is_aside; /* it has the copies that the replay took off that stream */
    ARRAY(struct replayed_span) spans;
};

struct replayed_run {
    struct time_range time; /* that was replayed, in the trace */
    int64_t saving_ns;      /* below 0 if it got longer */
    int64_t drawn_until_ns; /* in the trace; INT64_MAX unless the run has too many spans to draw */
    ARRAY(struct replayed_row) rows;
    ARRAY(uint32_t) labels; /* string ids; 0 for a thread's own code */

    size_t span_count;
    struct dictionary row_numbers, label_numbers;
};

/* Each takes a `run` of zeros, and the caller frees it in any case. */

/* As `explain --what-if` plays it. */
bool replayed_what_if(struct trace_reader *reader, struct time_range range, struct what_if *what_if,
                      struct replayed_run *run, struct error *error);

/* As `explain` plays it for a finding's saving. It fails if that saving is not from one whole replay. */
bool replayed_without(struct trace_reader *reader, struct time_range range, struct remedy remedy,
                      struct replayed_run *run, struct error *error);

void replayed_run_free(struct replayed_run *run);
