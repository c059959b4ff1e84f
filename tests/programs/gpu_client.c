/* gpu_client NAME FRAMES MICROSECONDS PAUSE: in each frame it submits a copy and a draw that depends on it to
 * the guest's test GPU, waits for the draw, and pauses. */
#include <fcntl.h>
#include <gpuline/gpuline.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../guest/testgpu.h"

#define COPY_MICROSECONDS 10000

static void submit(int gpu, const char *what, long frame, struct testgpu_request request)
{
    char name[64];
    snprintf(name, sizeof name, "%s %ld", what, frame);
    gpuline_begin(name);
    if (write(gpu, &request, sizeof request) < 0)
        exit(1);
    gpuline_end();
}

int main(int argc, char **argv)
{
    int gpu = open("/dev/testgpu", O_RDWR);
    if (argc != 5 || gpu < 0)
        return 1;
    prctl(PR_SET_NAME, argv[1]);
    gpuline_frame();
    for (long frame = 0; frame < strtol(argv[2], NULL, 10); frame++) {
        submit(gpu, "upload", frame, (struct testgpu_request){TESTGPU_COPY, COPY_MICROSECONDS, 0});
        submit(gpu, "draw", frame,
               (struct testgpu_request){TESTGPU_GFX, (unsigned)strtol(argv[3], NULL, 10), 1});
        if (read(gpu, &(char){0}, 1) < 0)
            return 1;
        usleep((useconds_t)strtol(argv[4], NULL, 10));
        gpuline_frame();
    }
    return 0;
}
