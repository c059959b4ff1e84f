/* Each second, the end of the run is read afresh and analysed like any other trace. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "export/top_json.h"
#include "import/recording/tail.h"
#include "model/note_table.h"
#include "render/top_text.h"

#define DEFAULT_TOP 5
#define DEFAULT_WINDOW_NS (5 * NS_PER_SECOND)

#define CLEAR_SCREEN "\x1b[H\x1b[J"

struct watch {
    const struct options *options;
    struct reading reading;
    struct terminal terminal;
    size_t top_count;
    int64_t window_ns;
    struct run_tail **tails; /* NULL for a run that had ended before */
    char **whole_paths;
    size_t count;
    bool was_going; /* at the start */
    struct load_history history;
    bool is_going;
};

static size_t count_going(const struct watch *watch)
{
    size_t going = 0;
    for (size_t i = 0; i < watch->count; i++)
        going += watch->tails[i] && run_tail_is_going(watch->tails[i]);
    return going;
}

/* A recording goes when its run ends, which may be just before it is read. */
static bool open_whole(struct watch *watch, struct error *error)
{
    for (;;) {
        size_t going = count_going(watch);
        bool is_open = reading_open(&watch->reading, error);
        if (is_open || count_going(watch) == going)
            return is_open;
        *error = (struct error){0};
    }
}

/* A tail has one launcher's recording alone; any other run is read whole, as by other commands. */
static struct trace_reader *read_end(struct watch *watch, struct time_range *range, struct error *error)
{
    watch->is_going = count_going(watch) > 0;
    int64_t lag_ns = watch->is_going ? DEVICE_LAG_NS : 0;
    struct trace_reader *reader;
    struct run_tail *tail = watch->tails[0];
    if (watch->is_going && watch->count == 1 && run_tail_is_alone(tail)) {
        reader = watch->options->values[OPTION_FROM]
                     ? run_tail_read(tail, watch->window_ns + lag_ns, range, error)
                     : run_tail_read_quickly(tail, 0, watch->window_ns + lag_ns, range, error);
    } else {
        watch->reading.from_ns = -(watch->window_ns + lag_ns);
        reader = open_whole(watch, error) ? watch->reading.reader : NULL;
        console_stop_progress();
        *range = reader ? range_within(watch->reading.range, query_extent(reader, UINT32_MAX)) : ALL_TIME;
    }
    if (!reader)
        return NULL;
    range->to_ns = MAX_OF(range->to_ns, range->from_ns + 1);
    if (query_has_tracks(reader, TRACK_STREAM) && range_length(*range) > 2 * lag_ns)
        range->to_ns -= lag_ns;
    return reader;
}

/* Only what is missing is worth the room on a screen that is drawn again each second. */
static void put_losses(struct buffer *out, const struct terminal *terminal, const note_list *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        if (note_severity_of(&notes->items[i]) == SEVERITY_LOSS ||
            strcmp(notes->items[i].code, "missing-ranks") == 0)
            terminal_put_paragraph(terminal, out, "Note     ", slice_of(notes->items[i].message));
}

static void print(struct watch *watch, struct trace_reader *reader, const struct run_status *status,
                  struct error *error)
{
    bool once = watch->options->values[OPTION_ONCE];
    struct writer writer = reading_stdout();
    if (watch->options->values[OPTION_JSON]) {
        top_write_json(&writer.text, reader, status);
    } else {
        bool redraws = !once && watch->was_going;
        if (redraws)
            buffer_put_string(&writer.text, isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n");
        history_add(&watch->history, reader, status->range);
        top_write_text(&writer.text, &watch->terminal, reader, status, &watch->history);
        put_losses(&writer.text, &watch->terminal, reader_notes(reader));
    }
    reading_close_stdout(&writer, error);
}

static bool show(struct watch *watch, struct error *error)
{
    struct time_range range;
    struct trace_reader *reader = read_end(watch, &range, error);
    if (!reader)
        return false;
    struct run_status status;
    if (run_status_compute(reader, range, watch->is_going, watch->options->values[OPTION_STEP],
                           watch->top_count, &status, error))
        print(watch, reader, &status, error);
    run_status_free(&status);
    reader_close(reader);
    return !error_is_set(error);
}

static void follow(struct watch *watch, struct error *error)
{
    for (;;) {
        struct timespec next;
        clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_sec++;
        if (!show(watch, error) || !watch->is_going || watch->options->values[OPTION_ONCE])
            return;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}

/* A run's name and its recording are one. */
static void add_run(struct watch *watch, const char *path)
{
    struct run_tail *tail = run_tail_open(path, watch->reading.inputs.memory_bytes);
    char *whole_path = tail ? run_tail_whole_path(tail) : xstrdup(path);
    for (size_t i = 0; i < watch->count; i++) {
        if (strcmp(watch->whole_paths[i], whole_path) == 0) {
            run_tail_close(tail);
            free(whole_path);
            return;
        }
    }
    watch->was_going |= tail != NULL;
    watch->tails[watch->count] = tail;
    watch->whole_paths[watch->count++] = whole_path;
}

static int run(const struct options *options, struct error *error)
{
    struct watch watch = {.options = options, .top_count = DEFAULT_TOP};
    if (!reading_prepare(&watch.reading, options, error) ||
        !console_terminal(options, STDOUT_FILENO, &watch.terminal, error) ||
        !option_number(options, OPTION_TOP, 1, INT16_MAX, &watch.top_count, error))
        return EXIT_FINE;
    if (options->values[OPTION_FROM] && watch.reading.from_ns >= 0) {
        error_set(error, ERROR_USAGE, "--from counts back from the end here, as in --from -60s");
        return EXIT_FINE;
    }
    watch.window_ns =
        options->values[OPTION_FROM] ? -MAX_OF(watch.reading.from_ns, -TIME_LIMIT_NS) : DEFAULT_WINDOW_NS;
    watch.tails = xcalloc(options->operands.count, sizeof(struct run_tail *));
    watch.whole_paths = xcalloc(options->operands.count, sizeof(char *));
    for (size_t i = 0; i < options->operands.count; i++)
        add_run(&watch, options->operands.items[i]);
    watch.reading.inputs.paths = watch.whole_paths;
    watch.reading.inputs.count = watch.count;
    follow(&watch, error);
    for (size_t i = 0; i < watch.count; i++) {
        run_tail_close(watch.tails[i]);
        free(watch.whole_paths[i]);
    }
    free(watch.tails);
    free(watch.whole_paths);
    history_free(&watch.history);
    return EXIT_FINE;
}

const struct command top_command = {
    .name = "top",
    .usage = "[OPTIONS] TRACE...",
    .summary = "a run that is still going: how busy its GPUs are now, and why they wait",
    .details = "TRACE is what was given to -o of gpuline record. The screen shows the last 5 s, or what\n"
               "--from says, and is drawn again each second until the run ends or Ctrl-C. Name each\n"
               "rank's file if each has a gpuline record of its own.\n",
    .examples = "  gpuline top run.gpuline\n"
                "  gpuline top run.gpuline --once --from -60s --json\n",
    .options = TEXT_OPTIONS | OPTION_BIT(OPTION_ONCE) | OPTION_BIT(OPTION_FROM) | OPTION_BIT(OPTION_TOP) |
               OPTION_BIT(OPTION_STEP) | OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_MEMORY),
    .run = run,
};
