/* A stand-in for the part of libcaliper that its C macros use. It counts the calls that reach it. */
#include "caliper.h"

#include <stdio.h>

#define SKIP_EVENTS 64

static char names[8][64] = {"loop", "quiet"};
static uint64_t name_count = 2;
int cali_calls;

uint64_t cali_make_loop_iteration_attribute(const char *name)
{
    snprintf(names[name_count], sizeof *names, "iteration#%s", name);
    return name_count++;
}

const char *cali_attribute_name(uint64_t id)
{
    return names[id];
}

int cali_attribute_properties(uint64_t id)
{
    return id == CALI_QUIET ? SKIP_EVENTS : 0;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define COUNTED(signature)                                                                                     \
    void signature                                                                                             \
    {                                                                                                          \
        cali_calls++;                                                                                          \
    }
FOR_EACH_CALL(COUNTED) /* NOLINT(misc-unused-parameters) */
