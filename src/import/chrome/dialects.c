/* The format knows only processes and threads, so each tool has its own way to say that a span is device work:
 * Kineto by category, TensorFlow and rocprof by the name of the process. */
#include "import/chrome/reader.h"

#include "base/decimal.h"
#include "import/xplane/xla.h"

#define CATEGORIES_MAX_BYTES MIB

struct kineto_category {
    const char *name;
    enum span_kind kind;
    enum track_type track;
};

/* The capitalised ones are those of 2021. On MTIA a "dma_request" is a copy. */
static const struct kineto_category kineto_categories[] = {
    {"", KIND_REGION, TRACK_THREAD},
    {"kernel", KIND_KERNEL, TRACK_STREAM},
    {"Kernel", KIND_KERNEL, TRACK_STREAM},
    {"mtia_ccp_events", KIND_KERNEL, TRACK_STREAM},
    {"gpu_memcpy", KIND_COPY, TRACK_STREAM},
    {"Memcpy", KIND_COPY, TRACK_STREAM},
    {"gpu_memset", KIND_MEMSET, TRACK_STREAM},
    {"Memset", KIND_MEMSET, TRACK_STREAM},
    {"cuda_sync", KIND_SYNC, TRACK_DEVICE_SIDE},
    {"gpu_user_annotation", KIND_REGION, TRACK_DEVICE_SIDE},
    {"cuda_profiler_range", KIND_REGION, TRACK_DEVICE_SIDE},
    {"Trace", KIND_REGION, TRACK_ASYNC}, /* the profiler's own window, on a made-up thread */
    {"cuda_runtime", KIND_API, TRACK_THREAD},
    {"cuda_driver", KIND_API, TRACK_THREAD},
    {"Runtime", KIND_API, TRACK_THREAD},
    {"mtia_runtime", KIND_API, TRACK_THREAD},
    {"xpu_runtime", KIND_API, TRACK_THREAD},
};

/* Interns the event's category and finds its meaning; row 0 stands for any other. */
static const struct kineto_category *read_category(struct chrome_reader *reader, struct span *span)
{
    struct slice text = chrome_text(reader, reader->event.head.category);
    span->category = sink_intern(reader->sink, text);
    if (span->category == reader->last_category)
        return &kineto_categories[reader->last_category_row];
    if (dictionary_bytes(&reader->categories) > CATEGORIES_MAX_BYTES)
        dictionary_clear(&reader->categories);
    uint32_t *index = dictionary_at(&reader->categories, KEY_OF(span->category));
    if (*index == DICTIONARY_ABSENT)
        for (*index = COUNT_OF(kineto_categories) - 1;
             *index > 0 && !slice_is(text, kineto_categories[*index].name);)
            --*index;
    reader->last_category = span->category;
    reader->last_category_row = *index;
    return &kineto_categories[*index];
}

bool chrome_is_launch_flow(const struct chrome_event *event)
{
    struct slice category = event->head.category.text;
    return slice_is(category, "ac2g") || slice_is(category, "async_cpu_to_gpu") ||
           (slice_is(category, "Commands") && slice_is(event->head.name.text, "Command")) ||
           (slice_is(category, "async") && slice_is(event->head.name.text, "launch"));
}

/* "/gpu:0/stream:all Compute" or "/device:GPU:0/memcpy Compute". */
static enum process_role tensorflow_role(struct slice name, int32_t *number)
{
    if (!slice_ends_with(name, " Compute") ||
        !(slice_skip_past(&name, "/gpu:") || slice_skip_past(&name, "/device:GPU:")))
        return PROCESS_PLAIN;
    *number = leading_number(name);
    return slice_contains(name, "/stream:all") ? PROCESS_TF_KERNELS
           : slice_contains(name, "/memcpy")   ? PROCESS_TF_COPIES
           : slice_contains(name, "/stream:")  ? PROCESS_TF_STREAM
                                               : PROCESS_PLAIN;
}

static const struct {
    const char *name;
    enum process_role role;
} known_processes[] = {
    {"COPY", PROCESS_ROCM_COPIES},     {"CPU HIP API", PROCESS_ROCM_API},
    {"CPU HSA API", PROCESS_ROCM_API}, {"Ascend Hardware", PROCESS_ASCEND_DEVICE},
    {"CANN", PROCESS_ASCEND_CALLS},    {"Overlap Analysis", PROCESS_DERIVED},
};

static enum process_role role_of_name(struct slice name, int32_t *number)
{
    for (size_t i = 0; i < COUNT_OF(known_processes); i++)
        if (slice_is(name, known_processes[i].name))
            return known_processes[i].role;
    if (slice_starts_with(name, "GPU") && integer_parse(slice_from(name, 3), &(int64_t){0})) {
        *number = leading_number(slice_from(name, 3));
        return PROCESS_ROCM_GPU;
    }
    return xla_is_plane(name) ? PROCESS_XLA_PLANE : tensorflow_role(name, number);
}

void chrome_name_process(struct chrome_reader *reader, uint32_t index, struct slice name)
{
    struct chrome_process *process = &reader->processes.items[index];
    enum process_role before = process->role;
    string_replace(&process->name, slice_dup(name));
    if (before != PROCESS_INTERCEPTED)
        process->role = role_of_name(name, &process->number);
    if (slice_is(name, "Python"))
        reader->python_process = index;
    if (process->role != before && process->index != NO_INDEX && process->device == NO_INDEX)
        chrome_note(reader, "late-process-name",
                    "a process is named as a GPU only after its events, which were read as host regions");
}

static void describe_transfer(const struct chrome_event *event, struct span *span)
{
    struct json_value bytes = chrome_event_arg(event, "bytes");
    if (json_integer(bytes.type ? bytes : chrome_event_arg(event, "size"), &span->amount) && span->amount >= 0)
        span->flags |= SPAN_HAS_BYTES;
    else
        span->amount = 0;
    if (span->kind != KIND_COPY)
        return;
    span->direction = import_direction_in(event->head.name.text);
    if (span->direction == DIRECTION_UNKNOWN)
        span->direction = import_direction_in(chrome_event_arg(event, "direction").text);
    span->memory = import_memory_in(event->head.name.text);
}

static void classify_kineto(struct chrome_reader *reader, const struct kineto_category *category,
                            uint32_t thread, struct span *span)
{
    /* A thread's operators come first, and then its calls. */
    sink_expect_no_order(reader->sink);
    bool is_dma = category->kind == KIND_KERNEL && slice_is(reader->event.head.name.text, "dma_request");
    span->kind = is_dma ? KIND_COPY : category->kind;
    uint32_t device = NO_INDEX;
    if (category->track == TRACK_STREAM || category->track == TRACK_DEVICE_SIDE)
        device = chrome_device_of_process(reader, reader->threads.items[thread].process);
    span->track = chrome_thread_track(reader, thread, category->track, device);
}

/* TensorFlow lists each operation twice. The lists by kind count; those by stream do not say which is a copy.
 */
static void classify_tensorflow(struct chrome_reader *reader, uint32_t index, struct span *span)
{
    const struct chrome_process *process = &reader->processes.items[index];
    span->kind = process->role == PROCESS_TF_KERNELS  ? KIND_KERNEL
                 : process->role == PROCESS_TF_COPIES ? KIND_COPY
                                                      : KIND_REGION;
    struct slice name = slice_of(strrchr(process->name, '/') + 1);
    name = slice_split(&name, ' ');
    uint32_t device = chrome_device_numbered(reader, process->number, span->kind == KIND_KERNEL);
    span->track = chrome_named_track(reader, span->kind == KIND_REGION ? TRACK_DEVICE_SIDE : TRACK_STREAM,
                                     index, device, name);
}

static enum span_kind rocm_operation_kind(const struct chrome_event *event, enum process_role role)
{
    struct slice name = event->head.name.text, description = chrome_event_arg(event, "desc").text;
    if (slice_is(description, "KernelExecution"))
        return KIND_KERNEL;
    if (slice_is(name, "FillBuffer") || slice_is(name, "FillImage"))
        return KIND_MEMSET;
    if (role == PROCESS_ROCM_COPIES || (slice_starts_with(name, "Copy") && import_direction_in(name)))
        return KIND_COPY;
    return slice_is(name, "Marker") || slice_is(name, "Barrier") || slice_is(name, "<barrier packet>")
               ? KIND_SYNC
               : KIND_KERNEL;
}

static void classify_rocm(struct chrome_reader *reader, uint32_t thread, struct span *span)
{
    const struct chrome_event *event = &reader->event;
    uint32_t index = reader->threads.items[thread].process;
    const struct chrome_process *process = &reader->processes.items[index];
    span->kind = rocm_operation_kind(event, process->role);
    int32_t number = process->role == PROCESS_ROCM_GPU ? process->number
                                                       : leading_number(chrome_event_arg(event, "dev-id").text);
    uint32_t device = chrome_device_numbered(reader, number, span->kind == KIND_KERNEL);

    struct json_value stream = chrome_event_arg(event, "stream-id"),
                      queue = chrome_event_arg(event, "queue-id");
    struct buffer *name = &reader->args;
    name->size = 0;
    if (stream.type || queue.type || process->role == PROCESS_ROCM_GPU)
        buffer_printf(name, "%s %.*s", stream.type ? "stream" : "queue",
                      SLICE_ARGS((stream.type  ? stream
                                  : queue.type ? queue
                                               : event->head.tid)
                                     .text));
    if (process->role == PROCESS_ROCM_COPIES)
        buffer_put_string(name, name->size ? " copies" : "copies");
    enum track_type type = span->kind == KIND_SYNC ? TRACK_DEVICE_SIDE : TRACK_STREAM;
    span->track = chrome_named_track(reader, type, index, device, buffer_slice(name));
    reader->threads.items[thread].tracks[type] = span->track;
}

/* rocprof cuts ts and dur to microseconds, and has the exact times in the arguments. */
static bool take_exact_times(struct chrome_reader *reader, struct span *span)
{
    int64_t begin_ns, end_ns;
    if (!json_integer(chrome_event_arg(&reader->event, "BeginNs"), &begin_ns) ||
        !json_integer(chrome_event_arg(&reader->event, "EndNs"), &end_ns))
        return false;
    span->start_ns = begin_ns;
    span->end_ns = end_ns;
    reader->whole_microseconds = true;
    return true;
}

static void classify_by_process(struct chrome_reader *reader, uint32_t thread, struct span *span)
{
    const struct chrome_event *event = &reader->event;
    uint32_t process = reader->threads.items[thread].process;
    enum process_role role = reader->processes.items[process].role;
    bool from_rocm =
        !span->category && (take_exact_times(reader, span) || chrome_event_arg(event, "desc").type);
    if (role == PROCESS_TF_KERNELS || role == PROCESS_TF_COPIES || role == PROCESS_TF_STREAM) {
        classify_tensorflow(reader, process, span);
    } else if (from_rocm && (role == PROCESS_ROCM_GPU || role == PROCESS_ROCM_COPIES)) {
        classify_rocm(reader, thread, span);
    } else {
        bool is_call =
            role == PROCESS_ROCM_API || (from_rocm && slice_starts_with(event->head.name.text, "hip"));
        struct named_row row =
            is_call ? (struct named_row){.kind = KIND_API} : chrome_named_row(reader, thread);
        span->kind = row.kind;
        if (kind_is_operation(row.kind))
            span->track =
                chrome_thread_track(reader, thread, TRACK_STREAM, chrome_device_of_row(reader, process, row));
        else
            span->track = chrome_thread_track(reader, thread, TRACK_THREAD, NO_INDEX);
    }
}

/* Sets the span's kind and track. Gives the argument that links a call to its work, or NULL. */
static const char *classify_by_convention(struct chrome_reader *reader, const struct kineto_category *category,
                                          uint32_t thread, struct span *span)
{
    if (category->name[0])
        classify_kineto(reader, category, thread, span);
    else
        classify_by_process(reader, thread, span);
    if (span->kind == KIND_COPY || span->kind == KIND_MEMSET)
        describe_transfer(&reader->event, span);
    return category->name[0] ? "correlation" : NULL;
}

bool chrome_classify(struct chrome_reader *reader, struct span *span, struct link_end *launch)
{
    const struct chrome_event *event = &reader->event;
    const struct kineto_category *category = read_category(reader, span);
    uint32_t thread = chrome_thread_of(reader);
    struct slice name = chrome_text(reader, event->head.name);
    const char *key;
    bool is_tools = chrome_classify_by_tool(reader, thread, span, &name, &key);
    if (!is_tools)
        key = classify_by_convention(reader, category, thread, span);

    if (span->kind == KIND_KERNEL)
        sink_name_kernel(reader->sink, span, name);
    else if (span->kind == KIND_REGION)
        span->name = import_region_name(reader->sink, &reader->name_args, name);
    else
        span->name = sink_intern(reader->sink, name);

    /* To Kineto, a correlation id of 0 means that it is not known. */
    int64_t correlation;
    if (!key || !json_integer(chrome_event_arg(event, key), &correlation) || (correlation == 0 && !is_tools))
        return false;
    struct chrome_part *part = chrome_part_of_thread(reader, thread);
    part->has_correlations = true;
    sink_cancel_link_points(reader->sink, part->launch_scope);
    *launch = (struct link_end){.scope = part->launch_scope,
                                .id = (uint64_t)correlation,
                                .type = LINK_LAUNCH,
                                .role = span->kind == KIND_API ? ROLE_SOURCE : ROLE_TARGET};
    /* Each process of the intercept layer counts its own commands. */
    if (is_tools)
        launch->id ^= (uint64_t)reader->threads.items[thread].process << 40;
    return true;
}
