#include "targets.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "core/cali_config.h"
#include "export/chrome_json.h"
#include "export/collectives_json.h"
#include "export/folded.h"
#include "export/folded_weights.h"
#include "export/frames_json.h"
#include "export/memory_json.h"
#include "export/ops_json.h"
#include "export/perfetto.h"
#include "export/span_rows.h"
#include "export/summary_json.h"
#include "export/tree_json.h"
#include "import/chrome/batch.h"
#include "import/importer.h"
#include "import/inputs.h"
#include "render/explain_text.h"
#include "render/ops_text.h"
#include "render/summary_text.h"
#include "render/timeline.h"
#include "render/tree_text.h"
#include "serve/routes.h"

#define MEMORY_BYTES (4 * MIB)
#define SQL_PATIENCE 20

static const struct terminal terminal = {.width = 80};

static void write_summary(struct writer *writer, struct trace_reader *reader)
{
    struct summary summary;
    if (summary_compute(reader, ALL_TIME, 3, &summary, &(struct error){0})) {
        summary_write_json(&writer->text, reader, &summary, true);
        summary_write_text(&writer->text, &terminal, reader, &summary, false);
    }
    summary_free(&summary);
}

static void write_tree(struct writer *writer, struct trace_reader *reader)
{
    struct tree tree;
    struct tree_request request = {.range = ALL_TIME, .top_count = 8, .skips_wrappers = true};
    if (tree_compute(reader, &request, &tree, &(struct error){0})) {
        tree_write_json(&writer->text, reader, &tree);
        tree_write_text(&writer->text, &terminal, &tree);
    }
    tree_free(&tree);
}

static void write_ops(struct writer *writer, struct trace_reader *reader)
{
    for (enum ops_grouping by = 0; by < BY_COUNT; by++) {
        struct ops ops;
        ops_compute(reader, &(struct ops_request){.range = ALL_TIME, .by = by, .top_count = 3}, &ops);
        ops_write_json(&writer->text, reader, &ops);
        ops_write_text(&writer->text, &terminal, &ops);
        ops_free(&ops);
    }
    for (enum folded_weight weight = WEIGHT_GPU; weight < WEIGHT_COUNT; weight++)
        folded_write_weighted(writer, reader, ALL_TIME, weight);
}

static void write_explanation(struct writer *writer, struct trace_reader *reader)
{
    struct critical_path path = {0};
    struct explain_report report = {.path = &path, .files = "", .top_count = 3};
    if (explain(reader, &(struct explain_request){ALL_TIME}, &report.explanation, &(struct error){0})) {
        critical_path_find(reader, ALL_TIME, UNKNOWN, &path, NULL, NULL);
        explain_write_json(&writer->text, reader, &report);
        explain_write_text(&writer->text, &terminal, reader, &report);
    }
    explanation_free(&report.explanation);
    critical_path_free(&path);
}

static void write_pictures(struct writer *writer, struct trace_reader *reader)
{
    struct timeline timeline;
    timeline_plan(&timeline, reader, &(struct timeline_request){.all_rows = true});
    timeline_write_text(writer, &timeline, &terminal);
    timeline_free(&timeline);
    struct frame_results frames = {0};
    if (frame_results_compute(reader, &(struct frame_request){ALL_TIME, .crtc = -1}, &frames,
                              &(struct error){0}))
        frames_write_json(writer, reader, &frames, false);
    frame_results_free(&frames);
    memory_uses uses = memory_uses_find(reader, ALL_TIME);
    memory_write_json(&writer->text, reader, &uses, 3, false);
    memory_uses_free(&uses);
    struct collectives collectives;
    if (collectives_find(reader, ALL_TIME, &collectives, &(struct error){0}))
        collectives_write_json(&writer->text, reader, &collectives, 3);
    collectives_free(&collectives);
}

static void write_exports(struct writer *writer, struct trace_reader *reader)
{
    chrome_json_write(writer, reader, ALL_TIME);
    if (catalog_has_times(reader_catalog(reader)))
        perfetto_write(writer, reader, ALL_TIME);
    folded_write(writer, reader, ALL_TIME);
    span_rows_write_csv(writer, reader, &(struct selection){ALL_TIME, KINDS_ALL}, true);
}

static bool is_for(const struct fuzz_target *target, struct slice input)
{
    const struct importer *best = importer_for((struct slice){input.data, MIN_OF(input.size, PROBE_BYTES)});
    for (size_t i = 0; best && i < COUNT_OF(target->formats) && target->formats[i]; i++)
        if (strcmp(target->formats[i], best->name) == 0)
            return true;
    return false;
}

static void read_file(const struct fuzz_target *target, struct slice input)
{
    if (!is_for(target, input))
        return;
    int fd = memfd_create("input", 0);
    char path[32], *paths[] = {path};
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct error error = {0};
    struct trace_reader *reader =
        file_write_all(fd, input.data, input.size)
            ? inputs_open(&(struct inputs){paths, 1, MEMORY_BYTES, .takes_profiles = true}, &error)
            : NULL;
    if (!reader && !strstr(error.message, path))
        abort(); /* an error must name the file */
    close(fd);
    if (!reader)
        return;
    struct writer writer = writer_open(-1, false);
    write_summary(&writer, reader);
    write_tree(&writer, reader);
    write_ops(&writer, reader);
    write_explanation(&writer, reader);
    write_pictures(&writer, reader);
    write_exports(&writer, reader);
    writer_close(&writer, "", &error);
    reader_close(reader);
}

/* The two JSON parsers must agree. */
static void parse_batch(const struct fuzz_target *target, struct slice input)
{
    (void)target;
    char *text = memcpy(xcalloc(input.size + WINDOW_PADDING, 1), input.data, input.size);
    struct json json = json_over((struct slice){text, input.size});
    struct chrome_batch batch = {0};
    struct chrome_event quick = {0}, careful = {0};
    chrome_batch_parse(&batch, (struct slice){text, input.size});
    for (size_t i = 0; i < batch.events.count; i++) {
        chrome_batch_event(&batch, i, &quick);
        json_enter(&json, ',');
        chrome_event_parse(&json, &careful);
        if (json.failed || quick.args.count != careful.args.count ||
            !slice_equals(quick.head.name.text, careful.head.name.text))
            abort();
    }
    if (json.at != text + batch.used_bytes)
        abort();
    chrome_batch_free(&batch);
    free(quick.args.items);
    free(careful.args.items);
    free(text);
}

static struct trace_reader *sample(void)
{
    static struct trace_reader *reader;
    static char *paths[] = {FIXTURES "/two-streams.json", FIXTURES "/two-ranks"};
    if (!reader &&
        !(reader = inputs_open(&(struct inputs){paths, COUNT_OF(paths), MEMORY_BYTES}, &(struct error){0})))
        abort();
    return reader;
}

/* The input is a route and its parameters, each on a line. */
struct fake_client {
    char *lines;
    size_t size;
    int polls;
};

static const char *parameter(void *connection, const char *name)
{
    struct fake_client *client = connection;
    for (const char *line = client->lines; line < client->lines + client->size; line += strlen(line) + 1)
        if (strncmp(line, name, strlen(name)) == 0 && line[strlen(name)] == '=')
            return line + strlen(name) + 1;
    return NULL;
}

static bool has_hung_up(void *connection)
{
    return ++((struct fake_client *)connection)->polls > SQL_PATIENCE;
}

static void ask_server(const struct fuzz_target *target, struct slice input)
{
    (void)target;
    struct fake_client client = {xcalloc(input.size + 1, 1), input.size};
    for (size_t i = 0; i < input.size; i++)
        client.lines[i] = input.data[i] == '\n' ? '\0' : input.data[i];
    for (const struct route *route = routes; route < routes + route_count; route++) {
        if (strcmp(route->path, client.lines) != 0)
            continue;
        struct writer writer = writer_open(-1, false);
        struct request request = {sample(), .client = {&client, parameter, has_hung_up}, &writer};
        route->answer(&request);
        selection_free(&request.selection);
        buffer_free(&writer.text);
    }
    free(client.lines);
}

static void ignore(const char *problem)
{
    (void)problem;
}

/* The first byte says which of the things that a user types the rest is. */
static void read_filter(const struct fuzz_target *target, struct slice input)
{
    (void)target;
    if (input.size == 0)
        return;
    char *text = slice_dup(slice_from(input, 1));
    struct selection selection = {ALL_TIME, KINDS_ALL};
    struct error error = {0};
    switch (input.data[0]) {
    case 'n': selection_set_name(&selection, text, PATTERN_PLAIN, &error); break;
    case 'b': selection_set_name(&selection, text, PATTERN_BACK_REFERENCES, &error); break;
    case 'w': selection_set_filter(&selection, text, &error); break;
    case 't': duration_parse(text, &(int64_t){0}); break;
    case 's': size_parse(text, &(size_t){0}); break;
    case 'c': config_parse(text, &(struct config){0}, ignore); break;
    case 'C': cali_config_parse(text, &(struct config){0}, ignore); break;
    case 'i':
        if (what_if_check(text, &error))
            what_if_play(
                sample(), ALL_TIME, UNKNOWN,
                &(struct what_if){.questions = {.items = &(struct question){.text = text}, .count = 1}},
                &error);
        break;
    default: break;
    }
    struct selection_cursor *cursor =
        selection.name || selection.filter ? selection_open(sample(), &selection) : NULL;
    while (cursor && selection_next(cursor))
        continue;
    selection_close(cursor);
    selection_free(&selection);
    free(text);
}

const struct fuzz_target *fuzz_target_named(const char *name)
{
    static const struct fuzz_target targets[] = {
        {"json", read_file, {"chrome", "rocprof-json"}},
        {"json-batch", parse_batch},
        {"csv", read_file, {"cuda-log", "nvprof-text", "rocprof-csv"}},
        {"sqlite", read_file, {"sqlite"}},
        {"nsys-stats", read_file, {"nsys-stats"}},
        {"trtexec", read_file, {"trtexec"}},
        {"cali", read_file, {"cali"}},
        {"ftrace-text", read_file, {"ftrace-text"}},
        {"trace-dat", read_file, {"trace.dat", "system"}},
        {"protobuf", read_file, {"perfetto"}},
        {"xplane", read_file, {"xplane"}},
        {"recording", read_file, {"recording"}},
        {"store", read_file, {"gpuline"}},
        {"http", ask_server},
        {"filters", read_filter},
    };
    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    return NULL;
}
