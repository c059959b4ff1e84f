/* Where one frame's time went. Each moment of it is put down to one cause. */
#pragma once
#include "query/scheduled.h"

/* Where several hold at once, the first of them counts. */
enum frame_cause {
    FRAME_PREEMPTED,
    FRAME_COMPILING,
    FRAME_ALLOCATING,
    FRAME_SWAPCHAIN,
    FRAME_OWN_CPU,
    FRAME_OWN_GPU,
    FRAME_OTHER_PROCESS,
    FRAME_FENCE,
    FRAME_ASLEEP,
    FRAME_UNKNOWN,      /* outside any wait, with nothing to tell work from sleep */
    FRAME_NOT_RECORDED, /* the frame reaches into a hole */
    FRAME_REPORTED,     /* the source judged the frame, and the culprit is its verdict */
    FRAME_CAUSE_COUNT,
};

/* The time of one cause that one culprit accounts for. */
struct frame_part {
    enum frame_cause cause;
    int64_t ns;
    uint32_t culprit;    /* a string id: who held the ring or the core; else 0 */
    int64_t culprit_pid; /* or UNKNOWN */
};

/* Calls that make what later frames use. All zeros is none. */
struct setup_calls {
    int64_t ns; /* in which any of them ran */
    uint64_t pipelines, shaders, programs, allocations, frees, swapchains;
    struct found_span longest;
};

enum name_sort {
    NAME_OF_CALL, /* on the frame's thread */
    NAME_OF_PASS,
    NAME_OF_LABEL,
    NAME_SORT_COUNT,
};

struct named_time {
    uint32_t name;
    enum name_sort sort;
    int64_t ns;
};

struct frame_division {
    int64_t ns[FRAME_CAUSE_COUNT];
    int64_t gpu_busy_ns; /* with the process's work, whatever its thread did meanwhile */
    ARRAY(struct frame_part) parts;
    ARRAY(struct named_time) names; /* one for each span */
    ARRAY(struct named_time) waits; /* the pieces of FRAME_OWN_GPU that lie in a call other than a present */
    struct setup_calls compiling, allocating, swapchain;
};

struct frame_inquiry;

/* `track` holds the frames. */
struct frame_inquiry *frame_inquiry_new(struct trace_reader *reader, uint32_t track);
void frame_inquiry_free(struct frame_inquiry *inquiry);

/* The streams that hold the work of those frames' process. */
struct track_set frame_streams(const struct frame_inquiry *inquiry);

/* The regions beside those streams; see span_is_gpu_label. */
struct span_cursor *frame_open_labels(const struct frame_inquiry *inquiry, struct time_range time);

/* NULL if the frame reaches into a hole. Valid until the next call. */
const struct frame_division *frame_divide(struct frame_inquiry *inquiry, struct span_ref frame,
                                          struct time_range time);

/* What the process's other threads compiled during the frame that was divided last. */
struct setup_calls frame_compiled_elsewhere(struct frame_inquiry *inquiry, struct time_range time);

/* The longest call of that name in the frame that was divided last, and the name of the innermost region
 * around it, or 0. */
bool frame_longest_call(struct frame_inquiry *inquiry, struct time_range time, uint32_t name,
                        struct found_span *call, uint32_t *region);
