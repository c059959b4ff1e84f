#include "capture/trace_maker.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/local_socket.h"
#include "base/memory.h"
#include "base/worker.h"
#include "capture/helper_process.h"
#include "import/recording/trace_so_far.h"

/* Less is imported in no time. */
#define RECORDING_MIN_BYTES (2 * MIB)
#define STEP_BYTES (256 * KIB)
#define REST_MS 100
/* The trace is synced before it gets its name, which should find little left to write. */
#define UNSYNCED_MAX_BYTES (16 * MIB)

enum {
    SOCKET_FD = STDIN_FILENO,
    OUTPUT_FD = STDOUT_FILENO,
};

struct work {
    struct following *following;
    uint64_t synced_bytes;
    enum following_state state;
};

static void take_idle_step(void *context)
{
    struct work *work = context;
    /* If no thread could be started, this is the first one, which must keep its priority. */
    if (getpid() == syscall(SYS_gettid) || sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) != 0) {
        work->state = FOLLOWING_FAILED;
        return;
    }
    work->state = following_step(work->following, STEP_BYTES);
    if (file_size(OUTPUT_FD) > work->synced_bytes + UNSYNCED_MAX_BYTES) {
        work->synced_bytes = file_size(OUTPUT_FD);
        sync_file_range(OUTPUT_FD, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
}

static bool make_trace(const struct trace_maker_setup *setup, int recording_fd)
{
    while (file_size(recording_fd) < RECORDING_MIN_BYTES)
        if (local_socket_has_word(SOCKET_FD, REST_MS) && file_size(recording_fd) < RECORDING_MIN_BYTES)
            return false;
    struct work work = {.following =
                            following_new(recording_fd, setup->recording_path, OUTPUT_FD, setup->memory_bytes)};
    struct trace_so_far_maker answering = {.following = work.following,
                                           .recording_fd = recording_fd,
                                           .output_fd = OUTPUT_FD,
                                           .listener = trace_so_far_listen(recording_fd),
                                           .launcher = SOCKET_FD};
    struct worker idle = {0};
    uint64_t seen_size = 0;
    while (work.state != FOLLOWING_FAILED) {
        trace_so_far_answer(&answering);
        if (local_socket_has_word(SOCKET_FD, 0))
            break;
        /* A step can starve, and no command is answered meanwhile. */
        uint64_t size = file_size(recording_fd);
        if (work.state == FOLLOWING_BEHIND || size != seen_size) {
            worker_start(&idle, take_idle_step, &work);
            worker_wait(&idle);
        }
        seen_size = size;
        struct pollfd callers[] = {{.fd = SOCKET_FD, .events = POLLIN},
                                   {.fd = answering.listener, .events = POLLIN}};
        if (work.state == FOLLOWING_CAUGHT_UP)
            poll(callers, COUNT_OF(callers), REST_MS);
    }
    close(answering.listener);
    if (work.state == FOLLOWING_FAILED || !local_socket_hear(SOCKET_FD, 0) || !local_socket_say(SOCKET_FD))
        return false;
    setup->on_finishing();
    bool is_made = following_finish(work.following);
    setup->on_finished();
    return is_made && local_socket_say(SOCKET_FD);
}

static void leave_quietly(void)
{
    _exit(EXIT_FAILURE);
}

/* The launcher's own opening of the recording has the lock that says that the run goes on. */
static int open_recording_anew(const struct trace_maker_setup *setup, const struct stat *wanted)
{
    struct stat found;
    int fd = open(setup->recording_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &found) != 0 || found.st_dev != wanted->st_dev || found.st_ino != wanted->st_ino)
        leave_quietly();
    return fd;
}

static _Noreturn void be_maker(const struct trace_maker_setup *setup, int socket, pid_t launcher)
{
    struct stat recording;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != launcher ||
        fstat(setup->recording_fd, &recording) != 0)
        leave_quietly();
    prctl(PR_SET_NAME, "trace-maker");
    memory_set_exhausted_handler(leave_quietly);
    dup2(socket, SOCKET_FD);
    dup2(setup->output_fd, OUTPUT_FD);
    /* It would keep a pipe open. A terminal is for the progress bar. */
    if (!isatty(STDERR_FILENO))
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    helper_process_close_from(STDERR_FILENO + 1);
    /* If memory runs out, this is the process to lose. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    file_write_all(score, "1000", strlen("1000"));
    close(score);
    if (make_trace(setup, open_recording_anew(setup, &recording)))
        _exit(EXIT_SUCCESS);
    /* The recording may need the room. */
    if (file_size(OUTPUT_FD))
        file_empty(OUTPUT_FD);
    _exit(EXIT_FAILURE);
}

void trace_maker_start(struct trace_maker *maker, const struct trace_maker_setup *setup)
{
    int sockets[2];
    *maker = (struct trace_maker){0};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return;
    /* The signals that go to the program's group are not for it. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t launcher = getpid(), pid = fork();
    if (pid == 0)
        be_maker(setup, sockets[1], launcher);
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(sockets[1]);
    if (pid > 0)
        *maker = (struct trace_maker){.pid = pid,
                                      .socket = sockets[0],
                                      .recording_fd = setup->recording_fd,
                                      .output_fd = setup->output_fd};
    else
        close(sockets[0]);
}

enum making trace_maker_finish(struct trace_maker *maker, bool is_wanted)
{
    if (!maker->pid)
        return MAKING_NOT_BEGUN;
    uint64_t size = file_size(maker->recording_fd);
    int patience_ms = trace_so_far_patience_ms(maker->recording_fd);
    bool has_begun = size >= RECORDING_MIN_BYTES || file_size(maker->output_fd);
    bool took_over = is_wanted && has_begun && local_socket_say(maker->socket) &&
                     local_socket_hear(maker->socket, patience_ms);
    bool is_made = took_over && local_socket_hear(maker->socket, -1);
    /* It may have ended long ago, and its pid be another's. A starved one is slow even to die. */
    if (waitpid(maker->pid, NULL, WNOHANG) == 0 && kill(maker->pid, SIGKILL) == 0 && (took_over || !has_begun))
        waitpid(maker->pid, NULL, 0);
    close(maker->socket);
    *maker = (struct trace_maker){0};
    return is_made ? MAKING_DONE : has_begun ? MAKING_GIVEN_UP : MAKING_NOT_BEGUN;
}
