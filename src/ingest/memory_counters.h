/* Makes counters of allocated and reserved bytes from the allocations. The sink holds those back, and then
 * follows each process's in order of time. That costs one sort of them.
 *
 * Where a source has the whole run, each mark also gets its pool's total as an argument, up to the first hole.
 * Any part that is cut from the trace later then still knows what was allocated before it. */
#pragma once
#include "base/dictionary.h"
#include "base/sorter.h"
#include "ingest/running/stated_memory.h"
#include "query/live_memory.h"

enum memory_series {
    SERIES_ALLOCATED,
    SERIES_AT_LEAST,
    SERIES_RESERVED,
};

/* All zeros is empty. */
struct memory_counters {
    struct sorter *held;          /* NULL until a span allocates or frees */
    struct dictionary keys;       /* from string ids to the enum known_key of an allocation's argument */
    struct stated_memory *stated; /* NULL unless frameworks' marks are counted apart, as in a recording */
};

/* Call it for each new string. */
void memory_counters_learn(struct memory_counters *counters, uint32_t id, struct slice text);

/* True if the mark is held, and comes back at the end with what the counting adds to it. */
bool memory_counters_take(struct sink *sink, const struct sink_event *event);

/* A counter in the process of the track `beside`, as a sample with no amount. If `existing` has its name, it
 * has no track. */
struct span memory_counter_new(struct sink *sink, struct pool_name pool, enum memory_series series,
                               uint32_t beside, const struct dictionary *existing);

/* After clocks_fit: passes on what was held, and adds the counters. */
void memory_counters_finish(struct sink *sink);
void memory_counters_free(struct memory_counters *counters);
