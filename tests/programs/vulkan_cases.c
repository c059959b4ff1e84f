/* Submits labelled work in both forms of vkQueueSubmit, and waits for it in three ways. It needs no window. */
#include <stdlib.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define MUST(call) ((call) == VK_SUCCESS ? (void)0 : abort())
#define LOOK_UP(name) ((PFN_##name)vkGetInstanceProcAddr(instance, #name))
#define LABEL(text) (&(VkDebugUtilsLabelEXT){VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, NULL, text})

static VkInstance instance;
static VkDevice device;

static void open_device(void)
{
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo instance_info = {
        VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application, .enabledExtensionCount = 1,
        .ppEnabledExtensionNames = (const char *[]){VK_EXT_DEBUG_UTILS_EXTENSION_NAME}};
    MUST(vkCreateInstance(&instance_info, NULL, &instance));
    VkPhysicalDevice gpu;
    vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &gpu);
    VkPhysicalDeviceVulkan12Features older = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                              .timelineSemaphore = 1};
    VkPhysicalDeviceVulkan13Features newer = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, &older,
                                              .synchronization2 = 1, .dynamicRendering = 1};
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    MUST(vkCreateDevice(gpu, &(VkDeviceCreateInfo){VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &newer, 0, 1, &queue},
                        NULL, &device));
}

static void add_pass(VkCommandBuffer commands)
{
    vkCmdBeginRendering(commands, &(VkRenderingInfo){VK_STRUCTURE_TYPE_RENDERING_INFO,
                                                     .renderArea.extent = {1, 1}, .layerCount = 1});
    vkCmdEndRendering(commands);
}

static void hang(VkQueue queue, const VkCommandBufferSubmitInfo *work, VkSemaphore timeline)
{
    VkSemaphoreSubmitInfo never = {VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, NULL, timeline, 2,
                                   VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
    MUST(vkQueueSubmit2(queue, 1,
                        &(VkSubmitInfo2){VK_STRUCTURE_TYPE_SUBMIT_INFO_2, NULL, 0, 1, &never, 1, work}, NULL));
    MUST(vkQueueWaitIdle(queue));
}

/* An argument is the pause after each submit, in microseconds. With a second, it ends in work that never
 * finishes. */
int main(int count, char **arguments)
{
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer commands[3]; /* the last stays empty */
    VkFence fence;
    VkSemaphore timeline;
    open_device();
    vkGetDeviceQueue(device, 0, 0, &queue);
    MUST(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO},
                             NULL, &pool));
    MUST(vkAllocateCommandBuffers(
        device,
        &(VkCommandBufferAllocateInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool, 0, 3},
        commands));
    MUST(vkCreateFence(device, &(VkFenceCreateInfo){VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL, &fence));
    VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL,
                                      VK_SEMAPHORE_TYPE_TIMELINE};
    MUST(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type},
                           NULL, &timeline));
    for (int i = 0; i < 3; i++)
        MUST(vkBeginCommandBuffer(commands[i], &(VkCommandBufferBeginInfo){
                                                   VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL,
                                                   i == 2 ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT : 0}));
    LOOK_UP(vkCmdBeginDebugUtilsLabelEXT)(commands[0], LABEL("shadows"));
    add_pass(commands[0]);
    add_pass(commands[1]);
    LOOK_UP(vkCmdEndDebugUtilsLabelEXT)(commands[0]);
    for (int i = 0; i < 3; i++)
        MUST(vkEndCommandBuffer(commands[i]));

    /* More than the layer has timers for, so that it must use them again. */
    for (int i = 0; i < 300; i++) {
        MUST(vkQueueSubmit(queue, 1,
                           &(VkSubmitInfo){VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, commands},
                           fence));
        MUST(vkWaitForFences(device, 1, &fence, 1, UINT64_MAX));
        MUST(vkResetFences(device, 1, &fence));
        usleep(count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 0);
    }
    VkCommandBufferSubmitInfo second = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, NULL, commands[1]};
    VkCommandBufferSubmitInfo empty = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, NULL, commands[2]};
    VkSemaphoreSubmitInfo signal = {VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, NULL, timeline, 1,
                                    VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
    LOOK_UP(vkQueueBeginDebugUtilsLabelEXT)(queue, LABEL("post"));
    VkSubmitInfo2 batches[] = {
        {VK_STRUCTURE_TYPE_SUBMIT_INFO_2, .commandBufferInfoCount = 1, &empty},
        {VK_STRUCTURE_TYPE_SUBMIT_INFO_2, .commandBufferInfoCount = 1, &second},
        {VK_STRUCTURE_TYPE_SUBMIT_INFO_2, .commandBufferInfoCount = 1, &empty},
        {VK_STRUCTURE_TYPE_SUBMIT_INFO_2, .commandBufferInfoCount = 1, &empty, 1, &signal}};
    MUST(vkQueueSubmit2(queue, 3, batches, NULL));
    MUST(vkQueueSubmit2(queue, 1, batches + 3, NULL));
    LOOK_UP(vkQueueEndDebugUtilsLabelEXT)(queue);
    MUST(vkWaitSemaphores(
        device,
        &(VkSemaphoreWaitInfo){VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &timeline, &(uint64_t){1}},
        UINT64_MAX));
    MUST(vkQueueWaitIdle(queue));
    if (count > 2)
        hang(queue, &second, timeline);

    vkDestroySemaphore(device, timeline, NULL);
    vkDestroyFence(device, fence, NULL);
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
    return 0;
}
