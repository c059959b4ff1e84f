/* What a command buffer does, as far as a trace shows it: its operations and labels, in order, and which
 * timestamps bound them. A secondary buffer's script is copied into its primary's, and those into a submit's.
 *
 *   label "lighting"   begin t0   end t1   begin t1   end t2   end of label
 *
 * Neighbours share a timestamp, and a label outside a render pass has none: it reaches from the first operation
 * within it to the last. So N passes cost N + 1 timestamps, and a label may end in another command buffer. */
#pragma once
#include "vulkan/layer.h"
#include "vulkan/list.h"

/* One more than the timestamp's place among the queries of a script's blocks. */
typedef uint32_t stamp;
#define NO_STAMP 0

/* A render pass, a dispatch or a transfer. Its texts are string ids. */
struct operation {
    uint8_t kind, direction, memory; /* as in model/span.h */
    bool has_bytes;
    uint32_t command;
    uint32_t name;     /* the program's for a render pass */
    uint32_t pipeline; /* the first that it uses */
    uint32_t grid[3];
    uint64_t bytes;
};

enum step_type {
    STEP_BEGIN,
    STEP_END,
    STEP_TIME,     /* within a render pass, for the labels next to it; with no stamp, the time is unknown */
    STEP_PIPELINE, /* within a render pass */
    STEP_BEGIN_LABEL,
    STEP_END_LABEL,
    STEP_INSERT_LABEL,
    STEP_BEGIN_MERGED, /* all up to its end is timed as one operation */
    STEP_END_MERGED,
};

struct step {
    enum step_type type;
    stamp time;
    uint32_t name;              /* of a label or a pipeline */
    bool is_frame;              /* see label_is_frame */
    struct operation operation; /* that begins */
};

struct script {
    LIST(struct step) steps;
    LIST(struct query_block *) blocks;
    size_t filling;      /* one more than the index of the block that new stamps come from, or 0 */
    bool has_operations; /* or parts of one */
    bool lacks_stamps;   /* some operation can be timed only by merging all */
    bool is_damaged;     /* memory ran short */
};

/* "Frame" or "Frame 32" would hide what the work is, so it names none. */
bool label_is_frame(const char *text);

void script_add(struct script *script, struct step step);
void script_append(struct script *script, const struct script *other);

/* NO_STAMP if there are no queries to be had. A reserved stamp must be written. */
stamp script_reserve_stamp(struct device *device, struct script *script, uint32_t views);
void script_write_stamp(const struct device *device, const struct script *script, VkCommandBuffer commands,
                        stamp time);

/* Between the last stamp and the operation that starts from it. */
void script_start_from_stamp(const struct device *device, VkCommandBuffer commands, stamp time);

/* All of those, within a render pass. */
stamp script_stamp_in_pass(struct device *device, struct script *script, VkCommandBuffer commands,
                           uint32_t views);

void script_clear(struct device *device, struct script *script);
void script_free(struct device *device, struct script *script);
