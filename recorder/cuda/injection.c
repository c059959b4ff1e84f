#include "cuda/cuda.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/capture.h"
#include "core/poller.h"
#include "stacks/stacks.h"

#define FLUSH_INTERVAL_MS 40
#define WAITS_VARIABLE "GPULINE_CUDA_WAITS"

struct stream_table cuda_streams = STREAM_TABLE("cuda");

static _Atomic pid_t recording_pid;
static _Atomic bool work_enabled, migrations_configured;
static _Atomic bool stopped; /* CUPTI has failed, or is another's now */
static bool was_paused;      /* by the launcher, when the timer last looked */
static void flush(bool last);
static struct poller poller = {.poll = flush, .interval_ms = FLUSH_INTERVAL_MS};

bool cuda_is_recording(void)
{
    return recording_pid == getpid();
}

static uint64_t cupti_now(void)
{
    uint64_t time = 0;
    /* Another profiler may change the clock as soon as we have stopped. */
    return !stopped && cupti.GetTimestamp(&time) == CUPTI_OK && !stopped ? time : 0;
}

static void enable(int kind)
{
    int status = cupti.ActivityEnable(kind);
    if (status != CUPTI_OK)
        recorder_note("cuda-kind-refused", 1, "CUPTI will not give activity of kind %d: %s", kind,
                      cuda_status_text(status));
}

/* On 12.8 and 12.9 these records make CUPTI time every event on the GPU, which ties streams to each other. */
static void enable_waits(void)
{
    const char *asked = getenv(WAITS_VARIABLE);
    if (cupti_version >= CUPTI_WITH_SYNC_IDS && cupti_version < CUPTI_WITH_UNTIMED_EVENTS &&
        !(asked && strcmp(asked, "1") == 0)) {
        recorder_note("cuda-waits-off", 1,
                      "waits for events are not recorded, because on CUDA 12.8 and 12.9 that can change how "
                      "streams overlap; " WAITS_VARIABLE "=1 records them");
        return;
    }
    enable(ACTIVITY_SYNC);
    enable(ACTIVITY_EVENT);
}

static void enable_migrations_when_ready(void)
{
    static _Atomic bool done;
    if (work_enabled && migrations_configured && !atomic_exchange(&done, true))
        cupti.ActivityEnable(ACTIVITY_UNIFIED_MEMORY);
}

/* It waits for the first window of capture, so that the program runs at full speed until then. */
static void enable_work(void)
{
    static const int kinds[] = {ACTIVITY_RUNTIME, ACTIVITY_DRIVER, ACTIVITY_INTERNAL_LAUNCH,
                                ACTIVITY_KERNEL,  ACTIVITY_COPY,   ACTIVITY_PEER_COPY,
                                ACTIVITY_MEMSET,  ACTIVITY_MEMORY, ACTIVITY_OVERHEAD};
    static _Atomic bool begun;
    if (atomic_exchange(&begun, true))
        return;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        enable(kinds[i]);
    enable_waits();
    cuda_mute_queries();
    work_enabled = true;
    enable_migrations_when_ready();
}

/* Any thread may call this. */
static void follow_capture(void)
{
    if (!cuda_is_recording() || stopped)
        return;
    int saved_errno = errno;
    bool is_on = capture_is_on();
    cuda_mark_capture(is_on, cuda_streams.clock.read ? cupti_now() : clock_now_ns());
    if (is_on)
        enable_work();
    errno = saved_errno;
}

/* This has to wait until the driver is up. Many systems refuse it, which is not worth a note. */
static void configure_migrations(void)
{
    static _Atomic bool tried;
    struct cupti_migration_config counters[] = {{SCOPE_ALL_DEVICES, MIGRATED_TO_DEVICE, 0, 1},
                                                {SCOPE_ALL_DEVICES, MIGRATED_TO_HOST, 0, 1},
                                                {SCOPE_ALL_DEVICES, MIGRATED_TO_PEER, 0, 1}};
    if (!cupti.ActivityConfigureUnifiedMemoryCounter || atomic_exchange(&tried, true))
        return;
    int status = cupti.ActivityConfigureUnifiedMemoryCounter(counters, COUNT_OF(counters));
    recorder_property("unified memory", "%s", status == CUPTI_OK ? "recorded" : cuda_status_text(status));
    migrations_configured = status == CUPTI_OK;
    enable_migrations_when_ready();
}

enum reaction {
    DRIVER_IS_UP,
    TAKE_CONTEXT,
    START_CAPTURE,
    STOP_CAPTURE,
    FLUSH_FINISHED,
    FLUSH_EVERYTHING,
    WITNESS,
    NOTE_FAILURE,
    NOTE_WARNING
};

/* A forced flush gives up on work that is still running, so it is only for calls that end a whole device's. */
static const struct {
    int domain;
    uint32_t function;
    enum reaction reaction;
} watched[] = {
    {DOMAIN_RESOURCE, RESOURCE_INIT_FINISHED, DRIVER_IS_UP},
    {DOMAIN_RESOURCE, RESOURCE_CONTEXT_CREATED, TAKE_CONTEXT},
    {DOMAIN_RUNTIME, RUNTIME_PROFILER_START, START_CAPTURE},
    {DOMAIN_DRIVER, DRIVER_PROFILER_START, START_CAPTURE},
    {DOMAIN_RUNTIME, RUNTIME_PROFILER_STOP, STOP_CAPTURE},
    {DOMAIN_DRIVER, DRIVER_PROFILER_STOP, STOP_CAPTURE},
    {DOMAIN_DRIVER, DRIVER_CONTEXT_DESTROY, FLUSH_FINISHED},
    {DOMAIN_DRIVER, DRIVER_CONTEXT_RELEASE, FLUSH_FINISHED},
    {DOMAIN_RUNTIME, RUNTIME_DEVICE_RESET, FLUSH_EVERYTHING},
    {DOMAIN_DRIVER, DRIVER_CONTEXT_RESET, FLUSH_EVERYTHING},
    {DOMAIN_RUNTIME, RUNTIME_DEVICE_SYNCHRONIZE, WITNESS},
    {DOMAIN_RUNTIME, RUNTIME_STREAM_SYNCHRONIZE, WITNESS},
    {DOMAIN_STATE, STATE_FATAL_ERROR, NOTE_FAILURE},
    {DOMAIN_STATE, STATE_ERROR, NOTE_WARNING},
    {DOMAIN_STATE, STATE_WARNING, NOTE_WARNING},
};

static void note_state(const struct cupti_state *state, bool is_fatal)
{
    const char *details = state->message ? state->message : "it gave no details";
    if (is_fatal)
        recorder_note("cuda-stopped", !atomic_exchange(&stopped, true),
                      "CUPTI failed and stopped, so the program's later CUDA work is missing: %s: %.500s",
                      cuda_status_text(state->status), details);
    else
        recorder_note("cuda-warning", 1, "CUPTI warns: %s: %.500s", cuda_status_text(state->status), details);
}

static void react(enum reaction reaction, bool is_call, const void *data)
{
    bool is_leaving = is_call && *(const int *)data != SITE_ENTER;
    if (is_leaving && reaction != WITNESS)
        return;
    switch (reaction) {
    case DRIVER_IS_UP: configure_migrations(); break;
    case TAKE_CONTEXT:
        cuda_take_new_context(((const struct cupti_resource *)data)->context);
        configure_migrations();
        break;
    case START_CAPTURE:
    case STOP_CAPTURE: capture_set_by_profiler(reaction == START_CAPTURE); break;
    case FLUSH_FINISHED: cupti.ActivityFlushAll(FLUSH_COMPLETE); break;
    case FLUSH_EVERYTHING: cupti.ActivityFlushAll(FLUSH_FORCED); break;
    case WITNESS:
        if (work_enabled)
            cuda_witness_call(!is_leaving);
        break;
    case NOTE_FAILURE:
    case NOTE_WARNING: note_state(data, reaction == NOTE_FAILURE); break;
    }
}

static void on_callback(void *context, int domain, uint32_t function, const void *data)
{
    (void)context;
    if (!data || !cuda_is_recording())
        return;
    int saved_errno = errno;
    const struct cupti_call_site *call = domain == DOMAIN_RUNTIME || domain == DOMAIN_DRIVER ? data : NULL;
    if (stacks_are_on && call && call->site == SITE_ENTER)
        stacks_keep_for(call->correlation);
    if (call)
        cuda_follow_wait(domain, function, call);
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        enum reaction reaction = watched[i].reaction;
        /* The other sources still follow capture once this one has stopped. */
        bool is_due = !stopped || reaction == START_CAPTURE || reaction == STOP_CAPTURE;
        if (is_due && watched[i].domain == domain && watched[i].function == function)
            react(reaction, call != NULL, data);
    }
    errno = saved_errno;
}

/* Only the launcher's pauses are followed here. A thread that opens a range has to switch CUPTI on itself, or
 * it could go on to launch while this thread was still at it. */
static void follow_launcher(void)
{
    bool is_paused = recorder_pool->paused;
    if (is_paused != was_paused)
        follow_capture();
    was_paused = is_paused;
}

static void flush(bool last)
{
    if (!stopped && last) {
        cuda_flush_and_check_witness();
    } else if (!stopped) {
        follow_launcher();
        foreign_clock_sample(&cuda_streams.clock);
        cupti.ActivityFlushAll(FLUSH_COMPLETE);
    }
    cuda_release_held(last || stopped);
}

void cuda_give_way(void)
{
    if (!cuda_is_recording() || stopped)
        return;
    cupti.ActivityFlushAll(FLUSH_FORCED);
    recorder_note(
        "cuda-stopped", !atomic_exchange(&stopped, true),
        "a profiler in the program, such as torch.profiler, took CUPTI from gpuline, so the CUDA work "
        "from then on is missing; run one at a time");
}

/* cuptiFinalize is never called: it races with the program's other threads. */
static void flush_at_exit(void)
{
    poller_stop(&poller);
}

static void choose_clock(void)
{
    bool loses_times = cupti_version >= CUPTI_WITH_CLOCK_FAULT && cupti_version < CUPTI_WITH_CLOCK_MENDED;
    if (loses_times || !cupti.ActivityRegisterTimestampCallback ||
        cupti.ActivityRegisterTimestampCallback(clock_now_ns) != CUPTI_OK)
        cuda_streams.clock.read = cupti_now;
    foreign_clock_sample(&cuda_streams.clock);
}

static void start(void)
{
    void *subscriber = cuda_load_and_subscribe(on_callback);
    if (!subscriber)
        return;
    cupti.SetThreadIdType(THREAD_IDS_FROM_SYSTEM);
    choose_clock();
    int status = cupti.ActivityRegisterCallbacks(cuda_buffer_request, cuda_buffer_complete);
    if (status != CUPTI_OK) {
        recorder_note("cuda-unavailable", 1, "CUDA work is not recorded: CUPTI refused with %s (%d)",
                      cuda_status_text(status), status);
        return;
    }
    recording_pid = getpid();
    /* A CUPTI before 12.3 refuses the state domain. */
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        cupti.EnableCallback(1, subscriber, watched[i].domain, watched[i].function);
    cuda_watch_for_stacks(subscriber);
    cuda_watch_waits(subscriber);
    enable(ACTIVITY_DEVICE);
    enable(ACTIVITY_CONTEXT);
    enable(ACTIVITY_STREAM);
    was_paused = recorder_pool->paused;
    cuda_mark_capture(capture_is_on(), 0);
    capture_on_change(SOURCE_CUDA, follow_capture);
    follow_capture();
    cuda_watch_rivals();
    atexit(flush_at_exit);
    poller_start(&poller);
}

/* The driver calls this as it starts, in each process that has CUDA_INJECTION64_PATH. */
EXPORTED int InitializeInjection(void);

int InitializeInjection(void)
{
    static _Atomic bool called;
    int saved_errno = errno;
    if (!atomic_exchange(&called, true) && recorder_attach(SOURCE_CUDA))
        start();
    errno = saved_errno;
    return 1;
}
