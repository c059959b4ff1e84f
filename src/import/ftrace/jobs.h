/* GPU jobs that have been seen and have not ended. Drivers name a job in several ways, so it has several keys.
 */
#pragma once
#include "import/ftrace/interpreting.h"

#define JOB_DEPENDENCIES_MAX 8
#define RECENT_NOTICES 256

enum key_kind {
    KEY_FENCE,   /* its fence's context and seqno */
    KEY_POINTER, /* the address of the scheduler's fence, which is used again and again */
    KEY_NUMBER,  /* the scheduler's count on its ring */
    KEY_DRIVER,  /* whatever the driver's own events go by */
    KEY_KINDS,
};

struct job_key {
    uint64_t kind, major, minor;
};

/* What is stored of it. */
struct job_facts {
    uint64_t serial; /* from 1 */
    int64_t context, seqno, submit_ns, run_ns, end_ns;
    int32_t pid;
    uint32_t ring;
    bool has_fence, by_scheduler;
    uint32_t dependency_count;
    uint64_t dependencies[JOB_DEPENDENCIES_MAX];
};

struct job {
    struct job_facts facts;
    bool is_open, has_key[KEY_KINDS];
    struct job_key keys[KEY_KINDS];
};

struct ring {
    char *device, *name;
    const char *driver;

    /* i915 reports how far a ring has come, and only later which request had that number. */
    struct notice {
        int64_t number, time_ns;
    } notices[RECENT_NOTICES];
    uint64_t notice_count;

    /* v3d reports a program's call, but not which job came of it. */
    uint32_t unclaimed_calls;
    int32_t caller;
    int64_t call_ns;

    int64_t asked, answered; /* virtio-gpu's commands that have no number */
};

struct jobs *jobs_new(struct ftrace *ftrace);

/* Stores every job, ended or not, and frees all. */
bool jobs_finish(struct jobs *jobs, struct error *error);

uint32_t jobs_ring_named(struct jobs *jobs, struct slice device, struct slice name, const char *driver);

/* A ring and a job stay where they are until the next of their kind is made. */
struct ring *jobs_ring(struct jobs *jobs, uint32_t ring);
struct job *jobs_open(struct jobs *jobs, uint32_t ring);

/* NULL unless it is open. */
struct job *jobs_find(struct jobs *jobs, struct job_key key);
struct job *jobs_by_serial(struct jobs *jobs, uint64_t serial);

void jobs_add_key(struct jobs *jobs, struct job *job, struct job_key key);

/* `end_ns` may be NO_TIME. */
void jobs_close(struct jobs *jobs, struct job *job, int64_t end_ns);

/* The id of the links that wait for a fence. */
static inline uint64_t fence_link_id(int64_t context, int64_t seqno)
{
    return (uint64_t)context << 36 ^ (uint64_t)seqno;
}
