/* How fast a series of frames ran, what limited it, and which passes cost most. */
#pragma once
#include "analysis/frames/frame_rate.h"
#include "analysis/frames/pace.h"

enum frame_limit {
    LIMIT_UNKNOWN,
    LIMIT_DISPLAY,
    LIMIT_GPU,
    LIMIT_CPU,
    LIMIT_BOTH, /* they take turns */
    LIMIT_OTHER_PROCESS,
    LIMIT_WAITING, /* for a fence or a present, while the GPU has none of its work */
    LIMIT_SLEEP,
    LIMIT_COUNT,
};

/* NULL for LIMIT_UNKNOWN. */
extern const char *const frame_limit_names[LIMIT_COUNT];

/* Sums over a sample of the ordinary frames. */
struct typical_frames {
    int64_t count, ns;
    int64_t gpu_busy_ns;
    int64_t by_cause_ns[FRAME_CAUSE_COUNT];
    char *waits_in; /* the call, other than a present, that has most of the waiting for the GPU; or NULL */
};

/* The GPU operations or the labels of one name, in all the frames. */
struct frame_pass {
    uint32_t name;
    enum span_kind kind;
    uint64_t count;
    int64_t ns;
};

struct frame_figures {
    struct frame_rate made;  /* none if the source judged the frames, as such programs draw only on demand */
    struct frame_rate shown; /* by the times at which they reached the display, if the driver gave those */
    struct time_range
        loading; /* the first frame, if it is as long as when a program swaps once and then loads */
    struct pace pace;
    struct typical_frames typical;
    enum frame_limit limit;
    ARRAY(struct frame_pass) passes; /* the costliest first */
    int64_t passes_ns;
    ARRAY(struct frame_pass) labels; /* within passes or around several, the costliest first */
};

/* All that `frames` shows. */
struct frame_results {
    struct frame_report report;
    struct frame_figures *figures; /* one for each series */
};

/* This takes three more passes over the frames than their report. Call frame_results_free in any case. */
bool frame_results_compute(struct trace_reader *reader, const struct frame_request *request,
                           struct frame_results *results, struct error *error);
void frame_results_free(struct frame_results *results);

/* Of the series with the most frames; all zeros if there is none. Call frame_figures_free in any case. */
bool frame_figures_of_main_series(struct trace_reader *reader, struct time_range range,
                                  struct frame_figures *figures, struct error *error);
void frame_figures_free(struct frame_figures *figures);

/* The time in which the frames' thread was outside any wait, and not known to sleep. */
int64_t typical_host_ns(const struct typical_frames *typical);

/* One sentence or two; nothing if the trace has no GPU work to judge by. */
void frame_limit_describe(struct buffer *out, const struct frame_figures *figures);
