/* The program. A step loads a batch, runs the layers forward and backward, reduces the gradients and updates
 * the weights. Most mishaps come once, when a given share of the events has been written. */
#include "simulation.h"

#define GRAPH_NODES 60
#define TENSOR_ADDRESS 0x7f0000000000
#define LAYERS_PER_BUCKET 4
#define BLOCK_ADDRESS UINT64_C(0x7f0000000000)

static const struct runtime *runtime;
static char layer_names[LAYERS_MAX][24];

struct operation {
    const char *name, *kernel;
    int64_t duration_ns;
};

static const struct operation forward_operations[] = {
    {"aten::layer_norm", "_Z17layer_norm_kernelPKfPfi", 2 * US},
    {"aten::addmm", "ampere_sgemm_128x64_tn", 7 * US},
    {"aten::gelu", "_Z11gelu_kernelPfi", 2 * US}};
static const struct operation backward_operations[] = {
    {"GeluBackward0", "_Z20gelu_backward_kernelPfi", 2 * US},
    {"AddmmBackward0", "ampere_sgemm_128x64_nn", 8 * US},
    {"NativeLayerNormBackward0", "_Z26layer_norm_backward_kernelPKfPfi", 3 * US}};

static void begin_region(struct thread *thread, const char *name)
{
    if (run.has[REGIONS])
        thread_begin(thread, STACK_REGIONS, process_string(thread->process, name));
}

static void end_region(struct thread *thread)
{
    if (run.has[REGIONS])
        thread_end(thread, STACK_REGIONS);
}

/* With no name it is an end. A range with no domain and no handle has the short form. */
static void write_range(struct thread *thread, const char *name, const char *domain, uint32_t handle)
{
    struct process *process = thread->process;
    if (!run.has[NVTX])
        return;
    struct range_record range = {.head = {.type = name ? RECORD_BEGIN : RECORD_END,
                                          .words = domain || handle ? sizeof range / 8 : RANGE_SHORT_WORDS,
                                          .id = name ? process_string(process, name) : 0},
                                 .ticks = ticks_at(process_spend(process, 200)),
                                 .handle = handle};
    range.scope = domain ? process_string(process, domain) : 0;
    thread_write(thread, &range);
    process_spend(process, 100);
}

static void push_range(struct thread *thread, const char *name)
{
    write_range(thread, name, NULL, 0);
}

static void pop_range(struct thread *thread)
{
    write_range(thread, NULL, NULL, 0);
}

/* Behind a deep queue, kernels take longer than the host needs to launch them. */
static struct work kernel(enum stream_use stream, const char *name, int64_t duration_ns)
{
    return (struct work){.stream = stream,
                         .kind = KIND_KERNEL,
                         .name = name,
                         .duration_ns = duration_ns * (run.has[DEEP_QUEUE] ? 8 : 1)};
}

static struct work copy(enum stream_use stream, enum direction direction, int64_t bytes)
{
    return (struct work){.stream = stream,
                         .kind = KIND_COPY,
                         .direction = direction,
                         .bytes = bytes,
                         .duration_ns = US + bytes / 20};
}

/* As PyTorch reports it. The reserve only ever grows. */
static void change_tensors(struct thread *thread, int64_t bytes)
{
    struct process *process = thread->process;
    if (!run.has[OPERATORS] || !run.has[ALLOCATIONS])
        return;
    uint64_t now = ticks_at(process_spend(process, 200));
    struct record mark = span_record(KIND_MARK, process_string(process, "[memory]"), now, now);
    mark.span.roles = SPAN_IN_TICKS;
    process->tensor_bytes += bytes;
    process->reserved_bytes = MAX_OF(process->reserved_bytes, process->tensor_bytes);
    add_integer(process, &mark, "Total Reserved", process->reserved_bytes);
    add_integer(process, &mark, "Total Allocated", process->tensor_bytes);
    add_integer(process, &mark, "Bytes", bytes);
    add_integer(process, &mark, "Addr", TENSOR_ADDRESS);
    add_integer(process, &mark, "Device Id", 0);
    add_integer(process, &mark, "Device Type", 1);
    thread_write(thread, &mark);
}

static void run_operation(struct thread *thread, enum stream_use stream, const struct operation *operation)
{
    struct process *process = thread->process;
    if (run.has[OPERATORS]) {
        int64_t label = (int64_t)process_string(process, "cpu_op") << 8 | KIND_REGION;
        thread_begin(thread, STACK_REGIONS,
                     output_intern(&process->definitions, RECORD_LABEL, label, operation->name));
    }
    process_spend(process, 2 * US);
    change_tensors(thread, operation->duration_ns);
    runtime->launch(thread, kernel(stream, operation->kernel, operation->duration_ns));
    change_tensors(thread, -operation->duration_ns);
    if (run.has[OPERATORS])
        thread_end(thread, STACK_REGIONS);
}

static void order_streams(struct thread *thread, enum stream_use first, enum stream_use then,
                          struct event *event)
{
    if (!run.has[EVENTS])
        return;
    runtime->record_event(thread, first, event);
    runtime->wait_for_event(thread, then, event);
}

/* "block" has exactly the kernels of "linear", its child. */
static void run_layer(struct thread *thread, int layer, const struct operation operations[3])
{
    struct process *process = thread->process;
    bool branches = run.has[STREAMS] && layer % 2;
    begin_region(thread, layer_names[layer]);
    run_operation(thread, ON_COMPUTE, &operations[0]);
    if (branches) {
        order_streams(thread, ON_COMPUTE, ON_BRANCH, &process->forked);
        run_operation(thread, ON_BRANCH, &(struct operation){"aten::bmm", "flash_attention_kernel", 12 * US});
    }
    push_range(thread, "block");
    push_range(thread, "linear");
    run_operation(thread, ON_COMPUTE, &operations[1]);
    run_operation(thread, ON_COMPUTE, &operations[2]);
    pop_range(thread);
    pop_range(thread);
    if (branches)
        order_streams(thread, ON_BRANCH, ON_COMPUTE, &process->joined);
    end_region(thread);
}

static void allocate(struct process *process, uint64_t block, int64_t bytes, bool frees)
{
    if (run.has[ALLOCATIONS] && runtime->allocate)
        runtime->allocate(&process->main, BLOCK_ADDRESS + (block << 32), bytes, frees);
}

static void load_batch(struct process *process)
{
    struct thread *thread = &process->main;
    begin_region(thread, "load batch");
    process_spend(process, random_between(0, 50) ? 40 * US : 2 * MS);
    allocate(process, 1, 1 << 26, false);
    if (run.has[COPIES]) {
        runtime->launch(thread, copy(ON_COPIES, DIRECTION_TO_DEVICE, 1 << 20));
        order_streams(thread, ON_COPIES, ON_COMPUTE, &process->copied);
        runtime->launch(
            thread, (struct work){.stream = ON_COMPUTE, .kind = KIND_MEMSET, .bytes = 4096, .duration_ns = US});
    }
    if (run.has[LATE_THREAD] && random_between(0, 3) == 0)
        runtime->launch(&process->loader, copy(ON_LOADER, DIRECTION_TO_DEVICE, 1 << 18));
    end_region(thread);
}

static void forward(struct process *process)
{
    begin_region(&process->main, "forward");
    for (int layer = 0; layer < run.layers; layer++) {
        run_layer(&process->main, layer, forward_operations);
        if (run.has[LATE_STREAM] && layer % 2 == 0)
            runtime->launch(&process->main, kernel(ON_LATE, "prefetch_kernel", 5 * US));
    }
    end_region(&process->main);
}

static struct thread *backward_thread(struct process *process)
{
    return run.has[BACKWARD_THREAD] ? &process->backward : &process->main;
}

/* The kernel ends in all ranks together, after the last has started it. */
static void reduce_gradients(void)
{
    int64_t last_start_ns = 0;
    FOR_EACH_PROCESS (process) {
        write_range(backward_thread(process), "ncclAllReduce", "NCCL", 0);
        order_streams(backward_thread(process), ON_COMPUTE, ON_NCCL, &process->gradients);
        last_start_ns =
            MAX_OF(last_start_ns, MAX_OF(process->now_ns + 8 * US, process->streams[ON_NCCL].free_ns));
    }
    struct work work = kernel(ON_NCCL, "ncclDevKernel_AllReduce_Sum_f32_RING_LL", 10 * US);
    work.until_ns = last_start_ns + 2 * work.duration_ns;
    FOR_EACH_PROCESS (process) {
        runtime->launch(backward_thread(process), work);
        write_range(backward_thread(process), NULL, "NCCL", 0);
    }
}

/* Every other one is shown on the thread that began it, as PyTorch's blocks are. */
static uint32_t latest_handle(const struct process *process)
{
    return process->range_handles | (process->range_handles % 2 ? RANGE_ON_THREAD : 0);
}

/* The main thread starts a range, and the backward thread ends it. */
static void backward(void)
{
    FOR_EACH_PROCESS (process) {
        begin_region(&process->main, "backward");
        process->range_handles++;
        write_range(&process->main, "gradients", NULL, latest_handle(process));
    }
    for (int layer = run.layers - 1; layer >= 0; layer--) {
        FOR_EACH_PROCESS (process)
            run_layer(backward_thread(process), layer, backward_operations);
        if (run.has[NCCL] && layer % LAYERS_PER_BUCKET == 0)
            reduce_gradients();
    }
    FOR_EACH_PROCESS (process) {
        write_range(backward_thread(process), NULL, NULL, latest_handle(process));
        if (run.has[NCCL])
            order_streams(&process->main, ON_NCCL, ON_COMPUTE, &process->reduced);
        end_region(&process->main);
    }
}

static void update_weights(struct process *process)
{
    struct thread *thread = &process->main;
    begin_region(thread, "optimizer");
    push_range(thread, "adam");
    if (run.has[GRAPHS] && runtime->launch_graph) {
        struct work nodes[GRAPH_NODES];
        for (size_t i = 0; i < GRAPH_NODES; i++)
            nodes[i] = kernel(run.has[STREAMS] && i % 8 == 7 ? ON_BRANCH : ON_COMPUTE,
                              i % 2 ? "adam_update_kernel" : "adam_moments_kernel", US);
        runtime->launch_graph(thread, nodes, GRAPH_NODES);
    } else {
        runtime->launch(thread, kernel(ON_COMPUTE, "adam_update_kernel", 10 * US));
    }
    pop_range(thread);
    end_region(thread);
    if (run.has[RARE_STREAMS])
        runtime->launch(thread, kernel(ON_METRICS, "accuracy_kernel", 3 * US));
    allocate(process, 1, 1 << 26, true);
}

static void read_loss(struct process *process)
{
    struct thread *thread = &process->main;
    begin_region(thread, "read loss");
    if (run.has[COPIES])
        runtime->launch(thread, copy(ON_COMPUTE, DIRECTION_TO_HOST, 4));
    if (run.has[EVENTS] && runtime->synchronize_event && random_between(0, 1)) {
        runtime->record_event(thread, ON_COMPUTE, &process->copied);
        runtime->synchronize_event(thread, &process->copied);
    } else {
        runtime->synchronize(thread, ON_COMPUTE);
    }
    end_region(thread);
}

static void run_step(uint64_t step)
{
    FOR_EACH_PROCESS (process) {
        begin_region(&process->main, "step");
        push_range(&process->main, "iteration");
        load_batch(process);
        forward(process);
    }
    if (run.has[MESSAGES])
        mpi_exchange();
    backward();
    FOR_EACH_PROCESS (process) {
        update_weights(process);
        /* A deep queue takes some steps to fill. */
        if (run.has[SYNCS] && (!run.has[DEEP_QUEUE] || step % 16 == 15))
            read_loss(process);
    }
    if (run.has[COLLECTIVES])
        mpi_reduce();
    FOR_EACH_PROCESS (process) {
        pop_range(&process->main);
        end_region(&process->main);
    }
}

/* The program goes on meanwhile, so its calls' numbers leap. */
static void pause_capture(void)
{
    int64_t time_ns = 0;
    FOR_EACH_PROCESS (process)
        time_ns = MAX_OF(time_ns, process->now_ns);
    for (int pauses = 1; pauses >= 0; pauses--) {
        struct text_record record = {
            .head = {.type = RECORD_PAUSE, .words = sizeof record / 8, .id = (uint32_t)pauses},
            .number = time_ns += pauses ? US : 300 * MS};
        struct parcel parcel = {0};
        parcel_add_record(&parcel, &record);
        parcel_post(&parcel, time_ns);
    }
    FOR_EACH_PROCESS (process) {
        process->now_ns = time_ns + 100 * US;
        process->correlations += 20000;
    }
}

/* `tenth` of the events have been written. */
static void have_mishaps(int tenth)
{
    struct process *one = &run.processes[random_between(0, run.process_count - 1)];
    if (run.has[CAPTURE] && tenth % 5 == 1 && runtime->capture_graph)
        runtime->capture_graph(&one->main, GRAPH_NODES);
    if (run.has[NO_WORK] && tenth % 4 == 2)
        one->lost_works = (int)random_between(1, 300);
    if (run.has[NO_LAUNCH] && tenth % 4 == 0)
        one->lost_launches = (int)random_between(1, 300);
    if (run.has[LONG_KERNEL] && tenth == 3)
        runtime->launch(&one->main, (struct work){.stream = ON_LONG,
                                                  .kind = KIND_KERNEL,
                                                  .name = "persistent_kernel",
                                                  .duration_ns = US,
                                                  .until_ns = 2 * one->now_ns - START_NS});
    if (run.has[OLD_EVENT] && tenth >= 7)
        runtime->wait_for_event(&one->main, ON_COMPUTE, &one->old);
    FOR_EACH_PROCESS (process) {
        if (run.has[LATE_DEVICE] && tenth == 4)
            process_define_device(process, true);
        if ((run.has[LATE_THREAD] || run.has[LATE_STREAM]) && tenth == 6)
            runtime->flush(process, true);
    }
    if (run.has[PAUSE] && tenth == 5)
        pause_capture();
}

static void start(struct process *process)
{
    struct thread *thread = &process->main;
    begin_region(thread, "main");
    push_range(thread, "training");
    allocate(process, 0, 1 << 30, false);
    if (run.has[RARE_STREAMS] || run.has[OLD_EVENT]) {
        begin_region(thread, "load weights");
        for (int layer = 0; layer < run.layers; layer++)
            runtime->launch(thread, copy(ON_WEIGHTS, DIRECTION_TO_DEVICE, 1 << 18));
        if (run.has[OLD_EVENT])
            runtime->record_event(thread, ON_WEIGHTS, &process->old);
        runtime->synchronize(thread, ON_WEIGHTS);
        end_region(thread);
    }
}

static void finish(struct process *process)
{
    for (enum stream_use use = 0; use < STREAM_USES; use++)
        if (process->streams[use].free_ns > process->now_ns)
            runtime->synchronize(&process->main, use);
    allocate(process, 0, 1 << 30, true);
    pop_range(&process->main);
    end_region(&process->main);
}

static void drain(bool is_last)
{
    int64_t until_ns = INT64_MAX;
    FOR_EACH_PROCESS (process) {
        thread_publish(&process->main);
        thread_publish(&process->backward);
        thread_publish(&process->loader);
        runtime->flush(process, is_last);
        until_ns = MIN_OF(until_ns, process->now_ns);
    }
    output_drain(until_ns);
}

void train(void)
{
    runtime = run.has[OPENCL] ? &opencl_runtime : &cuda_runtime;
    for (int layer = 0; layer < run.layers; layer++)
        snprintf(layer_names[layer], sizeof *layer_names, "layer %d", layer);
    for (int rank = 0; rank < run.process_count; rank++)
        process_start(&run.processes[rank], rank);
    if (run.has[MESSAGES] || run.has[COLLECTIVES])
        mpi_start();
    FOR_EACH_PROCESS (process)
        start(process);
    int tenth = 0;
    for (uint64_t step = 0; output_event_count() < run.events; step++) {
        for (; (uint64_t)tenth * run.events <= output_event_count() * 10; tenth++)
            have_mishaps(tenth);
        run_step(step);
        drain(false);
    }
    if (run.has[CUT_OFF])
        return;
    FOR_EACH_PROCESS (process)
        finish(process);
    drain(true);
}
