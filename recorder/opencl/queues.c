#include "opencl/layer.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/handle_map.h"
#include "rocm/hip.h"

#define DEVICE_PCI_BUS_INFO 0x410F
#define LIST_MAX 64
#define TEXT_BYTES 256
/* Past this many queues, one that reuses a handle also reuses its row, so that rows stay few. */
#define OWN_ROWS_MAX 256

static struct handle_map queues, devices;
static uint32_t queue_count;

struct queue *queue_find(cl_command_queue handle)
{
    pthread_mutex_lock(&opencl_lock);
    struct queue *queue = handle_map_pointer(&queues, (uintptr_t)handle);
    pthread_mutex_unlock(&opencl_lock);
    return queue;
}

static cl_device_id root_device(cl_device_id device)
{
    for (;;) {
        cl_device_id parent = NULL;
        if (next.clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id), &parent, NULL) !=
                CL_SUCCESS ||
            !parent || parent == device)
            return device;
        device = parent;
    }
}

/* Its place among its own platform's devices. Other platforms are not asked, as that would start them. */
static unsigned device_number(cl_platform_id platform, cl_device_id device)
{
    cl_device_id list[LIST_MAX];
    cl_uint count = 0;
    next.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, LIST_MAX, list, &count);
    for (unsigned i = 0; i < count && i < LIST_MAX; i++)
        if (list[i] == device)
            return i;
    return 0;
}

/* AMD's own query has no PCI domain, so it could name another GPU, and is not used. */
static void place_device(uint32_t id, cl_device_id device, const uint8_t *uuid)
{
    struct pci_address address; /* laid out as cl_device_pci_bus_info_khr, which older headers lack */
    bool has_address =
        next.clGetDeviceInfo(device, DEVICE_PCI_BUS_INFO, sizeof address, &address, NULL) == CL_SUCCESS;
    if (has_address || uuid)
        recorder_place_device(id, has_address ? &address : NULL, uuid);
}

static void describe_device(uint32_t id, cl_device_id device)
{
    char name[TEXT_BYTES], model[TEXT_BYTES] = "", platform_name[TEXT_BYTES] = "", identity[3 * TEXT_BYTES];
    cl_platform_id platform = NULL;
    cl_device_type type = 0;
    uint64_t uuid[2] = {0};
    next.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    next.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    next.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof model - 1, model, NULL);
    next.clGetDeviceInfo(device, CL_DEVICE_UUID_KHR, sizeof uuid, uuid, NULL);
    next.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name, NULL);
    unsigned number = device_number(platform, device);
    snprintf(name, sizeof name, "%s %u", type & CL_DEVICE_TYPE_GPU ? "GPU" : "Device", number);
    snprintf(identity, sizeof identity, "opencl %s %s %u %lx%lx", platform_name, model,
             uuid[0] | uuid[1] ? 0 : number, (unsigned long)uuid[0], (unsigned long)uuid[1]);
    recorder_define_device(id, name, model, identity, true);
    place_device(id, device, uuid[0] | uuid[1] ? (const uint8_t *)uuid : NULL);
}

uint32_t device_id_of(cl_device_id device)
{
    device = root_device(device);
    pthread_mutex_lock(&opencl_lock);
    uint32_t id = (uint32_t)handle_map_get(&devices, (uintptr_t)device);
    pthread_mutex_unlock(&opencl_lock);
    if (id)
        return id;
    id = recorder_new_id();
    describe_device(id, device);
    pthread_mutex_lock(&opencl_lock);
    handle_map_put(&devices, (uintptr_t)device, id);
    pthread_mutex_unlock(&opencl_lock);
    return id;
}

static void add_queue(cl_command_queue handle, cl_device_id device, cl_command_queue_properties asked,
                      struct queue made)
{
    cl_bool unified = CL_FALSE;
    next.clGetDeviceInfo(device, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof unified, &unified, NULL);
    made.device = device_id_of(device);
    made.shares_host_memory = unified;
    made.out_of_order = asked & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

    pthread_mutex_lock(&opencl_lock);
    struct queue *queue = handle_map_pointer(&queues, (uintptr_t)handle);
    if (queue && queue_count >= OWN_ROWS_MAX && queue->device == made.device && !queue->is_active) {
        made.stream = queue->stream;
    } else {
        queue = malloc(sizeof *queue);
        made.stream = recorder_new_id();
        recorder_define_stream(made.stream, made.device, "queue %u%s", ++queue_count,
                               made.out_of_order ? " (out of order)" : "");
        handle_map_put(&queues, (uintptr_t)handle, (uintptr_t)queue);
    }
    if (queue)
        *queue = made;
    pthread_mutex_unlock(&opencl_lock);
    commands_start_timer();
    hip_leave_work_to_opencl();
}

cl_command_queue traced_clCreateCommandQueue(cl_context context, cl_device_id device,
                                             cl_command_queue_properties asked, cl_int *status)
{
    uint64_t start = recorder_ticks();
    cl_command_queue handle =
        next.clCreateCommandQueue(context, device, asked | CL_QUEUE_PROFILING_ENABLE, status);
    bool hidden = handle && !(asked & CL_QUEUE_PROFILING_ENABLE);
    if (!handle && !(asked & CL_QUEUE_PROFILING_ENABLE))
        handle = next.clCreateCommandQueue(context, device, asked, status);
    call_record(LITERAL("clCreateCommandQueue"), start, CL_SUCCESS);
    if (handle)
        add_queue(handle, device, asked, (struct queue){.profiling_hidden = hidden});
    return handle;
}

/* Keeps the program's list in `queue`, and writes one with profiling on. False if the list is too long. */
static bool add_profiling(const cl_queue_properties *list, struct queue *queue, cl_queue_properties *changed,
                          cl_command_queue_properties *asked)
{
    size_t count = 0, used = 0;
    for (; list && list[count]; count += 2) {
        if (count + 3 > QUEUE_PROPERTIES_MAX)
            return false;
        if (list[count] == CL_QUEUE_PROPERTIES && *asked == 0) {
            *asked = list[count + 1];
        } else {
            changed[used++] = list[count];
            changed[used++] = list[count + 1];
        }
    }
    changed[used++] = CL_QUEUE_PROPERTIES;
    changed[used++] = *asked | CL_QUEUE_PROFILING_ENABLE;
    changed[used] = 0;
    queue->from_list = true;
    queue->property_count = list ? count + 1 : 0;
    if (list)
        memcpy(queue->properties, list, queue->property_count * sizeof *list);
    return true;
}

cl_command_queue traced_clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                           const cl_queue_properties *list, cl_int *status)
{
    struct queue made = {0};
    cl_queue_properties changed[QUEUE_PROPERTIES_MAX + 2];
    cl_command_queue_properties asked = 0;
    bool change = add_profiling(list, &made, changed, &asked) &&
                  !(asked & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE));
    uint64_t start = recorder_ticks();
    cl_command_queue handle =
        change ? next.clCreateCommandQueueWithProperties(context, device, changed, status) : NULL;
    made.profiling_hidden = handle != NULL;
    if (!handle)
        handle = next.clCreateCommandQueueWithProperties(context, device, list, status);
    call_record(LITERAL("clCreateCommandQueueWithProperties"), start, CL_SUCCESS);
    if (handle)
        add_queue(handle, device, asked, made);
    return handle;
}

static cl_int give_property_list(const struct queue *queue, size_t size, void *value, size_t *size_out)
{
    size_t needed = queue->property_count * sizeof *queue->properties;
    if (value && size < needed)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, queue->properties, needed);
    if (size_out)
        *size_out = needed;
    return CL_SUCCESS;
}

cl_int traced_clGetCommandQueueInfo(cl_command_queue handle, cl_command_queue_info name, size_t size,
                                    void *value, size_t *size_out)
{
    const struct queue *queue = queue_find(handle);
    bool hidden = queue && queue->profiling_hidden;
    size_t real_size;
    if (hidden && queue->from_list && name == CL_QUEUE_PROPERTIES_ARRAY &&
        next.clGetCommandQueueInfo(handle, name, 0, NULL, &real_size) == CL_SUCCESS)
        return give_property_list(queue, size, value, size_out);
    cl_int result = next.clGetCommandQueueInfo(handle, name, size, value, size_out);
    if (hidden && result == CL_SUCCESS && name == CL_QUEUE_PROPERTIES && value)
        *(cl_command_queue_properties *)value &= ~(cl_command_queue_properties)CL_QUEUE_PROFILING_ENABLE;
    return result;
}

cl_int traced_clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t size, void *value,
                                      size_t *size_out)
{
    cl_command_queue handle = NULL;
    next.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &handle, NULL);
    const struct queue *queue = queue_find(handle);
    if (queue && queue->profiling_hidden)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return next.clGetEventProfilingInfo(event, name, size, value, size_out);
}
