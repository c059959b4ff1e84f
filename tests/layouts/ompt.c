/* Compiled against the real header; it only has to compile. */
#include <stddef.h>

#include <omp-tools.h>

#include "openmp/ompt_abi.h"

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #theirs)

SAME(sizeof(struct tool_start), sizeof(ompt_start_tool_result_t));
SAME(ON_THREAD_BEGIN, ompt_callback_thread_begin);
SAME(ON_PARALLEL_BEGIN, ompt_callback_parallel_begin);
SAME(ON_PARALLEL_END, ompt_callback_parallel_end);
SAME(ON_TASK_CREATE, ompt_callback_task_create);
SAME(ON_TASK_SCHEDULE, ompt_callback_task_schedule);
SAME(ON_IMPLICIT_TASK, ompt_callback_implicit_task);
SAME(ON_TARGET, ompt_callback_target);
SAME(ON_TARGET_SUBMIT, ompt_callback_target_submit);
SAME(ON_MUTEX_RELEASED, ompt_callback_mutex_released);
SAME(ON_WORK, ompt_callback_work);
SAME(ON_MASKED, ompt_callback_masked);
SAME(ON_SYNC_REGION, ompt_callback_sync_region);
SAME(ON_MUTEX_ACQUIRE, ompt_callback_mutex_acquire);
SAME(ON_MUTEX_ACQUIRED, ompt_callback_mutex_acquired);
SAME(ON_TARGET_DATA, ompt_callback_target_data_op);
SAME(TOOL_BEGIN, ompt_scope_begin);
SAME(TOOL_END, ompt_scope_end);
SAME(TOOL_THREAD_WORKER, ompt_thread_worker);
SAME(TOOL_TASK_INITIAL, ompt_task_initial);
SAME(TOOL_TASK_COMPLETE, ompt_task_complete);
SAME(TOOL_TASK_YIELD, ompt_task_yield);
SAME(TOOL_TASK_CANCEL, ompt_task_cancel);
SAME(TOOL_TASK_DETACH, ompt_task_detach);
SAME(TOOL_TASK_SWITCH, ompt_task_switch);
SAME(TOOL_WORK_LOOP, ompt_work_loop);
SAME(TOOL_WORK_SINGLE_EXECUTOR, ompt_work_single_executor);
SAME(TOOL_WORK_SINGLE_OTHER, ompt_work_single_other);
SAME(TOOL_MUTEX_CRITICAL, ompt_mutex_critical);
SAME(TOOL_MUTEX_ATOMIC, ompt_mutex_atomic);
SAME(TOOL_MUTEX_ORDERED, ompt_mutex_ordered);
SAME(TOOL_SYNC_TASKWAIT, ompt_sync_region_taskwait);
SAME(TOOL_SYNC_TASKGROUP, ompt_sync_region_taskgroup);
SAME(TOOL_SYNC_REDUCTION, ompt_sync_region_reduction);
SAME(TOOL_DATA_ALLOCATE, ompt_target_data_alloc);
SAME(TOOL_DATA_TO_DEVICE, ompt_target_data_transfer_to_device);
SAME(TOOL_DATA_FROM_DEVICE, ompt_target_data_transfer_from_device);
SAME(TOOL_DATA_DELETE, ompt_target_data_delete);
SAME(TOOL_DATA_ASYNC + TOOL_DATA_DELETE, ompt_target_data_delete_async);
SAME(TOOL_TARGET_NOWAIT + ompt_target, ompt_target_nowait);
