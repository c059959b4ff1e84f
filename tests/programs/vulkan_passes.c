/* vulkan_passes CASE [ROUNDS [stamped]]: work within command buffers, whose truth is known. */
#include <gpuline/gpuline.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "vulkan_setup.h"

#define FRAMES 12
#define THREADS 4
#define BENCH_FRAMES 41
#define BENCH_PASSES 100
#define LABEL(text) (&(VkDebugUtilsLabelEXT){TYPE(DEBUG_UTILS_LABEL_EXT), NULL, text})

static PFN_vkCmdBeginDebugUtilsLabelEXT begin_label;
static PFN_vkCmdEndDebugUtilsLabelEXT pop;
static int heavy = 100; /* rounds */

static bool is_stamped; /* a benchmark times its passes itself */

static long long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void push(VkCommandBuffer commands, const char *name)
{
    begin_label(commands, LABEL(name));
}

/* A render pass, or with no target a dispatch. */
static void labelled(VkCommandBuffer commands, const char *name, const struct target *target, int rounds)
{
    push(commands, name);
    if (target) {
        begin_pass(commands, target, 0);
        draw(commands, target, rounds);
        end_pass(commands, target);
    } else {
        dispatch(commands, compute, rounds);
    }
    pop(commands);
}

static void upload(VkCommandBuffer commands)
{
    push(commands, "upload");
    vkCmdCopyBuffer(commands, staging, storage, 1, &(VkBufferCopy){.size = STORAGE_BYTES});
    pop(commands);
}

static VkQueryPool make_queries(uint32_t count)
{
    VkQueryPool queries;
    VkQueryPoolCreateInfo info = {TYPE(QUERY_POOL_CREATE_INFO), .queryType = VK_QUERY_TYPE_TIMESTAMP, count};
    MUST(vkCreateQueryPool(device, &info, NULL, &queries));
    return queries;
}

/* Prints each pass's time by the program's own queries. */
static void planted(void)
{
    struct target shadows = make_target(true, 1), post = make_target(false, 1);
    const struct target *targets[] = {&shadows, NULL, &post};
    const char *names[] = {"shadows", "lighting", "post"};
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(gpu, &properties);
    VkQueryPool queries = make_queries(4);
    VkCommandBuffer commands = new_commands(0, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    for (int frame = 0; frame < FRAMES; frame++) {
        begin(commands, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
        vkCmdResetQueryPool(commands, queries, 0, 4);
        upload(commands);
        push(commands, "scene");
        vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries, 0);
        for (uint32_t i = 0; i < 3; i++) {
            barrier(commands);
            push(commands, names[i]);
            if (targets[i]) {
                begin_pass(commands, targets[i], 0);
                draw(commands, targets[i], heavy / 2);
            } else {
                dispatch(commands, compute, 8 * heavy);
            }
            /* After the pass, lavapipe would take it only once a busy machine had woken a thread. */
            vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries, i + 1);
            if (targets[i])
                end_pass(commands, targets[i]);
            pop(commands);
        }
        pop(commands);
        run(commands);
        uint64_t times[4];
        MUST(vkGetQueryPoolResults(device, queries, 0, 4, sizeof times, times, sizeof *times,
                                   VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
        for (int i = 0; i < 3; i++)
            printf("%s %.0f\n", names[i],
                   (double)(times[i + 1] - times[i]) * properties.limits.timestampPeriod);
    }
}

/* With no barriers and no queries, each kind of pass is heavy in turn, between light ones of both kinds. */
static void neighbours(void)
{
    struct target targets[] = {make_target(true, 1), make_target(false, 1)};
    for (int frame = 0; frame < 5; frame++) {
        VkCommandBuffer commands = begin_new();
        for (int i = 0; i < 4; i++) {
            labelled(commands, i % 2 ? "light dispatch" : "light draw", i % 2 ? NULL : &targets[0], 1);
            labelled(commands, i / 2 ? "heavy dispatch" : "heavy draw", i / 2 ? NULL : &targets[1], heavy);
            labelled(commands, i % 2 ? "light dispatch" : "light draw", i % 2 ? NULL : &targets[0], 1);
        }
        begin_pass(commands, &targets[0], 0);
        for (int i = 0; i < 3; i++) {
            push(commands, i == 1 ? "heavy object" : "light object");
            draw(commands, &targets[0], i == 1 ? heavy : 1);
            pop(commands);
        }
        end_pass(commands, &targets[0]);
        run(commands);
    }
}

/* Only "foliage" depends on the argument, and it is far heavier in one frame. */
static void scene(void)
{
    struct target target = make_target(false, 1);
    VkCommandBuffer commands = new_commands(0, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    for (int frame = -1; frame < FRAMES; frame++) {
        char name[32];
        snprintf(name, sizeof name, "Frame %d", frame + 1);
        if (frame >= 0) /* the first round compiles */
            gpuline_frame();
        push(begin(commands, 0), name);
        dispatch(commands, compute, 1);
        push(commands, "world");
        push(commands, "main");
        begin_pass(commands, &target, 0);
        for (int i = 0; i < 2; i++) {
            push(commands, i ? "foliage" : "opaque");
            draw(commands, &target, !i ? 1 : frame == FRAMES / 2 ? 20 * heavy : heavy);
            pop(commands);
        }
        end_pass(commands, &target);
        pop(commands);
        labelled(commands, "post", NULL, 1);
        pop(commands);
        pop(commands);
        run(commands);
    }
    gpuline_frame();
}

static void hitch(void)
{
    VkCommandBuffer commands = new_commands(0, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    for (int frame = 0; frame < FRAMES; frame++) {
        gpuline_frame();
        int count = 0;
        for (long long start = now_ns(); frame == FRAMES / 2 && now_ns() - start < 300000000; count++)
            make_compute_pipeline();
        if (count)
            printf("%d\n", count);
        upload(begin(commands, 0));
        labelled(commands, "lighting", NULL, heavy);
        run(commands);
    }
    gpuline_frame();
}

static void give_name(VkObjectType type, uint64_t handle, const char *name)
{
    VkDebugUtilsObjectNameInfoEXT info = {TYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), NULL, type, handle, name};
    MUST(LOOK_UP(vkSetDebugUtilsObjectNameEXT)(device, &info));
}

static void names(void)
{
    struct target targets[] = {make_target(true, 1), make_target(false, 1)};
    VkPipeline blur = make_compute_pipeline();
    give_name(VK_OBJECT_TYPE_PIPELINE, (uint64_t)blur, "blur");
    give_name(VK_OBJECT_TYPE_RENDER_PASS, (uint64_t)targets[0].pass, "depth");
    VkCommandBuffer buffers[] = {begin_new(), begin_new()};
    push(buffers[0], "empty");
    pop(buffers[0]);
    dispatch(buffers[0], compute, 1);
    dispatch(buffers[0], blur, 1);
    for (int i = 0; i < 2; i++) {
        begin_pass(buffers[0], &targets[i], 0);
        draw(buffers[0], &targets[i], 1);
        end_pass(buffers[0], &targets[i]);
    }
    LOOK_UP(vkCmdInsertDebugUtilsLabelEXT)(buffers[0], LABEL("here"));
    push(buffers[0], "across");
    labelled(buffers[0], "first", NULL, 1);
    labelled(buffers[1], "second", NULL, 1);
    pop(buffers[1]);
    run(buffers[0]);
    run(buffers[1]);
}

/* One buffer runs 3 times in turn, then twice in one batch, then in two submits that are both pending. */
static void reuse(void)
{
    VkCommandBuffer commands =
        begin(new_commands(0, VK_COMMAND_BUFFER_LEVEL_PRIMARY), VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    upload(commands);
    labelled(commands, "again", NULL, heavy);
    MUST(vkEndCommandBuffer(commands));
    for (int i = 0; i < 3; i++) {
        submit(1, &commands);
        MUST(vkQueueWaitIdle(queue));
    }
    submit(2, (VkCommandBuffer[]){commands, commands});
    submit(1, &commands);
    submit(1, &commands);
    MUST(vkQueueWaitIdle(queue));
}

struct worker {
    pthread_t thread;
    char name[16];
    const struct target *target;
    VkCommandBuffer computing, drawing;
};

static void *record_secondaries(void *argument)
{
    struct worker *worker = argument;
    worker->computing = begin(new_commands(0, VK_COMMAND_BUFFER_LEVEL_SECONDARY), 0);
    for (int i = 0; i < 50; i++)
        labelled(worker->computing, worker->name, NULL, 1);
    MUST(vkEndCommandBuffer(worker->computing));
    VkCommandBufferInheritanceInfo pass = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO), NULL, worker->target->pass};
    VkCommandBufferBeginInfo info = {TYPE(COMMAND_BUFFER_BEGIN_INFO), NULL,
                                     VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT, &pass};
    worker->drawing = new_commands(0, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
    MUST(vkBeginCommandBuffer(worker->drawing, &info));
    push(worker->drawing, "objects");
    draw(worker->drawing, worker->target, 1);
    pop(worker->drawing);
    MUST(vkEndCommandBuffer(worker->drawing));
    return NULL;
}

static void secondaries(void)
{
    struct target target = make_target(true, 1);
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.target = &target};
        snprintf(workers[i].name, sizeof workers[i].name, "thread %d", i);
        assert(pthread_create(&workers[i].thread, NULL, record_secondaries, &workers[i]) == 0);
    }
    VkCommandBuffer commands = begin_new();
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        vkCmdExecuteCommands(commands, 1, &workers[i].computing);
    }
    push(commands, "world");
    begin_pass(commands, &target, VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT);
    for (int i = 0; i < THREADS; i++)
        vkCmdExecuteCommands(commands, 1, &workers[i].drawing);
    end_pass(commands, &target);
    pop(commands);

    VkCommandBuffer shared =
        begin(new_commands(0, VK_COMMAND_BUFFER_LEVEL_SECONDARY), VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    push(shared, "shared");
    dispatch(shared, compute, 1);
    dispatch(shared, compute, 1);
    pop(shared);
    MUST(vkEndCommandBuffer(shared));
    vkCmdExecuteCommands(commands, 2, (VkCommandBuffer[]){shared, shared});
    run(commands);
}

static void views(void)
{
    struct target targets[] = {make_target(true, 2), make_target(false, 3)};
    VkCommandBuffer commands = begin_new();
    for (int i = 0; i < 2; i++) {
        push(commands, "eyes");
        begin_pass(commands, &targets[i], 0);
        for (int k = 0; k < 10; k++) {
            push(commands, "object");
            draw(commands, &targets[i], 1);
            pop(commands);
        }
        end_pass(commands, &targets[i]);
        pop(commands);
    }
    run(commands);
}

static void suspended(void)
{
    struct target target = make_target(false, 1);
    VkCommandBuffer buffers[] = {begin_new(), begin_new()};
    for (int i = 0; i < 2; i++) {
        begin_pass(buffers[i], &target, i ? VK_RENDERING_RESUMING_BIT : VK_RENDERING_SUSPENDING_BIT);
        draw(buffers[i], &target, heavy);
        end_pass(buffers[i], &target);
        MUST(vkEndCommandBuffer(buffers[i]));
    }
    submit(2, buffers);
    MUST(vkQueueWaitIdle(queue));
}

static void transfers(void)
{
    const VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL;
    VkImage levels = make_image(FORMAT, 3, 2), flat = make_image(FORMAT, 1, 1);
    VkImage blocks = make_image(VK_FORMAT_BC1_RGB_UNORM_BLOCK, 1, 1);
    VkImageSubresourceLayers one = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                             two = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 2};
    VkImageSubresourceRange all = {VK_IMAGE_ASPECT_COLOR_BIT, 0, VK_REMAINING_MIP_LEVELS, 0,
                                   VK_REMAINING_ARRAY_LAYERS};
    VkBufferImageCopy both_layers = {.imageSubresource = two, .imageExtent = {SIDE, SIDE, 1}};
    VkBufferImageCopy corner = {.imageSubresource = one, .imageExtent = {16, 8, 1}};
    VkBufferCopy2 back = {TYPE(BUFFER_COPY_2), .size = 512};
    VkImageBlit halved = {one, {{0}, {SIDE, SIDE, 1}}, one, {{0}, {SIDE / 2, SIDE / 2, 1}}};
    VkCommandBuffer commands = begin_new();
    vkCmdCopyBuffer(commands, staging, storage, 2, (VkBufferCopy[]){{0, 0, 100}, {200, 200, 28}});
    vkCmdCopyBuffer2(commands,
                     &(VkCopyBufferInfo2){TYPE(COPY_BUFFER_INFO_2), NULL, storage, staging, 1, &back});
    vkCmdCopyBufferToImage(commands, staging, levels, general, 1, &both_layers);
    vkCmdCopyBufferToImage(commands, staging, blocks, general, 1, &corner);
    vkCmdCopyImageToBuffer(commands, levels, general, staging, 1, &corner);
    vkCmdCopyImage(commands, levels, general, flat, general, 1,
                   &(VkImageCopy){one, {0}, one, {0}, {10, 10, 1}});
    vkCmdBlitImage(commands, levels, general, flat, general, 1, &halved, VK_FILTER_NEAREST);
    vkCmdUpdateBuffer(commands, storage, 0, 8, "12345678");
    vkCmdFillBuffer(commands, storage, 1024, VK_WHOLE_SIZE, 0);
    vkCmdClearColorImage(commands, levels, general, &(VkClearColorValue){0}, 1, &all);
    run(commands);
}

static void submit_between(VkQueue to, VkCommandBuffer commands, VkSemaphore wait, VkSemaphore signal,
                           uint64_t value)
{
    VkSemaphoreSubmitInfo before = {TYPE(SEMAPHORE_SUBMIT_INFO), NULL, wait, value,
                                    VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
    VkSemaphoreSubmitInfo after = {TYPE(SEMAPHORE_SUBMIT_INFO), NULL, signal, value,
                                   VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
    VkCommandBufferSubmitInfo buffer = {TYPE(COMMAND_BUFFER_SUBMIT_INFO), NULL, commands};
    VkSubmitInfo2 batch = {TYPE(SUBMIT_INFO_2), NULL,  0, wait ? 1 : 0, &before, 1, &buffer,
                           signal ? 1 : 0,      &after};
    MUST(vkQueueSubmit2(to, 1, &batch, VK_NULL_HANDLE));
}

static VkSemaphore make_semaphore(VkSemaphoreType type)
{
    VkSemaphoreTypeCreateInfo info = {TYPE(SEMAPHORE_TYPE_CREATE_INFO), NULL, type};
    VkSemaphore semaphore;
    MUST(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){TYPE(SEMAPHORE_CREATE_INFO), &info}, NULL,
                           &semaphore));
    return semaphore;
}

/* The uploads go by the queue that only transfers, if there is one, and the dispatch waits for them. */
static void queues(void)
{
    VkSemaphore binary = make_semaphore(VK_SEMAPHORE_TYPE_BINARY),
                timeline = make_semaphore(VK_SEMAPHORE_TYPE_TIMELINE);
    VkSemaphore done = make_semaphore(VK_SEMAPHORE_TYPE_TIMELINE);
    VkCommandBuffer copying = begin(new_commands(copy_family, VK_COMMAND_BUFFER_LEVEL_PRIMARY), 0),
                    computing = begin_new();
    for (int i = 0; i < 8; i++)
        upload(copying);
    labelled(computing, "lighting", NULL, heavy);
    MUST(vkEndCommandBuffer(copying));
    MUST(vkEndCommandBuffer(computing));
    for (uint64_t frame = 1; frame <= FRAMES; frame++) {
        VkSemaphore uploaded = frame == 1 ? binary : timeline;
        submit_between(copy_queue ? copy_queue : queue, copying, VK_NULL_HANDLE, uploaded, frame);
        submit_between(queue, computing, uploaded, done, frame);
        MUST(vkWaitSemaphores(
            device, &(VkSemaphoreWaitInfo){TYPE(SEMAPHORE_WAIT_INFO), NULL, 0, 1, &done, &frame}, UINT64_MAX));
        MUST(vkDeviceWaitIdle(device));
    }
}

/* The work is submitted at once, and waits 20 ms for the host's signal. */
static void held(void)
{
    VkSemaphore go = make_semaphore(VK_SEMAPHORE_TYPE_TIMELINE);
    VkCommandBuffer commands = begin_new();
    labelled(commands, "lighting", NULL, heavy);
    MUST(vkEndCommandBuffer(commands));
    for (uint64_t frame = 1; frame <= FRAMES; frame++) {
        submit_between(queue, commands, go, VK_NULL_HANDLE, frame);
        usleep(20000);
        MUST(vkSignalSemaphore(device, &(VkSemaphoreSignalInfo){TYPE(SEMAPHORE_SIGNAL_INFO), NULL, go, frame}));
        MUST(vkQueueWaitIdle(queue));
    }
}

static int compare(const void *a, const void *b)
{
    return (*(const long long *)a > *(const long long *)b) - (*(const long long *)a < *(const long long *)b);
}

/* Prints the median time of a frame in nanoseconds. Each is recorded anew, and each pass waits for the last. */
static void time_frames(const struct target *target)
{
    VkCommandBuffer commands = new_commands(0, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    VkQueryPool queries = make_queries(BENCH_PASSES);
    long long times[BENCH_FRAMES];
    for (int frame = 0; frame < BENCH_FRAMES; frame++) {
        long long start = now_ns();
        begin(commands, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
        if (is_stamped)
            vkCmdResetQueryPool(commands, queries, 0, BENCH_PASSES);
        for (uint32_t pass = 0; pass < BENCH_PASSES; pass++) {
            labelled(commands, "pass", target, heavy);
            if (is_stamped)
                vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries, pass);
            barrier(commands);
        }
        run(commands);
        times[frame] = now_ns() - start;
    }
    qsort(times, BENCH_FRAMES, sizeof *times, compare);
    printf("%lld\n", times[BENCH_FRAMES / 2]);
}

static void time_dispatches(void)
{
    time_frames(NULL);
}

static void time_draws(void)
{
    struct target target = make_target(true, 1);
    time_frames(&target);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"planted", planted},     {"neighbours", neighbours},
                 {"hitch", hitch},         {"names", names},
                 {"reuse", reuse},         {"secondaries", secondaries},
                 {"views", views},         {"suspended", suspended},
                 {"transfers", transfers}, {"queues", queues},
                 {"held", held},           {"dispatches", time_dispatches},
                 {"draws", time_draws},    {"scene", scene}};
    is_stamped = argc > 3;
    if (argc > 2)
        heavy = (int)strtol(argv[2], NULL, 10);
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0) {
            set_up();
            begin_label = LOOK_UP(vkCmdBeginDebugUtilsLabelEXT);
            pop = LOOK_UP(vkCmdEndDebugUtilsLabelEXT);
            cases[i].run();
            return 0;
        }
    return 2;
}
