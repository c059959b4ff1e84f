#include "capture/source_table.h"

#include <stdlib.h>

#include "capture/libraries.h"
#include "core/system.h"

/* What tells Vulkan's loader of the layer, and the variable that it names. */
#define VULKAN_MANIFEST VULKAN_FOLDER "/vulkan/implicit_layer.d/gpuline.json"
#define VULKAN_OFF_VARIABLE "GPULINE_NO_VULKAN"

void preparation_set(struct preparation *preparation, const char *name, const char *value)
{
    *ARRAY_PUSH(*preparation->variables) = xprintf("%s=%s", name, value);
}

void preparation_append(struct preparation *preparation, const char *name, const char *separator,
                        const char *item)
{
    const char *before = getenv(name);
    bool has_items = before && *before;
    *ARRAY_PUSH(*preparation->variables) =
        xprintf("%s=%s%s%s", name, has_items ? before : "", has_items ? separator : "", item);
}

/* Whether another tool, started around us, holds this one way in. */
static bool injection_is_taken(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "none") != 0 && !slice_ends_with(slice_of(value), RECORDER_LIBRARY);
}

static void set_unless_taken(struct preparation *preparation, const char *name)
{
    if (!injection_is_taken(name))
        preparation_set(preparation, name, preparation->recorder);
}

/* Preloading reaches every process of the run, so it is done only on a sign that it is needed. */
static bool may_hide_libraries(const struct preparation *preparation)
{
    return preparation->options->sources_named || preparation->findings.starts_ranks || system_rank_count() > 0;
}

static struct diagnosis can(const char *how)
{
    return (struct diagnosis){.can_record = true, .detail = xstrdup(how)};
}

static struct diagnosis cannot(const char *why, const char *fix)
{
    return (struct diagnosis){.can_record = false, .detail = xstrdup(why), .fix = xstrdup(fix)};
}

static struct diagnosis taken(const char *variable)
{
    return (struct diagnosis){.can_record = false,
                              .detail = xprintf("another tool holds %s (%s)", variable, getenv(variable)),
                              .fix = xprintf("unset %s", variable)};
}

static struct diagnosis diagnose_opencl(const struct findings *findings)
{
    if (!findings->opencl_loader)
        return cannot("there is no OpenCL loader (libOpenCL.so.1)", "apt install ocl-icd-libopencl1");
    if (!findings->has_opencl_runtime)
        return cannot("no OpenCL runtime is registered with the loader",
                      "apt install pocl-opencl-icd, or your GPU vendor's runtime");
    return (struct diagnosis){
        .can_record = true,
        .detail = xprintf("%s %s", findings->opencl_has_layers ? "as a layer of" : "by preloading, ahead of",
                          findings->opencl_loader)};
}

/* A layer is the gentler way in, so preloading is only for loaders that have none. */
static void prepare_opencl(struct preparation *preparation)
{
    const struct findings *findings = &preparation->findings;
    if (preparation->options->force_preload || (findings->opencl_loader && !findings->opencl_has_layers))
        *ARRAY_PUSH(preparation->preloads) = OPENCL_PRELOAD_LIBRARY;
    else
        preparation_append(preparation, OPENCL_VARIABLE, ":", preparation->recorder);
}

/* Being linked to the loader is no sign: programs such as ffmpeg are, whatever they are asked to do. */
static enum absence_report absence_of_opencl(const struct preparation *preparation)
{
    (void)preparation;
    return ABSENCE_HINT;
}

static struct diagnosis diagnose_cuda(const struct findings *findings)
{
    if (injection_is_taken(CUDA_VARIABLE))
        return taken(CUDA_VARIABLE);
    if (!findings->cuda_driver)
        return cannot("there is no NVIDIA driver (libcuda.so.1)",
                      "install the driver (apt install nvidia-driver), or start the container with --gpus all");
    if (findings->cuptis.count == 0)
        return cannot(
            "there is no libcupti, so only programs that bring their own, like PyTorch, can be recorded",
            "conda install -c conda-forge cuda-cupti, or export " CUPTI_VARIABLE "=/path/to/libcupti.so.13");
    return (struct diagnosis){
        .can_record = true,
        .detail = xprintf("through the program's own CUPTI, or else %s", findings->cuptis.items[0])};
}

static void prepare_cuda(struct preparation *preparation)
{
    struct buffer list = {0};
    for (size_t i = 0; i < preparation->findings.cuptis.count; i++)
        buffer_printf(&list, "%s%s", i ? ":" : "", preparation->findings.cuptis.items[i]);
    preparation_set(preparation, CUPTI_VARIABLE, buffer_string(&list));
    set_unless_taken(preparation, CUDA_VARIABLE);
    buffer_free(&list);
}

/* With a driver but no CUPTI of the system's, the program may bring one, and the recorder will say if not. */
static enum absence_report absence_of_cuda(const struct preparation *preparation)
{
    if (preparation->findings.cuda_driver)
        return injection_is_taken(CUDA_VARIABLE) ? ABSENCE_NOTE : ABSENCE_UNSAID;
    return preparation->findings.links_cuda ? ABSENCE_NOTE : ABSENCE_HINT;
}

static struct diagnosis diagnose_nvtx(const struct findings *findings)
{
    (void)findings;
    return injection_is_taken(NVTX_VARIABLE) ? taken(NVTX_VARIABLE) : can("needs no GPU and no library");
}

static void prepare_nvtx(struct preparation *preparation)
{
    set_unless_taken(preparation, NVTX_VARIABLE);
}

static struct diagnosis diagnose_hip(const struct findings *findings)
{
    if (!findings->hip_runtime && !findings->rocprofiler_sdk && !findings->roctracer)
        return cannot("there is no ROCm (libamdhip64)", "install ROCm, or export ROCM_PATH=/path/to/rocm");
    if (findings->rocprofiler_sdk)
        return (struct diagnosis){.can_record = true,
                                  .detail = xprintf("through %s", findings->rocprofiler_sdk)};
    if (!findings->roctracer)
        return cannot("ROCm has neither rocprofiler-sdk nor roctracer here",
                      "apt install rocprofiler-sdk (from AMD's repository)");
    return (struct diagnosis){
        .can_record = true,
        .detail =
            xprintf("through %s, which gives no streams, sizes of grids or allocations", findings->roctracer),
        .fix =
            xstrdup(findings->rocm_is_wheels
                        ? "install a PyTorch whose wheel has librocprofiler-sdk.so"
                        : "on ROCm 6.2 or later, add the folder of librocprofiler-sdk.so to LD_LIBRARY_PATH")};
}

static void prepare_hip(struct preparation *preparation)
{
    const struct findings *findings = &preparation->findings;
    /* The SDK drops what follows the last colon. The HSA runtime splits its list at spaces, outside quotes. */
    char *item = findings->rocprofiler_sdk ? xprintf("%s:", preparation->recorder)
                                           : xprintf("\"%s\"", preparation->recorder);
    if (findings->rocprofiler_sdk)
        preparation_append(preparation, ROCPROFILER_VARIABLE, ":", item);
    else
        preparation_append(preparation, HSA_VARIABLE, " ", item);
    if (findings->rocprofiler_sdk && findings->rocm_is_wheels)
        preparation_set(preparation, ROCPROFILER_SDK_VARIABLE, findings->rocprofiler_sdk);
    if (findings->roctracer)
        preparation_set(preparation, ROCTRACER_VARIABLE, findings->roctracer);
    free(item);
}

static enum absence_report absence_of_hip(const struct preparation *preparation)
{
    return preparation->findings.links_hip ? ABSENCE_NOTE : ABSENCE_HINT;
}

static void prepare_roctx(struct preparation *preparation)
{
    if (preparation->options->sources_named || preparation->findings.roctx || preparation->findings.hip_runtime)
        *ARRAY_PUSH(preparation->preloads) = ROCTX_PRELOAD_LIBRARY;
}

static struct diagnosis diagnose_mpi(const struct findings *findings)
{
    if (!findings->mpi)
        return can("by preloading, ahead of the program's Open MPI or MPICH; none is installed system-wide");
    return (struct diagnosis){.can_record = true,
                              .detail = xprintf("by preloading, ahead of %s", findings->mpi)};
}

static void prepare_mpi(struct preparation *preparation)
{
    preparation->needs_hooks |= preparation->findings.links_mpi || may_hide_libraries(preparation);
}

static struct diagnosis diagnose_openmp(const struct findings *findings)
{
    const char *tools = getenv("OMP_TOOL");
    if (tools && strcasecmp(tools, "disabled") == 0)
        return cannot("OMP_TOOL disables tools", "unset OMP_TOOL");
    if (findings->links_libgomp && !findings->links_libomp)
        return cannot("the program uses GCC's libgomp, which has no interface for tools",
                      findings->libomp
                          ? "gpuline record --libomp runs the same binary on LLVM's libomp"
                          : "apt install libomp5, and run the same binary on it with gpuline record --libomp");
    return can("through OMPT, on LLVM's and Intel's runtimes; --libomp for GCC's programs");
}

static void prepare_openmp(struct preparation *preparation)
{
    preparation_append(preparation, OPENMP_VARIABLE, ":", preparation->recorder);
}

static enum absence_report absence_of_openmp(const struct preparation *preparation)
{
    return preparation->options->use_libomp ? ABSENCE_UNSAID : ABSENCE_NOTE;
}

static struct diagnosis diagnose_kokkos(const struct findings *findings)
{
    (void)findings;
    return injection_is_taken(KOKKOS_VARIABLE)       ? taken(KOKKOS_VARIABLE)
           : injection_is_taken(OLD_KOKKOS_VARIABLE) ? taken(OLD_KOKKOS_VARIABLE)
                                                     : can("as a Kokkos tool");
}

static void prepare_kokkos(struct preparation *preparation)
{
    if (injection_is_taken(KOKKOS_VARIABLE) || injection_is_taken(OLD_KOKKOS_VARIABLE))
        return;
    preparation_set(preparation, KOKKOS_VARIABLE, preparation->recorder);
    if (preparation->findings.links_old_kokkos || preparation->options->sources_named)
        preparation_set(preparation, OLD_KOKKOS_VARIABLE, preparation->recorder);
}

static void prepare_caliper(struct preparation *preparation)
{
    preparation->needs_hooks |= preparation->findings.caliper || may_hide_libraries(preparation);
}

static void prepare_io(struct preparation *preparation)
{
    preparation->needs_hooks = true;
}

static void prepare_pytorch(struct preparation *preparation)
{
    preparation->needs_hooks = true;
}

static struct diagnosis diagnose_vulkan(const struct findings *findings)
{
    if (!findings->vulkan_loader)
        return cannot("there is no Vulkan loader (libvulkan.so.1)",
                      "apt install libvulkan1, unless the program brings its own");
    if (getenv(VULKAN_OFF_VARIABLE))
        return cannot(VULKAN_OFF_VARIABLE " turns the layer off", "unset " VULKAN_OFF_VARIABLE);
    struct error ignored = {0};
    char *manifest = library_of_ours(VULKAN_MANIFEST, &ignored);
    bool has_manifest = manifest != NULL;
    free(manifest);
    if (!has_manifest)
        return cannot("lib/" VULKAN_MANIFEST " is missing", "build or install gpuline again");
    return (struct diagnosis){.can_record = true,
                              .detail = xprintf("as an implicit layer of %s", findings->vulkan_loader)};
}

static enum absence_report absence_of_vulkan(const struct preparation *preparation)
{
    return preparation->findings.vulkan_loader ? ABSENCE_HINT : ABSENCE_UNSAID;
}

static void prepare_vulkan(struct preparation *preparation)
{
    const char *before = getenv(VULKAN_VARIABLE), *recorder = preparation->recorder;
    *ARRAY_PUSH(*preparation->variables) =
        xprintf(VULKAN_VARIABLE "=%s:%.*s" VULKAN_FOLDER, before && *before ? before : VULKAN_USUAL_FOLDERS,
                (int)(basename(recorder) - recorder), recorder);
}

/* LD_PRELOAD is split at spaces. */
static bool can_preload(void)
{
    struct error ignored = {0};
    char *path = library_of_ours(OPENGL_PRELOAD_LIBRARY, &ignored);
    bool is_possible = path && !strchr(path, ' ');
    free(path);
    return is_possible;
}

static struct diagnosis diagnose_opengl(const struct findings *findings)
{
    if (!findings->opengl)
        return cannot("there is no OpenGL (libGL.so.1 or libEGL.so.1)",
                      "apt install libgl1 libegl1, or if the program brings its own, name opengl in --trace");
    if (!can_preload())
        return cannot(OPENGL_PRELOAD_LIBRARY " is missing, or its path has a space",
                      "install gpuline in a folder with no space in its path");
    return (struct diagnosis){.can_record = true,
                              .detail =
                                  xprintf("through GLX and EGL, by preloading, ahead of %s", findings->opengl)};
}

/* OpenGL has no way in for tools, and most programs load it only as they run. */
static void prepare_opengl(struct preparation *preparation)
{
    if ((preparation->findings.opengl || preparation->options->sources_named) && can_preload())
        *ARRAY_PUSH(preparation->preloads) = OPENGL_PRELOAD_LIBRARY;
}

static enum absence_report absence_of_opengl(const struct preparation *preparation)
{
    return preparation->findings.opengl ? ABSENCE_HINT : ABSENCE_UNSAID;
}

const struct source_row source_table[SOURCE_COUNT] = {
    [SOURCE_OPENCL] = {.name = "opencl",
                       .prepare = prepare_opencl,
                       .diagnose = diagnose_opencl,
                       .unavailable_code = "opencl-unavailable",
                       .absence = absence_of_opencl},
    [SOURCE_CUDA] = {.name = "cuda",
                     .prepare = prepare_cuda,
                     .diagnose = diagnose_cuda,
                     .unavailable_code = "cuda-unavailable",
                     .absence = absence_of_cuda},
    [SOURCE_NVTX] = {.name = "nvtx",
                     .prepare = prepare_nvtx,
                     .diagnose = diagnose_nvtx,
                     .unavailable_code = "nvtx-unavailable"},
    [SOURCE_HIP] = {.name = "hip",
                    .prepare = prepare_hip,
                    .diagnose = diagnose_hip,
                    .unavailable_code = "hip-unavailable",
                    .absence = absence_of_hip},
    [SOURCE_ROCTX] = {.name = "roctx",
                      .prepare = prepare_roctx,
                      .how = "by preloading, where there is ROCm or --trace names it"},
    [SOURCE_MPI] = {.name = "mpi", .prepare = prepare_mpi, .diagnose = diagnose_mpi},
    [SOURCE_OPENMP] = {.name = "openmp",
                       .prepare = prepare_openmp,
                       .diagnose = diagnose_openmp,
                       .unavailable_code = "openmp-unavailable",
                       .absence = absence_of_openmp},
    [SOURCE_KOKKOS] = {.name = "kokkos",
                       .prepare = prepare_kokkos,
                       .diagnose = diagnose_kokkos,
                       .unavailable_code = "kokkos-unavailable"},
    [SOURCE_CALIPER] = {.name = "caliper",
                        .prepare = prepare_caliper,
                        .how = "by preloading, where the program links libcaliper or --trace names it"},
    [SOURCE_IO] = {.name = "io", .prepare = prepare_io, .how = "by preloading, when --trace names it"},
    [SOURCE_VULKAN] = {.name = "vulkan",
                       .prepare = prepare_vulkan,
                       .diagnose = diagnose_vulkan,
                       .unavailable_code = "vulkan-unavailable",
                       .absence = absence_of_vulkan},
    [SOURCE_PYTORCH] = {.name = "pytorch", .prepare = prepare_pytorch, .how = "by preloading, with --pytorch"},
    [SOURCE_OPENGL] = {.name = "opengl",
                       .prepare = prepare_opengl,
                       .diagnose = diagnose_opengl,
                       .unavailable_code = "opengl-unavailable",
                       .absence = absence_of_opengl},
};

struct diagnosis source_diagnose(enum source_id source, const struct findings *findings)
{
    return source_table[source].diagnose ? source_table[source].diagnose(findings)
                                         : can(source_table[source].how);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    free(diagnosis->detail);
    free(diagnosis->fix);
}
