/* generate_kineto BYTES [RANK]: writes a trace shaped like PyTorch's, of about that size, to standard output.
 * It has training steps of nested operators, launch calls, kernels with long names on several streams, copies
 * and flows; a rank's steps end in a collective, to which rank 3 comes late. Its known totals go to standard
 * error as JSON. The same arguments always give the same bytes. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PID 41207
#define KERNEL_NAMES 160
#define OPERATORS_PER_STEP 300
#define STEP_NS 10000000
#define LATE_RANK 3
#define STEP_BYTES 520000

struct generator {
    uint64_t random;
    uint64_t events;
    int64_t host_ns, stream_ns[3];
    int64_t correlation, external_id;
    int64_t kernels, copies, kernel_ns, copy_ns, copy_bytes;
};

static int64_t below(struct generator *generator, int64_t limit)
{
    generator->random = generator->random * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(generator->random >> 33) % limit;
}

#define MICROSECONDS "%" PRId64 ".%03" PRId64
#define SPLIT(ns) (ns) / 1000, (ns) % 1000

static void open_span(struct generator *generator, const char *category, const char *name, int pid, int tid,
                      int64_t start_ns, int64_t ns)
{
    printf("%s\n  {\n    \"ph\": \"X\", \"cat\": \"%s\", \"name\": \"%s\", \"pid\": %d, \"tid\": %d,\n"
           "    \"ts\": " MICROSECONDS ", \"dur\": " MICROSECONDS
           ",\n    \"args\": {\n      \"External id\": %" PRId64,
           generator->events ? "," : "", category, name, pid, tid, SPLIT(start_ns), SPLIT(ns),
           generator->external_id);
    generator->events++;
}

static void close_with_flow(struct generator *generator, char phase, int pid, int tid, int64_t time_ns)
{
    printf(", \"correlation\": %" PRId64 "\n    }\n  },\n  {\n    \"ph\": \"%c\", \"id\": %" PRId64
           ", \"pid\": %d, \"tid\": %d, "
           "\"ts\": " MICROSECONDS ",\n    \"cat\": \"ac2g\", \"name\": \"ac2g\"%s\n  }",
           generator->correlation, phase, generator->correlation, pid, tid, SPLIT(time_ns),
           phase == 'f' ? ", \"bp\": \"e\"" : "");
}

static void add_operator(struct generator *generator, int number, int64_t ns)
{
    static const char *const names[] = {"aten::linear",     "aten::addmm", "aten::copy_",
                                        "aten::layer_norm", "aten::gelu",  "aten::empty_strided"};
    generator->external_id++;
    open_span(generator, "cpu_op", names[number % 6], PID, PID, generator->host_ns, ns);
    printf(",\"Record function id\": 0, \"Input type\": [\"c10::BFloat16\", \"c10::BFloat16\", \"Scalar\"], "
           "\"Input Dims\": [[32, %d, 1024], [1024, 4096], []], \"Ev Idx\": %" PRId64 "\n    }\n  }",
           64 << number % 5, generator->external_id - 1);
}

static void add_device_work(struct generator *generator, int number)
{
    int is_copy = number % 12 == 0, stream = is_copy ? 1 : number % 41 == 0 ? 2 : 0, tid = 7 + 6 * stream;
    int64_t call_ns = 3000 + below(generator, 4000), ns = 2000 + number % 37 * 900 + below(generator, 600);
    generator->correlation += 1 + number % 5;
    open_span(generator, "cuda_runtime", is_copy ? "cudaMemcpyAsync" : "cudaLaunchKernel", PID, PID,
              generator->host_ns, call_ns);
    printf(", \"cbid\": %d", is_copy ? 41 : 211);
    close_with_flow(generator, 's', PID, PID, generator->host_ns);
    generator->host_ns += call_ns;

    char name[512];
    int64_t *free_ns = &generator->stream_ns[stream];
    int64_t start_ns =
        (*free_ns > generator->host_ns ? *free_ns : generator->host_ns) + 700 + below(generator, 600);
    *free_ns = start_ns + ns;
    snprintf(
        name, sizeof name,
        "void at::native::vectorized_elementwise_kernel<4, at::native::Functor%d<c10::BFloat16, float>, "
        "std::array<char*, 3ul> >(int, at::native::Functor%d<c10::BFloat16, float>, std::array<char*, 3ul>)",
        number % KERNEL_NAMES, number % KERNEL_NAMES);
    open_span(generator, is_copy ? "gpu_memcpy" : "kernel", is_copy ? "Memcpy HtoD (Pinned -> Device)" : name,
              0, tid, start_ns, ns);
    printf(", \"device\": 0, \"context\": 1, \"stream\": %d", tid);
    if (is_copy) {
        printf(", \"bytes\": %d, \"memory bandwidth (GB/s)\": %.15g", 4096 * (number + 1),
               4096.0 * (number + 1) / (double)ns);
        generator->copies++;
        generator->copy_ns += ns;
        generator->copy_bytes += (int64_t)4096 * (number + 1);
    } else {
        printf(", \"queued\": 0, \"registers per thread\": %d, \"shared memory\": 0, \"blocks per SM\": %.6f, "
               "\"grid\": [%d, 1, 1], "
               "\"block\": [128, 1, 1], \"est. achieved occupancy %%\": %d",
               16 + number % 9 * 8, number / 108.0, number, number % 100);
        generator->kernels++;
        generator->kernel_ns += ns;
    }
    close_with_flow(generator, 'f', 0, tid, start_ns);
}

static void add_step(struct generator *generator, long rank)
{
    int64_t step_ns = generator->host_ns;
    generator->host_ns++;
    for (int number = 0; number < OPERATORS_PER_STEP; number++) {
        int64_t start_ns = generator->host_ns;
        add_operator(generator, number, 16000 + below(generator, 2000));
        generator->host_ns += 500 + below(generator, 1500);
        add_operator(generator, number / 2, 11000 + below(generator, 2000));
        generator->host_ns += 500 + below(generator, 2500);
        add_device_work(generator, number);
        generator->host_ns = start_ns + 18000 + below(generator, 5000);
    }
    if (rank >= 0) {
        int64_t ns = rank == LATE_RANK ? 300000 : 1500000 + below(generator, 100000);
        open_span(generator, "kernel",
                  "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)", 0, 31,
                  step_ns + STEP_NS - ns, ns);
        printf(", \"device\": 0, \"stream\": 31\n    }\n  }");
        generator->kernels++;
        generator->kernel_ns += ns;
    }
    open_span(generator, "user_annotation", "ProfilerStep", PID, PID, step_ns, STEP_NS);
    printf("\n    }\n  }");
    generator->host_ns = step_ns + STEP_NS;
}

int main(int argc, char **argv)
{
    uint64_t wanted = argc == 2 || argc == 3 ? strtoull(argv[1], NULL, 10) : 0;
    long rank = argc == 3 ? strtol(argv[2], NULL, 10) : -1;
    if (wanted == 0) {
        fprintf(stderr, "usage: %s BYTES [RANK]\n", argv[0]);
        return 2;
    }
    /* Each rank's clock is a little off. */
    struct generator generator = {.random = (uint64_t)rank + 2,
                                  .host_ns = 4458676456914077 + rank % 5 * 900000};
    printf("{\n  \"schemaVersion\": 1,\n  \"deviceProperties\": [{\"id\": 0, \"name\": \"Generated GPU\"}],\n");
    if (rank >= 0)
        printf("  \"distributedInfo\": {\"rank\": %ld},\n", rank);
    printf("  \"traceEvents\": [");
    for (uint64_t step = 0; step * STEP_BYTES < wanted; step++)
        add_step(&generator, rank);
    printf("\n  ],\n  \"baseTimeNanoseconds\": 1711964646000000000\n}\n");
    fprintf(stderr,
            "{\"events\": %" PRIu64 ", \"kernels\": %" PRId64 ", \"copies\": %" PRId64
            ", \"kernel_ns\": %" PRId64 ", \"copy_ns\": %" PRId64 ", \"copy_bytes\": %" PRId64 "}\n",
            generator.events, generator.kernels, generator.copies, generator.kernel_ns, generator.copy_ns,
            generator.copy_bytes);
    return fflush(stdout) == 0 ? 0 : 1;
}
