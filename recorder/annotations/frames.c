#include "annotations/frames.h"

#include "core/regions.h"

struct frame frames_cut(struct frame_clock *frames)
{
    uint64_t now_ns = clock_now_ns(), start_ns = atomic_exchange(&frames->start_ns, now_ns);
    if (start_ns == 0 || start_ns > now_ns)
        return (struct frame){0};
    return (struct frame){start_ns, now_ns, atomic_fetch_add(&frames->count, 1)};
}

void draft_frame(struct draft *draft, struct frame frame, uint32_t category)
{
    draft_span(draft, KIND_FRAME, LITERAL("frame"), frame.start_ns, frame.end_ns);
    draft->span.category = category;
    DRAFT_INTEGER(draft, "frame", frame.number);
}

void frames_check_time(struct frame frame)
{
    region_check_time(LITERAL("frame"), frame.end_ns - frame.start_ns);
}

void frames_advance(struct frame_clock *frames, uint32_t category)
{
    struct frame frame = frames_cut(frames);
    if (!frame.start_ns)
        return;
    struct draft draft;
    draft_frame(&draft, frame, category);
    region_write_event(&draft);
    frames_check_time(frame);
}
