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
    struct run_tail *tail; /* NULL if the run had ended before */
    char *whole_path;
    struct load_history history;
    bool is_going;
};

/* The tail has one host's recording alone; any other run is read whole, as by other commands. */
static struct trace_reader *read_end(struct watch *watch, struct time_range *range, struct error *error)
{
    watch->is_going = watch->tail && run_tail_is_going(watch->tail);
    int64_t lag_ns = watch->is_going ? DEVICE_LAG_NS : 0;
    struct trace_reader *reader;
    if (watch->is_going && run_tail_is_alone(watch->tail)) {
        reader = watch->options->values[OPTION_FROM]
                     ? run_tail_read(watch->tail, watch->window_ns + lag_ns, range, error)
                     : run_tail_read_quickly(watch->tail, 0, watch->window_ns + lag_ns, range, error);
    } else {
        if (watch->tail) {
            string_replace(&watch->whole_path, run_tail_whole_path(watch->tail));
            watch->reading.inputs.paths = &watch->whole_path;
        }
        watch->reading.from_ns = -(watch->window_ns + lag_ns);
        reader = reading_open(&watch->reading, error) ? watch->reading.reader : NULL;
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

/* Only a loss is worth the room on a screen that is drawn again each second. */
static void put_losses(struct buffer *out, const struct terminal *terminal, const note_list *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        if (note_severity_of(&notes->items[i]) == SEVERITY_LOSS)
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
        bool redraws = !once && watch->tail;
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

static int run(const struct options *options, struct error *error)
{
    struct watch watch = {.options = options, .top_count = DEFAULT_TOP};
    if (!reading_prepare(&watch.reading, options, error) ||
        !console_terminal(options, STDOUT_FILENO, &watch.terminal, error) ||
        !option_number(options, OPTION_TOP, 1, INT16_MAX, &watch.top_count, error))
        return EXIT_FINE;
    if (options->operands.count > 1) {
        error_set(error, ERROR_USAGE, "name one run, by what was given to -o");
    } else if (options->values[OPTION_FROM] && watch.reading.from_ns >= 0) {
        error_set(error, ERROR_USAGE, "--from counts back from the end here, as in --from -60s");
    } else {
        watch.window_ns =
            options->values[OPTION_FROM] ? -MAX_OF(watch.reading.from_ns, -TIME_LIMIT_NS) : DEFAULT_WINDOW_NS;
        watch.tail = run_tail_open(options->operands.items[0], watch.reading.inputs.memory_bytes);
        follow(&watch, error);
    }
    run_tail_close(watch.tail);
    free(watch.whole_path);
    history_free(&watch.history);
    return EXIT_FINE;
}

const struct command top_command = {
    .name = "top",
    .usage = "[OPTIONS] TRACE",
    .summary = "a run that is still going: how busy its GPUs are now, and why they wait",
    .details = "TRACE is what was given to -o of gpuline record. The screen shows the last 5 s, or what\n"
               "--from says, and is drawn again each second until the run ends or Ctrl-C.\n",
    .examples = "  gpuline top run.gpuline\n"
                "  gpuline top run.gpuline --once --from -60s --json\n",
    .options = TEXT_OPTIONS | OPTION_BIT(OPTION_ONCE) | OPTION_BIT(OPTION_FROM) | OPTION_BIT(OPTION_TOP) |
               OPTION_BIT(OPTION_STEP) | OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_MEMORY),
    .run = run,
};
