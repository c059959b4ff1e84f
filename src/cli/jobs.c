#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "export/jobs_json.h"
#include "render/jobs_text.h"

static void print(struct reading *reading, const struct terminal *terminal, bool as_json, struct error *error)
{
    struct ring_shares shares;
    ring_shares_compute(reading->reader, reading->range, &shares);
    struct writer writer = reading_stdout();
    if (as_json) {
        jobs_write_json(&writer, reading->reader, reading->range, reading->absolute, &shares);
    } else if (shares.all.count || shares.jobs_left_out) {
        ring_shares_write_text(&writer.text, terminal, reading->reader, &shares);
        jobs_write_text(&writer, terminal, reading->reader, reading->range, reading->absolute);
    } else {
        buffer_put_string(&writer.text,
                          "There are no kernel GPU jobs here. gpuline record --system records them.\n");
    }
    reading_close_stdout(&writer, error);
    ring_shares_free(&shares);
}

static int run(const struct options *options, struct error *error)
{
    struct reading reading;
    struct terminal terminal;
    if (reading_prepare(&reading, options, error) &&
        console_terminal(options, STDOUT_FILENO, &terminal, error) && reading_open(&reading, error))
        print(&reading, &terminal, options->values[OPTION_JSON], error);
    reading_close(&reading);
    return EXIT_FINE;
}

const struct command jobs_command = {
    .name = "jobs",
    .usage = "[OPTIONS] FILE...",
    .summary = "the kernel's GPU jobs, and which process held each ring",
    .details = "A job waits in the software queue until the kernel hands it to a ring, and then in\n"
               "the hardware queue until the job before it ends.\n",
    .examples = "  gpuline jobs trace.dat\n"
                "  gpuline jobs system.gpuline --from 2s --to 2.1s --json\n",
    .options = READING_OPTIONS | TEXT_OPTIONS,
    .run = run,
};
