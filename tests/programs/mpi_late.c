/* mpi_late RANK: that rank, if there is one, comes late to each of several collectives. It prints by how much
 * in all. */
#include <gpuline/gpuline.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **words)
{
    int rank, value = 0;
    double late = 0;
    long late_rank = count > 1 ? strtol(words[1], NULL, 10) : -1;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 6; step++) {
        double start = MPI_Wtime();
        gpuline_begin("checkpoint");
        usleep(rank == late_rank ? 100000 : 0);
        gpuline_end();
        late += MPI_Wtime() - start;
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == late_rank)
        printf("%.0f\n", late * 1e9);
    return MPI_Finalize();
}
