/* A stand-in for rocprofiler-sdk. It writes records as words at the places that AMD's headers give for the
 * version in STANDIN_VERSION, without the recorder's declarations, and delivers them newest first on another
 * thread. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "script.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,performance-no-int-to-ptr) */

#define CLOCK_AHEAD_NS UINT64_C(86400000000123) /* as after a suspend */
#define RECORDS_MAX 65536
#define CPU_AGENT 50
#define FIRST_GPU_AGENT 51
enum {
    CALL = 5,
    COPY = 10,
    DISPATCH = 11,
    CODE_OBJECT = 10,
    HIP_STREAM = 20,
    UNKNOWN = 60
};

struct header {
    uint32_t category, kind;
    uint64_t *payload;
};

struct old_callback {
    uint64_t words[7];
};

struct new_callback {
    uint64_t words[8];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct header *pending[RECORDS_MAX];
static size_t pending_count;
static uint64_t version, base_ns, dropped, last_context, buffer_context[64], callback_context[64];
static bool started[8], is_requested[64], configuring, finalized;
static void (*buffer_callback)(uint64_t, uint64_t, struct header **, size_t, void *, uint64_t);
static void (*callbacks[64])(void);
static int (*request_external)(uint64_t, uint64_t, int, int, uint64_t, uint64_t *, void *);
static void (*finalize_tool)(void *);
static char *call_names[256];
static pid_t owner;

static bool is_new(void)
{
    return version >= 700;
}
static uint32_t allocation_kind(void)
{
    return version >= 10000 ? 16 : version >= 600 ? 17 : 0;
}
static uint64_t now_ns(void)
{
    return raw_now_ns() + CLOCK_AHEAD_NS;
}

static void call_back(uint32_t kind, uint32_t operation, uint32_t phase, const uint64_t *payload)
{
    uint64_t identity = kind | (uint64_t)operation << 32, user_data;
    if (!callbacks[kind] || !started[callback_context[kind]])
        return;
    if (is_new())
        ((void (*)(struct new_callback, void *, void *))callbacks[kind])(
            (struct new_callback){{1, 1, 0, 0, 0, identity, phase, (uintptr_t)payload}}, &user_data, NULL);
    else
        ((void (*)(struct old_callback, void *, void *))callbacks[kind])(
            (struct old_callback){{1, 1, 0, 0, identity, phase, (uintptr_t)payload}}, &user_data, NULL);
}

static void emit(uint32_t kind, uint32_t operation, const char *line, const uint64_t *rest, size_t rest_words,
                 bool has_ancestor)
{
    if (kind != UNKNOWN && !started[buffer_context[kind]])
        return;
    uint64_t stream[] = {24, number_of(line, "stream"), 0}, external = 0;
    /* With hsa=1 the work was put on an HSA queue by another runtime than HIP. */
    bool has_stream = (kind == COPY || kind == DISPATCH) && !number_of(line, "hsa");
    if (has_stream)
        call_back(HIP_STREAM, 3, 1, stream);
    if (kind != UNKNOWN && is_requested[kind])
        request_external(0, 0, (int)kind, (int)operation, number_of(line, "id"), &external, NULL);
    if (has_stream)
        call_back(HIP_STREAM, 3, 2, stream);
    size_t head_words = 4 + (has_ancestor && is_new());
    struct header *header = malloc(sizeof *header);
    *header = (struct header){1, kind, calloc(head_words + rest_words, 8)};
    memcpy(header->payload,
           (uint64_t[]){8 * (head_words + rest_words), kind | (uint64_t)operation << 32, number_of(line, "id"),
                        external},
           32);
    memcpy(header->payload + head_words, rest, 8 * rest_words);
    pthread_mutex_lock(&lock);
    REQUIRE(pending_count < RECORDS_MAX);
    pending[RECORDS_MAX - ++pending_count] = header;
    pthread_mutex_unlock(&lock);
}

static void *deliver(void *unused)
{
    struct header **headers = pending + RECORDS_MAX - pending_count;
    buffer_callback(0, 0, headers, pending_count, NULL, dropped);
    for (; pending_count; free(headers[pending_count]))
        free(headers[--pending_count]->payload);
    dropped = 0;
    return NULL;
}

static void finalize(void)
{
    if (getpid() == owner)
        finalize_tool(NULL);
    finalized = true;
}

static void start(void)
{
    const char *pretended = getenv("STANDIN_VERSION"), *list = getenv("ROCP_TOOL_LIBRARIES");
    version = pretended ? strtoul(pretended, NULL, 10) : 10000;
    /* What follows the last colon is dropped. */
    for (const char *colon; list && (colon = strchr(list, ':')); list = colon + 1) {
        char *path = strndup(list, (size_t)(colon - list));
        void *tool = dlopen(path, RTLD_NOW), *client[3] = {0};
        REQUIRE(tool);
        free(path);
        void **result = ((void **(*)(uint32_t, const char *, uint32_t, void *))dlsym(
            tool, "rocprofiler_configure"))((uint32_t)version, "stand-in", 0, client);
        if (!result)
            continue;
        configuring = true;
        REQUIRE(((int (*)(void *, void *))result[1])(NULL, result[3]) == 0);
        configuring = false;
        finalize_tool = (void (*)(void *))result[2];
        owner = getpid();
        atexit(finalize);
    }
    base_ns = now_ns();
}

static void emit_kernel(const char *line, uint64_t start_ns, uint64_t end_ns)
{
    static uint64_t last_kernel;
    char name[8192];
    snprintf(name, sizeof name, "%s.kd", text_of(line, "name"));
    uint64_t symbol[] = {32, ++last_kernel, 1, (uintptr_t)name};
    call_back(CODE_OBJECT, 2, 1, symbol);
    uint64_t rest[19] = {1,
                         start_ns,
                         end_ns,
                         128,
                         FIRST_GPU_AGENT + number_of(line, "device"),
                         3,
                         last_kernel,
                         1,
                         (uint64_t)2048 << 32,
                         256 | (uint64_t)1 << 32,
                         1 | (uint64_t)16384 << 32,
                         2 | (uint64_t)1 << 32};
    emit(DISPATCH, 2, line, rest, 19, false);
    call_back(CODE_OBJECT, 2, 2, symbol);
    memset(name, 'x', sizeof name - 1);
}

void standin_command(const char *line)
{
    uint64_t now = now_ns(), start_ns = time_of(line, "start", base_ns, now),
             end_ns = time_of(line, "end", base_ns, now + 1);
    uint64_t gpu = FIRST_GPU_AGENT + number_of(line, "device"), kind = number_of(line, "kind"),
             bytes = number_of(line, "bytes");
    if (is_command(line, "init")) {
        start();
    } else if (is_command(line, "kernel")) {
        emit_kernel(line, start_ns, end_ns);
    } else if (is_command(line, "copy") || is_command(line, "peer")) {
        uint64_t to = kind == 2 ? CPU_AGENT : kind == 10 ? FIRST_GPU_AGENT + number_of(line, "target") : gpu;
        emit(COPY, 4, line, (uint64_t[]){1, start_ns, end_ns, to, kind == 1 ? CPU_AGENT : gpu, bytes, 0, 0},
             is_new() ? 8 : 6, false);
    } else if (is_command(line, "call")) {
        uint32_t operation = 0;
        while (call_names[operation] && strcmp(call_names[operation], text_of(line, "name")) != 0)
            operation++;
        call_names[operation] = call_names[operation] ? call_names[operation] : strdup(text_of(line, "name"));
        emit(CALL, operation, line,
             (uint64_t[]){start_ns, end_ns, number_or(line, "tid", (uint64_t)syscall(SYS_gettid))}, 3, true);
    } else if (is_command(line, "memory")) {
        emit(allocation_kind(), 1, line, (uint64_t[]){1, now, now + 1, gpu, 4096, bytes}, 6, true);
    } else if (is_command(line, "unknown")) {
        emit(UNKNOWN, 0, line, &now, 1, false);
    } else {
        REQUIRE(is_command(line, "dropped"));
        dropped = number_of(line, "count");
    }
}

int rocprofiler_create_context(uint64_t *context)
{
    REQUIRE(configuring);
    *context = ++last_context;
    return 0;
}
int rocprofiler_start_context(uint64_t context)
{
    REQUIRE(!finalized);
    started[context] = true;
    return 0;
}
int rocprofiler_stop_context(uint64_t context)
{
    REQUIRE(!finalized);
    started[context] = false;
    return 0;
}
int rocprofiler_get_timestamp(uint64_t *time)
{
    REQUIRE(!finalized);
    *time = now_ns();
    return 0;
}

int rocprofiler_create_buffer(uint64_t context, size_t size, size_t watermark, int policy,
                              __typeof__(buffer_callback) callback, void *data, uint64_t *buffer)
{
    REQUIRE(configuring && watermark <= size);
    buffer_callback = callback;
    *buffer = 99;
    return 0;
}

int rocprofiler_flush_buffer(uint64_t buffer)
{
    pthread_t thread;
    REQUIRE(buffer == 99 && !finalized);
    pthread_mutex_lock(&lock);
    if (pending_count && pthread_create(&thread, NULL, deliver, NULL) == 0)
        pthread_join(thread, NULL);
    pthread_mutex_unlock(&lock);
    return 0;
}

int rocprofiler_configure_buffer_tracing_service(uint64_t context, int kind, const int *operations,
                                                 size_t count, uint64_t buffer)
{
    REQUIRE(configuring &&
            (kind == CALL || kind == COPY || kind == DISPATCH || kind == (int)allocation_kind()));
    buffer_context[kind] = context;
    return 0;
}

int rocprofiler_configure_callback_tracing_service(uint64_t context, int kind, const int *operations,
                                                   size_t count, void (*callback)(void), void *data)
{
    REQUIRE(configuring && (kind == CODE_OBJECT || (kind == HIP_STREAM && is_new())));
    callback_context[kind] = context;
    callbacks[kind] = callback;
    return 0;
}

int rocprofiler_configure_external_correlation_id_request_service(uint64_t context, const int *kinds,
                                                                  size_t count,
                                                                  __typeof__(request_external) callback,
                                                                  void *data)
{
    REQUIRE(configuring);
    for (size_t i = 0; i < count; i++)
        is_requested[kinds[i]] = true;
    request_external = callback;
    return 0;
}

/* One CPU and two GPUs. */
int rocprofiler_query_available_agents(int agents_version, int (*callback)(int, const void **, size_t, void *),
                                       size_t size, void *data)
{
    uint64_t agents[3][37] = {0};
    REQUIRE(agents_version == 1 && size <= sizeof agents[0]);
    for (uint64_t i = 0; i < 3; i++) {
        agents[i][0] = sizeof agents[0];
        agents[i][1] = CPU_AGENT + i;
        agents[i][2] = i ? 2 : 1;
        agents[i][13] = (0x4e - 0x16 * (uint64_t)i) << 8 << 32; /* on buses 0x38 and 0x22 */
        agents[i][31] = (uintptr_t) "gfx942";
        agents[i][33] = (uintptr_t) "Stand-in GPU";
        agents[i][35] = i;
        agents[i][36] = i ? i - 1 : 0;
    }
    return callback(1, (const void *[]){agents[0], agents[1], agents[2]}, 3, data);
}

int rocprofiler_query_buffer_tracing_kind_name(int kind, const char **name, uint64_t *size)
{
    *name = kind == (int)allocation_kind() ? "MEMORY_ALLOCATION" : "ANOTHER_KIND";
    return kind > 20;
}

int rocprofiler_query_buffer_tracing_kind_operation_name(int kind, int operation, const char **name,
                                                         uint64_t *size)
{
    *name = call_names[operation];
    return 0;
}

/* NOLINTEND(misc-unused-parameters,performance-no-int-to-ptr) */
