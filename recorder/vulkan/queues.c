/* Queues, their labels, and both forms of vkQueueSubmit. */
#include "vulkan/queues.h"

struct queue *queue_of(const struct device *device, VkQueue handle)
{
    struct queue *queue = device->queues;
    while (queue && queue->handle != handle)
        queue = queue->next;
    return queue;
}

static void add_queue(struct device *device, VkQueue handle, uint32_t family, uint32_t index)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct queue *queue = !handle || queue_of(device, handle) ? NULL : malloc(sizeof *queue);
    if (queue) {
        *queue = (struct queue){.next = device->queues,
                                .device = device,
                                .handle = handle,
                                .family = family,
                                .stream = recorder_new_id(),
                                .access = family_of(device, family)->access,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
        recorder_define_stream(queue->stream, device->id, "queue %u.%u", family, index);
        device->queues = queue;
    }
    pthread_mutex_unlock(&lock);
}

static void on_GetDeviceQueue(VkDevice handle, uint32_t family, uint32_t index, VkQueue *queue)
{
    struct device *device = device_of(handle);
    device->GetDeviceQueue(handle, family, index, queue);
    add_queue(device, *queue, family, index);
}

static void on_GetDeviceQueue2(VkDevice handle, const VkDeviceQueueInfo2 *info, VkQueue *queue)
{
    struct device *device = device_of(handle);
    device->GetDeviceQueue2(handle, info, queue);
    add_queue(device, *queue, info->queueFamilyIndex, info->queueIndex);
}

static void write_label(enum span_kind kind, struct open_region label, uint64_t end)
{
    struct draft draft;
    draft_event(&draft, kind, (uint32_t)label.name, label.ticks, end);
    draft.span.place = PLACE_NO_THREAD;
    draft.span.category = LITERAL("queue label");
    region_write_event(&draft);
}

static void on_QueueBeginDebugUtilsLabelEXT(VkQueue handle, const VkDebugUtilsLabelEXT *label)
{
    const struct device *device = device_of(handle);
    struct queue *queue = queue_of(device, handle);
    if (queue && queue->label_depth++ < QUEUE_LABELS_MAX) {
        queue->labels[queue->label_depth - 1] =
            (struct open_region){recorder_ticks(), recorder_string(label->pLabelName)};
        queue->is_frame[queue->label_depth - 1] = label_is_frame(label->pLabelName);
    } else {
        recorder_count_loss(LOSS_TOO_DEEP);
    }
    device->QueueBeginDebugUtilsLabelEXT(handle, label);
}

static void on_QueueEndDebugUtilsLabelEXT(VkQueue handle)
{
    const struct device *device = device_of(handle);
    struct queue *queue = queue_of(device, handle);
    device->QueueEndDebugUtilsLabelEXT(handle);
    if (queue && queue->label_depth && --queue->label_depth < QUEUE_LABELS_MAX)
        write_label(KIND_REGION, queue->labels[queue->label_depth], recorder_ticks());
}

static void on_QueueInsertDebugUtilsLabelEXT(VkQueue handle, const VkDebugUtilsLabelEXT *label)
{
    uint64_t now = recorder_ticks();
    write_label(KIND_MARK, (struct open_region){now, recorder_string(label->pLabelName)}, now);
    device_of(handle)->QueueInsertDebugUtilsLabelEXT(handle, label);
}

/* One call. Its batches go through submit_wait, submit_buffers and submit_signal in order. */
struct submit {
    struct device *device;
    VkQueue handle;
    struct queue *queue;           /* locked; NULL if there is none */
    struct submission *submission; /* NULL if the program's batches go as they are */
    bool takes_ours;               /* else our resets go ahead, in a call of their own */
    bool has_work;                 /* in any batch so far */
    uint64_t start, correlation;
    uint32_t buffer_count;
    buffer_list buffers; /* of all batches, with ours */
};

/* Ours are not valid in a batch that is protected, or that has a mask of devices for each buffer. A query must
 * also be written by one device alone. */
static struct submit begin_submit(VkQueue handle, uint32_t buffer_count, bool is_unusual)
{
    struct device *device = device_of(handle);
    struct submit submit = {device,
                            handle,
                            queue_of(device, handle),
                            .takes_ours = !is_unusual,
                            .start = recorder_ticks(),
                            .buffer_count = buffer_count};
    struct queue *queue = submit.queue;
    if (!queue)
        return submit;
    pthread_mutex_lock(&queue->lock);
    collect_locked(queue, 0);
    if (buffer_count && queue->access != ACCESS_NONE)
        submit.submission = submission_start(queue, !is_unusual && !device->is_group && capture_is_on());
    if (submit.submission && submit.submission->is_timed) {
        submit.correlation = new_correlation();
        clock_calibrate(device, false);
    }
    return submit;
}

static void give_up(struct submit *submit)
{
    if (submit->submission)
        submission_recycle(submit->queue, submit->submission);
    submit->submission = NULL;
    submit->correlation = 0;
}

static void submit_wait(struct submit *submit, VkSemaphore semaphore, uint64_t value)
{
    struct queue *queue = submit->queue;
    struct timeline_wait wait = signals_begin_wait(submit->device, semaphore, value, &queue->awaited);
    if (wait.signals && (queue->waits.count == AWAITED_MAX || !LIST_ADD(queue->waits, wait)))
        signals_end_wait(wait, &queue->awaited);
}

/* Gives how many buffers the batch has now. */
static uint32_t submit_buffers(struct submit *submit, const VkCommandBuffer *buffers, uint32_t count)
{
    struct queue *queue = submit->queue;
    size_t before = submit->buffers.count;
    if (count == 0)
        return 0;
    bool has_work = batch_has_work(submit->device, buffers, count);
    uint64_t id = !has_work                                  ? 0
                  : submit->correlation && !submit->has_work ? submit->correlation
                                                             : new_correlation();
    submit->has_work |= has_work;
    if (submit->submission &&
        !submission_add_batch(queue, submit->submission, id, buffers, count, &submit->buffers))
        give_up(submit);
    if (has_work) {
        queue->last_batch = submit->correlation ? id : 0;
        while (queue->waits.count)
            signals_end_wait(queue->waits.items[--queue->waits.count], &queue->awaited);
        queue->awaited.count = 0;
    }
    return (uint32_t)(submit->buffers.count - before);
}

/* A signal comes after all that its queue was given, and all that the queue has waited for since. */
static void submit_signal(struct submit *submit, enum object_type type, uint64_t handle, uint64_t value)
{
    struct queue *queue = submit->queue;
    struct work_set work = queue->awaited;
    work_set_add(&work, queue->last_batch);
    for (size_t i = 0; i < queue->waits.count; i++)
        signals_find_submitted(queue->waits.items[i], &work);
    signals_set(submit->device, type, handle, value, &work);
}

static void send_resets_ahead(struct submit *submit)
{
    struct submission *submission = submit->submission;
    VkSubmitInfo resets = {VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = (uint32_t)submission->helpers_used,
                           .pCommandBuffers = submission->helpers.items};
    if (resets.commandBufferCount &&
        submit->device->QueueSubmit(submit->handle, 1, &resets, VK_NULL_HANDLE) != VK_SUCCESS)
        give_up(submit);
}

/* True if the changed batches are to be submitted. The fence becomes ours if the program has none. */
static bool settle_submit(struct submit *submit, VkFence *fence)
{
    if (submit->queue && *fence)
        submit_signal(submit, OBJECT_FENCE, (uint64_t)*fence, 0);
    if (submit->submission && !submit->submission->script.blocks.count)
        give_up(submit);
    if (submit->submission && !submit->takes_ours)
        send_resets_ahead(submit);
    if (submit->submission && !*fence)
        *fence = submit->submission->fence;
    return submit->submission && submit->takes_ours;
}

static void keep_pending(struct submit *submit, VkFence fence)
{
    struct queue *queue = submit->queue;
    struct submission *submission = submit->submission;
    submission->correlation = submit->correlation;
    submission->call_start = submit->start;
    submission->follows_gap = queue->has_gap;
    bool has_label = queue->label_depth && queue->label_depth <= QUEUE_LABELS_MAX &&
                     !queue->is_frame[queue->label_depth - 1];
    submission->queue_label = has_label ? (uint32_t)queue->labels[queue->label_depth - 1].name : 0;
    /* Should this fail, the device is lost or out of memory, and the submission is never seen to finish. */
    if (fence != submission->fence)
        submit->device->QueueSubmit(submit->handle, 0, NULL, submission->fence);
    *(queue->first ? &queue->last->next : &queue->first) = submission;
    queue->last = submission;
}

static VkResult end_submit(struct submit *submit, uint32_t name, VkFence fence, VkResult result)
{
    struct queue *queue = submit->queue;
    if (result != VK_SUCCESS)
        give_up(submit);
    if (submit->submission)
        keep_pending(submit, fence);
    if (queue) {
        queue->has_gap = submit->buffer_count ? !submit->correlation : queue->has_gap;
        pthread_mutex_unlock(&queue->lock);
    }
    if (result == VK_SUCCESS && submit->buffer_count && !submit->correlation && capture_is_on())
        submit->device->shortfalls[queue && queue->access == ACCESS_NONE ? SHORTFALL_UNTIMED_QUEUE
                                                                         : SHORTFALL_UNTIMED_SUBMIT]++;
    struct draft draft;
    draft_call(&draft, KIND_API, name, submit->start, result);
    DRAFT_INTEGER(&draft, "command buffers", submit->buffer_count);
    bool launches = submit->correlation && submit->has_work;
    draft.span.correlation = launches ? submit->correlation : 0;
    draft.span.roles |= launches ? SPAN_LAUNCHES | SPAN_EXPECTS_WORK : 0;
    (launches ? draft_write : region_write_event)(&draft);
    free(submit->buffers.items);
    return result;
}

static bool is_unusual(const VkSubmitInfo *batch)
{
    const VkProtectedSubmitInfo *protection =
        find_in_chain(batch->pNext, VK_STRUCTURE_TYPE_PROTECTED_SUBMIT_INFO);
    return (protection && protection->protectedSubmit) ||
           find_in_chain(batch->pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);
}

static uint32_t take_batch(struct submit *submit, const VkSubmitInfo *batch)
{
    static const VkTimelineSemaphoreSubmitInfo no_values;
    const VkTimelineSemaphoreSubmitInfo *values =
        find_in_chain(batch->pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
    values = values ? values : &no_values;
    for (uint32_t i = 0; i < batch->waitSemaphoreCount; i++)
        submit_wait(submit, batch->pWaitSemaphores[i],
                    values->pWaitSemaphoreValues && i < values->waitSemaphoreValueCount
                        ? values->pWaitSemaphoreValues[i]
                        : 0);
    uint32_t count = submit_buffers(submit, batch->pCommandBuffers, batch->commandBufferCount);
    for (uint32_t i = 0; i < batch->signalSemaphoreCount; i++)
        submit_signal(submit, OBJECT_SEMAPHORE, (uint64_t)batch->pSignalSemaphores[i],
                      values->pSignalSemaphoreValues && i < values->signalSemaphoreValueCount
                          ? values->pSignalSemaphoreValues[i]
                          : 0);
    return count;
}

static VkResult on_QueueSubmit(VkQueue handle, uint32_t count, const VkSubmitInfo *batches, VkFence fence)
{
    uint32_t buffer_count = 0;
    bool has_unusual = false;
    for (uint32_t i = 0; i < count; i++) {
        buffer_count += batches[i].commandBufferCount;
        has_unusual |= is_unusual(&batches[i]);
    }
    struct submit submit = begin_submit(handle, buffer_count, has_unusual);
    VkSubmitInfo *changed = submit.queue ? calloc(count + 1, sizeof *changed) : NULL;
    if (!changed)
        give_up(&submit);
    for (uint32_t i = 0; changed && i < count; i++) {
        changed[i] = batches[i];
        changed[i].commandBufferCount = take_batch(&submit, &batches[i]);
    }
    bool is_changed = settle_submit(&submit, &fence) && changed;
    for (size_t i = 0, first = 0; is_changed && i < count; first += changed[i++].commandBufferCount)
        changed[i].pCommandBuffers = submit.buffers.items + first;
    VkResult result = submit.device->QueueSubmit(handle, count, is_changed ? changed : batches, fence);
    free(changed);
    return end_submit(&submit, LITERAL("vkQueueSubmit"), fence, result);
}

/* `handles` has room for the batch's buffers. */
static uint32_t take_batch2(struct submit *submit, const VkSubmitInfo2 *batch, VkCommandBuffer *handles)
{
    for (uint32_t i = 0; i < batch->waitSemaphoreInfoCount; i++)
        submit_wait(submit, batch->pWaitSemaphoreInfos[i].semaphore, batch->pWaitSemaphoreInfos[i].value);
    for (uint32_t i = 0; i < batch->commandBufferInfoCount; i++)
        handles[i] = batch->pCommandBufferInfos[i].commandBuffer;
    uint32_t count = submit_buffers(submit, handles, batch->commandBufferInfoCount);
    for (uint32_t i = 0; i < batch->signalSemaphoreInfoCount; i++)
        submit_signal(submit, OBJECT_SEMAPHORE, (uint64_t)batch->pSignalSemaphoreInfos[i].semaphore,
                      batch->pSignalSemaphoreInfos[i].value);
    return count;
}

/* The program's buffers keep their own entries. */
static void fill_entries(VkSubmitInfo2 *changed, const VkSubmitInfo2 *batch, const VkCommandBuffer *buffers,
                         VkCommandBufferSubmitInfo *entries)
{
    for (uint32_t i = 0, own = 0; i < changed->commandBufferInfoCount; i++)
        entries[i] =
            own < batch->commandBufferInfoCount && batch->pCommandBufferInfos[own].commandBuffer == buffers[i]
                ? batch->pCommandBufferInfos[own++]
                : (VkCommandBufferSubmitInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, NULL, buffers[i]};
    changed->pCommandBufferInfos = entries;
}

static VkResult submit2(PFN_vkQueueSubmit2 next, VkQueue handle, uint32_t count, const VkSubmitInfo2 *batches,
                        VkFence fence)
{
    uint32_t buffer_count = 0;
    bool is_protected = false;
    for (uint32_t i = 0; i < count; i++) {
        buffer_count += batches[i].commandBufferInfoCount;
        is_protected |= batches[i].flags & VK_SUBMIT_PROTECTED_BIT;
    }
    struct submit submit = begin_submit(handle, buffer_count, is_protected);
    VkSubmitInfo2 *changed = calloc(count + 1, sizeof *changed);
    VkCommandBuffer *handles = calloc(buffer_count + 1, sizeof(VkCommandBuffer));
    /* One of ours comes before each of the program's at most, and one ends each batch. */
    VkCommandBufferSubmitInfo *entries = calloc(2 * buffer_count + count + 1, sizeof *entries);
    bool can_change = submit.queue && changed && handles && entries;
    if (!can_change)
        give_up(&submit);
    for (uint32_t i = 0; can_change && i < count; i++) {
        changed[i] = batches[i];
        changed[i].commandBufferInfoCount = take_batch2(&submit, &batches[i], handles);
    }
    bool is_changed = settle_submit(&submit, &fence) && can_change;
    for (size_t i = 0, first = 0; is_changed && i < count; first += changed[i++].commandBufferInfoCount)
        fill_entries(&changed[i], &batches[i], submit.buffers.items + first, entries + first);
    VkResult result = next(handle, count, is_changed ? changed : batches, fence);
    free(changed);
    free(handles);
    free(entries);
    return end_submit(&submit, LITERAL("vkQueueSubmit2"), fence, result);
}

static VkResult on_QueueSubmit2(VkQueue handle, uint32_t count, const VkSubmitInfo2 *batches, VkFence fence)
{
    return submit2(device_of(handle)->QueueSubmit2, handle, count, batches, fence);
}

static VkResult on_QueueSubmit2KHR(VkQueue handle, uint32_t count, const VkSubmitInfo2 *batches, VkFence fence)
{
    return submit2(device_of(handle)->QueueSubmit2KHR, handle, count, batches, fence);
}

const struct hook queue_hooks[] = {FOR_EACH_QUEUE_HOOK(AS_HOOK){0}};
