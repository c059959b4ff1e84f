/* Does for the OpenCL layer what a newer ICD loader would: builds a table of the real functions, hands it to
 * clInitLayer, and sends the program's calls through the table that comes back. */
#include "preload/preload.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#pragma GCC visibility push(default)
#include "opencl/api.h"
#pragma GCC visibility pop

static cl_icd_dispatch real;
static const cl_icd_dispatch *_Atomic dispatch;
static void *loader;

static void fill_table(void *library)
{
    loader = library;
#define FIND_HELPER(name) real.name = (__typeof__(real.name))real_dlsym(library, #name);
#define FIND(type, name, ...) FIND_HELPER(name)
    OPENCL_TIMED_CALLS(FIND)
    OPENCL_SPECIAL_CALLS(FIND)
    OPENCL_HELPER_CALLS(FIND_HELPER)
}

/* The library that holds `symbol`, kept open for good. */
static void *library_of(void *symbol)
{
    Dl_info info;
    return symbol && dladdr(symbol, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)
                                           : NULL;
}

static const cl_icd_dispatch *start_with(void *symbol)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    /* A plug-in's loader is not in the global scope, but can be found by name. */
    void *library = symbol ? library_of(symbol) : dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NODELETE);
    pfn_clInitLayer init_layer = (pfn_clInitLayer)dlsym_in_recorder("clInitLayer");
    pthread_mutex_lock(&lock);
    if (!dispatch && library) {
        const cl_icd_dispatch *layer = NULL;
        cl_uint entries;
        fill_table(library);
        bool layered =
            init_layer && init_layer(sizeof real / sizeof(void *), &real, &entries, &layer) == CL_SUCCESS;
        dispatch = layered ? layer : &real;
    }
    pthread_mutex_unlock(&lock);
    return dispatch ? dispatch : &real;
}

#define FAILURE(type) _Generic((type)0, cl_int : CL_INVALID_OPERATION, default : NULL)

/* `forward_NAME` is our own address for it, whatever else defines NAME. */
#define DEFINE_ENTRY(type, name, ...)                                                                          \
    static type forward_##name(PARAMETERS(__VA_ARGS__))                                                        \
    {                                                                                                          \
        const cl_icd_dispatch *table = dispatch ? dispatch : start_with(real_dlsym(RTLD_NEXT, #name));         \
        return table->name ? table->name(ARGUMENTS(__VA_ARGS__)) : FAILURE(type);                              \
    }                                                                                                          \
    EXPORTED type name(__VA_ARGS__) __attribute__((alias("forward_" #name)));
OPENCL_TIMED_CALLS(DEFINE_ENTRY)
OPENCL_SPECIAL_CALLS(DEFINE_ENTRY)

static void forward_clSVMFree(cl_context context, void *address)
{
    const cl_icd_dispatch *table = dispatch ? dispatch : start_with(real_dlsym(RTLD_NEXT, "clSVMFree"));
    if (table->clSVMFree)
        table->clSVMFree(context, address);
}
EXPORTED svm_free_call clSVMFree __attribute__((alias("forward_clSVMFree")));

void *preload_substitute(void *handle, const char *name)
{
    static const struct {
        const char *name;
        void *function;
    } entries[] = {
#define ROW(type, name, ...) {#name, (void *)forward_##name},
        OPENCL_TIMED_CALLS(ROW) OPENCL_SPECIAL_CALLS(ROW) ROW(void, clSVMFree, cl_context, void *)};

    if (handle == RTLD_NEXT || handle == RTLD_DEFAULT)
        return NULL;
    for (size_t i = 0; name[0] == 'c' && name[1] == 'l' && i < sizeof entries / sizeof *entries; i++) {
        if (strcmp(name, entries[i].name) != 0)
            continue;
        /* The loader looks up the same names in vendors' libraries; those must stay as they are. */
        Dl_info info;
        void *symbol = real_dlsym(handle, name);
        if (!symbol || !dladdr(symbol, &info) ||
            strncmp(basename(info.dli_fname), "libOpenCL", strlen("libOpenCL")) != 0)
            return NULL;
        start_with(symbol);
        return library_of(symbol) == loader ? entries[i].function : NULL;
    }
    return NULL;
}
