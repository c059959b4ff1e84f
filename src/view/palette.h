/* How each kind of work looks, in a terminal and in a picture. Most hues are Okabe and Ito's, which people with
 * any common colour blindness can tell apart. Overlap has no hue, so that it is not taken for a kind of work.
 */
#pragma once
#include "model/bin.h"

enum look {
    LOOK_KERNEL,
    LOOK_TO_DEVICE,
    LOOK_TO_HOST,
    LOOK_OTHER_COPY,
    LOOK_MEMSET,
    LOOK_OVERLAP,
    LOOK_CALL,
    LOOK_WAIT,
    LOOK_REGION,
    LOOK_MARK,
    LOOK_MPI,
    LOOK_OPENMP,
    LOOK_IO,
    LOOK_JOB,
    LOOK_RUNNING,
    LOOK_FRAME,
    LOOK_SOFTWARE_QUEUE,
    LOOK_HARDWARE_QUEUE,
    LOOK_COMMUNICATION,
    LOOK_OWNER, /* and those after it: a timeline hands these to the processes that hold its rings the most */
    LOOK_COUNT = LOOK_OWNER + 7,
};

struct look_style {
    const char *meaning;
    char mostly, partly; /* the letters for a cell that is over and under half busy */
    const char *terminal_colour;
    const char *fill, *text_fill;
    const char *dark_fill; /* on a dark page, where what a device does is bright and the host's work is dim */
};

extern const struct look_style looks[LOOK_COUNT];

enum look look_of_span(const struct span *span);

/* That of its longest span. */
enum look look_of_bin(const struct bin *bin);
