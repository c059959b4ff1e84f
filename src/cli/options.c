#include "cli/options.h"

#include "base/decimal.h"
#include "base/units.h"
#include "model/span.h"

#define HELP_COLUMN 28

const struct option_row option_table[OPTION_COUNT] = {
    [OPTION_OUTPUT] = {"output", 'o', "FILE", "where to write"},
    [OPTION_TRACE] =
        {"trace", 0, "LIST",
         "sources to record: opencl,cuda,nvtx,hip,roctx,mpi,openmp,\nkokkos,caliper,vulkan,opengl,io "
         "(default: all but io)"},
    [OPTION_STACKS] = {"stacks", 0, NULL, "also the stack of each call, and samples of each thread"},
    [OPTION_SAMPLE_RATE] = {"sample-rate", 0, "HZ",
                            "with --stacks, samples a second; 0 for none (default: 250)"},
    [OPTION_SYSTEM] = {"system", 0, NULL, "also the kernel's GPU jobs, vblanks and CPU scheduling"},
    [OPTION_EVENTS] = {"events", 0, "LIST", "with --system, these kernel events too: irq,kmem:kmalloc"},
    [OPTION_GPU_COUNTERS] = {"gpu-counters", 0, NULL,
                             "also the GPUs' clocks, power, temperature and throttling"},
    [OPTION_PAUSED] = {"paused", 0, NULL, "record only between gpuline start and gpuline stop"},
    [OPTION_DELAY] = {"delay", 0, "TIME", "start recording this long after the program starts"},
    [OPTION_DURATION] = {"duration", 0, "TIME", "stop recording after this long; the program runs on"},
    [OPTION_CAPTURE_RANGE] = {"capture-range", 0, "NAME",
                              "record only inside this region or range, or with\ncudaProfilerApi, from "
                              "cudaProfilerStart to Stop"},
    [OPTION_INCLUDE_REGIONS] = {"include-regions", 0, "LIST",
                                "only the regions with these names, such as 'solve,halo_*'"},
    [OPTION_EXCLUDE_REGIONS] = {"exclude-regions", 0, "LIST", "no regions or calls with these names"},
    [OPTION_LAST] =
        {"last", 0, "TIME",
         "keep only this long before the end, and before each\nsnapshot; SIGUSR1 to gpuline takes one"},
    [OPTION_SNAPSHOT_WHEN] = {"snapshot-when", 0, "NAME:TIME",
                              "take one when that region, or a frame, lasts longer"},
    [OPTION_COARSE] = {"coarse", 0, NULL, "time Vulkan and OpenGL by the submit, not by the pass"},
    [OPTION_LIBOMP] = {"libomp", 0, NULL, "run a program built by GCC on LLVM's OpenMP runtime"},
    [OPTION_PYTORCH] = {"pytorch", 0, NULL, "PyTorch's operators, modules, steps and GPU memory"},
    [OPTION_BUFFER] = {"buffer", 0, "SIZE", "shared memory for events (default: 64M)"},
    [OPTION_NO_DROP] = {"no-drop", 0, NULL, "when that is full, make the program wait"},
    [OPTION_PRELOAD] = {"preload", 0, NULL, "reach OpenCL by LD_PRELOAD, for loaders without layers"},
    [OPTION_WAIT_FOR_CHILDREN] =
        {"wait-for-children", 0, NULL,
         "go on until daemons and background processes\nthat the program started have ended too"},
    [OPTION_QUIET] = {"quiet", 'q', NULL, "print no summary at the end"},
    [OPTION_KIND] = {"kind", 0, "LIST", "only these: kernel,copy,memset,api,region,sync,mark,counter..."},
    [OPTION_NAME] = {"name", 0, "REGEX", "only names that match this extended regular expression"},
    [OPTION_WHERE] =
        {"where", 0, "FILTER",
         "only spans whose columns and arguments pass:\n= != < <= > >= ~ (contains), && || ! and brackets"},
    [OPTION_BUDGET] = {"budget", 0, "TIME", "how long a frame may take (default: the refresh interval)"},
    [OPTION_CRTC] = {"crtc", 0, "N", "whose vblanks count (default: the display with the most)"},
    [OPTION_STEP] = {"step", 0, "REGEX", "the regions that are steps (default: found)"},
    [OPTION_PID] = {"pid", 0, "N", "in a system trace, whose GPU jobs to explain"},
    [OPTION_CRITICAL_PATH] = {"critical-path", 0, NULL, "also the chain of work that set the run's length"},
    [OPTION_WHAT_IF] = {"what-if", 0, "REGEX=SPEED",
                        "the run's length with those spans at 2x, or gone; may be repeated"},
    [OPTION_MIN_OVERLAP] = {"min-overlap", 0, "PERCENT", "the least share of copying that kernels must hide"},
    [OPTION_MAX_IDLE] = {"max-idle", 0, "PERCENT", "the most that GPUs may idle"},
    [OPTION_MAX_STEP] = {"max-step", 0, "TIME", "the longest that the median step may take"},
    [OPTION_MAX_STEP_IDLE] = {"max-step-idle", 0, "PERCENT", "the most of its steps that any GPU may idle"},
    [OPTION_MAX_EXPOSED_COMMUNICATION] = {"max-exposed-communication", 0, "PERCENT",
                                          "the most of its steps that any GPU may only communicate"},
    [OPTION_MAX_MEMORY] = {"max-memory", 0, "SIZE", "the most that a process may have allocated on a device"},
    [OPTION_MAX_REGION] = {"max-region", 0, "NAME:TIME",
                           "the longest that any such span may take; may be repeated"},
    [OPTION_MAX_LATE_FRAMES] = {"max-late-frames", 0, "N", "how many frames may be late"},
    [OPTION_MIN_FPS] = {"min-fps", 0, "RATE", "the least frame rate"},
    [OPTION_MIN_LOW_FPS] = {"min-low-fps", 0, "RATE", "the least rate over the slowest 1% of the frames"},
    [OPTION_BASELINE] = {"baseline", 0, "FILE", "a run that this one must not be slower than"},
    [OPTION_TOLERANCE] = {"tolerance", 0, "PERCENT", "by how much it may be (default: 10%)"},
    [OPTION_CHECK_FORMAT] = {"format", 0, "FORMAT", "text (default), json, junit or markdown"},
    [OPTION_COMPARE] = {"compare", 0, NULL, "show two runs, one above the other"},
    [OPTION_FORMAT] = {"format", 0, "FORMAT", "table (default), csv or json"},
    [OPTION_ARGUMENTS] = {"arguments", 0, NULL, "in Parquet, add a column with each span's arguments as JSON"},
    [OPTION_BY] = {"by", 0, "WHAT", "op (default), shape, module, line, category or forward"},
    [OPTION_PEAK] = {"peak", 0, "RATES", "the devices' peaks, such as 989TFLOP/s,3.35TB/s, or their model"},
    [OPTION_WEIGHT] = {"weight", 0, "WHAT", "of .folded stacks: time (default), gpu, idle or samples"},
    [OPTION_TOP] = {"top", 0, "N", "how many names each list shows (default: 10)"},
    [OPTION_ONCE] = {"once", 0, NULL, "print one screen, and exit"},
    [OPTION_FULL] = {"full", 0, NULL, "the whole trace, not just a sample or where the GPU worked"},
    [OPTION_ALL_ROWS] = {"all-rows", 0, NULL, "also rows of markers, waits, counters and kernel events"},
    [OPTION_PORT] = {"port", 0, "N", "the port to listen on (default: any free one)"},
    [OPTION_NO_OPEN] = {"no-open", 0, NULL, "do not start a browser"},
    [OPTION_SCHEDULER] = {"scheduler", 0, "ADDRESS",
                          "Dask's scheduler, or its --scheduler-file (default: start one here)"},
    [OPTION_WORKERS] = {"workers", 0, "N", "how many workers to start here (default: one for each core)"},
    [OPTION_CLEAR] = {"clear", 0, NULL, "remove them all"},
    [OPTION_FROM] = {"from", 0, "TIME", "start of the range, such as 1.5ms, or -10s from the end"},
    [OPTION_TO] = {"to", 0, "TIME", "end of the range"},
    [OPTION_ABSOLUTE] = {"absolute", 0, NULL, "times on the source's clock, not from the first event"},
    [OPTION_JSON] = {"json", 0, NULL, "print JSON"},
    [OPTION_WIDTH] = {"width", 0, "N", "columns of text (default: the terminal's), or pixels of SVG"},
    [OPTION_ASCII] = {"ascii", 0, NULL, "plain ASCII with no colour"},
    [OPTION_COLOR] = {"color", 0, "WHEN", "auto (default; honours NO_COLOR), always or never"},
    [OPTION_KERNEL_ROWS] = {"kernel-rows", 0, "REGEX",
                            "rows of JSON or Perfetto to read as kernels,\nby PROCESS/ROW"},
    [OPTION_COPY_ROWS] = {"copy-rows", 0, "REGEX", "the same for copies"},
    [OPTION_MEMORY] = {"memory", 0, "SIZE", "memory budget, such as 256M (default: 1G)"},
    [OPTION_HELP] = {"help", 'h', NULL, "show this help"},
};

/* "--name", "--name=value", "-x" or "-xvalue". */
static int find_option(const char *word, option_bits accepted, const char **attached)
{
    bool is_long = word[1] == '-';
    size_t end = is_long ? strcspn(word, "=") : 2;
    *attached = word[end] ? word + end + is_long : NULL;
    for (int id = 0; id < OPTION_COUNT; id++)
        if (accepted & OPTION_BIT(id) &&
            (is_long ? slice_is((struct slice){word + 2, end - 2}, option_table[id].name)
                     : word[1] == option_table[id].letter))
            return id;
    return -1;
}

bool options_parse(struct options *options, char **words, option_bits accepted, bool operands_end_options,
                   struct error *error)
{
    for (bool only_operands = false; *words; words++) {
        if (only_operands || (*words)[0] != '-' || (*words)[1] == '\0') {
            *ARRAY_PUSH(options->operands) = *words;
            only_operands |= operands_end_options;
            continue;
        }
        if ((only_operands = strcmp(*words, "--") == 0))
            continue;
        const char *value;
        int id = find_option(*words, accepted, &value);
        if (id < 0)
            return error_set(error, ERROR_USAGE, "unknown option %s", *words);
        if (value && !option_table[id].value)
            return error_set(error, ERROR_USAGE, "--%s takes no value", option_table[id].name);
        if (!value && option_table[id].value && !(value = *++words))
            return error_set(error, ERROR_USAGE, "--%s needs a %s", option_table[id].name,
                             option_table[id].value);
        options->values[id] = value ? value : "";
        *ARRAY_PUSH(options->given) = (struct given_option){(enum option_id)id, options->values[id]};
    }
    *ARRAY_PUSH(options->operands) = NULL;
    options->operands.count--;
    return true;
}

void options_write_help(struct buffer *out, option_bits accepted)
{
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (!(accepted & OPTION_BIT(id)))
            continue;
        size_t start = out->size;
        buffer_put_string(out, "  ");
        if (option_table[id].letter)
            buffer_printf(out, "-%c, ", option_table[id].letter);
        buffer_printf(out, "--%s %s", option_table[id].name,
                      option_table[id].value ? option_table[id].value : "");
        if (out->size - start > HELP_COLUMN) {
            buffer_put_char(out, '\n');
            start = out->size;
        }
        for (struct slice rest = slice_of(option_table[id].help); rest.size; start = out->size) {
            buffer_repeat(out, " ", HELP_COLUMN - MIN_OF(out->size - start, HELP_COLUMN - 1));
            buffer_put_slice(out, slice_split(&rest, '\n'));
            buffer_put_char(out, '\n');
        }
    }
}

bool option_duration(const struct options *options, enum option_id id, int64_t *value, struct error *error)
{
    const char *text = options->values[id];
    return !text || duration_parse(text, value) ||
           error_set(error, ERROR_USAGE, "--%s %s: expected a time such as 250us, 1.5ms or 2s",
                     option_table[id].name, text);
}

bool option_size(const struct options *options, enum option_id id, size_t least, size_t most, size_t *value,
                 struct error *error)
{
    const char *text = options->values[id];
    return !text || (size_parse(text, value) && *value >= least && *value <= most) ||
           error_set(error, ERROR_USAGE, "--%s %s: expected a size such as 256M, from %zuM to %zuG",
                     option_table[id].name, text, least / MIB, most / KIB / MIB);
}

bool option_number(const struct options *options, enum option_id id, size_t least, size_t most, size_t *value,
                   struct error *error)
{
    const char *text = options->values[id];
    int64_t number = (int64_t)*value;
    if (text && (!integer_parse(slice_of(text), &number) || number < (int64_t)least || number > (int64_t)most))
        return error_set(error, ERROR_USAGE, "--%s %s: expected a whole number from %zu to %zu",
                         option_table[id].name, text, least, most);
    *value = (size_t)number;
    return true;
}

static bool find_name(enum option_id id, struct slice text, const char *const *names, int count, int *value,
                      struct error *error)
{
    if ((*value = name_index(names, count, text)) >= 0)
        return true;
    struct buffer choices = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&choices, "%s%s", i ? ", " : "", names[i]);
    error_set(error, ERROR_USAGE, "--%s: \"%.*s\" is not one of %s", option_table[id].name, SLICE_ARGS(text),
              buffer_string(&choices));
    buffer_free(&choices);
    return false;
}

bool option_choice(const struct options *options, enum option_id id, const char *const *names, int count,
                   int *value, struct error *error)
{
    return !options->values[id] || find_name(id, slice_of(options->values[id]), names, count, value, error);
}

bool option_set(const struct options *options, enum option_id id, const char *const *names, int count,
                uint32_t *value, struct error *error)
{
    if (!options->values[id])
        return true;
    struct slice rest = slice_of(options->values[id]);
    *value = 0;
    do {
        int index;
        if (!find_name(id, slice_trim(slice_split(&rest, ',')), names, count, &index, error))
            return false;
        *value |= UINT32_C(1) << index;
    } while (rest.size);
    return true;
}
