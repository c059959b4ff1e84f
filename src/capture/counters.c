#include "capture/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/helper_process.h"
#include "capture/libraries.h"
#include "core/counters_helper.h"

#define ANSWER_LIMIT_MS (COUNTERS_FIRST_LIMIT_MS + 10000)
#define EXIT_LIMIT_MS 1000
#define NO_GPU_MESSAGE "there is no GPU of NVML, amdgpu, i915 or xe that you may use"
#define NO_GPU_FIX "load the GPU's driver, or give the container the GPU and /sys"

/* It is in a session of its own, so that no signal for the program's job reaches it. */
static _Noreturn void become_helper(char *path, char **variables)
{
    setsid();
    dup2(STDIN_FILENO, STDOUT_FILENO);
    open("/dev/null", O_WRONLY);
    execve(path, (char *[]){path, NULL}, variables);
    _exit(EXIT_FAILURE);
}

static bool spawn(struct counters_helper *helper, uint32_t launcher, const char *pool_variable,
                  struct error *error)
{
    int ends[2];
    char *path = library_of_ours(COUNTERS_HELPER, error);
    if (path && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        /* The first of a name counts. */
        ARRAY(char *) variables = {0};
        *ARRAY_PUSH(variables) = xprintf(COUNTERS_VARIABLE "=%u", launcher);
        if (pool_variable)
            *ARRAY_PUSH(variables) = (char *)pool_variable;
        for (char **each = environ; *each; each++)
            if (!slice_starts_with(slice_of(*each), STACKS_VARIABLE "="))
                *ARRAY_PUSH(variables) = *each;
        *ARRAY_PUSH(variables) = NULL;
        pid_t pid = helper_process_fork("gpu-counters", program_invocation_name, ends[1]);
        if (pid == 0)
            become_helper(path, variables.items);
        int cause = errno;
        close(ends[1]);
        if (pid > 0)
            *helper = (struct counters_helper){.pid = pid, .connection = ends[0]};
        else
            close(ends[0]);
        free(variables.items[0]);
        free(variables.items);
        errno = cause;
    }
    if (path && !helper->pid)
        error_set(error, ERROR_INPUT, "cannot start %s: %s", path, strerror(errno));
    free(path);
    return helper->pid != 0;
}

/* How many bytes came: 0 if the helper has ended, and -1 if it said nothing in time. */
static ssize_t receive(const struct counters_helper *helper, int limit_ms, struct buffer *text)
{
    char bytes[1024];
    if (poll(&(struct pollfd){.fd = helper->connection, .events = POLLIN}, 1, limit_ms) != 1)
        return -1;
    ssize_t size = read(helper->connection, bytes, sizeof bytes);
    if (size > 0 && text)
        buffer_append(text, bytes, (size_t)size);
    return MAX_OF(size, 0);
}

static bool is_whole(const struct buffer *lines)
{
    return slice_is(buffer_slice(lines), "\n") || slice_ends_with(buffer_slice(lines), "\n\n");
}

/* A failure to start is a line like any other problem. A helper with nothing to read is stopped. */
static struct buffer start_and_hear(struct counters_helper *helper, uint32_t launcher,
                                    const char *pool_variable)
{
    struct buffer lines = {0};
    struct error error = {0};
    if (!spawn(helper, launcher, pool_variable, &error)) {
        buffer_printf(&lines, "%c%s\n", COUNTERS_LINE_OF_PROBLEM, error.message);
        return lines;
    }
    while (!is_whole(&lines) && receive(helper, ANSWER_LIMIT_MS, &lines) > 0)
        continue;
    bool has_answered = is_whole(&lines);
    if (!has_answered || lines.size == 1) {
        counters_stop(helper);
        lines.size = 0;
        buffer_printf(&lines, "%c%s\n", COUNTERS_LINE_OF_PROBLEM,
                      has_answered ? NO_GPU_MESSAGE
                                   : "the process that reads them failed, perhaps in a driver's library");
    }
    return lines;
}

void counters_start(struct counters_helper *helper, const char *pool_variable, struct descendants *descendants,
                    struct drain *drain)
{
    struct buffer lines = start_and_hear(helper, descendants->own_pid, pool_variable);
    descendants_leave_out_present(descendants);
    for (struct slice rest = buffer_slice(&lines); rest.size;) {
        struct slice line = slice_split(&rest, '\n');
        if (line.size == 0 || line.data[0] != COUNTERS_LINE_OF_PROBLEM)
            continue;
        char *message = xprintf("GPU counters are missing: %.*s", SLICE_ARGS(slice_from(line, 1)));
        drain_note(drain, "gpu-counters-unavailable", 1, message);
        free(message);
    }
    buffer_free(&lines);
}

bool counters_stop(struct counters_helper *helper)
{
    if (!helper->pid)
        return true;
    ssize_t size;
    while ((size = receive(helper, 0, NULL)) > 0)
        continue;
    bool was_running = size < 0;
    shutdown(helper->connection, SHUT_WR);
    while ((size = receive(helper, EXIT_LIMIT_MS, NULL)) > 0)
        continue;
    /* While its end is open, it has not been reaped, and the pid is still its own. */
    if (size < 0)
        kill(helper->pid, SIGKILL);
    waitpid(helper->pid, NULL, was_running && size == 0 ? 0 : WNOHANG);
    close(helper->connection);
    *helper = (struct counters_helper){0};
    return was_running;
}

struct diagnosis counters_diagnose(void)
{
    struct counters_helper helper = {0};
    struct buffer lines = start_and_hear(&helper, 0, NULL), detail = {0};
    counters_stop(&helper);
    struct diagnosis diagnosis = {0};
    for (struct slice rest = buffer_slice(&lines); rest.size;) {
        struct slice line = slice_split(&rest, '\n');
        if (line.size == 0)
            continue;
        diagnosis.can_record |= line.data[0] == COUNTERS_LINE_OF_GPU;
        buffer_printf(&detail, "%s%.*s", detail.size ? "; " : "", SLICE_ARGS(slice_from(line, 1)));
    }
    diagnosis.detail =
        xprintf("%s%s", diagnosis.can_record ? "with --gpu-counters, " : "", buffer_string(&detail));
    diagnosis.fix = diagnosis.can_record ? NULL : xstrdup(NO_GPU_FIX);
    buffer_free(&detail);
    buffer_free(&lines);
    return diagnosis;
}
