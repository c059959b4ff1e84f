! A ring in each of Fortran's three bindings, chosen by -DBINDING.
program ring
#if BINDING == 2008
  use mpi_f08
  implicit none
  type(MPI_Request) :: request
#elif BINDING == 90
  use mpi
  implicit none
  integer :: request
#else
  implicit none
  include "mpif.h"
  integer :: request
#endif
  integer :: rank, ranks, error, mine(3), theirs(3), total(3)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  mine = rank
  call MPI_Irecv(theirs, 3, MPI_INTEGER, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, request, error)
  call MPI_Send(mine, 3, MPI_INTEGER, mod(rank + 1, ranks), 7, MPI_COMM_WORLD, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Allreduce(theirs, total, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
  if (total(1) /= ranks*(ranks - 1)/2) error stop
end program
