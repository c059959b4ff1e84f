/* The program's command buffers. It keeps each, and its pool, to one thread at a time, so they need no lock. */
#pragma once
#include "vulkan/script.h"

/* What lasts from one vkBeginCommandBuffer to the next. */
struct recording {
    bool can_stamp, is_simultaneous;
    stamp last_end; /* of the operation before, if the next can start from it */
    uint32_t open_labels;
    VkPipeline compute_pipeline, ray_pipeline;
    VkPipeline graphics_pipeline; /* if it was bound since the last render pass */

    bool is_in_pass, pass_has_pipeline;
    bool is_inline; /* else the subpass may only execute secondary buffers */
    uint32_t views;
    bool ends_with_its_draws; /* it has no resolves, and one view */
    bool will_suspend, is_suspended;
    bool starts_resumed; /* with a pass that another buffer suspended */
};

struct commands {
    VkCommandBuffer handle;
    struct device *device;
    struct command_pool *pool; /* NULL if memory was short, and nothing is kept */
    struct commands *previous, *next;
    bool is_secondary;
    struct script script;
    struct recording now;
};

/* Never NULL. */
struct commands *commands_of(VkCommandBuffer handle);

void commands_add(struct commands *commands, struct step step);

/* Writes a timestamp here, if that is allowed. */
stamp commands_stamp(struct commands *commands);

/* Before and after the commands of an operation, outside any render pass. With no `time`, it ends here. */
void commands_begin_operation(struct commands *commands, struct operation operation);
void commands_end_operation(struct commands *commands, stamp time);

/* Before a render pass is resumed. */
void commands_resume(struct commands *commands);

/* The hook for a command that is an operation. `description` may use `commands` and the parameters. */
#define OPERATION(name, parameters, arguments, description)                                                    \
    static void on_##name parameters                                                                           \
    {                                                                                                          \
        struct commands *commands = commands_of(handle);                                                       \
        struct operation described = description;                                                              \
        described.command = LITERAL("vk" #name);                                                               \
        commands_begin_operation(commands, described);                                                         \
        commands->device->name arguments;                                                                      \
        commands_end_operation(commands, NO_STAMP);                                                            \
    }
