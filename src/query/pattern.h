/* The C library compiles a regular expression by writing its repeats out, which a short one can make take all
 * memory. This refuses those first. */
#pragma once
#include "base/error.h"

#define PATTERN_PARTS_MAX 4096
#define PATTERN_DEPTH_MAX 32

bool pattern_check(const char *pattern, struct error *error);
