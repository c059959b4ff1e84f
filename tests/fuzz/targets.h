/* One target for each parser. Each takes any bytes, and must end in a result or an error. scripts/fuzz runs
 * them under libFuzzer, and tests/unit/findings_test.c replays what that found. */
#pragma once
#include "base/slice.h"

struct fuzz_target {
    const char *name;
    void (*run)(const struct fuzz_target *target, struct slice input);
    const char *formats[3]; /* the importers that it is for */
};

/* NULL if there is none. */
const struct fuzz_target *fuzz_target_named(const char *name);
