#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "render/timeline.h"

#define SVG_DEFAULT_PX 1200
#define SVG_MIN_PX 600
#define SVG_MAX_PX 10000

static bool prepare_picture(struct reading *reading, const struct options *options, struct new_file *file,
                            size_t *width_px, struct error *error)
{
    const char *path = options->values[OPTION_OUTPUT];
    if (!slice_ends_with(slice_of(path), ".svg"))
        return error_set(error, ERROR_USAGE, "-o %s: the picture's name must end in .svg", path);
    if (options->values[OPTION_JSON])
        return error_set(error, ERROR_USAGE, "give -o or --json, not both");
    return option_number(options, OPTION_WIDTH, SVG_MIN_PX, SVG_MAX_PX, width_px, error) &&
           reading_open_output(reading, path, file, error);
}

static void write_picture(const struct timeline *timeline, struct new_file *file, size_t width_px,
                          struct error *error)
{
    struct writer writer = writer_open(file->fd, false);
    timeline_write_svg(&writer, timeline, width_px);
    if (writer_close(&writer, file->path, error) && new_file_commit(file, error))
        for (size_t i = 0; i < timeline->remarks.count; i++)
            console_say("%s", timeline->remarks.items[i]);
}

static void print(const struct timeline *timeline, const struct terminal *terminal, bool as_json,
                  struct error *error)
{
    struct writer writer = reading_stdout();
    if (as_json)
        timeline_write_json(&writer, timeline, terminal->width);
    else
        timeline_write_text(&writer, timeline, terminal);
    reading_close_stdout(&writer, error);
}

static int run(const struct options *options, struct error *error)
{
    struct reading reading;
    struct terminal terminal;
    struct new_file picture = {.fd = -1};
    size_t width_px = SVG_DEFAULT_PX;
    bool to_picture = options->values[OPTION_OUTPUT];
    if (reading_prepare(&reading, options, error) &&
        (to_picture ? prepare_picture(&reading, options, &picture, &width_px, error)
                    : console_terminal(options, STDOUT_FILENO, &terminal, error)) &&
        reading_open(&reading, error)) {
        struct timeline timeline;
        timeline_plan(&timeline, reading.reader,
                      &(struct timeline_request){.range = reading.range,
                                                 .has_range = reading.has_range,
                                                 .whole_trace = options->values[OPTION_FULL],
                                                 .all_rows = options->values[OPTION_ALL_ROWS],
                                                 .absolute = reading.absolute});
        if (to_picture)
            write_picture(&timeline, &picture, width_px, error);
        else
            print(&timeline, &terminal, options->values[OPTION_JSON], error);
        timeline_free(&timeline);
    }
    new_file_close(&picture);
    reading_close(&reading);
    return EXIT_FINE;
}

const struct command timeline_command = {
    .name = "timeline",
    .usage = "[OPTIONS] FILE... [-o PICTURE.svg]",
    .summary = "streams and threads against time, as text or SVG",
    .details = "With no range, it shows the part of the trace in which the GPU worked,\n"
               "or all of a run that is still going.\n",
    .examples = "  gpuline timeline run.gpuline\n"
                "  gpuline timeline run.gpuline --from 120ms --to 125ms\n"
                "  gpuline timeline pytorch.json.gz -o step.svg\n",
    .options = READING_OPTIONS | TEXT_OPTIONS | OPTION_BIT(OPTION_OUTPUT) | OPTION_BIT(OPTION_FULL) |
               OPTION_BIT(OPTION_ALL_ROWS),
    .run = run,
};
