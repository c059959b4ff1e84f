// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A GPU for a throw-away guest: it cannot be unloaded. The kernel's own DRM scheduler feeds two rings, each a
 * thread that sleeps for as long as a job asks, and a third thread is the display. /proc/testgpu says what ran
 * when, on CLOCK_MONOTONIC_RAW, without going through ftrace. */
#include <drm/drm_crtc.h>
#include <drm/drm_drv.h>
#include <drm/drm_modeset_helper.h>
#include <drm/drm_vblank.h>
#include <drm/gpu_scheduler.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "testgpu.h"

#define JOBS_MAX 2048
#define REFRESH_NS 16666667

/* Jobs are never freed, so they are the log too. */
struct job {
    struct drm_sched_job scheduled;
    struct dma_fence done;
    struct testgpu_request request;
    pid_t pid;
    u64 context, seqno, handed_ns, start_ns, end_ns;
};

struct ring {
    const char *name;
    struct drm_gpu_scheduler scheduler;
    spinlock_t fence_lock;
    u64 fence_context;
    wait_queue_head_t doorbell;
    struct job *handed[JOBS_MAX];
    unsigned handed_count;
};

struct client {
    struct drm_sched_entity entities[TESTGPU_RINGS];
    struct dma_fence *latest;
};

static struct ring rings[TESTGPU_RINGS] = {{.name = "gfx"}, {.name = "copy"}};
static struct job jobs[JOBS_MAX];
static atomic_t job_count;
static struct drm_crtc display;

static const char *fence_name(struct dma_fence *fence)
{
    return "testgpu";
}

static const struct dma_fence_ops fence_operations = {.get_driver_name = fence_name,
                                                      .get_timeline_name = fence_name};

static int execute(void *argument)
{
    struct ring *ring = argument;
    u64 free_ns = 0;
    unsigned next;
    sched_set_fifo(current);
    for (next = 0; !wait_event_interruptible(ring->doorbell, next < smp_load_acquire(&ring->handed_count));
         next++) {
        struct job *job = ring->handed[next];
        job->start_ns = max(job->handed_ns, free_ns);
        usleep_range(job->request.microseconds, job->request.microseconds);
        free_ns = job->end_ns = ktime_get_raw_ns();
        dma_fence_signal(&job->done);
    }
    return 0;
}

static struct dma_fence *hand_to_ring(struct drm_sched_job *scheduled)
{
    struct job *job = container_of(scheduled, struct job, scheduled);
    struct ring *ring = &rings[job->request.ring];
    job->handed_ns = ktime_get_raw_ns();
    dma_fence_init(&job->done, &fence_operations, &ring->fence_lock, ring->fence_context,
                   ring->handed_count + 1);
    dma_fence_get(&job->done);
    ring->handed[ring->handed_count] = job;
    smp_store_release(&ring->handed_count, ring->handed_count + 1);
    wake_up(&ring->doorbell);
    return &job->done;
}

static const struct drm_sched_backend_ops scheduler_operations = {.run_job = hand_to_ring,
                                                                  .free_job = drm_sched_job_cleanup};

static int client_open(struct inode *inode, struct file *file)
{
    struct client *client = kzalloc(sizeof *client, GFP_KERNEL);
    int ring;
    for (ring = 0; client && ring < TESTGPU_RINGS; ring++)
        drm_sched_entity_init(&client->entities[ring], DRM_SCHED_PRIORITY_NORMAL,
                              &(struct drm_gpu_scheduler *){&rings[ring].scheduler}, 1, NULL);
    file->private_data = client;
    return client ? 0 : -ENOMEM;
}

static ssize_t client_submit(struct file *file, const char __user *bytes, size_t size, loff_t *offset)
{
    struct client *client = file->private_data;
    struct testgpu_request request;
    struct job *job;
    int index, failure;
    if (size != sizeof request || copy_from_user(&request, bytes, size) || request.ring >= TESTGPU_RINGS)
        return -EINVAL;
    index = atomic_fetch_add_unless(&job_count, 1, JOBS_MAX);
    if (index == JOBS_MAX)
        return -ENOSPC;
    job = &jobs[index];
    job->request = request;
    job->pid = current->pid;
    failure = drm_sched_job_init(&job->scheduled, &client->entities[request.ring], JOB_INIT_ARGUMENTS);
    if (!failure && request.after_previous && client->latest)
        failure = drm_sched_job_add_dependency(&job->scheduled, dma_fence_get(client->latest));
    if (failure)
        return failure;
    drm_sched_job_arm(&job->scheduled);
    dma_fence_put(client->latest);
    client->latest = dma_fence_get(&job->scheduled.s_fence->finished);
    job->context = client->latest->context;
    job->seqno = client->latest->seqno;
    drm_sched_entity_push_job(&job->scheduled);
    return size;
}

static ssize_t client_wait(struct file *file, char __user *bytes, size_t size, loff_t *offset)
{
    struct client *client = file->private_data;
    return client->latest ? dma_fence_wait(client->latest, false) : 0;
}

static const struct file_operations client_operations = {
    .owner = THIS_MODULE, .open = client_open, .write = client_submit, .read = client_wait};
static struct miscdevice node = {
    .minor = MISC_DYNAMIC_MINOR, .name = "testgpu", .fops = &client_operations, .mode = 0666};

static int print_log(struct seq_file *out, void *unused)
{
    const struct job *job;
    seq_puts(out, "pid,ring,context,seqno,start_ns,end_ns\n");
    for (job = jobs; job < jobs + atomic_read(&job_count); job++)
        seq_printf(out, "%d,%s,%llu,%llu,%llu,%llu\n", job->pid, rings[job->request.ring].name, job->context,
                   job->seqno, job->start_ns, job->end_ns);
    return 0;
}

static int refresh(void *unused)
{
    ktime_t next = ktime_get();
    sched_set_fifo(current);
    while (!kthread_should_stop()) {
        next = ktime_add_ns(next, REFRESH_NS);
        set_current_state(TASK_INTERRUPTIBLE);
        schedule_hrtimeout(&next, HRTIMER_MODE_ABS);
        drm_crtc_handle_vblank(&display);
    }
    return 0;
}

static int switch_vblanks_on(struct drm_crtc *crtc)
{
    return 0;
}

static const struct drm_crtc_funcs display_operations = {.destroy = drm_crtc_cleanup,
                                                         .enable_vblank = switch_vblanks_on};
static const struct drm_driver driver = {.driver_features = DRIVER_MODESET, .name = "testgpu"};

static int start_display(struct device *parent)
{
    struct drm_device *device = drm_dev_alloc(&driver, parent);
    if (IS_ERR(device) || drmm_mode_config_init(device) ||
        drm_crtc_init(device, &display, &display_operations) || drm_vblank_init(device, 1))
        return -ENODEV;
    drm_crtc_vblank_on(&display);
    drm_crtc_vblank_get(&display);
    return PTR_ERR_OR_ZERO(kthread_run(refresh, NULL, "display"));
}

/* A ring takes a second job while the first runs, so there is a hardware queue. */
static int start_scheduler(struct ring *ring, struct device *parent)
{
#if RING_INIT_TAKES_STRUCT
    struct drm_sched_init_args arguments = {.ops = &scheduler_operations,
                                            .credit_limit = 2,
                                            .timeout = MAX_SCHEDULE_TIMEOUT,
                                            .name = ring->name,
                                            .dev = parent,
                                            RING_INIT_ARGUMENTS};
    return drm_sched_init(&ring->scheduler, &arguments);
#else
    return drm_sched_init(&ring->scheduler, &scheduler_operations, 2, 0, MAX_SCHEDULE_TIMEOUT, NULL, NULL,
                          ring->name, parent);
#endif
}

static int start_ring(struct ring *ring, struct device *parent)
{
    spin_lock_init(&ring->fence_lock);
    init_waitqueue_head(&ring->doorbell);
    ring->fence_context = dma_fence_context_alloc(1);
    return start_scheduler(ring, parent) ?: PTR_ERR_OR_ZERO(kthread_run(execute, ring, "hardware"));
}

static int __init start(void)
{
    struct platform_device *platform = platform_device_register_simple("testgpu", PLATFORM_DEVID_NONE, NULL, 0);
    if (IS_ERR(platform) || !proc_create_single("testgpu", 0444, NULL, print_log))
        return -ENODEV;
    return start_ring(&rings[TESTGPU_GFX], &platform->dev) ?: start_ring(&rings[TESTGPU_COPY], &platform->dev) ?: start_display(&platform->dev) ?: misc_register(&node);
}

module_init(start);
MODULE_DESCRIPTION("A GPU for testing gpuline");
MODULE_LICENSE("Dual MIT/GPL");
