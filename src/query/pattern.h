/* The C library compiles a regular expression by writing its repeats out, which a short one can make take all
 * memory. This refuses those first. */
#pragma once
#include "base/error.h"

#define PATTERN_PARTS_MAX 4096
#define PATTERN_DEPTH_MAX 32

enum pattern_flag {
    PATTERN_PLAIN = 0,
    PATTERN_IGNORE_CASE = 1,
    PATTERN_BACK_REFERENCES = 2, /* a match then has no bound on its time, so never for the server */
};

bool pattern_check(const char *pattern, unsigned flags, struct error *error);

/* A text that every match holds, which is far quicker to look for than the pattern. It may be empty. */
char *pattern_required_text(const char *pattern);
