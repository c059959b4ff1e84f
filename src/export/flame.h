/* Folded stacks as the tree that a flame graph draws. */
#pragma once
#include "codec/json_writer.h"
#include "export/folded_weights.h"

struct flame_request {
    struct time_range range;
    const struct found_span *within; /* or NULL; it takes the place of the range */
    enum folded_weight weight;       /* WEIGHT_TIME is of the host alone */
    bool is_brief;                   /* with each frame's brief name */
    size_t most_frames;
};

/* So that like work meets in one frame, a module goes by its class and a step loses its number. A library's
 * Python frame has none: it is left out, and its time goes to its caller. */
struct slice flame_brief_name(struct slice name);

/* Writes the members "total_ns", "frames_left_out", "names" and "frames". */
void flame_write_json(struct json_writer *json, struct trace_reader *reader,
                      const struct flame_request *request);
