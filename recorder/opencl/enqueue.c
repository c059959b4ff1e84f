#include "opencl/layer.h"

#include <stdlib.h>

#include "core/handle_map.h"

#define WAITS cl_uint wait_count, const cl_event *wait_list, cl_event *event
#define WRITE_FLAGS (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION)

/* The body of a wrapper whose parameters begin with `queue` and end with WAITS. `describe` runs only if the
 * runtime took the command, so it can trust the arguments. */
#define ENQUEUE(function, arguments, describe) ENQUEUE_AND_WAIT_IF(false, function, arguments, describe)
#define ENQUEUE_AND_WAIT_IF(blocking, function, arguments, describe)                                           \
    struct command command;                                                                                    \
    command_begin(&command, queue, wait_count, wait_list, event);                                              \
    bool is_shown = (blocking) && BEGIN_WAIT(#function);                                                       \
    cl_int result = next.function(queue, UNWRAP arguments wait_count, wait_list, command.event);               \
    open_call_end(is_shown);                                                                                   \
    if (command_accepted(&command, LITERAL(#function), result)) {                                              \
        describe;                                                                                              \
        command_submit(&command);                                                                              \
    }                                                                                                          \
    return result
#define UNWRAP(...) __VA_ARGS__ __VA_OPT__(, )

static struct handle_map mapped_for_writing; /* from the host's address to the size */

static void name_as(struct command *command, enum span_kind kind, uint32_t name)
{
    command->operation.span.kind = (uint8_t)kind;
    command->operation.head.id = name;
}

static void as_marker(struct command *command, const char *name, cl_bool blocking)
{
    name_as(command, KIND_SYNC, recorder_string(name));
    command->blocking = blocking;
}

static void as_copy(struct command *command, const char *name, enum direction direction, size_t bytes,
                    cl_bool blocking)
{
    name_as(command, KIND_COPY, recorder_string(name));
    command->operation.span.direction = (uint8_t)direction;
    draft_bytes(&command->operation, bytes);
    command->blocking = blocking;
}

static void as_fill(struct command *command, const char *name, size_t bytes)
{
    name_as(command, KIND_MEMSET, recorder_string(name));
    draft_bytes(&command->operation, bytes);
}

static void draft_sizes(struct draft *draft, uint32_t key, cl_uint dimensions, const size_t *sizes,
                        uint64_t unused)
{
    if (sizes)
        draft_triple(draft, key, sizes[0], dimensions > 1 ? sizes[1] : unused,
                     dimensions > 2 ? sizes[2] : unused);
}

static void as_kernel(struct command *command, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                      const size_t *global, const size_t *local)
{
    char usual[256] = "", *name = usual;
    size_t size = 0;
    if (next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof usual, usual, NULL) != CL_SUCCESS &&
        next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size) == CL_SUCCESS) {
        name = calloc(size + 1, 1);
        next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name, NULL);
    }
    name_as(command, KIND_KERNEL, recorder_kernel_name(name));
    if (name != usual)
        free(name);
    draft_sizes(&command->operation, LITERAL("global size"), dimensions, global, 1);
    draft_sizes(&command->operation, LITERAL("local size"), dimensions, local, 1);
    draft_sizes(&command->operation, LITERAL("global offset"), dimensions, offset, 0);
}

static size_t region_bytes(const size_t *region)
{
    return region[0] * region[1] * region[2];
}

static size_t image_bytes(cl_mem image, const size_t *region)
{
    size_t pixel_bytes = 0;
    next.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof pixel_bytes, &pixel_bytes, NULL);
    return pixel_bytes * region_bytes(region);
}

/* Mapping moves data only between separate memories; elsewhere calling it a copy would invent bandwidth. */
static bool lives_on_device(const struct command *command, cl_mem memory)
{
    cl_mem_flags flags = 0;
    next.clGetMemObjectInfo(memory, CL_MEM_FLAGS, sizeof flags, &flags, NULL);
    return !command->queue->shares_host_memory && !(flags & CL_MEM_ALLOC_HOST_PTR);
}

static void as_transfer_if(bool moves_data, struct command *command, const char *name, enum direction direction,
                           size_t bytes, cl_bool blocking)
{
    as_copy(command, name, moves_data ? direction : DIRECTION_UNKNOWN, bytes, blocking);
    command->operation.span.kind = moves_data ? KIND_COPY : KIND_SYNC;
}

static void as_map(struct command *command, const char *name, cl_mem memory, cl_map_flags flags, void *address,
                   size_t bytes, cl_bool blocking)
{
    bool reads = !(flags & CL_MAP_WRITE_INVALIDATE_REGION);
    as_transfer_if(reads && lives_on_device(command, memory), command, name, DIRECTION_TO_HOST, bytes,
                   blocking);
    pthread_mutex_lock(&opencl_lock);
    handle_map_put(&mapped_for_writing, (uintptr_t)address, flags & WRITE_FLAGS ? bytes : 0);
    pthread_mutex_unlock(&opencl_lock);
}

static void as_unmap(struct command *command, cl_mem memory, void *address)
{
    pthread_mutex_lock(&opencl_lock);
    size_t bytes = handle_map_get(&mapped_for_writing, (uintptr_t)address);
    pthread_mutex_unlock(&opencl_lock);
    as_transfer_if(bytes && lives_on_device(command, memory), command, "Unmap", DIRECTION_TO_DEVICE, bytes,
                   CL_FALSE);
}

static void as_migration(struct command *command, cl_uint count, const cl_mem *objects,
                         cl_mem_migration_flags flags)
{
    size_t total = 0;
    for (cl_uint i = 0; i < count; i++) {
        size_t size = 0;
        next.clGetMemObjectInfo(objects[i], CL_MEM_SIZE, sizeof size, &size, NULL);
        total += size;
    }
    as_transfer_if(!command->queue->shares_host_memory && !(flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED),
                   command, "Migrate",
                   flags & CL_MIGRATE_MEM_OBJECT_HOST ? DIRECTION_TO_HOST : DIRECTION_TO_DEVICE, total,
                   CL_FALSE);
}

cl_int traced_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                     size_list offset, size_list global, size_list local, WAITS)
{
    ENQUEUE(clEnqueueNDRangeKernel, (kernel, dimensions, offset, global, local),
            as_kernel(&command, kernel, dimensions, offset, global, local));
}

cl_int traced_clEnqueueTask(cl_command_queue queue, cl_kernel kernel, WAITS)
{
    static const size_t one = 1;
    ENQUEUE(clEnqueueTask, (kernel), as_kernel(&command, kernel, 1, NULL, &one, &one));
}

cl_int traced_clEnqueueNativeKernel(cl_command_queue queue, native_function function, void *args, size_t size,
                                    cl_uint count, const cl_mem *objects, const void **places, WAITS)
{
    ENQUEUE(clEnqueueNativeKernel, (function, args, size, count, objects, places),
            name_as(&command, KIND_KERNEL, LITERAL("Native kernel")));
}

cl_int traced_clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                                  size_t size, void *host, WAITS)
{
    ENQUEUE_AND_WAIT_IF(blocking, clEnqueueReadBuffer, (buffer, blocking, offset, size, host),
                        as_copy(&command, "Read buffer", DIRECTION_TO_HOST, size, blocking));
}

cl_int traced_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                                   size_t size, const void *host, WAITS)
{
    ENQUEUE_AND_WAIT_IF(blocking, clEnqueueWriteBuffer, (buffer, blocking, offset, size, host),
                        as_copy(&command, "Write buffer", DIRECTION_TO_DEVICE, size, blocking));
}

cl_int traced_clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                                  size_t to_offset, size_t size, WAITS)
{
    ENQUEUE(clEnqueueCopyBuffer, (from, to, from_offset, to_offset, size),
            as_copy(&command, "Copy buffer", DIRECTION_ON_DEVICE, size, CL_FALSE));
}

cl_int traced_clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                                  size_t pattern_size, size_t offset, size_t size, WAITS)
{
    ENQUEUE(clEnqueueFillBuffer, (buffer, pattern, pattern_size, offset, size),
            as_fill(&command, "Fill buffer", size));
}

cl_int traced_clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_list origin,
                                      size_list host_origin, size_list region, size_t row, size_t slice,
                                      size_t host_row, size_t host_slice, void *host, WAITS)
{
    ENQUEUE_AND_WAIT_IF(
        blocking, clEnqueueReadBufferRect,
        (buffer, blocking, origin, host_origin, region, row, slice, host_row, host_slice, host),
        as_copy(&command, "Read buffer rectangle", DIRECTION_TO_HOST, region_bytes(region), blocking));
}

cl_int traced_clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                       size_list origin, size_list host_origin, size_list region, size_t row,
                                       size_t slice, size_t host_row, size_t host_slice, const void *host,
                                       WAITS)
{
    ENQUEUE_AND_WAIT_IF(
        blocking, clEnqueueWriteBufferRect,
        (buffer, blocking, origin, host_origin, region, row, slice, host_row, host_slice, host),
        as_copy(&command, "Write buffer rectangle", DIRECTION_TO_DEVICE, region_bytes(region), blocking));
}

cl_int traced_clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to, size_list from_origin,
                                      size_list to_origin, size_list region, size_t from_row, size_t from_slice,
                                      size_t to_row, size_t to_slice, WAITS)
{
    ENQUEUE(clEnqueueCopyBufferRect,
            (from, to, from_origin, to_origin, region, from_row, from_slice, to_row, to_slice),
            as_copy(&command, "Copy buffer rectangle", DIRECTION_ON_DEVICE, region_bytes(region), CL_FALSE));
}

cl_int traced_clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocking, size_list origin,
                                 size_list region, size_t row, size_t slice, void *host, WAITS)
{
    ENQUEUE_AND_WAIT_IF(
        blocking, clEnqueueReadImage, (image, blocking, origin, region, row, slice, host),
        as_copy(&command, "Read image", DIRECTION_TO_HOST, image_bytes(image, region), blocking));
}

cl_int traced_clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocking, size_list origin,
                                  size_list region, size_t row, size_t slice, const void *host, WAITS)
{
    ENQUEUE_AND_WAIT_IF(
        blocking, clEnqueueWriteImage, (image, blocking, origin, region, row, slice, host),
        as_copy(&command, "Write image", DIRECTION_TO_DEVICE, image_bytes(image, region), blocking));
}

cl_int traced_clEnqueueCopyImage(cl_command_queue queue, cl_mem from, cl_mem to, size_list from_origin,
                                 size_list to_origin, size_list region, WAITS)
{
    ENQUEUE(clEnqueueCopyImage, (from, to, from_origin, to_origin, region),
            as_copy(&command, "Copy image", DIRECTION_ON_DEVICE, image_bytes(from, region), CL_FALSE));
}

cl_int traced_clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void *colour, size_list origin,
                                 size_list region, WAITS)
{
    ENQUEUE(clEnqueueFillImage, (image, colour, origin, region),
            as_fill(&command, "Fill image", image_bytes(image, region)));
}

cl_int traced_clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer, size_list origin,
                                         size_list region, size_t offset, WAITS)
{
    ENQUEUE(
        clEnqueueCopyImageToBuffer, (image, buffer, origin, region, offset),
        as_copy(&command, "Copy image to buffer", DIRECTION_ON_DEVICE, image_bytes(image, region), CL_FALSE));
}

cl_int traced_clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t offset,
                                         size_list origin, size_list region, WAITS)
{
    ENQUEUE(
        clEnqueueCopyBufferToImage, (buffer, image, offset, origin, region),
        as_copy(&command, "Copy buffer to image", DIRECTION_ON_DEVICE, image_bytes(image, region), CL_FALSE));
}

void *traced_clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
                                size_t offset, size_t size, WAITS, cl_int *status)
{
    struct command command;
    cl_int own_status = CL_SUCCESS;
    status = status ? status : &own_status;
    command_begin(&command, queue, wait_count, wait_list, event);
    bool is_shown = blocking && BEGIN_WAIT("clEnqueueMapBuffer");
    void *address = next.clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, wait_count, wait_list,
                                            command.event, status);
    open_call_end(is_shown);
    if (command_accepted(&command, LITERAL("clEnqueueMapBuffer"), *status)) {
        as_map(&command, "Map buffer", buffer, flags, address, size, blocking);
        command_submit(&command);
    }
    return address;
}

void *traced_clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags,
                               size_list origin, size_list region, size_t *row, size_t *slice, WAITS,
                               cl_int *status)
{
    struct command command;
    cl_int own_status = CL_SUCCESS;
    status = status ? status : &own_status;
    command_begin(&command, queue, wait_count, wait_list, event);
    bool is_shown = blocking && BEGIN_WAIT("clEnqueueMapImage");
    void *address = next.clEnqueueMapImage(queue, image, blocking, flags, origin, region, row, slice,
                                           wait_count, wait_list, command.event, status);
    open_call_end(is_shown);
    if (command_accepted(&command, LITERAL("clEnqueueMapImage"), *status)) {
        as_map(&command, "Map image", image, flags, address, image_bytes(image, region), blocking);
        command_submit(&command);
    }
    return address;
}

cl_int traced_clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *address, WAITS)
{
    ENQUEUE(clEnqueueUnmapMemObject, (memory, address), as_unmap(&command, memory, address));
}

cl_int traced_clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count, const cl_mem *objects,
                                         cl_mem_migration_flags flags, WAITS)
{
    ENQUEUE(clEnqueueMigrateMemObjects, (count, objects, flags), as_migration(&command, count, objects, flags));
}

cl_int traced_clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, void *to, const void *from,
                                 size_t size, WAITS)
{
    ENQUEUE_AND_WAIT_IF(blocking, clEnqueueSVMMemcpy, (blocking, to, from, size),
                        as_copy(&command, "SVM copy", DIRECTION_UNKNOWN, size, blocking));
}

cl_int traced_clEnqueueSVMMemFill(cl_command_queue queue, void *address, const void *pattern,
                                  size_t pattern_size, size_t size, WAITS)
{
    ENQUEUE(clEnqueueSVMMemFill, (address, pattern, pattern_size, size), as_fill(&command, "SVM fill", size));
}

cl_int traced_clEnqueueSVMMap(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *address,
                              size_t size, WAITS)
{
    ENQUEUE_AND_WAIT_IF(blocking, clEnqueueSVMMap, (blocking, flags, address, size),
                        as_marker(&command, "SVM map", blocking));
}

cl_int traced_clEnqueueSVMUnmap(cl_command_queue queue, void *address, WAITS)
{
    ENQUEUE(clEnqueueSVMUnmap, (address), as_marker(&command, "SVM unmap", CL_FALSE));
}

/* A function of the program's own frees the memory by clSVMFree, which marks it. */
static void as_shared_free(struct command *command, cl_uint count, void **addresses)
{
    as_marker(command, "SVM free", CL_FALSE);
    for (cl_uint i = 0; i < count; i++)
        memory_mark_shared_free(addresses[i]);
}

cl_int traced_clEnqueueSVMFree(cl_command_queue queue, cl_uint count, void **addresses,
                               svm_free_function function, void *context, WAITS)
{
    ENQUEUE(clEnqueueSVMFree, (count, addresses, function, context),
            as_shared_free(&command, function ? 0 : count, addresses));
}

cl_int traced_clEnqueueSVMMigrateMem(cl_command_queue queue, cl_uint count, const void **addresses,
                                     size_list sizes, cl_mem_migration_flags flags, WAITS)
{
    ENQUEUE(clEnqueueSVMMigrateMem, (count, addresses, sizes, flags),
            as_marker(&command, "SVM migrate", CL_FALSE));
}

cl_int traced_clEnqueueAcquireGLObjects(cl_command_queue queue, cl_uint count, const cl_mem *objects, WAITS)
{
    ENQUEUE(clEnqueueAcquireGLObjects, (count, objects), as_marker(&command, "Acquire GL objects", CL_FALSE));
}

cl_int traced_clEnqueueReleaseGLObjects(cl_command_queue queue, cl_uint count, const cl_mem *objects, WAITS)
{
    ENQUEUE(clEnqueueReleaseGLObjects, (count, objects), as_marker(&command, "Release GL objects", CL_FALSE));
}

cl_int traced_clEnqueueMarkerWithWaitList(cl_command_queue queue, WAITS)
{
    ENQUEUE(clEnqueueMarkerWithWaitList, (), as_marker(&command, "Marker", CL_FALSE));
}

cl_int traced_clEnqueueBarrierWithWaitList(cl_command_queue queue, WAITS)
{
    ENQUEUE(clEnqueueBarrierWithWaitList, (), as_marker(&command, "Barrier", CL_FALSE));
}

/* It must fail when given no event, so ours cannot stand in. */
cl_int traced_clEnqueueMarker(cl_command_queue queue, cl_event *event)
{
    struct command command;
    command_begin(&command, event ? queue : NULL, 0, NULL, event);
    cl_int result = next.clEnqueueMarker(queue, event);
    if (command_accepted(&command, LITERAL("clEnqueueMarker"), result)) {
        as_marker(&command, "Marker", CL_FALSE);
        command_submit(&command);
    }
    return result;
}
