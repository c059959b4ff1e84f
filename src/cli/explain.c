#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "codec/quote.h"
#include "render/explain_text.h"

#define FILES_NAMED_MAX 4

static void quote_files(struct buffer *out, const struct inputs *inputs)
{
    for (size_t i = 0; inputs->count <= FILES_NAMED_MAX && i < inputs->count; i++) {
        buffer_put_string(out, i ? " " : "");
        quote_shell(out, inputs->paths[i]);
    }
    buffer_put_string(out, out->size ? "" : "FILE...");
}

static void print(const struct options *options, struct reading *reading, const struct terminal *terminal,
                  struct explain_report *report, struct what_if *what_if, size_t pid, struct error *error)
{
    struct explain_request request = {
        .range = reading->range, .step_names = options->values[OPTION_STEP], .pid = (int64_t)pid};
    struct critical_path path = {0};
    struct buffer files = {0};
    quote_files(&files, &reading->inputs);
    report->files = buffer_string(&files);
    report->range = reading->range;
    report->absolute = reading->absolute;
    report->what_if = what_if->questions.count ? what_if : NULL;
    report->path = options->values[OPTION_CRITICAL_PATH] ? &path : NULL;
    if (explain(reading->reader, &request, &report->explanation, error) &&
        (!report->what_if ||
         what_if_play(reading->reader, reading->range, report->explanation.pid, what_if, error))) {
        if (report->path)
            critical_path_find(reading->reader, reading->range, report->explanation.pid, &path, NULL, NULL);
        struct writer writer = reading_stdout();
        if (options->values[OPTION_JSON])
            explain_write_json(&writer.text, reading->reader, report);
        else
            explain_write_text(&writer.text, terminal, reading->reader, report);
        reading_close_stdout(&writer, error);
    }
    explanation_free(&report->explanation);
    critical_path_free(&path);
    buffer_free(&files);
}

static bool read_questions(const struct options *options, struct what_if *what_if, struct error *error)
{
    for (size_t i = 0; i < options->given.count; i++) {
        if (options->given.items[i].id != OPTION_WHAT_IF)
            continue;
        if (!what_if_check(options->given.items[i].value, error))
            return false;
        *ARRAY_PUSH(what_if->questions) = (struct question){.text = options->given.items[i].value};
    }
    return true;
}

static int run(const struct options *options, struct error *error)
{
    struct reading reading;
    struct terminal terminal;
    struct explain_report report = {.top_count = 10};
    struct what_if what_if = {0};
    size_t pid = 0;
    if (reading_prepare(&reading, options, error) &&
        console_terminal(options, STDOUT_FILENO, &terminal, error) &&
        option_number(options, OPTION_TOP, 0, INT32_MAX, &report.top_count, error) &&
        option_number(options, OPTION_PID, 1, INT32_MAX, &pid, error) &&
        read_questions(options, &what_if, error) && reading_open(&reading, error))
        print(options, &reading, &terminal, &report, &what_if, pid, error);
    free(what_if.questions.items);
    reading_close(&reading);
    return EXIT_FINE;
}

const struct command explain_command = {
    .name = "explain",
    .usage = "[OPTIONS] FILE...",
    .summary = "why the GPU idled, why copies did not overlap, which rank was late",
    .details = "Each nanosecond of idle time, and of copying with no kernel beside it, gets one cause.\n"
               "A saving is what a replay of the trace gains without that cause.\n",
    .examples = "  gpuline explain run.gpuline\n"
                "  gpuline explain rank*.json --critical-path\n"
                "  gpuline explain run.gpuline --what-if gemm=2x\n",
    .options = READING_OPTIONS | TEXT_OPTIONS | OPTION_BIT(OPTION_STEP) | OPTION_BIT(OPTION_PID) |
               OPTION_BIT(OPTION_CRITICAL_PATH) | OPTION_BIT(OPTION_WHAT_IF) | OPTION_BIT(OPTION_TOP),
    .run = run,
};
