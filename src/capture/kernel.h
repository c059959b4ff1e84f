/* Records the kernel's events in a tracefs instance of its own, so that other tracers are not disturbed. */
#pragma once
#include <stdint.h>

#include "base/error.h"

#define TRACEFS_PATH "/sys/kernel/tracing"
#define TRACEFS_MOUNT_FIX "have root run: mount -t tracefs tracefs " TRACEFS_PATH
#define TRACEFS_PERMISSION_FIX                                                                                 \
    "run it as root, or have root run: mount -o remount,mode=755 " TRACEFS_PATH                                \
    " && chown $USER " TRACEFS_PATH "/instances"

struct kernel_options {
    int log_fd;
    const char *extra_events; /* "SYSTEM" or "SYSTEM:EVENT", joined by commas; or NULL */
    uint64_t buffer_bytes;    /* for all cores together */
    int64_t window_ns;        /* if not 0, only this much before each snapshot is kept */
};

struct kernel_capture;

/* It starts paused. NULL on failure, with nothing left behind. */
struct kernel_capture *kernel_capture_open(const struct kernel_options *options, struct error *error);

void kernel_capture_pause(struct kernel_capture *capture, bool paused);

/* Call it often: it saves what the kernel holds when that is due. `snapshot_ns` is 0 unless one is wanted. */
void kernel_capture_pass(struct kernel_capture *capture, uint64_t snapshot_ns);

/* Saves the rest, removes the instance, and gives the errno of the first write that failed, or 0. */
int kernel_capture_close(struct kernel_capture *capture, uint64_t snapshot_ns);
