#include "core/poller.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "core/recorder.h"

#define LAST_PASS_LIMIT_MS 10000

static struct timespec deadline_in(clockid_t clock, long ms)
{
    struct timespec time;
    clock_gettime(clock, &time);
    long ns = time.tv_nsec + ms % 1000 * 1000000;
    return (struct timespec){time.tv_sec + ms / 1000 + ns / 1000000000, ns % 1000000000};
}

static void *run(void *context)
{
    struct poller *poller = context;
    pthread_setname_np(pthread_self(), "gpuline");
    for (bool last = false; !last;) {
#if __GLIBC_PREREQ(2, 30)
        struct timespec deadline = deadline_in(CLOCK_MONOTONIC, poller->interval_ms);
        sem_clockwait(&poller->wake, CLOCK_MONOTONIC, &deadline);
#else
        struct timespec deadline = deadline_in(CLOCK_REALTIME, poller->interval_ms);
        sem_timedwait(&poller->wake, &deadline);
#endif
        last = poller->stopping;
        poller->poll(last);
    }
    return NULL;
}

bool poller_try_start(struct poller *poller)
{
    pid_t self = getpid();
    if (atomic_exchange(&poller->owner, self) == self)
        return true;
    int saved_errno = errno;
    poller->stopping = false;
    sem_init(&poller->wake, 0, 0);

    /* The thread inherits this mask, so the program's signals never land on it. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&poller->thread, NULL, run, poller) != 0)
        poller->thread = 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
    return poller->thread != 0;
}

void poller_start(struct poller *poller)
{
    recorder_note("no-timer", !poller_try_start(poller),
                  "the recorder could not start its thread, so a kill loses more of the last work");
}

void poller_stop(struct poller *poller)
{
    if (poller->owner != getpid() || atomic_exchange(&poller->stopping, true))
        return;
    if (!poller->thread) {
        poller->poll(true);
        return;
    }
    sem_post(&poller->wake);
    struct timespec deadline = deadline_in(CLOCK_REALTIME, LAST_PASS_LIMIT_MS);
    if (pthread_timedjoin_np(poller->thread, NULL, &deadline) != 0)
        recorder_note("exit-timeout", 1, "the GPU runtime did not hand over its last records at exit");
}
