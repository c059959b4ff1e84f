#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "render/check_report.h"

#define LIMIT_OPTIONS                                                                                          \
    (OPTION_BIT(OPTION_MIN_OVERLAP) | OPTION_BIT(OPTION_MAX_IDLE) | OPTION_BIT(OPTION_MAX_STEP) |              \
     OPTION_BIT(OPTION_MAX_STEP_IDLE) | OPTION_BIT(OPTION_MAX_EXPOSED_COMMUNICATION) |                         \
     OPTION_BIT(OPTION_MAX_REGION) | OPTION_BIT(OPTION_MAX_LATE_FRAMES) | OPTION_BIT(OPTION_BASELINE) |        \
     OPTION_BIT(OPTION_MAX_MEMORY) | OPTION_BIT(OPTION_MIN_FPS) | OPTION_BIT(OPTION_MIN_LOW_FPS))

#define SETTING_OPTIONS (OPTION_BIT(OPTION_TOLERANCE) | OPTION_BIT(OPTION_STEP) | OPTION_BIT(OPTION_BUDGET))

static bool read_limits(const struct options *options, struct limits *limits, struct error *error)
{
    for (size_t i = 0; i < options->given.count; i++) {
        struct given_option given = options->given.items[i];
        if ((LIMIT_OPTIONS | SETTING_OPTIONS) & OPTION_BIT(given.id) && given.id != OPTION_BASELINE &&
            !limits_set(limits, option_table[given.id].name, given.value, error))
            return false;
    }
    return options->values[OPTION_BASELINE] || !limits_are_none(limits) ||
           error_set(error, ERROR_USAGE, "give a limit, such as --max-idle 10%%, or a --baseline");
}

static bool open_baseline(const struct options *options, struct reading *reading, struct reading *baseline,
                          struct limits *limits, struct error *error)
{
    if (!options->values[OPTION_BASELINE])
        return true;
    reading->inputs.memory_bytes /= 2;
    *baseline = *reading;
    baseline->inputs.paths = (char *const *)&options->values[OPTION_BASELINE];
    baseline->inputs.count = 1;
    bool ok = reading_open(baseline, error);
    limits->baseline = baseline->reader;
    limits->baseline_range = baseline->range;
    return ok;
}

static int run(const struct options *options, struct error *error)
{
    static const char *const formats[] = {"text", "json", "junit", "markdown"};
    struct reading reading, baseline = {0};
    struct terminal terminal;
    struct limits limits = limits_none();
    check_list checks = {0};
    int format = options->values[OPTION_JSON] ? CHECKS_AS_JSON : CHECKS_AS_TEXT;
    if (reading_prepare(&reading, options, error) && read_limits(options, &limits, error) &&
        option_choice(options, OPTION_CHECK_FORMAT, formats, COUNT_OF(formats), &format, error) &&
        console_terminal(options, STDOUT_FILENO, &terminal, error) &&
        open_baseline(options, &reading, &baseline, &limits, error) && reading_open(&reading, error) &&
        checks_run(reading.reader, reading.range, &limits, &checks, error)) {
        struct writer writer = reading_stdout();
        checks_write(&writer.text, &terminal, reading.reader, &checks, (enum check_format)format);
        reading_close_stdout(&writer, error);
    }
    int status = !error_is_set(error) && checks_failed(&checks) ? EXIT_CHECK_FAILED : EXIT_FINE;
    checks_free(&checks);
    free(limits.regions.items);
    reading_close(&baseline);
    reading_close(&reading);
    return status;
}

const struct command check_command = {
    .name = "check",
    .usage = "[OPTIONS] FILE...",
    .summary = "limits on a run, for CI: exits 1 if one is broken",
    .details = "A limit on something that the trace does not show counts as broken.\n",
    .examples = "  gpuline check run.gpuline --min-overlap 80% --max-idle 10%\n"
                "  gpuline check run.gpuline --baseline main.gpuline --format junit\n",
    .options =
        READING_OPTIONS | TEXT_OPTIONS | LIMIT_OPTIONS | SETTING_OPTIONS | OPTION_BIT(OPTION_CHECK_FORMAT),
    .run = run,
};
