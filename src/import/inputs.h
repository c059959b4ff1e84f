/* From the paths on a command line to a trace. The path "-" is standard input.
 *
 * One file goes through one sink. Of several, each becomes a segment of its own, on as many threads as the
 * cores and the budget allow; stored ones are segments already. They are joined in the order given, so the
 * result depends on neither timing nor the number of cores. */
#pragma once
#include <sys/stat.h>

#include "import/row_patterns.h"
#include "query/trace.h"

/* What `gpuline record -o PATH` writes to while the program runs. */
#define RECORDING_SUFFIX ".recording"
/* With its pid after it, the folder to which ranks on other hosts write. */
#define REMOTE_FOLDER_SUFFIX ".ranks-"

/* If it is set, no event is stored before all are sorted. That gives the same trace, and tests hold it to that.
 */
#define SORT_ALL_VARIABLE "GPULINE_SORT_ALL"

#define DEFAULT_MEMORY_BYTES (1024 * MIB)
#define MEMORY_MIN_BYTES (4 * MIB)
#define MEMORY_MAX_BYTES (MIB * MIB)

struct inputs {
    char *const *paths;
    size_t count;
    size_t memory_bytes;
    const struct stat *output; /* if set, reading this file is an error, since it is about to be replaced */
    bool takes_profiles;       /* else a file of totals with no timeline is no trace; see model/profile.h */
    struct row_patterns rows;
};

/* Writes them as one .gpuline file to `fd`, which must be readable too. `name` is for messages. */
bool inputs_write(const struct inputs *inputs, int fd, const char *name, struct error *error);

/* Opens .gpuline files in place, and anything else through a temporary one. */
struct trace_reader *inputs_open(const struct inputs *inputs, struct error *error);

/* The same, with a copy of the trace's file (see query/trace_file.h) from an earlier call on the same inputs.
 * Takes over `fd`. NULL if that does not work. */
struct trace_reader *inputs_reopen(const struct inputs *inputs, int fd);

/* Whether they are one .gpuline file, which is opened with no work at all. */
bool inputs_are_one_trace(const struct inputs *inputs);

/* Sets the error for a folder with no trace in it. Returns false. */
bool inputs_folder_is_empty(const char *folder, struct error *error);
