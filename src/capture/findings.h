/* What this machine has, and what the program is linked to. The rows of source_table.c go by it. */
#pragma once
#include "base/memory.h"
#include "core/injection.h"
#include "core/records.h"

typedef ARRAY(char *) path_list;

/* Each path is NULL if the library was not found. All are owned. */
struct findings {
    char *opencl_loader;
    bool opencl_has_layers, has_opencl_runtime;
    char *opengl; /* the library of GLX or of EGL */
    char *vulkan_loader;
    char *cuda_driver;
    path_list cuptis;
    char *hip_runtime, *rocprofiler_sdk, *roctracer, *roctx;
    bool rocm_is_wheels;        /* those are from the Python environment, not the system */
    bool links_cuda, links_hip; /* the program is linked to one of their libraries */
    char *mpi, *libomp, *caliper;
    bool links_mpi, links_libgomp, links_libomp, links_old_kokkos;
    bool has_static_caliper;
    bool starts_ranks; /* it is mpirun or the like, so what matters is a program that we cannot see */
};

/* `program` may be NULL. What it is linked to wins over what the system has; it is not run. */
void findings_gather(struct findings *findings, const char *program);
void findings_free(struct findings *findings);
