/* A training loop on the stand-in for CUPTI, which gets the records that a GPU would make. In each layer an
 * NVTX range holds three launches to each of four streams, and then one stream waits for another's event.
 * Usage: cuda_loop EVENTS PER_SECOND. Its last act is to print the time, in seconds of CLOCK_MONOTONIC. */
#include <nvtx3/nvToolsExt.h>
#include <stddef.h>
#include <unistd.h>

#include "cupti_standin.h"

#define STREAMS 4
#define FIRST_STREAM 13
#define LAUNCHES_IN_LAYER (3 * STREAMS)
/* The range, the launches and their kernels, the calls that record and await the event, and the wait. */
#define EVENTS_IN_LAYER (1 + 2 * LAUNCHES_IN_LAYER + 3)
#define LAYERS 32
#define KERNEL_NAMES 64
#define LAUNCH_LATENCY_NS 3000

static char kernel_names[KERNEL_NAMES][32], layer_names[LAYERS][16];
static uint32_t thread, correlation, launch_function, record_function, wait_function;
static uint64_t free_ns[STREAMS], clock_ahead_ns;

/* The stand-in's clock, which is slow to ask. */
static uint64_t now_ns(void)
{
    return raw_now_ns() + clock_ahead_ns;
}

static uint64_t later_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static CUpti_ActivityAPI call(uint32_t function)
{
    CUpti_ActivityAPI record = {.kind = CUPTI_ACTIVITY_KIND_RUNTIME,
                                .cbid = function,
                                .start = now_ns(),
                                .threadId = thread,
                                .correlationId = ++correlation};
    record.end = now_ns();
    standin_emit((struct route){.side = HOST_SIDE, .thread = thread}, &record);
    return record;
}

static void launch(uint32_t stream, uint64_t duration_ns)
{
    uint64_t start_ns = later_of(call(launch_function).end + LAUNCH_LATENCY_NS, free_ns[stream]);
    free_ns[stream] = start_ns + duration_ns + correlation * 2654435761U % (duration_ns / 8 + 1);
    standin_emit(
        (struct route){.side = DEVICE_SIDE, .thread = thread, .late_times = offsetof(real_kernel, start)},
        &(real_kernel){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                       .start = start_ns,
                       .end = free_ns[stream],
                       .contextId = 1,
                       .streamId = FIRST_STREAM + stream,
                       .correlationId = correlation,
                       .name = kernel_names[correlation % KERNEL_NAMES],
                       .gridX = 64,
                       .gridY = 1,
                       .gridZ = 1,
                       .blockX = 256,
                       .blockY = 1,
                       .blockZ = 1,
                       .registersPerThread = 40});
}

static void order_streams(uint32_t first, uint32_t then)
{
    uint32_t recorded = call(record_function).correlationId;
    real_event event = {.kind = CUPTI_ACTIVITY_KIND_CUDA_EVENT,
                        .correlationId = recorded,
                        .contextId = 1,
                        .streamId = FIRST_STREAM + first,
                        .eventId = 1 + first};
    CUpti_ActivityAPI waiting = call(wait_function);
    real_sync wait = {.kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                      .type = CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT,
                      .start = waiting.start,
                      .end = waiting.end,
                      .correlationId = waiting.correlationId,
                      .contextId = 1,
                      .streamId = FIRST_STREAM + then,
                      .cudaEventId = event.eventId};
#if CUPTI_API_VERSION >= 26
    event.cudaEventSyncId = wait.cudaEventSyncId = recorded;
#endif
    standin_emit((struct route){.side = HOST_SIDE, .thread = thread}, &event);
    standin_emit((struct route){.side = DEVICE_SIDE, .thread = thread}, &wait);
    free_ns[then] = later_of(free_ns[then], free_ns[first]);
}

static void wait_until(uint64_t time_ns)
{
    while (now_ns() < time_ns)
        continue;
}

/* Each stream is busy for about three quarters of the layer's time. */
static void run_layer(uint32_t layer, uint64_t period_ns)
{
    nvtxRangePushA(layer_names[layer]);
    for (uint32_t i = 0; i < LAUNCHES_IN_LAYER; i++)
        launch(i % STREAMS, period_ns / 4);
    order_streams(layer % STREAMS, (layer + 1) % STREAMS);
    nvtxRangePop();
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    uint64_t steps = strtoull(words[1], NULL, 10) / (1 + LAYERS * EVENTS_IN_LAYER);
    uint64_t period_ns = (uint64_t)(EVENTS_IN_LAYER * 1e9 / strtod(words[2], NULL));
    for (int i = 0; i < KERNEL_NAMES; i++)
        snprintf(kernel_names[i], sizeof *kernel_names, "kernel_%d", i);
    for (int i = 0; i < LAYERS; i++)
        snprintf(layer_names[i], sizeof *layer_names, "layer %d", i);
    standin_command("init");
    standin_command("device name=Stand-in GPU");
    clock_ahead_ns = standin_now_ns();
    clock_ahead_ns -= raw_now_ns();
    thread = (uint32_t)gettid();
    launch_function = standin_function("cudaLaunchKernel_v7000");
    record_function = standin_function("cudaEventRecord_v3020");
    wait_function = standin_function("cudaStreamWaitEvent_v3020");

    nvtxRangePushA("training");
    for (uint64_t step = 0, due_ns = now_ns(); step < steps; step++) {
        nvtxRangePushA("step");
        for (uint32_t layer = 0; layer < LAYERS; layer++, due_ns += period_ns) {
            wait_until(due_ns);
            run_layer(layer, period_ns);
        }
        nvtxRangePop();
    }
    for (uint32_t stream = 0; stream < STREAMS; stream++)
        wait_until(free_ns[stream]);
    nvtxRangePop();

    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%.6f\n", (double)now.tv_sec + (double)now.tv_nsec / 1e9);
    return 0;
}
