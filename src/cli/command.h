/* Each verb is one file that defines one of these, and one row in main.c. */
#pragma once
#include "cli/options.h"

enum exit_status {
    EXIT_FINE = 0,
    EXIT_CHECK_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_UNREADABLE = 3, /* or unwritable */
};

#define EXIT_STATUS_HELP "0 fine, 1 a check failed, 2 wrong usage, 3 a file cannot be\nread or written."

struct command {
    const char *name, *usage, *summary, *details, *examples;
    option_bits options;
    bool runs_program; /* its operands are another program's command line */

    /* Returns the exit status. If it sets `error`, that is printed, and gives the status if this is 0. */
    int (*run)(const struct options *options, struct error *error);
};

static inline bool command_accepts(const struct command *command, int option)
{
    return option == OPTION_HELP || command->options & OPTION_BIT(option);
}

#define READING_OPTIONS                                                                                        \
    (OPTION_BIT(OPTION_FROM) | OPTION_BIT(OPTION_TO) | OPTION_BIT(OPTION_ABSOLUTE) | OPTION_BIT(OPTION_JSON) | \
     OPTION_BIT(OPTION_KERNEL_ROWS) | OPTION_BIT(OPTION_COPY_ROWS) | OPTION_BIT(OPTION_MEMORY))
#define TEXT_OPTIONS (OPTION_BIT(OPTION_WIDTH) | OPTION_BIT(OPTION_ASCII) | OPTION_BIT(OPTION_COLOR))

extern const struct command record_command, summary_command, timeline_command, list_command, convert_command,
    view_command, doctor_command, jobs_command, frames_command, sql_command, explain_command, diff_command,
    check_command, cache_command, cluster_command, manual_command, ops_command, tree_command, memory_command,
    start_command, stop_command, collectives_command, top_command;

extern const struct command *const commands[];
extern const size_t command_count;
