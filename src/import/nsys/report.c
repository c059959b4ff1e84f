/* A .nsys-rep is in a format that only nsys reads. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "import/nsys/nsys.h"

int nsys_report_probe(struct slice head)
{
    return slice_starts_with(head, "NVIDIA Tegra Profiler Report") ||
                   slice_starts_with(head, "NVIDIA Nsight Systems Report")
               ? 100
               : 0;
}

/* Gives a wait status, or -1 if there is no nsys. What it prints is not our result, so it goes to standard
 * error. */
static int run_export(const char *report, char *output)
{
    char *path = xprintf("%s%s", report[0] == '-' ? "./" : "", report);
    char *words[] = {"nsys", "export", "--type", "sqlite", "--output", output, path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child;
    int status = -1;
    if (posix_spawnp(&child, words[0], &actions, NULL, words, environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    free(path);
    return status;
}

bool nsys_report_read(struct import *import, struct error *error)
{
    static const struct database_format formats[] = {{"nsys", nsys_owns, nsys_read}, {NULL}};
    char *folder = xprintf("%s/gpuline-XXXXXX", scratch_directory());
    if (!mkdtemp(folder)) {
        free(folder);
        return scratch_failed(error);
    }
    char *output = xprintf("%s/export.sqlite", folder);
    int status = import->fd < 0 ? -1 : run_export(import->name, output);
    struct import exported = *import;
    exported.fd = status == 0 ? open(output, O_RDONLY | O_CLOEXEC) : -1;
    unlink(output);
    rmdir(folder);
    free(output);
    free(folder);
    if (exported.fd < 0)
        return error_set(error, ERROR_INPUT,
                         "only nsys can read an Nsight Systems report, and %s. Where it works, run this and "
                         "give gpuline the .sqlite file:\n"
                         "  nsys export --type sqlite %s",
                         import->fd < 0 ? "it needs a plain file"
                         : status < 0   ? "it is not installed here"
                                        : "it failed",
                         import->name);
    bool ok = database_read(&exported, formats, error);
    close(exported.fd);
    return ok;
}
