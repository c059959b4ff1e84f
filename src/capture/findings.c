#include "capture/findings.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/libraries.h"
#include "core/pool.h"
#include "core/wheels.h"

static void path_list_free(path_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

/* Takes over `path`, which may be NULL. */
static void add_new_file(path_list *list, char *path)
{
    char *real = path ? realpath(path, NULL) : NULL;
    free(path);
    for (size_t i = 0; real && i < list->count; i++)
        if (strcmp(list->items[i], real) == 0)
            string_replace(&real, NULL);
    if (real)
        *ARRAY_PUSH(*list) = real;
}

/* Those in `folder` whose names match, the last first. glibc's glob frees twice if memory runs out. */
static path_list files_matching(const char *folder, const char *pattern)
{
    path_list found = {0};
    struct dirent **entries = NULL;
    for (int i = scandir(folder, &entries, NULL, alphasort); i-- > 0; free(entries[i]))
        if (fnmatch(pattern, entries[i]->d_name, FNM_EXTMATCH | FNM_PERIOD) == 0)
            *ARRAY_PUSH(found) = xprintf("%s/%s", folder, entries[i]->d_name);
    free(entries);
    return found;
}

static void add_toolkit_cuptis(path_list *list, const char *root)
{
    static const char *const places[] = {"extras/CUPTI/lib64", "lib", "lib64"};
    for (size_t place = 0; place < COUNT_OF(places); place++) {
        char *folder = xprintf("%s/%s", root, places[place]);
        path_list found = files_matching(folder, "libcupti.so.@(1[0-9]|11.8)");
        for (size_t i = 0; i < found.count; i++)
            add_new_file(list, found.items[i]);
        free(found.items);
        free(folder);
    }
}

/* The recorder tries them in turn, since one may be too new for the driver. */
static void find_cuptis(path_list *list, const struct libraries *libraries, const char *program)
{
    static const char *const wheels[] = {CUPTI_WHEEL_PLACES};
    static const char *const roots[] = {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"};
    const char *chosen = getenv(CUPTI_VARIABLE);
    for (struct slice rest = slice_of(chosen ? chosen : ""); rest.size;)
        add_new_file(list, slice_dup(slice_split(&rest, ':')));
    if (chosen)
        return;
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *root = getenv(roots[i]);
        if (root && *root)
            add_toolkit_cuptis(list, root);
    }
    add_new_file(list, libraries_on_system(libraries, "libcupti.so.13"));
    add_new_file(list, libraries_on_system(libraries, "libcupti.so.12"));
    path_list toolkits = files_matching("/usr/local", "cuda*");
    for (size_t i = 0; i < toolkits.count; i++)
        add_toolkit_cuptis(list, toolkits.items[i]);
    path_list_free(&toolkits);
    char wheel[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(wheels); i++)
        add_new_file(list, wheels_find(program, wheels[i], wheel) ? xstrdup(wheel) : NULL);
}

static char *in_folder(struct slice folder, const char *name)
{
    char *path = xprintf("%.*s/%s", SLICE_ARGS(folder), name);
    if (access(path, R_OK) != 0)
        string_replace(&path, NULL);
    return path;
}

static char *beside(const char *library, const char *name)
{
    return library ? in_folder((struct slice){library, (size_t)(strrchr(library, '/') - library)}, name) : NULL;
}

static char *in_rocm(const struct libraries *libraries, const char *hip, const char *name)
{
    const char *root = getenv("ROCM_PATH");
    char *folder = xprintf("%s/lib", root ? root : "/opt/rocm");
    char *path = beside(hip, name);
    path = path ? path : libraries_on_system(libraries, name);
    path = path ? path : in_folder(slice_of(folder), name);
    free(folder);
    return path;
}

static void find_system_rocm(struct findings *findings, const struct libraries *libraries)
{
    static const char *const runtimes[] = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6",
                                           "libamdhip64.so.5"};
    char *linked = libraries_linked(libraries, "libamdhip64.so");
    /* HIP aborts a program that is given a tool if it cannot load the SDK, so only the places where it looks
     * count. */
    findings->rocprofiler_sdk = libraries_on_system(libraries, "librocprofiler-sdk.so");
    findings->rocprofiler_sdk =
        findings->rocprofiler_sdk ? findings->rocprofiler_sdk : beside(linked, "librocprofiler-sdk.so");
    findings->roctracer = in_rocm(libraries, linked, "libroctracer64.so.4");
    findings->hip_runtime = linked;
    for (size_t i = 0; i < COUNT_OF(runtimes) && !findings->hip_runtime; i++)
        findings->hip_runtime = in_rocm(libraries, NULL, runtimes[i]);
}

static bool links(const struct libraries *libraries, const char *prefix)
{
    char *path = libraries_linked(libraries, prefix);
    free(path);
    return path != NULL;
}

/* A wheel brings a whole ROCm, and Python loads that one whatever the system has. A second copy of the SDK
 * would hang the program, and so could the system's SDK beside the wheel's roctracer. */
static void find_rocm(struct findings *findings, const struct libraries *libraries, const char *program)
{
    struct wheel_rocm wheel;
    const char *chosen = getenv(ROCPROFILER_SDK_VARIABLE);
    findings->links_hip = links(libraries, "libamdhip64.so");
    if (!findings->links_hip && wheels_find_rocm(program, &wheel)) {
        findings->rocm_is_wheels = true;
        findings->hip_runtime = xstrdup(wheel.hip);
        findings->rocprofiler_sdk = wheel.sdk[0] ? xstrdup(wheel.sdk) : NULL;
        findings->roctracer = wheel.roctracer[0] ? xstrdup(wheel.roctracer) : NULL;
    } else {
        find_system_rocm(findings, libraries);
    }
    if (chosen && *chosen)
        string_replace(&findings->rocprofiler_sdk, xstrdup(chosen));
    findings->roctx = libraries_linked(libraries, "libroctx64.so");
    findings->roctx =
        findings->roctx ? findings->roctx : libraries_linked(libraries, "librocprofiler-sdk-roctx.so");
}

static char *first_on_system(const struct libraries *libraries, const char *const *names)
{
    char *path = NULL;
    for (; *names && !path; names++)
        path = libraries_on_system(libraries, *names);
    return path;
}

static bool starts_ranks(const char *program)
{
    static const char *const launchers[] = {"mpirun", "mpiexec", "srun", "orterun", "prterun",
                                            "aprun",  "jsrun",   "lrun", "ibrun",   "flux"};
    for (size_t i = 0; program && i < COUNT_OF(launchers); i++)
        if (slice_is((struct slice){basename(program), strcspn(basename(program), ".")}, launchers[i]))
            return true;
    return false;
}

/* Every Caliper defines this attribute. Its name is put together here, so that gpuline does not hold it too. */
static bool holds_caliper(const char *executable)
{
    char *attribute = xprintf("cali.%s.version", "caliper");
    bool holds = executable && library_mentions(executable, attribute);
    free(attribute);
    return holds;
}

static void find_parallel_runtimes(struct findings *findings, const struct libraries *libraries,
                                   const char *program)
{
    findings->starts_ranks = starts_ranks(program);
    findings->mpi = libraries_linked(libraries, "libmpi");
    findings->links_mpi = findings->mpi != NULL;
    if (!findings->mpi)
        findings->mpi = first_on_system(
            libraries, (const char *[]){"libmpi.so.40", "libmpi.so.12", "libmpich.so.12", NULL});
    findings->caliper = libraries_linked(libraries, "libcaliper");
    findings->has_static_caliper = !findings->caliper && holds_caliper(libraries->executable);
    findings->libomp =
        first_on_system(libraries, (const char *[]){"libomp.so.5", "libomp.so", "libiomp5.so", NULL});
    findings->links_libgomp = links(libraries, "libgomp");
    findings->links_libomp = links(libraries, "libomp.") || links(libraries, "libiomp5");
    /* Later versions warn of the old variable. */
    char *kokkos = libraries_linked(libraries, "libkokkoscore");
    kokkos = kokkos ? kokkos : libraries_linked(libraries, "libtrilinos_kokkoscore");
    findings->links_old_kokkos = kokkos && !library_mentions(kokkos, KOKKOS_VARIABLE);
    free(kokkos);
}

static bool has_opencl_runtime(void)
{
    const char *folder = getenv("OCL_ICD_VENDORS");
    path_list found = files_matching(folder ? folder : "/etc/OpenCL/vendors", "*.icd");
    bool any = found.count > 0;
    path_list_free(&found);
    return any || getenv("OCL_ICD_FILENAMES") || (folder && slice_ends_with(slice_of(folder), ".icd"));
}

static char *find_opengl(const struct libraries *libraries)
{
    static const char *const names[] = {"libGL.so.1", "libGLX.so.0", "libEGL.so.1"};
    char *path = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !path; i++)
        path = libraries_linked(libraries, names[i]);
    for (size_t i = 0; i < COUNT_OF(names) && !path; i++)
        path = libraries_on_system(libraries, names[i]);
    return path;
}

void findings_gather(struct findings *findings, const char *program)
{
    struct libraries libraries;
    libraries_open(&libraries, program);
    *findings = (struct findings){.opencl_loader = libraries_linked(&libraries, "libOpenCL.so"),
                                  .cuda_driver = libraries_on_system(&libraries, "libcuda.so.1"),
                                  .links_cuda = slice_contains(buffer_slice(&libraries.linked), "\tlibcuda")};
    if (!findings->opencl_loader)
        findings->opencl_loader = libraries_on_system(&libraries, "libOpenCL.so.1");
    findings->opencl_has_layers =
        findings->opencl_loader && library_mentions(findings->opencl_loader, "OPENCL_LAYERS");
    findings->has_opencl_runtime = has_opencl_runtime();
    findings->opengl = find_opengl(&libraries);
    findings->vulkan_loader = libraries_linked(&libraries, "libvulkan.so");
    if (!findings->vulkan_loader)
        findings->vulkan_loader = libraries_on_system(&libraries, "libvulkan.so.1");
    find_cuptis(&findings->cuptis, &libraries, program);
    find_rocm(findings, &libraries, program);
    find_parallel_runtimes(findings, &libraries, program);
    libraries_close(&libraries);
}

void findings_free(struct findings *findings)
{
    char *paths[] = {
        findings->opencl_loader, findings->cuda_driver, findings->hip_runtime,  findings->rocprofiler_sdk,
        findings->roctracer,     findings->roctx,       findings->mpi,          findings->libomp,
        findings->caliper,       findings->opengl,      findings->vulkan_loader};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        free(paths[i]);
    path_list_free(&findings->cuptis);
}
