/* The launcher's side of --gpu-counters: it runs the helper that core/counters_helper.h describes. */
#pragma once
#include "capture/descendants.h"
#include "capture/source_table.h"

/* All zeros is none. */
struct counters_helper {
    pid_t pid;
    int connection;
};

/* Returns once each GPU has been read, so that the counters cover the program's start. What cannot be read
 * becomes a note. `pool_variable` is "NAME=value". */
void counters_start(struct counters_helper *helper, const char *pool_variable, struct descendants *descendants,
                    struct drain *drain);

/* It does not wait long for a helper that is stuck in a driver. False if that had ended by itself. */
bool counters_stop(struct counters_helper *helper);

/* For `doctor`: a line for each GPU, with its counters. */
struct diagnosis counters_diagnose(void);
