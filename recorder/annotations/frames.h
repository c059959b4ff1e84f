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

/* The rest is that in steps, for a source that learns more about a frame after its end. */
struct draft;

struct frame {
    uint64_t start_ns, end_ns, number;
};

/* All zeros at the first boundary. */
struct frame frames_cut(struct frame_clock *frames);
void draft_frame(struct draft *draft, struct frame frame, uint32_t category);

/* Asks for a snapshot if frames are watched, and this one took too long. */
void frames_check_time(struct frame frame);
