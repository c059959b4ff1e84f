/* Compiled against each MPI's header; it only has to compile. */
#include <mpi.h>

#include "mpi/abi.h"

#define SAME_PLACE(ours, field, theirs)                                                                        \
    _Static_assert(offsetof(struct ours, field) == offsetof(MPI_Status, theirs), #field)

_Static_assert(MPI_CONGRUENT == EITHER_CONGRUENT && MPI_IDENT < MPI_CONGRUENT && MPI_UNDEFINED < 0 &&
                   MPI_ANY_SOURCE < 0 && MPI_ANY_TAG < 0,
               "constants");
_Static_assert(sizeof(MPI_Count) == sizeof(int64_t) && sizeof(MPI_Status) <= sizeof(struct open_mpi_status),
               "sizes");
#ifdef OPEN_MPI
_Static_assert(sizeof(MPI_Status) == sizeof(struct open_mpi_status) && sizeof(MPI_Request) == sizeof(word) &&
                   MPI_PROC_NULL == OPEN_MPI_PROC_NULL,
               "handles");
_Static_assert((word)MPI_IN_PLACE == OPEN_MPI_IN_PLACE && (word)MPI_STATUSES_IGNORE == OPEN_MPI_STATUS_IGNORE,
               "pointers");
SAME_PLACE(open_mpi_status, source, MPI_SOURCE);
SAME_PLACE(open_mpi_status, tag, MPI_TAG);
SAME_PLACE(open_mpi_status, cancelled, _cancelled);
SAME_PLACE(open_mpi_status, bytes, _ucount);
#else
_Static_assert(sizeof(MPI_Status) == sizeof(struct mpich_status) && sizeof(MPI_Request) == sizeof(uint32_t) &&
                   MPI_PROC_NULL == MPICH_PROC_NULL,
               "handles");
_Static_assert((word)MPI_IN_PLACE == (word)MPICH_IN_PLACE && (word)MPI_STATUSES_IGNORE == MPICH_STATUS_IGNORE,
               "pointers");
_Static_assert(MPI_COMM_WORLD == MPICH_COMM_WORLD && MPI_COMM_NULL == MPICH_COMM_NULL, "communicators");
SAME_PLACE(mpich_status, source, MPI_SOURCE);
SAME_PLACE(mpich_status, tag, MPI_TAG);
SAME_PLACE(mpich_status, bytes_low, count_lo);
SAME_PLACE(mpich_status, bytes_high_and_cancelled, count_hi_and_cancelled);
#endif
