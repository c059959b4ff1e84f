/* A frame can have many thousands of draws, so most calls are only timed, and recorded if they turn out slow:
 * that is where a driver compiled a variant of a shader, or waited for the device. */
#include "opengl/opengl.h"

#include <stdlib.h>

#include "core/injection.h"
#include "core/open_calls.h"
#include "stacks/stacks.h"

#define SLOW_CALL_NS 100000
#define TICK_SAMPLE_NS 20000

opengl_finder *opengl_find;
bool opengl_is_coarse;
_Thread_local struct context *opengl_current;

static uint64_t slow_ticks;

static void write_call(const struct call *call)
{
    struct draft draft;
    draft_event(&draft, call->is_wait ? KIND_SYNC : KIND_API, recorder_string(call->name), call->start,
                call->end);
    draft.span.category = LITERAL("opengl");
    if (call->bytes >= 0)
        draft_bytes(&draft, (uint64_t)call->bytes);
    if (call->makes_nothing)
        DRAFT_INTEGER(&draft, ARG_KEY_COUNT, 0);
    if (call->awaited)
        draft_value(&draft, LITERAL(ARG_KEY_AWAITED), RECORD_ARG_WAITS, call->awaited);
    draft_stack(&draft);
    draft.span.correlation = call->launched;
    draft.span.roles |= call->launched ? SPAN_LAUNCHES | SPAN_EXPECTS_WORK : 0;
    (call->launched ? draft_write : region_write_event)(&draft);
}

static inline struct call enter(const char *name)
{
    struct call call = {.name = name, .context = opengl_current, .bytes = UNKNOWN_SIZE};
    opengl_current = NULL;
    return call;
}

static void leave(struct call *call)
{
    if (call->is_shown)
        open_call_end(true);
    if (call->ends_work)
        passes_close(call->context);
    if (call->is_kept || call->end - call->start >= slow_ticks)
        write_call(call);
    if (call->collects && can_call(call->context))
        timers_collect(call->context);
    opengl_current = call->context;
}

/* A call that launches work starts before our first timestamp is issued, so that the work cannot precede it. */
#define HOOK_BODY(name, before, real_call, after)                                                              \
    struct call state = enter(#name), *call = &state;                                                          \
    before;                                                                                                    \
    call->is_shown =                                                                                           \
        call->is_wait && call->is_kept && open_call_begin(CALL_LABEL(KIND_SYNC, "opengl", #name));             \
    call->start = call->start ? call->start : recorder_ticks();                                                \
    real_call;                                                                                                 \
    call->end = recorder_ticks();                                                                              \
    after;                                                                                                     \
    leave(call)

#define PROCEDURE(name, suffix, before, after, ...)                                                            \
    static void on_##name##suffix DECLARED(__VA_ARGS__)                                                        \
    {                                                                                                          \
        HOOK_BODY(name, before, REAL(name##suffix)(__VA_ARGS__), after);                                       \
    }
#define FUNCTION(type, name, suffix, before, after, ...)                                                       \
    static type on_##name##suffix DECLARED(__VA_ARGS__)                                                        \
    {                                                                                                          \
        HOOK_BODY(name, before, type result = REAL(name##suffix)(__VA_ARGS__), after);                         \
        return result;                                                                                         \
    }
#include "opengl/functions.def"

/* Ticks become nanoseconds only on import. An interruption during a try can only lower its estimate. */
static uint64_t ticks_in(uint64_t ns)
{
    uint64_t most = 0;
    for (int i = 0; i < 3; i++) {
        uint64_t start_ns = clock_now_ns(), start = recorder_ticks(), ticks, elapsed_ns;
        do {
            ticks = recorder_ticks() - start;
            elapsed_ns = clock_now_ns() - start_ns;
        } while (elapsed_ns < TICK_SAMPLE_NS);
        most = ticks * ns / elapsed_ns > most ? ticks * ns / elapsed_ns : most;
    }
    return most;
}

EXPORTED opengl_entry gpuline_opengl_hooks;

/* The preloaded library calls it once. */
void *const *gpuline_opengl_hooks(opengl_finder *find)
{
    static void *const hooks[OPENGL_FUNCTION_COUNT] = {
#define FUNCTION(type, name, suffix, ...) [INDEX_##name##suffix] = (void *)on_##name##suffix,
#include "opengl/functions.def"
    };
    if (!recorder_attach(SOURCE_OPENGL))
        return NULL;
    opengl_find = find;
    opengl_is_coarse = secure_getenv(COARSE_VARIABLE) != NULL;
    slow_ticks = ticks_in(SLOW_CALL_NS);
    return hooks;
}
