/* Communicators, and the numbering of what is sent on them. All ranks arrive at the same ids and numbers with
 * no communication, so a job runs as it would even if only some of its ranks are recorded. */
#pragma once
#include <stdatomic.h>

#include "mpi/abi.h"

struct communicator {
    uint32_t id; /* 0 for MPI_COMM_WORLD */
    uint64_t members_hash;
    bool is_inter;
    int size;
    _Atomic uint64_t collectives;
    _Atomic int users;
    bool has_world_order;
    int peers[]; /* by rank in it, or in its remote group: the rank in the world. Absent in the world's order */
};

/* After MPI_Init. */
void communicators_start(void);

/* One that is known already, or NULL; it does not call MPI, so the handle need not be valid. */
struct communicator *communicator_known(word handle);

/* For a valid handle. NULL if memory is short. */
struct communicator *communicator_of(word handle);

/* `original` is set for a duplicate that cannot be asked about yet. */
struct communicator *communicator_add(word handle, const struct communicator *original);
void communicator_forget(word handle);

/* A request keeps its communicator, which the program may free meanwhile. */
void communicator_hold(struct communicator *comm);
void communicator_release(struct communicator *comm);

/* Negative for no rank, any rank, or one of another job. */
int communicator_world_rank(const struct communicator *comm, int rank);

/* How many messages with this peer and tag went this way before. */
uint64_t communicator_count_message(const struct communicator *comm, int world_peer, int tag, bool is_send);
