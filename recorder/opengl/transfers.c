#include "opengl/opengl.h"

/* Programs update uniforms and vertices between any two draws, and drivers put such small amounts among their
 * commands. Two timestamps would cost more than the update, and cut the pass into pieces. */
#define SMALL_UPLOAD_BYTES 16384

static bool has_buffer_at(const struct context *context, unsigned binding)
{
    int buffer = 0;
    if (context && context->has_pixel_buffers && !context->is_in_primitive)
        REAL(glGetIntegerv)(binding, &buffer);
    return buffer != 0;
}

static void transfer(struct call *call, enum work_shape shape, enum span_kind kind, enum direction direction,
                     enum memory_kind memory)
{
    struct work *work = passes_open_for_call(call, shape, kind);
    call->collects = shape == WORK_BLOCKING;
    if (!work)
        return;
    uint32_t label = opengl_is_coarse ? 0 : work->name;
    work->name = label ? label : recorder_string(call->name);
    work->direction = (uint8_t)direction;
    work->memory = (uint8_t)memory;
    work->bytes = call->bytes;
}

/* With a pixel buffer, `data` is an offset into it, and where the driver keeps that buffer is not known. */
void transfers_upload_image(struct call *call, int64_t bytes, const void *data)
{
    bool is_from_buffer = has_buffer_at(call->context, GL_PIXEL_UNPACK_BUFFER_BINDING);
    if (bytes == 0 || (!data && !is_from_buffer))
        return;
    call->bytes = bytes;
    transfer(call, WORK_QUEUED, KIND_COPY, DIRECTION_TO_DEVICE,
             is_from_buffer ? MEMORY_UNKNOWN : MEMORY_PAGEABLE);
}

void transfers_write_buffer(struct call *call, int64_t bytes, const void *data)
{
    if (!data || bytes <= 0)
        return;
    call->bytes = bytes;
    call_keep(call);
    if (bytes >= SMALL_UPLOAD_BYTES)
        transfer(call, WORK_QUEUED, KIND_COPY, DIRECTION_TO_DEVICE, MEMORY_PAGEABLE);
    else if (call->context && capture_is_on())
        call->context->small_uploads.count++;
}

void transfers_read_image(struct call *call)
{
    bool is_to_buffer = has_buffer_at(call->context, GL_PIXEL_PACK_BUFFER_BINDING);
    transfer(call, is_to_buffer ? WORK_QUEUED : WORK_BLOCKING, KIND_COPY, DIRECTION_TO_HOST,
             is_to_buffer ? MEMORY_UNKNOWN : MEMORY_PAGEABLE);
}

void transfers_give_size(struct call *call, int64_t bytes)
{
    call->bytes = bytes;
    if (call->ends_work)
        call->context->open->bytes = bytes;
}

void transfers_read_buffer(struct call *call, int64_t bytes)
{
    call->bytes = bytes;
    transfer(call, WORK_BLOCKING, KIND_COPY, DIRECTION_TO_HOST, MEMORY_PAGEABLE);
}

/* What the program does with the memory cannot be seen, so this is only a call. */
void transfers_map(struct call *call, int64_t bytes, bool reads)
{
    call->bytes = bytes;
    call_keep(call);
    if (reads)
        passes_flush(call->context);
}

void transfers_on_device(struct call *call, enum span_kind kind, int64_t bytes)
{
    call->bytes = bytes;
    transfer(call, WORK_QUEUED, kind, kind == KIND_COPY ? DIRECTION_ON_DEVICE : DIRECTION_UNKNOWN,
             MEMORY_DEVICE);
}
