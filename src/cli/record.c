#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "capture/launch.h"
#include "capture/source_table.h"
#include "capture/trace_maker.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "cli/record_files.h"
#include "core/config.h"
#include "core/system.h"
#include "render/summary_text.h"

#define DEFAULT_POOL_BYTES (64 * MIB)
#define DEFAULT_SAMPLE_RATE 250
#define POOL_MIN_BYTES MIB
#define POOL_MAX_BYTES (16 * KIB * MIB)

/* Set to 1, it leaves the raw files beside the trace. */
#define KEEP_VARIABLE "GPULINE_KEEP_RECORDING"

struct recording {
    struct record_files files;
    size_t memory_bytes;
    struct trace_maker maker;
    struct terminal terminal;
    bool has_own_events; /* besides the kernel's */
};

static bool read_text(const char *text, const char *flag, char *to, size_t capacity, struct error *error)
{
    if (text && (!text[0] || strlen(text) >= capacity))
        return error_set(error, ERROR_USAGE, "%s needs a name of 1 to %zu bytes", flag, capacity - 1);
    snprintf(to, capacity, "%s", text ? text : "");
    return true;
}

static bool read_sources(const struct options *options, uint32_t *sources, struct error *error)
{
    const char *names[SOURCE_COUNT];
    for (int source = 0; source < SOURCE_COUNT; source++)
        names[source] = source_table[source].name;
    if (!option_set(options, OPTION_TRACE, names, SOURCE_COUNT, sources, error))
        return false;
    *sources |= options->values[OPTION_PYTORCH] ? 1U << SOURCE_PYTORCH : 0;
    return true;
}

static bool read_choices(const struct options *options, struct recording_choices *choices, struct error *error)
{
    const char *range = options->values[OPTION_CAPTURE_RANGE], *slow = options->values[OPTION_SNAPSHOT_WHEN];
    *choices = (struct recording_choices){.sources = ((1U << SOURCE_COUNT) - 1) &
                                                     ~(1U << SOURCE_IO | 1U << SOURCE_PYTORCH),
                                          .waits_when_full = options->values[OPTION_NO_DROP]};
    if (range && !config_parse_capture_range(range, choices))
        return error_set(error, ERROR_USAGE, "--capture-range needs a name of 1 to %d bytes",
                         CAPTURE_NAME_MAX - 1);
    if (!option_duration(options, OPTION_LAST, &choices->window_ns, error))
        return false;
    if ((options->values[OPTION_LAST] || slow) && choices->window_ns <= 0)
        return error_set(error, ERROR_USAGE, "%s--last must be a time above 0",
                         slow ? "with --snapshot-when, " : "");
    if (choices->window_ns && choices->waits_when_full)
        return error_set(error, ERROR_USAGE, "--last overwrites old events, so it cannot go with --no-drop");
    if (slow && !config_parse_slow_region(slow, choices))
        return error_set(error, ERROR_USAGE,
                         "--snapshot-when %s: expected a name and a time, such as step:50ms", slow);
    return read_text(options->values[OPTION_INCLUDE_REGIONS], "--include-regions", choices->included,
                     sizeof choices->included, error) &&
           read_text(options->values[OPTION_EXCLUDE_REGIONS], "--exclude-regions", choices->excluded,
                     sizeof choices->excluded, error) &&
           read_sources(options, &choices->sources, error);
}

static bool read_options(const struct options *options, struct launch_options *launch,
                         struct recording *recording, struct error *error)
{
    *launch = (struct launch_options){.argv = options->operands.items,
                                      .extra_events = options->values[OPTION_EVENTS],
                                      .sources_named = options->values[OPTION_TRACE],
                                      .force_preload = options->values[OPTION_PRELOAD],
                                      .use_libomp = options->values[OPTION_LIBOMP],
                                      .waits_for_children = options->values[OPTION_WAIT_FOR_CHILDREN],
                                      .is_coarse = options->values[OPTION_COARSE],
                                      .has_stacks = options->values[OPTION_STACKS],
                                      .has_gpu_counters = options->values[OPTION_GPU_COUNTERS],
                                      .sample_rate = DEFAULT_SAMPLE_RATE,
                                      .pool_bytes = DEFAULT_POOL_BYTES};
    if (options->operands.count == 0 && !options->values[OPTION_SYSTEM])
        return error_set(error, ERROR_USAGE, "name the program to record, after --");
    if (options->values[OPTION_SAMPLE_RATE] && !launch->has_stacks)
        return error_set(error, ERROR_USAGE, "--sample-rate needs --stacks");
    if (options->operands.count == 0 && launch->has_stacks)
        return error_set(error, ERROR_USAGE, "--stacks needs a program, after --");
    if (options->values[OPTION_EVENTS] && !options->values[OPTION_SYSTEM])
        return error_set(error, ERROR_USAGE, "--events needs --system");
    if (options->operands.count == 0 && options->values[OPTION_SNAPSHOT_WHEN])
        return error_set(error, ERROR_USAGE,
                         "--snapshot-when needs the program whose frames or regions it watches");
    if (!read_choices(options, &launch->choices, error) ||
        !option_number(options, OPTION_SAMPLE_RATE, 0, SAMPLE_RATE_MAX, &launch->sample_rate, error) ||
        !option_duration(options, OPTION_DELAY, &launch->delay_ns, error) ||
        !option_duration(options, OPTION_DURATION, &launch->duration_ns, error))
        return false;
    if (options->values[OPTION_PAUSED] && options->values[OPTION_DELAY])
        return error_set(error, ERROR_USAGE, "--paused waits for gpuline start, so it cannot go with --delay");
    if (launch->delay_ns < 0 || (options->values[OPTION_DURATION] && launch->duration_ns <= 0))
        return error_set(error, ERROR_USAGE, "--delay cannot be negative, and --duration must be above 0");
    return option_size(options, OPTION_BUFFER, POOL_MIN_BYTES, POOL_MAX_BYTES, &launch->pool_bytes, error) &&
           option_size(options, OPTION_MEMORY, MEMORY_MIN_BYTES, MEMORY_MAX_BYTES, &recording->memory_bytes,
                       error) &&
           console_terminal(options, STDERR_FILENO, &recording->terminal, error);
}

static void report(const struct recording *recording, struct trace_reader *reader, bool quiet,
                   struct error *error)
{
    struct summary summary = {0};
    if (!quiet && summary_compute(reader, ALL_TIME, 0, &summary, error)) {
        struct buffer text = {0};
        summary_write_brief(&text, &recording->terminal, reader, &summary);
        console_say("recorded %s event%s in %s; see them with gpuline summary, timeline or list",
                    count_text(summary.events).text, plural(summary.events), recording->files.output_path);
        fputs(buffer_string(&text), stderr);
        if (system_rank_count() > 1)
            console_say(
                "the other ranks' files are beside it, with -rankN in their names; give commands all of them");
        buffer_free(&text);
    }
    summary_free(&summary);
    if (!quiet)
        console_show_info_notes(reader_notes(reader));
    /* Inside a launcher, the other ranks are not missing: they have traces of their own. */
    note_list shown = {0};
    const note_list *notes = reader_notes(reader);
    for (size_t i = 0; i < notes->count; i++)
        if (system_rank_count() <= 1 || strcmp(notes->items[i].code, "missing-ranks") != 0)
            notes_add_copy(&shown, &notes->items[i]);
    console_show_notes(&shown);
    notes_free(&shown);
}

static char *interruption_message;

static void give_up_on_trace(int number)
{
    /* NOLINTBEGIN(bugprone-signal-handler): these call only unlink and write */
    new_file_remove_unfinished();
    file_write_all(STDERR_FILENO, interruption_message, strlen(interruption_message));
    /* NOLINTEND(bugprone-signal-handler) */
    signal(number, SIG_DFL);
    raise(number);
}

/* Making a long run's trace takes a while. A signal ends that, and loses nothing. NULL undoes this. */
static void explain_interruptions(const char *raw_path)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGXCPU};
    static struct sigaction before[COUNT_OF(endings)];
    if (raw_path) {
        struct buffer text = {0};
        buffer_put_string(&text, "gpuline: interrupted; the raw recording is kept as ");
        text_put_visible(&text, slice_of(raw_path));
        interruption_message = xprintf("%s, which every command reads\n", buffer_string(&text));
        buffer_free(&text);
    }
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (!raw_path)
            sigaction(endings[i], &before[i], NULL);
        else if (sigaction(endings[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
            signal(endings[i], give_up_on_trace);
    }
    if (!raw_path)
        string_replace(&interruption_message, NULL);
}

/* The maker reads one recording, and a flight recorder's is short. */
static void start_making(struct recording *recording, const struct launch_options *launch)
{
    const struct record_files *files = &recording->files;
    if (launch->argv[0] && files->system_fd < 0 && !launch->choices.window_ns && !getenv(SORT_ALL_VARIABLE))
        trace_maker_start(&recording->maker,
                          &(struct trace_maker_setup){.recording_path = files->raw_path,
                                                      .recording_fd = files->raw_fd,
                                                      .output_fd = files->output.fd,
                                                      .memory_bytes = recording->memory_bytes,
                                                      .on_finishing = console_start_progress,
                                                      .on_finished = console_stop_progress});
}

static bool write_trace(struct recording *recording, const struct inputs *inputs, bool is_whole,
                        struct error *error)
{
    struct record_files *files = &recording->files;
    enum making making = trace_maker_finish(&recording->maker, is_whole && inputs->count == 1);
    if (making == MAKING_GIVEN_UP)
        new_file_close(&files->output);
    return making == MAKING_DONE ||
           ((making == MAKING_NOT_BEGUN || new_file_open(&files->output, files->output_path, 0600, error)) &&
            inputs_write(inputs, files->output.fd, files->output_path, error));
}

static void finish(struct recording *recording, int write_failure, bool quiet, struct error *error)
{
    record_files_restore(&recording->files);
    explain_interruptions(recording->files.raw_path);
    console_start_progress();
    if (write_failure) {
        console_say("cannot write %s in full: %s", recording->files.raw_path, strerror(write_failure));
        record_files_unlock(&recording->files);
    }
    const struct record_files *files = &recording->files;
    char *paths[3] = {files->raw_path};
    struct inputs inputs = {paths, 0, recording->memory_bytes, NULL};
    if (recording->has_own_events)
        paths[inputs.count++] = files->raw_path;
    if (files->system_fd >= 0)
        paths[inputs.count++] = files->system_path;
    if (access(files->remote_folder, F_OK) == 0)
        paths[inputs.count++] = files->remote_folder;
    bool stored = write_trace(recording, &inputs, !write_failure, error) &&
                  record_files_may_replace(files->output_path, NULL, error) &&
                  new_file_commit(&recording->files.output, error);
    explain_interruptions(NULL);
    record_files_unlock(files);
    if (!stored) {
        if (access(paths[0], F_OK) == 0)
            error_prefix(error, "the raw recording is kept as %s, which every command reads", paths[0]);
        return;
    }
    const char *keeps = getenv(KEEP_VARIABLE);
    if (!keeps || strcmp(keeps, "1") != 0)
        record_files_remove_raw(&recording->files);
    struct trace_reader *reader = trace_open(fcntl(recording->files.output.fd, F_DUPFD_CLOEXEC, 0),
                                             recording->files.output_path, recording->memory_bytes, error);
    if (reader)
        report(recording, reader, quiet, error);
    reader_close(reader);
}

/* Whoever waits for us sees what they would have seen of the program. */
static int exit_as(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}

static int run(const struct options *options, struct error *error)
{
    struct launch_options launch;
    struct launch_result result = {0};
    struct recording recording = {NO_RECORD_FILES, DEFAULT_MEMORY_BYTES};
    if (read_options(options, &launch, &recording, error) &&
        record_files_open(&recording.files, options->values[OPTION_OUTPUT], launch.argv, error) &&
        (!options->values[OPTION_SYSTEM] || record_files_open_system(&recording.files, error))) {
        launch.remote_folder = recording.files.remote_folder;
        launch.control_path = options->values[OPTION_PAUSED] ? recording.files.control_path : NULL;
        launch.system_fd = recording.files.system_fd;
        recording.has_own_events = launch.argv[0] || launch.has_gpu_counters;
        if (launch.control_path && !options->values[OPTION_QUIET] && system_rank() <= 0)
            console_say("paused until gpuline start %s", recording.files.output_path);
        else if (!launch.argv[0] && !launch.duration_ns && !options->values[OPTION_QUIET])
            console_say("recording the system until Ctrl-C");
        start_making(&recording, &launch);
        launch_and_record(&launch, recording.files.raw_fd, &result, error);
    }
    if (result.started)
        finish(&recording, result.write_failure,
               options->values[OPTION_QUIET] || (system_rank_count() > 1 && system_rank() > 0), error);
    else if (recording.files.raw_fd >= 0)
        record_files_remove_raw(&recording.files);
    trace_maker_finish(&recording.maker, false);
    record_files_close(&recording.files);
    if (WIFSIGNALED(result.wait_status) && !options->values[OPTION_QUIET])
        console_say("the program died of signal %d (%s)", WTERMSIG(result.wait_status),
                    strsignal(WTERMSIG(result.wait_status)));
    if (WIFSIGNALED(result.wait_status) && error_is_set(error))
        console_say("%s", error->message);
    return exit_as(result.wait_status);
}

const struct command record_command = {
    .name = "record",
    .usage = "[OPTIONS] -- PROGRAM [ARGS...]\n       gpuline record --system [OPTIONS]",
    .summary = "run a program unmodified and record its GPU, MPI and OpenMP work",
    .details = "Child processes are recorded too. The trace goes to PROGRAM.gpuline unless -o names\n"
               "a file. Ctrl-C stops the program and finishes the trace. The exit status is the program's.\n",
    .examples = "  gpuline record -- ./app --size 4096\n"
                "  gpuline record -o train.gpuline --delay 30s --duration 5s -- python train.py\n"
                "  gpuline record --stacks -- ./app\n"
                "  gpuline record -- mpirun -n 4 ./app\n"
                "  gpuline record --last 10s --snapshot-when step:50ms -- ./server\n"
                "  gpuline record --system --last 10s --snapshot-when frame:25ms -- ./game\n",
    .options = OPTION_BIT(OPTION_OUTPUT) | OPTION_BIT(OPTION_TRACE) | OPTION_BIT(OPTION_DELAY) |
               OPTION_BIT(OPTION_DURATION) | OPTION_BIT(OPTION_CAPTURE_RANGE) | OPTION_BIT(OPTION_BUFFER) |
               OPTION_BIT(OPTION_NO_DROP) | OPTION_BIT(OPTION_PRELOAD) | OPTION_BIT(OPTION_QUIET) |
               OPTION_BIT(OPTION_MEMORY) | OPTION_BIT(OPTION_INCLUDE_REGIONS) |
               OPTION_BIT(OPTION_EXCLUDE_REGIONS) | OPTION_BIT(OPTION_LAST) | OPTION_BIT(OPTION_SNAPSHOT_WHEN) |
               OPTION_BIT(OPTION_LIBOMP) | OPTION_BIT(OPTION_WAIT_FOR_CHILDREN) | OPTION_BIT(OPTION_SYSTEM) |
               OPTION_BIT(OPTION_EVENTS) | OPTION_BIT(OPTION_STACKS) | OPTION_BIT(OPTION_SAMPLE_RATE) |
               OPTION_BIT(OPTION_PYTORCH) | OPTION_BIT(OPTION_PAUSED) | OPTION_BIT(OPTION_COARSE) |
               OPTION_BIT(OPTION_GPU_COUNTERS),
    .runs_program = true,
    .run = run,
};
