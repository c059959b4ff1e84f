/* A thread that collects a runtime's finished work on a timer, and once more when the program exits.
 *
 * The last pass runs on this thread too, and the exiting one waits only so long for it: a program that calls
 * exit from a signal handler may hold any lock of the runtime's. */
#pragma once
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct poller {
    void (*poll)(bool last);
    long interval_ms;
    _Atomic pid_t owner; /* the process in which the thread runs; a forked child has none */
    _Atomic bool stopping;
    pthread_t thread;
    sem_t wake;
};

/* Does nothing if it was started in this process before. Call poller_stop from an atexit handler. */
void poller_start(struct poller *poller);
void poller_stop(struct poller *poller);

/* As poller_start, but it leaves the note on a failure to the caller. */
bool poller_try_start(struct poller *poller);
