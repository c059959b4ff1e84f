#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "export/memory_json.h"
#include "render/memory_text.h"

static int run(const struct options *options, struct error *error)
{
    struct reading reading;
    struct terminal terminal;
    size_t top_count = options->values[OPTION_JSON] ? SIZE_MAX : 10;
    bool is_prepared = reading_prepare(&reading, options, error);
    reading.needs_start = true;
    if (is_prepared && console_terminal(options, STDOUT_FILENO, &terminal, error) &&
        option_number(options, OPTION_TOP, 0, INT32_MAX, &top_count, error) && reading_open(&reading, error)) {
        memory_uses uses = memory_uses_find(reading.reader, reading.range);
        struct writer writer = reading_stdout();
        if (options->values[OPTION_JSON])
            memory_write_json(&writer.text, reading.reader, &uses, top_count, reading.absolute);
        else
            memory_write_text(&writer.text, &terminal, reading.reader, &uses, top_count, reading.absolute);
        reading_close_stdout(&writer, error);
        memory_uses_free(&uses);
    }
    reading_close(&reading);
    return EXIT_FINE;
}

const struct command memory_command = {
    .name = "memory",
    .usage = "[OPTIONS] FILE...",
    .summary = "the peak of each device's memory, and what held it",
    .details = "Its course over time is a counter in the viewer, and in `gpuline timeline --all-rows`.\n",
    .examples = "  gpuline memory run.gpuline\n"
                "  gpuline memory pytorch.json.gz --from 1s --to 2s --top 20\n",
    .options = READING_OPTIONS | TEXT_OPTIONS | OPTION_BIT(OPTION_TOP),
    .run = run,
};
