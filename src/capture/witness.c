#include "capture/witness.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/helper_process.h"
#include "core/system.h"
#include "model/span.h"

/* Only a witness that was stopped or killed takes this long. */
#define ANSWER_LIMIT_MS 2000
#define WATCH_EVERY_MS 20

struct question {
    uint32_t number;
    int signal;
    uint32_t sender;
    int patience_ms;
    pid_t stopped; /* if not 0, this is no question but witness_watch */
    bool saw;      /* the answer */
};

static bool is_stopped(pid_t pid)
{
    struct process_status status;
    return system_process_status((uint32_t)pid, &status) && status.is_stopped;
}

/* Any word from the launcher means that it runs again. */
static void continue_launcher_after(pid_t stopped, pid_t launcher)
{
    struct pollfd word = {.fd = STDIN_FILENO, .events = POLLIN};
    while (poll(&word, 1, WATCH_EVERY_MS) == 0)
        if (!is_stopped(stopped) && is_stopped(launcher))
            kill(launcher, SIGCONT);
}

static _Noreturn void answer_questions(pid_t launcher)
{
    for (struct question question; recv(STDIN_FILENO, &question, sizeof question, 0) == sizeof question;) {
        if (question.stopped) {
            continue_launcher_after(question.stopped, launcher);
            continue;
        }
        sigset_t only;
        siginfo_t info;
        sigemptyset(&only);
        sigaddset(&only, question.signal);
        struct timespec patience = {.tv_nsec = question.patience_ms * NS_PER_MS};
        question.saw = sigtimedwait(&only, &info, &patience) > 0 && (uint32_t)info.si_pid == question.sender;
        send(STDIN_FILENO, &question, sizeof question, MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_start(struct witness *witness, const char *program)
{
    int ends[2];
    *witness = (struct witness){.socket = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    pid_t launcher = getpid(), pid = helper_process_fork("signal-witness", program, ends[1]);
    if (pid == 0)
        answer_questions(launcher);
    close(ends[1]);
    witness->socket = ends[0];
    witness->pid = pid > 0 ? pid : 0;
}

void witness_stop(struct witness *witness)
{
    if (witness->socket >= 0)
        close(witness->socket);
    if (witness->pid) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    *witness = (struct witness){.socket = -1};
}

bool witness_watch(struct witness *witness, pid_t stopped)
{
    struct question question;
    struct process_status self;
    memset(&question, 0, sizeof question);
    question.stopped = stopped;
    /* With another namespace's /proc, it would watch strangers. */
    return witness->pid && system_process_status(0, &self) && self.pid == (uint32_t)getpid() &&
           send(witness->socket, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool witness_saw(struct witness *witness, int signal, uint32_t sender, int patience_ms)
{
    struct question question;
    memset(&question, 0, sizeof question); /* its padding is sent too */
    question.number = ++witness->questions;
    question.signal = signal;
    question.sender = sender;
    question.patience_ms = patience_ms;
    if (!witness->pid || send(witness->socket, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        return false;
    /* Answers that came too late for earlier questions are passed over. */
    struct pollfd ready = {.fd = witness->socket, .events = POLLIN};
    while (poll(&ready, 1, ANSWER_LIMIT_MS) > 0 && recv(witness->socket, &question, sizeof question, 0) > 0)
        if (question.number == witness->questions)
            return question.saw;
    return false;
}
