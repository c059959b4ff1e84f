/* What a span means, beyond its kind. The tables in src/vendors give it on import, so that no analysis has to
 * guess from a name. The numbers are stored in files: add at the end of each group. */
#pragma once
#include <stdbool.h>

enum span_role {
    ROLE_NONE, /* nothing more is known: any other call, a kernel that computes, a region of the program's own
                */

    CALL_LAUNCH = 1,    /* queues a kernel, a fill or a graph */
    CALL_COPY,          /* queues a copy */
    CALL_BLOCKING_COPY, /* copies, and returns when that is done */
    CALL_WAIT,          /* returns when a stream, an event or a fence is done */
    CALL_DEVICE_WAIT,   /* returns when all of a device's work is done */
    CALL_POLL,          /* asks whether work is done, and returns at once */
    CALL_RECORD_EVENT,  /* marks a place in a stream, which can be waited for */
    CALL_STREAM_WAIT,   /* makes a stream wait for an event, and returns at once */
    CALL_ALLOCATE,      /* allocates, maps or pins memory */
    CALL_FREE,          /* the opposite */
    CALL_SYSTEM_WAIT,   /* blocks in the operating system, on a lock for example */
    CALL_JOB_SETUP,     /* joins or leaves a job of several ranks, or asks whether it has */
    CALL_SEND,          /* sends a message to another rank, or starts to */
    CALL_RECEIVE,
    CALL_SEND_RECEIVE,
    CALL_COLLECTIVE,
    CALL_COMPLETE,      /* waits for messages that were started before, or tests for them */
    CALL_BARRIER,       /* returns when all threads of its team have come */
    CALL_LOCK_WAIT,     /* returns when the thread has a lock */
    CALL_BEGIN_CAPTURE, /* from here on, launches go into a graph and do not run */
    CALL_END_CAPTURE,
    CALL_CREATE_PIPELINE, /* the driver compiles in these three */
    CALL_COMPILE_SHADER,
    CALL_LINK_PROGRAM,
    CALL_CHANGE_SWAPCHAIN, /* makes or destroys what is presented to */
    CALL_PRESENT,          /* hands an image to the display, or waits for one from it */
    CALL_ROLES_END,

    KERNEL_COLLECTIVE = 32, /* no rank leaves it before all have come */
    KERNEL_COMMUNICATION,   /* any other exchange among ranks; it may be a send or a receive */
    KERNEL_BLIT_COPY,       /* a runtime launched it to carry out a copy */
    KERNEL_BLIT_FILL,       /* the same for a memset */
    KERNEL_ROLES_END,

    REGION_OPERATOR = 64,  /* one of a framework's own operators, which call each other */
    REGION_OTHER_OPERATOR, /* whatever else it dispatches: an extension's operator, a node of the backward pass
                            */
    REGION_MODULE,         /* a layer of a model */
    REGION_STEP,           /* one iteration of the main loop */
    REGION_PYTHON_FRAME,
    REGION_LOADER,    /* fetches the next batch */
    REGION_TEAM_PART, /* one thread's part of a parallel region */
    REGION_LOCK_HELD,
    REGION_ROLES_END,

    MARK_ALLOCATION = 96, /* an allocator handed out memory, or took it back */
    MARK_SCHEDULING,      /* an event of the kernel's scheduler of threads */
    MARK_ROLES_END,
};

/* Whose call, kernel or region it is. Stored too: add at the end. */
enum api {
    API_UNKNOWN,
    API_CUDA,
    API_HIP,
    API_OPENCL,
    API_VULKAN,
    API_PYTORCH,
    API_SYCL, /* with Level Zero and the Unified Runtime beneath it */
    API_MPI,
    API_OPENMP,
    API_PEER_MEMORY, /* of collective kernels that reach only the GPUs of their own host */
    API_XLA,
    API_OPENGL, /* with OpenGL ES, GLX and EGL */
    API_COUNT,
};

/* Such as "launch" or "operator", for outputs. Empty for ROLE_NONE. */
const char *role_name(unsigned role);

static inline bool role_is_of_call(unsigned role)
{
    return role >= CALL_LAUNCH && role < CALL_ROLES_END;
}

static inline bool role_is_of_kernel(unsigned role)
{
    return role >= KERNEL_COLLECTIVE && role < KERNEL_ROLES_END;
}

static inline bool role_is_of_region(unsigned role)
{
    return role >= REGION_OPERATOR && role < REGION_ROLES_END;
}

static inline bool role_is_of_mark(unsigned role)
{
    return role >= MARK_ALLOCATION && role < MARK_ROLES_END;
}

/* A file from a later version may hold others, which are read as ROLE_NONE. */
static inline bool role_is_known(unsigned role)
{
    return role_is_of_call(role) || role_is_of_kernel(role) || role_is_of_region(role) || role_is_of_mark(role);
}

static inline bool role_issues_work(unsigned role)
{
    return role == CALL_LAUNCH || role == CALL_COPY || role == CALL_BLOCKING_COPY;
}

static inline bool role_compiles(unsigned role)
{
    return role == CALL_CREATE_PIPELINE || role == CALL_COMPILE_SHADER || role == CALL_LINK_PROGRAM;
}

static inline bool role_waits_for_gpu(unsigned role)
{
    return role == CALL_WAIT || role == CALL_DEVICE_WAIT;
}
