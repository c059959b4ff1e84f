/* The least that it takes to compute and draw with Vulkan, with no window. Nothing is ever destroyed. */
#pragma once
#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <vulkan/vulkan.h>

#include "vulkan_work.comp.h"
#include "vulkan_work.frag.h"
#include "vulkan_work.vert.h"

#define MUST(call) assert((call) == VK_SUCCESS)
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define LOOK_UP(name) ((PFN_##name)vkGetInstanceProcAddr(instance, #name))
#define SIDE 128 /* llvmpipe draws that as four tiles */
#define FORMAT VK_FORMAT_R8G8B8A8_UNORM
#define STORAGE_BYTES (4 << 20)
#define TRANSFERS (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)
#define WORK_STAGES (VK_SHADER_STAGE_COMPUTE_BIT | VK_SHADER_STAGE_FRAGMENT_BIT)

static VkInstance instance;
static VkPhysicalDevice gpu;
static VkDevice device;
static VkQueue queue, copy_queue; /* the second only transfers, and may be absent */
static uint32_t copy_family;
static VkBuffer staging, storage;
static VkDescriptorSet descriptors;
static VkPipelineLayout layout;
static VkPipeline compute;

static void open_device(void)
{
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo instance_info = {
        TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application, .enabledExtensionCount = 1,
        .ppEnabledExtensionNames = (const char *[]){VK_EXT_DEBUG_UTILS_EXTENSION_NAME}};
    MUST(vkCreateInstance(&instance_info, NULL, &instance));
    vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &gpu);
    VkQueueFamilyProperties families[8];
    uint32_t count = 8;
    vkGetPhysicalDeviceQueueFamilyProperties(gpu, &count, families);
    for (uint32_t i = 1; i < count && !copy_family; i++)
        if ((families[i].queueFlags & ~VK_QUEUE_SPARSE_BINDING_BIT) == VK_QUEUE_TRANSFER_BIT)
            copy_family = i;
    VkPhysicalDeviceVulkan11Features first = {TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES), .multiview = true};
    VkPhysicalDeviceVulkan12Features second = {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), &first,
                                               .timelineSemaphore = true};
    VkPhysicalDeviceVulkan13Features third = {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), &second,
                                              .synchronization2 = true, .dynamicRendering = true};
    VkDeviceQueueCreateInfo queues[] = {{TYPE(DEVICE_QUEUE_CREATE_INFO), NULL, 0, 0, 1, &(float){1}},
                                        {TYPE(DEVICE_QUEUE_CREATE_INFO), NULL, 0, copy_family, 1, &(float){1}}};
    VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), &third, 0, copy_family ? 2 : 1, queues};
    MUST(vkCreateDevice(gpu, &info, NULL, &device));
    assert(!second.hostQueryReset);
    vkGetDeviceQueue(device, 0, 0, &queue);
    if (copy_family)
        vkGetDeviceQueue(device, copy_family, 0, &copy_queue);
}

static VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags wanted)
{
    VkPhysicalDeviceMemoryProperties types;
    vkGetPhysicalDeviceMemoryProperties(gpu, &types);
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), NULL, needs.size};
    while (!(needs.memoryTypeBits >> info.memoryTypeIndex & 1) ||
           !(types.memoryTypes[info.memoryTypeIndex].propertyFlags & wanted))
        info.memoryTypeIndex++;
    VkDeviceMemory memory;
    MUST(vkAllocateMemory(device, &info, NULL, &memory));
    return memory;
}

static VkBuffer make_buffer(VkBufferUsageFlags usage, VkMemoryPropertyFlags memory)
{
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = STORAGE_BYTES, .usage = usage};
    uint32_t families[] = {0, copy_family};
    if (copy_family) {
        info.sharingMode = VK_SHARING_MODE_CONCURRENT;
        info.queueFamilyIndexCount = 2;
        info.pQueueFamilyIndices = families;
    }
    VkBuffer buffer;
    VkMemoryRequirements needs;
    MUST(vkCreateBuffer(device, &info, NULL, &buffer));
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    MUST(vkBindBufferMemory(device, buffer, allocate(needs, memory), 0));
    return buffer;
}

static VkPipelineShaderStageCreateInfo make_stage(VkShaderStageFlagBits stage, const uint32_t *code,
                                                  size_t bytes)
{
    VkPipelineShaderStageCreateInfo made = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = stage,
                                            .pName = "main"};
    VkShaderModuleCreateInfo info = {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = bytes, .pCode = code};
    MUST(vkCreateShaderModule(device, &info, NULL, &made.module));
    return made;
}

static VkPipeline make_compute_pipeline(void)
{
    static VkPipelineShaderStageCreateInfo stage;
    if (!stage.module)
        stage = make_stage(VK_SHADER_STAGE_COMPUTE_BIT, comp_code, sizeof comp_code);
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), .stage = stage, .layout = layout};
    VkPipeline pipeline;
    MUST(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    return pipeline;
}

static void set_up(void)
{
    open_device();
    staging = make_buffer(TRANSFERS, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
    storage = make_buffer(TRANSFERS | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    VkDescriptorSetLayoutBinding binding = {0, type, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayoutCreateInfo set_info = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = 1,
                                                &binding};
    VkDescriptorSetLayout set_layout;
    MUST(vkCreateDescriptorSetLayout(device, &set_info, NULL, &set_layout));
    VkPushConstantRange rounds = {WORK_STAGES, 0, sizeof(int)};
    VkPipelineLayoutCreateInfo layout_info = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1,
                                              &set_layout, 1, &rounds};
    MUST(vkCreatePipelineLayout(device, &layout_info, NULL, &layout));
    VkDescriptorPoolCreateInfo pool_info = {TYPE(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 1, 1,
                                            &(VkDescriptorPoolSize){type, 1}};
    VkDescriptorSetAllocateInfo set = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), .descriptorSetCount = 1,
                                       &set_layout};
    MUST(vkCreateDescriptorPool(device, &pool_info, NULL, &set.descriptorPool));
    MUST(vkAllocateDescriptorSets(device, &set, &descriptors));
    VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), .dstSet = descriptors, .descriptorCount = 1, type,
                                  .pBufferInfo = &(VkDescriptorBufferInfo){storage, 0, STORAGE_BYTES}};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    compute = make_compute_pipeline();
}

/* Each has a pool of its own, so any thread may record it. */
static VkCommandBuffer new_commands(uint32_t family, VkCommandBufferLevel level)
{
    VkCommandPoolCreateInfo pool = {TYPE(COMMAND_POOL_CREATE_INFO), NULL,
                                    VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
    VkCommandBufferAllocateInfo info = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .level = level, 1};
    VkCommandBuffer commands;
    MUST(vkCreateCommandPool(device, &pool, NULL, &info.commandPool));
    MUST(vkAllocateCommandBuffers(device, &info, &commands));
    return commands;
}

static VkCommandBuffer begin(VkCommandBuffer commands, VkCommandBufferUsageFlags usage)
{
    VkCommandBufferInheritanceInfo nothing = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO)};
    MUST(vkBeginCommandBuffer(
        commands, &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO), NULL, usage, &nothing}));
    return commands;
}

static VkCommandBuffer begin_new(void)
{
    return begin(new_commands(0, VK_COMMAND_BUFFER_LEVEL_PRIMARY), 0);
}

static void submit(uint32_t count, const VkCommandBuffer *buffers)
{
    MUST(vkQueueSubmit(queue, 1, &(VkSubmitInfo){TYPE(SUBMIT_INFO), .commandBufferCount = count, buffers},
                       VK_NULL_HANDLE));
}

static void run(VkCommandBuffer commands)
{
    MUST(vkEndCommandBuffer(commands));
    submit(1, &commands);
    MUST(vkQueueWaitIdle(queue));
}

static void barrier(VkCommandBuffer commands)
{
    VkMemoryBarrier all = {TYPE(MEMORY_BARRIER), NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                           VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 1,
                         &all, 0, NULL, 0, NULL);
}

/* Its layout is VK_IMAGE_LAYOUT_GENERAL. */
static VkImage make_image(VkFormat format, uint32_t levels, uint32_t layers)
{
    VkImageCreateInfo info = {TYPE(IMAGE_CREATE_INFO),
                              .imageType = VK_IMAGE_TYPE_2D,
                              format,
                              {SIDE, SIDE, 1},
                              levels,
                              layers,
                              1,
                              .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                                       (format == FORMAT ? VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT : 0)};
    VkImageMemoryBarrier change = {TYPE(IMAGE_MEMORY_BARRIER), .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                   .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, levels, 0, layers}};
    VkMemoryRequirements needs;
    MUST(vkCreateImage(device, &info, NULL, &change.image));
    vkGetImageMemoryRequirements(device, change.image, &needs);
    MUST(vkBindImageMemory(device, change.image, allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0));
    VkCommandBuffer commands = begin_new();
    LOOK_UP(vkQueueBeginDebugUtilsLabelEXT)
    (queue, &(VkDebugUtilsLabelEXT){TYPE(DEBUG_UTILS_LABEL_EXT), NULL, "setup"});
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0,
                         NULL, 0, NULL, 1, &change);
    run(commands);
    LOOK_UP(vkQueueEndDebugUtilsLabelEXT)(queue);
    return change.image;
}

/* A picture, and what draws it: in a render pass, or if that is null by dynamic rendering. */
struct target {
    uint32_t view_mask;
    VkImage image;
    VkImageView view;
    VkRenderPass pass;
    VkFramebuffer framebuffer;
    VkPipeline pipeline;
};

static void make_render_pass(struct target *target)
{
    VkAttachmentDescription picture = {0, FORMAT, 1, VK_ATTACHMENT_LOAD_OP_CLEAR,
                                       .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkSubpassDescription subpass = {.colorAttachmentCount = 1,
                                    &(VkAttachmentReference){0, VK_IMAGE_LAYOUT_GENERAL}};
    VkRenderPassMultiviewCreateInfo views = {TYPE(RENDER_PASS_MULTIVIEW_CREATE_INFO), NULL, 1,
                                             &target->view_mask};
    VkRenderPassCreateInfo info = {TYPE(RENDER_PASS_CREATE_INFO), &views, 0, 1, &picture, 1, &subpass};
    MUST(vkCreateRenderPass(device, &info, NULL, &target->pass));
    VkFramebufferCreateInfo framebuffer = {
        TYPE(FRAMEBUFFER_CREATE_INFO), .renderPass = target->pass, 1, &target->view, SIDE, SIDE, 1};
    MUST(vkCreateFramebuffer(device, &framebuffer, NULL, &target->framebuffer));
}

static void make_graphics_pipeline(struct target *target)
{
    VkPipelineShaderStageCreateInfo stages[] = {
        make_stage(VK_SHADER_STAGE_VERTEX_BIT, vert_code, sizeof vert_code),
        make_stage(VK_SHADER_STAGE_FRAGMENT_BIT, frag_code, sizeof frag_code)};
    VkPipelineRenderingCreateInfo rendering = {TYPE(PIPELINE_RENDERING_CREATE_INFO), NULL, target->view_mask, 1,
                                               &(VkFormat){FORMAT}};
    VkGraphicsPipelineCreateInfo info = {
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO),
        target->pass ? NULL : &rendering,
        .stageCount = 2,
        stages,
        &(VkPipelineVertexInputStateCreateInfo){TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)},
        &(VkPipelineInputAssemblyStateCreateInfo){TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
                                                  .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState =
            &(VkPipelineViewportStateCreateInfo){TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO), .viewportCount = 1,
                                                 &(VkViewport){0, 0, SIDE, SIDE, 0, 1}, 1,
                                                 &(VkRect2D){.extent = {SIDE, SIDE}}},
        &(VkPipelineRasterizationStateCreateInfo){TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO),
                                                  .lineWidth = 1},
        &(VkPipelineMultisampleStateCreateInfo){TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
                                                .rasterizationSamples = 1},
        .pColorBlendState =
            &(VkPipelineColorBlendStateCreateInfo){
                TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO), .attachmentCount = 1,
                &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf}},
        .layout = layout,
        target->pass};
    MUST(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &target->pipeline));
}

static struct target make_target(bool has_render_pass, uint32_t views)
{
    struct target target = {views > 1 ? (1U << views) - 1 : 0, make_image(FORMAT, 1, views)};
    VkImageViewCreateInfo view = {TYPE(IMAGE_VIEW_CREATE_INFO), .image = target.image,
                                  VK_IMAGE_VIEW_TYPE_2D_ARRAY, FORMAT,
                                  .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, views}};
    MUST(vkCreateImageView(device, &view, NULL, &target.view));
    if (has_render_pass)
        make_render_pass(&target);
    make_graphics_pipeline(&target);
    return target;
}

static void begin_pass(VkCommandBuffer commands, const struct target *target, VkRenderingFlags flags)
{
    VkRect2D area = {.extent = {SIDE, SIDE}};
    VkRenderPassBeginInfo pass = {
        TYPE(RENDER_PASS_BEGIN_INFO),        NULL, target->pass, target->framebuffer, area, 1,
        &(VkClearValue){.color.uint32 = {0}}};
    VkRenderingAttachmentInfo picture = {TYPE(RENDERING_ATTACHMENT_INFO), NULL, target->view,
                                         VK_IMAGE_LAYOUT_GENERAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    if (target->pass)
        vkCmdBeginRenderPass(commands, &pass,
                             flags ? VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS
                                   : VK_SUBPASS_CONTENTS_INLINE);
    else
        vkCmdBeginRendering(commands, &(VkRenderingInfo){TYPE(RENDERING_INFO), NULL, flags, area, 1,
                                                         target->view_mask, 1, &picture});
}

static void end_pass(VkCommandBuffer commands, const struct target *target)
{
    (target->pass ? vkCmdEndRenderPass : vkCmdEndRendering)(commands);
}

/* `rounds` sets what these two cost. */
static void draw(VkCommandBuffer commands, const struct target *target, int rounds)
{
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, target->pipeline);
    vkCmdPushConstants(commands, layout, WORK_STAGES, 0, sizeof rounds, &rounds);
    vkCmdDraw(commands, 3, 1, 0, 0);
}

static void dispatch(VkCommandBuffer commands, VkPipeline pipeline, int rounds)
{
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &descriptors, 0, NULL);
    vkCmdPushConstants(commands, layout, WORK_STAGES, 0, sizeof rounds, &rounds);
    vkCmdDispatch(commands, 64, 1, 1);
}
