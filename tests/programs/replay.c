/* replay STAND-IN < SCRIPT: a program that does what each line says. Lines that are not handled here go to the
 * vendor stand-in, which is loaded as a program would load the real library. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../standins/roctx.h"
#include "../standins/script.h"

#ifdef HAS_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

static bool annotate(const char *line)
{
    static uint64_t range;
    const char *name = text_of(line, "name");
    if (is_command(line, "roctx-push"))
        printf("%d\n", roctxRangePushA(name));
    else if (is_command(line, "roctx-pop"))
        printf("%d\n", roctxRangePop());
    else if (is_command(line, "roctx-start"))
        printf("%llu\n", (unsigned long long)(range = roctxRangeStartA(name)));
    else if (is_command(line, "roctx-stop"))
        roctxRangeStop(range);
    else if (is_command(line, "roctx-mark"))
        roctxMarkA(name);
#ifdef HAS_NVTX
    else if (is_command(line, "push"))
        nvtxRangePushA(name);
    else if (is_command(line, "pop"))
        nvtxRangePop();
    else if (is_command(line, "start"))
        range = nvtxRangeStartA(name);
    else if (is_command(line, "end"))
        nvtxRangeEnd(range);
#endif
    else
        return false;
    return true;
}

/* Makes a queue on the first device, through the system's loader. */
static void start_opencl(void)
{
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    cl_platform_id platform;
    cl_device_id device;
    REQUIRE(loader);
#define OPENCL(name) ((__typeof__(&(name)))dlsym(loader, #name))
    REQUIRE(OPENCL(clGetPlatformIDs)(1, &platform, NULL) == CL_SUCCESS);
    REQUIRE(OPENCL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
    cl_context context = OPENCL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    REQUIRE(OPENCL(clCreateCommandQueueWithProperties)(context, device, NULL, NULL));
}

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    __typeof__(&standin_command) command =
        library ? (__typeof__(command))dlsym(library, "standin_command") : NULL;
    static char line[16384];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        if (is_command(line, "sleep")) {
            usleep(1000 * (unsigned)number_of(line, "ms"));
        } else if (is_command(line, "echo")) {
            puts(line);
            fflush(stdout);
        } else if (is_command(line, "kill")) {
            raise(SIGKILL);
        } else if (is_command(line, "fork-and-exit")) {
            if (fork() == 0)
                exit(0);
            wait(NULL);
        } else if (is_command(line, "launcher")) { /* stops it, so that the pool fills, or lets it go on */
            kill(getppid(), number_of(line, "runs") ? SIGCONT : SIGSTOP);
        } else if (is_command(line, "load")) {
            REQUIRE(dlopen(text_of(line, "name"), RTLD_NOW));
        } else if (is_command(line, "opencl")) {
            start_opencl();
        } else if (is_command(line, "inject")) { /* as a driver would, with no stand-in for CUPTI */
            const char *path = getenv("CUDA_INJECTION64_PATH");
            printf("%d\n", ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))());
        } else if (!annotate(line)) {
            REQUIRE(command);
            command(line);
        }
    }
    return 0;
}
