/* Programs that stand still until a line comes on their input.
 *
 *   kernel   in a kernel, and then on the host in the region `checkpoint`
 *   beside   in a blocking read behind a kernel, while a thread finishes many others on a second queue
 *   phases   on the host in `checkpoint`, then in `load` before each of many kernels, then in no region
 *   rank     rank 0 in the region `read_input`, while the others are in a barrier
 *   monitor  the same, but rank 1 is not among those, and works on */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gpuline/gpuline.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void wait_for_line(void *unused)
{
    (void)unused;
    for (int letter = 0; letter != '\n' && letter != EOF;)
        letter = getchar();
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void run_kernel(cl_command_queue queue, void (*kernel)(void *))
{
    clEnqueueNativeKernel(queue, kernel, NULL, 0, 0, NULL, NULL, 0, NULL, NULL);
    clFinish(queue);
}

static cl_context context;

static cl_command_queue new_queue(void)
{
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = context ? context : clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    return clCreateCommandQueue(context, device, 0, NULL);
}

static bool has_line(int wait_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, wait_ms) != 0;
}

/* The launch is this thread's, so that it soon lies far back among the thread's events. */
static cl_command_queue held_queue;
static _Atomic bool is_held, is_over;

static void *launch_on_both_queues(void *unused)
{
    cl_command_queue other = new_queue();
    run_kernel(other, do_nothing);
    for (int i = 0; i < 3; i++)
        clEnqueueNativeKernel(held_queue, i ? do_nothing : wait_for_line, NULL, 0, 0, NULL, NULL, 0, NULL,
                              NULL);
    is_held = true;
    for (; !is_over; usleep(1000))
        run_kernel(other, do_nothing);
    return unused;
}

static void stand_beside_other_work(void)
{
    int value;
    pthread_t thread;
    held_queue = new_queue();
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof value, NULL, NULL);
    pthread_create(&thread, NULL, launch_on_both_queues, NULL);
    while (!is_held)
        usleep(1000);
    clEnqueueReadBuffer(held_queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
    is_over = true;
    pthread_join(thread, NULL);
}

static void go_through_phases(void)
{
    cl_command_queue queue = new_queue();
    for (int i = 0; i < 20; i++)
        run_kernel(queue, do_nothing);
    GPULINE_BEGIN("checkpoint");
    wait_for_line(NULL);
    GPULINE_END();
    for (bool is_told = false; !is_told; run_kernel(queue, do_nothing)) {
        GPULINE_BEGIN("load");
        is_told = has_line(50);
        GPULINE_END();
    }
    wait_for_line(NULL);
    wait_for_line(NULL);
}

static void stand_in_kernel(void)
{
    cl_command_queue queue = new_queue();
    run_kernel(queue, do_nothing);
    GPULINE_BEGIN("evaluate");
    run_kernel(queue, wait_for_line);
    GPULINE_END();
    GPULINE_BEGIN("checkpoint");
    wait_for_line(NULL);
    GPULINE_END();
}

static void stand_in_rank(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        GPULINE_BEGIN("read_input");
        wait_for_line(NULL);
        GPULINE_END();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}

static void stand_beside_a_monitor(void)
{
    int rank;
    MPI_Comm workers;
    MPI_Request end;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank == 1, rank, &workers);
    if (rank == 0) {
        GPULINE_BEGIN("read_input");
        wait_for_line(NULL);
        GPULINE_END();
    }
    MPI_Barrier(workers);
    MPI_Ibarrier(MPI_COMM_WORLD, &end);
    for (int has_ended = 0; !has_ended; usleep(10000))
        MPI_Test(&end, &has_ended, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

int main(int count, char **words)
{
    if (count > 1 && strcmp(words[1], "rank") == 0)
        stand_in_rank();
    else if (count > 1 && strcmp(words[1], "monitor") == 0)
        stand_beside_a_monitor();
    else if (count > 1 && strcmp(words[1], "beside") == 0)
        stand_beside_other_work();
    else if (count > 1 && strcmp(words[1], "phases") == 0)
        go_through_phases();
    else
        stand_in_kernel();
    return 0;
}
