#include "capture/helper_process.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* `pkill gpuline` must miss a helper as it misses the program, and `pkill -f train.py` must hit both. */
static void take_own_name(const char *name, const char *program)
{
    static const char words[] = "signals-of";
    char *own_words = program_invocation_name;
    size_t size = (size_t)(program - own_words);
    prctl(PR_SET_NAME, name);
    if (program > own_words && size > sizeof words) {
        memset(own_words, ' ', size - 1);
        memcpy(own_words, words, sizeof words - 1);
    }
}

void helper_process_close_from(int first)
{
    struct rlimit limit;
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        for (rlim_t fd = (rlim_t)first; fd < limit.rlim_cur; fd++)
            close((int)fd);
}

pid_t helper_process_fork(const char *name, const char *program, int input)
{
    pid_t pid = fork();
    if (pid == 0) {
        take_own_name(name, program);
        dup2(input, STDIN_FILENO);
        helper_process_close_from(STDOUT_FILENO);
    }
    return pid;
}
