#include "vulkan/signals.h"

#include "vulkan/list.h"

/* Past this many, a timeline forgets the older half. */
#define TIMELINE_SIGNALS_MAX 4096

struct signal {
    uint64_t value, id;
};

struct signals {
    uint32_t holders;
    bool is_timeline;
    uint64_t known_above;     /* a wait for this value or less needed nothing that is kept */
    LIST(struct signal) list; /* by value; a signal of no known work has the id 0 */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void work_set_add(struct work_set *set, uint64_t id)
{
    for (uint32_t i = 0; i < set->count; i++)
        if (set->ids[i] == id)
            return;
    if (id && set->count < AWAITED_MAX)
        set->ids[set->count++] = id;
    else if (id)
        recorder_count_loss(LOSS_ARGUMENTS);
}

void draft_awaited(struct draft *draft, const struct work_set *set)
{
    uint64_t *values =
        set->count ? draft_values(draft, LITERAL(ARG_KEY_AWAITED), RECORD_ARG_WAITS, set->count) : NULL;
    if (values)
        memcpy(values, set->ids, set->count * sizeof *values);
}

static struct signals *signals_of(struct device *device, enum object_type type, uint64_t handle)
{
    struct signals *signals = object_get(&device->objects, type, handle).signals;
    if (signals || !handle || !(signals = calloc(1, sizeof *signals)))
        return signals;
    signals->holders = 1;
    if (object_put(&device->objects, type, handle, (struct object){.signals = signals}))
        return signals;
    free(signals);
    return NULL;
}

static void release_locked(struct signals *signals)
{
    if (signals && --signals->holders == 0) {
        free(signals->list.items);
        free(signals);
    }
}

/* The index of the first with at least this value. */
static size_t first_from(const struct signals *signals, uint64_t value)
{
    size_t low = 0, high = signals->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (signals->list.items[middle].value < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(struct signals *signals, struct signal signal)
{
    if (!LIST_RESERVE(signals->list, signals->list.count + 1))
        return;
    struct signal *items = signals->list.items;
    if (signals->list.count == TIMELINE_SIGNALS_MAX) {
        signals->list.count = TIMELINE_SIGNALS_MAX / 2;
        signals->known_above = items[signals->list.count - 1].value;
        memmove(items, items + signals->list.count, signals->list.count * sizeof *items);
    }
    size_t at = first_from(signals, signal.value);
    memmove(items + at + 1, items + at, (signals->list.count++ - at) * sizeof *items);
    items[at] = signal;
}

static void find_locked(const struct signals *signals, uint64_t value, struct work_set *found)
{
    if (!signals || (signals->is_timeline && value <= signals->known_above))
        return;
    const struct signal *items = signals->list.items;
    size_t first = signals->is_timeline ? first_from(signals, value) : 0;
    for (size_t i = first; i < signals->list.count && items[i].value == items[first].value; i++)
        work_set_add(found, items[i].id);
}

void signals_set(struct device *device, enum object_type type, uint64_t handle, uint64_t value,
                 const struct work_set *work)
{
    pthread_mutex_lock(&lock);
    struct signals *signals = signals_of(device, type, handle);
    if (signals && !signals->is_timeline)
        signals->list.count = 0;
    for (uint32_t i = 0; signals && (i == 0 || i < work->count); i++)
        insert(signals, (struct signal){signals->is_timeline ? value : 0, work->count ? work->ids[i] : 0});
    pthread_mutex_unlock(&lock);
}

void signals_make_timeline(struct device *device, VkSemaphore semaphore, uint64_t value)
{
    pthread_mutex_lock(&lock);
    struct signals *signals = signals_of(device, OBJECT_SEMAPHORE, (uint64_t)semaphore);
    if (signals) {
        signals->is_timeline = true;
        signals->known_above = value;
    }
    pthread_mutex_unlock(&lock);
}

void signals_forget(struct device *device, enum object_type type, uint64_t handle)
{
    pthread_mutex_lock(&lock);
    release_locked(object_take(&device->objects, type, handle).signals);
    pthread_mutex_unlock(&lock);
}

void signals_find(struct device *device, enum object_type type, uint64_t handle, uint64_t value,
                  struct work_set *found)
{
    pthread_mutex_lock(&lock);
    find_locked(object_get(&device->objects, type, handle).signals, value, found);
    pthread_mutex_unlock(&lock);
}

struct timeline_wait signals_begin_wait(struct device *device, VkSemaphore semaphore, uint64_t value,
                                        struct work_set *found)
{
    struct timeline_wait wait = {.value = value};
    pthread_mutex_lock(&lock);
    struct signals *signals = object_get(&device->objects, OBJECT_SEMAPHORE, (uint64_t)semaphore).signals;
    if (signals && signals->is_timeline) {
        signals->holders++;
        wait.signals = signals;
    } else if (signals) {
        find_locked(signals, 0, found);
        signals->list.count = 0;
    }
    pthread_mutex_unlock(&lock);
    return wait;
}

void signals_end_wait(struct timeline_wait wait, struct work_set *found)
{
    pthread_mutex_lock(&lock);
    find_locked(wait.signals, wait.value, found);
    release_locked(wait.signals);
    pthread_mutex_unlock(&lock);
}

void signals_find_submitted(struct timeline_wait wait, struct work_set *found)
{
    pthread_mutex_lock(&lock);
    size_t first = first_from(wait.signals, wait.value);
    if (first < wait.signals->list.count && wait.signals->list.items[first].value == wait.value)
        find_locked(wait.signals, wait.value, found);
    pthread_mutex_unlock(&lock);
}
