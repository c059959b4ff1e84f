/* Finds the holes that no file declares, by holding a device's operations against the calls that launch them.
 * Calls and operations are met in order of their correlation ids, which is the order of the calls:
 *
 *   id          7   8   9   10  11  12  13
 *   call        -   -   L   L   L   L   L
 *   operation   k   k   k   k   -   -   k
 *
 * Operations 7 and 8 were launched before the trace began, so nothing tells why the device waited for them, or
 * what it ran before. Launches 11 and 12 have no record of their work, so the device may have been busy from
 * the first of them until operation 13 starts. Each event costs O(1), and a launch with no work one search. */
#pragma once
#include "ingest/sink.h"
#include "model/roles.h"

/* The property of a recording that went on after a pause. A device may then still run what was launched in the
 * pause, and its runtime is switched on a moment late, so its hole lasts until its next recorded operation. */
#define PROPERTY_RESUMED "record.resumed"

/* One end of a launch, in the trace's time. */
struct launch_end {
    uint32_t track;
    uint8_t role;
    struct time_range time;
};

struct missing_work;

/* Holes and notes are added to the catalog. `extents` has an entry for each source. */
struct missing_work *missing_work_new(struct catalog *catalog, const enum source_extent *extents);

/* Whether a span on the host can matter to missing_work_see_span. */
static inline bool missing_work_heeds(const struct span *span)
{
    return span->role == CALL_LAUNCH || span->role == CALL_ALLOCATE || span->role == CALL_DEVICE_WAIT ||
           span->role == CALL_BEGIN_CAPTURE || span->role == CALL_END_CAPTURE ||
           (span->flags & SPAN_UNFINISHED && (span->role == CALL_WAIT || span->role == CALL_BLOCKING_COPY));
}

/* First all spans, by track and then start. */
void missing_work_see_span(struct missing_work *missing, const struct span *span);

/* Then the launches. After a call come all its operations; `call` is NULL for an operation that has none. */
void missing_work_see_call(struct missing_work *missing, const struct launch_end *call);
void missing_work_see_operation(struct missing_work *missing, const struct launch_end *call,
                                const struct launch_end *operation);

/* Ids of different scopes have no order. */
void missing_work_end_scope(struct missing_work *missing);

/* Also frees it. */
void missing_work_finish(struct missing_work *missing);
