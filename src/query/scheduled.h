/* What a scheduler's spans say in their arguments: a GPU job's stages and owner, and why a thread had been off
 * its core. */
#pragma once
#include "query/spans.h"

#define UNKNOWN INT64_MIN

/* Each is UNKNOWN if the trace lacks it. */
struct job_stages {
    int64_t context, seqno, pid, tgid;
    int64_t submit_ns, run_ns, start_ns, end_ns;
    bool is_in_hole;
};

/* Of a span on a ring or on its queue. Without a time on the ring, the start is only a guess, and UNKNOWN.
 * So it is in a hole, where the end of the job before may be missing. */
struct job_stages query_job(struct trace_reader *reader, const struct found_span *found,
                            struct buffer *storage);

/* The process if it is known, else the thread. */
static inline int64_t job_owner(const struct job_stages *job)
{
    return job->tgid == UNKNOWN ? job->pid : job->tgid;
}

/* In place of a pid: the jobs of all processes, where the trace does not say whose any is. */
#define ANY_OWNER (-1)

static inline bool job_is_of(const struct job_stages *job, int64_t pid)
{
    return pid == ANY_OWNER || job_owner(job) == pid;
}

enum absence_reason {
    ABSENCE_UNKNOWN,
    ABSENCE_PREEMPTED,
    ABSENCE_ASLEEP,
    ABSENCE_BLOCKED,
};

/* The time before a span of a TRACK_RUNNING. */
struct absence {
    enum absence_reason reason;
    int64_t ready_ns; /* from when it only lacked a core; the span's start if that is not known */
    uint32_t by;      /* a string id: who took its core, or woke it */
};

struct absence query_absence(struct trace_reader *reader, const struct found_span *found,
                             struct buffer *storage);

bool query_has_tracks(const struct trace_reader *reader, enum track_type type);

/* A cursor over all tracks of a type. */
struct span_cursor *query_tracks_of_type(struct trace_reader *reader, enum track_type type,
                                         struct time_range range);
