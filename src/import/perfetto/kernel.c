/* ftrace bundles. Their events are sorted by time, and then read as those of a trace.dat are. */
#include <stdio.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "import/ftrace/events.h"
#include "import/perfetto/reader.h"

#define FLAGS_INTERRUPT 0x18

enum {
    BUNDLE_CPU = 1,
    BUNDLE_EVENT,
    BUNDLE_LOST,
    BUNDLE_COMPACT,
    BUNDLE_FTRACE_TIME = 6,
    BUNDLE_BOOT_TIME
};
enum {
    FTRACE_TIME = 1,
    FTRACE_PID,
    FTRACE_SWITCH = 4,
    FTRACE_FLAGS,
    FTRACE_WAKING = 20,
    FTRACE_GENERIC = 327
};

#define WAKING_FIELDS "comm pid prio success target_cpu"
#define FENCE_FIELDS "context driver seqno timeline"
#define OLD_JOB_FIELDS "entity fence hw_job_count id job_count name"
#define JOB_FIELDS "name job_count hw_job_count dev fence_context fence_seqno client_id"
#define DEPENDENCY_FIELDS "fence_context fence_seqno ctx seqno"
#define VIRTIO_FIELDS "ctx_id dev fence_id flags name num_free seqno type vq"

/* Perfetto gives each event and each of its fields a number. The fields are listed here in that order. */
static const struct {
    uint32_t number;
    const char *name, *fields;
} known[] = {
    {3, "print", "ip buf"},
    {FTRACE_SWITCH, "sched_switch", "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio"},
    {11, "cpu_frequency", "state cpu_id"},
    {13, "cpu_idle", "state cpu_id"},
    {17, "sched_wakeup", WAKING_FIELDS},
    {18, "sched_blocked_reason", "pid caller io_wait"},
    {FTRACE_WAKING, "sched_waking", WAKING_FIELDS},
    {114, "sched_wakeup_new", WAKING_FIELDS},
    {235, "task_newtask", "pid comm clone_flags oom_score_adj"},
    {236, "task_rename", "pid oldcomm newcomm oom_score_adj"},
    {238, "sched_process_exit", "comm pid tgid prio"},
    {240, "sched_process_free", "comm pid prio"},
    {332, "gpu_frequency", "gpu_id state"},
    {340, "gpu_mem_total", "gpu_id pid size"},
    {409, "drm_vblank_event", "crtc high_prec seq time"},
    {410, "drm_vblank_event_delivered", "crtc file seq"},
    {411, "drm_sched_job", OLD_JOB_FIELDS},
    {412, "drm_run_job", OLD_JOB_FIELDS},
    {413, "drm_sched_process_job", "fence"},
    {414, "dma_fence_init", FENCE_FIELDS},
    {415, "dma_fence_emit", FENCE_FIELDS},
    {416, "dma_fence_signaled", FENCE_FIELDS},
    {417, "dma_fence_wait_start", FENCE_FIELDS},
    {418, "dma_fence_wait_end", FENCE_FIELDS},
    {468, "virtio_gpu_cmd_queue", VIRTIO_FIELDS},
    {469, "virtio_gpu_cmd_response", VIRTIO_FIELDS},
    {534, "adreno_cmdbatch_queued", "id timestamp queued flags prio"},
    {535, "adreno_cmdbatch_submitted", "id timestamp inflight flags ticks secs usecs prio rb_id"},
    {537, "adreno_cmdbatch_retired", "id timestamp inflight recovery flags start retire prio rb_id"},
    {591, "drm_sched_job_add_dep", DEPENDENCY_FIELDS},
    {592, "drm_sched_job_done", "fence_context fence_seqno"},
    {593, "drm_sched_job_queue", JOB_FIELDS},
    {594, "drm_sched_job_run", JOB_FIELDS},
    {595, "drm_sched_job_unschedulable", DEPENDENCY_FIELDS},
};

static struct ftrace *ftrace_of(struct perfetto_reader *reader)
{
    if (!reader->ftrace) {
        reader->ftrace = ftrace_new(reader->import, reader->trace->clock);
        reader->kernel_events = sorter_new(reader->import->memory_bytes / 8, &reader->failure);
    }
    return reader->ftrace;
}

static void hold(struct perfetto_reader *reader, int64_t time_ns, uint32_t cpu, struct slice event)
{
    reader->bundle_time = (struct time_range){MIN_OF(reader->bundle_time.from_ns, time_ns),
                                              MAX_OF(reader->bundle_time.to_ns, time_ns)};
    sorter_push(reader->kernel_events, (struct sort_key){0, key_from_signed(time_ns), cpu}, event);
}

/* Switches and wakings come as columns, with times as steps and names by index. Each is made an event again. */
static void take_compact(struct perfetto_reader *reader, struct slice compact, uint32_t cpu, int64_t offset_ns)
{
    enum {
        NAMES = 5
    };
    static const struct {
        uint32_t event, time, name, name_field, columns[3], fields[3];
    } kinds[] = {{FTRACE_SWITCH, 1, 6, 5, {2, 3, 4}, {4, 6, 7}},
                 {FTRACE_WAKING, 7, 11, 1, {8, 9, 10}, {2, 5, 3}}};
    ARRAY(struct slice) names = {0};
    FOR_EACH_FIELD (field, compact)
        if (field.number == NAMES)
            *ARRAY_PUSH(names) = field.bytes;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        struct cursor times = cursor_over(proto_find(compact, kinds[kind].time).bytes),
                      indexes = cursor_over(proto_find(compact, kinds[kind].name).bytes), columns[3];
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            columns[i] = cursor_over(proto_find(compact, kinds[kind].columns[i]).bytes);
        for (uint64_t time = 0; cursor_left(&times);) {
            struct buffer *out = &reader->text;
            time += cursor_varint(&times);
            uint64_t index = cursor_varint(&indexes);
            out->size = 0;
            size_t begun = proto_begin(out, kinds[kind].event);
            bool has_name = names.items && index < names.count;
            proto_put_bytes(out, kinds[kind].name_field, has_name ? names.items[index] : NO_SLICE);
            for (size_t i = 0; i < COUNT_OF(columns); i++)
                proto_put_varint(out, kinds[kind].fields[i], cursor_varint(&columns[i]));
            proto_end(out, begun);
            hold(reader, saturating_add((int64_t)time, offset_ns), cpu, buffer_slice(out));
        }
    }
    free(names.items);
}

static void end_loss(struct perfetto_reader *reader, struct core_progress *core, int64_t time_ns)
{
    if (core->lost_events)
        holes_add(&reader->holes, HOLE_DROPPED, (struct time_range){core->until_ns, time_ns});
    core->lost_events = false;
}

void perfetto_take_bundle(struct perfetto_reader *reader, struct slice bundle)
{
    struct ftrace *ftrace = ftrace_of(reader);
    uint32_t cpu = (uint32_t)proto_find(bundle, BUNDLE_CPU).value % CPUS_MAX;
    /* On another clock than the boot's, each bundle has a reading of both. One shift for all keeps their order.
     */
    if (!reader->has_kernel_offset && proto_find(bundle, BUNDLE_BOOT_TIME).number) {
        reader->kernel_offset_ns = (int64_t)(proto_find(bundle, BUNDLE_BOOT_TIME).value -
                                             proto_find(bundle, BUNDLE_FTRACE_TIME).value);
        reader->has_kernel_offset = true;
    }
    int64_t offset_ns = saturating_add(reader->kernel_offset_ns, reader->clocks[CLOCK_OF_BOOT].offset_ns);
    bool lost_events = false;
    reader->bundle_time = (struct time_range){INT64_MAX, INT64_MIN};
    FOR_EACH_FIELD (field, bundle) {
        if (field.number == BUNDLE_EVENT)
            hold(reader, saturating_add((int64_t)proto_find(field.bytes, FTRACE_TIME).value, offset_ns), cpu,
                 field.bytes);
        else if (field.number == BUNDLE_COMPACT)
            take_compact(reader, field.bytes, cpu, offset_ns);
        else if (field.number == BUNDLE_LOST)
            lost_events = field.value;
    }
    while (reader->cores.count <= cpu)
        *ARRAY_PUSH(reader->cores) = (struct core_progress){.until_ns = INT64_MIN};
    struct core_progress *core = &reader->cores.items[cpu];
    if (lost_events)
        ftrace_note_loss(ftrace, CPUS_MAX, 0);
    core->lost_events |= lost_events;
    /* An empty bundle does not say how long the loss lasted, but the next one does. */
    if (reader->bundle_time.from_ns <= reader->bundle_time.to_ns)
        end_loss(reader, core, reader->bundle_time.from_ns);
    core->until_ns = MAX_OF(core->until_ns, reader->bundle_time.to_ns);
}

void perfetto_take_process_tree(struct perfetto_reader *reader, struct slice tree)
{
    enum {
        PROCESS = 1,
        THREAD,
        ID = 1,
        THREAD_NAME,
        THREAD_GROUP,
        COMMAND = 3
    };
    FOR_EACH_FIELD (entry, tree) {
        int32_t id = (int32_t)proto_find(entry.bytes, ID).value;
        if (entry.number == THREAD) {
            ftrace_describe_thread(ftrace_of(reader), id, proto_find(entry.bytes, THREAD_NAME).bytes,
                                   (int32_t)proto_find(entry.bytes, THREAD_GROUP).value);
            continue;
        }
        FOR_EACH_FIELD (field, entry.bytes)
            if (entry.number == PROCESS && field.number == COMMAND) {
                const char *folder_end = slice_starts_with(field.bytes, "/")
                                             ? memrchr(field.bytes.data, '/', field.bytes.size)
                                             : NULL;
                field.bytes =
                    slice_from(field.bytes, folder_end ? (size_t)(folder_end - field.bytes.data) + 1 : 0);
                ftrace_describe_thread(ftrace_of(reader), id, field.bytes, id);
                gpu_name(reader->trace, NAME_OF_PROCESS, id, 0, field.bytes);
                break;
            }
    }
}

static void add_field(struct ftrace *ftrace, struct kernel_event *event, struct slice name,
                      struct proto_field value)
{
    struct slice text = value.bytes;
    text.size -= slice_ends_with(text, "\n");
    event_add(
        event, ftrace_field_name(ftrace, name),
        (struct field){
            .key = 0, .is_number = value.type != WIRE_BYTES, .number = (int64_t)value.value, .text = text});
}

static void decode_generic(struct ftrace *ftrace, struct kernel_event *event, struct slice generic)
{
    enum {
        NAME = 1,
        FIELD
    };
    event->type = ftrace_type(ftrace, proto_find(generic, NAME).bytes);
    FOR_EACH_FIELD (field, generic)
        FOR_EACH_FIELD (value, field.number == FIELD ? field.bytes : NO_SLICE)
            if (value.number != NAME)
                add_field(ftrace, event, proto_find(field.bytes, NAME).bytes, value);
}

/* One that is not in the table keeps its numbers for names. */
static void decode(struct ftrace *ftrace, struct kernel_event *event, struct proto_field contents)
{
    size_t row = 0;
    while (row < COUNT_OF(known) && known[row].number != contents.number)
        row++;
    char numbered[32];
    if (row == COUNT_OF(known))
        snprintf(numbered, sizeof numbered, "ftrace event %u", contents.number);
    event->type = ftrace_type(ftrace, slice_of(row < COUNT_OF(known) ? known[row].name : numbered));
    FOR_EACH_FIELD (field, contents.bytes) {
        struct slice names = slice_of(row < COUNT_OF(known) ? known[row].fields : ""), name = NO_SLICE;
        for (uint32_t i = 0; i < MIN_OF(field.number, FIELDS_MAX); i++)
            name = slice_split(&names, ' ');
        if (name.size == 0)
            name =
                (struct slice){numbered, (size_t)snprintf(numbered, sizeof numbered, "field %u", field.number)};
        add_field(ftrace, event, name, field);
    }
}

static void replay(struct perfetto_reader *reader)
{
    struct kernel_event *event = xcalloc(1, sizeof *event);
    int32_t *running = xcalloc(CPUS_MAX, sizeof *running); /* compact events do not say whose they are */
    for (struct sorted_record record;
         !sink_failed(reader->sink) && sorter_next(reader->kernel_events, &record);) {
        event_clear_fields(event);
        event->type = NULL;
        event->time_ns = key_to_signed(record.key.middle);
        event->cpu = (uint32_t)record.key.minor;
        event->pid = running[event->cpu];
        event->in_interrupt = false;
        FOR_EACH_FIELD (field, record.payload) {
            if (field.number == FTRACE_PID)
                event->pid = (int32_t)field.value;
            else if (field.number == FTRACE_FLAGS)
                event->in_interrupt = field.value & FLAGS_INTERRUPT;
            else if (field.number == FTRACE_GENERIC)
                decode_generic(reader->ftrace, event, field.bytes);
            else if (field.type == WIRE_BYTES)
                decode(reader->ftrace, event, field);
        }
        if (event->places[FIELD_NEXT_PID])
            running[event->cpu] = (int32_t)event->fields[event->places[FIELD_NEXT_PID] - 1].number;
        if (event->type)
            ftrace_take(reader->ftrace, event);
    }
    free(running);
    free(event);
}

bool perfetto_finish_kernel(struct perfetto_reader *reader, struct error *error)
{
    if (!reader->ftrace)
        return true;
    for (size_t i = 0; i < reader->cores.count; i++)
        end_loss(reader, &reader->cores.items[i], INT64_MAX);
    replay(reader);
    sorter_free(reader->kernel_events);
    return ftrace_finish(reader->ftrace, error);
}
