#include "capture/descendants.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/decimal.h"
#include "capture/reach.h"

#define LOOK_EVERY_NS 20000000
#define REST_PER_LOOK 200
/* A long run is looked at less often: after a tenth of its age, up to the longer of these two. */
#define LONG_REST_NS 1000000000
#define LONG_REST_PER_LOOK 1000
#define NAMES_SHOWN 5

struct unreached {
    uint32_t pid;
    char name[16];
    const char *cause; /* NULL if it was reached after all */
    bool is_certain;
};

static bool list_has(const pid_list *list, uint32_t pid)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == pid)
            return true;
    return false;
}

/* Each thread has children of its own. */
static void add_children(uint32_t pid, const pid_list *left_out, pid_list *list)
{
    char path[PATH_MAX];
    struct buffer text = {0};
    snprintf(path, sizeof path, "/proc/%u/task", pid);
    DIR *threads = opendir(path);
    for (struct dirent *thread; threads && (thread = readdir(threads));) {
        snprintf(path, sizeof path, "task/%s/children", thread->d_name);
        if (thread->d_name[0] == '.' || !proc_read(pid, path, &text))
            continue;
        for (struct slice rest = buffer_slice(&text); rest.size;) {
            int32_t child = leading_number(slice_split(&rest, ' '));
            if (child > 0 && !list_has(left_out, (uint32_t)child))
                *ARRAY_PUSH(*list) = (uint32_t)child;
        }
    }
    if (threads)
        closedir(threads);
    buffer_free(&text);
}

static pid_list list_all(const struct descendants *descendants)
{
    pid_list all = {0};
    add_children(descendants->own_pid, &descendants->earlier, &all);
    for (size_t i = 0; i < all.count; i++)
        add_children(all.items[i], &descendants->earlier, &all);
    return all;
}

void descendants_open(struct descendants *descendants, const environment *variables, uint32_t sources)
{
    struct process_status self;
    *descendants =
        (struct descendants){.own_pid = system_process_status(0, &self) ? self.pid : (uint32_t)getpid(),
                             .variables = variables,
                             .sources = sources,
                             .opened_ns = clock_now_ns()};
    descendants_leave_out_present(descendants);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void descendants_leave_out_present(struct descendants *descendants)
{
    descendants->earlier.count = 0;
    add_children(descendants->own_pid, &(pid_list){0}, &descendants->earlier);
}

void descendants_close(struct descendants *descendants)
{
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    free(descendants->earlier.items);
    free(descendants->served.items);
    free(descendants->unreached.items);
}

bool descendants_admit(struct descendants *descendants, pid_t pid)
{
    /* With another namespace's /proc, the socket's pid would name a stranger there. */
    if (descendants->own_pid != (uint32_t)getpid())
        return false;
    struct process_status status = {.parent = (uint32_t)pid};
    while (status.parent && !list_has(&descendants->earlier, status.parent) &&
           system_process_status(status.parent, &status)) {
        if (status.parent == descendants->own_pid) {
            if (!list_has(&descendants->served, (uint32_t)pid))
                *ARRAY_PUSH(descendants->served) = (uint32_t)pid;
            return true;
        }
    }
    return false;
}

/* The latest look decides. A process is seen twice before it is named, unless there is no doubt, since it may
 * be just about to load the recorder or to map the pool. */
static void look_at(struct descendants *descendants, uint32_t pid)
{
    struct reach reach = reach_of(pid, descendants->variables, descendants->sources);
    if (reach.is_hidden && list_has(&descendants->served, pid))
        reach = (struct reach){.has_pool = true};
    struct unreached *known = NULL;
    for (size_t i = 0; i < descendants->unreached.count && !known; i++)
        known = descendants->unreached.items[i].pid == pid ? &descendants->unreached.items[i] : NULL;
    struct process_status status;
    if (reach.obstacle && system_process_status(pid, &status) && !status.has_ended) {
        bool is_certain = reach.is_certain || (known && known->cause == reach.obstacle);
        known = known ? known : ARRAY_PUSH(descendants->unreached);
        *known = (struct unreached){.pid = pid, .cause = reach.obstacle, .is_certain = is_certain};
        memcpy(known->name, status.name, sizeof known->name);
    } else if (known && reach.has_pool && !reach.obstacle) {
        known->cause = NULL;
    }
}

static uint64_t own_processor_time_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

void descendants_look(struct descendants *descendants)
{
    if (clock_now_ns() < descendants->next_look_ns)
        return;
    uint64_t before_ns = own_processor_time_ns();
    pid_list all = list_all(descendants);
    for (size_t i = 0; i < all.count; i++)
        look_at(descendants, all.items[i]);
    free(all.items);
    uint64_t cost_ns = own_processor_time_ns() - before_ns;
    uint64_t now_ns = clock_now_ns(), long_rest_ns = MAX_OF(cost_ns * LONG_REST_PER_LOOK, LONG_REST_NS);
    uint64_t by_age_ns = MIN_OF((now_ns - descendants->opened_ns) / 10, long_rest_ns);
    descendants->next_look_ns = now_ns + MAX_OF(MAX_OF(cost_ns * REST_PER_LOOK, by_age_ns), LOOK_EVERY_NS);
}

bool descendants_remain(const struct descendants *descendants)
{
    pid_list children = {0};
    add_children(descendants->own_pid, &descendants->earlier, &children);
    free(children.items);
    return children.count > 0;
}

static void put_name(struct buffer *names, uint64_t number, const char *name, uint32_t pid, const char *cause)
{
    if (number < NAMES_SHOWN)
        buffer_printf(names, "%s%s (pid %u)%s%s", number ? ", " : "", name, pid, cause ? " " : "",
                      cause ? cause : "");
    else if (number == NAMES_SHOWN)
        buffer_put_string(names, " and more");
}

static void note_unreached(const struct descendants *descendants, struct drain *drain)
{
    struct buffer message = {0};
    uint64_t count = 0;
    buffer_put_string(&message, "not all was recorded: ");
    for (size_t i = 0; i < descendants->unreached.count; i++) {
        const struct unreached *process = &descendants->unreached.items[i];
        if (process->cause && process->is_certain)
            put_name(&message, count++, process->name, process->pid, process->cause);
    }
    const char *unmapped = drain->pool->unmapped_by;
    if (unmapped[0])
        buffer_printf(&message, "%s%.*s had no memory for the buffer (see ulimit -v)", count++ ? "; " : "",
                      (int)sizeof drain->pool->unmapped_by, unmapped);
    drain_note(drain, "not-reached", count, buffer_string(&message));
    buffer_free(&message);
}

static void note_still_running(const struct descendants *descendants, struct drain *drain)
{
    struct buffer names = {0};
    uint64_t count = 0;
    pid_list all = list_all(descendants);
    for (size_t i = 0; i < all.count; i++) {
        struct process_status status;
        if (system_process_status(all.items[i], &status) && (!status.has_ended || status.thread_count > 1))
            put_name(&names, count++, status.name, all.items[i], NULL);
    }
    /* One that a server started for the program is no descendant of ours. */
    uint64_t writers = drain_count_writers(drain);
    char *message = xprintf("later work is missing, as the recording ended before %s did%s",
                            count ? buffer_string(&names) : "a process that records",
                            count ? "; --wait-for-children waits for that" : "");
    drain_note(drain, "still-running", count ? count : writers, message);
    free(message);
    free(all.items);
    buffer_free(&names);
}

void descendants_note(const struct descendants *descendants, struct drain *drain)
{
    note_unreached(descendants, drain);
    note_still_running(descendants, drain);
}
