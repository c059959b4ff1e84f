/* The two ABIs that MPI libraries have: Open MPI's, and MPICH's, which Intel MPI, MVAPICH and Cray's share.
 * Every argument of an MPI function is an integer or a pointer, so one hook can take them all as words and
 * serve both. tests/layouts checks these against the real headers. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t word;

static inline void *word_pointer(word value)
{
    return (void *)value; /* NOLINT(performance-no-int-to-ptr) */
}

struct open_mpi_status {
    int source, tag, error, cancelled;
    size_t bytes;
};

struct mpich_status {
    unsigned bytes_low, bytes_high_and_cancelled;
    int source, tag, error;
};

enum {
    OPEN_MPI_IN_PLACE = 1,
    OPEN_MPI_STATUS_IGNORE = 0,
    OPEN_MPI_PROC_NULL = -2,
    MPICH_PROC_NULL = -1,
    MPICH_IN_PLACE = -1,
    MPICH_STATUS_IGNORE = 1,
    MPICH_COMM_WORLD = 0x44000000,
    MPICH_COMM_NULL = 0x04000000,
    EITHER_CONGRUENT = 1, /* from MPI_Comm_compare; identical is less */
};

struct mpi_abi {
    bool is_open_mpi;
    size_t handle_size, status_size;
    word world, no_comm, in_place, no_status;
    int no_rank;

    int (*Comm_rank)(word comm, int *rank);
    int (*Comm_size)(word comm, int *size);
    int (*Comm_compare)(word one, word other, int *result);
    int (*Comm_test_inter)(word comm, int *is_inter);
    int (*Comm_group)(word comm, word *group);
    int (*Comm_remote_group)(word comm, word *group);
    int (*Group_size)(word group, int *size);
    int (*Group_translate_ranks)(word from, int count, const int *ranks, word to, int *translated);
    int (*Group_free)(word *group);
    int (*Type_size_x)(word type, int64_t *size);
};

extern struct mpi_abi mpi_abi;

/* False, with a note, if the library has neither ABI. */
bool mpi_abi_detect(void);

/* A handle that came as an argument: a 32-bit one leaves the rest of its word undefined. */
static inline word mpi_handle(word argument)
{
    return mpi_abi.is_open_mpi ? argument : (uint32_t)argument;
}

word mpi_handle_at(word array, size_t index);

struct arrival {
    int source, tag; /* the source is negative if no message came */
    uint64_t bytes;
    bool was_cancelled; /* undefined unless that was asked for */
};

struct arrival mpi_read_status(word statuses, size_t index);
