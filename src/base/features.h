/* What needs a library that a build may lack. For each, a file named *_absent.c stands in and says so. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct feature {
    const char *name, *purpose, *library;
    bool is_built;
};

extern const struct feature features[];
extern const size_t feature_count;
