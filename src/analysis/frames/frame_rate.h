/* The figures that players quote: the rate, its lows, and how evenly the frames came.
 *
 * All are of the time from one frame to the next, which is more than a frame's own length if the program rests
 * between frames. The 1% low is the rate over the slowest hundredth of the frames: 198 frames of 10 ms and two
 * of 30 and 50 ms give 96.2 fps, with a 1% low of 25. */
#pragma once
#include "base/sorter.h"

/* All zeros is none. */
struct frame_rate {
    uint64_t count; /* of times between frames */
    int64_t total_ns;
    double squares;
    int64_t changes_ns; /* the differences between neighbouring times, added up */
    uint64_t changes;

    /* From frame_rate_finish: */
    int64_t low_1_ns, low_01_ns; /* the mean of the slowest 1% and 0.1%; 0 with under 100 and 1000 frames */
    int64_t median_ns;
    uint64_t stutters; /* how many took over twice the median */
};

/* Gathers one rate. */
struct frame_rate_meter {
    struct frame_rate rate;
    struct sorter *quickest_first;
    int64_t last_ns; /* the time before, or 0 after a break */
};

struct frame_rate_meter frame_rate_start(size_t budget_bytes, struct error *failure);
void frame_rate_add(struct frame_rate_meter *meter, int64_t ns);

/* The next time does not follow the last. */
void frame_rate_break(struct frame_rate_meter *meter);
struct frame_rate frame_rate_finish(struct frame_rate_meter *meter);

/* Once the median is known. */
bool frame_is_stutter(const struct frame_rate *rate, int64_t ns);

/* NaN for 0, which stands for unknown. */
double frames_per_second(double frame_ns);
double frame_rate_mean_ns(const struct frame_rate *rate);

/* By how much a frame's time differs from the one before, in the mean; -1 with no two in a row. */
int64_t frame_rate_jitter_ns(const struct frame_rate *rate);
