/* What all commands that read traces do alike. */
#pragma once
#include "base/file.h"
#include "cli/options.h"
#include "codec/writer.h"
#include "import/inputs.h"
#include "sql/query.h"

struct reading {
    struct inputs inputs;
    struct stat output_status;
    int64_t from_ns, to_ns; /* as typed */
    bool has_range, absolute;
    bool needs_start; /* the answer for a range depends on all that came before */

    struct trace_reader *reader;
    struct time_range range; /* from the trace's origin */
};

/* Checks the files and options. Call reading_close afterwards in any case. */
bool reading_prepare(struct reading *reading, const struct options *options, struct error *error);
bool reading_open(struct reading *reading, struct error *error);

/* For two operands that are each a run. They share the memory budget. */
bool reading_prepare_pair(struct reading pair[2], const struct options *options, struct error *error);

/* Shows the trace's notes, last, where they are seen, and closes it. */
void reading_close(struct reading *reading);

/* Opens the -o file, which must not be among the inputs. Call new_file_close afterwards in any case. */
bool reading_open_output(struct reading *reading, const char *path, struct new_file *file, struct error *error);

bool reading_row_format(const struct options *options, enum row_format *format, struct error *error);

struct writer reading_stdout(void);
bool reading_close_stdout(struct writer *writer, struct error *error);
