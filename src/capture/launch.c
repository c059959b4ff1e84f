#include "capture/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/kernel.h"
#include "capture/sources.h"

#define NS_PER_MS 1000000

struct signal_state {
    sigset_t handled, mask_before;
    struct sigaction child_before, size_before, pipe_before;
};

static void take_signals(struct signal_state *state)
{
    static const int handled[] = {SIGCHLD, SIGINT,  SIGTERM, SIGHUP,
                                  SIGQUIT, SIGUSR1, SIGUSR2, POOL_WAKE_SIGNAL};
    sigemptyset(&state->handled);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaddset(&state->handled, handled[i]);
    sigprocmask(SIG_BLOCK, &state->handled, &state->mask_before);
    /* If SIGCHLD came to us ignored, the program's status would be thrown away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &state->child_before);
    /* A file size limit or a closed standard error must not cost the trace. */
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &state->size_before);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &state->pipe_before);
}

/* Returns the child's pid, or -1 with errno set. */
static pid_t spawn(char *const *argv, const environment *variables, const struct signal_state *signals)
{
    int failure_pipe[2];
    if (pipe2(failure_pipe, O_CLOEXEC) != 0)
        return -1;
    pid_t child = fork();
    int cause = errno;
    if (child == 0) {
        for (size_t i = 0; i < variables->count; i++)
            putenv(variables->items[i]);
        sigaction(SIGCHLD, &signals->child_before, NULL);
        sigaction(SIGXFSZ, &signals->size_before, NULL);
        sigaction(SIGPIPE, &signals->pipe_before, NULL);
        sigprocmask(SIG_SETMASK, &signals->mask_before, NULL);
        execvp(argv[0], argv);
        cause = errno;
        _exit(write(failure_pipe[1], &cause, sizeof cause) < 0 ? 126 : 127);
    }
    close(failure_pipe[1]);
    if (child > 0 && read(failure_pipe[0], &cause, sizeof cause) == sizeof cause) {
        waitpid(child, NULL, 0);
        child = -1;
    }
    close(failure_pipe[0]);
    errno = cause;
    return child;
}

/* Pauses or resumes capture by the clock, and returns how long it is until the next change. */
static int64_t follow_schedule(struct pool *pool, const struct launch_options *options, int64_t elapsed_ns)
{
    int64_t captured_ns = elapsed_ns - options->delay_ns;
    bool over = options->duration_ns && captured_ns >= options->duration_ns;
    pool->paused = captured_ns < 0 || over;
    return captured_ns < 0                 ? -captured_ns
           : options->duration_ns && !over ? options->duration_ns - captured_ns
                                           : INT64_MAX;
}

/* With no program, `child` is 0, and a signal or --duration ends it. */
static int supervise(struct drain *drain, struct kernel_capture *kernel, pid_t child,
                     const struct launch_options *options, const sigset_t *handled)
{
    uint64_t start_ns = clock_now_ns();
    int status = 0;
    while (!child || waitpid(child, &status, WNOHANG) == 0) {
        bool busy = drain_pass(drain);
        int64_t change_ns = follow_schedule(drain->pool, options, (int64_t)(clock_now_ns() - start_ns));
        if (kernel) {
            kernel_capture_pause(kernel, drain->pool->paused);
            kernel_capture_pass(kernel, drain->snapshot_ns);
        }
        if (!child && drain->pool->paused && change_ns == INT64_MAX)
            break;
        struct timespec timeout = {0, MIN_OF(change_ns, (busy ? DRAIN_BUSY_MS : DRAIN_IDLE_MS) * NS_PER_MS)};
        siginfo_t info;
        int signal = sigtimedwait(handled, &info, &timeout);
        if (signal == SIGUSR1 && options->choices.window_ns)
            pool_ask_for_snapshot(drain->pool);
        else if (signal <= 0 || signal == SIGCHLD || signal == POOL_WAKE_SIGNAL)
            continue;
        else if (!child)
            break;
        /* What the terminal sends has reached the program already, and what the program sends is not for it. */
        else if (info.si_code != SI_KERNEL && info.si_pid != child)
            kill(child, signal);
    }
    return status;
}

static void configure(struct drain *drain, const struct launch_options *options)
{
    drain->pool->paused = options->delay_ns > 0;
    struct buffer command = {0};
    for (char *const *word = options->argv; *word; word++)
        buffer_printf(&command, "%s%s", word == options->argv ? "" : " ", *word);
    drain_property(drain, "command", buffer_string(&command));
    buffer_free(&command);
}

static void note_outcome(struct drain *drain, const struct launch_options *options, int status,
                         int64_t elapsed_ns)
{
    if (WIFSIGNALED(status)) {
        char *message =
            xprintf("the program was ended by signal %d (%s); device work that finished in its last "
                    "100 ms may be missing, as may any that was held back behind work still running",
                    WTERMSIG(status), strsignal(WTERMSIG(status)));
        drain_note(drain, "killed", 1, message);
        free(message);
    }
    drain_note(drain, "never-captured", elapsed_ns < options->delay_ns,
               "the program ended before --delay was over");
    drain_note(drain, "never-captured",
               options->choices.trigger != CAPTURE_ALWAYS && drain->pool->triggers_fired == 0,
               "the program never opened the range that --capture-range names");
}

/* It has no name, so nothing is left behind; it is allocated now, so that no program faults on it later. */
static struct pool *create_pool(size_t size, int *fd, struct error *error)
{
    void *memory = MAP_FAILED;
    *fd = memfd_create("gpuline", MFD_CLOEXEC);
    if (*fd >= 0 && fallocate(*fd, 0, 0, (off_t)size) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (memory != MAP_FAILED)
        return memory;
    error_set(error, ERROR_OUTPUT, "cannot set up %zu MiB of shared memory: %s (--buffer sets its size)",
              size / MIB, strerror(errno));
    return NULL;
}

static void run_and_record(const struct launch_options *options, struct drain *drain,
                           const environment *variables, const struct signal_state *signals,
                           struct launch_result *result, struct error *error)
{
    /* A flight recorder's buffers must hold its whole window. */
    struct kernel_options wanted = {options->system_fd, options->extra_events,
                                    options->pool_bytes * (options->choices.window_ns ? 2 : 1),
                                    options->choices.window_ns};
    struct kernel_capture *kernel = options->system_fd < 0 ? NULL : kernel_capture_open(&wanted, error);
    if (error_is_set(error))
        return;
    if (kernel)
        kernel_capture_pause(kernel, drain->pool->paused);
    uint64_t start_ns = clock_now_ns();
    pid_t child = options->argv[0] ? spawn(options->argv, variables, signals) : 0;
    result->started = child >= 0;
    if (result->started) {
        result->wait_status = supervise(drain, kernel, child, options, &signals->handled);
        note_outcome(drain, options, result->wait_status, (int64_t)(clock_now_ns() - start_ns));
        drain_finish(drain);
    } else {
        result->wait_status = W_EXITCODE(errno == ENOENT ? 127 : 126, 0);
        error_set(error, ERROR_USAGE, "cannot run %s: %s", options->argv[0], strerror(errno));
    }
    int kernel_failure = kernel ? kernel_capture_close(kernel, drain->snapshot_ns) : 0;
    result->write_failure = drain->write_failure ? drain->write_failure : kernel_failure;
}

bool launch_and_record(const struct launch_options *options, int recording_fd, struct launch_result *result,
                       struct error *error)
{
    *result = (struct launch_result){0};
    struct drain drain = {0};
    environment variables = {0};
    struct signal_state signals;
    take_signals(&signals);
    int pool_fd;
    size_t chunk_count = options->pool_bytes / CHUNK_BYTES;
    struct pool *pool = create_pool(pool_size(chunk_count), &pool_fd, error);
    if (pool && !drain_open(&drain, pool, chunk_count, &options->choices, recording_fd))
        error_set(error, ERROR_OUTPUT, "cannot write the recording: %s", strerror(errno));
    /* Not an inherited descriptor: programs close those, and would see it. */
    *ARRAY_PUSH(variables) = xprintf(POOL_VARIABLE "=/proc/%d/fd/%d", (int)getpid(), pool_fd);
    if (drain.pool && !error_is_set(error) &&
        (!options->argv[0] || sources_prepare(options, &drain, &variables, error))) {
        configure(&drain, options);
        run_and_record(options, &drain, &variables, &signals, result, error);
    }
    for (size_t i = 0; i < variables.count; i++)
        free(variables.items[i]);
    free(variables.items);
    drain_close(&drain);
    if (pool)
        munmap(pool, pool_size(chunk_count));
    if (pool_fd >= 0)
        close(pool_fd);
    return result->started;
}
