/* How the frame rate changed between two runs. Each run is judged by its series with the most frames. */
#pragma once
#include "analysis/compare/change.h"
#include "analysis/frames/frame_figures.h"

enum frame_figure {
    FIGURE_RATE,
    FIGURE_LOW_1,
    FIGURE_LOW_01,
    FIGURE_JITTER,
    FIGURE_HOST,
    FIGURE_GPU,
    FIGURE_COUNT,
};

struct frame_changes {
    bool is_known; /* both runs have frames */
    uint64_t frames[2], stutters[2];
    enum frame_limit limits[2];
    struct change changes[FIGURE_COUNT]; /* times of a frame; one that either run lacks has no name */
};

static inline bool figure_is_a_rate(enum frame_figure figure)
{
    return figure <= FIGURE_LOW_01;
}

bool frame_changes_compute(struct trace_reader *readers[2], const struct time_range ranges[2],
                           struct frame_changes *changes, struct error *error);
