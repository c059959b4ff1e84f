#include "base/worker.h"

#include <sched.h>
#include <signal.h>

#define STACK_BYTES ((size_t)1 << 20)

static void take(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    for (take(&worker->begun); worker->task; take(&worker->begun)) {
        worker->task(worker->context);
        sem_post(&worker->done);
    }
    return NULL;
}

/* Signals stay with the first thread, which knows what to clean up. */
static bool start_thread(struct worker *worker)
{
    sigset_t all, before;
    pthread_attr_t attributes;
    sem_init(&worker->begun, 0, 0);
    sem_init(&worker->done, 0, 0);
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = pthread_create(&worker->thread, &attributes, serve, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void worker_start(struct worker *worker, void (*task)(void *context), void *context)
{
    worker_wait(worker);
    worker->has_thread = worker->has_thread || (sched_getscheduler(0) != SCHED_IDLE && start_thread(worker));
    if (!worker->has_thread) {
        task(context);
        return;
    }
    worker->task = task;
    worker->context = context;
    worker->is_busy = true;
    sem_post(&worker->begun);
}

void worker_wait(struct worker *worker)
{
    if (worker->is_busy)
        take(&worker->done);
    worker->is_busy = false;
}

void worker_stop(struct worker *worker)
{
    worker_wait(worker);
    if (!worker->has_thread)
        return;
    worker->task = NULL;
    sem_post(&worker->begun);
    pthread_join(worker->thread, NULL);
    worker->has_thread = false;
}
