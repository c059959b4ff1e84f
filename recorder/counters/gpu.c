#include "counters/gpu.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "core/system.h"

static struct gpu_counter *counter_named(struct gpu *gpu, const char *name)
{
    for (size_t i = 0; i < gpu->counter_count; i++)
        if (strncmp(gpu->counters[i].name, name, GPU_NAME_BYTES - 1) == 0)
            return &gpu->counters[i];
    if (gpu->counter_count == GPU_COUNTERS_MAX) {
        recorder_note("gpu-counters-lost", gpu->records, "%s has more counters than are kept", gpu->address);
        return NULL;
    }
    struct gpu_counter *counter = &gpu->counters[gpu->counter_count++];
    snprintf(counter->name, sizeof counter->name, "%s", name);
    return counter;
}

static void report_at(struct gpu *gpu, const char *name, const char *unit, double value, uint64_t ticks)
{
    struct gpu_counter *counter = counter_named(gpu, name);
    if (!counter || !gpu->records)
        return;
    if (!counter->id) {
        char text[4 * GPU_TEXT_BYTES];
        uint32_t id = recorder_new_id();
        snprintf(text, sizeof text, "%s\n%s\n%s\n%s\n%s", gpu->address, gpu->uuid, gpu->model, counter->name,
                 unit);
        if (!recorder_define(RECORD_GPU_COUNTER, id, 0, text, strlen(text)))
            return;
        counter->id = id;
    }
    struct counter_record record = {{RECORD_COUNTER, sizeof record / 8, counter->id}, ticks, value};
    recorder_write(&record, sizeof record);
}

void gpu_report(struct gpu *gpu, const char *name, const char *unit, double value)
{
    report_at(gpu, name, unit, value, recorder_ticks());
}

/* A total that falls has wrapped or was reset, and nothing tells at what value, so that sample is left out. */
void gpu_report_rate(struct gpu *gpu, const char *name, const char *unit, uint64_t total, double scale)
{
    struct gpu_counter *counter = counter_named(gpu, name);
    uint64_t now_ns = clock_now_ns();
    if (!counter)
        return;
    if (counter->total_ns && total >= counter->total)
        gpu_report(gpu, name, unit,
                   (double)(total - counter->total) * scale * 1e9 / (double)(now_ns - counter->total_ns));
    counter->total = total;
    counter->total_ns = now_ns;
}

void gpu_report_throttling(struct gpu *gpu, unsigned reasons)
{
    static const char *const names[THROTTLE_REASON_COUNT] = THROTTLE_COUNTER_NAMES;
    uint64_t ticks = recorder_ticks();
    for (int reason = 0; reason < THROTTLE_REASON_COUNT; reason++)
        report_at(gpu, names[reason], "", reasons >> reason & 1, ticks);
}

long file_read_small(char *bytes, size_t capacity, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, path_format);
    vsnprintf(path, sizeof path, path_format, args);
    va_end(args);
    int fd = system_open(path, O_RDONLY);
    long size = fd < 0 ? -1 : read(fd, bytes, capacity - 1);
    system_close(fd);
    bytes[size < 0 ? 0 : size] = '\0';
    return size;
}
