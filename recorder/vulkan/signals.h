/* Which work a semaphore or a fence stands for. Work is known by the id that a batch's last operation carries.
 *
 * A binary semaphore's signal is submitted before its wait, so it is looked up at once. A timeline's may come
 * later, and out of order, so it is looked up when the wait is over: it is the least value that is enough. */
#pragma once
#include "vulkan/layer.h"

#define AWAITED_MAX 16

/* A batch with no commands passes on all that it waited for, so a signal can stand for several. */
struct work_set {
    uint32_t count;
    uint64_t ids[AWAITED_MAX];
};

/* A wait that has not been looked up yet. */
struct timeline_wait {
    struct signals *signals;
    uint64_t value;
};

void work_set_add(struct work_set *set, uint64_t id);
void draft_awaited(struct draft *draft, const struct work_set *set);

/* `type` is OBJECT_SEMAPHORE or OBJECT_FENCE. `value` counts only for a timeline. */
void signals_set(struct device *device, enum object_type type, uint64_t handle, uint64_t value,
                 const struct work_set *work);
void signals_make_timeline(struct device *device, VkSemaphore semaphore, uint64_t value);
void signals_forget(struct device *device, enum object_type type, uint64_t handle);

/* For a wait that is over. */
void signals_find(struct device *device, enum object_type type, uint64_t handle, uint64_t value,
                  struct work_set *found);

/* For a wait that is being submitted. A binary semaphore's work is added to `found`. For a timeline the result
 * has `signals`, and must be given to signals_end_wait, even if the semaphore is destroyed meanwhile. */
struct timeline_wait signals_begin_wait(struct device *device, VkSemaphore semaphore, uint64_t value,
                                        struct work_set *found);
void signals_end_wait(struct timeline_wait wait, struct work_set *found);

/* Meanwhile, for a batch with no commands: the signal of just that value, if it has been submitted. */
void signals_find_submitted(struct timeline_wait wait, struct work_set *found);
