/* The files of `gpuline record`: the raw one while the program runs, and the trace. */
#pragma once
#include "base/file.h"

struct record_files {
    char *output_path, *raw_path, *system_path;
    char *remote_folder; /* absolute; made only by ranks on other hosts */
    char *control_path;  /* absolute; made only under --paused */
    struct new_file output;
    int raw_fd, system_fd;
};

#define NO_RECORD_FILES ((struct record_files){.output.fd = -1, .raw_fd = -1, .system_fd = -1})

/* `output` is NULL for a name after the program, whose words are `argv`. Call record_files_close afterwards in
 * any case. */
bool record_files_open(struct record_files *files, const char *output, char *const *argv, struct error *error);

/* False if the file at `path` is one that the user would miss. `argv` may be NULL. */
bool record_files_may_replace(const char *path, char *const *argv, struct error *error);

/* Adds the file of the kernel's events. */
bool record_files_open_system(struct record_files *files, struct error *error);

/* Finds or puts back the raw files, if the program has moved or emptied their folder. */
void record_files_restore(struct record_files *files);

/* Their locks tell readers that the run is still going. */
void record_files_unlock(const struct record_files *files);

/* Once the trace has all that they held. */
void record_files_remove_raw(const struct record_files *files);
void record_files_close(struct record_files *files);
