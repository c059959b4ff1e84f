/* `gpuline start` and `gpuline stop`. */
#include "capture/control.h"
#include "cli/command.h"

static int order(const struct options *options, bool records, struct error *error)
{
    if (options->operands.count != 1)
        error_set(error, ERROR_USAGE, "name one run, by the -o of its gpuline record --paused");
    else
        control_order(options->operands.items[0], records, error);
    return EXIT_FINE;
}

static int run_start(const struct options *options, struct error *error)
{
    return order(options, true, error);
}

static int run_stop(const struct options *options, struct error *error)
{
    return order(options, false, error);
}

const struct command start_command = {
    .name = "start",
    .usage = "TRACE",
    .summary = "make a run of record --paused begin to record, or go on",
    .details = "TRACE is the -o of that run. Only the user who started it may control it, from any host\n"
               "that shares the folder. This returns once the run records.\n",
    .examples = "  gpuline record --paused -o run.gpuline -- ./server &\n"
                "  gpuline start run.gpuline\n",
    .run = run_start,
};

const struct command stop_command = {
    .name = "stop",
    .usage = "TRACE",
    .summary = "pause that recording again; the program runs on",
    .details = "TRACE is the -o of a run of record --paused. The time until the next gpuline start is a\n"
               "hole in the trace, and does not count as idle.\n",
    .examples = "  gpuline stop run.gpuline\n",
    .run = run_stop,
};
