#include "cli/reading.h"

#include <signal.h>
#include <unistd.h>

#include "base/decimal.h"
#include "base/units.h"
#include "cli/console.h"
#include "import/import_cache.h"
#include "import/recording/tail.h"
#include "query/spans.h"

/* About a second's work. */
#define READ_WHOLE_MAX_BYTES (32 * MIB)

static bool check_given_once(const struct options *options, enum option_id id, const char *flag,
                             struct error *error)
{
    size_t count = 0;
    for (size_t i = 0; i < options->given.count; i++)
        count += options->given.items[i].id == id;
    return count < 2 ||
           error_set(error, ERROR_USAGE, "%s is given twice; join the patterns, as in 'A|B'", flag);
}

/* With --absolute too, unless the trace's own times go below zero. */
static bool counts_from_end(const struct reading *reading, int64_t typed_ns)
{
    bool is_a_time = reading->absolute && (!reading->reader || reader_catalog(reading->reader)->origin_ns < 0);
    return !is_a_time && typed_ns < 0 && typed_ns != INT64_MIN;
}

bool reading_prepare(struct reading *reading, const struct options *options, struct error *error)
{
    *reading = (struct reading){.inputs = {.paths = options->operands.items,
                                           .count = options->operands.count,
                                           .memory_bytes = DEFAULT_MEMORY_BYTES,
                                           .rows.of = {[ROWS_OF_KERNELS] = options->values[OPTION_KERNEL_ROWS],
                                                       [ROWS_OF_COPIES] = options->values[OPTION_COPY_ROWS]}},
                                .from_ns = INT64_MIN,
                                .to_ns = INT64_MAX,
                                .has_range = options->values[OPTION_FROM] || options->values[OPTION_TO],
                                .absolute = options->values[OPTION_ABSOLUTE]};
    /* A file size limit then fails a write, which is reported, instead of killing us. */
    signal(SIGXFSZ, SIG_IGN);
    if (options->operands.count == 0)
        return error_set(error, ERROR_USAGE, "name a trace file or folder, or - for standard input");
    return check_given_once(options, OPTION_KERNEL_ROWS, "--kernel-rows", error) &&
           check_given_once(options, OPTION_COPY_ROWS, "--copy-rows", error) &&
           row_patterns_check(reading->inputs.rows, error) &&
           option_size(options, OPTION_MEMORY, MEMORY_MIN_BYTES, MEMORY_MAX_BYTES,
                       &reading->inputs.memory_bytes, error) &&
           option_duration(options, OPTION_FROM, &reading->from_ns, error) &&
           option_duration(options, OPTION_TO, &reading->to_ns, error) &&
           (reading->from_ns < reading->to_ns ||
            counts_from_end(reading, reading->from_ns) != counts_from_end(reading, reading->to_ns) ||
            error_set(error, ERROR_USAGE, "--from must be before --to")) &&
           (reading->absolute || reading->to_ns != 0 ||
            error_set(error, ERROR_USAGE, "--to must be above 0, or below it to count from the end"));
}

bool reading_prepare_pair(struct reading pair[2], const struct options *options, struct error *error)
{
    bool ok = reading_prepare(pair, options, error);
    pair[0].inputs.count = 1;
    pair[0].inputs.memory_bytes /= 2;
    pair[1] = pair[0];
    pair[1].inputs.paths += ok;
    return (ok && options->operands.count == 2) ||
           (options->operands.count != 2 &&
            error_set(error, ERROR_USAGE, "name two runs, each one file or folder"));
}

/* NULL, with no error, unless the end of a long run that is still going is all that is wanted. */
static struct trace_reader *open_end(const struct reading *reading, struct error *error)
{
    if (reading->inputs.count != 1 || reading->needs_start || !counts_from_end(reading, reading->from_ns))
        return NULL;
    struct run_tail *tail = run_tail_open(reading->inputs.paths[0], reading->inputs.memory_bytes);
    struct time_range range;
    struct trace_reader *reader = tail && run_tail_size(tail) > READ_WHOLE_MAX_BYTES && run_tail_is_alone(tail)
                                      ? run_tail_read(tail, -reading->from_ns, &range, error)
                                      : NULL;
    /* The end is that of the last event, so a program that has been quiet is read from further back. */
    if (reader && query_extent(reader, UINT32_MAX).to_ns < range.to_ns - TAIL_MARGIN_NS / 2) {
        reader_close(reader);
        reader = NULL;
    }
    run_tail_close(tail);
    return reader;
}

static int64_t time_in_trace(const struct reading *reading, int64_t typed_ns)
{
    if (counts_from_end(reading, typed_ns))
        return query_extent(reading->reader, UINT32_MAX).to_ns + typed_ns;
    return reading->absolute && typed_ns != INT64_MAX
               ? saturating_add(typed_ns, -reader_catalog(reading->reader)->origin_ns)
               : typed_ns;
}

bool reading_open(struct reading *reading, struct error *error)
{
    console_start_progress();
    reading->reader = open_end(reading, error);
    if (!reading->reader && !error_is_set(error))
        reading->reader = import_cache_open(&reading->inputs, error);
    if (!reading->reader)
        return false;
    int64_t from_ns = MIN_OF(MAX_OF(time_in_trace(reading, reading->from_ns), 0), INT64_MAX - 1);
    int64_t to_ns = time_in_trace(reading, reading->to_ns);
    reading->range = (struct time_range){from_ns, MAX_OF(to_ns, from_ns)};
    return from_ns < to_ns ||
           !(counts_from_end(reading, reading->from_ns) || counts_from_end(reading, reading->to_ns)) ||
           error_set(error, ERROR_USAGE, "the range is empty, as the trace ends at %s",
                     duration_text(query_extent(reading->reader, UINT32_MAX).to_ns).text);
}

void reading_close(struct reading *reading)
{
    console_stop_progress();
    if (reading->reader)
        console_show_notes(reader_notes(reading->reader));
    reader_close(reading->reader);
}

bool reading_open_output(struct reading *reading, const char *path, struct new_file *file, struct error *error)
{
    if (stat(path, &reading->output_status) == 0)
        reading->inputs.output = &reading->output_status;
    return new_file_open(file, path, 0666, error);
}

bool reading_row_format(const struct options *options, enum row_format *format, struct error *error)
{
    static const char *const names[] = {"table", "csv", "json"};
    int chosen = options->values[OPTION_JSON] ? ROWS_AS_JSON : ROWS_AS_TABLE;
    if (!option_choice(options, OPTION_FORMAT, names, COUNT_OF(names), &chosen, error))
        return false;
    *format = (enum row_format)chosen;
    return !options->values[OPTION_JSON] || chosen == ROWS_AS_JSON ||
           error_set(error, ERROR_USAGE, "--json and --format %s disagree", names[chosen]);
}

struct writer reading_stdout(void)
{
    /* The bar would be drawn across the results. */
    if (isatty(STDOUT_FILENO))
        console_stop_progress();
    return writer_open(STDOUT_FILENO, false);
}

bool reading_close_stdout(struct writer *writer, struct error *error)
{
    console_stop_progress();
    return writer_close(writer, "standard output", error);
}
