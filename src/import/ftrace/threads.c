/* Threads and their rows. Names and processes are given out last, since the trace may reveal them late. */
#include <stdio.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "import/ftrace/interpreting.h"

struct thread *thread_of(struct ftrace *ftrace, int32_t pid)
{
    struct thread **recent = &ftrace->recent[(uint32_t)pid % COUNT_OF(ftrace->recent)];
    if (*recent && (*recent)->pid == pid)
        return *recent;
    uint32_t *place = dictionary_at(&ftrace->thread_places, KEY_OF(pid));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)ftrace->threads.count;
        struct thread *thread = xmalloc(sizeof *thread);
        *ARRAY_PUSH(ftrace->threads) = thread; /* NOLINT(bugprone-sizeof-expression): its items are pointers */
        *thread = (struct thread){.pid = pid,
                                  .tgid = NO_TASK,
                                  .spans = NO_INDEX,
                                  .running = NO_INDEX,
                                  .events = NO_INDEX,
                                  .async = NO_INDEX,
                                  .recorded_process = NO_INDEX,
                                  .ready_ns = NO_TIME,
                                  .new_context = NO_NUMBER};
        thread_set_name(thread, slice_of(pid ? "" : "<idle>"), pid == 0);
    }
    return *recent = ftrace->threads.items[*place];
}

void thread_set_name(struct thread *thread, struct slice name, bool settles)
{
    name.size = MIN_OF(name.size, COMM_BYTES - 1);
    if (name.size == 0 || (thread->name_is_settled && (!settles || thread->pid == 0)))
        return;
    thread->name_is_settled = settles;
    if (slice_is(name, thread->name))
        return;
    memcpy(thread->name, name.data, name.size);
    thread->name[name.size] = '\0';
    thread->label = 0;
}

void ftrace_describe_thread(struct ftrace *ftrace, int32_t pid, struct slice name, int32_t tgid)
{
    struct thread *thread = thread_of(ftrace, pid);
    /* The kernel and systrace put <...> and <PID> where the name was forgotten. */
    if (!slice_starts_with(name, "<") || !slice_ends_with(name, ">"))
        thread_set_name(thread, name, true);
    if (tgid > 0)
        thread->tgid = tgid;
}

uint32_t thread_label(struct ftrace *ftrace, struct thread *thread)
{
    if (!thread->label) {
        char label[COMM_BYTES + 16];
        snprintf(label, sizeof label, "%s-%d", thread->name[0] ? thread->name : "<...>", thread->pid);
        thread->label = sink_intern(ftrace->sink, slice_of(label));
    }
    return thread->label;
}

uint32_t thread_track(struct ftrace *ftrace, struct thread *thread, enum track_type type)
{
    uint32_t *track = type == TRACK_EVENTS    ? &thread->events
                      : type == TRACK_RUNNING ? &thread->running
                      : type == TRACK_ASYNC   ? &thread->async
                                              : &thread->spans;
    if (*track == NO_INDEX) {
        char tid[16];
        snprintf(tid, sizeof tid, "%d", thread->pid);
        *track = sink_add_track(ftrace->sink, ftrace->clock, type, ftrace->system, NO_INDEX, slice_of(tid),
                                NO_SLICE);
    }
    return *track;
}

/* After an exec, a recording has two processes with one pid; the later one wins. */
void ftrace_adopt_threads(struct ftrace *ftrace)
{
    const char *domain = sink_clock(ftrace->sink, ftrace->clock)->domain;
    const struct catalog *catalog = sink_catalog(ftrace->sink);
    for (uint32_t i = 0; domain && i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[i];
        const struct sink_clock *clock = sink_clock_of_track(ftrace->sink, i);
        int32_t pid = leading_number(slice_of(track->tid));
        if (track->type != TRACK_THREAD || pid <= 0 || !clock->domain || strcmp(clock->domain, domain) != 0 ||
            clock->fit.offset_ns)
            continue;
        struct thread *thread = thread_of(ftrace, pid);
        thread->spans = i;
        thread->tgid = leading_number(slice_of(catalog->processes.items[track->process].pid));
        thread->recorded_process = thread_of(ftrace, thread->tgid)->recorded_process = track->process;
    }
}

static uint32_t process_of(struct ftrace *ftrace, struct thread *thread, struct dictionary *processes)
{
    struct thread *leader = thread->tgid == NO_TASK ? thread : thread_of(ftrace, thread->tgid);
    if (leader->recorded_process != NO_INDEX)
        return leader->recorded_process;
    uint32_t *process = dictionary_at(processes, KEY_OF(leader->pid));
    if (*process == DICTIONARY_ABSENT) {
        struct catalog *catalog = sink_catalog(ftrace->sink);
        char pid[16];
        snprintf(pid, sizeof pid, "%d", leader->pid);
        *process = catalog_add_process(catalog, import_source(ftrace->import), slice_of(pid),
                                       slice_of(leader->name[0] ? leader->name : thread->name));
        string_replace(&catalog->processes.items[*process].host,
                       xstrdup(catalog->processes.items[ftrace->system].host));
    }
    return *process;
}

void threads_finish(struct ftrace *ftrace)
{
    static const char *const suffixes[] = {"", " on CPU", " events", " async"};
    struct dictionary processes = {0};
    for (size_t i = 0; i < ftrace->threads.count; i++) {
        struct thread *thread = ftrace->threads.items[i];
        const uint32_t tracks[] = {thread->spans, thread->running, thread->events, thread->async};
        for (size_t k = 0; k < COUNT_OF(tracks); k++) {
            struct track *track =
                tracks[k] == NO_INDEX ? NULL : &sink_catalog(ftrace->sink)->tracks.items[tracks[k]];
            if (!track || track->process != ftrace->system)
                continue;
            track->process = process_of(ftrace, thread, &processes);
            string_replace(&track->name, xprintf("%s-%d%s", thread->name[0] ? thread->name : "<...>",
                                                 thread->pid, suffixes[k]));
        }
    }
    for (size_t i = 0; i < ftrace->threads.count; i++)
        free(ftrace->threads.items[i]);
    free(ftrace->threads.items);
    dictionary_free(&ftrace->thread_places);
    dictionary_free(&processes);
}
