/* What a thread was doing at a time. Asking near the last time asked is quick. A thread is named by its track,
 * which may be its TRACK_RUNNING if it has no other. */
#pragma once
#include "model/roles.h"
#include "query/scheduled.h"

struct host;

struct host *host_new(struct trace_reader *reader);
void host_free(struct host *host);

static inline bool span_is_call(const struct span *span)
{
    return KIND_BIT(span->kind) & (KINDS_CALLS | KIND_BIT(KIND_SYNC));
}

/* In the system or in MPI, as opposed to on a GPU. */
static inline bool call_blocks(const struct span *call)
{
    return call->kind == KIND_MPI || call->kind == KIND_IO || call->role == CALL_SYSTEM_WAIT;
}

/* Of calls within calls, this gives the outer one. */
bool host_first_call(struct host *host, uint32_t thread, struct time_range range, struct found_span *call);

/* From the start of its first span to the end of its last; empty if it has none. */
struct time_range host_thread_time(struct host *host, uint32_t thread);

/* When a thread that took over from another within `range` began to work. */
int64_t host_woken_ns(struct host *host, uint32_t thread, struct time_range range);

/* The outermost region with this role around a moment. */
bool host_region_with_role(struct host *host, uint32_t thread, int64_t time_ns, unsigned role,
                           struct found_span *region);

/* The innermost region that covers half of the range or more; or of a framework's operators, the one that the
 * program called. */
bool host_region(struct host *host, uint32_t thread, struct time_range range, struct found_span *region);

/* The innermost span of these kinds just before `piece->to_ns`. Raises `piece->from_ns` to where that became
 * so. */
bool host_innermost(struct host *host, uint32_t thread, uint32_t kinds, struct time_range *piece,
                    struct found_span *span);

/* The first time within `range` for which the thread was off its core, if the trace says. */
bool host_first_absence(struct host *host, uint32_t thread, struct time_range range, struct time_range *time,
                        struct absence *absence);

/* The stretch on its core, or off it, that holds this moment. All time if the trace does not say. */
struct time_range host_stretch_at(struct host *host, uint32_t thread, int64_t time_ns);

/* Whether its samples show it blocked for most of a range. */
bool host_was_sampled_asleep(struct host *host, uint32_t thread, struct time_range range);

/* NO_INDEX if the trace has neither its events nor its scheduling. */
uint32_t host_thread_numbered(struct host *host, int64_t tid);

/* The call that issued an operation. For a job it has no length, and no name unless a span was around it. */
bool host_issuer(struct host *host, const struct found_span *operation, struct found_span *call);

/* OpenGL keeps work on the host until a flush. This is when that came, if it was after the issuing call. */
bool host_flushed_later(struct host *host, const struct found_span *operation, const struct span *call,
                        int64_t *flushed_ns);

/* For an operation that has no link: the first call in `range` that issues work, on `*thread`. If that is
 * NO_INDEX, it is first set to the thread that makes most such calls near the device, if any does. */
bool host_guess_issuer(struct host *host, uint32_t device, struct time_range range, uint32_t *thread,
                       struct found_span *call);

/* A thread that waits for another, on a condition variable say, shows no call. But it goes on just as the other
 * ends a region, which ran for most of its silence. Gives that region. */
bool host_awaited_region(struct host *host, uint32_t thread, struct time_range silence,
                         struct found_span *region);

/* A pool's thread that is in no region waits for the program to hand it work. Gives the program's thread: the
 * one that was in a step or, failing that, in a Python function. Cuts `silence` to the time before that. Else
 * NO_INDEX. */
uint32_t host_awaited_program(struct host *host, uint32_t thread, struct time_range *silence);

/* Whether an operation was made to wait for an event; `issuer` may be NULL. */
bool host_made_it_wait(struct host *host, const struct found_span *operation, const struct found_span *issuer);
