/* A program with 100,000 names, whose regions nest under one that lasts the whole run.
 * Usage: many_names COUNT [PER_SECOND]. Its last act is to print the time, in seconds of CLOCK_MONOTONIC. */
#include <gpuline/gpuline.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NAMES 100000
/* As in a real program, a step uses few of them, and the next step mostly the same. */
#define NAMES_IN_STEP 999
#define STEPS_PER_PHASE 20

static char names[NAMES][24];
static struct gpuline_site sites[NAMES];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void step(long number)
{
    long first = number / STEPS_PER_PHASE * NAMES_IN_STEP;
    GPULINE_BEGIN("step");
    for (long i = first; i < first + NAMES_IN_STEP; i += 3) {
        gpuline_begin_site(&sites[i % NAMES]);
        for (long inner = i + 1; inner < i + 3; inner++) {
            gpuline_begin_site(&sites[inner % NAMES]);
            GPULINE_END();
        }
        GPULINE_END();
    }
    GPULINE_END();
}

int main(int argument_count, char **words)
{
    if (argument_count < 2)
        return 2;
    for (int i = 0; i < NAMES; i++) {
        snprintf(names[i], sizeof *names, "function_%d", i);
        sites[i].name = names[i];
    }
    long steps = strtol(words[1], NULL, 10) / (NAMES_IN_STEP + 1);
    double period = argument_count > 2 ? (NAMES_IN_STEP + 1) / strtod(words[2], NULL) : 0, start = now();
    GPULINE_BEGIN("main");
    for (long number = 0; number < steps; number++) {
        while (now() - start < (double)number * period)
            continue;
        step(number);
    }
    GPULINE_END();
    printf("%.6f\n", now());
    return 0;
}
