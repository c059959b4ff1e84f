#include "import/recording/trace_so_far.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/local_socket.h"
#include "base/memory.h"

#define PATIENCE_MIN_MS 500
#define PATIENCE_BYTES_PER_MS (128 * KIB)
#define COMMAND_PATIENCE_MS 1000

struct socket_name {
    char text[80];
};

/* Only the same version would make the same trace. */
static struct socket_name name_of(int recording_fd)
{
    struct socket_name name;
    struct stat status = {0};
    fstat(recording_fd, &status);
    snprintf(name.text, sizeof name.text, "gpuline-" GPULINE_VERSION "-maker-%jx-%jx", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino);
    return name;
}

int trace_so_far_patience_ms(int recording_fd)
{
    return (int)MIN_OF(PATIENCE_MIN_MS + file_size(recording_fd) / PATIENCE_BYTES_PER_MS, INT32_MAX);
}

bool trace_so_far_ask(const char *recording_path, int fd)
{
    int recording = open(recording_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (recording < 0)
        return false;
    int maker = file_is_locked(recording) ? local_socket_connect(name_of(recording).text) : -1;
    bool is_made = maker >= 0 && local_socket_is_own_users(maker) &&
                   local_socket_hear(maker, trace_so_far_patience_ms(recording)) &&
                   local_socket_send_fd(maker, fd) && local_socket_hear(maker, -1);
    if (maker >= 0)
        close(maker);
    close(recording);
    return is_made;
}

int trace_so_far_listen(int recording_fd)
{
    return local_socket_listen(name_of(recording_fd).text);
}

/* Puts another opening in the descriptor's place, at the same offset: of `copy`, unless that is -1. */
static bool replace_file(int fd, int copy)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int own = copy < 0 ? open(path, O_RDONLY | O_CLOEXEC) : copy;
    bool ok = own >= 0 && (copy < 0 || file_copy(fd, file_size(fd), copy)) &&
              lseek(own, lseek(fd, 0, SEEK_CUR), SEEK_SET) >= 0 && dup2(own, fd) == fd;
    if (own >= 0)
        close(own);
    return ok;
}

/* After a fork, both processes have each file and its offset. */
static bool stop_sharing_files(int output_fd, int new_output)
{
    DIR *folder = opendir("/proc/self/fd");
    ARRAY(int) files = {0};
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        struct stat status;
        if (entry->d_name[0] != '.' && fd != new_output && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
            *ARRAY_PUSH(files) = fd;
    }
    bool ok = folder && closedir(folder) == 0;
    for (size_t i = 0; ok && i < files.count; i++) {
        int fd = files.items[i];
        if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY) {
            ok = replace_file(fd, -1);
            continue;
        }
        int copy = fd == output_fd ? new_output : scratch_open(&(struct error){0});
        ok = copy >= 0 && replace_file(fd, copy);
    }
    free(files.items);
    return ok;
}

/* The command says no more, so the next thing on its socket is its end, and SIGIO ends this process. */
static void end_with_command(int command)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    signal(SIGIO, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    fcntl(command, F_SETOWN, getpid());
    fcntl(command, F_SETFL, O_ASYNC);
}

/* The maker goes on once `copying` has a word. If it has gone on before, the copies may be torn. */
static _Noreturn void be_copy(const struct trace_so_far_maker *maker, int command, int copying)
{
    prctl(PR_SET_NAME, "trace-so-far");
    close(maker->listener);
    close(maker->launcher);
    int output = local_socket_say(command) ? local_socket_receive_fd(command, COMMAND_PATIENCE_MS) : -1;
    if (output < 0)
        _exit(EXIT_FAILURE);
    end_with_command(command);
    bool is_made = stop_sharing_files(maker->output_fd, output) && local_socket_say(copying) &&
                   local_socket_hear(copying, -1) &&
                   following_finish_so_far(maker->following, file_size(maker->recording_fd));
    _exit(is_made && local_socket_say(command) ? EXIT_SUCCESS : EXIT_FAILURE);
}

void trace_so_far_answer(const struct trace_so_far_maker *maker)
{
    int command = accept4(maker->listener, NULL, NULL, SOCK_CLOEXEC), copying[2];
    if (command < 0)
        return;
    if (!local_socket_is_own_users(command) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, copying) != 0) {
        close(command);
        return;
    }
    signal(SIGCHLD, SIG_IGN);
    if (fork() == 0) {
        close(copying[0]);
        be_copy(maker, command, copying[1]);
    }
    close(command);
    close(copying[1]);
    struct pollfd waits[] = {{.fd = copying[0], .events = POLLIN}, {.fd = maker->launcher, .events = POLLIN}};
    poll(waits, COUNT_OF(waits), -1);
    if (local_socket_hear(copying[0], 0))
        local_socket_say(copying[0]);
    close(copying[0]);
}
