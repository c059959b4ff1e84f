/* Makes the trace while the program runs, by reading the recording as it grows.
 *
 * That is a process of its own, so that neither its faults nor its memory can cost the recording. It works on a
 * thread of idle priority, which gets only the time that nothing else wants. A thread cannot raise its priority
 * again, so when the program has ended, another takes over between two steps and does the rest.
 *
 * It is only ever a head start. If it fails, or is so starved that it does not reach the end of a step, the
 * launcher makes the same trace from the recording. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct trace_maker_setup {
    const char *recording_path;
    int recording_fd, output_fd;
    size_t memory_bytes;
    void (*on_finishing)(void); /* called in the maker when the program has ended... */
    void (*on_finished)(void);  /* ...and when the trace is made */
};

/* All zeros is none. */
struct trace_maker {
    pid_t pid;
    int socket, recording_fd, output_fd;
};

enum making {
    MAKING_NOT_BEGUN, /* the output is untouched */
    MAKING_DONE,
    MAKING_GIVEN_UP, /* the maker may still write to the output as it dies, so take another */
};

/* Call it before there are other threads or children. If it cannot be started, there is none. */
void trace_maker_start(struct trace_maker *maker, const struct trace_maker_setup *setup);

/* Once the recording is complete. With `is_wanted` false, it only ends the maker. */
enum making trace_maker_finish(struct trace_maker *maker, bool is_wanted);
