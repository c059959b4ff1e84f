/* A program that does what its input says, and so runs for as long as a test wants. It repeats each line when
 * it has done it.
 *
 *   begin NAME        end        regions COUNT        mixed SEED COUNT */
#include <gpuline/gpuline.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 3
#define DEPTH_MAX 6

struct work {
    unsigned seed;
    long count;
};

/* Regions of every length, with attributes, marks, counters and frames among them. */
static void *mix(void *context)
{
    struct work *work = context;
    int depth = 0;
    for (long i = 0; i < work->count; i++) {
        int choice = rand_r(&work->seed) % 100;
        char name[16];
        snprintf(name, sizeof name, "r%d", rand_r(&work->seed) % 300);
        /* The outer ones end seldom. */
        if (choice < 45 && depth < DEPTH_MAX) {
            gpuline_begin(name);
            depth++;
        } else if (choice < 90 && depth > 0 && (depth > 2 || rand_r(&work->seed) % 3000 == 0)) {
            gpuline_end();
            depth--;
        } else if (choice >= 99) {
            gpuline_frame();
        } else if (choice >= 96) {
            gpuline_counter("level", (double)i);
        } else if (choice >= 93) {
            gpuline_mark(name);
        } else if (choice >= 90) {
            gpuline_set_int("i", i);
        }
    }
    while (depth-- > 0)
        gpuline_end();
    return NULL;
}

static void mix_on_threads(unsigned seed, long count)
{
    pthread_t threads[THREADS];
    struct work works[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        works[i] = (struct work){.seed = seed * THREADS + i, .count = count >> 3 * i};
        if (i > 0)
            pthread_create(&threads[i], NULL, mix, &works[i]);
    }
    mix(&works[0]);
    for (int i = 1; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(void)
{
    for (char line[256]; fgets(line, sizeof line, stdin); printf("%s\n", line), fflush(stdout)) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = line + strcspn(line, " ");
        if (strncmp(line, "begin ", strlen("begin ")) == 0) {
            gpuline_begin(rest + 1);
        } else if (strcmp(line, "end") == 0) {
            gpuline_end();
        } else if (strncmp(line, "mixed ", strlen("mixed ")) == 0) {
            unsigned seed = (unsigned)strtoul(rest, &rest, 10);
            mix_on_threads(seed, strtol(rest, NULL, 10));
        } else {
            for (long count = strtol(rest, NULL, 10); count > 0; count--) {
                GPULINE_BEGIN("region");
                GPULINE_END();
            }
        }
    }
    return 0;
}
