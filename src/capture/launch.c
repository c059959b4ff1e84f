/* One thread drains the pool and the kernel's buffers. The main thread looks after the program, so that neither
 * a slow disk delays a signal nor a signal the drain. */
#include "capture/launch.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/credentials.h"
#include "capture/control.h"
#include "capture/counters.h"
#include "capture/kernel.h"
#include "capture/program.h"
#include "capture/shared_pool.h"
#include "model/span.h"
#include "query/allocations.h"

#define FOLLOW_EVERY_NS (20 * NS_PER_MS)
#define SETTLED_AFTER_NS (2 * NS_PER_SECOND)
#define FOLLOW_SETTLED_EVERY_NS (250 * NS_PER_MS)
/* Helpers such as Python's resource tracker end just after the program does. */
#define GRACE_NS (200 * NS_PER_MS)

struct launch {
    const struct launch_options *options;
    struct program program;
    struct descendants descendants;
    struct shared_pool pool;
    struct drain drain;
    struct kernel_capture *kernel; /* NULL without --system */
    struct counters_helper counters;
    pthread_t drain_thread;
    _Atomic bool stops_draining;
    /* These two are the drain thread's while it runs. */
    struct schedule schedule;
    struct control control;
};

static void sleep_until_woken(struct pool *pool, long ms)
{
    struct timespec deadline;
#if __GLIBC_PREREQ(2, 30)
    clock_gettime(CLOCK_MONOTONIC, &deadline);
#else
    clock_gettime(CLOCK_REALTIME, &deadline);
#endif
    long ns = deadline.tv_nsec + ms * NS_PER_MS;
    deadline = (struct timespec){.tv_sec = deadline.tv_sec + ns / 1000000000, .tv_nsec = ns % 1000000000};
#if __GLIBC_PREREQ(2, 30)
    sem_clockwait(&pool->wake, CLOCK_MONOTONIC, &deadline);
#else
    sem_timedwait(&pool->wake, &deadline);
#endif
    /* One pass answers all who have asked. */
    for (int i = 0; i < CHUNKS_FOR_WRITERS && sem_trywait(&pool->wake) == 0; i++)
        continue;
}

static void follow_schedule(struct launch *launch)
{
    bool was_asked = control_take_order(&launch->control, &launch->schedule, launch->options->duration_ns);
    bool is_on = schedule_is_on(launch->schedule, (int64_t)clock_now_ns());
    drain_set_capture(&launch->drain, is_on);
    if (launch->kernel)
        kernel_capture_pause(launch->kernel, !is_on);
    control_answer(&launch->control, is_on, was_asked);
}

static void *keep_draining(void *context)
{
    struct launch *launch = context;
    struct drain *drain = &launch->drain;
    while (!launch->stops_draining) {
        follow_schedule(launch);
        long most_ms = drain_pass(drain) ? DRAIN_BUSY_MS : DRAIN_IDLE_MS;
        if (launch->kernel)
            kernel_capture_pass(launch->kernel, drain->snapshot_ns);
        sleep_until_woken(drain->pool, schedule_sleep_ms(launch->schedule, (int64_t)clock_now_ns(), most_ms));
    }
    return NULL;
}

static bool would_end_a_process(int number)
{
    static const int harmless[] = {SIGCONT, SIGURG, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (number == harmless[i])
            return false;
    /* Under nohup a hang-up is ignored. A script's background job ignores SIGINT too, but is sent it on
     * purpose. */
    struct sigaction hangup;
    return number != SIGHUP || sigaction(SIGHUP, NULL, &hangup) != 0 || hangup.sa_handler != SIG_IGN;
}

/* Each look takes a core from a program that uses them all. Signals end the wait, but nothing tells when the
 * shell gives us the terminal that a program in a group of its own needs. */
static int64_t wait_between_looks_ns(const struct launch *launch)
{
    bool is_settled = launch->program.pid && !launch->program.own_group &&
                      clock_now_ns() - launch->descendants.opened_ns > SETTLED_AFTER_NS;
    return is_settled ? FOLLOW_SETTLED_EVERY_NS : FOLLOW_EVERY_NS;
}

/* Waits a moment, and deals with what came. True if a signal came that would end a process. */
static bool attend(struct launch *launch)
{
    struct pollfd sources[] = {{.fd = launch->program.signal_fd, .events = POLLIN},
                               {.fd = launch->pool.socket, .events = POLLIN}};
    ppoll(sources, COUNT_OF(sources), &(struct timespec){.tv_nsec = wait_between_looks_ns(launch)}, NULL);
    bool is_told_to_end = false;
    for (struct signalfd_siginfo signal; program_next_signal(&launch->program, &signal);) {
        bool asks_for_snapshot = signal.ssi_signo == SIGUSR1 && launch->options->choices.window_ns;
        if (asks_for_snapshot) {
            pool_ask_for_snapshot(launch->drain.pool);
            sem_post(&launch->drain.pool->wake);
        }
        is_told_to_end |= !asks_for_snapshot && would_end_a_process((int)signal.ssi_signo);
        program_relay(&launch->program, &signal, asks_for_snapshot);
    }
    if (sources[1].revents)
        shared_pool_answer(&launch->pool, &launch->descendants);
    program_follow(&launch->program);
    descendants_look(&launch->descendants);
    return is_told_to_end;
}

static void attend_to_program(struct launch *launch)
{
    bool was_told_to_end = false;
    while (launch->program.pid)
        was_told_to_end |= attend(launch);
    program_dismiss_helpers(&launch->program);
    /* A flight recorder's last window ends with the program, not with our wait. */
    pool_ask_for_snapshot(launch->drain.pool);
    uint64_t deadline_ns = clock_now_ns() + GRACE_NS;
    while (descendants_remain(&launch->descendants) &&
           ((launch->options->waits_for_children && !was_told_to_end) || clock_now_ns() < deadline_ns))
        was_told_to_end |= attend(launch);
}

/* With no program, a signal ends the recording, or the end of a schedule that nobody can change. */
static void attend_to_system(struct launch *launch)
{
    while (!attend(launch) &&
           (launch->options->control_path || (int64_t)clock_now_ns() < launch->schedule.to_ns))
        continue;
}

static void note_command(struct drain *drain, char *const *argv)
{
    struct buffer command = {0};
    for (char *const *word = argv; *word; word++)
        buffer_printf(&command, "%s%s", word == argv ? "" : " ", *word);
    uint64_t masked = credentials_mask(command.data, command.size);
    drain_property(drain, "command", buffer_string(&command));
    if (masked)
        drain_note(
            drain, "credentials-masked", masked,
            "a word of the command looks like a password or an access token, and was masked in the trace");
    buffer_free(&command);
}

static void note_outcome(struct launch *launch)
{
    const struct launch_options *options = launch->options;
    struct drain *drain = &launch->drain;
    int status = launch->program.wait_status;
    if (WIFSIGNALED(status)) {
        char *message =
            xprintf("the program was ended by signal %d (%s), so device work that finished in about its "
                    "last 100 ms may be missing; with CUDA, so may finished work that shared a buffer "
                    "with work still running",
                    WTERMSIG(status), strsignal(WTERMSIG(status)));
        drain_note(drain, "killed", 1, message);
        free(message);
    }
    drain_note(drain, "never-captured", !drain->has_captured,
               options->control_path ? "the program ended before gpuline start was run"
                                     : "the program ended before --delay was over");
    /* Those ranks say for themselves what they did not record. */
    bool has_other_hosts = access(options->remote_folder, F_OK) == 0;
    if (has_other_hosts || !options->argv[0])
        drain_property(drain, PROPERTY_WORK_ELSEWHERE, "true");
    drain_note(drain, "never-captured",
               options->choices.trigger != CAPTURE_ALWAYS && drain->pool->triggers_fired == 0 &&
                   !has_other_hosts,
               "the program never opened the range that --capture-range names");
    descendants_note(&launch->descendants, drain);
}

static void run_program(struct launch *launch, const environment *variables, struct launch_result *result,
                        struct error *error)
{
    const struct launch_options *options = launch->options;
    char *const *argv = options->argv;
    if (!options->control_path)
        launch->schedule = schedule_from((int64_t)clock_now_ns() + options->delay_ns, options->duration_ns);
    follow_schedule(launch);
    int failure = pthread_create(&launch->drain_thread, NULL, keep_draining, launch);
    if (failure) {
        error_set(error, ERROR_OUTPUT, "cannot start a thread: %s", strerror(failure));
        return;
    }
    result->started = !argv[0] || program_start(&launch->program, argv, variables);
    if (result->started) {
        (argv[0] ? attend_to_program : attend_to_system)(launch);
        result->wait_status = launch->program.wait_status;
    } else {
        result->wait_status = W_EXITCODE(errno == ENOENT ? 127 : 126, 0);
        error_set(error, ERROR_USAGE, "cannot run %s: %s", argv[0], strerror(errno));
    }
    bool had_counters_to_end = counters_stop(&launch->counters);
    launch->stops_draining = true;
    sem_post(&launch->drain.pool->wake);
    pthread_join(launch->drain_thread, NULL);
    if (result->started) {
        drain_note(
            &launch->drain, "gpu-counters-lost", !had_counters_to_end,
            "the GPUs' counters stop early: the process that read them ended, perhaps in a driver's library");
        note_outcome(launch);
        drain_finish(&launch->drain);
    }
}

static void run_and_record(struct launch *launch, const environment *variables, struct launch_result *result,
                           struct error *error)
{
    const struct launch_options *options = launch->options;
    note_command(&launch->drain, options->argv);
    if (options->delay_ns > 0) {
        char *delay = xprintf("%lld", (long long)options->delay_ns);
        drain_property(&launch->drain, PROPERTY_DELAY, delay);
        free(delay);
    }
    /* A flight recorder's buffers must hold its whole window. */
    struct kernel_options wanted = {.log_fd = options->system_fd,
                                    .extra_events = options->extra_events,
                                    .buffer_bytes = options->pool_bytes * (options->choices.window_ns ? 2 : 1),
                                    .window_ns = options->choices.window_ns};
    launch->kernel = options->system_fd < 0 ? NULL : kernel_capture_open(&wanted, error);
    if (error_is_set(error))
        return;
    run_program(launch, variables, result, error);
    int kernel_failure = launch->kernel ? kernel_capture_close(launch->kernel, launch->drain.snapshot_ns) : 0;
    result->write_failure = launch->drain.write_failure ? launch->drain.write_failure : kernel_failure;
}

static bool open_drain(struct launch *launch, int recording_fd, struct error *error)
{
    struct drain_setup setup = {.view = &launch->pool.view,
                                .waiting_limit = (uint32_t)(launch->options->pool_bytes / CHUNK_BYTES),
                                .choices = &launch->options->choices,
                                .file_fd = recording_fd,
                                .pool_fd = launch->pool.fd};
    return drain_open(&launch->drain, &setup) ||
           error_set(error, ERROR_OUTPUT, "cannot write the recording: %s", strerror(errno));
}

/* All that must be there before the program's time begins to count. */
static bool open_control_and_counters(struct launch *launch, struct error *error)
{
    const struct launch_options *options = launch->options;
    if (options->control_path && !control_create(&launch->control, options->control_path, error))
        return false;
    drain_set_capture(&launch->drain, !options->control_path && !options->delay_ns);
    if (options->has_gpu_counters)
        counters_start(&launch->counters, launch->pool.variable, &launch->descendants, &launch->drain);
    return true;
}

bool launch_and_record(const struct launch_options *options, int recording_fd, struct launch_result *result,
                       struct error *error)
{
    *result = (struct launch_result){0};
    struct launch launch = {.options = options, .pool = {.fd = -1, .socket = -1}};
    environment variables = {0};
    descendants_open(&launch.descendants, &variables, options->choices.sources);
    if (program_prepare(&launch.program, error) &&
        shared_pool_open(&launch.pool, options->pool_bytes, launch.descendants.own_pid, error) &&
        open_drain(&launch, recording_fd, error) && open_control_and_counters(&launch, error) &&
        (!options->argv[0] || sources_prepare(options, &launch.drain, &variables, error))) {
        *ARRAY_PUSH(variables) = xstrdup(launch.pool.variable);
        run_and_record(&launch, &variables, result, error);
    }
    for (size_t i = 0; i < variables.count; i++)
        free(variables.items[i]);
    free(variables.items);
    counters_stop(&launch.counters);
    control_close(&launch.control);
    drain_close(&launch.drain);
    shared_pool_close(&launch.pool);
    descendants_close(&launch.descendants);
    program_close(&launch.program);
    return result->started;
}
