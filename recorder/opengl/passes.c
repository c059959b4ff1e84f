/* OpenGL has no passes, so we make them: a pass is the draws and clears up to the next change of target, debug
 * group, timer of the program's, copy, dispatch, fence or flush. A change of program does not end it, as a
 * timestamp there would cost too much, and split the work of a tiled GPU.
 *
 * At the coarse level only fences and flushes end it, and it takes in the dispatches and copies. */
#include "opengl/opengl.h"

static struct work *open_work(struct call *call, enum work_shape shape, enum span_kind kind)
{
    static _Atomic uint64_t last_number;
    struct context *context = call->context;
    if (!context->timer_bits || !capture_is_on())
        return NULL;
    uint64_t start = recorder_ticks();
    struct work *work = timers_begin(context, shape);
    if (!work)
        return NULL;
    call->start = start;
    call->launched = work->correlation = correlation_of(SOURCE_OPENGL, ++last_number);
    call_keep(call);
    work->kind = (uint8_t)kind;
    work->bytes = UNKNOWN_SIZE;
    work->name = opengl_is_coarse ? LITERAL("submit") : labels_innermost(context);
    work->framebuffer = context->framebuffer;
    if (!work->is_in_call) {
        work->awaited = context->awaited;
        context->awaited = 0;
        context->last_correlation = work->correlation;
    }
    return work;
}

void passes_close(struct context *context)
{
    struct work *work = can_call(context) ? context->open : NULL;
    if (!work)
        return;
    timers_end(context);
    if (!work->name)
        work->name = labels_name_by_objects(context, work);
}

void passes_flush(struct context *context)
{
    passes_close(context);
    if (context)
        timers_note_flush(context);
}

void passes_split(struct call *call)
{
    if (!opengl_is_coarse)
        passes_close(call->context);
}

static struct work *current_pass(struct call *call)
{
    if (!can_call(call->context))
        return NULL;
    return call->context->open ? call->context->open : open_work(call, WORK_DRAWS, KIND_KERNEL);
}

void passes_draw(struct call *call, bool uses_program)
{
    static atomic_flag is_noted = ATOMIC_FLAG_INIT;
    if (!call->context && !atomic_flag_test_and_set(&is_noted))
        recorder_note("untimed-context", 1,
                      "a program drew with no context that gpuline had seen made current, as under OSMesa or "
                      "VirtualGL; that work has no GPU time");
    struct work *pass = current_pass(call);
    if (!pass || !uses_program)
        return;
    pass->mixes_programs |= pass->draws++ && pass->program != call->context->program;
    pass->program = call->context->program;
}

struct work *passes_open_for_call(struct call *call, enum work_shape shape, enum span_kind kind)
{
    call_keep(call);
    if (!can_call(call->context))
        return NULL;
    /* The device is idle by the time that a blocking call returns, so no span may stay open over one. */
    if (opengl_is_coarse && shape != WORK_BLOCKING) {
        current_pass(call);
        return NULL;
    }
    (shape == WORK_BLOCKING ? passes_flush : passes_close)(call->context);
    struct work *work = open_work(call, shape, kind);
    call->ends_work = work != NULL;
    return work;
}

void passes_dispatch(struct call *call)
{
    struct work *work = passes_open_for_call(call, WORK_QUEUED, KIND_KERNEL);
    if (work)
        work->program = call->context->program;
}

void passes_of_driver(struct call *call)
{
    struct work *work = passes_open_for_call(call, WORK_DRIVER_PASS, KIND_KERNEL);
    if (work && !work->name)
        work->name = recorder_string(call->name);
}

void passes_begin_primitive(struct call *call)
{
    passes_draw(call, true);
    if (can_call(call->context))
        call->context->is_in_primitive = true;
}

void passes_end_primitive(struct call *call)
{
    if (call->context)
        call->context->is_in_primitive = false;
}

/* No timestamp can be issued until the list ends, so what it executes meanwhile is all in one pass. */
void passes_begin_list(struct call *call, unsigned list, unsigned mode)
{
    if (!can_call(call->context) || list == 0 || (mode != GL_COMPILE && mode != GL_COMPILE_AND_EXECUTE))
        return;
    if (mode == GL_COMPILE_AND_EXECUTE)
        passes_draw(call, true);
    call->context->is_in_list = true;
}

void passes_end_list(struct call *call)
{
    if (call->context)
        call->context->is_in_list = false;
}

void passes_bind_framebuffer(struct call *call, unsigned target, unsigned framebuffer)
{
    if (!call->context || (target != GL_FRAMEBUFFER && target != GL_DRAW_FRAMEBUFFER) ||
        framebuffer == call->context->framebuffer)
        return;
    passes_split(call);
    call->context->framebuffer = framebuffer;
}

void passes_delete_framebuffers(struct call *call, int count, const unsigned *ids)
{
    for (int i = 0; call->context && ids && i < count; i++)
        if (ids[i] == call->context->framebuffer)
            passes_bind_framebuffer(call, GL_FRAMEBUFFER, 0);
    labels_note_deletion();
}

void passes_use_program(struct call *call, unsigned program)
{
    if (can_call(call->context))
        call->context->program = program;
}
