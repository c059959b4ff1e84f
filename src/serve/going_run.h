/* A run that is still going, as the viewer reads it: its end, at a cost that does not grow with the run, or all
 * of it. See editions.h. */
#pragma once
#include <pthread.h>

#include "import/inputs.h"
#include "import/recording/tail.h"

struct going_run {
    const struct inputs *inputs;
    int64_t asked_ns; /* how much of the end the user wants, or 0 */
    bool is_followed; /* by a page that has just opened */
    pthread_mutex_t lock;
    struct run_tail *tail;
};

struct run_reading {
    struct trace_reader *reader; /* NULL on failure */
    struct time_range range;     /* in which nothing is missing yet */
    bool is_going;
};

/* False unless the inputs are one run that is still going. Call going_run_close afterwards in any case. */
bool going_run_open(struct going_run *run, const struct inputs *inputs);
void going_run_close(struct going_run *run);

/* Any thread may call it. A run that has ended is read whole. */
struct run_reading going_run_read(struct going_run *run, bool only_end, struct error *error);
