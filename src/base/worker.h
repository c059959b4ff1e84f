/* A second thread that does one task at a time, while the first prepares the next. All zeros is ready for use.
 * If no thread can be started, tasks run at once on the caller's. So they do for a caller of idle priority,
 * whose new thread would stay at that priority when another caller takes over. */
#pragma once
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

struct worker {
    void (*task)(void *context);
    void *context;
    bool has_thread, is_busy;
    pthread_t thread;
    sem_t begun, done;
};

/* Waits for the task before it. The worker must not move until worker_stop. */
void worker_start(struct worker *worker, void (*task)(void *context), void *context);
void worker_wait(struct worker *worker);
void worker_stop(struct worker *worker);
