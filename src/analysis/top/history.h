/* Each device's load in each of the last seconds, gathered from one reading of a run after another. Devices are
 * known by their labels, since their numbers differ between readings. */
#pragma once
#include "analysis/top/status.h"

#define HISTORY_SECONDS 30

struct second_of_load {
    int64_t second; /* counted from the trace's start */
    struct device_load load;
};

struct device_history {
    struct second_of_load seconds[HISTORY_SECONDS]; /* a ring */
};

/* All zeros is empty. */
struct load_history {
    struct dictionary places;
    ARRAY(struct device_history) devices;
};

/* A second that was seen before is replaced if this range has at least as much of it. */
void history_add(struct load_history *history, struct trace_reader *reader, struct time_range range);

/* All zeros for a second that was not seen. */
struct device_load history_load(const struct load_history *history, struct slice label, int64_t second);
void history_free(struct load_history *history);
