/* Submits are collected at the next one, after each wait, and on a timer, so that the work of a program that
 * polls, or falls silent, or exits with its device open, is in the trace too. */
#include "core/poller.h"
#include "vulkan/queues.h"

#define POLL_INTERVAL_MS 50
/* Our fence follows the program's closely, and work that the program did not wait for must not hold up its
 * exit. */
#define EXIT_WAIT_NS 100000000
#define CLOSING_WAIT_NS 1000000000

static void poll_devices(bool is_last);

static struct poller poller = {.poll = poll_devices, .interval_ms = POLL_INTERVAL_MS};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct device *watched;

void collect_locked(struct queue *queue, uint64_t wait_ns)
{
    struct device *device = queue->device;
    for (struct submission *submission; (submission = queue->first);) {
        VkResult status = wait_ns ? device->WaitForFences(device->handle, 1, &submission->fence, true, wait_ns)
                                  : device->GetFenceStatus(device->handle, submission->fence);
        if (status != VK_SUCCESS)
            return;
        for (size_t i = 0; queue->access == ACCESS_BY_HOST && i < submission->readouts.count; i++)
            queries_read_on_host(device, submission->script.blocks.items[i], submission->readouts.items[i]);
        if (submission->is_timed) {
            clock_calibrate(device, false);
            playback(queue, submission);
        }
        device->ResetFences(device->handle, 1, &submission->fence);
        queue->first = submission->next;
        submission_recycle(queue, submission);
    }
}

static void collect_queues(struct device *device, uint64_t wait_ns)
{
    for (struct queue *queue = device->queues; queue; queue = queue->next)
        if (pthread_mutex_trylock(&queue->lock) == 0) {
            collect_locked(queue, wait_ns);
            pthread_mutex_unlock(&queue->lock);
        }
}

void collect_device(struct device *device)
{
    collect_queues(device, 0);
}

static void note_shortfalls(struct device *device)
{
    static const struct {
        const char *code, *message;
    } notes[SHORTFALL_COUNT] = {
        [SHORTFALL_UNTIMED_QUEUE] = {"untimed-queue",
                                     "a Vulkan queue cannot take timestamps, so only its calls are recorded"},
        [SHORTFALL_UNTIMED_SUBMIT] = {"untimed-submit",
                                      "a Vulkan submit has no GPU time: it was protected or for a "
                                      "device group, or memory ran short"},
        [SHORTFALL_MERGED] = {"merged-passes", "several Vulkan passes or copies are timed as one, since their "
                                               "command buffer could not take timestamps"},
        [SHORTFALL_UNTIMED_LABEL] = {"untimed-label",
                                     "a Vulkan label is left out, since no timestamp could be put "
                                     "where it begins or ends"}};
    for (int i = 0; i < SHORTFALL_COUNT; i++)
        recorder_note(notes[i].code, atomic_exchange(&device->shortfalls[i], 0), "%s", notes[i].message);
}

static void watch_oldest_work(struct queue *queue)
{
    if (pthread_mutex_trylock(&queue->lock) != 0)
        return;
    const struct submission *oldest = queue->first;
    while (oldest && !(oldest->is_timed && oldest->correlation))
        oldest = oldest->next;
    due_watch_look(&queue->due, queue->stream, oldest ? oldest->correlation : 0,
                   oldest ? oldest->call_start : 0);
    pthread_mutex_unlock(&queue->lock);
}

static void poll_device(struct device *device, uint64_t wait_ns)
{
    collect_queues(device, wait_ns);
    for (struct queue *queue = device->queues; queue; queue = queue->next)
        watch_oldest_work(queue);
    if (wait_ns && device->clock.calibrated_ns)
        clock_calibrate(device, true);
    presents_flush(device, wait_ns != 0);
    note_shortfalls(device);
}

static void poll_devices(bool is_last)
{
    pthread_mutex_lock(&lock);
    for (struct device *device = watched; device; device = device->next_watched)
        poll_device(device, is_last ? EXIT_WAIT_NS : 0);
    pthread_mutex_unlock(&lock);
}

static void stop_polling(void)
{
    poller_stop(&poller);
}

/* A child cannot use its parent's devices. */
static void forget_devices(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    watched = NULL;
}

static void handle_forks(void)
{
    pthread_atfork(NULL, NULL, forget_devices);
}

void collect_watch(struct device *device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, handle_forks);
    pthread_mutex_lock(&lock);
    /* Anew, so that it runs before the exit handlers of a driver that was loaded since. */
    if (!watched)
        atexit(stop_polling);
    device->next_watched = watched;
    watched = device;
    pthread_mutex_unlock(&lock);
    poller_start(&poller);
}

void collect_close(struct device *device)
{
    pthread_mutex_lock(&lock);
    struct device **link = &watched;
    while (*link && *link != device)
        link = &(*link)->next_watched;
    if (*link)
        *link = device->next_watched;
    pthread_mutex_unlock(&lock);

    poll_device(device, CLOSING_WAIT_NS);
    for (struct queue *queue = device->queues, *next; queue; queue = next) {
        next = queue->next;
        submissions_free(queue);
        free(queue);
    }
    queries_free(device);
}
