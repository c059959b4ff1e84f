/* The Vulkan layer. As the program records a command buffer, the layer adds timestamps and keeps a script of
 * what lies between them. A submit gathers the scripts, and when it has run they are played into spans.
 *   layer.c            takes its place in the loader's chain
 *   extensions.c       what it enables in the program's device
 *   objects.c          what it remembers of handles, from resources.c and pipelines.c
 *   command_buffers.c  keeps a script (script.c) for each, which passes.c, dispatches.c and transfers.c fill
 *   queries.c          hands out the timestamps' queries
 *   queues.c           the submits, to which submission.c adds what resets and reads those queries
 *   collect.c          finds the submits that have ended, for playback.c, with times from clock.c
 *   signals.c          which work a semaphore or a fence stands for, and waits.c the calls that wait for them
 *   present.c          swapchains and frames */
#pragma once
#include <pthread.h>

#include "core/regions.h"
#include "vulkan/clock.h"
#include "vulkan/functions.h"
#include "vulkan/objects.h"
#include "vulkan/present.h"
#include "vulkan/queries.h"

#define QUEUE_FAMILIES_MAX 32

/* How a family's queries are reset and read. */
enum query_access {
    ACCESS_NONE,
    ACCESS_BY_COMMANDS,
    ACCESS_BY_HOST, /* a queue that neither draws nor computes has no commands for that */
};

struct family {
    uint32_t queue_count; /* that the program asked for */
    enum query_access access;
};

/* What is counted as it happens, and noted now and then. */
enum shortfall {
    SHORTFALL_UNTIMED_QUEUE,
    SHORTFALL_UNTIMED_SUBMIT,
    SHORTFALL_MERGED,
    SHORTFALL_UNTIMED_LABEL,
    SHORTFALL_COUNT,
};

struct device {
    VkDevice handle;
#define AS_MEMBER(name) PFN_vk##name name;
#define AS_LATER_MEMBER(name) later_##name name;
    FOR_EACH_DEVICE_FUNCTION(AS_MEMBER)
    FOR_EACH_LATER_FUNCTION(AS_LATER_MEMBER)
#undef AS_MEMBER
#undef AS_LATER_MEMBER
    PFN_vkSetDeviceLoaderData set_loader_data;

    uint32_t id;
    uint32_t memory_row; /* a stream, for the marks of allocations */
    struct family families[QUEUE_FAMILIES_MAX];
    VkPhysicalDeviceMemoryProperties memory;
    bool is_recorded, is_discrete, is_lavapipe, is_group, is_coarse, resets_on_host;
    _Atomic bool has_unknown_commands; /* the program can record work that we do not see */
    _Atomic uint64_t shortfalls[SHORTFALL_COUNT];

    struct device *next_watched;
    struct queue *_Atomic queues; /* only grows */
    struct device_clock clock;
    struct objects objects;
    struct query_store queries;
    struct presents presents;
};

/* Of a device, a queue or a command buffer. */
struct device *device_of(const void *handle);

static inline const struct family *family_of(const struct device *device, uint32_t index)
{
    static const struct family unknown;
    return index < QUEUE_FAMILIES_MAX ? &device->families[index] : &unknown;
}

/* An id for a call, or for work that others can wait for. */
uint64_t new_correlation(void);

/* Starts the record of a call that has just returned. */
void draft_call(struct draft *draft, enum span_kind kind, uint32_t name, uint64_t start, VkResult result);
