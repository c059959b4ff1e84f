#include "vulkan/command_buffers.h"

struct command_pool {
    const struct family *family;
    bool is_protected;
    struct commands *first;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map all_commands;
static _Atomic uint64_t frees; /* after one, a handle may stand for another buffer */

static struct commands *look_up(VkCommandBuffer handle)
{
    pthread_mutex_lock(&lock);
    struct commands *commands = handle_map_pointer(&all_commands, (uintptr_t)handle);
    pthread_mutex_unlock(&lock);
    return commands;
}

/* A thread mostly records one buffer at a time, so threads seldom meet at the lock. */
struct commands *commands_of(VkCommandBuffer handle)
{
    static _Thread_local struct {
        VkCommandBuffer handle;
        uint64_t frees;
        struct commands *commands;
    } last;
    static _Thread_local struct commands unknown;
    if (last.handle != handle || last.frees != frees || !last.commands) {
        last.handle = handle;
        last.frees = frees;
        last.commands = look_up(handle);
    }
    if (last.commands)
        return last.commands;
    unknown = (struct commands){handle, device_of(handle), .script.is_damaged = true};
    return &unknown;
}

static void remember(struct commands fresh)
{
    struct commands *commands = malloc(sizeof *commands);
    pthread_mutex_lock(&lock);
    bool is_kept = commands && handle_map_put(&all_commands, (uintptr_t)fresh.handle, (uintptr_t)commands);
    pthread_mutex_unlock(&lock);
    if (!is_kept) {
        free(commands);
        return;
    }
    *commands = fresh;
    if ((commands->next = fresh.pool->first))
        commands->next->previous = commands;
    fresh.pool->first = commands;
}

static void forget(struct commands *commands)
{
    pthread_mutex_lock(&lock);
    handle_map_take(&all_commands, (uintptr_t)commands->handle);
    frees++;
    pthread_mutex_unlock(&lock);
    *(commands->previous ? &commands->previous->next : &commands->pool->first) = commands->next;
    if (commands->next)
        commands->next->previous = commands->previous;
    script_free(commands->device, &commands->script);
    free(commands);
}

static VkResult on_CreateCommandPool(VkDevice handle, const VkCommandPoolCreateInfo *info,
                                     const VkAllocationCallbacks *allocator, VkCommandPool *made)
{
    struct device *device = device_of(handle);
    VkResult result = device->CreateCommandPool(handle, info, allocator, made);
    struct command_pool *pool = result == VK_SUCCESS ? malloc(sizeof *pool) : NULL;
    if (!pool)
        return result;
    *pool = (struct command_pool){family_of(device, info->queueFamilyIndex),
                                  info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT};
    if (!object_put(&device->objects, OBJECT_COMMAND_POOL, (uint64_t)*made, (struct object){.pool = pool}))
        free(pool);
    return result;
}

static void on_DestroyCommandPool(VkDevice handle, VkCommandPool old, const VkAllocationCallbacks *allocator)
{
    struct device *device = device_of(handle);
    struct command_pool *pool = object_take(&device->objects, OBJECT_COMMAND_POOL, (uint64_t)old).pool;
    for (struct commands *commands = pool ? pool->first : NULL, *next; commands; commands = next) {
        next = commands->next;
        forget(commands);
    }
    free(pool);
    device->DestroyCommandPool(handle, old, allocator);
}

static VkResult on_AllocateCommandBuffers(VkDevice handle, const VkCommandBufferAllocateInfo *info,
                                          VkCommandBuffer *made)
{
    struct device *device = device_of(handle);
    VkResult result = device->AllocateCommandBuffers(handle, info, made);
    struct command_pool *pool =
        object_get(&device->objects, OBJECT_COMMAND_POOL, (uint64_t)info->commandPool).pool;
    for (uint32_t i = 0; result == VK_SUCCESS && pool && i < info->commandBufferCount; i++)
        remember((struct commands){made[i], device, pool,
                                   .is_secondary = info->level == VK_COMMAND_BUFFER_LEVEL_SECONDARY});
    return result;
}

static void on_FreeCommandBuffers(VkDevice handle, VkCommandPool pool, uint32_t count,
                                  const VkCommandBuffer *old)
{
    for (uint32_t i = 0; i < count; i++) {
        struct commands *commands = look_up(old[i]);
        if (commands)
            forget(commands);
    }
    device_of(handle)->FreeCommandBuffers(handle, pool, count, old);
}

/* A buffer's queries are fixed as it is recorded, and must be reset between its runs. If it may be pending
 * twice, only commands between those runs can do that: so both runs must be on one queue, and of a primary
 * buffer. */
static bool can_stamp(const struct commands *commands, VkCommandBufferUsageFlags usage)
{
    const struct command_pool *pool = commands->pool;
    if (!pool || pool->is_protected || pool->family->access == ACCESS_NONE || commands->device->is_coarse ||
        commands->device->is_group)
        return false;
    if (usage & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT &&
        (commands->is_secondary || pool->family->queue_count > 1 || pool->family->access != ACCESS_BY_COMMANDS))
        return false;
    return !(usage & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT) || capture_is_on();
}

static uint32_t inherited_views(struct device *device, const VkCommandBufferInheritanceInfo *info)
{
    if (info->renderPass)
        return object_get(&device->objects, OBJECT_RENDER_PASS, (uint64_t)info->renderPass).pass.views;
    const VkCommandBufferInheritanceRenderingInfo *rendering =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_RENDERING_INFO);
    return rendering ? views_in(rendering->viewMask) : 0;
}

static VkResult on_BeginCommandBuffer(VkCommandBuffer handle, const VkCommandBufferBeginInfo *info)
{
    struct commands *commands = commands_of(handle);
    script_clear(commands->device, &commands->script);
    commands->now =
        (struct recording){.can_stamp = can_stamp(commands, info->flags),
                           .is_simultaneous = info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
    if (commands->is_secondary && info->flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT) {
        commands->now.is_in_pass = commands->now.is_inline = true;
        commands->now.views = inherited_views(commands->device, info->pInheritanceInfo);
    }
    return commands->device->BeginCommandBuffer(handle, info);
}

void commands_add(struct commands *commands, struct step step)
{
    if (commands->pool)
        script_add(&commands->script, step);
}

stamp commands_stamp(struct commands *commands)
{
    const struct recording *now = &commands->now;
    if (!now->can_stamp || (now->is_in_pass && (!now->is_inline || !now->views)))
        return NO_STAMP;
    if (now->is_in_pass)
        return script_stamp_in_pass(commands->device, &commands->script, commands->handle, now->views);
    stamp time = script_reserve_stamp(commands->device, &commands->script, 1);
    script_write_stamp(commands->device, &commands->script, commands->handle, time);
    return time;
}

static void add_edge(struct commands *commands, struct step step)
{
    bool begins = step.type == STEP_BEGIN || step.type == STEP_BEGIN_MERGED;
    bool can_share = begins && commands->now.last_end != NO_STAMP && !commands->device->has_unknown_commands;
    if (step.time == NO_STAMP)
        step.time = can_share ? commands->now.last_end : commands_stamp(commands);
    if (begins)
        script_start_from_stamp(commands->device, commands->handle, step.time);
    commands->now.last_end = begins ? NO_STAMP : step.time;
    commands->script.has_operations = true;
    commands->script.lacks_stamps |= step.time == NO_STAMP;
    commands_add(commands, step);
}

void commands_begin_operation(struct commands *commands, struct operation operation)
{
    add_edge(commands, (struct step){STEP_BEGIN, .operation = operation});
}

void commands_end_operation(struct commands *commands, stamp time)
{
    add_edge(commands, (struct step){STEP_END, time});
}

/* Nothing may be put before a buffer that starts by resuming, so its queries cannot be reset between two runs
 * in one batch. It has written no timestamp yet. */
void commands_resume(struct commands *commands)
{
    struct recording *now = &commands->now;
    now->starts_resumed |= !now->is_suspended;
    now->can_stamp &= !(now->starts_resumed && now->is_simultaneous);
    now->is_suspended = false;
    commands->script.has_operations = true;
}

/* No timestamp may come between the parts of a suspended pass. */
static bool is_timed_from_outside(const struct commands *secondary)
{
    return secondary->script.lacks_stamps && !secondary->now.starts_resumed && !secondary->now.is_suspended;
}

static void take_in(struct commands *commands, const struct commands *secondary)
{
    if (commands->pool)
        script_append(&commands->script, &secondary->script);
    if (secondary->now.starts_resumed)
        commands_resume(commands);
    if (secondary->script.has_operations)
        commands->now.is_suspended = secondary->now.is_suspended;
    commands->script.lacks_stamps |= secondary->script.lacks_stamps && !is_timed_from_outside(secondary);
    commands->now.last_end = NO_STAMP;
}

static void on_CmdExecuteCommands(VkCommandBuffer handle, uint32_t count, const VkCommandBuffer *secondaries)
{
    struct commands *commands = commands_of(handle);
    const struct device *device = commands->device;
    uint32_t executed = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct commands *secondary = commands_of(secondaries[i]);
        if (!is_timed_from_outside(secondary)) {
            take_in(commands, secondary);
            continue;
        }
        if (executed < i)
            device->CmdExecuteCommands(handle, i - executed, secondaries + executed);
        add_edge(commands, (struct step){STEP_BEGIN_MERGED});
        device->CmdExecuteCommands(handle, 1, secondaries + i);
        take_in(commands, secondary);
        add_edge(commands, (struct step){STEP_END_MERGED});
        executed = i + 1;
    }
    if (executed < count)
        device->CmdExecuteCommands(handle, count - executed, secondaries + executed);
}

const struct hook command_buffer_hooks[] = {FOR_EACH_COMMAND_BUFFER_HOOK(AS_HOOK){0}};
