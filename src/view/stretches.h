/* The exact times behind the strips that the server gives as bins. A saved report cannot know which bins its
 * reader will zoom to, so it carries these. */
#pragma once
#include "query/activity.h"

/* In order, and none overlaps another. The caller frees `items`. */
typedef ARRAY(struct time_range) stretch_list;

/* It starts no earlier than the last, and is joined to that if they touch. */
void stretches_add(stretch_list *stretches, struct time_range time);

struct device_stretches {
    stretch_list busy, copying, overlap, overlap_with_blits, unrecorded;
};

/* The times that `summary` adds up for a device. */
struct device_stretches stretches_of_device(struct trace_reader *reader, uint32_t device,
                                            struct time_range range);
