#include "analysis/compare/side_by_side.h"

#include <stdlib.h>

#include "analysis/steps/steps.h"
#include "query/segments.h"

static int64_t anchor_ns(struct trace_reader *reader, bool by_steps)
{
    struct steps steps = {0};
    int64_t ns = by_steps && steps_find(reader, ALL_TIME, NULL, &steps, &(struct error){0}) && steps.all.count
                     ? step_own_time(&steps.all.items[steps.first_steady]).from_ns
                     : query_extent(reader, 1U << TRACK_STREAM).from_ns;
    steps_free(&steps);
    return ns;
}

struct trace_reader *side_by_side(struct trace_reader *readers[2], bool by_steps, struct trace_reader *alone[2],
                                  struct error *error)
{
    char *labels[2];
    struct trace_side sides[2];
    for (size_t side = 0; side < 2; side++) {
        labels[side] = xprintf("%c: %s", "AB"[side], basename(reader_trace_name(readers[side])));
        sides[side] = (struct trace_side){
            .reader = readers[side], .label = labels[side], .anchor_ns = anchor_ns(readers[side], by_steps)};
    }
    struct trace_reader *both = trace_side_by_side(sides, error);
    for (size_t side = 0; both && side < 2; side++) {
        sides[side].is_hidden = false;
        sides[1 - side].is_hidden = true;
        alone[side] = trace_side_by_side(sides, error);
        if (!alone[side]) {
            reader_close(both);
            both = NULL;
        }
    }
    free(labels[0]);
    free(labels[1]);
    return both;
}
