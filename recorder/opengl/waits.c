/* A context's work runs in order, so a wait for a fence or for everything is a wait for the last work before
 * it. */
#include "opengl/opengl.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "annotations/frames.h"

#define FENCES_MAX 65536

struct surface {
    struct frame_clock frames;
    uint32_t series;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map fences, surfaces;

void waits_flush(struct call *call)
{
    passes_flush(call->context);
    call_keep(call);
    call->collects = true;
}

void waits_finish(struct call *call)
{
    waits_flush(call);
    call->is_wait = true;
    call->awaited = call->context ? call->context->last_correlation : 0;
}

void waits_before_fence(struct call *call)
{
    passes_close(call->context);
    call_keep(call);
}

void waits_note_fence(struct call *call, const void *fence)
{
    pthread_mutex_lock(&lock);
    if (fence && fences.count < FENCES_MAX)
        handle_map_put(&fences, (uintptr_t)fence, call->context ? call->context->last_correlation : 0);
    pthread_mutex_unlock(&lock);
}

void waits_forget_fence(const void *fence)
{
    pthread_mutex_lock(&lock);
    handle_map_take(&fences, (uintptr_t)fence);
    pthread_mutex_unlock(&lock);
}

static uint64_t work_before(const void *fence)
{
    pthread_mutex_lock(&lock);
    uint64_t correlation = handle_map_get(&fences, (uintptr_t)fence);
    pthread_mutex_unlock(&lock);
    return correlation;
}

/* With no timeout it only polls, which programs do in loops. */
void waits_on_host(struct call *call, const void *fence, uint64_t timeout)
{
    call->is_wait = true;
    call->is_kept = timeout != 0;
    call->awaited = work_before(fence);
    /* A wait for a fence of its own flushes a context. */
    if (call->context && call->awaited && call->awaited == call->context->last_correlation)
        timers_note_flush(call->context);
}

void waits_returned(struct call *call, bool is_signalled)
{
    call->awaited = is_signalled ? call->awaited : 0;
    call->collects = is_signalled;
}

void waits_on_device(struct call *call, const void *fence)
{
    waits_before_fence(call);
    if (call->context)
        call->context->awaited = work_before(fence);
}

/* Each window has frames of its own, or two of them would seem to be one at twice the rate. */
static struct surface *surface_of(uint64_t handle)
{
    pthread_mutex_lock(&lock);
    struct surface *surface = handle_map_pointer(&surfaces, handle);
    if (!surface && (surface = calloc(1, sizeof *surface))) {
        char series[48];
        snprintf(series, sizeof series, "presented to window %zu", surfaces.count + 1);
        surface->series = recorder_string(surfaces.count ? series : "presented");
        if (!handle_map_put(&surfaces, handle, (uintptr_t)surface)) {
            free(surface);
            surface = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return surface;
}

void swaps_begin(struct call *call)
{
    waits_flush(call);
    call->is_wait = true;
}

void swaps_count(struct call *call, uint64_t surface, bool succeeded)
{
    struct surface *window = succeeded ? surface_of(surface) : NULL;
    /* llvmpipe renders a window's frame before its swap returns. Other drivers do not say what they wait for.
     */
    if (can_call(call->context) && call->context->is_software) {
        timers_collect(call->context);
        if (call->context->collected == call->context->started)
            call->awaited = call->context->last_correlation;
    }
    if (window)
        frames_advance(&window->frames, window->series);
}
