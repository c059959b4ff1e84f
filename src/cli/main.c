#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/console.h"
#include "core/config.h"
#include "import/importer.h"

#define CONFIG_HELP_COLUMN 29

const struct command *const commands[] = {
    &record_command, &start_command,  &stop_command,        &summary_command, &explain_command,
    &ops_command,    &tree_command,   &timeline_command,    &view_command,    &top_command,
    &list_command,   &memory_command, &collectives_command, &jobs_command,    &frames_command,
    &diff_command,   &check_command,  &sql_command,         &convert_command, &cluster_command,
    &cache_command,  &doctor_command, &manual_command};
const size_t command_count = COUNT_OF(commands);

static void write_overview(struct buffer *out)
{
    buffer_put_string(out, "gpuline shows when each GPU copy and kernel ran, and how they overlapped.\n\n"
                           "Usage: gpuline COMMAND [OPTIONS] ...\n\nExamples:\n"
                           "  gpuline record -o run.gpuline -- ./app\n"
                           "  gpuline summary run.gpuline\n"
                           "  gpuline timeline pytorch.json.gz -o step.svg\n\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        buffer_printf(out, "  %-13s%s\n", commands[i]->name, commands[i]->summary);
    buffer_put_string(out, "\nA FILE is a trace, a folder of them, or - for standard input; plain, or in\n"
                           "gzip, zstd, xz, zip or tar. Formats are recognised by content:\n");
    for (size_t i = 0; i < importer_count; i++)
        buffer_printf(out, "  %s\n", importers[i].summary);
    buffer_put_string(out, "\nExit status: " EXIT_STATUS_HELP "\n"
                           "`gpuline COMMAND --help` gives a command's options, and `gpuline help " CONFIG_NAME
                           "`\nthose of recording with no launcher.\n");
}

static int print_help(const struct command *command, FILE *to)
{
    struct buffer text = {0};
    if (command) {
        buffer_printf(&text, "gpuline %s: %s\n\nUsage: gpuline %s %s\n\n%s\nExamples:\n%s\nOptions:\n",
                      command->name, command->summary, command->name, command->usage, command->details,
                      command->examples);
        options_write_help(&text, command->options | OPTION_BIT(OPTION_HELP));
    } else {
        write_overview(&text);
    }
    fputs(buffer_string(&text), to);
    buffer_free(&text);
    return to == stdout ? EXIT_FINE : EXIT_USAGE;
}

static int print_config_help(void)
{
    puts("With " CONFIG_VARIABLE " set, a program that links or preloads " ANNOTATION_LIBRARY
         " records itself:\n"
         "its regions, and what the options add. Each process writes one file, which every command reads.\n\n"
         "Examples:\n"
         "  " CONFIG_VARIABLE "=" CONFIG_NAME " ./app\n"
         "  " CONFIG_VARIABLE "=" CONFIG_NAME ",trace.mpi,outdir=run LD_PRELOAD=" ANNOTATION_LIBRARY
         " srun ./app\n"
         "  gpuline summary run\n"
         "  " CONFIG_VARIABLE "=" CONFIG_REPORT_NAME ",trace.mpi mpirun ./app\n\n"
         "The last prints the tree of regions at exit, to standard error or to output=FILE.\n\nOptions, joined "
         "by commas:");
    for (const struct config_option *option = config_options; option < config_options + config_option_count;
         option++) {
        int used =
            printf("  %s%s%s", option->name, option->value ? "=" : "", option->value ? option->value : "");
        printf("%*s%s\n", CONFIG_HELP_COLUMN - used, "", option->help);
    }
    return EXIT_FINE;
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    console_say("unknown command \"%s\"; see gpuline --help", name);
    return NULL;
}

static void die_of_signal(int number)
{
    new_file_remove_unfinished(); /* NOLINT(bugprone-signal-handler): it only calls unlink */
    signal(number, SIG_DFL);
    raise(number);
}

static void die_of_no_memory(void)
{
    new_file_remove_unfinished();
    fputs("gpuline: out of memory; try a lower --memory\n", stderr);
    _exit(EXIT_UNREADABLE);
}

static void set_up_process(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    memory_set_exhausted_handler(die_of_no_memory);
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (signal(fatal[i], die_of_signal) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
    /* If a standard stream is closed, a file of ours would get its number, and our messages with it. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int run_command(const struct command *command, char **words)
{
    struct options options = {0};
    struct error error = {0};
    int status = EXIT_FINE;
    if (options_parse(&options, words, command->options | OPTION_BIT(OPTION_HELP), command->runs_program,
                      &error))
        status = options.values[OPTION_HELP] ? print_help(command, stdout) : command->run(&options, &error);
    free(options.operands.items);
    free(options.given.items);
    if (!error_is_set(&error))
        return status;
    if (error.kind == ERROR_USAGE && status == EXIT_FINE) {
        console_say("%s; see gpuline %s --help", error.message, command->name);
        return EXIT_USAGE;
    }
    console_say("%s", error.message);
    return status == EXIT_FINE ? EXIT_UNREADABLE : status;
}

int main(int argc, char **argv)
{
    set_up_process();
    if (argc < 2)
        return print_help(NULL, stderr);
    if (strcmp(argv[1], "--version") == 0)
        return puts("gpuline " GPULINE_VERSION) < 0 ? EXIT_UNREADABLE : EXIT_FINE;
    bool wants_help =
        strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
    if (wants_help && argc == 2)
        return print_help(NULL, stdout);
    if (wants_help && (strcmp(argv[2], CONFIG_NAME) == 0 || strcmp(argv[2], CONFIG_REPORT_NAME) == 0))
        return print_config_help();
    const struct command *command = find_command(argv[wants_help ? 2 : 1]);
    if (!command)
        return EXIT_USAGE;
    return wants_help ? print_help(command, stdout) : run_command(command, argv + 2);
}
