/* The hooks that take a memory space, whose name Kokkos passes by value. That is too large to be passed on by a
 * tail call, so entries/kokkos.c calls these. */
#pragma once
#include <stdint.h>

struct kokkos_space {
    char name[64];
};

__attribute__((visibility("default"))) void gpuline_kokkos_begin_copy(const struct kokkos_space *to,
                                                                      const char *to_label,
                                                                      const struct kokkos_space *from,
                                                                      const char *from_label, uint64_t bytes);
__attribute__((visibility("default"))) void gpuline_kokkos_allocate(const struct kokkos_space *space,
                                                                    int64_t bytes);
