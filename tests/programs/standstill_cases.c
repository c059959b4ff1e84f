/* Programs that stand still until a line comes on their input.
 *
 *   kernel   in a kernel, and then on the host in the region `checkpoint`
 *   rank     rank 0 in the region `read_input`, while the others are in a barrier */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gpuline/gpuline.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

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

static void stand_in_kernel(void)
{
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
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

int main(int count, char **words)
{
    if (count > 1 && strcmp(words[1], "rank") == 0)
        stand_in_rank();
    else
        stand_in_kernel();
    return 0;
}
