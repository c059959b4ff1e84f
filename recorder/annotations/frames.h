/* Frames: the time from one boundary to the next, on whichever threads those fall. */
#pragma once
#include <stdatomic.h>
#include <stdint.h>

/* All zeros is before the first frame. */
struct frame_clock {
    _Atomic uint64_t start_ns, count;
};

/* `category` is a string id that says where the boundaries come from, or 0. */
void frames_advance(struct frame_clock *frames, uint32_t category);
