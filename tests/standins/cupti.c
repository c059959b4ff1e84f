/* A stand-in for CUPTI and for the driver's part in loading a tool. It writes the real structs of the headers
 * that it is built with, and is as awkward as the headers and the release notes allow:
 *
 * - Device records come before their calls, and buffers complete on other threads.
 * - One unfinished operation holds its whole buffer back, full or not. A forced flush gives it with no times.
 * - From 13.0 each thread has its own buffer.
 * - Disabling a kind can block or deadlock, so here it is a breach of contract.
 * - After a fatal error there are no more records, and only a callback says so.
 * - Whoever registers buffer callbacks last gets every buffer. */
#include "cupti_standin.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#define FUNCTIONS_MAX 1024
#define OWN_CLOCK_AHEAD_NS UINT64_C(1700000000000000000)
#define FIRST_WITH_THREAD_BUFFERS 130000

struct buffer {
    uint8_t *bytes;
    size_t size, used;
    uint32_t filler; /* the thread or the side that adds to it */
    bool is_full;
    uint64_t **late_times, finish_ns;
    size_t late_count;
    struct buffer *next;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct buffer *buffers; /* the newest first */
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_CallbackFunc subscriber_callback;
static _Atomic CUpti_TimestampCallbackFunc timestamp_callback;
static _Atomic bool enabled[256], any_enabled, has_rival;
static bool system_thread_ids, driver_is_up, migrations_configured, buffers_come_zeroed, has_failed;
static bool watched[CUPTI_CB_DOMAIN_SIZE][FUNCTIONS_MAX], muted[FUNCTIONS_MAX];
static _Atomic size_t dropped, flushes, requests;

/* The two domains share this table. */
static const char *_Atomic function_names[FUNCTIONS_MAX] = {
    [CUPTI_RUNTIME_TRACE_CBID_cudaEventSynchronize_v3020] = "cudaEventSynchronize_v3020",
    [CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020] = "cudaGetDevice_v3020",
    [CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent] = "cuCtxGetCurrent",
    [CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000] = "cudaLaunchKernel_v7000",
    [719] = "cuKernelGetName"};

uint32_t standin_version(void)
{
    const char *pretended = getenv("STANDIN_VERSION");
    return pretended ? (uint32_t)strtoul(pretended, NULL, 10) : CUPTI_API_VERSION;
}

/* Its own clock is the time of day, which STANDIN_DRIFT_PPM makes run fast, as NTP can. */
uint64_t standin_now_ns(void)
{
    static _Atomic uint64_t first_ns;
    CUpti_TimestampCallbackFunc callback = timestamp_callback;
    if (callback)
        return callback();
    const char *drift = getenv("STANDIN_DRIFT_PPM");
    uint64_t now = raw_now_ns();
    first_ns = first_ns ? first_ns : now;
    return now + OWN_CLOCK_AHEAD_NS + (drift ? (now - first_ns) * strtoul(drift, NULL, 10) / 1000000 : 0);
}

size_t standin_size_of(uint32_t kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return sizeof(real_kernel);
    case CUPTI_ACTIVITY_KIND_MEMCPY: return sizeof(real_copy);
    case CUPTI_ACTIVITY_KIND_MEMCPY2: return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET: return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API:
    case CUPTI_ACTIVITY_KIND_DRIVER: return sizeof(CUpti_ActivityAPI);
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: return sizeof(real_sync);
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT: return sizeof(real_event);
    case CUPTI_ACTIVITY_KIND_OVERHEAD: return sizeof(real_overhead);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: return sizeof(real_migration);
    case CUPTI_ACTIVITY_KIND_MEMORY2: return sizeof(real_memory);
    case CUPTI_ACTIVITY_KIND_CONTEXT: return sizeof(real_context);
    case CUPTI_ACTIVITY_KIND_STREAM: return sizeof(CUpti_ActivityStream);
    case CUPTI_ACTIVITY_KIND_DEVICE: return sizeof(real_device);
    default: return 32;
    }
}

static void *deliver(void *context)
{
    const struct buffer *buffer = context;
    complete(NULL, 0, buffer->bytes, buffer->size, buffer->used);
    return NULL;
}

static void deliver_on_another_thread(struct buffer *buffer)
{
    uint64_t now = standin_now_ns();
    for (size_t i = 0; i < buffer->late_count; i++)
        if (buffer->late_times[i][1] > now)
            buffer->late_times[i][0] = buffer->late_times[i][1] = 0;
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, deliver, buffer) == 0);
    pthread_join(thread, NULL);
    free(buffer->late_times);
    free(buffer);
}

enum wanted {
    FULL_AND_FINISHED,
    FINISHED,
    EVERY_BUFFER
};

static void deliver_all(enum wanted wanted)
{
    uint64_t now = standin_now_ns();
    for (struct buffer **link = &buffers; *link;) {
        struct buffer *buffer = *link;
        if (wanted == EVERY_BUFFER || (buffer->finish_ns <= now && (buffer->is_full || wanted == FINISHED))) {
            *link = buffer->next;
            deliver_on_another_thread(buffer);
        } else {
            link = &buffer->next;
        }
    }
}

static struct buffer *buffer_with_room(uint32_t filler, size_t size)
{
    struct buffer *buffer = buffers;
    while (buffer && (buffer->is_full || buffer->filler != filler))
        buffer = buffer->next;
    if (buffer && buffer->used + size <= buffer->size)
        return buffer;
    if (buffer) {
        buffer->is_full = true;
        deliver_all(FULL_AND_FINISHED);
    }
    size_t most_records;
    buffer = malloc(sizeof *buffer);
    *buffer = (struct buffer){.filler = filler, .next = buffers};
    requests++;
    request(&buffer->bytes, &buffer->size, &most_records);
    REQUIRE(buffer->bytes && (uintptr_t)buffer->bytes % 8 == 0 && buffer->size >= size && most_records == 0);
    REQUIRE(!buffers_come_zeroed || (buffer->bytes[0] == 0 && buffer->bytes[buffer->size - 1] == 0));
    return buffers = buffer;
}

void standin_emit(struct route route, const void *record)
{
    uint32_t kind = *(const uint32_t *)record;
    bool is_call = kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER;
    pthread_mutex_lock(&lock);
    if ((enabled[kind] || (kind == UNKNOWN_KIND && any_enabled)) &&
        !(is_call && muted[((const CUpti_ActivityAPI *)record)->cbid])) {
        size_t size = standin_size_of(kind);
        struct buffer *buffer =
            buffer_with_room(CUPTI_API_VERSION >= FIRST_WITH_THREAD_BUFFERS ? route.thread : route.side, size);
        uint8_t *place = memcpy(buffer->bytes + buffer->used, record, size);
        buffer->used += size;
        if (route.late_times) {
            uint64_t *times = (uint64_t *)(place + route.late_times);
            uint64_t **longer = reallocarray(buffer->late_times, buffer->late_count + 1, sizeof times);
            REQUIRE(longer);
            buffer->late_times = longer;
            buffer->late_times[buffer->late_count++] = times;
            buffer->finish_ns = times[1] > buffer->finish_ns ? times[1] : buffer->finish_ns;
        }
    }
    pthread_mutex_unlock(&lock);
}

void standin_flood(void (*fill)(uint8_t *bytes, size_t size, size_t *used))
{
    size_t most_records;
    for (struct buffer buffer = {.used = 1}; buffer.used; deliver(&buffer)) {
        requests++;
        request(&buffer.bytes, &buffer.size, &most_records);
        fill(buffer.bytes, buffer.size, &buffer.used);
    }
}

void standin_notify(CUpti_CallbackDomain domain, uint32_t function, const void *data)
{
    if (watched[domain][function])
        subscriber_callback(NULL, domain, function, data);
}

uint32_t standin_function(const char *name)
{
    uint32_t function = 1;
    pthread_mutex_lock(&lock);
    for (uint32_t known = 0; known < FUNCTIONS_MAX; known++)
        function = function_names[known] && strcmp(function_names[known], name) == 0 ? known : function;
    while (function_names[function] && strcmp(function_names[function], name) != 0)
        function++;
    function_names[function] = name;
    pthread_mutex_unlock(&lock);
    return function;
}

bool standin_has_system_thread_ids(void)
{
    return system_thread_ids;
}

bool standin_has_timestamp_callback(void)
{
    return timestamp_callback != NULL;
}

bool standin_is_enabled(CUpti_ActivityKind kind)
{
    return enabled[kind];
}

void standin_start_driver(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
    for (int i = 0; tool && i < 2; i++)
        REQUIRE(((int (*)(void))dlsym(tool, "InitializeInjection"))() == 1);
    driver_is_up = true;
    standin_notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, &(CUpti_ResourceData){0});
}

/* CUPTI finalises itself, and then tells the subscriber. Before 12.3 it had no way to. */
void standin_fail(void)
{
    pthread_mutex_lock(&lock);
    deliver_all(EVERY_BUFFER);
    for (size_t kind = 0; kind < sizeof enabled / sizeof *enabled; kind++)
        enabled[kind] = false;
    has_failed = true;
    pthread_mutex_unlock(&lock);
#if CUPTI_API_VERSION >= 21
    standin_notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR,
                   &(CUpti_StateData){.notification = {CUPTI_ERROR_UNKNOWN, "the device fell over"}});
#endif
}

void standin_drop(size_t count)
{
    dropped += count;
}

void standin_await_flush(void)
{
    for (size_t before = flushes; any_enabled && flushes < before + 2;)
        usleep(1000);
}

size_t standin_requests(void)
{
    return requests;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = standin_version();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : "CUPTI_ERROR_UNKNOWN";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *time)
{
    *time = standin_now_ns();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t function, const char **name)
{
    (void)domain;
    *name = function < FUNCTIONS_MAX ? function_names[function] : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

/* A stream's handle is its number. */
CUptiResult cuptiGetStreamId(CUcontext context, CUstream stream, uint32_t *id)
{
    (void)context;
    *id = (uint32_t)(uintptr_t)stream;
    return CUPTI_SUCCESS;
}

/* So is a context's. */
CUptiResult cuptiGetContextId(CUcontext context, uint32_t *id)
{
    *id = (uint32_t)(uintptr_t)context;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *id)
{
    *id = (uint32_t)(uintptr_t)context - 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *data)
{
    (void)data;
    if (subscriber_callback || getenv("STANDIN_IN_USE"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber_callback = callback;
    *subscriber = (CUpti_SubscriberHandle)&subscriber_callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                                CUpti_CallbackId function)
{
    REQUIRE(subscriber == (CUpti_SubscriberHandle)&subscriber_callback);
    if (domain >= CUPTI_CB_DOMAIN_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    watched[domain][function] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size, void *value)
{
    REQUIRE(attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER && *size == 1);
    buffers_come_zeroed = *(uint8_t *)value;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc callback)
{
    timestamp_callback = getenv("STANDIN_OWN_CLOCK") ? NULL : callback;
    return timestamp_callback ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_COMPATIBLE;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete)
{
    pthread_mutex_lock(&lock);
    has_rival = request != NULL;
    request = on_request;
    complete = on_complete;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *counters,
                                                       uint32_t count)
{
    migrations_configured = driver_is_up && count && counters[0].enable;
    return migrations_configured ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_INITIALIZED;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    REQUIRE(request && kind != CUPTI_ACTIVITY_KIND_KERNEL);
    REQUIRE(kind != CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER || migrations_configured);
    if (has_failed)
        return CUPTI_ERROR_NOT_INITIALIZED;
    if (kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER)
        memset(muted, 0, sizeof muted);
    enabled[kind] = any_enabled = true;
    return CUPTI_SUCCESS;
}

#if CUPTI_API_VERSION >= 23
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId function, uint8_t enable)
{
    pthread_mutex_lock(&lock);
    muted[function] = !enable;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId function, uint8_t enable)
{
    return cuptiActivityEnableRuntimeApi(function, enable);
}
#endif

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    REQUIRE(has_rival);
    enabled[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    pthread_mutex_lock(&lock);
    deliver_all(flag ? EVERY_BUFFER : FINISHED);
    flushes++;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_size, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + standin_size_of((*record)->kind) : buffer;
    if (next >= buffer + valid_size)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    *count = dropped;
    dropped -= *count;
    return CUPTI_SUCCESS;
}
