/* The late frames of a series in brief: the longest few, and how many were late for each reason. */
#pragma once
#include "analysis/frames/frames.h"

/* The late frames with one cause, culprit and pass or call. */
struct frame_blame {
    uint64_t count;
    struct frame longest;
};

struct late_frames {
    ARRAY(struct frame) longest;      /* the longest first */
    ARRAY(struct frame_blame) blames; /* the commonest first */
};

/* One pass over the series, which keeps at most twice `top_count` frames. */
struct late_frames late_frames_find(struct trace_reader *reader, const struct frame_report *report,
                                    const struct frame_series *series, size_t top_count);
void late_frames_free(struct late_frames *late);
