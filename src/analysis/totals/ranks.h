/* Where each rank's time went, how unevenly the work was shared, and who sent how much to whom. */
#pragma once
#include "base/dictionary.h"
#include "query/totals.h"

struct rank_totals {
    int32_t rank;
    const char *host;          /* the catalog's */
    int64_t first_ns, last_ns; /* of its threads' events */
    int64_t mpi_ns;            /* summed over threads */
    int64_t setup_ns;          /* joining and leaving the job, which is neither that nor work */
    int64_t unrecorded_ns;     /* in holes of the thread below and outside its calls, so not known to be work */
    uint32_t thread;           /* the first that called MPI */
    uint64_t mpi_calls, messages_sent, messages_received;
    int64_t bytes_sent, bytes_received;
};

struct traffic {
    int32_t from, to;
    uint64_t messages;
    int64_t bytes;
};

struct rank_summary {
    ARRAY(struct rank_totals) ranks; /* by rank; empty unless some rank called MPI */
    ARRAY(struct traffic) traffic;   /* most bytes first */
    int64_t job_size;                /* 0 if unknown */

    /* Of the time outside MPI, which is each rank's own work. */
    int64_t mean_work_ns, most_work_ns;
    int32_t busiest_rank;

    struct dictionary rank_places, traffic_places;
};

static inline int64_t rank_work_ns(const struct rank_totals *totals)
{
    int64_t known_ns = totals->last_ns - totals->first_ns - totals->unrecorded_ns;
    return MAX_OF(MAX_OF(known_ns - totals->setup_ns, 0) - totals->mpi_ns, 0);
}

/* The totals of a track's rank, valid until the next call; NULL if it has none. */
struct rank_totals *ranks_of_track(struct rank_summary *summary, const struct catalog *catalog, uint32_t track);

void ranks_add(struct rank_summary *summary, struct rank_totals *totals, uint32_t track,
               const struct span_total *some, struct time_range time);
void ranks_finish(struct rank_summary *summary, struct trace_reader *reader);
void ranks_free(struct rank_summary *summary);
