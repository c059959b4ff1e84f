#include "core/file_name.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/system.h"

#define TRIES_MAX 10000

static void append(char path[PATH_MAX], const char *text, size_t size)
{
    size_t used = strlen(path);
    snprintf(path + used, PATH_MAX - used, "%.*s", (int)size, text);
}

void file_name_anchor(char folder[PATH_MAX])
{
    char whole[PATH_MAX];
    if (folder[0] == '/' || !getcwd(whole, sizeof whole))
        return;
    if (strcmp(folder, ".") != 0) {
        append(whole, "/", 1);
        append(whole, folder, strlen(folder));
    }
    memcpy(folder, whole, sizeof whole);
}

static void append_filled(char path[PATH_MAX], const char *pattern, const char *start_time)
{
    char host[SYSTEM_NAME_BYTES], clock[SYSTEM_NAME_BYTES], pid[24], rank[24];
    system_name_host(host, clock);
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    snprintf(rank, sizeof rank, "%lld", system_rank() < 0 ? 0 : (long long)system_rank());
    const char *const fields[][2] = {
        {"%time%", start_time}, {"%host%", host}, {"%pid%", pid}, {"%rank%", rank}, {"%mpi.rank%", rank}};
    while (*pattern) {
        size_t i = 0, count = sizeof fields / sizeof *fields;
        while (i < count && strncmp(pattern, fields[i][0], strlen(fields[i][0])) != 0)
            i++;
        append(path, i < count ? fields[i][1] : pattern, i < count ? strlen(fields[i][1]) : 1);
        pattern += i < count ? strlen(fields[i][0]) : 1;
    }
}

static void make_folders(char path[PATH_MAX])
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

/* Before the extension. */
static void insert(char path[PATH_MAX], const char *word, long long number)
{
    char *dot = strrchr(basename(path), '.'), *at = dot ? dot : path + strlen(path), tail[NAME_MAX + 64];
    snprintf(tail, sizeof tail, "-%s%lld%.255s", word, number, at);
    *at = '\0';
    append(path, tail, strlen(tail));
}

int file_name_create(const struct config *config, const char *start_time, char path[PATH_MAX])
{
    const char *pattern = config->file[0]     ? config->file
                          : system_rank() < 0 ? "%time%_%host%_%pid%.recording"
                                              : "%time%_%host%_%pid%_rank%rank%.recording";
    char wanted[PATH_MAX] = "";
    if (pattern[0] != '/') {
        append(wanted, config->folder, strlen(config->folder));
        append(wanted, "/", 1);
    }
    append_filled(wanted, pattern, start_time);
    if (system_rank_count() > 1 && !strstr(pattern, "rank%") && !strstr(pattern, "%pid%"))
        insert(wanted, "rank", system_rank());
    make_folders(wanted);
    int fd = -1;
    errno = EEXIST;
    for (int number = 1; fd < 0 && errno == EEXIST && number < TRIES_MAX; number++) {
        memcpy(path, wanted, PATH_MAX);
        if (number > 1)
            insert(path, "", number);
        fd = system_open(path, O_WRONLY | O_CREAT | O_EXCL);
    }
    return fd;
}
