#include <stdlib.h>

#include "vulkan/layer.h"

#define CALIBRATION_INTERVAL_NS 100000000
#define CLOSING_WAIT_NS 1000000000
/* Device times count from the first timestamp, plus this, as 0 means "no time". */
#define FIRST_TIMESTAMP_NS (INT64_C(1) << 50)

static uint32_t narrowest_timestamp(const struct device *device)
{
    uint32_t bits = 64;
    for (const VkQueueFamilyProperties *family = device->families;
         family < device->families + QUEUE_FAMILIES_MAX; family++)
        if (family->timestampValidBits && family->timestampValidBits < bits)
            bits = family->timestampValidBits;
    return bits;
}

/* The counter may wrap, so each value is taken as the nearest to the one before. */
static uint64_t to_ns(struct device *device, uint64_t timestamp)
{
    uint32_t unused_bits = 64 - narrowest_timestamp(device);
    pthread_mutex_lock(&device->clock_lock);
    if (device->has_timestamp)
        device->ticks += (int64_t)((timestamp - device->last_timestamp) << unused_bits) >> unused_bits;
    device->has_timestamp = true;
    device->last_timestamp = timestamp;
    int64_t ns = FIRST_TIMESTAMP_NS + (int64_t)((double)device->ticks * device->tick_ns);
    pthread_mutex_unlock(&device->clock_lock);
    return (uint64_t)ns;
}

static void write_reading(const struct device *device, uint64_t device_ns, uint64_t earliest)
{
    struct clock_record record = {
        {RECORD_DEVICE_CLOCK, sizeof record / 8, device->id}, device_ns, earliest, recorder_ticks()};
    recorder_write(&record, sizeof record);
}

static void calibrate(struct device *device, bool in_any_case)
{
    uint64_t now_ns = clock_now_ns(), timestamp, deviation;
    if (!device->is_calibrated || (!in_any_case && now_ns - device->calibrated_ns < CALIBRATION_INTERVAL_NS))
        return;
    device->calibrated_ns = now_ns;
    VkCalibratedTimestampInfoEXT info = {VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT, NULL,
                                         VK_TIME_DOMAIN_DEVICE_EXT};
    uint64_t before = recorder_ticks();
    if (device->GetCalibratedTimestampsEXT(device->handle, 1, &info, &timestamp, &deviation) == VK_SUCCESS)
        write_reading(device, to_ns(device, timestamp), before);
}

static bool make_pools(struct queue *queue)
{
    const struct device *device = queue->device;
    /* A queue that only transfers cannot reset a query. */
    if (!device->set_loader_data || queue->family >= QUEUE_FAMILIES_MAX ||
        !device->families[queue->family].timestampValidBits ||
        !(device->families[queue->family].queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)))
        return false;
    VkCommandPoolCreateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .queueFamilyIndex = queue->family};
    VkQueryPoolCreateInfo queries = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2 * TIMED_SUBMITS};
    return device->CreateCommandPool(device->handle, &commands, NULL, &queue->command_pool) == VK_SUCCESS &&
           device->CreateQueryPool(device->handle, &queries, NULL, &queue->query_pool) == VK_SUCCESS;
}

/* Both are written at the bottom of the pipe, so the first waits for the work before it, and submits do not
 * seem to overlap. */
static bool make_timer(struct queue *queue, struct timer *timer)
{
    const struct device *device = queue->device;
    uint32_t first_query = 2 * (uint32_t)(timer - queue->timers);
    VkCommandBufferAllocateInfo allocation = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                              queue->command_pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 2};
    VkCommandBufferBeginInfo beginning = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    if (device->AllocateCommandBuffers(device->handle, &allocation, timer->commands) != VK_SUCCESS)
        return false;
    for (uint32_t i = 0; i < 2; i++) {
        VkCommandBuffer commands = timer->commands[i];
        if (device->set_loader_data(device->handle, commands) != VK_SUCCESS ||
            device->BeginCommandBuffer(commands, &beginning) != VK_SUCCESS)
            return false;
        if (i == 0)
            device->CmdResetQueryPool(commands, queue->query_pool, first_query, 2);
        device->CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queue->query_pool,
                                  first_query + i);
        if (device->EndCommandBuffer(commands) != VK_SUCCESS)
            return false;
    }
    return device->CreateFence(device->handle, &(VkFenceCreateInfo){VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL,
                               &timer->fence) == VK_SUCCESS;
}

static void record_submit(struct queue *queue, const struct timer *timer)
{
    struct device *device = queue->device;
    uint64_t timestamps[2];
    if (device->GetQueryPoolResults(device->handle, queue->query_pool, 2 * (uint32_t)(timer - queue->timers), 2,
                                    sizeof timestamps, timestamps, sizeof *timestamps,
                                    VK_QUERY_RESULT_64_BIT) != VK_SUCCESS)
        return;
    struct draft draft;
    uint64_t start_ns = to_ns(device, timestamps[0]);
    draft_span(&draft, KIND_KERNEL, timer->name, start_ns, to_ns(device, timestamps[1]));
    draft.span.roles = SPAN_ON_STREAM | SPAN_LAUNCHED | SPAN_DELIVERS_WORK | SPAN_AWAITABLE;
    draft.span.place = queue->stream;
    draft.span.correlation = timer->correlation;
    /* With no calibration, all that is known is that it ran between its call and now. */
    if (!device->is_calibrated) {
        write_reading(device, start_ns, timer->call_start);
        write_reading(device, draft.span.end, timer->call_start);
    }
    draft_write(&draft);
}

static void collect(struct queue *queue, uint64_t wait_ns)
{
    struct device *device = queue->device;
    for (; queue->collected < queue->started; queue->collected++) {
        const struct timer *timer = &queue->timers[queue->collected % TIMED_SUBMITS];
        VkResult status = wait_ns ? device->WaitForFences(device->handle, 1, &timer->fence, true, wait_ns)
                                  : device->GetFenceStatus(device->handle, timer->fence);
        if (status != VK_SUCCESS)
            return;
        record_submit(queue, timer);
        device->ResetFences(device->handle, 1, &timer->fence);
    }
}

struct timer *timing_start(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    collect(queue, 0);
    struct timer *timer = &queue->timers[queue->started % TIMED_SUBMITS];
    if (!queue->cannot_be_timed && !timer->fence &&
        !((queue->query_pool || make_pools(queue)) && make_timer(queue, timer))) {
        queue->cannot_be_timed = true;
        recorder_note("untimed-queue", 1,
                      "a Vulkan queue cannot take timestamps, so only its calls are recorded");
    }
    bool is_full = queue->started - queue->collected == TIMED_SUBMITS;
    pthread_mutex_unlock(&queue->lock);
    if (is_full)
        recorder_note("untimed-submit", 1,
                      "over %d submits were under way on a Vulkan queue; the rest have no GPU time",
                      TIMED_SUBMITS);
    calibrate(queue->device, false);
    return queue->cannot_be_timed || is_full ? NULL : timer;
}

void timing_finish(struct queue *queue, struct timer *timer, VkResult result, bool fence_is_submitted)
{
    if (result != VK_SUCCESS)
        return;
    if (!fence_is_submitted && queue->device->QueueSubmit(queue->handle, 0, NULL, timer->fence) != VK_SUCCESS) {
        queue->cannot_be_timed = true;
        return;
    }
    pthread_mutex_lock(&queue->lock);
    queue->started++;
    pthread_mutex_unlock(&queue->lock);
}

void timing_collect(struct device *device)
{
    for (struct queue *queue = device->queues; queue; queue = queue->next)
        if (pthread_mutex_trylock(&queue->lock) == 0) {
            collect(queue, 0);
            pthread_mutex_unlock(&queue->lock);
        }
}

void timing_close(struct device *device)
{
    if (device->has_timestamp)
        calibrate(device, true);
    for (struct queue *queue = device->queues, *next; queue; queue = next) {
        collect(queue, CLOSING_WAIT_NS);
        for (size_t i = 0; i < TIMED_SUBMITS && queue->timers[i].fence; i++)
            device->DestroyFence(device->handle, queue->timers[i].fence, NULL);
        device->DestroyQueryPool(device->handle, queue->query_pool, NULL);
        device->DestroyCommandPool(device->handle, queue->command_pool, NULL);
        next = queue->next;
        free(queue);
    }
}
