/* A debug group is a range on the thread that pushed it. The importer puts ranges on the device too, around the
 * work that was launched within them, so a group needs no timestamps of its own. */
#include "opengl/opengl.h"

#include <stdio.h>

#include "ranges/ranges.h"

#define LABEL_BYTES 1024

/* Objects are shared among contexts, so any change makes every context ask again. 0 until there is a label. */
static _Atomic uint64_t label_changes;

static void draft_label(struct draft *draft, const char *text, int length)
{
    char terminated[LABEL_BYTES];
    if (length >= 0 && text) {
        snprintf(terminated, sizeof terminated, "%.*s", length, text);
        text = terminated;
    }
    range_draft(draft, recorder_string(text ? text : ""), LITERAL("debug group"));
}

void labels_push(struct call *call, unsigned source, const char *text, int length)
{
    struct context *context = call->context;
    if (!context || (source != GL_DEBUG_SOURCE_APPLICATION && source != GL_DEBUG_SOURCE_THIRD_PARTY))
        return;
    passes_split(call);
    if (context->group_depth++ >= GROUPS_MAX) {
        recorder_count_loss(LOSS_TOO_DEEP);
        return;
    }
    ONCE(ranges_attach(SOURCE_OPENGL));
    struct draft draft;
    draft_label(&draft, text, length);
    uint32_t name = draft.head.id;
    context->groups[context->group_depth - 1] = (struct group){name, ranges_start_on_thread(&draft)};
}

void labels_pop(struct call *call)
{
    struct context *context = call->context;
    if (!context || context->group_depth == 0)
        return;
    passes_split(call);
    if (--context->group_depth < GROUPS_MAX)
        ranges_end(context->groups[context->group_depth].range);
}

void labels_mark(unsigned type, const char *text, int length)
{
    if (type != GL_DEBUG_TYPE_MARKER)
        return;
    struct draft draft;
    draft_label(&draft, text, length);
    ranges_mark(&draft);
}

uint32_t labels_innermost(const struct context *context)
{
    uint32_t depth = context->group_depth < GROUPS_MAX ? context->group_depth : GROUPS_MAX;
    return depth ? context->groups[depth - 1].name : 0;
}

void labels_note_label(unsigned type)
{
    if (type == GL_PROGRAM || type == GL_FRAMEBUFFER)
        label_changes++;
}

/* The next object may get the same number. */
void labels_note_deletion(void)
{
    if (label_changes)
        label_changes++;
}

struct object_name {
    uint32_t name;
    bool is_label;
};

static struct object_name look_up(const struct context *context, unsigned type, unsigned id)
{
    char text[LABEL_BYTES] = "";
    bool is_program = type == GL_PROGRAM;
    if (context->label_changes && context->has_labels && id &&
        (is_program ? REAL(glIsProgram) : REAL(glIsFramebuffer))(id))
        (context->has_core_labels ? REAL(glGetObjectLabel) : REAL(glGetObjectLabelKHR))(type, id, sizeof text,
                                                                                        NULL, text);
    bool is_label = text[0];
    if (!is_label)
        snprintf(text, sizeof text, "%s %u", is_program ? "program" : "framebuffer", id);
    return (struct object_name){recorder_string(id ? text : "default framebuffer"), is_label};
}

static struct object_name name_of(struct context *context, unsigned type, unsigned id)
{
    uint64_t changes = label_changes, key = (uint64_t)type << 32 | id;
    if (context->label_changes != changes)
        handle_map_free(&context->object_names);
    context->label_changes = changes;
    uint64_t known = handle_map_get(&context->object_names, key);
    if (known)
        return (struct object_name){(uint32_t)(known >> 1), known & 1};
    struct object_name found = look_up(context, type, id);
    handle_map_put(&context->object_names, key, (uint64_t)found.name << 1 | found.is_label);
    return found;
}

/* A framebuffer's label says most. Else a program names only the work that is all its own. */
uint32_t labels_name_by_objects(struct context *context, const struct work *work)
{
    if (work->shape != WORK_DRAWS)
        return work->program ? name_of(context, GL_PROGRAM, work->program).name : LITERAL("dispatch");
    struct object_name target = name_of(context, GL_FRAMEBUFFER, work->framebuffer);
    if (target.is_label || work->mixes_programs || !work->program)
        return target.name;
    return name_of(context, GL_PROGRAM, work->program).name;
}
