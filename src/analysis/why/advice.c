/* The table of advice: a sentence for each cause, in the terms of the API that the program uses. This is the
 * one file above the importers that may hold a vendor's names. */
#include <assert.h>

#include "analysis/why/wording.h"

enum term {
    TERM_PINNED,
    TERM_ASYNCHRONOUS,
    TERM_STREAM,
    TERM_NEW_STREAM,
    TERM_EVENT_WAIT,
    TERM_GRAPH,
    TERM_POOL,
    TERM_COUNT,
};

/* A sentence names a term in braces. */
static const char *const term_names[TERM_COUNT] = {[TERM_PINNED] = "pinned",
                                                   [TERM_ASYNCHRONOUS] = "asynchronous",
                                                   [TERM_STREAM] = "stream",
                                                   [TERM_NEW_STREAM] = "new_stream",
                                                   [TERM_EVENT_WAIT] = "event_wait",
                                                   [TERM_GRAPH] = "graph",
                                                   [TERM_POOL] = "pool"};

/* An API with no row has the terms of API_UNKNOWN. */
static const char *const terms[API_COUNT][TERM_COUNT] = {
    [API_UNKNOWN] = {[TERM_PINNED] = "page-locked memory",
                     [TERM_ASYNCHRONOUS] = "an asynchronous copy",
                     [TERM_STREAM] = "queue",
                     [TERM_NEW_STREAM] = "a new queue",
                     [TERM_EVENT_WAIT] = "an event",
                     [TERM_GRAPH] = "larger batches",
                     [TERM_POOL] = "a pool"},
    [API_CUDA] = {[TERM_PINNED] = "cudaMallocHost or cudaHostRegister",
                  [TERM_ASYNCHRONOUS] = "cudaMemcpyAsync",
                  [TERM_STREAM] = "stream",
                  [TERM_NEW_STREAM] = "cudaStreamCreateWithFlags(cudaStreamNonBlocking)",
                  [TERM_EVENT_WAIT] = "cudaStreamWaitEvent",
                  [TERM_GRAPH] = "a CUDA graph",
                  [TERM_POOL] = "cudaMallocAsync"},
    [API_XLA] = {[TERM_GRAPH] = "one compiled function (jax.jit or tf.function)"},
    [API_HIP] = {[TERM_PINNED] = "hipHostMalloc or hipHostRegister",
                 [TERM_ASYNCHRONOUS] = "hipMemcpyAsync",
                 [TERM_STREAM] = "stream",
                 [TERM_NEW_STREAM] = "hipStreamCreateWithFlags(hipStreamNonBlocking)",
                 [TERM_EVENT_WAIT] = "hipStreamWaitEvent",
                 [TERM_GRAPH] = "a HIP graph",
                 [TERM_POOL] = "hipMallocAsync"},
    [API_OPENCL] = {[TERM_PINNED] = "a mapped CL_MEM_ALLOC_HOST_PTR buffer",
                    [TERM_ASYNCHRONOUS] = "reads and writes with blocking set to CL_FALSE",
                    [TERM_STREAM] = "queue",
                    [TERM_NEW_STREAM] = "clCreateCommandQueueWithProperties",
                    [TERM_EVENT_WAIT] = "an event wait list",
                    [TERM_GRAPH] = "more work in each clEnqueueNDRangeKernel",
                    [TERM_POOL] = "clCreateSubBuffer of one large buffer"},
    [API_VULKAN] = {[TERM_PINNED] = "a host-visible staging buffer",
                    [TERM_ASYNCHRONOUS] = "a command buffer and a fence for each piece",
                    [TERM_STREAM] = "queue",
                    [TERM_NEW_STREAM] = "a transfer queue",
                    [TERM_EVENT_WAIT] = "a semaphore",
                    [TERM_GRAPH] = "more command buffers in each vkQueueSubmit",
                    [TERM_POOL] = "parts of one vkAllocateMemory"},
    [API_OPENGL] = {[TERM_PINNED] = "a persistently mapped buffer (glBufferStorage)",
                    [TERM_ASYNCHRONOUS] = "a pixel buffer object",
                    [TERM_STREAM] = "context",
                    [TERM_NEW_STREAM] = "a shared context on another thread",
                    [TERM_EVENT_WAIT] = "glFenceSync and glWaitSync",
                    [TERM_GRAPH] = "instanced or indirect draws",
                    [TERM_POOL] = "textures and buffers that are made once"},
    [API_PYTORCH] = {[TERM_PINNED] = "pin_memory=True or Tensor.pin_memory()",
                     [TERM_ASYNCHRONOUS] = "to(device, non_blocking=True)",
                     [TERM_STREAM] = "stream",
                     [TERM_NEW_STREAM] = "torch.cuda.Stream()",
                     [TERM_EVENT_WAIT] = "Stream.wait_stream",
                     [TERM_GRAPH] = "torch.compile or torch.cuda.graph",
                     [TERM_POOL] = "fixed shapes, no empty_cache(), or expandable_segments:True"},
    [API_SYCL] = {[TERM_PINNED] = "sycl::malloc_host",
                  [TERM_ASYNCHRONOUS] = "queue::memcpy",
                  [TERM_STREAM] = "queue",
                  [TERM_NEW_STREAM] = "a second sycl::queue",
                  [TERM_EVENT_WAIT] = "handler::depends_on",
                  [TERM_GRAPH] = "a SYCL graph",
                  [TERM_POOL] = "parts of one sycl::malloc_device"},
};

static const char *const advice[CAUSE_COUNT] = {
    [CAUSE_HOST_SYNC] = "Queue the next work before waiting, and read results later or less often. Order "
                        "{stream}s with {event_wait} instead.",
    [CAUSE_LAUNCH_BOUND] = "Launch less often: fuse small kernels, or use {graph}.",
    [CAUSE_HOST_BUSY] = "Make that code faster, move it to another thread, or queue GPU work before it.",
    [CAUSE_HOST_BLOCKED] = "Wait on another thread, read ahead, or queue GPU work before waiting.",
    [CAUSE_ALLOCATION] = "Allocate once and reuse the memory, or use {pool}.",
    [CAUSE_DEPENDENCY] = "Give the GPU independent work on another {stream} while it waits.",
    [CAUSE_QUEUE_LATENCY] = "Run fewer and larger operations: fuse small kernels, or use {graph}.",
    [CAUSE_PACED] = "Nothing: faster frames would not be shown sooner.",
    [CAUSE_NOT_RECORDED] = "Nothing can be concluded about this time. The trace's notes say why it is missing.",
    [CAUSE_OTHER_PROCESS] =
        "Move that process to another GPU, shorten its jobs, or raise this one's GPU priority.",
    [CAUSE_UNKNOWN_IDLE] =
        "Record the host's calls as well: gpuline record does, and --system adds who else used the GPU.",
    [CAUSE_PAGEABLE] = "Use {pinned}, and copy with {asynchronous} on a {stream} of its own.",
    [CAUSE_SAME_STREAM] = "Copy on another {stream} ({new_stream}), one piece ahead of the kernels, and order "
                          "the two with {event_wait}.",
    [CAUSE_DEFAULT_STREAM] = "Give copies and kernels {stream}s of their own, from {new_stream}.",
    [CAUSE_SYNCHRONOUS_CALL] = "Use {asynchronous}, and wait only when all pieces are queued.",
    [CAUSE_EVENT_WAIT] =
        "Use two buffers, so that the next piece's copy need not wait for this piece's kernel.",
    [CAUSE_NOTHING_TO_OVERLAP] =
        "Split the work into pieces, and copy the next piece while kernels work on this one.",
    [CAUSE_UNKNOWN_COPY] = "Record the host's calls and the streams' flags as well: gpuline record does.",
    [CAUSE_THROTTLED] = "Check the GPU's power supply and its cooling.",
    [CAUSE_LATE_RANK] = "Find what slows that rank; until then, give the others work to do while they wait.",
    [CAUSE_EXPOSED_COMMUNICATION] =
        "Start exchanges earlier and compute while they run, or send less: fewer, larger or narrower messages.",
    [CAUSE_DEADLOCK] =
        "Break the circle: let one of these ranks send first, or post receives that do not block.",
    [CAUSE_THREAD_IMBALANCE] =
        "Share the work more evenly among the threads, with schedule(dynamic) for example.",
    [CAUSE_LOCK_CONTENTION] =
        "Do less while holding the lock, or let each thread work on its own copy and combine them at the end.",
};

#define XLA_PREFETCH                                                                                           \
    "Send the next batch to the device while this one runs (jax.device_put, or tf.data's prefetch_to_device)."

/* XLA chooses the streams, events and buffers itself, so its users have other means. */
static const char *const xla_advice[CAUSE_COUNT] = {
    [CAUSE_HOST_SYNC] =
        "Dispatch the next step before waiting, and read results on the host later or less often.",
    [CAUSE_ALLOCATION] = "Keep shapes fixed, and leave XLA's preallocation of memory on.",
    [CAUSE_DEPENDENCY] = "Compile independent work into the same function, so that XLA can run it meanwhile.",
    [CAUSE_PAGEABLE] = "Keep arrays on the device between steps. " XLA_PREFETCH,
    [CAUSE_SAME_STREAM] = "Keep arrays on the device between steps. " XLA_PREFETCH,
    [CAUSE_DEFAULT_STREAM] = XLA_PREFETCH,
    [CAUSE_SYNCHRONOUS_CALL] = "Read results on the host later or less often. " XLA_PREFETCH,
    [CAUSE_EVENT_WAIT] = XLA_PREFETCH,
    [CAUSE_NOTHING_TO_OVERLAP] = XLA_PREFETCH,
};

/* A second context seldom helps, as drivers run a program's contexts in turn. */
static const char *const opengl_advice[CAUSE_COUNT] = {
    [CAUSE_HOST_SYNC] = "Use results a frame or two later: read into {asynchronous}, and map it once its fence "
                        "has signalled. Do not overwrite a buffer that queued draws still use.",
    [CAUSE_PAGEABLE] = "Copy through {asynchronous} or {pinned}, so that the call need not wait.",
};

/* Copies that take this many times as long as the kernels cannot be hidden under them. */
#define COPYING_FACTOR 2

static const char *sentence_for_loader(struct slice name)
{
    if (slice_contains(name, "_SingleProcessDataLoaderIter"))
        return "The DataLoader runs in the training process: give it workers, with num_workers.";
    if (slice_contains(name, "_MultiProcessingDataLoaderIter"))
        return "The DataLoader's workers do not keep up: raise num_workers or prefetch_factor, or make each "
               "sample cheaper.";
    return "Load batches ahead, in other threads or processes.";
}

static bool is_mostly_copying(const struct explanation *explanation)
{
    double copying_ns = 0, kernels_ns = 0;
    for (size_t i = 0; i < explanation->devices.count; i++) {
        copying_ns += (double)explanation->devices.items[i].copying_ns;
        kernels_ns += (double)explanation->devices.items[i].kernels_ns;
    }
    return copying_ns > COPYING_FACTOR * kernels_ns;
}

static bool uses_graphs(const struct explanation *explanation)
{
    size_t of_graphs = 0, sampled = 0;
    for (size_t i = 0; i < explanation->devices.count; i++) {
        of_graphs += explanation->devices.items[i].graph_samples;
        sampled += explanation->devices.items[i].samples;
    }
    return of_graphs > sampled - sampled / 4;
}

static const char *sentence_for(struct trace_reader *reader, const struct finding *finding, enum api api,
                                bool has_graphs)
{
    const struct site_key *key = &finding->evidence->site.key;
    const struct lateness *lateness = &finding->evidence->lateness;
    if (key->detail == DETAIL_POWER)
        return "Raise the GPU's power limit if the card and its supply allow it, or use a smaller type, which "
               "draws less.";
    if (key->detail == DETAIL_HEAT)
        return "Cool the GPU better: check its fans, the air that reaches it, and its neighbours.";
    if (key->detail == DETAIL_TASKS)
        return "Threads ran out of tasks. Make more and smaller ones, make them sooner, or loosen what they "
               "depend on.";
    if (lateness->detail == DETAIL_IN_TURN)
        return "Each rank starts only when the one before has sent. Send first, or pass the work on in smaller "
               "pieces.";
    if (key->detail == DETAIL_OTHER_THREAD)
        return "Make that thread's work faster, or share it among more threads.";
    /* A Vulkan submit launches many operations too, but is no graph. */
    if (has_graphs && api != API_VULKAN &&
        (finding->cause == CAUSE_QUEUE_LATENCY || finding->cause == CAUSE_LAUNCH_BOUND))
        return "The work already comes in graphs. Fuse its small kernels, or put more of it in each graph.";
    if (finding->cause == CAUSE_THREAD_IMBALANCE)
        return advice[finding->cause];
    if (lateness->is_known && lateness->has_more_work)
        return "Give that rank's GPU less work, or find out whether it runs slower than the others.";
    /* A late rank needs what its own cause needs. */
    enum cause cause = lateness->is_known ? lateness->cause : finding->cause;
    enum detail detail = lateness->is_known ? lateness->detail : (enum detail)key->detail;
    if (detail == DETAIL_LOADER)
        return sentence_for_loader(reader_string(reader, lateness->is_known ? lateness->doing : key->region));
    if (lateness->is_known && cause == CAUSE_HOST_BUSY)
        return "Share that work among the ranks, make it faster, or let another thread do it.";
    if (cause == CAUSE_HOST_BLOCKED && detail == DETAIL_PREEMPTED)
        return "Give the thread a core of its own (taskset), or a higher priority.";
    if (cause == CAUSE_UNKNOWN_IDLE && detail == DETAIL_IN_QUEUE)
        return "The driver may have been compiling or paging, or another process had the GPU: gpuline record "
               "--system tells.";
    if (cause == CAUSE_UNKNOWN_IDLE && detail == DETAIL_EVENT)
        return "The work behind that event is not in the trace. It may be from before the trace began, or of "
               "another process.";
    if (detail == DETAIL_SLOW_LAUNCH)
        return "A launch this slow is loading or compiling its kernel. Run it once beforehand, or build it "
               "ahead of time.";
    if (detail == DETAIL_SLOW_SUBMIT)
        return "In a submit this slow, the driver or a layer has much to do, or the thread lost its core. Turn "
               "validation off, and submit less often or from a thread of its own.";
    if (detail == DETAIL_COMPILING)
        return "Compile while loading or on another thread, and keep the results in a cache between runs.";
    if (detail == DETAIL_PRESENTING)
        return "That time is the window system's. Check the swap interval or present mode, the compositor, and "
               "the window's size.";
    if (detail == DETAIL_ON_DEVICE)
        return "Work in place or on a view instead of copying, or let the next kernel read from the source.";
    if (detail == DETAIL_UNMATCHED)
        return "Compute while exchanges run, or send less. Give gpuline the other ranks' traces too: one may "
               "be late.";
    if (api == API_OPENGL && opengl_advice[cause])
        return opengl_advice[cause];
    return api == API_XLA && xla_advice[cause] ? xla_advice[cause] : advice[cause];
}

/* Whether it is about the program's own code, and has neither a function nor a region of that to name. */
static bool lacks_a_name(const struct finding *finding)
{
    const struct evidence *first = finding->evidence;
    if (first->code.function)
        return false;
    if (cause_is_lateness(finding->cause))
        return !first->lateness.has_more_work &&
               (!first->lateness.is_known ||
                (first->lateness.cause == CAUSE_HOST_BUSY && !first->lateness.doing));
    return finding->cause == CAUSE_HOST_BUSY && !first->site.key.call &&
           (!first->site.key.region || first->site.key.detail == DETAIL_IN_STEP);
}

const char *advice_for_kernels(const struct kernel_mix *mix)
{
    /* Vendors' libraries seldom get much nearer to a published peak than this. */
    const double near_peak = 0.5;
    if (mix->verdict != MIX_MATRIX)
        return mix->has_operators
                   ? "fuse them, with torch.compile for example. gpuline ops lists them."
                   : "fuse them, so that data is read once. gpuline ops --by category has the shares.";
    bool is_of_memory;
    double share = kernel_mix_share_of_peak(mix, &is_of_memory);
    if (isnan(share) && mix->matrix.flops.amount > 0)
        return "a narrower type or less work would speed them up. gpuline ops --by shape has their rates.";
    if (isnan(share))
        return "a narrower type or less work would speed them up. With shapes in the trace, gpuline ops --by "
               "shape "
               "has their rates.";
    if (is_of_memory)
        return "they wait for memory, so use larger batches or narrower weights.";
    return share < near_peak ? "gpuline ops --by shape shows which shapes fall short."
                             : "little is left but a narrower type or less work.";
}

void advise(struct buffer *out, struct trace_reader *reader, const struct explanation *explanation,
            const struct finding *finding)
{
    enum api api = explanation->api;
    assert(finding->cause < CAUSE_COUNT && api < API_COUNT);
    if (cause_is_of_copying(finding->cause) && finding->evidence->site.key.detail != DETAIL_ON_DEVICE &&
        is_mostly_copying(explanation))
        buffer_put_string(
            out,
            "The copies take far longer than the kernels, which can hide little of them. So copy less: keep "
            "data on the GPU, or use a smaller type. To hide the rest: ");
    for (struct slice rest = slice_of(sentence_for(reader, finding, api, uses_graphs(explanation)));
         rest.size;) {
        buffer_put_slice(out, slice_split(&rest, '{'));
        if (rest.size == 0)
            break;
        int term = name_index(term_names, TERM_COUNT, slice_split(&rest, '}'));
        assert(term >= 0);
        buffer_put_string(out, terms[api][term] ? terms[api][term] : terms[API_UNKNOWN][term]);
    }
    if (lacks_a_name(finding) && !query_has_tracks(reader, TRACK_SAMPLES))
        buffer_put_string(out, " To learn which function that is, record with --stacks.");
}
