#include "annotations/frames.h"

#include "core/regions.h"

void frames_advance(struct frame_clock *frames, uint32_t category)
{
    uint64_t now_ns = clock_now_ns(), start_ns = atomic_exchange(&frames->start_ns, now_ns);
    if (start_ns == 0 || start_ns > now_ns)
        return;
    struct draft draft;
    draft_span(&draft, KIND_FRAME, LITERAL("frame"), start_ns, now_ns);
    draft.span.category = category;
    DRAFT_INTEGER(&draft, "frame", atomic_fetch_add(&frames->count, 1));
    region_write_event(&draft);
    region_check_time(draft.head.id, now_ns - start_ns);
}
