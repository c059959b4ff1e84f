/* From the paths on a command line to the files that they mean, grouped in parts. A part is what one sink
 * reads: mostly one file, but all those that only make sense together. Parts can be imported at the same time.
 */
#pragma once
#include "import/inputs.h"

enum input_form {
    INPUT_OTHER,
    INPUT_STORED,     /* a plain .gpuline file */
    INPUT_OLD_STORED, /* the same, of another version */
    INPUT_RECORDING,
    INPUT_SYSTEM_LOG,
    INPUT_NO_FILE, /* in a folder, what is neither a file nor a folder */
    INPUT_REPEAT,  /* what another file holds too; see repeats.h */
    INPUT_DERIVED, /* what a tool made from another of the files */
};

struct input_file {
    char *path;     /* "-" is standard input */
    size_t operand; /* the path among the inputs that led to it */
    bool is_in_folder;
    bool is_comparable; /* it can be read more than once, and was not named twice on purpose */
    enum input_form form;
    size_t part;
    uint64_t size_so_far; /* of a recording that was being written when the files were listed; else 0 */
    const char *repeated; /* of a repeat, the path of the file that is read */
};

struct input_files {
    ARRAY(struct input_file) all; /* by part, and within one in the order given */
    size_t part_count;
};

/* Whether a name is that of one of a run's several files, and the start of it that they all share. */
bool input_set_key(const char *path, struct slice *key);

/* Call input_files_free afterwards in any case. */
bool input_files_list(const struct inputs *inputs, struct input_files *files, struct error *error);
void input_files_free(struct input_files *files);
