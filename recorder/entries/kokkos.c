#include "kokkos/kokkos.h"

#define ENTRY(signature)                                                                                       \
    __attribute__((visibility("default"))) signature;                                                          \
    signature

ENTRY(void kokkosp_begin_deep_copy(struct kokkos_space to, const char *to_label, const void *to_data,
                                   struct kokkos_space from, const char *from_label, const void *from_data,
                                   uint64_t bytes))
{
    (void)to_data, (void)from_data;
    gpuline_kokkos_begin_copy(&to, to_label, &from, from_label, bytes);
}

ENTRY(void kokkosp_allocate_data(struct kokkos_space space, const char *label, const void *data,
                                 uint64_t bytes))
{
    (void)label, (void)data;
    gpuline_kokkos_allocate(&space, (int64_t)bytes);
}

ENTRY(void kokkosp_deallocate_data(struct kokkos_space space, const char *label, const void *data,
                                   uint64_t bytes))
{
    (void)label, (void)data;
    gpuline_kokkos_allocate(&space, -(int64_t)bytes);
}
