/* The helper of --gpu-counters: finds the GPUs, and reads each ten times a second.
 *
 * A read wakes a GPU that sleeps, and restarts the delay after which an idle one would fall asleep. So a
 * sleeping GPU is not read, and an idle one that the program does not use is read less often than that delay.
 */
#pragma GCC visibility push(default)
#include "core/counters_helper.h"
#pragma GCC visibility pop

#include <glob.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/capture.h"
#include "counters/gpu.h"

/* The folder that holds sys and proc, if it is not the root. */
#define ROOT_VARIABLE "GPULINE_SYSTEM_ROOT"
#define GPUS_MAX 128
#define READ_EVERY_NS (100 * NS_PER_MS)
#define FIND_CLIENTS_EVERY_MS 500
#define PAST_SLEEP_DELAY_MS 1000

static const struct gpu_driver drivers[] = {{"nvidia", nvml_read, false},
                                            {"amdgpu", sysfs_read_amdgpu, true},
                                            {"i915", sysfs_read_i915, true},
                                            {"xe", sysfs_read_xe, true}};

struct watch {
    struct gpu gpu;
    uint64_t rests_until_ns;
    bool has_slept;
    char line[2048]; /* what the launcher is told; empty for nothing */
    _Atomic bool has_line;
};

static struct watch watches[GPUS_MAX];
static _Atomic size_t watch_count;
static _Atomic bool has_all, has_told;
static uint32_t launcher;

static bool file_starts_with(const struct gpu *gpu, const char *file, const char *word)
{
    char text[32];
    return gpu->folder[0] && file_read_small(text, sizeof text, "%s/%s", gpu->folder, file) > 0 &&
           strncmp(text, word, strlen(word)) == 0;
}

static bool is_asleep(const struct gpu *gpu)
{
    return file_starts_with(gpu, "power/runtime_status", "suspend");
}

static uint64_t rest_ns(const struct gpu *gpu)
{
    char delay_ms[32];
    if (!gpu->clients || gpu->is_busy || !file_starts_with(gpu, "power/control", "auto") ||
        file_read_small(delay_ms, sizeof delay_ms, "%s/power/autosuspend_delay_ms", gpu->folder) <= 0 ||
        delay_ms[0] == '-')
        return 0;
    return (strtoull(delay_ms, NULL, 10) + PAST_SLEEP_DELAY_MS) * NS_PER_MS;
}

static void forget_totals(struct gpu *gpu)
{
    for (size_t i = 0; i < gpu->counter_count; i++)
        gpu->counters[i].total_ns = 0;
    if (gpu->clients)
        clients_forget(gpu->clients);
}

static enum gpu_state look_at(struct watch *watch)
{
    struct gpu *gpu = &watch->gpu;
    if (gpu->folder[0] && access(gpu->folder, F_OK) != 0) {
        snprintf(gpu->problem, sizeof gpu->problem, "its driver has let go of it");
        return GPU_FAILED;
    }
    bool sleeps = is_asleep(gpu);
    watch->has_slept |= sleeps;
    enum gpu_state state = GPU_READ;
    if (sleeps) {
        watch->rests_until_ns = 0;
        forget_totals(gpu);
    } else if (clock_now_ns() >= watch->rests_until_ns || clients_exist(gpu)) {
        state = gpu->driver->read(gpu);
        if (gpu->clients)
            clients_report(gpu);
        watch->rests_until_ns = clock_now_ns() + rest_ns(gpu);
    }
    if (watch->has_slept)
        gpu_report(gpu, "asleep", "", sleeps);
    return state;
}

static void describe(struct watch *watch, enum gpu_state state)
{
    const struct gpu *gpu = &watch->gpu;
    FILE *line = state == GPU_NOT_OURS ? NULL : fmemopen(watch->line, sizeof watch->line - 1, "w");
    if (line) {
        bool is_read = state == GPU_READ && gpu->counter_count;
        fprintf(line, "%c%s (%s): ", is_read ? COUNTERS_LINE_OF_GPU : COUNTERS_LINE_OF_PROBLEM, gpu->address,
                gpu->model);
        for (size_t i = 0; is_read && i < gpu->counter_count; i++)
            fprintf(line, "%s%s", i ? ", " : "", gpu->counters[i].name);
        if (!is_read)
            fputs(state == GPU_FAILED ? gpu->problem : "its driver gives no counters", line);
        fclose(line);
    }
    watch->has_line = true;
}

/* A GPU that is slow to answer gets as long again to itself. */
static void wait_for_next_reading(uint64_t began_ns)
{
    uint64_t took_ns = clock_now_ns() - began_ns;
    uint64_t wait_ns = took_ns < READ_EVERY_NS / 2 ? READ_EVERY_NS - took_ns : took_ns;
    poll(NULL, 0, (int)(wait_ns / NS_PER_MS));
}

static void *keep_reading(void *context)
{
    struct watch *watch = context;
    struct gpu *gpu = &watch->gpu;
    for (enum gpu_state state = GPU_READ; state == GPU_READ;) {
        uint64_t began_ns = clock_now_ns();
        /* Counters do not go by a capture range, which each process opens for itself. */
        gpu->records = launcher && !capture_is_paused();
        if (gpu->records || !watch->has_line)
            state = look_at(watch);
        if (!gpu->records)
            forget_totals(gpu);
        if (state == GPU_FAILED && launcher && (watch->has_line || has_told))
            recorder_note("gpu-counters-lost", 1, "the counters of %s (%s) stop early: %s", gpu->address,
                          gpu->model, gpu->problem);
        if (!watch->has_line)
            describe(watch, state);
        wait_for_next_reading(began_ns);
    }
    return NULL;
}

static void watch_gpu(const struct gpu_driver *driver, const char *address, const char *folder)
{
    if (watch_count == GPUS_MAX)
        return;
    struct watch *watch = &watches[watch_count];
    struct gpu *gpu = &watch->gpu;
    gpu->driver = driver;
    gpu->clients = driver->has_clients ? clients_new() : NULL;
    snprintf(gpu->address, sizeof gpu->address, "%s", address);
    snprintf(gpu->folder, sizeof gpu->folder, "%s", folder);
    snprintf(gpu->model, sizeof gpu->model, "%s", driver->name);
    watch_count++;
    if (pthread_create(&(pthread_t){0}, NULL, keep_reading, watch) != 0) {
        snprintf(gpu->problem, sizeof gpu->problem, "no thread could be started for it");
        describe(watch, GPU_FAILED);
    }
}

static void watch_unlisted(const char *address)
{
    watch_gpu(&drivers[0], address, "");
}

/* On a thread, since a library may hang while it lists them. */
static void *find_gpus(void *unused)
{
    bool has_nvidia = false;
    for (const struct gpu_driver *driver = drivers; driver < drivers + COUNT_OF(drivers); driver++) {
        char pattern[GPU_FOLDER_BYTES];
        glob_t found = {0};
        snprintf(pattern, sizeof pattern, "sys/bus/pci/drivers/%s/*:*:*.*", driver->name);
        glob(pattern, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            watch_gpu(driver, basename(found.gl_pathv[i]), found.gl_pathv[i]);
        has_nvidia |= driver->read == nvml_read && found.gl_pathc;
        globfree(&found);
    }
    if (!has_nvidia)
        nvml_list(watch_unlisted);
    has_all = true;
    return unused;
}

static bool all_have_answered(void)
{
    bool answered = has_all;
    for (size_t i = 0; i < watch_count; i++)
        answered &= watches[i].has_line;
    return answered;
}

static void tell_launcher(void)
{
    for (uint64_t start_ns = clock_now_ns();
         !all_have_answered() && clock_now_ns() - start_ns < COUNTERS_FIRST_LIMIT_MS * NS_PER_MS;)
        poll(NULL, 0, 1);
    has_told = true;
    for (const struct watch *watch = watches; watch < watches + watch_count; watch++) {
        if (!watch->has_line)
            printf("%c%s (%s): it is slow to answer, and has counters only once it does\n",
                   COUNTERS_LINE_OF_PROBLEM, watch->gpu.address, watch->gpu.driver->name);
        else if (watch->line[0])
            puts(watch->line);
    }
    if (!has_all)
        printf("%cNVML is slow to list its GPUs, which have counters only once it does\n",
               COUNTERS_LINE_OF_PROBLEM);
    puts("");
    fflush(stdout);
}

static bool any_has_clients(void)
{
    for (size_t i = 0; i < watch_count; i++)
        if (watches[i].gpu.clients)
            return true;
    return false;
}

int gpuline_entry_poll_counters(void)
{
    const char *of = getenv(COUNTERS_VARIABLE), *root = getenv(ROOT_VARIABLE);
    launcher = of ? (uint32_t)strtoul(of, NULL, 10) : 0;
    if ((launcher && !recorder_attach_to_launcher()) || chdir(root && *root ? root : "/") != 0 ||
        pthread_create(&(pthread_t){0}, NULL, find_gpus, NULL) != 0)
        return EXIT_FAILURE;
    tell_launcher();
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (launcher && poll(&input, 1, FIND_CLIENTS_EVERY_MS) == 0)
        if (!capture_is_paused() && any_has_clients())
            clients_find(launcher);
    /* A library's exit handlers would race with the threads that are in it. */
    _exit(EXIT_SUCCESS);
}
