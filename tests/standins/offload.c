/* Stands in for an OpenMP runtime with a device: loads the tool, and reports one target region through the real
 * header's types. Debian's libomptarget makes no such callbacks. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>

#include <omp-tools.h>

static ompt_callback_t callbacks[64];

static ompt_set_result_t set_callback(ompt_callbacks_t event, ompt_callback_t callback)
{
    callbacks[event] = callback;
    return ompt_set_always;
}

static ompt_interface_fn_t lookup(const char *name)
{
    (void)name;
    return (ompt_interface_fn_t)set_callback;
}

int main(void)
{
    void *tool = dlopen(getenv("OMP_TOOL_LIBRARIES"), RTLD_LAZY);
    ompt_start_tool_result_t *start = ((ompt_start_tool_result_t * (*)(unsigned, const char *))
                                           dlsym(tool, "ompt_start_tool"))(0, "stand-in");
    start->initialize(lookup, 0, &start->tool_data);
    ompt_callback_target_t target = (ompt_callback_target_t)callbacks[ompt_callback_target];
    target(ompt_target_nowait, ompt_scope_begin, 1, NULL, 7, NULL);
    ((ompt_callback_target_data_op_t)callbacks[ompt_callback_target_data_op])(
        7, 8, ompt_target_data_transfer_to_device_async, NULL, 0, NULL, 1, 4096, NULL);
    ((ompt_callback_target_submit_t)callbacks[ompt_callback_target_submit])(7, 9, 32);
    target(ompt_target_nowait, ompt_scope_end, 1, NULL, 7, NULL);
    return 0;
}
