/* The last few seconds of a run that is still going, read again and again at a cost that does not grow with the
 * run.
 *
 * Each chunk of a recording starts with the regions that are open, so any end of the file can be read, given
 * the definitions and the start of each thread's current chunk. Those are kept as the cut moves on:
 *
 *   file   | defs | A1 | B1 | A2 | defs | A3 | B1 | A3 | A4 | B1 |
 *                                            ^ the cut
 *   read   | defs | defs | B1 | A3 |         | B1 | A3 | A4 | B1 |
 *
 * A3 is a part of thread A's third chunk. Only the headers of the other frames are read, and only once. */
#pragma once
#include "query/trace.h"

/* This much more is read than is asked for, as the calls that launched a range's first work came before it. */
#define TAIL_MARGIN_NS NS_PER_SECOND

/* A device's records come later than the host's, so the newest stretch would look idle. */
#define DEVICE_LAG_NS (NS_PER_SECOND / 4)

struct run_tail;

/* `path` is what was given to -o, or the recording itself. NULL unless gpuline record is writing to it. */
struct run_tail *run_tail_open(const char *path, size_t memory_bytes);
void run_tail_close(struct run_tail *tail);

/* False once gpuline record has made the trace, or was killed. The tail can still be read. */
bool run_tail_is_going(const struct run_tail *tail);

/* The bytes that the recording has now. */
uint64_t run_tail_size(const struct run_tail *tail);

/* Whether the recording is all of the run: it has no file of the kernel's events, and no ranks on other hosts.
 */
bool run_tail_is_alone(const struct run_tail *tail);

/* The path from which to read all of this run, also once it has ended. The caller frees it. */
char *run_tail_whole_path(const struct run_tail *tail);

/* A trace of at least the last `length_ns`, which must not grow from call to call; *range gets that time. Times
 * count from the run's first event, and what was left out is a hole. A range of NVTX or ROCTX that began before
 * it is missing. */
struct trace_reader *run_tail_read(struct run_tail *tail, int64_t length_ns, struct time_range *range,
                                   struct error *error);

/* The same for as much of the end as can be read in a fraction of a second, but no less than `least_ns` and no
 * more than `most_ns`. *range leaves out the start of what was read, as a margin. */
struct trace_reader *run_tail_read_quickly(struct run_tail *tail, int64_t least_ns, int64_t most_ns,
                                           struct time_range *range, struct error *error);
