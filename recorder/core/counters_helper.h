/* What gpuline and its helper for --gpu-counters agree on.
 *
 * The helper is a program of its own, because a driver's library can crash or hang, and because the static
 * gpuline could not load one. It records into the pool as any process does, so pauses, snapshots and live
 * reading need nothing new. Once it has read each GPU, it prints a line for each that it can read and for each
 * problem, and then an empty line. It exits when its input ends. */
#pragma once

/* In the lib folder. */
#define COUNTERS_HELPER "gpuline/gpu-counters"
/* The launcher's pid in /proc, whose descendants are the program; or 0, to print the lines and record nothing.
 */
#define COUNTERS_VARIABLE "GPULINE_COUNTERS_OF"
#define COUNTERS_LINE_OF_GPU '+'
#define COUNTERS_LINE_OF_PROBLEM '-'
/* A GPU that has not answered by then is named as a problem, and is still read when it does. */
#define COUNTERS_FIRST_LIMIT_MS 3000

/* The helper's main function, which is in libgpuline.so with the rest of the recorder. */
int gpuline_entry_poll_counters(void);
