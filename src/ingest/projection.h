/* Projects host ranges onto the device: for each range and stream, a span from the start of the first operation
 * launched inside the range to the end of the last. Input comes in any order, and is joined by two external
 * sorts. */
#pragma once
#include "ingest/sink.h"

/* For a range that covers the launches of every thread of its process. */
#define EVERY_THREAD UINT32_MAX

struct projection;

/* `track_of` gives the track for the spans of a stream, by the number that projection_add_work was given. */
struct projection *projection_new(struct sink *sink, size_t budget_bytes,
                                  uint32_t (*track_of)(void *context, uint32_t stream), void *context);

/* Where and when something happened on the host. All of one process's times must be on one clock. */
struct host_moment {
    uint32_t process, thread;
    int64_t time_ns;
};

/* An end closes the latest open range of its process that has the same `key`. */
void projection_add_range(struct projection *projection, struct host_moment moment, uint64_t key, bool is_end,
                          uint32_t name);
void projection_add_call(struct projection *projection, struct host_moment moment, uint64_t correlation);
void projection_add_work(struct projection *projection, uint32_t process, uint64_t correlation, uint32_t stream,
                         struct time_range time);

/* For a sink with patience: adds the spans of the ranges that ended over `lag_steps` of these calls ago. */
void projection_advance(struct projection *projection, size_t lag_steps);

/* The spans that are yet to be added then. `track_of` gives NO_INDEX for a stream that has no track for them.
 */
void projection_list_open(const struct projection *projection,
                          uint32_t (*track_of)(void *context, uint32_t stream), span_list *open);

/* Adds the spans to the sink, and frees the projection. */
bool projection_finish(struct projection *projection, struct error *error);
