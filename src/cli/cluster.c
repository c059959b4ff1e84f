/* The work is in the Python package. This checks the options, and finds the package. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/libraries.h"
#include "cli/command.h"
#include "import/inputs.h"

#define PYTHON_VARIABLE "GPULINE_PYTHON"
#define WORKERS_MAX 4096

static bool check(const struct options *options, size_t *memory_bytes, struct error *error)
{
    const char *verb = options->operands.count ? options->operands.items[0] : "";
    bool converts = strcmp(verb, "convert") == 0;
    if ((!converts && strcmp(verb, "summary") != 0) || options->operands.count < 2)
        return error_set(error, ERROR_USAGE,
                         "give summary or convert, and then the ranks' files or their folder");
    if (converts != (options->values[OPTION_OUTPUT] != NULL))
        return error_set(error, ERROR_USAGE, converts ? "name a new folder with -o" : "only convert takes -o");
    return option_size(options, OPTION_MEMORY, MEMORY_MIN_BYTES, MEMORY_MAX_BYTES, memory_bytes, error) &&
           option_number(options, OPTION_WORKERS, 1, WORKERS_MAX, &(size_t){1}, error) &&
           option_number(options, OPTION_TOP, 0, INT32_MAX, &(size_t){0}, error);
}

static void run_python(const struct options *options, size_t memory_bytes, struct error *error)
{
    const char *chosen = getenv(PYTHON_VARIABLE), *python = chosen && *chosen ? chosen : "python3";
    char **words = xcalloc(options->given.count + options->operands.count + 6, sizeof *words), **next = words;
    *next++ = xstrdup(python);
    *next++ = xstrdup("-m");
    *next++ = xstrdup("gpuline.cluster");
    *next++ = xprintf("--memory=%zu", memory_bytes);
    for (const struct given_option *given = options->given.items;
         given && given < options->given.items + options->given.count; given++)
        if (given->id != OPTION_MEMORY)
            *next++ = xprintf("--%s%s%s", option_table[given->id].name,
                              option_table[given->id].value ? "=" : "", given->value);
    *next++ = xstrdup("--");
    for (size_t i = 0; i < options->operands.count; i++)
        *next++ = xstrdup(options->operands.items[i]);
    execvp(python, words);
    error_set(error, ERROR_INPUT, "cannot run %s: %s; " PYTHON_VARIABLE " names a Python that has Dask", python,
              strerror(errno));
    while (next > words)
        free(*--next);
    free(words);
}

static int run(const struct options *options, struct error *error)
{
    size_t memory_bytes = DEFAULT_MEMORY_BYTES;
    char *package = check(options, &memory_bytes, error) ? library_of_ours("gpuline/python", error) : NULL;
    if (!package)
        return EXIT_FINE;
    const char *others = getenv("PYTHONPATH");
    char *path = xprintf("%s%s%s", package, others && *others ? ":" : "", others ? others : "");
    setenv("PYTHONPATH", path, 1);
    free(path);
    free(package);
    run_python(options, memory_bytes, error);
    return EXIT_FINE;
}

const struct command cluster_command = {
    .name = "cluster",
    .usage = "summary|convert [OPTIONS] FILE...",
    .summary = "sum up many ranks' files, or write them as Parquet, on a Dask cluster",
    .details =
        "Each FILE, or each entry of a folder, is imported by one worker. Workers need the gpuline Python\n"
        "package, and must see the files and the output under the same paths. --memory is for each of them.\n"
        "It runs python3, or " PYTHON_VARIABLE ", which needs Dask's distributed package.\n",
    .examples = "  gpuline cluster summary ranks/\n"
                "  gpuline cluster convert ranks/ -o spans --scheduler tcp://node1:8786\n",
    .options = OPTION_BIT(OPTION_OUTPUT) | OPTION_BIT(OPTION_SCHEDULER) | OPTION_BIT(OPTION_WORKERS) |
               OPTION_BIT(OPTION_TOP) | OPTION_BIT(OPTION_ARGUMENTS) | OPTION_BIT(OPTION_ABSOLUTE) |
               OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_MEMORY),
    .run = run,
};
