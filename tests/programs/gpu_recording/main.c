/* Writes the .recording of a simulated GPU run. The same arguments give the same file. It prints the words that
 * name what the run has. */
#include "simulation.h"

#include <errno.h>
#include <stdlib.h>

static const struct {
    const char *word, *meaning;
} features[FEATURE_COUNT] = {
    [REGIONS] = {"regions", "nested annotated regions, one of them open for the whole run"},
    [OPERATORS] = {"operators", "a framework's operator around each launch"},
    [NVTX] = {"nvtx", "ranges: of the whole run, with the same kernels as their child, and across threads"},
    [BACKWARD_THREAD] = {"backward", "a second thread launches the backward pass"},
    [DRIVER_CALLS] = {"driver", "a driver's call inside each call, with the same correlation"},
    [STREAMS] = {"streams", "a second busy stream"},
    [RARE_STREAMS] = {"rare-streams", "a stream that is used once in each step, and one only at the start"},
    [DEEP_QUEUE] = {"deep", "the device is up to 1,024 launches behind the host"},
    [COPIES] = {"copies", "copies and memsets"},
    [GRAPHS] = {"graphs", "a graph of 60 kernels in each step"},
    [SYNCS] = {"syncs", "the host waits for a stream or an event"},
    [EVENTS] = {"events", "streams wait for each other's events"},
    [SYNC_IDS] = {"sync-ids", "each recording of an event has a number, as in newer CUPTIs"},
    [ALLOCATIONS] = {"allocations",
                     "a block for the whole run, and one for each step; with operators, tensors too"},
    [NCCL] = {"nccl", "collective kernels"},
    [MESSAGES] = {"messages", "MPI's sends and receives"},
    [UNORDERED] = {"unordered", "the same, and some receives complete out of the order of posting"},
    [COLLECTIVES] = {"collectives", "MPI's collectives, blocking and not"},
    [CLOCK_OFFSET] = {"offset", "the device's clock is offset from the host's"},
    [CLOCK_DRIFT] = {"drift", "the same, and it drifts"},
    [OPENCL] = {"opencl", "OpenCL in place of CUDA; it has no graphs, allocations or driver's calls"},
    [LATE_THREAD] = {"late-thread", "a quiet thread's records come only at 60% of the run and at its end"},
    [LATE_STREAM] = {"late-stream", "the same for the work of a busy stream"},
    [LATE_DEVICE] = {"late-device", "a device's model and identity come at 40%"},
    [OLD_EVENT] = {"old-event", "waits, from 70% on, for an event that was recorded at the start"},
    [NO_WORK] = {"no-work", "launches whose work has no record, at 20% and 60%"},
    [NO_LAUNCH] = {"no-launch", "work whose launch has no record, at the start, 40% and 80%"},
    [CAPTURE] = {"capture", "launches that are captured into a graph, at 10% and 60%"},
    [LONG_KERNEL] = {"long-kernel", "a kernel from 30% to 60%, which holds back the buffer that it is in"},
    [PAUSE] = {"pause", "capture pauses at 50%"},
    [SHARED_DEVICE] = {"shared-device", "two processes use each device"},
    [CUT_OFF] = {"cut-off", "the file ends within a frame, and lacks what was still held"},
};

static int usage(void)
{
    fprintf(stderr, "usage: gpu_recording OUT SEED EVENTS [WORD...]\n\n"
                    "A run has launches and kernels, and what its words add. With no words it is `mixed`.\n"
                    "  mixed          the seed's choice of the ordinary features\n"
                    "  all            all ordinary features but opencl\n"
                    "  unkind         the seed's choice of the unkind features\n"
                    "  -WORD          without that feature, if an earlier word brought it\n"
                    "  processes=N    1 to 4\n"
                    "  layers=N       1 to 200\n");
    for (enum feature i = 0; i < FEATURE_COUNT; i++)
        fprintf(stderr, "%s  %-14s %s\n",
                i == 0              ? "Ordinary:\n"
                : i == FIRST_UNKIND ? "Unkind:\n"
                                    : "",
                features[i].word, features[i].meaning);
    return 2;
}

static bool read_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && *end == '\0';
}

static bool read_setting(const char *word, const char *prefix, int most, int *setting)
{
    uint64_t number;
    if (!slice_starts_with(slice_of(word), prefix) || !read_number(word + strlen(prefix), &number) ||
        number < 1 || number > (uint64_t)most)
        return false;
    *setting = (int)number;
    return true;
}

static void choose_ordinary(void)
{
    for (enum feature i = 0; i < MESSAGES; i++)
        run.has[i] |= random_between(0, 3) > 0;
    for (enum feature i = MESSAGES; i < FIRST_UNKIND; i++)
        run.has[i] |= random_between(0, i == OPENCL ? 5 : 2) == 0;
}

static bool read_word(const char *word)
{
    if (strcmp(word, "mixed") == 0) {
        choose_ordinary();
        return true;
    }
    if (strcmp(word, "all") == 0) {
        for (enum feature i = 0; i < OPENCL; i++)
            run.has[i] = true;
        return true;
    }
    if (strcmp(word, "unkind") == 0) {
        for (enum feature i = FIRST_UNKIND; i < FEATURE_COUNT; i++)
            run.has[i] |= random_between(0, 3) == 0;
        return true;
    }
    for (enum feature i = 0; i < FEATURE_COUNT; i++)
        if (strcmp(word + (*word == '-'), features[i].word) == 0) {
            run.has[i] = *word != '-';
            return true;
        }
    return read_setting(word, "processes=", PROCESSES_MAX, &run.process_count) ||
           read_setting(word, "layers=", LAYERS_MAX, &run.layers);
}

static void seed_random(uint64_t seed)
{
    /* Neighbouring seeds must not start alike. */
    run.random = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
    run.random = (run.random ^ run.random >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
}

int main(int count, char **arguments)
{
    uint64_t seed;
    if (count < 4 || !read_number(arguments[2], &seed) || !read_number(arguments[3], &run.events))
        return usage();
    seed_random(seed);
    run.layers = (int)random_between(2, 24);
    if (count == 4)
        choose_ordinary();
    for (int i = 4; i < count; i++)
        if (!read_word(arguments[i]))
            return usage();
    run.has[MESSAGES] |= run.has[UNORDERED];
    bool needs_two = run.has[MESSAGES] || run.has[COLLECTIVES] || run.has[SHARED_DEVICE];
    if (run.process_count == 0)
        run.process_count =
            needs_two || run.has[NCCL] ? (int)random_between(needs_two ? 2 : 1, PROCESSES_MAX) : 1;

    /* So that the printed words give the same file. */
    seed_random(seed);
    bool is_open = output_open(arguments[1]);
    if (is_open)
        train();
    if (!is_open || !output_close(run.has[CUT_OFF])) {
        fprintf(stderr, "gpu_recording: %s: %s\n", arguments[1], strerror(errno));
        return 1;
    }
    printf("processes=%d layers=%d", run.process_count, run.layers);
    for (enum feature i = 0; i < FEATURE_COUNT; i++)
        if (run.has[i])
            printf(" %s", features[i].word);
    printf("\n");
    return 0;
}
