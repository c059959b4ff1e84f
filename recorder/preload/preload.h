/* The libraries for LD_PRELOAD, where a vendor offers no way in. They only forward to the recorder, which they
 * load when first needed, so other processes of the run pay next to nothing. */
#pragma once
#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

/* A function of the recorder library, which lies beside this one; NULL if it cannot be loaded. */
void *dlsym_in_recorder(const char *name);

/* For the libraries that take over dlsym: libc's own, as called from that library. */
void *real_dlsym(void *handle, const char *name);

/* Each of those defines it: our stand-in for the function `name` of the library `handle`, or NULL to leave the
 * look-up alone. */
void *preload_substitute(void *handle, const char *name);
