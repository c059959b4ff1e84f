/* Runs a program under the recorder and drains its pool until it ends. */
#pragma once
#include "base/buffer.h"
#include "base/memory.h"
#include "core/drain.h"

struct launch_options {
    char *const *argv; /* empty, to record the system alone until it is told to stop */
    int system_fd;     /* where the kernel's events go; -1 if they are not wanted */
    const char *extra_events;
    struct recording_choices choices;
    bool sources_named; /* by the user, who then expects each to work */
    bool force_preload, use_libomp;
    bool is_coarse; /* graphics work is timed by the submit */
    bool has_stacks, has_gpu_counters;
    size_t sample_rate;      /* with has_stacks, in each second of a thread's CPU time */
    bool waits_for_children; /* after the program has ended */
    size_t pool_bytes;
    int64_t delay_ns, duration_ns; /* 0 for none */
    const char *control_path;      /* absolute; NULL without --paused */
    const char *remote_folder;     /* for the files of ranks on other hosts, which cannot reach the pool */
};

struct launch_result {
    bool started;
    int wait_status;   /* as from waitpid; a program that could not start has exit status 126 or 127 */
    int write_failure; /* an errno, if the recording could not be written in full */
};

/* Signals go to the program for as long as it runs. False if the program was not started. */
bool launch_and_record(const struct launch_options *options, int recording_fd, struct launch_result *result,
                       struct error *error);
