#include "capture/kernel.h"

#include <stddef.h>

struct kernel_capture *kernel_capture_open(const struct kernel_options *options, struct error *error)
{
    (void)options;
    error_set(error, ERROR_INPUT,
              "--system needs libtracefs, and this gpuline was built without it; it can still read what "
              "trace-cmd records");
    return NULL;
}

void kernel_capture_pause(struct kernel_capture *capture, bool paused)
{
    (void)capture, (void)paused;
}

void kernel_capture_pass(struct kernel_capture *capture, uint64_t snapshot_ns)
{
    (void)capture, (void)snapshot_ns;
}

int kernel_capture_close(struct kernel_capture *capture, uint64_t snapshot_ns)
{
    (void)capture, (void)snapshot_ns;
    return 0;
}
