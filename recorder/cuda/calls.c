#include "cuda/cuda.h"

#include <stdio.h>

#include "core/open_calls.h"
#include "stacks/stacks.h"

#define FUNCTIONS_MAX 2048
#define NAME_BYTES 128

/* Frameworks make several of these for each launch. */
static const char *const queries[] = {"cudaGetDevice",
                                      "cudaGetLastError",
                                      "cudaPeekAtLastError",
                                      "cudaGetKernel",
                                      "cudaPushCallConfiguration",
                                      "cudaPopCallConfiguration",
                                      "cuCtxGetCurrent",
                                      "cuCtxGetDevice",
                                      "cuCtxGetId",
                                      "cuDeviceGetAttribute",
                                      "cuDevicePrimaryCtxGetState",
                                      "cuFuncGetAttribute",
                                      "cuFuncGetName",
                                      "cuFuncGetParamInfo",
                                      "cuGetProcAddress",
                                      "cuKernelGetAttribute",
                                      "cuKernelGetName",
                                      "cuKernelGetParamInfo",
                                      "cuPointerGetAttribute",
                                      "cuPointerGetAttributes",
                                      "cuStreamGetCaptureInfo",
                                      "cuStreamIsCapturing"};

static const char *const waits[] = {"cudaDeviceSynchronize", "cudaEventSynchronize", "cudaStreamSynchronize",
                                    "cudaThreadSynchronize", "cudaMemcpy",           "cuCtxSynchronize",
                                    "cuEventSynchronize",    "cuStreamSynchronize",  "cuMemcpyDtoH"};

static _Atomic uint32_t
    wait_labels[2][FUNCTIONS_MAX]; /* of the runtime's and the driver's; 0 for other calls */

/* Whatever its suffixes, as in "cuStreamGetCaptureInfo_v2_ptsz", and with or without the "__" of those
 * that nvcc writes around a launch. */
static bool is_among(const char *const *names, size_t count, const char *name)
{
    name += strspn(name, "_");
    size_t size = strcspn(name, "_");
    for (size_t i = 0; i < count; i++)
        if (strlen(names[i]) == size && memcmp(names[i], name, size) == 0)
            return true;
    return false;
}

static bool is_query(const char *name)
{
    return is_among(queries, COUNT_OF(queries), name);
}

static bool is_wait(const char *name)
{
    return is_among(waits, COUNT_OF(waits), name);
}

static const char *name_given(int domain, uint32_t id)
{
    const char *name = NULL;
    return cupti.GetCallbackName(domain, id, &name) == CUPTI_OK ? name : NULL;
}

static void spell_name(char name[NAME_BYTES], int domain, uint32_t id)
{
    const char *given = name_given(domain, id);
    if (given)
        snprintf(name, NAME_BYTES, "%s", given);
    else
        snprintf(name, NAME_BYTES, "CUDA %s call %u", domain == DOMAIN_DRIVER ? "driver" : "runtime", id);
    /* "cudaLaunchKernel_v7000" */
    char *suffix = strrchr(name, '_');
    if (suffix && suffix[1] == 'v' && suffix[2] && strspn(suffix + 2, "0123456789") == strlen(suffix + 2))
        *suffix = '\0';
}

static struct cuda_function look_up(int domain, uint32_t id)
{
    char name[NAME_BYTES];
    spell_name(name, domain, id);
    return (struct cuda_function){.name = recorder_string(name),
                                  .is_query = is_query(name),
                                  .records_event = strstr(name, "EventRecord") != NULL};
}

struct cuda_function cuda_function(int domain, uint32_t id)
{
    static _Alignas(8) _Atomic struct cuda_function known[2][FUNCTIONS_MAX];
    if (id >= FUNCTIONS_MAX)
        return look_up(domain, id);
    struct cuda_function function = known[domain == DOMAIN_DRIVER][id];
    if (!function.name)
        known[domain == DOMAIN_DRIVER][id] = function = look_up(domain, id);
    return function;
}

static void mute_in(int domain, int (*enable)(uint32_t id, uint8_t on))
{
    for (uint32_t id = 1; enable && id < FUNCTIONS_MAX; id++) {
        const char *name = name_given(domain, id);
        if (name && is_query(name))
            enable(id, 0);
    }
}

void cuda_watch_for_stacks(void *subscriber)
{
    static const int domains[] = {DOMAIN_RUNTIME, DOMAIN_DRIVER};
    for (size_t i = 0; stacks_are_on && i < COUNT_OF(domains); i++)
        for (uint32_t id = 1; id < FUNCTIONS_MAX; id++)
            if (stacks_suit_call(name_given(domains[i], id)))
                cupti.EnableCallback(1, subscriber, domains[i], id);
}

void cuda_watch_waits(void *subscriber)
{
    static const int domains[] = {DOMAIN_RUNTIME, DOMAIN_DRIVER};
    for (size_t i = 0; i < COUNT_OF(domains); i++)
        for (uint32_t id = 1; id < FUNCTIONS_MAX; id++) {
            const char *given = name_given(domains[i], id);
            if (!given || !is_wait(given))
                continue;
            char name[NAME_BYTES];
            spell_name(name, domains[i], id);
            bool is_driver = domains[i] == DOMAIN_DRIVER;
            wait_labels[is_driver][id] = recorder_call_label(
                KIND_API, is_driver ? LITERAL("cuda_driver") : LITERAL("cuda_runtime"), name);
            cupti.EnableCallback(1, subscriber, domains[i], id);
        }
}

/* The runtime's wait makes the driver's, and only the outer one is shown. */
void cuda_follow_wait(int domain, uint32_t id, const struct cupti_call_site *call)
{
    static _Thread_local uint32_t shown;
    uint32_t label = id < FUNCTIONS_MAX ? wait_labels[domain == DOMAIN_DRIVER][id] : 0;
    if (!label)
        return;
    if (call->site == SITE_ENTER && !shown) {
        shown = open_call_begin(label) ? label : 0;
    } else if (call->site != SITE_ENTER && shown == label) {
        open_call_end(true);
        shown = 0;
    }
}

/* An older CUPTI cannot, and its records of them are dropped when they come. */
void cuda_mute_queries(void)
{
    mute_in(DOMAIN_RUNTIME, cupti.ActivityEnableRuntimeApi);
    mute_in(DOMAIN_DRIVER, cupti.ActivityEnableDriverApi);
    if (cupti.ActivityEnableAllSyncRecords)
        cupti.ActivityEnableAllSyncRecords(0);
}
