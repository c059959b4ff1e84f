/* What the two halves of libgpuline-opengl.so share. */
#pragma once
#include <stdbool.h>

#include "opengl/api.h"

/* Those of functions.def, and the three that look functions up. */
#define OPENGL_NAME_COUNT (OPENGL_FUNCTION_COUNT + 3)

/* opengl.c. The index of a name for which there is a forwarder, or -1. */
int opengl_index_of(const char *name);
const char *opengl_name_at(int index);
extern void *const opengl_forwarders[OPENGL_NAME_COUNT];

/* opengl_imports.c. The sonames of the system's libraries; NULL ends them. */
extern const char *const opengl_libraries[];
bool opengl_is_loaded(const char *soname);
bool opengl_is_systems(const void *function);

/* In the libraries that were loaded since the last time. */
void opengl_redirect_imports(void);
