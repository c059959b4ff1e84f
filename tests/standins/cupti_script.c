/* Makes CUPTI's records from the lines of a script. With `late=1` work finishes only when the clock reaches its
 * end, and `thread=N` says whose buffer a record goes to. Each device has one context, numbered one higher. */
#include "cupti_standin.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEVICES_MAX 16

static uint64_t base_ns;
static _Atomic uint64_t last_kernel_end_ns, held_until_ns;

uint64_t standin_elapsed_ns(void)
{
    return standin_now_ns() - base_ns;
}

/* Like CUPTI, keeps one string for each name. */
static const char *kept(const char *name)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char *names[4096];
    if (!name)
        return NULL;
    size_t i = 0;
    pthread_mutex_lock(&lock);
    while (names[i] && strcmp(names[i], name) != 0)
        i++;
    names[i] = names[i] ? names[i] : strdup(name);
    pthread_mutex_unlock(&lock);
    return names[i];
}

#define FIELD(key) ((uint32_t)number_of(line, key))
#define TIMES .start = time_of(line, "start", base_ns, now), .end = time_of(line, "end", base_ns, now + 1)
#define PLACE                                                                                                  \
    .deviceId = FIELD("device"), .contextId = FIELD("device") + 1, .streamId = FIELD("stream"),                \
    .correlationId = FIELD("id")
#define GRAPH .graphId = FIELD("graph"), .graphNodeId = FIELD("node")
#define COPY                                                                                                   \
    .bytes = number_of(line, "bytes"), .copyKind = FIELD("kind"), .srcKind = FIELD("from"),                    \
    .dstKind = FIELD("to"), .flags = 1

static struct route route_of(const char *line, enum side side)
{
    return (struct route){.side = side,
                          .thread = (uint32_t)number_or(line, "thread", (uint64_t)syscall(SYS_gettid))};
}

static void emit(const char *line, enum side side, const void *record)
{
    struct route route = route_of(line, side);
    if (FIELD("late") && !is_command(line, "migration"))
        route.late_times = offsetof(real_kernel, start); /* copies and memsets have theirs there too */
    standin_emit(route, record);
}

static real_kernel kernel_of(const char *line, uint64_t now)
{
    return (real_kernel){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                         TIMES,
                         PLACE,
                         GRAPH,
                         .name = kept(text_of(line, "name")),
                         .gridX = (int32_t)number_or(line, "grid", 64),
                         .gridY = 2,
                         .gridZ = 1,
                         .blockX = 256,
                         .blockY = 1,
                         .blockZ = 3,
                         .registersPerThread = 40,
                         .staticSharedMemory = 1024,
                         .dynamicSharedMemory = 512};
}

/* On 12.8 and 12.9, either of these kinds makes CUPTI time each event, which holds up other streams. */
static bool times_events(void)
{
    return standin_version() >= 26 && standin_version() < 130000 &&
           (standin_is_enabled(CUPTI_ACTIVITY_KIND_CUDA_EVENT) ||
            standin_is_enabled(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION));
}

static void emit_kernel(const char *line, uint64_t now)
{
    static _Atomic unsigned count;
    real_kernel kernel = kernel_of(line, now);
    if (kernel.start && kernel.start < held_until_ns) {
        kernel.end += held_until_ns - kernel.start;
        kernel.start = held_until_ns;
    }
    last_kernel_end_ns = kernel.end;
    /* From 12.6 Update 2 until 13.1, a timestamp callback can leave a kernel with no times. */
    if (standin_has_timestamp_callback() && standin_version() >= 24 && standin_version() < 130100 &&
        ++count % 2 == 0)
        kernel.start = kernel.end = 0;
    emit(line, DEVICE_SIDE, &kernel);
}

static bool emit_device_work(const char *line, uint64_t now)
{
    if (is_command(line, "kernel")) {
        emit_kernel(line, now);
    } else if (is_command(line, "copy")) {
        emit(line, DEVICE_SIDE, &(real_copy){.kind = CUPTI_ACTIVITY_KIND_MEMCPY, TIMES, PLACE, GRAPH, COPY});
    } else if (is_command(line, "peer")) {
        emit(line, DEVICE_SIDE,
             &(CUpti_ActivityMemcpyPtoP4){.kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
                                          TIMES,
                                          PLACE,
                                          GRAPH,
                                          COPY,
                                          .srcDeviceId = FIELD("device"),
                                          .dstDeviceId = FIELD("target")});
    } else if (is_command(line, "memset")) {
        emit(line, DEVICE_SIDE,
             &(CUpti_ActivityMemset4){.kind = CUPTI_ACTIVITY_KIND_MEMSET,
                                      TIMES,
                                      PLACE,
                                      GRAPH,
                                      .value = 0xffffffff,
                                      .bytes = number_of(line, "bytes"),
                                      .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE});
    } else if (is_command(line, "migration")) {
        bool to_host = FIELD("kind") == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
        emit(line, DEVICE_SIDE,
             &(real_migration){.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
                               TIMES,
                               .counterKind = FIELD("kind"),
                               .value = number_of(line, "bytes"),
                               .srcId = to_host ? FIELD("device") : UINT32_MAX,
                               .dstId = to_host ? UINT32_MAX : FIELD("device")});
    } else {
        return false;
    }
    return true;
}

static CUpti_ActivityAPI call_of(const char *line, uint64_t now)
{
    return (CUpti_ActivityAPI){.kind = FIELD("internal") ? CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API
                                       : FIELD("driver") ? CUPTI_ACTIVITY_KIND_DRIVER
                                                         : CUPTI_ACTIVITY_KIND_RUNTIME,
                               TIMES,
                               .cbid = FIELD("internal") ? 0 : standin_function(kept(text_of(line, "name"))),
                               .threadId = standin_has_system_thread_ids()
                                               ? (uint32_t)number_or(line, "tid", (uint64_t)syscall(SYS_gettid))
                                               : 0xdead,
                               .correlationId = FIELD("id"),
                               .returnValue = FIELD("error")};
}

#if CUPTI_API_VERSION >= 26
#define SYNC_ID .cudaEventSyncId = FIELD("use"),
#else
#define SYNC_ID
#endif

static bool emit_host_work(const char *line, uint64_t now)
{
    if (is_command(line, "call")) {
        CUpti_ActivityAPI call = call_of(line, now);
        emit(line, HOST_SIDE, &call);
    } else if (is_command(line, "event")) {
        held_until_ns = times_events() ? last_kernel_end_ns : 0;
        emit(line, HOST_SIDE,
             &(real_event){.kind = CUPTI_ACTIVITY_KIND_CUDA_EVENT,
                           SYNC_ID.correlationId = FIELD("id"),
                           .contextId = FIELD("device") + 1,
                           .streamId = FIELD("stream"),
                           .eventId = FIELD("event")});
    } else if (is_command(line, "sync")) {
        emit(line, DEVICE_SIDE,
             &(real_sync){.kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                          TIMES,
                          SYNC_ID.type = FIELD("type"),
                          .correlationId = FIELD("id"),
                          .contextId = FIELD("device") + 1,
                          .streamId = (uint32_t)number_or(line, "stream", UINT32_MAX),
                          .cudaEventId = (uint32_t)number_or(line, "event", UINT32_MAX)});
    } else if (is_command(line, "memory")) {
        emit(line, HOST_SIDE,
             &(real_memory){.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
                            .memoryOperationType = FIELD("type"),
                            .memoryKind = FIELD("to"),
                            .correlationId = FIELD("id"),
                            .bytes = number_of(line, "bytes"),
                            .timestamp = now,
                            .address = 4096});
    } else if (is_command(line, "overhead")) {
        emit(line, HOST_SIDE,
             &(real_overhead){.kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
                              TIMES,
                              .overheadKind = FIELD("type"),
                              .objectKind = CUPTI_ACTIVITY_OBJECT_THREAD,
                              .objectId.pt.threadId = (uint32_t)getpid()});
    } else {
        return false;
    }
    return true;
}

static void emit_device(const char *line)
{
    emit(line, HOST_SIDE,
         &(real_device){.kind = CUPTI_ACTIVITY_KIND_DEVICE,
                        .id = FIELD("device"),
                        .name = kept(text_of(line, "name")),
                        .uuid.bytes = {1, (char)number_or(line, "uuid", FIELD("device"))},
                        .isCudaVisible = !FIELD("hidden"),
                        .isMigEnabled = FIELD("mig") != 0,
                        .migUuid.bytes = {(char)FIELD("mig")}});
    if (FIELD("hidden"))
        return;
    emit(line, HOST_SIDE,
         &(real_context){.kind = CUPTI_ACTIVITY_KIND_CONTEXT,
                         .contextId = FIELD("device") + 1,
                         .deviceId = FIELD("device"),
                         .nullStreamId = 7});
}

static struct {
    uint32_t launched, count;
    real_kernel kernel;
    CUpti_ActivityAPI call;
    const char *names[64];
} flooding;

static void fill_with_launches(uint8_t *bytes, size_t size, size_t *used)
{
    real_kernel kernel = flooding.kernel;
    CUpti_ActivityAPI call = flooding.call;
    for (*used = 0; flooding.launched < flooding.count && *used + sizeof call + sizeof kernel <= size;) {
        uint32_t i = call.correlationId = kernel.correlationId = ++flooding.launched;
        call.start = base_ns + UINT64_C(6000) * i + (i * 2654435761U >> 23);
        call.end = call.start + 3000 + i % 499;
        kernel.start = call.end + 1500;
        kernel.end = kernel.start + 2000 + i % 977;
        kernel.streamId = 13 + i % 4;
        kernel.name = flooding.names[i % 64];
        memcpy(bytes + *used, &call, sizeof call);
        memcpy(bytes + *used + sizeof call, &kernel, sizeof kernel);
        *used += sizeof call + sizeof kernel;
    }
}

/* Launches and their kernels, as fast as they can be taken. Prints the nanoseconds that it took. */
static void flood(uint32_t records)
{
    flooding.launched = 0;
    flooding.count = records / 2;
    flooding.kernel = kernel_of("kernel", 0);
    flooding.call = call_of("call name=cudaLaunchKernel_v7000", 0);
    for (int i = 0; i < 64; i++) {
        char name[128];
        snprintf(
            name, sizeof name,
            "_ZN2at6native29vectorized_elementwise_kernelILi%dENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_",
            i);
        flooding.names[i] = kept(name);
    }
    uint64_t start_ns = raw_now_ns();
    standin_flood(fill_with_launches);
    printf("%llu\n", (unsigned long long)(raw_now_ns() - start_ns));
}

static void create_context(uint32_t device)
{
    static _Atomic bool created[DEVICES_MAX];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    CUpti_ResourceData data = {.context = (CUcontext)(uintptr_t)(device + 1)};
    if (!atomic_exchange(&created[device], true))
        standin_notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &data);
}

/* The callbacks around a function of the runtime, and its record if the line names it. With `hangs=1` it does
 * not return. */
static void enter(const char *line, uint64_t now)
{
    standin_notify(CUPTI_CB_DOMAIN_RUNTIME_API, FIELD("function"),
                   &(CUpti_CallbackData){.callbackSite = CUPTI_API_ENTER, .correlationId = FIELD("id")});
    if (FIELD("hangs"))
        return;
    if (text_of(line, "name")) {
        CUpti_ActivityAPI call = call_of(line, now);
        emit(line, HOST_SIDE, &call);
    }
    standin_notify(CUPTI_CB_DOMAIN_RUNTIME_API, FIELD("function"),
                   &(CUpti_CallbackData){.callbackSite = CUPTI_API_EXIT});
}

static void work_during_exit(void)
{
    standin_command("call id=900 name=cudaFree_v3020");
    standin_command("sync id=900 type=4");
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

void standin_command(const char *line)
{
    if (is_command(line, "init")) {
        standin_start_driver();
        base_ns = standin_now_ns();
        return;
    }
    if (base_ns)
        create_context(FIELD("device"));
    uint64_t now = standin_now_ns();
    if (is_command(line, "device"))
        emit_device(line);
    else if (is_command(line, "stream"))
        emit(line, HOST_SIDE,
             &(CUpti_ActivityStream){CUPTI_ACTIVITY_KIND_STREAM, FIELD("device") + 1, FIELD("stream"),
                                     FIELD("priority"), FIELD("flag"), 0});
    else if (is_command(line, "unknown"))
        emit(line, HOST_SIDE, (uint32_t[sizeof(real_kernel)]){UNKNOWN_KIND});
    else if (is_command(line, "dropped"))
        standin_drop(FIELD("count"));
    else if (is_command(line, "fatal"))
        standin_fail();
    else if (is_command(line, "await-flush"))
        standin_await_flush();
    else if (is_command(line, "requests"))
        printf("%zu\n", standin_requests());
    else if (is_command(line, "enter"))
        enter(line, now);
    else if (is_command(line, "work-during-exit"))
        atexit(work_during_exit);
    else if (is_command(line, "flood"))
        flood(FIELD("count"));
    else
        REQUIRE(emit_device_work(line, now) || emit_host_work(line, now));
}
