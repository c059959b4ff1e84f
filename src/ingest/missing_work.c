#include "ingest/missing_work.h"

#include <stdlib.h>

#include "base/units.h"
#include "model/note_table.h"
#include "model/roles.h"
#include "model/span.h"

#define NEVER INT64_MAX
/* A lone launch with no work is ordinary: it failed, filled no bytes, or queued a function of the host. But
 * the last one of a run that was read early, or killed, may be a long kernel that is still running. */
#define LOST_LAUNCHES_MIN 2
/* An idle device starts its work within some microseconds. */
#define HELD_UP_MIN_NS 1000000
/* The longest that other streams may go on beside a launch that is then taken to be still running. */
#define OVERTAKEN_MAX_NS NS_PER_SECOND
/* Past this many, a device's last hole grows to take in the later ones. */
#define DEVICE_HOLES_MAX 4096
/* Past this many, a thread's last capture of a graph grows in the same way. */
#define CAPTURES_MAX 100000

struct device_state {
    int64_t first_start_ns;
    int64_t launched_until_ns; /* the latest end of an operation with a call */
    int64_t due_from_ns;       /* since when its source says that it has unfinished work, or NEVER */
    bool has_launches;
    int64_t uncalled_start_ns; /* the latest start among the operations since the last call, or -1 */
    size_t hole_count, last_hole;
    ARRAY(struct time_range) resumptions; /* in order: each from a pause's end to the first start after it */
};

struct process_state {
    int64_t settled_ns; /* when it first allocated memory or waited for a whole device */
    bool has_calls;
    uint32_t device;                 /* that it last launched on */
    struct launch_end launched_call; /* the last with any work */
    uint64_t lost;                   /* launches since that one */
    struct time_range lost_time;

    /* For the interfaces whose recorders cannot report unfinished work: */
    bool hides_due_work;
    bool is_waiting;          /* in a wait for the device that has not returned */
    int64_t device_waited_ns; /* the start of its last wait for a whole device that did return */
    int64_t overtaken_ns;     /* its first launch with no work that came before one with work, or NEVER */
};

/* While a graph is being captured, launches go into it and do not run. */
struct capture {
    uint32_t process, track;
    struct time_range time;
};

struct missing_work {
    struct catalog *catalog;
    const enum source_extent *extents;
    struct device_state *devices;
    struct process_state *processes;
    ARRAY(struct capture) captures;
    bool captures_are_sorted;
    bool has_due_work;
    ARRAY(uint32_t) uncalled_devices;
    struct launch_end waiting_call; /* a launch whose work has not been seen yet */
    bool has_waiting_call;
    uint64_t launched, uncalled, lost;
    int64_t first_lost_ns;
    uint64_t launch_calls; /* in sources that do not say how much of the run they hold */
    uint32_t launching_source;
};

static int compare_starts(const void *left, const void *right)
{
    const struct time_range *a = left, *b = right;
    return COMPARE(a->from_ns, b->from_ns);
}

static void list_resumptions(struct missing_work *missing, uint32_t source)
{
    const struct catalog *catalog = missing->catalog;
    for (size_t i = 0; i < catalog->devices.count; i++) {
        struct device_state *device = &missing->devices[i];
        if (catalog->devices.items[i].source != source)
            continue;
        for (const struct hole *hole = catalog->holes.items; hole < catalog->holes.items + catalog->holes.count;
             hole++)
            if (hole->scope == HOLE_IN_SOURCE && hole->index == source && hole->cause == HOLE_NOT_RECORDED &&
                hole->time.to_ns != NEVER)
                *ARRAY_PUSH(device->resumptions) = (struct time_range){hole->time.to_ns, NEVER};
        sort_items(device->resumptions.items, device->resumptions.count, sizeof(struct time_range),
                   compare_starts);
    }
}

static void see_resumed_start(struct device_state *device, int64_t start_ns)
{
    size_t low = 0, high = device->resumptions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (device->resumptions.items[middle].from_ns <= start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0)
        device->resumptions.items[low - 1].to_ns = MIN_OF(device->resumptions.items[low - 1].to_ns, start_ns);
}

static void see_declared_hole(struct missing_work *missing, const struct hole *hole)
{
    if (hole->scope != HOLE_IN_TRACK || hole->cause != HOLE_LOST_WORK || hole->time.to_ns != NEVER)
        return;
    uint32_t index = missing->catalog->tracks.items[hole->index].device;
    if (index != NO_INDEX)
        missing->devices[index].due_from_ns = MIN_OF(missing->devices[index].due_from_ns, hole->time.from_ns);
}

struct missing_work *missing_work_new(struct catalog *catalog, const enum source_extent *extents)
{
    struct missing_work *missing = xmalloc(sizeof *missing);
    *missing = (struct missing_work){.catalog = catalog,
                                     .extents = extents,
                                     .devices = xcalloc(catalog->devices.count, sizeof *missing->devices),
                                     .processes = xcalloc(catalog->processes.count, sizeof *missing->processes),
                                     .has_due_work = notes_tell_of_due_work(&catalog->notes),
                                     .first_lost_ns = NEVER};
    for (size_t i = 0; i < catalog->devices.count; i++)
        missing->devices[i] =
            (struct device_state){.first_start_ns = NEVER, .due_from_ns = NEVER, .uncalled_start_ns = -1};
    for (size_t i = 0; i < catalog->processes.count; i++)
        missing->processes[i] = (struct process_state){
            .settled_ns = NEVER, .overtaken_ns = NEVER, .device = NO_INDEX, .launched_call.track = NO_INDEX};
    for (size_t i = 0; i < catalog->properties.count; i++)
        if (strcmp(catalog->properties.items[i].key, PROPERTY_RESUMED) == 0)
            list_resumptions(missing, catalog->properties.items[i].source);
    for (size_t i = 0; i < catalog->holes.count; i++)
        see_declared_hole(missing, &catalog->holes.items[i]);
    return missing;
}

static uint32_t process_of(const struct missing_work *missing, uint32_t track)
{
    return missing->catalog->tracks.items[track].process;
}

static enum source_extent extent_of(const struct missing_work *missing, uint32_t process)
{
    return missing->extents[missing->catalog->processes.items[process].source];
}

static void see_capture_edge(struct missing_work *missing, const struct span *span)
{
    struct capture *last =
        missing->captures.count ? &missing->captures.items[missing->captures.count - 1] : NULL;
    bool is_own = last && last->track == span->track;
    bool begins = span->role == CALL_BEGIN_CAPTURE;
    if (is_own && (!begins || last->time.to_ns == NEVER || missing->captures.count >= CAPTURES_MAX))
        last->time.to_ns = begins ? NEVER : span->end_ns;
    else
        *ARRAY_PUSH(missing->captures) =
            (struct capture){.process = process_of(missing, span->track),
                             .track = span->track,
                             .time = {begins ? span->start_ns : 0, begins ? NEVER : span->end_ns}};
}

static void see_vendors_call(struct process_state *process, const struct span *call)
{
    process->hides_due_work = true;
    if (call->flags & SPAN_UNFINISHED)
        process->is_waiting = true;
    else if (call->role == CALL_DEVICE_WAIT)
        process->device_waited_ns = MAX_OF(process->device_waited_ns, call->start_ns);
}

void missing_work_see_span(struct missing_work *missing, const struct span *span)
{
    const struct track *track = &missing->catalog->tracks.items[span->track];
    if (track->type == TRACK_STREAM) {
        struct device_state *device = &missing->devices[track->device];
        device->first_start_ns = MIN_OF(device->first_start_ns, span->start_ns);
        see_resumed_start(device, span->start_ns);
        return;
    }
    if (!missing_work_heeds(span))
        return;
    if (missing->has_due_work && (span->api == API_CUDA || span->api == API_HIP))
        see_vendors_call(&missing->processes[track->process], span);
    if (span->role == CALL_ALLOCATE || span->role == CALL_DEVICE_WAIT) {
        struct process_state *process = &missing->processes[track->process];
        process->settled_ns = MIN_OF(process->settled_ns, span->end_ns);
    } else if (span->role == CALL_BEGIN_CAPTURE || span->role == CALL_END_CAPTURE) {
        see_capture_edge(missing, span);
    } else if (span->role == CALL_LAUNCH && extent_of(missing, track->process) == EXTENT_UNKNOWN) {
        missing->launch_calls++;
        missing->launching_source = missing->catalog->processes.items[track->process].source;
    }
}

static int compare_captures(const void *left, const void *right)
{
    const struct capture *a = left, *b = right;
    return a->process != b->process ? COMPARE(a->process, b->process)
                                    : COMPARE(a->time.from_ns, b->time.from_ns);
}

/* Any thread of the process may launch into a capture. Afterwards, a process's ends never fall. */
static void sort_captures(struct missing_work *missing)
{
    struct capture *captures = missing->captures.items;
    sort_items(captures, missing->captures.count, sizeof *captures, compare_captures);
    for (size_t i = 1; i < missing->captures.count; i++)
        if (captures[i].process == captures[i - 1].process)
            captures[i].time.to_ns = MAX_OF(captures[i].time.to_ns, captures[i - 1].time.to_ns);
    missing->captures_are_sorted = true;
}

static bool is_captured(struct missing_work *missing, const struct launch_end *call)
{
    if (!missing->captures_are_sorted)
        sort_captures(missing);
    const struct capture *captures = missing->captures.items;
    struct capture wanted = {.process = process_of(missing, call->track), .time = call->time};
    size_t low = 0, high = missing->captures.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_captures(&captures[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && captures[low - 1].process == wanted.process &&
           captures[low - 1].time.to_ns > call->time.from_ns;
}

static void add_hole(struct missing_work *missing, uint32_t index, enum hole_cause cause,
                     struct time_range time)
{
    struct device_state *device = &missing->devices[index];
    if (time.from_ns >= time.to_ns || missing->catalog->devices.items[index].unplaced)
        return;
    if (device->hole_count == DEVICE_HOLES_MAX) {
        struct time_range *last = &missing->catalog->holes.items[device->last_hole].time;
        *last = (struct time_range){MIN_OF(last->from_ns, time.from_ns), MAX_OF(last->to_ns, time.to_ns)};
        return;
    }
    device->hole_count++;
    device->last_hole = missing->catalog->holes.count;
    *ARRAY_PUSH(missing->catalog->holes) =
        (struct hole){.scope = HOLE_IN_DEVICE, .index = index, .cause = cause, .time = time};
}

/* The lost work was queued behind what the device is known to have run. */
static void add_lost_hole(struct missing_work *missing, uint32_t device, struct time_range time)
{
    time.from_ns = MAX_OF(time.from_ns, missing->devices[device].launched_until_ns);
    add_hole(missing, device, HOLE_LOST_WORK, time);
}

/* `device` runs the process's next recorded work from `until_ns`; with none, they are NO_INDEX and NEVER. */
static void end_lost_launches(struct missing_work *missing, uint32_t index, uint32_t device, int64_t until_ns)
{
    struct process_state *process = &missing->processes[index];
    uint64_t lost = process->lost;
    process->lost = 0;
    if (lost && until_ns != NEVER)
        process->overtaken_ns = MIN_OF(process->overtaken_ns, process->lost_time.from_ns);
    uint64_t least = missing->has_due_work && until_ns == NEVER ? 1 : LOST_LAUNCHES_MIN;
    if (lost < least || (device == NO_INDEX && process->device == NO_INDEX))
        return;
    struct time_range time = {process->lost_time.from_ns, MAX_OF(until_ns, process->lost_time.to_ns)};
    if (process->device != NO_INDEX)
        add_lost_hole(missing, process->device, time);
    if (device != NO_INDEX && device != process->device)
        add_lost_hole(missing, device, time);
    /* A window's edge is no fault, and a recorder that saw the run end has said what never finished. */
    enum source_extent extent = extent_of(missing, index);
    if (extent == EXTENT_WINDOWS || (extent == EXTENT_WHOLE_RUN && until_ns == NEVER))
        return;
    if (device != NO_INDEX && missing->devices[device].due_from_ns <= time.to_ns)
        return; /* they are queued behind work that is still running */
    missing->lost += lost;
    int64_t known_until_ns =
        missing->devices[process->device == NO_INDEX ? device : process->device].launched_until_ns;
    missing->first_lost_ns = MIN_OF(missing->first_lost_ns, MAX_OF(time.from_ns, known_until_ns));
}

/* A launch inside another, as a driver's inside a runtime's, may leave the work to the outer one. */
static void give_up_on_call(struct missing_work *missing)
{
    const struct launch_end *call = &missing->waiting_call;
    if (!missing->has_waiting_call)
        return;
    missing->has_waiting_call = false;
    struct process_state *process = &missing->processes[process_of(missing, call->track)];
    const struct launch_end *outer = &process->launched_call;
    bool is_inner = outer->track == call->track && outer->time.from_ns <= call->time.from_ns &&
                    call->time.to_ns <= outer->time.to_ns;
    if (is_inner || is_captured(missing, call))
        return;
    if (process->lost++ == 0)
        process->lost_time = call->time;
    process->lost_time.to_ns = MAX_OF(process->lost_time.to_ns, call->time.to_ns);
}

/* The operations just before a process's first call are from before the trace. */
static void settle_uncalled(struct missing_work *missing, bool are_earlier)
{
    for (size_t i = 0; i < missing->uncalled_devices.count; i++) {
        uint32_t index = missing->uncalled_devices.items[i];
        struct device_state *device = &missing->devices[index];
        if (are_earlier) {
            add_hole(missing, index, HOLE_NOT_RECORDED, (struct time_range){0, device->first_start_ns});
            add_hole(missing, index, HOLE_EARLIER_CALLS,
                     (struct time_range){device->first_start_ns, device->uncalled_start_ns});
        }
        device->uncalled_start_ns = -1;
    }
    missing->uncalled_devices.count = 0;
}

void missing_work_see_call(struct missing_work *missing, const struct launch_end *call)
{
    struct process_state *process = &missing->processes[process_of(missing, call->track)];
    give_up_on_call(missing);
    settle_uncalled(missing, !process->has_calls);
    process->has_calls = true;
    missing->waiting_call = *call;
    missing->has_waiting_call = call->role == CALL_LAUNCH;
}

static void see_uncalled(struct missing_work *missing, uint32_t index, const struct launch_end *operation)
{
    struct device_state *device = &missing->devices[index];
    uint32_t process = process_of(missing, operation->track);
    missing->uncalled += extent_of(missing, process) != EXTENT_WINDOWS;
    /* The end of a run may have a quiet thread's old launches, but not their work. Later work shows that it
     * ran. */
    if (missing->has_due_work && extent_of(missing, process) == EXTENT_WINDOWS) {
        give_up_on_call(missing);
        missing->processes[process].lost = 0;
    }
    if (device->has_launches)
        return;
    if (device->uncalled_start_ns < 0)
        *ARRAY_PUSH(missing->uncalled_devices) = index;
    device->uncalled_start_ns = MAX_OF(device->uncalled_start_ns, operation->time.from_ns);
}

/* Some tools record only the work that was launched while they ran. A first operation that starts long after
 * its call then stood behind earlier work. That cannot be so after a wait for the whole device, and an
 * allocation suggests a program that is just starting, whose first launch is slow for other reasons. A copy
 * may wait within its call, whereas a long launch is loading code. */
static bool waited_for_earlier_work(const struct missing_work *missing, const struct launch_end *call,
                                    const struct launch_end *first)
{
    uint32_t process = process_of(missing, call->track);
    bool is_copy = call->role == CALL_COPY || call->role == CALL_BLOCKING_COPY;
    bool is_within_call = first->time.from_ns < call->time.to_ns;
    int64_t ready_ns = is_copy && is_within_call ? call->time.from_ns : call->time.to_ns;
    return extent_of(missing, process) != EXTENT_WHOLE_RUN &&
           missing->processes[process].settled_ns > call->time.from_ns &&
           first->time.from_ns - ready_ns >= HELD_UP_MIN_NS;
}

void missing_work_see_operation(struct missing_work *missing, const struct launch_end *call,
                                const struct launch_end *operation)
{
    uint32_t index = missing->catalog->tracks.items[operation->track].device;
    if (index == NO_INDEX)
        return;
    if (!call) {
        see_uncalled(missing, index, operation);
        return;
    }
    struct device_state *device = &missing->devices[index];
    struct process_state *process = &missing->processes[process_of(missing, call->track)];
    missing->launched++;
    missing->has_waiting_call = false;
    if (!device->has_launches && device->hole_count == 0 && !process->lost &&
        operation->time.from_ns == device->first_start_ns && waited_for_earlier_work(missing, call, operation))
        add_hole(missing, index, HOLE_NOT_RECORDED, (struct time_range){0, device->first_start_ns});
    end_lost_launches(missing, process_of(missing, call->track), index, operation->time.from_ns);
    device->has_launches = true;
    device->launched_until_ns = MAX_OF(device->launched_until_ns, operation->time.to_ns);
    process->device = index;
    process->launched_call = *call;
}

void missing_work_end_scope(struct missing_work *missing)
{
    give_up_on_call(missing);
    settle_uncalled(missing, false);
}

/* Launches with no row of work at all, where no other note gives the cause. */
static void note_untraced_device(const struct missing_work *missing)
{
    static const char *const causes[] = {"no-device-tracing", "part-of-run",   "untimed",
                                         "truncated",         "damaged-input", "unknown-device-rows"};
    struct catalog *catalog = missing->catalog;
    if (missing->launch_calls == 0)
        return;
    for (size_t i = 0; i < catalog->tracks.count; i++)
        if (catalog->tracks.items[i].type == TRACK_STREAM)
            return;
    for (size_t i = 0; i < catalog->notes.count; i++)
        if (name_index(causes, COUNT_OF(causes), slice_of(catalog->notes.items[i].code)) >= 0)
            return;
    notes_add(
        &catalog->notes, "no-device-tracing", missing->launch_calls,
        "%s: it has calls that launch GPU work, and none of that work, so device tracing was probably off",
        catalog->sources.items[missing->launching_source].name);
}

static void add_resumed_holes(struct missing_work *missing, uint32_t index)
{
    struct device_state *device = &missing->devices[index];
    for (size_t i = 0; i < device->resumptions.count && device->first_start_ns != NEVER; i++) {
        struct time_range time = device->resumptions.items[i];
        if (i + 1 < device->resumptions.count)
            time.to_ns = MIN_OF(time.to_ns, device->resumptions.items[i + 1].from_ns);
        add_hole(missing, index, HOLE_NOT_RECORDED, time);
    }
    free(device->resumptions.items);
}

/* Some launches never have work, and nothing tells them from one that runs on while other streams finish later
 * work. So it counts as running only if the process has no habit of them, and the device fell silent soon
 * after. A wait that has not returned is a sure sign, also of launches whose records the runtime still holds.
 */
static void add_hidden_due_work(struct missing_work *missing, const struct process_state *process)
{
    if (!process->hides_due_work || process->device == NO_INDEX)
        return;
    int64_t silent_from_ns = missing->devices[process->device].launched_until_ns;
    bool may_run_on = process->overtaken_ns != NEVER && process->overtaken_ns > process->device_waited_ns &&
                      silent_from_ns - process->overtaken_ns <= OVERTAKEN_MAX_NS;
    if (may_run_on || process->is_waiting)
        add_hole(missing, process->device, HOLE_LOST_WORK,
                 (struct time_range){may_run_on ? process->overtaken_ns : silent_from_ns, NEVER});
}

void missing_work_finish(struct missing_work *missing)
{
    missing_work_end_scope(missing);
    for (uint32_t device = 0; device < missing->catalog->devices.count; device++)
        add_resumed_holes(missing, device);
    for (uint32_t process = 0; process < missing->catalog->processes.count; process++) {
        end_lost_launches(missing, process, NO_INDEX, NEVER);
        add_hidden_due_work(missing, &missing->processes[process]);
    }
    note_list *notes = &missing->catalog->notes;
    notes_add(notes, "no-launch-call", missing->launched ? missing->uncalled : 0,
              "the call that launched a device operation is not in the trace; the operation still counts");
    notes_add(
        notes, "no-gpu-record", missing->lost,
        "a launch has no record of its work; the first such stretch begins at %s, and none counts as idle",
        duration_text(missing->first_lost_ns).text);
    note_untraced_device(missing);
    free(missing->devices);
    free(missing->processes);
    free(missing->captures.items);
    free(missing->uncalled_devices.items);
    free(missing);
}
