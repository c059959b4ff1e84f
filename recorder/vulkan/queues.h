/* A queue, and the submits on it whose times have not been read. */
#pragma once
#include "core/due_work.h"
#include "vulkan/script.h"
#include "vulkan/signals.h"

#define QUEUE_LABELS_MAX 16
#define COMMAND_LABELS_MAX 64

/* A batch that has command buffers. Its ends are indices into its submission's lists. */
struct batch {
    uint64_t id; /* 0 if it has no work, but only barriers or labels */
    size_t steps_end, waits_end;
    struct work_set awaited;
};

/* One call of vkQueueSubmit. It is used again, with its fence and its command buffers. */
struct submission {
    struct submission *next;
    VkFence fence;
    LIST(VkCommandBuffer) helpers; /* our own, which reset and copy queries */
    size_t helpers_used;

    bool is_timed;    /* else it only resets its queries */
    bool follows_gap; /* labels may have begun or ended in submits that were not timed */
    uint64_t correlation, call_start;
    uint32_t queue_label;
    struct script script;
    LIST(struct readout *) readouts; /* for each of the script's blocks */
    LIST(struct batch) batches;
    LIST(struct timeline_wait) waits;
};

/* A label of the command buffers that has not ended. */
struct open_label {
    uint32_t name;
    bool is_frame, has_started;
    uint64_t start_ns; /* 0 if that is unknown */
};

struct queue {
    struct queue *next;
    struct device *device;
    VkQueue handle;
    uint32_t family, stream;
    enum query_access access;
    _Atomic uint64_t last_batch; /* its id; 0 if it was not timed */

    uint32_t label_depth;
    struct open_region labels[QUEUE_LABELS_MAX];
    bool is_frame[QUEUE_LABELS_MAX];

    /* The rest is under this lock, since any thread may collect. */
    pthread_mutex_t lock;
    VkCommandPool command_pool;
    struct submission *first, *last, *spare;
    LIST(struct readout_slab *) slabs;
    struct readout *free_readouts;
    struct work_set awaited; /* since the last batch with commands */
    LIST(struct timeline_wait) waits;
    bool has_gap;
    struct due_watch due;

    uint64_t played_ns; /* the end of the last operation */
    uint32_t open_label_count;
    struct open_label open_labels[COMMAND_LABELS_MAX];
};

/* NULL if memory was short. */
struct queue *queue_of(const struct device *device, VkQueue handle);

/* submission.c, all under the queue's lock. */
typedef LIST(VkCommandBuffer) buffer_list;

/* NULL if the driver or memory fails. */
struct submission *submission_start(struct queue *queue, bool is_timed);

bool batch_has_work(const struct device *device, const VkCommandBuffer *buffers, size_t count);

/* Adds to `out` what to submit in place of one batch's buffers: those, in order, with ours among them. False if
 * it could not, and then the submission must be given to submission_recycle. */
bool submission_add_batch(struct queue *queue, struct submission *submission, uint64_t id,
                          const VkCommandBuffer *buffers, size_t count, buffer_list *out);
void submission_recycle(struct queue *queue, struct submission *submission);
void submissions_free(struct queue *queue);

/* playback.c: writes the spans of a submission that has ended. */
void playback(struct queue *queue, struct submission *submission);

/* collect.c. A watched device is also collected on a timer, and at exit. */
void collect_watch(struct device *device);
void collect_locked(struct queue *queue, uint64_t wait_ns);
void collect_device(struct device *device);
void collect_close(struct device *device);
