/* The way into an OpenGL program. It is preloaded into every process of a run, so it exports none of OpenGL's
 * names: a program that probes for one, by dlsym or a weak reference, finds what it would have found. Instead,
 * wherever the program has got a function of the system's libraries, it gets ours in its place: from dlsym,
 * from glXGetProcAddress and eglGetProcAddress, and in its tables of imports (opengl_imports.c).
 *
 * The system's libraries all dispatch by the current context, so one function stands for a name in all of them.
 * The recorder is loaded at the first call. */
#include "preload/opengl.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "preload/preload.h"

enum lookup {
    LOOKUP_GLX_ARB,
    LOOKUP_GLX,
    LOOKUP_EGL,
};

typedef void *lookup_function(const char *name);

static const char *const names[OPENGL_NAME_COUNT] = {
#define FUNCTION(type, name, suffix, ...) #name #suffix,
#define HELPER FUNCTION
#include "opengl/functions.def"
    [OPENGL_FUNCTION_COUNT + LOOKUP_GLX_ARB] = "glXGetProcAddressARB",
    [OPENGL_FUNCTION_COUNT + LOOKUP_GLX] = "glXGetProcAddress",
    [OPENGL_FUNCTION_COUNT + LOOKUP_EGL] = "eglGetProcAddress",
};

static void *_Atomic reals[OPENGL_NAME_COUNT], *_Atomic targets[OPENGL_FUNCTION_COUNT];
static void *const *hooks;

/* The library stays loaded for good, since we keep its function. */
static void *find_exported(size_t index)
{
    for (const char *const *library = opengl_libraries; !reals[index] && *library; library++) {
        void *handle =
            opengl_is_loaded(*library) ? dlopen(*library, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) : NULL;
        void *symbol = handle ? real_dlsym(handle, names[index]) : NULL;
        if (symbol)
            reals[index] = symbol;
        else
            dlerror();
    }
    return reals[index];
}

static void *look_up(enum lookup lookup, const char *name)
{
    lookup_function *real = (lookup_function *)find_exported(OPENGL_FUNCTION_COUNT + lookup);
    return real ? real(name) : NULL;
}

static __attribute__((noinline)) void *find_anywhere(enum opengl_function function)
{
    if (find_exported(function))
        return reals[function];
    void *found = look_up(LOOKUP_GLX_ARB, names[function]);
    found = found ? found : look_up(LOOKUP_EGL, names[function]);
    reals[function] = found;
    return found;
}

static void *find_real(enum opengl_function function)
{
    void *real = reals[function];
    return real ? real : find_anywhere(function);
}

static void load_recorder(void)
{
    opengl_entry *entry = (opengl_entry *)dlsym_in_recorder("gpuline_opengl_hooks");
    hooks = entry ? entry(find_real) : NULL;
}

static __attribute__((noinline)) void *bind_target(enum opengl_function function)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, load_recorder);
    void *real = find_real(function);
    void *target = hooks ? hooks[function] : real;
    targets[function] = target;
    errno = saved_errno;
    return target;
}

static inline void *target_of(enum opengl_function function)
{
    void *target = targets[function];
    return target ? target : bind_target(function);
}

#define FUNCTION(type, name, suffix, before, after, ...)                                                       \
    static type forward_##name##suffix DECLARED(__VA_ARGS__)                                                   \
    {                                                                                                          \
        return ((name##suffix##_function *)target_of(INDEX_##name##suffix))(__VA_ARGS__);                      \
    }
#include "opengl/functions.def"

static void *forward_lookup(enum lookup lookup, const char *name)
{
    void *real = look_up(lookup, name), *none = NULL;
    int index = real ? opengl_index_of(name) : -1;
    if (index < 0)
        return real;
    if (index < OPENGL_FUNCTION_COUNT)
        atomic_compare_exchange_strong(&reals[index], &none, real);
    return opengl_forwarders[index];
}

static void *forward_glXGetProcAddressARB(const char *name)
{
    return forward_lookup(LOOKUP_GLX_ARB, name);
}

static void *forward_glXGetProcAddress(const char *name)
{
    return forward_lookup(LOOKUP_GLX, name);
}

static void *forward_eglGetProcAddress(const char *name)
{
    return forward_lookup(LOOKUP_EGL, name);
}

void *const opengl_forwarders[OPENGL_NAME_COUNT] = {
#define FUNCTION(type, name, suffix, ...) [INDEX_##name##suffix] = (void *)forward_##name##suffix,
#include "opengl/functions.def"
    [OPENGL_FUNCTION_COUNT + LOOKUP_GLX_ARB] = (void *)forward_glXGetProcAddressARB,
    [OPENGL_FUNCTION_COUNT + LOOKUP_GLX] = (void *)forward_glXGetProcAddress,
    [OPENGL_FUNCTION_COUNT + LOOKUP_EGL] = (void *)forward_eglGetProcAddress,
};

/* A sanitizer calls dlsym before its own strcmp works, so other names must not get as far as that. */
int opengl_index_of(const char *name)
{
    const char *rest = name + (name[0] == 'e');
    if (rest[0] != 'g' || rest[1] != 'l' || rest[2] < 'A' || rest[2] > 'Z')
        return -1;
    for (int i = 0; i < OPENGL_NAME_COUNT; i++)
        if (opengl_forwarders[i] && strcmp(name, names[i]) == 0)
            return i;
    return -1;
}

const char *opengl_name_at(int index)
{
    return names[index];
}

static _Atomic bool has_started;

__attribute__((constructor)) static void start(void)
{
    has_started = true;
    opengl_redirect_imports();
}

/* A program looks something up in a library that it has opened, and so does libglvnd in the driver, before
 * there can be a context. That is how we hear of libraries that are loaded later. */
void *preload_substitute(void *handle, const char *name)
{
    if (handle == RTLD_NEXT)
        return NULL;
    if (handle != RTLD_DEFAULT && has_started)
        opengl_redirect_imports();
    int index = opengl_index_of(name);
    return index >= 0 && opengl_is_systems(real_dlsym(handle, name)) ? opengl_forwarders[index] : NULL;
}
