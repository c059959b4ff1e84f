#include "opencl/layer.h"

#include <dlfcn.h>

#include "core/capture.h"
#include "stacks/stacks.h"

cl_icd_dispatch next;
pthread_mutex_t opencl_lock = PTHREAD_MUTEX_INITIALIZER;

static cl_icd_dispatch traced;

void call_draft(struct draft *draft, uint32_t name, uint64_t start)
{
    draft_span(draft, KIND_API, name, start, recorder_ticks());
    draft->span.roles = SPAN_IN_TICKS;
    draft->span.category = LITERAL("opencl");
    draft_stack(draft);
}

void call_record(uint32_t name, uint64_t start, cl_int result)
{
    if (!capture_is_on())
        return;
    struct draft draft;
    call_draft(&draft, name, start);
    if (result != CL_SUCCESS)
        DRAFT_INTEGER(&draft, "error", (int64_t)result);
    draft_write(&draft);
}

/* Functions that return an object report errors elsewhere. */
#define STATUS_OF(result) _Generic((result), cl_int : (result), default : CL_SUCCESS)

#define DEFINE_TIMED(type, name, ...)                                                                          \
    static type traced_##name(PARAMETERS(__VA_ARGS__))                                                         \
    {                                                                                                          \
        uint32_t id = LITERAL(#name);                                                                          \
        uint64_t start = recorder_ticks();                                                                     \
        type result = next.name(ARGUMENTS(__VA_ARGS__));                                                       \
        call_record(id, start, STATUS_OF(result));                                                             \
        return result;                                                                                         \
    }
OPENCL_TIMED_CALLS(DEFINE_TIMED)

cl_int traced_clFinish(cl_command_queue queue)
{
    uint64_t start = recorder_ticks();
    bool is_shown = BEGIN_WAIT("clFinish");
    cl_int result = next.clFinish(queue);
    open_call_end(is_shown);
    call_record(LITERAL("clFinish"), start, result);
    commands_collect();
    return result;
}

cl_int traced_clWaitForEvents(cl_uint count, const cl_event *events)
{
    uint64_t start = recorder_ticks();
    bool is_shown = BEGIN_WAIT("clWaitForEvents");
    cl_int result = next.clWaitForEvents(count, events);
    open_call_end(is_shown);
    if (result == CL_SUCCESS && capture_is_on()) {
        struct draft draft;
        call_draft(&draft, LITERAL("clWaitForEvents"), start);
        commands_draft_waits(&draft, count, events);
        draft_write(&draft);
    } else {
        call_record(LITERAL("clWaitForEvents"), start, result);
    }
    commands_collect();
    return result;
}

cl_int traced_clGetEventInfo(cl_event event, cl_event_info name, size_t size, void *value, size_t *size_out)
{
    cl_int result = next.clGetEventInfo(event, name, size, value, size_out);
    if (result != CL_SUCCESS || name != CL_EVENT_COMMAND_EXECUTION_STATUS || !value)
        return result;
    if (*(cl_int *)value > CL_COMPLETE) {
        spin_saw_unfinished(event);
    } else {
        spin_saw_finished(event);
        commands_collect();
    }
    return result;
}

/* The events that we hold keep their queue and context alive, so let go of them first. */
cl_int traced_clReleaseCommandQueue(cl_command_queue queue)
{
    commands_collect();
    uint64_t start = recorder_ticks();
    cl_int result = next.clReleaseCommandQueue(queue);
    call_record(LITERAL("clReleaseCommandQueue"), start, result);
    return result;
}

cl_int traced_clReleaseContext(cl_context context)
{
    commands_collect();
    uint64_t start = recorder_ticks();
    cl_int result = next.clReleaseContext(context);
    call_record(LITERAL("clReleaseContext"), start, result);
    return result;
}

cl_event traced_clCreateUserEvent(cl_context context, cl_int *status)
{
    uint64_t start = recorder_ticks();
    cl_event event = next.clCreateUserEvent(context, status);
    struct draft draft;
    call_draft(&draft, LITERAL("clCreateUserEvent"), start);
    draft.span.roles |= SPAN_AWAITABLE;
    draft.span.correlation = commands_new_correlation();
    commands_remember_event(event, draft.span.correlation);
    if (capture_is_on())
        draft_write(&draft);
    return event;
}

static void lock_tables(void)
{
    pthread_mutex_lock(&opencl_lock);
}

static void unlock_tables(void)
{
    pthread_mutex_unlock(&opencl_lock);
}

static void after_fork_in_child(void)
{
    commands_forget_after_fork();
    unlock_tables();
}

/* Our thread calls through the loader until the program exits, also if the program closes it with dlclose. */
static void keep_loader(const void *address)
{
    Dl_info loader;
    if (dladdr(address, &loader))
        dlopen(loader.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

EXPORTED cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                               size_t *param_value_size_ret)
{
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    static const char name[] = "gpuline";
    size_t size = param_name == CL_LAYER_API_VERSION ? sizeof version : sizeof name;
    if ((param_name != CL_LAYER_API_VERSION && param_name != CL_LAYER_NAME) ||
        (param_value && param_value_size < size))
        return CL_INVALID_VALUE;
    if (param_value)
        memcpy(param_value, param_name == CL_LAYER_API_VERSION ? (const void *)&version : name, size);
    if (param_value_size_ret)
        *param_value_size_ret = size;
    return CL_SUCCESS;
}

EXPORTED cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                            cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
    static _Atomic bool in_use;
    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret || !recorder_attach(SOURCE_OPENCL))
        return CL_INVALID_VALUE;
    if (atomic_exchange(&in_use, true)) {
        recorder_note("second-loader", 1, "the program uses two OpenCL loaders; only the first is recorded");
        return CL_INVALID_VALUE;
    }
    size_t known_entries = sizeof next / sizeof(void *);
    *num_entries_ret = num_entries < known_entries ? num_entries : (cl_uint)known_entries;
    memcpy(&next, target_dispatch, *num_entries_ret * sizeof(void *));
    traced = next;
#define INSTALL(type, name, ...) traced.name = next.name ? traced_##name : NULL;
    OPENCL_TIMED_CALLS(INSTALL)
    OPENCL_SPECIAL_CALLS(INSTALL)
    INSTALL(void, clSVMFree, cl_context, void *)
    *layer_dispatch_ret = &traced;

    keep_loader(__builtin_return_address(0));
    pthread_atfork(lock_tables, unlock_tables, after_fork_in_child);
    recorder_property("opencl", "recorded");
    return CL_SUCCESS;
}
