#include "core/config.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/records.h"

#define DEFAULT_POOL_BYTES ((size_t)16 << 20)
#define POOL_MIN_BYTES 1048576.0
#define AMOUNT_MAX 1e18
#define WORD_MAX_BYTES 64
/* The capture range that means cudaProfilerStart and cudaProfilerStop. */
#define CAPTURE_RANGE_PROFILER "cudaProfilerApi"

const struct config_option config_options[] = {
    {"outdir", "DIR", CONFIG_FOLDER, 0, "the folder for the files, made if need be (default: the current one)"},
    {"output", "NAME", CONFIG_FILE, 0, "each file's name; %time%, %host%, %pid% and %rank% are filled in"},
    {"trace.mpi", NULL, CONFIG_SOURCES, 1U << SOURCE_MPI, "MPI calls and messages"},
    {"trace.openmp", NULL, CONFIG_SOURCES, 1U << SOURCE_OPENMP,
     "OpenMP regions, loops, tasks, barriers and locks"},
    {"trace.io", NULL, CONFIG_SOURCES, 1U << SOURCE_IO, "POSIX I/O calls, with their paths and bytes"},
    {"trace.kokkos", NULL, CONFIG_SOURCES, 1U << SOURCE_KOKKOS, "Kokkos kernels, copies, regions and memory"},
    {"trace.pytorch", NULL, CONFIG_SOURCES, 1U << SOURCE_PYTORCH,
     "PyTorch's operators, modules, steps and GPU allocations"},
    {"trace.opencl", NULL, CONFIG_SOURCES, 1U << SOURCE_OPENCL, "OpenCL calls and commands"},
    {"trace.vulkan", NULL, CONFIG_SOURCES, 1U << SOURCE_VULKAN, "Vulkan passes, copies and frames"},
    {"trace.opengl", NULL, CONFIG_SOURCES, 1U << SOURCE_OPENGL,
     "OpenGL passes, copies and frames; needs libgpuline-opengl.so preloaded"},
    {"trace.cuda", NULL, CONFIG_SOURCES, 1U << SOURCE_CUDA | 1U << SOURCE_NVTX,
     "CUDA calls, kernels and copies, and NVTX ranges"},
    {"cuda.activities", NULL, CONFIG_SOURCES, 1U << SOURCE_CUDA | 1U << SOURCE_NVTX, "the same"},
    {"rocm.activities", NULL, CONFIG_SOURCES, 1U << SOURCE_HIP | 1U << SOURCE_ROCTX,
     "HIP calls, kernels and copies"},
    {"profile.mpi", NULL, CONFIG_SOURCES, 1U << SOURCE_MPI, "trace.mpi, as Caliper's reports call it"},
    {"profile.kokkos", NULL, CONFIG_SOURCES, 1U << SOURCE_KOKKOS, "likewise trace.kokkos"},
    {"profile.cuda", NULL, CONFIG_SOURCES, 1U << SOURCE_CUDA | 1U << SOURCE_NVTX, "likewise trace.cuda"},
    {"profile.hip", NULL, CONFIG_SOURCES, 1U << SOURCE_HIP | 1U << SOURCE_ROCTX, "likewise rocm.activities"},
    {"include_regions", "LIST", CONFIG_INCLUDED, 0,
     "only the regions with these names, such as \"solve,halo_*\""},
    {"exclude_regions", "LIST", CONFIG_EXCLUDED, 0, "no regions or calls with these names"},
    {"delay", "TIME", CONFIG_DELAY, 0, "start recording this long after the process starts"},
    {"duration", "TIME", CONFIG_DURATION, 0, "stop recording after this long"},
    {"epoch", "NANOSECONDS", CONFIG_EPOCH, 0, "count the delay from this time since 1970 instead"},
    {"capture_range", "NAME", CONFIG_CAPTURE_RANGE, 0, "record only inside this region or range"},
    {"control", "FILE", CONFIG_CONTROL, 0, "record while the run of record --paused with that file does"},
    {"last", "TIME", CONFIG_WINDOW, 0, "keep only this long before the end, and before each snapshot"},
    {"snapshot_when", "NAME:TIME", CONFIG_SLOW_REGION, 0,
     "take a snapshot when that region lasts longer than that"},
    {"snapshot_signal", "USR1|USR2", CONFIG_SIGNAL, 0, "take a snapshot on that signal"},
    {"buffer", "SIZE", CONFIG_POOL_SIZE, 0, "memory for events on their way to the file (default: 16M)"},
    {"no_drop", NULL, CONFIG_NO_DROP, 0, "when that is full, make the program wait"},
};

const size_t config_option_count = sizeof config_options / sizeof *config_options;

struct unit {
    const char *name;
    double size;
};

/* By hand, since strtod goes by the program's locale. 0 if it is not a number and one of the units. */
static double parse_amount(const char *text, const struct unit *units)
{
    double amount = 0, place = 0;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && place == 0); text++) {
        if (*text == '.')
            place = 1;
        else
            amount = place > 0 ? amount + (*text - '0') * (place /= 10) : 10 * amount + (*text - '0');
    }
    for (; units->name; units++)
        if (strcasecmp(text, units->name) == 0 && amount * units->size < AMOUNT_MAX)
            return amount * units->size;
    return 0;
}

static int64_t parse_time_ns(const char *text)
{
    static const struct unit units[] = {{"ns", 1},  {"us", 1e3},   {"ms", 1e6},
                                        {"s", 1e9}, {"min", 60e9}, {NULL, 0}};
    return (int64_t)(parse_amount(text, units) + 0.25);
}

static bool copy_text(char *to, size_t capacity, const char *text)
{
    bool fits = *text && strlen(text) < capacity;
    if (fits)
        memcpy(to, text, strlen(text) + 1);
    return fits;
}

#define COPY_TEXT(to, text) copy_text(to, sizeof(to), text)

bool config_parse_capture_range(const char *text, struct recording_choices *choices)
{
    if (!COPY_TEXT(choices->capture_name, text))
        return false;
    choices->trigger = strcmp(text, CAPTURE_RANGE_PROFILER) == 0 ? CAPTURE_BY_PROFILER : CAPTURE_BY_RANGE;
    return true;
}

static int64_t parse_epoch_ns(const char *text)
{
    char *end;
    long long ns = strtoll(text, &end, 10);
    return *end || ns < 0 || ns > INT64_MAX / 2 ? 0 : ns;
}

bool config_parse_slow_region(const char *text, struct recording_choices *choices)
{
    const char *colon = strrchr(text, ':');
    int64_t ns = colon ? parse_time_ns(colon + 1) : 0;
    if (ns == 0 || colon == text || colon - text >= CAPTURE_NAME_MAX)
        return false;
    snprintf(choices->slow_name, sizeof choices->slow_name, "%.*s", (int)(colon - text), text);
    choices->slow_ns = ns;
    return true;
}

static bool set_switch(struct config *config, const struct config_option *option, const char *value)
{
    bool on = !value || strcasecmp(value, "true") == 0 || strcmp(value, "1") == 0;
    if (on && option->kind == CONFIG_NO_DROP)
        config->choices.waits_when_full = true;
    config->choices.sources |= on ? option->sources : 0;
    config->choices.expects_openmp = config->choices.sources >> SOURCE_OPENMP & 1;
    return on || strcasecmp(value, "false") == 0 || strcmp(value, "0") == 0;
}

static bool set_value(struct config *config, enum config_kind kind, const char *value)
{
    static const struct unit sizes[] = {{"M", 1 << 20}, {"G", 1 << 30}, {NULL, 0}};
    switch (kind) {
    case CONFIG_FOLDER: config->keeps_files = true; return COPY_TEXT(config->folder, value);
    case CONFIG_FILE: return COPY_TEXT(config->file, value);
    case CONFIG_INCLUDED: return COPY_TEXT(config->choices.included, value);
    case CONFIG_EXCLUDED: return COPY_TEXT(config->choices.excluded, value);
    case CONFIG_DELAY: return (config->delay_ns = parse_time_ns(value)) > 0;
    case CONFIG_DURATION: return (config->duration_ns = parse_time_ns(value)) > 0;
    case CONFIG_EPOCH: return (config->epoch_ns = parse_epoch_ns(value)) > 0;
    case CONFIG_CAPTURE_RANGE: return config_parse_capture_range(value, &config->choices);
    case CONFIG_CONTROL: return COPY_TEXT(config->control, value);
    case CONFIG_WINDOW: return (config->choices.window_ns = parse_time_ns(value)) > 0;
    case CONFIG_SLOW_REGION: return config_parse_slow_region(value, &config->choices);
    case CONFIG_SIGNAL:
        value += strncasecmp(value, "SIG", 3) == 0 ? 3 : 0;
        config->snapshot_signal = strcasecmp(value, "USR1") == 0   ? SIGUSR1
                                  : strcasecmp(value, "USR2") == 0 ? SIGUSR2
                                                                   : 0;
        return config->snapshot_signal != 0;
    default:
        if (parse_amount(value, sizes) < POOL_MIN_BYTES)
            return false;
        config->pool_bytes = (size_t)parse_amount(value, sizes);
        return true;
    }
}

static size_t edit_distance(const char *typed, const char *name)
{
    size_t row[WORD_MAX_BYTES + 1], size = strnlen(name, WORD_MAX_BYTES);
    for (size_t k = 0; k <= size; k++)
        row[k] = k;
    for (size_t i = 0; typed[i] && i < WORD_MAX_BYTES; i++) {
        size_t diagonal = row[0]++;
        for (size_t k = 1; k <= size; k++) {
            size_t replaced = diagonal + (typed[i] != name[k - 1]),
                   shifted = 1 + (row[k] < row[k - 1] ? row[k] : row[k - 1]);
            diagonal = row[k];
            row[k] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[size];
}

/* A part of a name, such as "mpi", is nearer to it than any misspelling. */
static const struct config_option *nearest_option(const char *typed)
{
    const struct config_option *nearest = config_options;
    size_t least = SIZE_MAX;
    for (const struct config_option *option = config_options; option < config_options + config_option_count;
         option++) {
        size_t distance =
            edit_distance(typed, option->name) + (strstr(option->name, typed) ? 0 : WORD_MAX_BYTES);
        if (distance < least) {
            least = distance;
            nearest = option;
        }
    }
    return nearest;
}

bool config_set(struct config *config, const char *name, const char *value)
{
    const struct config_option *option = nearest_option(name);
    return strcmp(option->name, name) == 0 && (option->value ? value && set_value(config, option->kind, value)
                                                             : set_switch(config, option, value));
}

static void take_option(struct config *config, char *word, void (*complain)(const char *))
{
    char *value = word, *name = strsep(&value, "="), problem[CONFIG_PROBLEM_BYTES];
    const struct config_option *option = nearest_option(name);
    if (strcmp(option->name, name) != 0)
        snprintf(problem, sizeof problem, "there is no option \"%.60s\"; did you mean %s?", name, option->name);
    else if (!config_set(config, name, value))
        snprintf(problem, sizeof problem, "%s=%.60s is ignored; expected %s=%s", name, value ? value : "", name,
                 option->value ? option->value : "true|false");
    else
        return;
    complain(problem);
}

/* Words end at commas and brackets, as in "event-trace(a,b)", except within quotes. */
static const char *take_word(const char *text, char *word, size_t capacity)
{
    size_t size = 0, kept = 0;
    for (bool quoted = false; *text && (quoted || !strchr(",()", *text)); text++) {
        if (*text == '"')
            quoted = !quoted;
        else if (size + 1 < capacity && (quoted || size || *text != ' '))
            word[size++] = *text;
        kept = quoted || *text != ' ' ? size : kept;
    }
    word[kept] = '\0';
    return text + (*text != '\0');
}

void config_start(struct config *config)
{
    *config = (struct config){
        .choices.sources = 1U << SOURCE_CALIPER, .folder = ".", .pool_bytes = DEFAULT_POOL_BYTES};
}

static bool take_name(struct config *config, const char *word)
{
    bool traces = strcmp(word, CONFIG_NAME) == 0, reports = strcmp(word, CONFIG_REPORT_NAME) == 0;
    config->keeps_files |= traces;
    config->prints_report |= reports;
    /* A total that lacks events is wrong, and a report has no timeline that a wait would disturb. */
    config->choices.waits_when_full |= reports;
    return traces || reports;
}

bool config_parse(const char *text, struct config *config, void (*complain)(const char *problem))
{
    char word[PATH_MAX], problem[CONFIG_PROBLEM_BYTES];
    config_start(config);
    text = take_word(text, word, sizeof word);
    if (!take_name(config, word)) {
        snprintf(problem, sizeof problem, "\"%.60s\" is unknown, so nothing is recorded; did you mean %s?",
                 word,
                 edit_distance(word, CONFIG_REPORT_NAME) < edit_distance(word, CONFIG_NAME) ? CONFIG_REPORT_NAME
                                                                                            : CONFIG_NAME);
        complain(problem);
        return false;
    }
    while (*text) {
        text = take_word(text, word, sizeof word);
        if (*word && !take_name(config, word))
            take_option(config, word, complain);
    }
    if (!config->choices.window_ns && (config->snapshot_signal || config->choices.slow_ns))
        complain("snapshots need last=TIME; without it, everything is kept");
    return true;
}
