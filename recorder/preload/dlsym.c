/* A program that opens a library itself looks its functions up by handle, which LD_PRELOAD does not reach. */
#include "preload/preload.h"

#include <dlfcn.h>
#include <stddef.h>

typedef void *dlsym_function(void *, const char *);

static dlsym_function *libc_dlsym(void)
{
    static dlsym_function *_Atomic found;
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    for (size_t i = 0; !found && i < sizeof versions / sizeof *versions; i++)
        found = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return found;
}

void *real_dlsym(void *handle, const char *name)
{
    /* Volatile keeps this from being a tail call, after which RTLD_NEXT would count from our caller. */
    void *volatile symbol = libc_dlsym()(handle, name);
    return symbol;
}

/* That of our other library, if both are preloaded. */
static dlsym_function *next_dlsym(void)
{
    static dlsym_function *_Atomic found;
    if (!found)
        found = (dlsym_function *)real_dlsym(RTLD_NEXT, "dlsym");
    return found;
}

/* libc finds the caller of dlsym by its return address, so the last line has to be a tail call. The build
 * always optimises this file for that reason, and a test checks it. */
EXPORTED void *dlsym(void *restrict handle, const char *restrict name)
{
    void *substitute = preload_substitute(handle, name);
    if (substitute)
        return substitute;
    return next_dlsym()(handle, name);
}
