/* libgpuline-recorder.so. It only forwards, so a process has one recorder even if the program brought a
 * libgpuline.so of its own. Each is a tail call, since some entries find their runtime by the return address;
 * the build always optimises this file for that reason. */
#include <stdint.h>

#include "core/entries.h"

typedef uintptr_t entry(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define FORWARD(name)                                                                                          \
    entry gpuline_entry_##name;                                                                                \
    __attribute__((visibility("default"))) entry name;                                                         \
    uintptr_t name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f)               \
    {                                                                                                          \
        return gpuline_entry_##name(a, b, c, d, e, f);                                                         \
    }

FOR_EACH_ENTRY(FORWARD)
