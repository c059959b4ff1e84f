/* A frame ends at each present. Where the driver has VK_GOOGLE_display_timing, it says some presents later when
 * the image was shown, so frames are held back until then. */
#pragma once
#include <pthread.h>

#include "annotations/frames.h"
#include "vulkan/functions.h"

#define HELD_FRAMES_MAX 16

struct device;

enum display_timing {
    TIMING_NONE,
    TIMING_OURS,     /* we number the presents, and ask */
    TIMING_PROGRAMS, /* each answer is given once, so we only overhear those that the program gets */
};

struct held_frame {
    struct frame frame;
    VkSwapchainKHR swapchain;
    uint32_t present_id;
    uint64_t shown_ns;
};

struct presents {
    struct frame_clock frames;
    enum display_timing timing;
    _Atomic uint32_t last_id;

    pthread_mutex_t lock;
    size_t held_count;
    struct held_frame held[HELD_FRAMES_MAX]; /* the oldest first */
};

/* Writes the frames that have been held too long, or all. */
void presents_flush(struct device *device, bool all);
