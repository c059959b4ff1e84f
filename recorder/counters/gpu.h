/* One GPU of this machine, and the ways to read it. Each GPU has a thread, so a slow one delays no other.
 * Paths are relative to the root that holds sys and proc. */
#pragma once
#include <limits.h>

#include "core/recorder.h"
#include "model/gpu_counters.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define GPU_COUNTERS_MAX 48
#define GPU_NAME_BYTES 48
#define GPU_TEXT_BYTES 96
#define GPU_FOLDER_BYTES 256

struct gpu_counter {
    char name[GPU_NAME_BYTES];
    uint32_t id;              /* 0 until it has been recorded */
    uint64_t total, total_ns; /* the last reading of one that only grows, and its time */
};

enum gpu_state {
    GPU_READ,
    GPU_NOT_OURS, /* as when a container or a batch job was given only some GPUs */
    GPU_FAILED,   /* for good; `problem` says why */
};

struct gpu {
    const struct gpu_driver *driver;
    char address[GPU_NAME_BYTES]; /* "0000:03:00.0" */
    char uuid[33];                /* in hexadecimal; empty if unknown */
    char model[GPU_TEXT_BYTES];
    char folder[GPU_FOLDER_BYTES]; /* in sysfs; empty if it has none */
    char problem[2 * GPU_TEXT_BYTES];
    bool records; /* else what is read is only listed */
    bool is_busy; /* as the latest reading has it */
    struct gpu_counter counters[GPU_COUNTERS_MAX];
    size_t counter_count;
    void *nvml;                  /* its handle there */
    struct drm_clients *clients; /* NULL for a driver whose files tell nothing of them */
};

struct gpu_driver {
    const char *name; /* the kernel's */
    enum gpu_state (*read)(struct gpu *gpu);
    bool has_clients;
};

/* gpu.c. `unit` is empty for none. */
void gpu_report(struct gpu *gpu, const char *name, const char *unit, double value);

/* Reports how fast `total` grew since the last time, in each second, times `scale`. */
void gpu_report_rate(struct gpu *gpu, const char *name, const char *unit, uint64_t total, double scale);

/* `reasons` has bits by enum throttle_reason. */
void gpu_report_throttling(struct gpu *gpu, unsigned reasons);

/* The size of what was read, or -1. A zero follows it. */
long file_read_small(char *bytes, size_t capacity, const char *path_format, ...) FORMAT_AT(3);

/* nvml.c. */
enum gpu_state nvml_read(struct gpu *gpu);

/* For where sysfs does not list NVIDIA's GPUs, as under WSL: gives each one's address to `take`. */
void nvml_list(void (*take)(const char *address));

/* sysfs.c. */
enum gpu_state sysfs_read_amdgpu(struct gpu *gpu);
enum gpu_state sysfs_read_i915(struct gpu *gpu);
enum gpu_state sysfs_read_xe(struct gpu *gpu);

/* clients.c: what the descendants of `launcher` do with a GPU, by the DRM files that they have open. Only
 * clients_report touches the device. */
void clients_find(uint32_t launcher);
struct drm_clients *clients_new(void);
bool clients_exist(const struct gpu *gpu);
void clients_report(struct gpu *gpu);

/* After a time without readings: the next rates must not be averages over it. */
void clients_forget(struct drm_clients *clients);
