/* Why a frame was late: the cause that grew most against the frames that were on time. */
#pragma once
#include "analysis/frames/frame_division.h"
#include "base/dictionary.h"

extern const char *const frame_cause_names[FRAME_CAUSE_COUNT];

struct frame_verdict {
    enum frame_cause cause;
    int64_t ns;
    uint32_t culprit;    /* a string id: who held the ring or the core; else 0 */
    int64_t culprit_pid; /* or UNKNOWN */
    uint32_t within;     /* a string id: the pass or the call that accounts for most of the growth; else 0 */
    uint32_t label;      /* a string id: the one within that pass that does so too; else 0 */
    uint32_t region;     /* a string id: the one around the longest such call; else 0 */
    bool may_compile;    /* that call is a launch, and was slow while the GPU had little to do */

    /* Those behind the cause. With any other cause, what other threads compiled meanwhile, if that is much. */
    struct setup_calls calls;
};

/* The time by cause and by name in some frames that were on time. All zeros is none. */
struct usual_frames {
    int64_t count;
    int64_t ns[FRAME_CAUSE_COUNT];
    struct dictionary places[NAME_SORT_COUNT]; /* by sort, as a copy may have its call's name; then by name */
    ARRAY(struct named_time) names;
};

void usual_frames_add(struct usual_frames *usual, struct trace_reader *reader,
                      const struct frame_division *division);
void usual_frames_free(struct usual_frames *usual);

struct frame_verdict frame_judge(struct trace_reader *reader, struct frame_inquiry *inquiry,
                                 const struct usual_frames *usual, struct span_ref frame,
                                 struct time_range time);

/* What all frames with this cause and culprit have in common: "queued behind trainer (pid 153)". */
void frame_verdict_name(struct buffer *out, struct trace_reader *reader, const struct frame_verdict *verdict);

/* The same for one frame, with its figures and its code: "300.1 ms in 474 pipeline creations". */
void frame_verdict_describe(struct buffer *out, struct trace_reader *reader,
                            const struct frame_verdict *verdict);
