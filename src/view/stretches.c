#include "view/stretches.h"

#include "query/coverage.h"
#include "query/sweep.h"

void stretches_add(stretch_list *stretches, struct time_range time)
{
    struct time_range *last = stretches->count ? &stretches->items[stretches->count - 1] : NULL;
    bool is_instant_at_end = last && time.from_ns == time.to_ns && time.from_ns == last->to_ns;
    if (last && time.from_ns <= last->to_ns && !is_instant_at_end)
        last->to_ns = MAX_OF(last->to_ns, time.to_ns);
    else
        *ARRAY_PUSH(*stretches) = time;
}

struct device_stretches stretches_of_device(struct trace_reader *reader, uint32_t device,
                                            struct time_range range)
{
    struct device_stretches stretches = {0};
    struct sweep sweep = sweep_open_device(reader, device, range);
    for (struct time_range piece; sweep_next(&sweep, &piece);) {
        if (piece.from_ns == piece.to_ns)
            continue;
        if (running_total(&sweep.running))
            stretches_add(&stretches.busy, piece);
        if (sweep.running.copies)
            stretches_add(&stretches.copying, piece);
        if (running_overlaps(&sweep.running))
            stretches_add(&stretches.overlap, piece);
        if (running_overlaps_with_blits(&sweep.running))
            stretches_add(&stretches.overlap_with_blits, piece);
    }
    sweep_close(&sweep);
    for (struct time_range stretch; query_next_unrecorded(reader, device, &range, &stretch);)
        stretches_add(&stretches.unrecorded, stretch);
    return stretches;
}
