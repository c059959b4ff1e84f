/* Query objects are never shared, so a context's times can be read only while it is current. That decides when
 * we wait for them: before it is released, destroyed or left current at exit. */
#include "opengl/opengl.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* A context that is released more often than this will be back, and waiting each time would slow the program.
 */
#define RARE_RELEASE_NS 1000000000
#define IDENTITY_BYTES 400

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context *contexts;

static const char *text_of(unsigned parameter)
{
    const char *text = REAL(glGetString) ? (const char *)REAL(glGetString)(parameter) : NULL;
    return text ? text : "";
}

/* `version` is 33 for 3.3. The one long string is an error in a core profile, and the list is new in 3.0. */
static bool has_extension(unsigned version, const char *name)
{
    if (version >= 30) {
        int count = 0;
        REAL(glGetIntegerv)(GL_NUM_EXTENSIONS, &count);
        for (int i = 0; i < count; i++) {
            const char *extension = (const char *)REAL(glGetStringi)(GL_EXTENSIONS, (unsigned)i);
            if (extension && strcmp(extension, name) == 0)
                return true;
        }
        return false;
    }
    size_t size = strlen(name);
    for (const char *at = text_of(GL_EXTENSIONS); (at = strstr(at, name)); at += size)
        if (at[size] == ' ' || at[size] == '\0')
            return true;
    return false;
}

/* From "4.5 (Core Profile) Mesa" or "OpenGL ES 3.2 Mesa". */
static unsigned version_in(const char *text)
{
    char *rest;
    unsigned long major = strtoul(text + strcspn(text, "0123456789"), &rest, 10);
    return (unsigned)(10 * major + (*rest == '.' ? strtoul(rest + 1, NULL, 10) : 0));
}

static uint32_t device_for(const char *renderer, bool has_uuid)
{
    static struct handle_map devices;
    uint64_t uuid[2] = {0};
    char identity[IDENTITY_BYTES], name[32];
    if (has_uuid)
        REAL(glGetUnsignedBytei_vEXT)(GL_DEVICE_UUID_EXT, 0, (unsigned char *)uuid);
    snprintf(identity, sizeof identity, "opengl %016" PRIx64 "%016" PRIx64 " %s", uuid[0], uuid[1], renderer);
    uint32_t key = recorder_string(identity);
    pthread_mutex_lock(&lock);
    uint32_t id = (uint32_t)handle_map_get(&devices, key);
    if (!id) {
        id = recorder_new_id();
        snprintf(name, sizeof name, "GPU %zu", devices.count);
        recorder_define_device(id, name, renderer, identity, false);
        if (uuid[0] || uuid[1])
            recorder_place_device(id, NULL, (const uint8_t *)uuid);
        handle_map_put(&devices, key, id);
    }
    pthread_mutex_unlock(&lock);
    return id;
}

static void look_at(struct context *context)
{
    const char *version_text = text_of(GL_VERSION), *renderer = text_of(GL_RENDERER);
    unsigned version = version_in(version_text);
    bool is_es = context->is_es = strstr(version_text, "OpenGL ES") == version_text;
    context->is_software = strstr(renderer, "llvmpipe") == renderer;
    context->has_pixel_buffers = version >= (is_es ? 30 : 21);
    context->has_query_buffers =
        !is_es && (version >= 44 || has_extension(version, "GL_ARB_query_buffer_object") ||
                   has_extension(version, "GL_AMD_query_buffer_object"));
    context->has_core_labels = !is_es || version >= 32;
    context->has_labels = version >= (is_es ? 20 : 30) && has_extension(version, "GL_KHR_debug");
    context->has_core_int64 = !is_es || version >= 30;
    context->device = device_for(renderer, has_extension(version, "GL_EXT_memory_object"));
    context->stream = recorder_new_id();
    recorder_define_stream(context->stream, context->device, "context %u", context->number);

    bool has_timers = is_es ? has_extension(version, "GL_EXT_disjoint_timer_query")
                            : version >= 33 || (has_extension(version, "GL_ARB_timer_query") &&
                                                (version >= 32 || has_extension(version, "GL_ARB_sync")));
    if (!has_timers || !timers_prepare(context))
        recorder_note(
            "untimed-context", 1,
            "an OpenGL context (%.100s) cannot take timestamps, so only its calls and frames are recorded",
            version_text);
}

static void finish(struct context *context)
{
    if (!can_call(context))
        return;
    passes_close(context);
    timers_drain(context);
}

/* Closing an X display takes its contexts with it, unseen by us. */
static void finish_at_exit(void)
{
    struct context *context = opengl_current;
    opengl_current = NULL;
    if (!context)
        return;
    const void *current =
        context->system == SYSTEM_GLX ? (void *)REAL(glXGetCurrentContext)() : REAL(eglGetCurrentContext)();
    if (current == context->handle)
        finish(context);
    timers_write_notes(context, true);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

/* The driver's threads and connections are the parent's. */
static void unlock_in_child(void)
{
    opengl_current = NULL;
    contexts = NULL;
    pthread_mutex_unlock(&lock);
}

/* After the driver has started, so that this runs before its own exit handlers. */
static void watch_process(void)
{
    atexit(finish_at_exit);
    pthread_atfork(lock_for_fork, unlock_in_parent, unlock_in_child);
}

/* A destroyed context lives on while it is current. Its queries go with it. */
static void sweep_locked(void)
{
    for (struct context **link = &contexts, *context; (context = *link);) {
        if (!context->is_destroyed || context->holders) {
            link = &context->next;
            continue;
        }
        *link = context->next;
        timers_write_notes(context, true);
        free(context->ring);
        handle_map_free(&context->object_names);
        handle_map_free(&context->own_queries);
        free(context);
    }
}

/* NULL if memory is short. */
static struct context *make_current(enum window_system system, const void *display, const void *handle)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static uint32_t last_number;
    pthread_mutex_lock(&lock);
    struct context *context = contexts;
    while (context && (context->handle != handle || context->is_destroyed))
        context = context->next;
    bool is_new = !context && (context = calloc(1, sizeof *context));
    if (is_new) {
        context->next = contexts;
        context->system = system;
        context->display = display;
        context->handle = handle;
        context->number = ++last_number;
        contexts = context;
    }
    if (context)
        context->holders++;
    pthread_mutex_unlock(&lock);
    if (is_new) {
        pthread_once(&once, watch_process);
        look_at(context);
    }
    return context;
}

/* Releasing through EGL leaves a context of GLX current, and the other way round. */
static bool is_replaced(const struct context *context, enum window_system system, const void *next)
{
    return context && context->handle != next && (next || context->system == system);
}

void contexts_leave(struct call *call, enum window_system system, const void *next)
{
    struct context *context = call->context;
    call_keep(call);
    if (!can_call(context))
        return;
    passes_close(context);
    if (!is_replaced(context, system, next))
        return;
    bool is_rare = !context->released_ns || clock_now_ns() - context->released_ns > RARE_RELEASE_NS;
    (is_rare ? timers_drain : timers_collect)(context);
    context->released_ns = clock_now_ns();
}

static void let_go(struct call *call)
{
    pthread_mutex_lock(&lock);
    call->context->holders--;
    sweep_locked();
    pthread_mutex_unlock(&lock);
    call->context = NULL;
}

void contexts_enter(struct call *call, enum window_system system, const void *display, const void *handle,
                    bool succeeded)
{
    if (!succeeded)
        return;
    if (is_replaced(call->context, system, handle))
        let_go(call);
    if (handle && !call->context)
        call->context = make_current(system, display, handle);
}

/* Those with this handle, or of this display. */
static void mark_destroyed(const void *handle, const void *display)
{
    pthread_mutex_lock(&lock);
    for (struct context *context = contexts; context; context = context->next)
        context->is_destroyed |= context->handle == handle || context->display == display;
    sweep_locked();
    pthread_mutex_unlock(&lock);
}

/* A context that we know by this handle went with its display, and may have been current then. */
void contexts_created(struct call *call, const void *handle)
{
    if (call->context && call->context->handle == handle)
        let_go(call);
    mark_destroyed(handle, NULL);
}

void contexts_destroy(struct call *call, const void *handle)
{
    call_keep(call);
    if (call->context && call->context->handle == handle)
        finish(call->context);
    mark_destroyed(handle, NULL);
}

void contexts_terminate(struct call *call, const void *display)
{
    call_keep(call);
    if (call->context && call->context->display == display)
        finish(call->context);
    mark_destroyed(NULL, display);
}
