#include "cuda/cuda.h"

#include <stdio.h>
#include <stdlib.h>

#include "vendors/cuda.h"

#define NAME_BYTES 96

/* What is known of a stream, in whatever order it was learnt. */
struct stream {
    uint32_t context, number, device;
    uint32_t id; /* 0 until it has had work */
    uint32_t flag;
    int32_t priority;
    struct stream *same_number; /* in other contexts */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map streams; /* by number */
static struct handle_map names;   /* by number, as NVTX does not say which context */
static struct handle_map context_devices;

static struct stream *stream_locked(uint32_t context, uint32_t number)
{
    struct stream *first = handle_map_pointer(&streams, number), *stream = first;
    while (stream && stream->context != context)
        stream = stream->same_number;
    if (!stream && (stream = malloc(sizeof *stream))) {
        *stream = (struct stream){.context = context, .number = number, .same_number = first};
        handle_map_put(&streams, number, (uintptr_t)stream);
    }
    return stream;
}

static void define_locked(const struct stream *stream)
{
    if (!stream || !stream->id)
        return;
    const char *name = handle_map_pointer(&names, stream->number);
    char priority[32] = "";
    if (stream->priority)
        snprintf(priority, sizeof priority, " (priority %d)", stream->priority);
    recorder_define_stream(stream->id, streams_device(&cuda_streams, stream->device), "stream %u%s%s%s%s",
                           stream->number, name ? " " : "", name ? name : "",
                           stream->flag == STREAM_NULL           ? CUDA_DEFAULT_LABEL
                           : stream->flag == STREAM_NON_BLOCKING ? CUDA_NON_BLOCKING_LABEL
                                                                 : "",
                           priority);
}

uint32_t cuda_stream(struct cuda_batch *batch, uint32_t device, uint32_t context, uint32_t number)
{
    __typeof__(batch->streams[0]) *recent = &batch->streams[number % RECENT_SLOTS];
    if (recent->id && recent->context == context && recent->stream == number)
        return recent->id;
    uint32_t id = streams_find(&cuda_streams, device, (uint64_t)context << 32 | number, "stream", number);
    pthread_mutex_lock(&lock);
    struct stream *stream = stream_locked(context, number);
    if (stream && !stream->id) {
        stream->id = id;
        stream->device = device;
        handle_map_put(&context_devices, context, device);
        define_locked(stream);
    }
    pthread_mutex_unlock(&lock);
    *recent = (__typeof__(*recent)){context, number, id};
    return id;
}

uint32_t cuda_context_device(uint32_t context)
{
    pthread_mutex_lock(&lock);
    uint32_t device = (uint32_t)handle_map_get(&context_devices, context);
    pthread_mutex_unlock(&lock);
    return device;
}

/* CUPTI also lists the devices that CUDA_VISIBLE_DEVICES hides, which must not rename a visible one. Instances
 * of one card under MIG can share its uuid. */
void cuda_take_device(const struct cupti_device *record)
{
    bool is_instance =
        record->is_mig && memcmp(record->mig_uuid, (uint8_t[16]){0}, sizeof record->mig_uuid) != 0;
    if (!record->is_visible)
        return;
    uint32_t id = streams_describe_device(&cuda_streams, record->number, record->name,
                                          is_instance ? record->mig_uuid : record->uuid);
    recorder_place_device(id, NULL, record->uuid);
}

static void place_context(uint32_t context, uint32_t device)
{
    pthread_mutex_lock(&lock);
    handle_map_put(&context_devices, context, device);
    pthread_mutex_unlock(&lock);
}

void cuda_take_new_context(void *handle)
{
    uint32_t context, device;
    if (cupti.GetContextId(handle, &context) == CUPTI_OK && cupti.GetDeviceId(handle, &device) == CUPTI_OK)
        place_context(context, device);
}

void cuda_take_context(const struct cupti_context *record)
{
    place_context(record->context, record->device);
    cuda_take_stream(
        &(struct cupti_stream){.context = record->context, .stream = record->null_stream, .flag = STREAM_NULL});
}

void cuda_take_stream(const struct cupti_stream *record)
{
    pthread_mutex_lock(&lock);
    struct stream *stream = stream_locked(record->context, record->stream);
    if (stream && stream->flag != STREAM_NULL) {
        stream->flag = record->flag & 0xffff;
        stream->priority = record->priority;
        define_locked(stream);
    }
    pthread_mutex_unlock(&lock);
}

void cuda_name_stream(void *handle, const char *name)
{
    uint32_t number;
    if (!name || !cuda_is_recording() || cupti.GetStreamId(NULL, handle, &number) != CUPTI_OK)
        return;
    pthread_mutex_lock(&lock);
    char *kept = handle_map_pointer(&names, number);
    if (!kept && (kept = malloc(NAME_BYTES)))
        handle_map_put(&names, number, (uintptr_t)kept);
    if (kept)
        snprintf(kept, NAME_BYTES, "%s", name);
    for (const struct stream *stream = handle_map_pointer(&streams, number); stream;
         stream = stream->same_number)
        define_locked(stream);
    pthread_mutex_unlock(&lock); /* NOLINT(clang-analyzer-unix.Malloc): the map holds `kept` */
}
