#include "rocm/hip.h"

#define ANCESTOR_BYTES 8

static struct handle_map gpu_numbers; /* by agent, plus 1; written only before any record comes */
static pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map kernel_names; /* kept after their code is unloaded, since records come later */

int sdk_take_agents(int version, const void **agents, size_t count, void *data)
{
    (void)version, (void)data;
    for (size_t i = 0; i < count; i++) {
        const struct sdk_agent *agent = agents[i];
        if (agent->size < offsetof(struct sdk_agent, number) + sizeof agent->number ||
            agent->type != SDK_AGENT_GPU)
            continue;
        /* Its place on the bus is the same in every process; partitions of one card differ by node. */
        const uint32_t identity[4] = {agent->domain, agent->location, agent->node, 1};
        handle_map_put(&gpu_numbers, agent->handle, (uint64_t)agent->number + 1);
        uint32_t id = streams_describe_device(
            &hip_streams, agent->number, agent->product && agent->product[0] ? agent->product : agent->name,
            (const uint8_t *)identity);
        /* The kernel packs bus, device and function into the location's low 16 bits. */
        recorder_place_device(id,
                              &(struct pci_address){.domain = agent->domain,
                                                    .bus = agent->location >> 8 & 0xff,
                                                    .device = agent->location >> 3 & 0x1f,
                                                    .function = agent->location & 7},
                              NULL);
    }
    return SDK_OK;
}

static bool is_gpu(uint64_t agent)
{
    return handle_map_get(&gpu_numbers, agent) != 0;
}

/* Work that involves no GPU is shown on the first. */
static uint32_t gpu_number(uint64_t agent)
{
    return is_gpu(agent) ? (uint32_t)handle_map_get(&gpu_numbers, agent) - 1 : 0;
}

void sdk_take_kernel_symbol(const struct sdk_kernel_symbol *symbol)
{
    uint32_t name = hip_kernel_name(symbol->name);
    pthread_mutex_lock(&kernels_lock);
    handle_map_put(&kernel_names, symbol->kernel, name);
    pthread_mutex_unlock(&kernels_lock);
}

/* 0 if the record was not tagged with one. */
static uint32_t stream_of(const struct sdk_record *record, uint32_t device)
{
    return record->external
               ? streams_find(&hip_streams, device, record->external, "stream", record->external - 1)
               : 0;
}

static void take_dispatch(const struct sdk_dispatch *dispatch)
{
    pthread_mutex_lock(&kernels_lock);
    uint32_t name = (uint32_t)handle_map_get(&kernel_names, dispatch->kernel);
    pthread_mutex_unlock(&kernels_lock);
    uint32_t device = gpu_number(dispatch->agent), stream = stream_of(&dispatch->record, device);
    struct draft draft;
    draft_span(&draft, KIND_KERNEL, name ? name : hip_kernel_name(NULL), dispatch->start, dispatch->end);
    hip_draft_on_device(&draft,
                        stream ? stream
                               : streams_find(&hip_streams, device, dispatch->queue | UINT64_C(1) << 62,
                                              "queue", dispatch->queue),
                        dispatch->record.correlation);
    /* The SDK's grid counts work-items, as OpenCL's global size does, not blocks. */
    draft_triple(&draft, LITERAL("global size"), dispatch->grid[0], dispatch->grid[1], dispatch->grid[2]);
    draft_triple(&draft, LITERAL("block"), dispatch->workgroup[0], dispatch->workgroup[1],
                 dispatch->workgroup[2]);
    DRAFT_INTEGER(&draft, "shared memory", dispatch->shared_bytes);
    DRAFT_INTEGER(&draft, "scratch memory", dispatch->scratch_bytes);
    draft_write(&draft);
}

/* The agents say which way a copy went; some HIP builds get its operation wrong. */
static void take_copy(const struct sdk_copy *copy)
{
    bool from_gpu = is_gpu(copy->source), to_gpu = is_gpu(copy->destination);
    enum direction direction = from_gpu && to_gpu
                                   ? (copy->source == copy->destination ? DIRECTION_ON_DEVICE : DIRECTION_PEER)
                               : from_gpu ? DIRECTION_TO_HOST
                               : to_gpu   ? DIRECTION_TO_DEVICE
                                          : DIRECTION_ON_HOST;
    uint32_t device = gpu_number(from_gpu ? copy->source : copy->destination),
             stream = stream_of(&copy->record, device);
    struct draft draft;
    hip_draft_copy(&draft, direction, copy->start, copy->end);
    draft_bytes(&draft, copy->bytes);
    hip_draft_on_device(&draft, stream ? stream : streams_device_row(&hip_streams, device, ROW_COPIES),
                        copy->record.correlation);
    if (direction == DIRECTION_PEER) {
        DRAFT_INTEGER(&draft, "from device", device);
        DRAFT_INTEGER(&draft, "to device", gpu_number(copy->destination));
    }
    draft_write(&draft);
}

static void take_allocation(const struct sdk_record *record, const struct sdk_allocation *allocation)
{
    bool allocates = record->operation <= SDK_LAST_ALLOCATING_OPERATION;
    struct draft draft;
    draft_span(&draft, KIND_MARK, allocates ? LITERAL("Allocate") : LITERAL("Free"), allocation->end,
               allocation->end);
    hip_draft_on_device(&draft, streams_device_row(&hip_streams, gpu_number(allocation->agent), ROW_MEMORY),
                        record->correlation);
    if (allocates) {
        draft_bytes(&draft, allocation->bytes);
        draft.span.memory = is_gpu(allocation->agent) ? MEMORY_DEVICE : MEMORY_PINNED;
    }
    DRAFT_INTEGER(&draft, "address", allocation->address);
    draft_write(&draft);
}

static const char *call_name(uint32_t operation)
{
    const char *name = NULL;
    return sdk.query_buffer_tracing_kind_operation_name(SDK_BUFFER_HIP_CALL, (int)operation, &name, NULL) ==
                   SDK_OK
               ? name
               : NULL;
}

static bool take_record(const struct sdk_header *header)
{
    const struct sdk_record *record = header->payload;
    size_t head_size = sizeof *record + (sdk_version >= SDK_WITH_ANCESTORS ? ANCESTOR_BYTES : 0);
    const void *after_head = (const char *)record + head_size;
    const struct sdk_call *call = after_head;
    if (header->category != SDK_CATEGORY_TRACING)
        return false;
    if (header->kind == SDK_BUFFER_DISPATCH && record->size >= sizeof(struct sdk_dispatch))
        take_dispatch(header->payload);
    else if (header->kind == SDK_BUFFER_COPY && record->size >= sizeof(struct sdk_copy))
        take_copy(header->payload);
    else if (header->kind == SDK_BUFFER_HIP_CALL && record->size >= head_size + sizeof *call)
        hip_write_call(record->operation, call_name, call->start, call->end, (uint32_t)call->tid,
                       record->correlation);
    else if ((int)header->kind == sdk_allocation_kind &&
             record->size >= head_size + sizeof(struct sdk_allocation))
        take_allocation(record, after_head);
    else
        return false;
    return true;
}

static bool is_opencls(const struct sdk_header *header)
{
    const struct sdk_record *record = header->payload;
    return header->category == SDK_CATEGORY_TRACING &&
           (header->kind == SDK_BUFFER_DISPATCH || header->kind == SDK_BUFFER_COPY) &&
           record->external == SDK_TAG_OPENCL;
}

void sdk_take_records(uint64_t context, uint64_t buffer, struct sdk_header **headers, size_t count, void *data,
                      uint64_t dropped)
{
    (void)context, (void)buffer, (void)data;
    if (!hip_is_recording())
        return;
    uint64_t unknown = 0, opencls = 0;
    uint32_t unknown_kind = 0;
    foreign_clock_sample(&hip_streams.clock);
    for (size_t i = 0; i < count; i++) {
        if (is_opencls(headers[i]))
            opencls++;
        else if (!take_record(headers[i]) && unknown++ == 0)
            unknown_kind = headers[i]->kind;
    }
    recorder_note(
        "left-to-opencl", opencls,
        "rocprofiler-sdk reported work that no HIP call launched, in a process whose OpenCL is recorded; "
        "it is in the trace once, as OpenCL's");
    recorder_note("unknown-record", unknown,
                  "rocprofiler-sdk gave a record of kind %u that gpuline does not understand; it was left out",
                  unknown_kind);
    recorder_note("vendor-dropped", dropped, "rocprofiler-sdk dropped a record for lack of buffer space");
}
