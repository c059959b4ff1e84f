#include "capture/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <tracefs.h>
#include <unistd.h>

#include "base/decimal.h"
#include "base/file.h"
#include "core/pool.h"
#include "core/system.h"
#include "import/ftrace/events.h"
#include "import/ftrace/ftrace.h"
#include "import/ftrace/system_log.h"

#define INSTANCE_PREFIX "gpuline-"
#define PASS_INTERVAL_NS 100000000
#define BATCH_BYTES MIB
#define CORE_BUFFER_MIN_BYTES MIB
/* The kernel's first pid namespace always has this number. */
#define FIRST_PID_NAMESPACE "pid:[4026531836]"

struct core_pipe {
    uint16_t cpu;
    int fd;
};

struct kernel_capture {
    struct kernel_options options;
    struct tracefs_instance *instance;
    ARRAY(struct core_pipe) pipes;
    size_t page_bytes, core_bytes;
    uint64_t passed_ns;
    bool paused;
    int write_failure;
    struct buffer batch;
};

static void write_bytes(struct kernel_capture *capture, const void *data, size_t size)
{
    if (!capture->write_failure && !file_write_all(capture->options.log_fd, data, size))
        capture->write_failure = errno;
}

static void write_entry(struct kernel_capture *capture, enum system_entry_type type, uint16_t cpu,
                        struct slice contents)
{
    write_bytes(capture, &(struct system_entry){type, cpu, (uint32_t)contents.size},
                sizeof(struct system_entry));
    write_bytes(capture, contents.data, contents.size);
}

/* `instance` is NULL for the top folder. */
static void copy_file(struct kernel_capture *capture, enum system_entry_type type,
                      struct tracefs_instance *instance, const char *path)
{
    char *text = tracefs_instance_file_read(instance, path, NULL);
    if (text)
        write_entry(capture, type, 0, slice_of(text));
    free(text);
}

/* The kernel refuses to remove one whose files are open, which guards those of other pid namespaces. */
static void remove_abandoned(const char *folder)
{
    char **names = tracefs_instances("^" INSTANCE_PREFIX "[0-9]*$");
    for (char **name = names; name && *name; name++) {
        pid_t owner = leading_number(slice_of(*name + strlen(INSTANCE_PREFIX)));
        char *path = xprintf("%s/instances/%s", folder, *name);
        if (owner > 0 && (owner == getpid() || (kill(owner, 0) != 0 && errno == ESRCH)))
            rmdir(path);
        free(path);
    }
    tracefs_list_free(names);
}

static bool create_instance(struct kernel_capture *capture, struct error *error)
{
    tracefs_set_loglevel(TEP_LOG_NONE);
    const char *folder = tracefs_tracing_dir();
    if (!folder)
        return error_set(error, ERROR_INPUT,
                         "--system needs tracefs, which is not mounted; " TRACEFS_MOUNT_FIX);
    remove_abandoned(folder);
    char *name = xprintf(INSTANCE_PREFIX "%d", (int)getpid());
    errno = 0;
    capture->instance = tracefs_instance_create(name);
    int cause = errno;
    free(name);
    if (capture->instance && tracefs_trace_off(capture->instance) == 0)
        return true;
    return error_set(
        error, ERROR_INPUT,
        "--system cannot make a trace buffer in %s/instances: %s. To fix it: " TRACEFS_PERMISSION_FIX, folder,
        strerror(cause && !capture->instance ? cause : EACCES));
}

static bool configure(struct kernel_capture *capture, struct error *error)
{
    struct tracefs_instance *instance = capture->instance;
    long cores = MIN_OF(MAX_OF(sysconf(_SC_NPROCESSORS_CONF), 1), CPUS_MAX);
    capture->core_bytes = MAX_OF(capture->options.buffer_bytes / (uint64_t)cores, CORE_BUFFER_MIN_BYTES);
    if (tracefs_instance_file_write(instance, "trace_clock", "mono_raw") < 0)
        return error_set(error, ERROR_INPUT,
                         "--system needs the trace clock mono_raw, which this kernel lacks");
    if (tracefs_instance_set_buffer_size(instance, capture->core_bytes / KIB, -1) < 0)
        return error_set(error, ERROR_INPUT,
                         "the kernel has no room for %zu MiB of events a core; lower --buffer",
                         capture->core_bytes / MIB);
    /* Older kernels lack these. */
    tracefs_instance_file_write(instance, "options/record-tgid", "1");
    tracefs_instance_file_write(instance, "options/copy_trace_marker", "1");
    for (long cpu = 0; cpu < cores; cpu++) {
        char *path = xprintf("per_cpu/cpu%ld/trace_pipe_raw", cpu);
        int fd = tracefs_instance_file_open(instance, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        free(path);
        if (fd >= 0)
            *ARRAY_PUSH(capture->pipes) = (struct core_pipe){(uint16_t)cpu, fd};
    }
    return capture->pipes.count ||
           error_set(error, ERROR_INPUT, "--system cannot read the kernel's buffers: %s", strerror(errno));
}

static void write_header(struct kernel_capture *capture)
{
    struct system_log_header header = {.version = SYSTEM_LOG_VERSION,
                                       .page_bytes = (uint32_t)capture->page_bytes,
                                       .epoch_offset_ns = system_epoch_offset_ns()};
    memcpy(header.magic, SYSTEM_LOG_MAGIC, sizeof header.magic);
    write_bytes(capture, &header, sizeof header);
    char host[SYSTEM_NAME_BYTES], clock[SYSTEM_NAME_BYTES], pid_space[sizeof FIRST_PID_NAMESPACE] = "";
    system_name_host(host, clock);
    buffer_printf(&capture->batch, "%s\n%s", host, clock);
    write_entry(capture, SYSTEM_HOST, 0, buffer_slice(&capture->batch));
    if (readlink("/proc/self/ns/pid", pid_space, sizeof pid_space - 1) < 0 ||
        strcmp(pid_space, FIRST_PID_NAMESPACE) == 0)
        write_entry(capture, SYSTEM_SAME_PIDS, 0, NO_SLICE);
    else
        write_entry(
            capture, SYSTEM_NOTE, 0,
            slice_of("other-pids\ngpuline ran in a container with pids of its own, so the kernel's jobs are "
                     "not linked to the program's calls; share the host's pids (docker run --pid=host)"));
    copy_file(capture, SYSTEM_PAGE_HEADER, capture->instance, "events/header_page");
    copy_file(capture, SYSTEM_FORMAT, capture->instance, "events/ftrace/print/format");
}

static bool enable(struct kernel_capture *capture, const char *system, const char *event)
{
    char *path = xprintf("events/%s/%s/enable", system, event);
    bool enabled = tracefs_instance_file_write(capture->instance, path, "1") >= 0;
    string_replace(&path, xprintf("events/%s/%s/format", system, event));
    if (enabled)
        copy_file(capture, SYSTEM_FORMAT, capture->instance, path);
    free(path);
    return enabled;
}

/* All of the system's events, or the one named. */
static bool enable_extra(struct kernel_capture *capture, const char *folder, struct slice wanted)
{
    char *system = slice_dup(slice_split(&wanted, ':'));
    char **events = tracefs_system_events(folder, system);
    bool any = false;
    for (char **event = events; event && *event; event++)
        if (wanted.size == 0 || slice_is(wanted, *event))
            any |= enable(capture, system, *event);
    tracefs_list_free(events);
    free(system);
    return any;
}

static bool enable_events(struct kernel_capture *capture, struct error *error)
{
    static const char *const systems[] = {"sched",         "task",   "power",     "dma_fence", "drm",
                                          "gpu_scheduler", "amdgpu", "i915",      "xe",        "drm_msm_gpu",
                                          "kgsl",          "v3d",    "virtio_gpu"};
    const size_t first_of_jobs = 5;
    char *folder = tracefs_instance_get_dir(capture->instance);
    bool has_jobs = false;
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        char **events = tracefs_system_events(folder, systems[i]);
        /* sched_wakeup repeats sched_waking, from the woken thread's core. */
        for (char **event = events; event && *event; event++)
            if (ftrace_understands(*event) && strcmp(*event, "sched_wakeup") != 0)
                has_jobs |= enable(capture, systems[i], *event) && i >= first_of_jobs;
        tracefs_list_free(events);
    }
    for (struct slice rest = slice_of(capture->options.extra_events ? capture->options.extra_events : "");
         rest.size;) {
        struct slice wanted = slice_split(&rest, ',');
        if (!enable_extra(capture, folder, wanted))
            error_set(error, ERROR_USAGE,
                      "--events: this kernel has no \"%.*s\"; " TRACEFS_PATH
                      "/available_events lists what it has",
                      SLICE_ARGS(wanted));
    }
    tracefs_put_tracing_file(folder);
    if (!has_jobs)
        write_entry(capture, SYSTEM_NOTE, 0,
                    slice_of("no-job-events\nthis kernel has no events for GPU jobs (NVIDIA's own driver "
                             "reports none), so only the CPUs and the display are recorded"));
    return !error_is_set(error);
}

static void release(struct kernel_capture *capture)
{
    for (size_t i = 0; i < capture->pipes.count; i++)
        close(capture->pipes.items[i].fd);
    if (capture->instance)
        tracefs_instance_destroy(capture->instance);
    tracefs_instance_free(capture->instance);
    free(capture->pipes.items);
    buffer_free(&capture->batch);
    free(capture);
}

struct kernel_capture *kernel_capture_open(const struct kernel_options *options, struct error *error)
{
    struct kernel_capture *capture = xcalloc(1, sizeof *capture);
    *capture = (struct kernel_capture){*options, .page_bytes = (size_t)sysconf(_SC_PAGESIZE), .paused = true};
    if (create_instance(capture, error) && configure(capture, error)) {
        write_header(capture);
        if (enable_events(capture, error))
            return capture;
    }
    release(capture);
    return NULL;
}

void kernel_capture_pause(struct kernel_capture *capture, bool paused)
{
    if (paused != capture->paused)
        (paused ? tracefs_trace_off : tracefs_trace_on)(capture->instance);
    capture->paused = paused;
}

/* Saving makes events of its own, so it stops after as much as the buffer holds. */
static void save_core(struct kernel_capture *capture, struct core_pipe pipe)
{
    struct buffer *batch = &capture->batch;
    ssize_t got = 1;
    for (size_t saved = 0; got > 0 && saved <= capture->core_bytes + BATCH_BYTES; saved += batch->size) {
        for (batch->size = 0; batch->size < BATCH_BYTES; batch->size += capture->page_bytes) {
            char *page = memset(buffer_reserve(batch, capture->page_bytes), 0, capture->page_bytes);
            got = read(pipe.fd, page, capture->page_bytes);
            if (got <= 0)
                break;
        }
        if (batch->size)
            write_entry(capture, SYSTEM_PAGES, pipe.cpu, buffer_slice(batch));
    }
}

static void save_threads(struct kernel_capture *capture)
{
    copy_file(capture, SYSTEM_NAMES, NULL, "saved_cmdlines");
    copy_file(capture, SYSTEM_GROUPS, NULL, "saved_tgids");
}

void kernel_capture_pass(struct kernel_capture *capture, uint64_t snapshot_ns)
{
    uint64_t now_ns = clock_now_ns();
    if (!snapshot_ns && (capture->options.window_ns || now_ns - capture->passed_ns < PASS_INTERVAL_NS))
        return;
    capture->passed_ns = now_ns;
    int64_t from_ns = (int64_t)snapshot_ns - capture->options.window_ns;
    if (capture->options.window_ns)
        write_entry(capture, SYSTEM_WINDOW, 0, (struct slice){(const char *)&from_ns, sizeof from_ns});
    for (size_t i = 0; i < capture->pipes.count; i++)
        save_core(capture, capture->pipes.items[i]);
    if (snapshot_ns)
        save_threads(capture);
}

int kernel_capture_close(struct kernel_capture *capture, uint64_t snapshot_ns)
{
    kernel_capture_pause(capture, true);
    kernel_capture_pass(capture, snapshot_ns ? snapshot_ns : clock_now_ns());
    write_entry(capture, SYSTEM_FINISHED, 0, NO_SLICE);
    int failure = capture->write_failure;
    release(capture);
    return failure;
}
