/* The cost of one region in the program's own thread. Usage: region_cost HOW COUNT [PER_SECOND]
 * It prints nanoseconds a region, and the peak resident kilobytes. */
#include <gpuline/gpuline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/pool.h"
#ifdef HAS_PEERS
#include "region_peers.h"
#endif

#define BATCH 1000

static void bare_counter_reads(long count)
{
    for (long i = 0; i < count; i++) {
        uint64_t begin = clock_cycles(), end = clock_cycles();
        __asm__ volatile("" : : "r"(begin), "r"(end));
    }
}

static void our_regions(long count)
{
    for (long i = 0; i < count; i++) {
        GPULINE_BEGIN("region");
        __asm__ volatile("" : : : "memory");
        GPULINE_END();
    }
}

/* Not from getrusage, whose peak starts at the parent's. */
static long peak_kb(void)
{
    char line[128];
    long kb = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            kb = strtol(line + strlen("VmHWM:"), NULL, 10);
    if (status)
        fclose(status);
    return kb;
}

int main(int argument_count, char **words)
{
    void (*run)(long) = argument_count < 3                 ? NULL
                        : strcmp(words[1], "counter") == 0 ? bare_counter_reads
                                                           : our_regions;
#ifdef HAS_PEERS
    run = run && strcmp(words[1], "lttng") == 0  ? lttng_regions
          : run && strcmp(words[1], "otf2") == 0 ? otf2_regions
                                                 : run;
#endif
    if (!run)
        return 2;
    long count = strtol(words[2], NULL, 10);
    double period_ns = argument_count > 3 ? 1e9 / strtod(words[3], NULL) : 0;
    uint64_t start_ns = clock_now_ns();
    if (period_ns == 0)
        run(count);
    for (long done = 0; period_ns > 0 && done < count; done += BATCH) {
        while ((double)(clock_now_ns() - start_ns) < (double)done * period_ns)
            continue;
        run(BATCH);
    }
    double cost_ns = (double)(clock_now_ns() - start_ns) / (double)count;
    printf("%.3f %ld\n", cost_ns, peak_kb());
    return 0;
}
