/* opencl_causes CAUSE [fixed]: steps with one planted cause of lost time, or its fixed twin. It prints how many
 * nanoseconds it paused for between kernels. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gpuline/gpuline.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STEPS 6
#define PAUSE_US 20000
#define LONG_KERNEL 30000000
#define COPY_BYTES (64 << 20)

static cl_kernel kernel;
static int pipe_ends[2];

static void check(long status)
{
    if (status < 0)
        exit(70);
}

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void launch(cl_command_queue queue, int rounds)
{
    check(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    check(clFlush(queue));
}

static void *feed_late(void *unused)
{
    usleep(PAUSE_US);
    check(write(pipe_ends[1], "", 1));
    return unused;
}

/* Sleeping stands for the program's own work, as it leaves the cores to the device. */
static long pause_in(const char *name, bool on_pipe)
{
    long start_ns = now_ns();
    gpuline_begin(name);
    if (on_pipe) {
        pthread_t feeder;
        pthread_create(&feeder, NULL, feed_late, NULL);
        check(read(pipe_ends[0], &(char){0}, 1));
        pthread_join(feeder, NULL);
    } else {
        usleep(PAUSE_US);
    }
    gpuline_end();
    return now_ns() - start_ns;
}

int main(int count, char **words)
{
    const char *source =
        "kernel void spin(global float *x, int n) { float v = *x; while (n--) v = v * v - 1.5f; *x = v; }";
    const char *cause = count > 1 ? words[1] : "";
    bool is_fixed = count > 2, syncs = strcmp(cause, "host-sync") == 0,
         copies = strcmp(cause, "same-stream") == 0;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue copy_queue = is_fixed ? clCreateCommandQueue(context, device, 0, NULL) : queue;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    kernel = clCreateKernel(program, "spin", NULL);
    cl_mem value = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(float), &(float){0.1F}, NULL);
    cl_mem from = clCreateBuffer(context, 0, COPY_BYTES, NULL, NULL),
           to = clCreateBuffer(context, 0, COPY_BYTES, NULL, NULL);
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &value));
    check(pipe(pipe_ends));

    long paused_ns = 0;
    for (int step = 0; step < STEPS; step++) {
        launch(queue, syncs || copies ? LONG_KERNEL : 1);
        if (copies)
            check(clEnqueueCopyBuffer(copy_queue, from, to, 0, 0, COPY_BYTES, 0, NULL, NULL));
        if (syncs && !is_fixed)
            check(clFinish(queue));
        if (syncs || (!copies && !is_fixed))
            paused_ns += pause_in("prepare", strcmp(cause, "host-blocked") == 0);
    }
    launch(queue, 1);
    check(clFinish(queue));
    check(clFinish(copy_queue));
    printf("%ld\n", paused_ns);
    return 0;
}
