/* Shaders, pipelines and render passes: the calls in which a driver compiles, and the names by which work with
 * no label is known. Where the program gives no name, a shader's is a hash of its code, so it holds across
 * runs. */
#include <inttypes.h>
#include <stdio.h>

#include "core/hash.h"
#include "vulkan/layer.h"

#define ENTRY_POINT_MAX_BYTES 100

static VkResult write_creation(uint32_t name, uint64_t start, uint32_t count, VkResult result)
{
    struct draft call;
    draft_call(&call, KIND_API, name, start, result);
    DRAFT_INTEGER(&call, ARG_KEY_COUNT, count);
    region_write_event(&call);
    return result;
}

static uint64_t hash_of_code(const VkShaderModuleCreateInfo *info)
{
    return hash_text((const char *)info->pCode, info->codeSize, 0);
}

static VkResult on_CreateShaderModule(VkDevice handle, const VkShaderModuleCreateInfo *info,
                                      const VkAllocationCallbacks *allocator, VkShaderModule *shader)
{
    struct device *device = device_of(handle);
    uint64_t start = recorder_ticks();
    VkResult result = write_creation(LITERAL("vkCreateShaderModule"), start, 1,
                                     device->CreateShaderModule(handle, info, allocator, shader));
    if (result == VK_SUCCESS)
        object_put(&device->objects, OBJECT_SHADER, (uint64_t)*shader,
                   (struct object){.code_hash = hash_of_code(info)});
    return result;
}

static VkResult on_CreateShadersEXT(VkDevice handle, uint32_t count, const void *infos,
                                    const VkAllocationCallbacks *allocator, void *shaders)
{
    uint64_t start = recorder_ticks();
    return write_creation(LITERAL("vkCreateShadersEXT"), start, count,
                          device_of(handle)->CreateShadersEXT(handle, count, infos, allocator, shaders));
}

static uint32_t name_of_stage(struct device *device, const VkPipelineShaderStageCreateInfo *stage,
                              const char *word)
{
    struct object shader = object_get(&device->objects, OBJECT_SHADER, (uint64_t)stage->module);
    const VkShaderModuleCreateInfo *code =
        find_in_chain(stage->pNext, VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
    if (shader.name || (!shader.code_hash && !code))
        return shader.name;
    char name[ENTRY_POINT_MAX_BYTES + 16];
    snprintf(name, sizeof name, "%.*s %08" PRIx32, ENTRY_POINT_MAX_BYTES,
             strcmp(stage->pName, "main") == 0 ? word : stage->pName,
             (uint32_t)(shader.code_hash ? shader.code_hash : hash_of_code(code)));
    return recorder_string(name);
}

/* By the stage that says most about it. 0 if it has none of them. */
static uint32_t name_of_stages(struct device *device, uint32_t count,
                               const VkPipelineShaderStageCreateInfo *stages)
{
    static const struct {
        VkShaderStageFlagBits stage;
        const char *word;
    } order[] = {{VK_SHADER_STAGE_COMPUTE_BIT, "compute shader"},
                 {VK_SHADER_STAGE_RAYGEN_BIT_KHR, "ray shader"},
                 {VK_SHADER_STAGE_FRAGMENT_BIT, "fragment shader"},
                 {VK_SHADER_STAGE_MESH_BIT_EXT, "mesh shader"},
                 {VK_SHADER_STAGE_VERTEX_BIT, "vertex shader"}};
    for (size_t i = 0; i < sizeof order / sizeof *order; i++)
        for (uint32_t k = 0; k < count; k++)
            if (stages[k].stage == order[i].stage)
                return name_of_stage(device, &stages[k], order[i].word);
    return 0;
}

/* A pipeline that is linked from libraries has no stages of its own, and a library with no shaders may leave
 * anything in their place. */
static uint32_t name_of_graphics(struct device *device, const VkGraphicsPipelineCreateInfo *info)
{
    const VkGraphicsPipelineLibraryCreateInfoEXT *part =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT);
    const VkPipelineLibraryCreateInfoKHR *linked =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_PIPELINE_LIBRARY_CREATE_INFO_KHR);
    bool has_stages =
        part ? part->flags & (VK_GRAPHICS_PIPELINE_LIBRARY_PRE_RASTERIZATION_SHADERS_BIT_EXT |
                              VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_SHADER_BIT_EXT)
             : !(linked && linked->libraryCount) && !(info->flags & VK_PIPELINE_CREATE_LIBRARY_BIT_KHR);
    uint32_t name = has_stages ? name_of_stages(device, info->stageCount, info->pStages) : 0;
    for (uint32_t i = linked ? linked->libraryCount : 0; !name && i-- > 0;)
        name = object_get(&device->objects, OBJECT_PIPELINE, (uint64_t)linked->pLibraries[i]).name;
    return name;
}

static void remember_pipeline(struct device *device, VkPipeline pipeline, uint32_t name)
{
    if (pipeline)
        object_put(&device->objects, OBJECT_PIPELINE, (uint64_t)pipeline, (struct object){.name = name});
}

static VkResult on_CreateComputePipelines(VkDevice handle, VkPipelineCache cache, uint32_t count,
                                          const VkComputePipelineCreateInfo *infos,
                                          const VkAllocationCallbacks *allocator, VkPipeline *pipelines)
{
    struct device *device = device_of(handle);
    uint64_t start = recorder_ticks();
    VkResult result =
        write_creation(LITERAL("vkCreateComputePipelines"), start, count,
                       device->CreateComputePipelines(handle, cache, count, infos, allocator, pipelines));
    for (uint32_t i = 0; i < count; i++)
        remember_pipeline(device, pipelines[i], name_of_stages(device, 1, &infos[i].stage));
    return result;
}

static VkResult on_CreateGraphicsPipelines(VkDevice handle, VkPipelineCache cache, uint32_t count,
                                           const VkGraphicsPipelineCreateInfo *infos,
                                           const VkAllocationCallbacks *allocator, VkPipeline *pipelines)
{
    struct device *device = device_of(handle);
    uint64_t start = recorder_ticks();
    VkResult result =
        write_creation(LITERAL("vkCreateGraphicsPipelines"), start, count,
                       device->CreateGraphicsPipelines(handle, cache, count, infos, allocator, pipelines));
    for (uint32_t i = 0; i < count; i++)
        remember_pipeline(device, pipelines[i], name_of_graphics(device, &infos[i]));
    return result;
}

static VkResult on_CreateRayTracingPipelinesKHR(VkDevice handle, VkDeferredOperationKHR deferred,
                                                VkPipelineCache cache, uint32_t count,
                                                const VkRayTracingPipelineCreateInfoKHR *infos,
                                                const VkAllocationCallbacks *allocator, VkPipeline *pipelines)
{
    struct device *device = device_of(handle);
    uint64_t start = recorder_ticks();
    VkResult result = write_creation(
        LITERAL("vkCreateRayTracingPipelinesKHR"), start, count,
        device->CreateRayTracingPipelinesKHR(handle, deferred, cache, count, infos, allocator, pipelines));
    /* Deferred pipelines have no handles yet. */
    for (uint32_t i = 0; result != VK_OPERATION_DEFERRED_KHR && i < count; i++)
        remember_pipeline(device, pipelines[i], name_of_stages(device, infos[i].stageCount, infos[i].pStages));
    return result;
}

static uint32_t most_views(uint32_t so_far, uint32_t view_mask)
{
    return views_in(view_mask) > so_far ? views_in(view_mask) : so_far;
}

static VkResult on_CreateRenderPass(VkDevice handle, const VkRenderPassCreateInfo *info,
                                    const VkAllocationCallbacks *allocator, VkRenderPass *pass)
{
    struct device *device = device_of(handle);
    const VkRenderPassMultiviewCreateInfo *multiview =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_RENDER_PASS_MULTIVIEW_CREATE_INFO);
    struct pass_shape shape = {.views = 1};
    for (uint32_t i = 0; i < info->attachmentCount; i++)
        shape.is_multisampled |= info->pAttachments[i].samples > 1;
    for (uint32_t i = 0; multiview && i < multiview->subpassCount; i++)
        shape.views = most_views(shape.views, multiview->pViewMasks[i]);
    VkResult result = device->CreateRenderPass(handle, info, allocator, pass);
    if (result == VK_SUCCESS)
        object_put(&device->objects, OBJECT_RENDER_PASS, (uint64_t)*pass, (struct object){.pass = shape});
    return result;
}

#define CREATE_RENDER_PASS_2(name, Info)                                                                       \
    static VkResult on_##name(VkDevice handle, const Info *info, const VkAllocationCallbacks *allocator,       \
                              VkRenderPass *pass)                                                              \
    {                                                                                                          \
        struct device *device = device_of(handle);                                                             \
        struct pass_shape shape = {.views = 1};                                                                \
        for (uint32_t i = 0; i < info->attachmentCount; i++)                                                   \
            shape.is_multisampled |= info->pAttachments[i].samples > 1;                                        \
        for (uint32_t i = 0; i < info->subpassCount; i++)                                                      \
            shape.views = most_views(shape.views, info->pSubpasses[i].viewMask);                               \
        VkResult result = device->name(handle, info, allocator, pass);                                         \
        if (result == VK_SUCCESS)                                                                              \
            object_put(&device->objects, OBJECT_RENDER_PASS, (uint64_t)*pass, (struct object){.pass = shape}); \
        return result;                                                                                         \
    }

TWINS(CREATE_RENDER_PASS_2, CreateRenderPass2, VkRenderPassCreateInfo2)
DESTROYS(ShaderModule, OBJECT_SHADER)
DESTROYS(Pipeline, OBJECT_PIPELINE)
DESTROYS(RenderPass, OBJECT_RENDER_PASS)

static VkResult on_SetDebugUtilsObjectNameEXT(VkDevice handle, const VkDebugUtilsObjectNameInfoEXT *info)
{
    struct device *device = device_of(handle);
    enum object_type type = info->objectType == VK_OBJECT_TYPE_PIPELINE        ? OBJECT_PIPELINE
                            : info->objectType == VK_OBJECT_TYPE_SHADER_MODULE ? OBJECT_SHADER
                            : info->objectType == VK_OBJECT_TYPE_RENDER_PASS   ? OBJECT_RENDER_PASS
                                                                               : OBJECT_TYPE_COUNT;
    if (type != OBJECT_TYPE_COUNT && info->pObjectName && *info->pObjectName) {
        struct object object = object_get(&device->objects, type, info->objectHandle);
        object.name = recorder_string(info->pObjectName);
        object_put(&device->objects, type, info->objectHandle, object);
    }
    return device->SetDebugUtilsObjectNameEXT(handle, info);
}

const struct hook pipeline_hooks[] = {FOR_EACH_PIPELINE_HOOK(AS_HOOK) AS_LATER_HOOK(CreateShadersEXT){0}};
