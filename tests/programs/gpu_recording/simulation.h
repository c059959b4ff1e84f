/* A simulated training run, and what gpuline's recorders would write of it.
 *   main.c       the command line, and the words for the features
 *   training.c   the program: its steps, layers and mishaps
 *   process.c    a process's threads, regions, streams and clocks
 *   cuda.c       calls and work as recorder/cuda writes them, in CUPTI's buffers
 *   opencl.c     the same as recorder/opencl writes them
 *   mpi.c        messages and collectives as recorder/mpi writes them
 *   output.c     chunks, frames and the drain
 * The processes go through each part of a step one after another, so each knows when the others got there. */
#pragma once
#include "output.h"

#define PROCESSES_MAX 4
#define LAYERS_MAX 200
#define QUEUE_DEPTH 1024

/* main.c says what each is. */
enum feature {
    REGIONS,
    OPERATORS,
    NVTX,
    BACKWARD_THREAD,
    DRIVER_CALLS,
    STREAMS,
    RARE_STREAMS,
    DEEP_QUEUE,
    COPIES,
    GRAPHS,
    SYNCS,
    EVENTS,
    SYNC_IDS,
    ALLOCATIONS,
    NCCL,
    MESSAGES,
    UNORDERED,
    COLLECTIVES,
    CLOCK_OFFSET,
    CLOCK_DRIFT,
    OPENCL,
    FIRST_UNKIND,
    LATE_THREAD = FIRST_UNKIND,
    LATE_STREAM,
    LATE_DEVICE,
    OLD_EVENT,
    NO_WORK,
    NO_LAUNCH,
    CAPTURE,
    LONG_KERNEL,
    PAUSE,
    SHARED_DEVICE,
    CUT_OFF,
    FEATURE_COUNT,
};

enum stream_use {
    ON_COMPUTE,
    ON_BRANCH,
    ON_COPIES,
    ON_NCCL,
    ON_METRICS, /* once in each step */
    ON_WEIGHTS, /* only at the start */
    ON_LOADER,
    ON_LATE,
    ON_LONG,
    STREAM_USES,
};

/* Records that a runtime holds until all their work has ended. */
struct held_records {
    struct parcel parcel;
    int64_t complete_ns;
    size_t count;
    bool is_late; /* they come only with a flush of all */
};

struct thread {
    struct process *process;
    struct writer writer;
    struct parcel published;
    struct held_records held;
};

struct stream {
    uint32_t id, number;
    int64_t free_ns;
    uint64_t last_correlation, awaited_correlation; /* for OpenCL, whose events are those of commands */
};

struct event {
    uint32_t number;
    uint64_t generation, correlation;
    int64_t done_ns;
};

struct process {
    int rank;
    int64_t now_ns; /* its threads take turns, so they share it */
    struct definitions definitions;
    struct thread main, backward, loader;
    struct writer collector; /* the thread on which the runtime hands over its records */
    struct held_records late_stream;
    uint32_t device, memory_row, waits_row, range_handles;
    struct stream streams[STREAM_USES];
    struct event copied, forked, joined, gradients, reduced, old;
    uint64_t correlations, generations, queued;
    int64_t tensor_bytes, reserved_bytes;
    int64_t queue_ends_ns[QUEUE_DEPTH]; /* of the last operations on ON_COMPUTE */
    int lost_works, lost_launches;      /* how many of the next have no record */
};

struct work {
    enum stream_use stream;
    enum span_kind kind;
    const char *name; /* of a kernel */
    enum direction direction;
    int64_t bytes, duration_ns;
    int64_t until_ns; /* it ends no earlier */
};

/* Those that OpenCL lacks are NULL there. */
struct runtime {
    void (*launch)(struct thread *thread, struct work work);
    void (*record_event)(struct thread *thread, enum stream_use stream, struct event *event);
    void (*wait_for_event)(struct thread *thread, enum stream_use stream, const struct event *event);
    void (*synchronize)(struct thread *thread, enum stream_use stream);
    /* Hands over what is due by now, or with `all` everything, the late records too. */
    void (*flush)(struct process *process, bool all);

    void (*synchronize_event)(struct thread *thread, const struct event *event);
    void (*launch_graph)(struct thread *thread, const struct work *nodes, size_t count);
    void (*capture_graph)(struct thread *thread, size_t count);
    void (*allocate)(struct thread *thread, uint64_t address, int64_t bytes, bool frees);
};

extern const struct runtime cuda_runtime, opencl_runtime;

extern struct run {
    bool has[FEATURE_COUNT];
    uint64_t random, events;
    int process_count, layers;
    struct process processes[PROCESSES_MAX];
} run;

#define FOR_EACH_PROCESS(process)                                                                              \
    for (struct process *process = run.processes; (process) < run.processes + run.process_count; (process)++)

/* Both bounds are included. */
int64_t random_between(int64_t least, int64_t most);

void train(void);

void process_start(struct process *process, int rank);
void process_define_device(struct process *process, bool is_known);
uint32_t process_string(struct process *process, const char *text);

/* Lets about that much time pass on the host, and returns the time. */
int64_t process_spend(struct process *process, int64_t about_ns);

/* When a launch could return at the earliest, as the queue may be full. */
int64_t process_room_ns(const struct process *process, enum stream_use stream);

/* Puts work in its stream, now. Its times are the host's. */
struct time_range process_enqueue(struct process *process, const struct work *work);
uint64_t process_device_time(const struct process *process, int64_t time_ns);

/* These write at the process's present time. */
void thread_write(struct thread *thread, const void *record);
void thread_begin(struct thread *thread, enum region_stack stack, uint32_t name);
void thread_end(struct thread *thread, enum region_stack stack);
void thread_publish(struct thread *thread);

struct record span_record(enum span_kind kind, uint32_t name, uint64_t start, uint64_t end);
void add_arg(struct process *process, struct record *record, const char *key, enum record_arg_type type,
             uint64_t value);
void add_integer(struct process *process, struct record *record, const char *key, int64_t value);
void add_triple(struct process *process, struct record *record, const char *key, uint64_t first);

/* Each is a part of a step, for all processes. */
void mpi_start(void);
void mpi_exchange(void);
void mpi_reduce(void);
