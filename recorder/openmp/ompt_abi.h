/* What we use of OMPT, from the OpenMP 5.1 specification. tests/layouts checks it against the real header. */
#pragma once
#include <stdint.h>

union tool_data {
    uint64_t value;
    void *pointer;
};

typedef void tool_function(void);
typedef tool_function *tool_lookup(const char *name);

struct tool_start {
    int (*initialize)(tool_lookup *lookup, int initial_device, union tool_data *data);
    void (*finalize)(union tool_data *data);
    union tool_data data;
};

enum tool_callback {
    ON_THREAD_BEGIN = 1,
    ON_PARALLEL_BEGIN = 3,
    ON_PARALLEL_END = 4,
    ON_TASK_CREATE = 5,
    ON_TASK_SCHEDULE = 6,
    ON_IMPLICIT_TASK = 7,
    ON_TARGET = 8,
    ON_TARGET_DATA = 9,
    ON_TARGET_SUBMIT = 10,
    ON_MUTEX_RELEASED = 17,
    ON_WORK = 20,
    ON_MASKED = 21,
    ON_SYNC_REGION = 23,
    ON_MUTEX_ACQUIRE = 26,
    ON_MUTEX_ACQUIRED = 27,
};

enum {
    TOOL_BEGIN = 1,
    TOOL_END = 2,
    TOOL_THREAD_WORKER = 2,
    TOOL_TASK_INITIAL = 1,
    TOOL_TASK_COMPLETE = 1,
    TOOL_TASK_YIELD = 2,
    TOOL_TASK_CANCEL = 3,
    TOOL_TASK_DETACH = 4,
    TOOL_TASK_SWITCH = 7,
    TOOL_WORK_LOOP = 1,
    TOOL_WORK_SINGLE_EXECUTOR = 3,
    TOOL_WORK_SINGLE_OTHER = 4,
    TOOL_SYNC_TASKWAIT = 5,
    TOOL_SYNC_TASKGROUP = 6,
    TOOL_SYNC_REDUCTION = 7,
    TOOL_MUTEX_CRITICAL = 5,
    TOOL_MUTEX_ATOMIC = 6,
    TOOL_MUTEX_ORDERED = 7,
    TOOL_DATA_ALLOCATE = 1,
    TOOL_DATA_TO_DEVICE = 2,
    TOOL_DATA_FROM_DEVICE = 3,
    TOOL_DATA_DELETE = 4,
    TOOL_DATA_ASYNC = 16,
    TOOL_TARGET_NOWAIT = 8,
};
