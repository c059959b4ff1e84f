/* OpenMP through OMPT. Each thread's part of a parallel region is one span, with its loops, tasks and barriers
 * inside. */
#include "openmp/ompt_abi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/hash.h"
#include "core/regions.h"
#include "stacks/stacks.h"

#define TEAMS 1024
#define PLACES 4096
#define HELD_LOCKS_MAX 16
#define TEAMS_NESTED_MAX 16
#define TASK_IS_RUNNING (UINT64_C(1) << 63) /* above its place */

#define LABEL(text) ONCE(recorder_label(KIND_OMP, 0, text))

/* libomp tells a worker that its last barrier and its part have ended only when the next region starts. They
 * end with the team, whose number picks its place here. */
static struct team {
    _Atomic uint64_t number, end_ticks;
    _Atomic uint64_t place;
} teams[TEAMS];

static _Thread_local struct {
    uint64_t teams[TEAMS_NESTED_MAX];
    uint32_t depths[TEAMS_NESTED_MAX]; /* of the stack, inside each part */
    unsigned team_count;
    uint64_t wait_start;
    uint64_t wait_place;
    struct {
        uint64_t id, since;
        uint64_t place;
    } held[HELD_LOCKS_MAX];
    unsigned held_count;
} self;

/* A function or a file, and the offset that addr2line takes. */
static uint32_t text_of(const void *address)
{
    static _Atomic uint64_t known[PLACES];
    uint64_t hash = hash_mix((uintptr_t)address, 1), found = known[hash % PLACES];
    if (!address || ((found ^ hash) >> 32 == 0 && (uint32_t)found))
        return address ? (uint32_t)found : 0;
    Dl_info about;
    char text[512];
    if (!dladdr(address, &about))
        return 0;
    snprintf(text, sizeof text, "%.200s%s%.200s+0x%zx", about.dli_sname ? about.dli_sname : "",
             about.dli_sname ? " in " : "", basename(about.dli_fname),
             (size_t)((const char *)address - (const char *)about.dli_fbase));
    uint32_t id = recorder_string(text);
    known[hash % PLACES] = hash >> 32 << 32 | id;
    return id;
}

/* As RECORD_ARG_PLACE has it; 0 if it is not known. */
static uint64_t place_of(const void *address)
{
    uint32_t text = text_of(address);
    return text ? (uint64_t)stacks_of_return(address) << 32 | text : 0;
}

static void draft_place(struct draft *draft, uint64_t place)
{
    if (place)
        draft_value(draft, LITERAL("at"), place >> 32 ? RECORD_ARG_PLACE : RECORD_ARG_STRING, place);
}

static void begin(uint32_t label, uint64_t place, uint32_t key, uint64_t value)
{
    struct draft draft;
    draft_attributes(&draft, STACK_OPENMP);
    draft_place(&draft, place);
    if (key)
        draft_value(&draft, key, RECORD_ARG_INTEGER, value);
    draft_stack(&draft);
    region_begin(STACK_OPENMP, label);
    if (draft_has_attributes(&draft))
        region_write_attributes(&draft);
}

static uint32_t depth(void)
{
    return (uint32_t)recorder_thread.stacks[STACK_OPENMP].depth;
}

static bool is_in_team(void)
{
    return self.team_count && self.team_count <= TEAMS_NESTED_MAX;
}

static uint64_t end_ticks(void)
{
    uint64_t number = is_in_team() ? self.teams[self.team_count - 1] : 0;
    uint64_t ended = number ? teams[number % TEAMS].end_ticks : 0;
    return ended && teams[number % TEAMS].number == number ? ended : recorder_ticks();
}

/* For programs built by GCC, libomp leaves out some begins and ends; none may end the thread's part. */
static void end(void)
{
    if (depth() > (is_in_team() ? self.depths[self.team_count - 1] : 0))
        region_end_at(STACK_OPENMP, end_ticks());
}

static void on_thread_begin(int type)
{
    if (type == TOOL_THREAD_WORKER)
        recorder_name_thread((uint32_t)syscall(SYS_gettid), "OpenMP worker");
}

static void on_parallel_begin(union tool_data *task, const void *frame, union tool_data *parallel,
                              unsigned threads, int flags, const void *address)
{
    static _Atomic uint64_t count;
    (void)task, (void)frame, (void)threads, (void)flags;
    parallel->value = ++count;
    struct team *team = &teams[parallel->value % TEAMS];
    team->number = parallel->value;
    team->end_ticks = 0;
    team->place = place_of(address);
}

static void on_parallel_end(union tool_data *parallel)
{
    if (teams[parallel->value % TEAMS].number == parallel->value)
        teams[parallel->value % TEAMS].end_ticks = recorder_ticks();
}

static void on_implicit_task(int endpoint, union tool_data *parallel, union tool_data *task, unsigned threads,
                             unsigned index, int flags)
{
    (void)threads;
    if (endpoint == TOOL_BEGIN)
        task->value = TASK_IS_RUNNING;
    if (flags & TOOL_TASK_INITIAL)
        return;
    if (endpoint == TOOL_BEGIN) {
        begin(LABEL("parallel"), teams[parallel->value % TEAMS].place, LITERAL("thread"), index);
        if (self.team_count < TEAMS_NESTED_MAX) {
            self.teams[self.team_count] = parallel->value;
            self.depths[self.team_count] = depth();
        }
        self.team_count++;
    } else if (self.team_count) {
        uint64_t ticks = end_ticks();
        for (uint32_t outside = (is_in_team() ? self.depths[self.team_count - 1] : depth()) - 1;
             depth() > outside;)
            region_end_at(STACK_OPENMP, ticks);
        self.team_count--;
    }
}

static void on_work(int type, int endpoint, union tool_data *parallel, union tool_data *task, uint64_t count,
                    const void *address)
{
    static const char *const names[] = {"work",      "loop",       "sections", "single", "",
                                        "workshare", "distribute", "taskloop", "scope"};
    (void)parallel, (void)task;
    /* OpenMP 5.2 numbers a loop of each schedule after these. */
    type = type >= 0 && (size_t)type < sizeof names / sizeof *names ? type : TOOL_WORK_LOOP;
    if (type == TOOL_WORK_SINGLE_OTHER)
        return;
    if (endpoint == TOOL_BEGIN)
        begin(recorder_label(KIND_OMP, 0, names[type]), place_of(address),
              type == TOOL_WORK_LOOP ? LITERAL("iterations") : 0, count);
    else
        end();
}

static void on_masked(int endpoint, union tool_data *parallel, union tool_data *task, const void *address)
{
    (void)parallel, (void)task;
    if (endpoint == TOOL_BEGIN)
        begin(LABEL("masked"), place_of(address), 0, 0);
    else
        end();
}

static void on_sync_region(int kind, int endpoint)
{
    if (endpoint != TOOL_BEGIN)
        end();
    else
        region_begin(STACK_OPENMP, kind == TOOL_SYNC_TASKWAIT    ? LABEL("taskwait")
                                   : kind == TOOL_SYNC_TASKGROUP ? LABEL("taskgroup")
                                   : kind == TOOL_SYNC_REDUCTION ? LABEL("reduction")
                                                                 : LABEL("barrier"));
}

static void on_task_create(union tool_data *parent, const void *frame, union tool_data *task, int flags,
                           int has_dependences, const void *address)
{
    (void)parent, (void)frame, (void)flags, (void)has_dependences;
    task->value = place_of(address);
}

/* A switch starts a task on top of this one, or leaves an untied task for the one below it. */
static void on_task_schedule(union tool_data *prior, int status, union tool_data *next)
{
    bool switches = status == TOOL_TASK_SWITCH || status == TOOL_TASK_YIELD;
    bool ends = status == TOOL_TASK_COMPLETE || status == TOOL_TASK_CANCEL || status == TOOL_TASK_DETACH;
    if (switches && next && !(next->value & TASK_IS_RUNNING)) {
        begin(LABEL("task"), next->value, 0, 0);
        next->value |= TASK_IS_RUNNING;
    } else if ((switches || ends) && prior && prior != next && prior->value & TASK_IS_RUNNING) {
        prior->value &= ~TASK_IS_RUNNING;
        end();
    }
}

/* Locks need not nest, and a test that fails has no second callback, so these are whole spans. */
static void write_lock_span(int kind, const char *what, uint64_t id, uint64_t place, uint64_t start,
                            uint64_t end_at)
{
    char name[32];
    snprintf(name, sizeof name, "%s%s",
             kind == TOOL_MUTEX_CRITICAL  ? "critical"
             : kind == TOOL_MUTEX_ORDERED ? "ordered"
             : kind == TOOL_MUTEX_ATOMIC  ? "atomic"
                                          : "lock",
             what);
    struct draft draft;
    draft_event(&draft, KIND_OMP, recorder_string(name), start, end_at);
    draft_place(&draft, place);
    DRAFT_INTEGER(&draft, "address", id);
    region_write_event(&draft);
}

static void on_mutex_acquire(int kind, unsigned hint, unsigned implementation, uint64_t id, const void *address)
{
    (void)kind, (void)hint, (void)implementation, (void)id;
    self.wait_place = place_of(address);
    self.wait_start = recorder_ticks();
}

static void on_mutex_acquired(int kind, uint64_t id)
{
    uint64_t now = recorder_ticks();
    write_lock_span(kind, " wait", id, self.wait_place, self.wait_start, now);
    recorder_note("too-many-locks", self.held_count == HELD_LOCKS_MAX,
                  "a thread held over %d OpenMP locks at once; only the wait for a further one is recorded",
                  HELD_LOCKS_MAX);
    if (self.held_count < HELD_LOCKS_MAX)
        self.held[self.held_count++] = (__typeof__(*self.held)){id, now, self.wait_place};
}

static void on_mutex_released(int kind, uint64_t id)
{
    for (unsigned i = self.held_count; i-- > 0;) {
        if (self.held[i].id == id) {
            write_lock_span(kind, "", id, self.held[i].place, self.held[i].since, recorder_ticks());
            self.held[i] = self.held[--self.held_count];
            return;
        }
    }
}

static void on_target(int kind, int endpoint, int device, union tool_data *task, uint64_t id,
                      const void *address)
{
    static const char *const names[TOOL_TARGET_NOWAIT] = {NULL, "target", "target enter data",
                                                          "target exit data", "target update"};
    const char *name = names[kind & (TOOL_TARGET_NOWAIT - 1)];
    (void)task, (void)id;
    if (endpoint == TOOL_BEGIN)
        begin(recorder_label(KIND_OMP, 0, name ? name : "target"), place_of(address), LITERAL("device"),
              (uint64_t)device);
    else
        end();
}

static struct draft *instant(struct draft *draft, const char *name)
{
    uint64_t now = recorder_ticks();
    draft_event(draft, KIND_MARK, recorder_string(name), now, now);
    draft->span.category = LITERAL("omp");
    return draft;
}

static void on_target_data(uint64_t target, uint64_t id, int type, void *from, int from_device, void *to,
                           int to_device, size_t bytes)
{
    (void)target, (void)id, (void)from, (void)from_device, (void)to, (void)to_device;
    struct draft draft;
    type &= ~TOOL_DATA_ASYNC;
    instant(&draft, type == TOOL_DATA_ALLOCATE      ? "target allocate"
                    : type == TOOL_DATA_TO_DEVICE   ? "target copy to device"
                    : type == TOOL_DATA_FROM_DEVICE ? "target copy from device"
                    : type == TOOL_DATA_DELETE      ? "target delete"
                                                    : "target data");
    draft_bytes(&draft, bytes);
    region_write_event(&draft);
}

static void on_target_submit(uint64_t target, uint64_t id, unsigned teams_asked)
{
    (void)target, (void)id;
    struct draft draft;
    DRAFT_INTEGER(instant(&draft, "target submit"), "teams", teams_asked);
    region_write_event(&draft);
}

/* A callback may leave out the last of the arguments that it is given. */
static int initialize(tool_lookup *lookup, int initial_device, union tool_data *data)
{
#define ROW(event, function)                                                                                   \
    {                                                                                                          \
        event, (tool_function *)(function)                                                                     \
    }
    const struct {
        enum tool_callback event;
        tool_function *function;
    } callbacks[] = {ROW(ON_THREAD_BEGIN, on_thread_begin),
                     ROW(ON_PARALLEL_BEGIN, on_parallel_begin),
                     ROW(ON_PARALLEL_END, on_parallel_end),
                     ROW(ON_IMPLICIT_TASK, on_implicit_task),
                     ROW(ON_WORK, on_work),
                     ROW(ON_MASKED, on_masked),
                     ROW(ON_SYNC_REGION, on_sync_region),
                     ROW(ON_TASK_CREATE, on_task_create),
                     ROW(ON_TASK_SCHEDULE, on_task_schedule),
                     ROW(ON_MUTEX_ACQUIRE, on_mutex_acquire),
                     ROW(ON_MUTEX_ACQUIRED, on_mutex_acquired),
                     ROW(ON_MUTEX_RELEASED, on_mutex_released),
                     ROW(ON_TARGET, on_target),
                     ROW(ON_TARGET_DATA, on_target_data),
                     ROW(ON_TARGET_SUBMIT, on_target_submit)};
    (void)initial_device, (void)data;
    int (*set_callback)(enum tool_callback, tool_function *) =
        (__typeof__(set_callback))lookup("ompt_set_callback");
    for (size_t i = 0; set_callback && i < sizeof callbacks / sizeof *callbacks; i++)
        set_callback(callbacks[i].event, callbacks[i].function);
    return set_callback != NULL;
}

static void finalize(union tool_data *data)
{
    (void)data;
}

EXPORTED struct tool_start *ompt_start_tool(unsigned version, const char *runtime);

struct tool_start *ompt_start_tool(unsigned version, const char *runtime)
{
    static struct tool_start start = {initialize, finalize, {0}};
    (void)version;
    if (!recorder_attach(SOURCE_OPENMP))
        return NULL;
    recorder_property("openmp", "%s", runtime ? runtime : "");
    return &start;
}
