#include "view/palette.h"

#include "model/roles.h"

const struct look_style looks[LOOK_COUNT] = {
    [LOOK_KERNEL] = {"kernel", 'K', 'k', "38;5;32", "#0072b2", "#ffffff", "#3fa7f5"},
    [LOOK_TO_DEVICE] = {"host to device", 'H', 'h', "38;5;214", "#e69f00", "#1a1a1a", "#f5b029"},
    [LOOK_TO_HOST] = {"device to host", 'D', 'd', "38;5;36", "#009e73", "#ffffff", "#22c997"},
    [LOOK_OTHER_COPY] = {"other copy", 'C', 'c', "38;5;175", "#cc79a7", "#1a1a1a", "#ef9ac9"},
    [LOOK_MEMSET] = {"memset", 'M', 'm', "38;5;185", "#d6c91c", "#1a1a1a", "#e6db45"},
    [LOOK_OVERLAP] = {"copy and kernel at once", '#', '+', "39", "#2b3342", "#ffffff", "#f2f4f8"},
    [LOOK_CALL] = {"API call", 'A', 'a', "38;5;117", "#56b4e9", "#1a1a1a", "#2c5f80"},
    [LOOK_WAIT] = {"wait", 'W', 'w', "38;5;103", "#8a84b0", "#ffffff", "#565178"},
    [LOOK_REGION] = {"region", 'R', 'r', "38;5;246", "#c5cbd3", "#1a1a1a", "#3d4046"},
    [LOOK_MARK] = {"mark", '|', '|', "38;5;246", "#555b63", "#ffffff", "#98a2b3"},
    [LOOK_MPI] = {"MPI", 'P', 'p', "38;5;131", "#a5476f", "#ffffff", "#b8527f"},
    [LOOK_OPENMP] = {"OpenMP", 'O', 'o', "38;5;72", "#7fc6ae", "#1a1a1a", "#3b7562"},
    [LOOK_IO] = {"I/O", 'I', 'i', "38;5;137", "#a07a3c", "#ffffff", "#7d6031"},
    [LOOK_JOB] = {"GPU job", 'J', 'j', "38;5;67", "#5f87af", "#ffffff", "#7ba7d4"},
    [LOOK_RUNNING] = {"on a CPU", 'U', 'u', "38;5;108", "#8fb996", "#1a1a1a", "#45694d"},
    [LOOK_FRAME] = {"frame", 'F', 'f', "38;5;146", "#b4aed6", "#1a1a1a", "#575083"},
    [LOOK_SOFTWARE_QUEUE] = {"software queue", '-', '-', "38;5;250", "#b9c0c9", "#1a1a1a", "#49515c"},
    [LOOK_HARDWARE_QUEUE] = {"hardware queue", '=', '=', "38;5;242", "#6f7884", "#ffffff", "#7d8794"},
    [LOOK_COMMUNICATION] = {"communication", 'N', 'n', "38;5;133", "#9c3fb0", "#ffffff", "#c77df0"},
    [LOOK_OWNER] = {"", '1', '1', "38;5;32", "#0072b2", "#ffffff", "#3fa7f5"},
    {"", '2', '2', "38;5;214", "#e69f00", "#1a1a1a", "#f5b029"},
    {"", '3', '3', "38;5;36", "#009e73", "#ffffff", "#22c997"},
    {"", '4', '4', "38;5;175", "#cc79a7", "#1a1a1a", "#ef9ac9"},
    {"", '5', '5', "38;5;166", "#d55e00", "#ffffff", "#f0762e"},
    {"", '6', '6', "38;5;117", "#56b4e9", "#1a1a1a", "#b3e0fa"},
    {"", '7', '7', "38;5;185", "#d6c91c", "#1a1a1a", "#e6db45"},
};

static enum look look_of(unsigned kind, unsigned direction, unsigned flags, unsigned role)
{
    switch (kind) {
    case KIND_KERNEL:
        if (role == KERNEL_COLLECTIVE || role == KERNEL_COMMUNICATION)
            return LOOK_COMMUNICATION;
        return flags & SPAN_BLIT_COPY ? LOOK_OTHER_COPY : flags & SPAN_BLIT_FILL ? LOOK_MEMSET : LOOK_KERNEL;
    case KIND_COPY:
        return direction == DIRECTION_TO_DEVICE ? LOOK_TO_DEVICE
               : direction == DIRECTION_TO_HOST ? LOOK_TO_HOST
                                                : LOOK_OTHER_COPY;
    case KIND_MEMSET: return LOOK_MEMSET;
    case KIND_API: return LOOK_CALL;
    case KIND_SYNC: return LOOK_WAIT;
    case KIND_MPI: return LOOK_MPI;
    case KIND_OMP: return LOOK_OPENMP;
    case KIND_IO: return LOOK_IO;
    case KIND_JOB: return LOOK_JOB;
    case KIND_SCHED: return LOOK_RUNNING;
    case KIND_FRAME: return LOOK_FRAME;
    case KIND_MARK:
    case KIND_COUNTER: return LOOK_MARK;
    default: return LOOK_REGION;
    }
}

enum look look_of_span(const struct span *span)
{
    return look_of(span->kind, span->direction, span->flags, span->role);
}

enum look look_of_bin(const struct bin *bin)
{
    return look_of(bin->kind, bin->direction, bin->flags, bin->role);
}
