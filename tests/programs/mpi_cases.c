/* For four ranks. Each writes a file with its own count of every call that it made, and of the bytes that it
 * sent to each rank. Every message has a size of its own, so a wrong pairing shows. */
#include <gpuline/gpuline.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RANKS 4
#define MANY 40

static int rank, next, previous;
static char out[4096], in[MANY][4096];
static long sent[RANKS];
static struct {
    const char *name;
    int count;
} calls[64];

static void count_call(const char *name)
{
    int i = 0;
    while (calls[i].name && strcmp(calls[i].name, name) != 0)
        i++;
    calls[i].name = name;
    calls[i].count++;
}

#define CALL(name, ...) (count_call("MPI_" #name), MPI_##name(__VA_ARGS__))

static int to(int world_rank, int bytes)
{
    sent[world_rank] += bytes;
    return bytes;
}

static void require(int holds)
{
    if (!holds)
        MPI_Abort(MPI_COMM_WORLD, 1);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it follows only MPI_Wait */
static void point_to_point(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request requests[MANY];
    MPI_Status status;
    int flag = 0, index, indexes[MANY];
    CALL(Sendrecv, out, to(next, 8), MPI_BYTE, next, 1, in, 99, MPI_BYTE, MPI_ANY_SOURCE, 1, world, &status);
    require(status.MPI_SOURCE == previous);

    /* One tag, a wildcard among them, and completed last to first. */
    for (int i = 0; i < 3; i++)
        CALL(Irecv, in[i], 99, MPI_BYTE, i == 0 ? MPI_ANY_SOURCE : previous, 2, world, &requests[i]);
    for (int i = 0; i < 3; i++)
        CALL(Send, out, to(next, 4 * (5 + i)) / 4, MPI_INT, next, 2, world);
    for (int i = 2; i >= 0; i--)
        CALL(Wait, &requests[i], MPI_STATUS_IGNORE);

    for (int i = 0; i < MANY / 2; i++) {
        CALL(Irecv, in[i], 999, MPI_BYTE, previous, 3, world, &requests[2 * i]);
        CALL(Isend, out, to(next, 100 + i), MPI_BYTE, next, 3, world, &requests[2 * i + 1]);
    }
    CALL(Waitall, MANY, requests, MPI_STATUSES_IGNORE);

    for (int i = 0; i < 3; i++) {
        CALL(Irecv, in[i], 999, MPI_BYTE, previous, 4, world, &requests[i]);
        CALL(Send, out, to(next, 200 + i), MPI_BYTE, next, 4, world);
    }
    CALL(Waitany, 3, requests, &index, MPI_STATUS_IGNORE);
    for (int done = 0; done != MPI_UNDEFINED;)
        CALL(Testsome, 3, requests, &done, indexes, MPI_STATUSES_IGNORE);

    CALL(Send_init, out, 300, MPI_BYTE, next, 5, world, &requests[0]);
    CALL(Recv_init, in, 999, MPI_BYTE, previous, 5, world, &requests[1]);
    for (int i = 0; i < 3; i++) {
        to(next, 300);
        CALL(Startall, 2, requests);
        CALL(Waitall, 2, requests, MPI_STATUSES_IGNORE);
    }
    CALL(Wait, &requests[1], MPI_STATUS_IGNORE);
    CALL(Request_free, &requests[0]);
    CALL(Request_free, &requests[1]);

    MPI_Message message;
    CALL(Send, out, to(next, 400), MPI_BYTE, next, 6, world);
    CALL(Mprobe, previous, 6, world, &message, MPI_STATUS_IGNORE);
    CALL(Mrecv, in, 999, MPI_BYTE, &message, MPI_STATUS_IGNORE);

    /* None of these is a message. */
    CALL(Send, out, 1, MPI_BYTE, MPI_PROC_NULL, 7, world);
    CALL(Recv, in, 1, MPI_BYTE, MPI_PROC_NULL, 7, world, MPI_STATUS_IGNORE);
    CALL(Irecv, in, 1, MPI_BYTE, previous, 8, world, &requests[0]);
    CALL(Test, &requests[0], &flag, MPI_STATUS_IGNORE);
    CALL(Cancel, &requests[0]);
    CALL(Wait, &requests[0], MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    require(CALL(Send, out, 1, MPI_DATATYPE_NULL, next, 9, world) != MPI_SUCCESS);
}

static void communicators(void)
{
    MPI_Comm half, twin, across;
    MPI_Request requests[2];
    CALL(Comm_split, MPI_COMM_WORLD, rank % 2, -rank, &half);
    CALL(Comm_dup, half, &twin);
    int partner = rank / 2; /* its rank in the half, whose order is reversed */
    CALL(Isend, out, to(rank ^ 2, 500), MPI_BYTE, partner, 1, half, &requests[0]);
    CALL(Isend, out, to(rank ^ 2, 501), MPI_BYTE, partner, 1, twin, &requests[1]);
    CALL(Recv, in, 999, MPI_BYTE, partner, 1, twin, MPI_STATUS_IGNORE);
    CALL(Recv, in, 999, MPI_BYTE, partner, 1, half, MPI_STATUS_IGNORE);
    CALL(Waitall, 2, requests, MPI_STATUSES_IGNORE);
    CALL(Intercomm_create, half, 0, MPI_COMM_WORLD, 3 - rank % 2, 77, &across);
    CALL(Sendrecv, out, to(rank ^ 1, 600), MPI_BYTE, !partner, 1, in, 999, MPI_BYTE, !partner, 1, across,
         MPI_STATUS_IGNORE);
    CALL(Barrier, half);
    CALL(Comm_free, &across);
    CALL(Comm_free, &twin);
    CALL(Comm_free, &half);
}

static void collectives(void)
{
    int counts[RANKS] = {1, 2, 3, 4}, mine[RANKS] = {rank + 1, rank + 1, rank + 1, rank + 1},
        places[RANKS] = {0, 8, 16, 24};
    double sum = rank;
    MPI_Request request;
    if (rank == 2)
        usleep(200000);
    CALL(Allreduce, MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    require(sum == 6);
    CALL(Bcast, in, 10, MPI_INT, 1, MPI_COMM_WORLD);
    CALL(Gather, rank ? out : MPI_IN_PLACE, 3, rank ? MPI_INT : MPI_DATATYPE_NULL, in, 3,
         rank ? MPI_DATATYPE_NULL : MPI_INT, 0, MPI_COMM_WORLD);
    CALL(Alltoallv, out, counts, places, MPI_SHORT, in, mine, places, MPI_SHORT, MPI_COMM_WORLD);
    CALL(Ibarrier, MPI_COMM_WORLD, &request);
    CALL(Wait, &request, MPI_STATUS_IGNORE);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void windows_and_files(void)
{
    MPI_Win window;
    MPI_File file;
    char *memory;
    CALL(Win_allocate, 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    CALL(Win_fence, 0, window);
    CALL(Put, "abcdefg", 8, MPI_CHAR, next, 0, 8, MPI_CHAR, window);
    CALL(Win_fence, 0, window);
    require(strcmp(memory, "abcdefg") == 0);
    CALL(Win_free, &window);
    CALL(File_open, MPI_COMM_WORLD, "shared.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    CALL(File_write_at_all, file, 64 * rank, out, 16, MPI_INT, MPI_STATUS_IGNORE);
    CALL(File_close, &file);
}

static void halo_steps(void)
{
    for (int step = 0; step < 150; step++) {
        int value = step;
        usleep(2000 + 500 * (unsigned)rank);
        MPI_Sendrecv(out, 64, MPI_BYTE, next, 0, in, 64, MPI_BYTE, previous, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
}

static void hangs(void)
{
    MPI_Recv(in, 1, MPI_BYTE, previous, 42, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */
/* Rank 1 posts last. Rank 3 posts first, and asks for the result long after all. */
static void non_blocking(void)
{
    MPI_Request requests[MANY];
    for (int step = 0; step < 3; step++) {
        int values[2] = {1, rank}, done = 0;
        usleep(rank == 1 ? 150000 : 0);
        MPI_Iallreduce(MPI_IN_PLACE, &values[0], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
        MPI_Ibcast(&values[1], 1, MPI_INT, 2, MPI_COMM_WORLD, &requests[1]);
        usleep(rank == 3 ? 200000 : 0);
        if (rank == 0)
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (; rank == 2 && !done; usleep(2000))
            MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        for (int i = 1; rank % 2 && i >= 0; i--)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        require(values[0] == RANKS && values[1] == 2);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    /* These are complete at once, and may all have one handle. */
    for (int i = 0; i < MANY; i++)
        MPI_Ibarrier(MPI_COMM_SELF, &requests[i]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

static void hangs_in_a_ring_of_sends(void)
{
    MPI_Ssend(out, 1, MPI_BYTE, next, 1, MPI_COMM_WORLD);
}

/* Ranks 0 and 1 each wait first for the other, though they also expect a message of the rest. */
static void hangs_in_waits(void)
{
    MPI_Request requests[2];
    MPI_Irecv(in[0], 1, MPI_BYTE, rank ^ 2, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(in[1], 1, MPI_BYTE, rank < 2 ? !rank : 0, 2, MPI_COMM_WORLD, &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

/* The message from the previous rank comes. That from the next has the wrong tag. */
static void hangs_in_a_halo(void)
{
    MPI_Request requests[4];
    MPI_Irecv(in[0], 1, MPI_BYTE, previous, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(in[1], 1, MPI_BYTE, next, 2, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(out, 1, MPI_BYTE, next, 1, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(out, 1, MPI_BYTE, previous, 3, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void hangs_in_a_collective(void)
{
    if (rank == 2)
        MPI_Recv(in, 1, MPI_BYTE, 3, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

/* No deadlock: rank 0 is only slow. */
static void hangs_behind_a_slow_rank(void)
{
    if (rank == 0)
        sleep(60);
    MPI_Recv(in, 1, MPI_BYTE, previous, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 is late, and the others sleep between their tests. */
static void slow_polling(void)
{
    MPI_Request request;
    usleep(rank == 0 ? 300000 : 0);
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int is_done = 0; !is_done; usleep(500))
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
}

/* Rank 2 is late with eight messages in each of 20 steps. Its longest delay has another reason. */
static void late_halo(void)
{
    for (int step = 0; step < 20; step++) {
        gpuline_begin(step == 10 ? "checkpoint" : "solve");
        usleep(rank != 2 ? 0 : step == 10 ? 100000 : 40000);
        gpuline_end();
        MPI_Request requests[16];
        for (int i = 0; i < 8; i++) {
            MPI_Irecv(in[i], 1, MPI_BYTE, i % 2 ? next : previous, i, MPI_COMM_WORLD, &requests[i]);
            MPI_Isend(out, 1, MPI_BYTE, i % 2 ? previous : next, i, MPI_COMM_WORLD, &requests[8 + i]);
        }
        MPI_Waitall(16, requests, MPI_STATUSES_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void run_case(const char *name)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"steps", halo_steps},
                 {"non-blocking", non_blocking},
                 {"late-halo", late_halo},
                 {"slow-polling", slow_polling},
                 {"hangs", hangs},
                 {"hangs-sends", hangs_in_a_ring_of_sends},
                 {"hangs-waits", hangs_in_waits},
                 {"hangs-halo", hangs_in_a_halo},
                 {"hangs-collective", hangs_in_a_collective},
                 {"hangs-slow", hangs_behind_a_slow_rank}};
    MPI_Barrier(MPI_COMM_WORLD);
    if (strncmp(name, "hangs", strlen("hangs")) == 0)
        alarm(1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(name, cases[i].name) == 0)
            cases[i].run();
}

int main(int count, char **words)
{
    CALL(Init, &count, &words);
    gpuline_metadata("case", count > 1 ? words[1] : "all");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    next = (rank + 1) % RANKS;
    previous = (rank + RANKS - 1) % RANKS;
    if (count > 1) {
        run_case(words[1]);
        return MPI_Finalize();
    }
    point_to_point();
    communicators();
    collectives();
    windows_and_files();
    CALL(Finalize, );

    char name[32];
    snprintf(name, sizeof name, "counts%d.json", rank);
    FILE *file = fopen(name, "w");
    fprintf(file, "{\"sent\": [%ld, %ld, %ld, %ld], \"calls\": {", sent[0], sent[1], sent[2], sent[3]);
    for (int i = 0; calls[i].name; i++)
        fprintf(file, "%s\"%s\": %d", i ? ", " : "", calls[i].name, calls[i].count);
    fputs("}}\n", file);
    return fclose(file);
}
