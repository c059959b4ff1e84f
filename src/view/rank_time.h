/* What each rank was doing, to show which one the others waited for. A rank that waits sits in a communication
 * kernel or in MPI, so that time is told apart from work:
 *
 *     stream 1    [ gemm ][ gemm ]           [ add ]
 *     stream 2         [ all-reduce          ]
 *     parts       | computing     | exposed  | computing
 *
 * One pass over a rank's spans in the range gives the parts, with nothing kept but how far each kind reaches.
 */
#pragma once
#include "model/bin.h"
#include "view/ranks.h"
#include "view/stretches.h"

/* The first two exclude each other, and the last excludes all, as no conclusion is drawn from a hole. */
enum rank_part {
    RANK_COMPUTING,     /* one of its devices runs anything but communication */
    RANK_COMMUNICATING, /* they run communication kernels, and nothing else */
    RANK_IN_MPI,        /* one of its threads is */
    RANK_IN_SETUP,      /* one of them joins or leaves the job */
    RANK_UNRECORDED,    /* before its first event, after its last, or in a hole */
    RANK_PART_COUNT,
};

extern const char *const rank_part_names[RANK_PART_COUNT];

struct rank {
    int32_t number;
    track_list tracks; /* its streams and threads */
};

typedef ARRAY(struct rank) rank_list;

/* In order of their numbers. */
rank_list ranks_list(struct trace_reader *reader);
void rank_list_free(rank_list *ranks);

/* Gets the stretches of each part in order of time, cut to the range. None is empty, and none of one part
 * overlap. */
typedef void rank_visitor(void *context, enum rank_part part, struct time_range time);

void rank_visit(struct trace_reader *reader, const struct rank *rank, struct time_range range,
                rank_visitor *visit, void *context);

struct rank_time {
    int64_t ns[RANK_PART_COUNT];
    int64_t present_ns; /* recorded, and in the job */
};

struct rank_time rank_time_of(struct trace_reader *reader, const struct rank *rank, struct time_range range);

/* Who waited least in one part, as a share of the time that it was present. */
struct least_waiting {
    size_t place;               /* among the ranks */
    double share, others_share; /* its own, and the mean of the others' */
    bool stands_out;            /* the others wait 10% of the time more, or 1% and over twice as long */
};

/* False if fewer than two ranks were present, or none waited. */
bool least_waiting_find(const struct rank_time *times, size_t count, enum rank_part part,
                        struct least_waiting *least);
