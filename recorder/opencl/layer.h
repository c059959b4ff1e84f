/* The OpenCL recorder, as a layer between the ICD loader and the vendor's runtime.
 *   layer.c     entry points, and the calls that are only timed or that wait
 *   queues.c    turns profiling on, and hides that from the program
 *   enqueue.c   describes each kind of command
 *   commands.c  holds each command's event until it is complete, then records its times
 *   memory.c    marks where memory is allocated and freed
 *   spins.c     makes one wait of a loop of queries */
#pragma once
#include <pthread.h>

#include "core/draft.h"
#include "core/due_work.h"
#include "core/open_calls.h"
#include "opencl/api.h"

/* The next layer down. */
extern cl_icd_dispatch next;

/* Guards this folder's tables. Never held across a call into the runtime, whose callbacks may call us. */
extern pthread_mutex_t opencl_lock;

#define DECLARE_TRACED(result, name, ...) result traced_##name(__VA_ARGS__);
OPENCL_SPECIAL_CALLS(DECLARE_TRACED)
svm_free_call traced_clSVMFree;

#define QUEUE_PROPERTIES_MAX 32

struct queue {
    uint32_t stream, device;
    bool out_of_order, shares_host_memory;
    bool profiling_hidden; /* we turned it on, so the program must not see it */
    bool from_list;
    size_t property_count; /* what the program asked for, if `from_list` */
    cl_queue_properties properties[QUEUE_PROPERTIES_MAX];

    struct pending *first, *last;
    struct queue *next_active;
    bool is_active;
    _Atomic bool being_collected;
    struct due_watch due;
};

/* NULL for a queue that was made out of our sight. Queues are never freed. */
struct queue *queue_find(cl_command_queue handle);

/* The recording's id of a device, or of the one that it is a part of. */
uint32_t device_id_of(cl_device_id device);

/* Marks the free of shared virtual memory. */
void memory_mark_shared_free(const void *address);

/* Shows a call that may block, until open_call_end. */
#define BEGIN_WAIT(name) open_call_begin(CALL_LABEL(KIND_API, "opencl", name))

/* Starts the record of a host call that began at `start` and has just returned. */
void call_draft(struct draft *draft, uint32_t name, uint64_t start);
void call_record(uint32_t name, uint64_t start, cl_int result);

/* A command on its way into a queue. */
struct command {
    struct queue *queue; /* NULL if it is not being recorded */
    cl_event own_event;
    cl_event *event; /* to pass on: the program's, or ours */
    uint64_t call_start, call_end;
    bool blocking, is_captured;
    struct draft operation;
};

void command_begin(struct command *command, cl_command_queue queue, cl_uint wait_count,
                   const cl_event *wait_list, cl_event *event);

/* Records the call. If this returns true, describe `operation` and then call command_submit. */
bool command_accepted(struct command *command, uint32_t call_name, cl_int result);
void command_submit(struct command *command);

/* Gives a call or a user event an id that commands can wait for. */
uint64_t commands_new_correlation(void);
void commands_remember_event(cl_event event, uint64_t correlation);
void commands_draft_waits(struct draft *draft, cl_uint wait_count, const cl_event *wait_list);

/* Records what has finished. Called whenever the program may have learnt that something has. */
void commands_collect(void);
void commands_start_timer(void);
void commands_forget_after_fork(void);

/* What the calling thread has just learnt of an event's status. */
void spin_saw_unfinished(cl_event event);
void spin_saw_finished(cl_event event);
