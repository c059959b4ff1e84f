/* Makes the counters of a framework's tensors, whose marks state its totals, and so need no account of the live
 * blocks. The samples only have to be put in order of time, since each thread's come apart from the others'. A
 * sink with patience gets them a step at a time. */
#pragma once
#include "ingest/sink.h"
#include "query/allocations.h"

struct stated_memory;

struct stated_memory *stated_memory_new(struct sink *sink);
void stated_memory_free(struct stated_memory *memory);

/* False, and nothing is done, unless it states the totals of a GPU. */
bool stated_memory_add(struct stated_memory *memory, const struct span *mark,
                       const struct allocation *allocation);

/* Passes on the samples that had come `lag_steps` calls ago, or all. */
void stated_memory_advance(struct stated_memory *memory, size_t lag_steps);
void stated_memory_finish(struct stated_memory *memory);
