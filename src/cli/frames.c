#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "export/frames_json.h"
#include "render/frames_text.h"

#define DEFAULT_TOP 10

static bool read_request(const struct options *options, struct frame_request *request, struct error *error)
{
    size_t crtc = SIZE_MAX;
    *request = (struct frame_request){.names = options->values[OPTION_NAME]};
    bool ok = option_number(options, OPTION_CRTC, 0, INT32_MAX, &crtc, error) &&
              option_duration(options, OPTION_BUDGET, &request->budget_ns, error);
    request->crtc = crtc == SIZE_MAX ? ANY_DISPLAY : (int64_t)crtc;
    return ok && (!options->values[OPTION_BUDGET] || request->budget_ns > 0 ||
                  error_set(error, ERROR_USAGE, "--budget must be a time above 0"));
}

static int run(const struct options *options, struct error *error)
{
    struct reading reading;
    struct terminal terminal;
    struct frame_request request;
    struct frame_results results = {0};
    size_t top = DEFAULT_TOP;
    bool ready = reading_prepare(&reading, options, error) &&
                 console_terminal(options, STDOUT_FILENO, &terminal, error) &&
                 read_request(options, &request, error) &&
                 option_number(options, OPTION_TOP, 0, INT32_MAX, &top, error) && reading_open(&reading, error);
    request.range = reading.range;
    if (ready && frame_results_compute(reading.reader, &request, &results, error)) {
        struct writer writer = reading_stdout();
        if (options->values[OPTION_JSON])
            frames_write_json(&writer, reading.reader, &results, reading.absolute);
        else
            frames_write_text(&writer.text, &terminal, reading.reader, &results, top, reading.absolute);
        reading_close_stdout(&writer, error);
    }
    frame_results_free(&results);
    reading_close(&reading);
    return EXIT_FINE;
}

const struct command frames_command = {
    .name = "frames",
    .usage = "[OPTIONS] FILE...",
    .summary = "the frame rate, what limits it, and why each late frame was late",
    .details = "Frames come from Vulkan's presents, OpenGL's swaps and gpuline_frame(). Without those, or\n"
               "with --name, a region with a matching name is a frame, and a mark starts one.\n",
    .examples = "  gpuline frames game.gpuline\n"
                "  gpuline frames trace.dat --name NewFrame --budget 11.1ms\n",
    .options = READING_OPTIONS | TEXT_OPTIONS | OPTION_BIT(OPTION_NAME) | OPTION_BIT(OPTION_BUDGET) |
               OPTION_BIT(OPTION_CRTC) | OPTION_BIT(OPTION_TOP),
    .run = run,
};
