/* mpi_halo STEPS: a ring of ranks that each work for a while, with jitter, swap halos with both neighbours, and
 * every tenth step add up a residual. In each step a rank sends two messages of HALO_BYTES. */
#include <gpuline/gpuline.h>
#include <mpi.h>
#include <stdlib.h>

#define HALO_BYTES 4096
#define WORK_SECONDS 20e-6

int main(int count, char **words)
{
    static char halos[4][HALO_BYTES];
    int rank, size;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    unsigned seed = (unsigned)rank;
    for (long step = 0, steps = count > 1 ? strtol(words[1], NULL, 10) : 0; step < steps; step++) {
        gpuline_begin_iteration("step", step);
        GPULINE_BEGIN("stencil");
        for (double end = MPI_Wtime() + WORK_SECONDS * (1 + rand_r(&seed) % 100 / 200.0); MPI_Wtime() < end;)
            continue;
        GPULINE_END();
        MPI_Request requests[4];
        for (int side = 0; side < 2; side++) {
            int way = side ? 1 : size - 1;
            MPI_Irecv(halos[side], HALO_BYTES, MPI_CHAR, (rank + size - way) % size, side, MPI_COMM_WORLD,
                      &requests[side]);
            MPI_Isend(halos[2 + side], HALO_BYTES, MPI_CHAR, (rank + way) % size, side, MPI_COMM_WORLD,
                      &requests[2 + side]);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        if (step % 10 == 0)
            MPI_Allreduce(MPI_IN_PLACE, &(double){1}, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        gpuline_end();
    }
    return MPI_Finalize();
}
