#include "vulkan/layer.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/injection.h"
#include "stacks/stacks.h"
#include "vulkan/extensions.h"
#include "vulkan/queues.h"

struct instance {
    VkInstance handle;
    PFN_vkGetInstanceProcAddr next;
    PFN_vkDestroyInstance DestroyInstance;
    PFN_vkEnumerateDeviceExtensionProperties EnumerateDeviceExtensionProperties;
    PFN_vkGetPhysicalDeviceProperties GetPhysicalDeviceProperties;
    PFN_vkGetPhysicalDeviceQueueFamilyProperties GetPhysicalDeviceQueueFamilyProperties;
    PFN_vkGetPhysicalDeviceMemoryProperties GetPhysicalDeviceMemoryProperties;
    bool has_properties2; /* which the extensions that we add depend on */
    bool is_recorded;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map instances, devices; /* by the loader's table, which a handle starts with */
static bool is_recording;

static uint64_t key_of(const void *handle)
{
    return *(const uintptr_t *)handle;
}

static void *find(struct handle_map *map, const void *handle)
{
    pthread_mutex_lock(&lock);
    void *found = handle_map_pointer(map, key_of(handle));
    pthread_mutex_unlock(&lock);
    return found;
}

static bool remember(struct handle_map *map, const void *handle, void *value)
{
    pthread_mutex_lock(&lock);
    bool done =
        value ? handle_map_put(map, key_of(handle), (uintptr_t)value) : handle_map_take(map, key_of(handle));
    pthread_mutex_unlock(&lock);
    return done;
}

struct device *device_of(const void *handle)
{
    return find(&devices, handle);
}

/* The loader's two kinds of create info both start with the function that they are for. */
static void *loader_info(const void *chain, VkStructureType type, VkLayerFunction function)
{
    for (const VkBaseInStructure *item = chain; item; item = item->pNext)
        if (item->sType == type && ((const VkLayerDeviceCreateInfo *)item)->function == function)
            return (void *)item;
    return NULL;
}

uint64_t new_correlation(void)
{
    static _Atomic uint64_t last;
    return correlation_of(SOURCE_VULKAN, ++last);
}

void draft_call(struct draft *draft, enum span_kind kind, uint32_t name, uint64_t start, VkResult result)
{
    draft_event(draft, kind, name, start, recorder_ticks());
    draft->span.category = LITERAL("vulkan");
    draft_stack(draft);
    if (result != VK_SUCCESS)
        DRAFT_INTEGER(draft, "result", (int64_t)result);
}

/* zink is Mesa's OpenGL on Vulkan. With both recorded, each frame and each pass would count twice. */
static bool is_recorded_as_opengl(const VkApplicationInfo *application)
{
    bool is_zink =
        application && application->pEngineName && strcmp(application->pEngineName, "mesa zink") == 0;
    return is_zink && recorder_wants(SOURCE_OPENGL);
}

static VkResult create_instance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                                VkInstance *handle)
{
    VkLayerInstanceCreateInfo *link =
        loader_info(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, VK_LAYER_LINK_INFO);
    struct instance *instance = link ? calloc(1, sizeof *instance) : NULL;
    if (!instance)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    instance->next = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateInstance)instance->next(NULL, "vkCreateInstance"))(info, allocator, handle);
    if (result == VK_SUCCESS) {
        instance->handle = *handle;
        instance->is_recorded = is_recording && !is_recorded_as_opengl(info->pApplicationInfo);
        recorder_note("zink-as-opengl", is_recording && !instance->is_recorded,
                      "OpenGL runs on Vulkan here, through zink, and is recorded only as OpenGL");
#define BIND(name) instance->name = (PFN_vk##name)instance->next(*handle, "vk" #name)
        BIND(DestroyInstance);
        BIND(EnumerateDeviceExtensionProperties);
        BIND(GetPhysicalDeviceProperties);
        BIND(GetPhysicalDeviceQueueFamilyProperties);
        BIND(GetPhysicalDeviceMemoryProperties);
#undef BIND
        instance->has_properties2 =
            (info->pApplicationInfo && info->pApplicationInfo->apiVersion >= VK_API_VERSION_1_1) ||
            is_listed(VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME, info->ppEnabledExtensionNames,
                      info->enabledExtensionCount);
        if (remember(&instances, *handle, instance))
            return result;
        instance->DestroyInstance(*handle, allocator);
        result = VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    free(instance);
    return result;
}

static void destroy_instance(VkInstance handle, const VkAllocationCallbacks *allocator)
{
    struct instance *instance = find(&instances, handle);
    remember(&instances, handle, NULL);
    instance->DestroyInstance(handle, allocator);
    free(instance);
}

static void add_extensions(struct device_request *request, struct device *device,
                           const struct instance *instance, VkPhysicalDevice gpu)
{
    uint32_t count = 0;
    instance->EnumerateDeviceExtensionProperties(gpu, NULL, &count, NULL);
    VkExtensionProperties *offered = instance->has_properties2 ? calloc(count + 1, sizeof *offered) : NULL;
    if (!offered || instance->EnumerateDeviceExtensionProperties(gpu, NULL, &count, offered) != VK_SUCCESS)
        count = 0;
    extensions_add(request, device, offered, count);
    free(offered);
}

static void learn_families(struct device *device, const struct instance *instance, VkPhysicalDevice gpu,
                           const VkDeviceCreateInfo *info)
{
    VkQueueFamilyProperties all[QUEUE_FAMILIES_MAX];
    uint32_t count = QUEUE_FAMILIES_MAX;
    instance->GetPhysicalDeviceQueueFamilyProperties(gpu, &count, all);
    for (uint32_t i = 0; i < info->queueCreateInfoCount; i++) {
        uint32_t index = info->pQueueCreateInfos[i].queueFamilyIndex;
        if (index >= count || !all[index].timestampValidBits)
            continue;
        struct family *family = &device->families[index];
        family->queue_count += info->pQueueCreateInfos[i].queueCount;
        family->access = all[index].queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)
                             ? ACCESS_BY_COMMANDS
                             : ACCESS_BY_HOST;
        if (64 - all[index].timestampValidBits > device->clock.unused_bits)
            device->clock.unused_bits = 64 - all[index].timestampValidBits;
    }
    const VkDeviceGroupDeviceCreateInfo *group =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
    device->is_group = group && group->physicalDeviceCount > 1;
}

/* Gives up what the device turns out to have no functions for. */
static void check_functions(struct device *device)
{
    device->clock.is_calibrated &= device->GetCalibratedTimestampsEXT != NULL;
    if (!device->GetPastPresentationTimingGOOGLE)
        device->presents.timing = TIMING_NONE;
    for (struct family *family = device->families; family < device->families + QUEUE_FAMILIES_MAX; family++)
        if (!device->set_loader_data ||
            (family->access == ACCESS_BY_HOST && !(device->resets_on_host && device->ResetQueryPoolEXT)))
            family->access = ACCESS_NONE;
}

static void describe_device(struct device *device, const struct instance *instance, VkPhysicalDevice gpu)
{
    static _Atomic uint32_t count;
    VkPhysicalDeviceProperties properties;
    instance->GetPhysicalDeviceProperties(gpu, &properties);
    device->clock.tick_ns = properties.limits.timestampPeriod;
    device->is_discrete = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    device->is_lavapipe = strncmp(properties.deviceName, "llvmpipe", strlen("llvmpipe")) == 0;
    device->is_coarse = secure_getenv(COARSE_VARIABLE) != NULL;
    device->id = recorder_new_id();
    char name[32], identity[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE + sizeof name];
    snprintf(name, sizeof name, "Vulkan %u", count++);
    snprintf(identity, sizeof identity, "%s %s", name, properties.deviceName);
    recorder_define_device(device->id, name, properties.deviceName, identity, true);
    instance->GetPhysicalDeviceMemoryProperties(gpu, &device->memory);
    device->memory_row = recorder_new_id();
    recorder_define_stream(device->memory_row, device->id, "memory");
    recorder_define(RECORD_DEVICES_USED, 0, 0, "", 0);
}

static VkResult create_device(VkPhysicalDevice gpu, const VkDeviceCreateInfo *asked,
                              const VkAllocationCallbacks *allocator, VkDevice *handle)
{
    const struct instance *instance = find(&instances, gpu);
    VkLayerDeviceCreateInfo *link =
        loader_info(asked->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO, VK_LAYER_LINK_INFO);
    VkLayerDeviceCreateInfo *callback =
        loader_info(asked->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO, VK_LOADER_DATA_CALLBACK);
    struct device *device = link && instance ? calloc(1, sizeof *device) : NULL;
    if (!device)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkLayerDeviceLink next = *link->u.pLayerInfo;
    link->u.pLayerInfo = next.pNext;
    struct device_request request = {*asked};
    device->is_recorded = instance->is_recorded;
    if (device->is_recorded) {
        learn_families(device, instance, gpu, asked);
        add_extensions(&request, device, instance, gpu);
    }
    VkResult result = ((PFN_vkCreateDevice)next.pfnNextGetInstanceProcAddr(instance->handle, "vkCreateDevice"))(
        gpu, &request.info, allocator, handle);
    extensions_restore(&request);
    if (result == VK_SUCCESS) {
#define BIND(name) device->name = (PFN_vk##name)next.pfnNextGetDeviceProcAddr(*handle, "vk" #name);
#define BIND_LATER(name) device->name = (later_##name)next.pfnNextGetDeviceProcAddr(*handle, "vk" #name);
        FOR_EACH_DEVICE_FUNCTION(BIND)
        FOR_EACH_LATER_FUNCTION(BIND_LATER)
#undef BIND
#undef BIND_LATER
        device->GetDeviceProcAddr = next.pfnNextGetDeviceProcAddr;
        device->handle = *handle;
        device->set_loader_data = callback ? callback->u.pfnSetDeviceLoaderData : NULL;
        device->clock.lock = device->objects.lock = device->queries.lock = device->presents.lock =
            (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        check_functions(device);
        if (remember(&devices, *handle, device)) {
            if (device->is_recorded) {
                describe_device(device, instance, gpu);
                collect_watch(device);
            }
            return result;
        }
        device->DestroyDevice(*handle, allocator);
        result = VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    free(device);
    return result;
}

static void destroy_device(VkDevice handle, const VkAllocationCallbacks *allocator)
{
    struct device *device = device_of(handle);
    if (device->is_recorded)
        collect_close(device);
    objects_free(&device->objects);
    remember(&devices, handle, NULL);
    device->DestroyDevice(handle, allocator);
    free(device);
}

/* A function that the layers below lack stays absent. */
static PFN_vkVoidFunction in_front_of(PFN_vkVoidFunction next, const char *name)
{
    static const struct hook *const tables[] = {
        wait_hooks,           present_hooks, queue_hooks,    resource_hooks, pipeline_hooks,
        command_buffer_hooks, pass_hooks,    dispatch_hooks, transfer_hooks, NULL};
    for (size_t i = 0; next && tables[i]; i++)
        for (const struct hook *hook = tables[i]; hook->name; hook++)
            if (strcmp(name, hook->name) == 0)
                return hook->function;
    return next;
}

/* Whether a command of this name would be an operation, were it one that we know. */
static bool sounds_like_work(const char *name)
{
    static const char *const starts[] = {"vkCmdDispatch", "vkCmdCopy",       "vkCmdBuild",      "vkCmdTrace",
                                         "vkCmdExecute",  "vkCmdPreprocess", "vkCmdDecompress", "vkCmdCu",
                                         "vkCmdFill",     "vkCmdConvert",    "vkCmdOpticalFlow"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static PFN_vkVoidFunction get_device_function(VkDevice handle, const char *name)
{
    if (strcmp(name, "vkGetDeviceProcAddr") == 0)
        return (PFN_vkVoidFunction)get_device_function;
    if (strcmp(name, "vkDestroyDevice") == 0)
        return (PFN_vkVoidFunction)destroy_device;
    struct device *device = handle ? device_of(handle) : NULL;
    PFN_vkVoidFunction next = device ? device->GetDeviceProcAddr(handle, name) : NULL;
    if (!next || !device->is_recorded)
        return next;
    PFN_vkVoidFunction function = in_front_of(next, name);
    if (function == next && sounds_like_work(name))
        device->has_unknown_commands = true;
    return function;
}

static PFN_vkVoidFunction get_instance_function(VkInstance handle, const char *name)
{
    const struct {
        const char *name;
        PFN_vkVoidFunction function;
    } own[] = {{"vkGetInstanceProcAddr", (PFN_vkVoidFunction)get_instance_function},
               {"vkCreateInstance", (PFN_vkVoidFunction)create_instance},
               {"vkDestroyInstance", (PFN_vkVoidFunction)destroy_instance},
               {"vkCreateDevice", (PFN_vkVoidFunction)create_device},
               {"vkGetDeviceProcAddr", (PFN_vkVoidFunction)get_device_function},
               {"vkDestroyDevice", (PFN_vkVoidFunction)destroy_device}};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        if (strcmp(name, own[i].name) == 0)
            return own[i].function;
    const struct instance *instance = handle ? find(&instances, handle) : NULL;
    PFN_vkVoidFunction next = instance ? instance->next(handle, name) : NULL;
    return next && instance->is_recorded ? in_front_of(next, name) : next;
}

EXPORTED VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface)
{
    if (interface->loaderLayerInterfaceVersion < 2)
        return VK_ERROR_INITIALIZATION_FAILED;
    is_recording = recorder_attach(SOURCE_VULKAN);
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = get_instance_function;
    interface->pfnGetDeviceProcAddr = get_device_function;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
