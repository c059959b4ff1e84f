/* Gets the whole trace of a run that is still going from the process that is making it, which spares a command
 * the import of all that the maker has done.
 *
 *   command   connects ... sends its file ..................................... has the trace
 *   maker        forks, and waits ................... goes on
 *   its copy           says so      copies its files  reads the rest, and finishes
 *
 * The copy finishes as an import of the recording would at that length. Both ends must be one user's. Whatever
 * goes wrong, the command imports the recording itself. */
#pragma once
#include "import/recording/following.h"

/* For a command. False if no maker gave it; `fd` may then have been written to. */
bool trace_so_far_ask(const char *recording_path, int fd);

/* How long a maker may take to come to the end of a step: about a quarter of what the import would take. */
int trace_so_far_patience_ms(int recording_fd);

/* For a maker: the socket at which commands ask, or -1. */
int trace_so_far_listen(int recording_fd);

struct trace_so_far_maker {
    struct following *following; /* between two steps, and with no thread at work */
    int recording_fd, output_fd, listener;
    int launcher; /* a word on it ends the maker's wait, and the copy */
};

/* Answers one command, if one is asking. */
void trace_so_far_answer(const struct trace_so_far_maker *maker);
