/* Labels, and render passes in all their forms. A pass is timed from outside, so that it gets its loads, stores
 * and resolves, and takes one query whatever its views. One that is suspended and resumed is a single pass. */
#include <strings.h>

#include "vulkan/command_buffers.h"

static void add_time_in_pass(struct commands *commands)
{
    if (commands->now.is_in_pass)
        commands_add(commands, (struct step){STEP_TIME, commands_stamp(commands)});
}

bool label_is_frame(const char *text)
{
    if (!text || strncasecmp(text, "frame", strlen("frame")) != 0)
        return false;
    const char *rest = text + strlen("frame");
    return rest[strspn(rest, " #_:0123456789")] == '\0';
}

static struct commands *add_label(VkCommandBuffer handle, enum step_type type, const char *text)
{
    struct commands *commands = commands_of(handle);
    if (type != STEP_BEGIN_LABEL)
        add_time_in_pass(commands);
    commands_add(commands,
                 (struct step){type, .name = recorder_string(text), .is_frame = label_is_frame(text)});
    if (type == STEP_BEGIN_LABEL)
        add_time_in_pass(commands);
    commands->now.open_labels += type == STEP_BEGIN_LABEL;
    commands->now.open_labels -= type == STEP_END_LABEL && commands->now.open_labels;
    return commands;
}

#define NAMED_LABEL(name, Info, field, type)                                                                   \
    static void on_##name(VkCommandBuffer handle, const Info *info)                                            \
    {                                                                                                          \
        add_label(handle, type, info->field)->device->name(handle, info);                                      \
    }
#define END_OF_LABEL(name)                                                                                     \
    static void on_##name(VkCommandBuffer handle)                                                              \
    {                                                                                                          \
        add_label(handle, STEP_END_LABEL, NULL)->device->name(handle);                                         \
    }

NAMED_LABEL(CmdBeginDebugUtilsLabelEXT, VkDebugUtilsLabelEXT, pLabelName, STEP_BEGIN_LABEL)
NAMED_LABEL(CmdInsertDebugUtilsLabelEXT, VkDebugUtilsLabelEXT, pLabelName, STEP_INSERT_LABEL)
END_OF_LABEL(CmdEndDebugUtilsLabelEXT)
NAMED_LABEL(CmdDebugMarkerBeginEXT, VkDebugMarkerMarkerInfoEXT, pMarkerName, STEP_BEGIN_LABEL)
NAMED_LABEL(CmdDebugMarkerInsertEXT, VkDebugMarkerMarkerInfoEXT, pMarkerName, STEP_INSERT_LABEL)
END_OF_LABEL(CmdDebugMarkerEndEXT)

static void give_pipeline_to_pass(struct commands *commands)
{
    struct recording *now = &commands->now;
    if (!now->is_in_pass || now->pass_has_pipeline || !now->graphics_pipeline)
        return;
    struct object pipeline =
        object_get(&commands->device->objects, OBJECT_PIPELINE, (uint64_t)now->graphics_pipeline);
    commands_add(commands, (struct step){STEP_PIPELINE, .name = pipeline.name});
    now->pass_has_pipeline = true;
}

static void on_CmdBindPipeline(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline)
{
    struct commands *commands = commands_of(handle);
    if (point == VK_PIPELINE_BIND_POINT_GRAPHICS) {
        commands->now.graphics_pipeline = pipeline;
        give_pipeline_to_pass(commands);
    } else if (point == VK_PIPELINE_BIND_POINT_COMPUTE) {
        commands->now.compute_pipeline = pipeline;
    } else if (point == VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR) {
        commands->now.ray_pipeline = pipeline;
    }
    commands->device->CmdBindPipeline(handle, point, pipeline);
}

static void on_CmdBindShadersEXT(VkCommandBuffer handle, uint32_t count, const VkShaderStageFlagBits *stages,
                                 const void *shaders)
{
    struct commands *commands = commands_of(handle);
    for (uint32_t i = 0; i < count; i++)
        *(stages[i] == VK_SHADER_STAGE_COMPUTE_BIT ? &commands->now.compute_pipeline
                                                   : &commands->now.graphics_pipeline) = VK_NULL_HANDLE;
    commands->device->CmdBindShadersEXT(handle, count, stages, shaders);
}

static void enter_pass(struct commands *commands, uint32_t views, bool is_inline)
{
    commands->now.is_in_pass = true;
    commands->now.is_inline = is_inline;
    commands->now.views = views;
    commands->now.pass_has_pipeline = commands->now.will_suspend = commands->now.ends_with_its_draws = false;
    give_pipeline_to_pass(commands);
}

/* lavapipe draws a render pass as it ends. A timestamp after that would wake its threads a second time. */
static stamp stamp_end_early(struct commands *commands)
{
    const struct recording *now = &commands->now;
    if (!commands->device->is_lavapipe || !now->can_stamp || !now->is_inline || !now->ends_with_its_draws)
        return NO_STAMP;
    stamp time = script_reserve_stamp(commands->device, &commands->script, 1);
    script_write_stamp(commands->device, &commands->script, commands->handle, time);
    return time;
}

/* Call it once the command that ends the pass is recorded. */
static void leave_pass(struct commands *commands, stamp end)
{
    commands->now.is_in_pass = false;
    commands->now.graphics_pipeline = VK_NULL_HANDLE;
    commands->now.is_suspended = commands->now.will_suspend;
    if (!commands->now.is_suspended)
        commands_end_operation(commands, end);
}

static struct commands *begin_render_pass(VkCommandBuffer handle, uint32_t command,
                                          const VkRenderPassBeginInfo *info, VkSubpassContents contents)
{
    struct commands *commands = commands_of(handle);
    struct object object =
        object_get(&commands->device->objects, OBJECT_RENDER_PASS, (uint64_t)info->renderPass);
    commands_begin_operation(commands,
                             (struct operation){KIND_KERNEL, .command = command, .name = object.name});
    enter_pass(commands, object.pass.views, contents != VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS);
    commands->now.ends_with_its_draws = object.pass.views == 1 && !object.pass.is_multisampled;
    return commands;
}

static struct commands *next_subpass(VkCommandBuffer handle, VkSubpassContents contents)
{
    struct commands *commands = commands_of(handle);
    commands->now.is_inline = contents != VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS;
    return commands;
}

static void on_CmdBeginRenderPass(VkCommandBuffer handle, const VkRenderPassBeginInfo *info,
                                  VkSubpassContents contents)
{
    begin_render_pass(handle, LITERAL("vkCmdBeginRenderPass"), info, contents)
        ->device->CmdBeginRenderPass(handle, info, contents);
}

static void on_CmdNextSubpass(VkCommandBuffer handle, VkSubpassContents contents)
{
    next_subpass(handle, contents)->device->CmdNextSubpass(handle, contents);
}

#define BEGIN_RENDER_PASS_2(name, Info)                                                                        \
    static void on_##name(VkCommandBuffer handle, const Info *info, const VkSubpassBeginInfo *subpass)         \
    {                                                                                                          \
        begin_render_pass(handle, LITERAL("vk" #name), info, subpass->contents)                                \
            ->device->name(handle, info, subpass);                                                             \
    }
#define NEXT_SUBPASS_2(name, Info)                                                                             \
    static void on_##name(VkCommandBuffer handle, const Info *subpass, const VkSubpassEndInfo *end)            \
    {                                                                                                          \
        next_subpass(handle, subpass->contents)->device->name(handle, subpass, end);                           \
    }

TWINS(BEGIN_RENDER_PASS_2, CmdBeginRenderPass2, VkRenderPassBeginInfo)
TWINS(NEXT_SUBPASS_2, CmdNextSubpass2, VkSubpassBeginInfo)

/* A label around one part of a suspended pass can get its times only from within. */
static void add_time_at_seam(struct commands *commands)
{
    commands_add(commands,
                 (struct step){STEP_TIME, commands->now.open_labels ? commands_stamp(commands) : NO_STAMP});
}

static void begin_rendering(struct commands *commands, PFN_vkCmdBeginRendering next, uint32_t command,
                            const VkRenderingInfo *info)
{
    bool resumes = info->flags & VK_RENDERING_RESUMING_BIT;
    if (resumes)
        commands_resume(commands);
    else
        commands_begin_operation(commands, (struct operation){KIND_KERNEL, .command = command});
    next(commands->handle, info);
    enter_pass(commands, views_in(info->viewMask),
               !(info->flags & VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT));
    commands->now.will_suspend = info->flags & VK_RENDERING_SUSPENDING_BIT;
    if (resumes)
        add_time_at_seam(commands);
}

#define BEGIN_RENDERING(name, Info)                                                                            \
    static void on_##name(VkCommandBuffer handle, const Info *info)                                            \
    {                                                                                                          \
        struct commands *commands = commands_of(handle);                                                       \
        begin_rendering(commands, commands->device->name, LITERAL("vk" #name), info);                          \
    }

TWINS(BEGIN_RENDERING, CmdBeginRendering, VkRenderingInfo)

static void on_CmdBeginVideoCodingKHR(VkCommandBuffer handle, const VkVideoBeginCodingInfoKHR *info)
{
    struct commands *commands = commands_of(handle);
    commands_begin_operation(commands,
                             (struct operation){KIND_KERNEL, .command = LITERAL("vkCmdBeginVideoCodingKHR")});
    enter_pass(commands, 1, false);
    commands->device->CmdBeginVideoCodingKHR(handle, info);
}

#define END_OF_PASS(name, parameters, arguments)                                                               \
    static void on_##name parameters                                                                           \
    {                                                                                                          \
        struct commands *commands = commands_of(handle);                                                       \
        if (commands->now.will_suspend)                                                                        \
            add_time_at_seam(commands);                                                                        \
        stamp end = stamp_end_early(commands);                                                                 \
        commands->device->name arguments;                                                                      \
        leave_pass(commands, end);                                                                             \
    }

// clang-format off
END_OF_PASS(CmdEndRenderPass, (VkCommandBuffer handle), (handle))
TWINS(END_OF_PASS, CmdEndRenderPass2, (VkCommandBuffer handle, const VkSubpassEndInfo *info), (handle, info))
TWINS(END_OF_PASS, CmdEndRendering, (VkCommandBuffer handle), (handle))
END_OF_PASS(CmdEndRendering2KHR, (VkCommandBuffer handle, const void *info), (handle, info))
END_OF_PASS(CmdEndRendering2EXT, (VkCommandBuffer handle, const void *info), (handle, info))
END_OF_PASS(CmdEndVideoCodingKHR, (VkCommandBuffer handle, const VkVideoEndCodingInfoKHR *info), (handle, info))

const struct hook pass_hooks[] = {
    FOR_EACH_PASS_HOOK(AS_HOOK) AS_LATER_HOOK(CmdBindShadersEXT) AS_LATER_HOOK(CmdEndRendering2KHR)
    AS_LATER_HOOK(CmdEndRendering2EXT) {0}};
// clang-format on
