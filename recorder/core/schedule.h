/* When capture is on, for whoever drains a pool: the launcher, or a rank on another host. It goes by the clock
 * (--delay, --duration), and under --paused by the run's control file.
 *
 * That file is FILE.control, and holds one line: a word, and how often capture has been started. `gpuline
 * start` writes "start" there, and the launcher answers "recording"; likewise "stop" and "paused". Ranks on
 * other hosts follow the answers. It is a file since a shared folder is all that those ranks, or a user on a
 * login node, have in common with the launcher, and its mode keeps other users out. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#define CONTROL_SUFFIX ".control"

enum control_word {
    CONTROL_PAUSED,
    CONTROL_RECORDING,
    CONTROL_STOP,
    CONTROL_START,
    CONTROL_WORD_COUNT,
};

struct control_line {
    enum control_word word;
    uint32_t starts;
};

/* -1, with errno set, unless it is a regular file and no link. It is opened anew for each look, since only then
 * does NFS show what another host wrote. */
int control_open(const char *path, int flags, struct stat *status);

/* False if it holds no such line. */
bool control_read(int fd, struct control_line *line);
bool control_write(int fd, struct control_line line);

/* Capture is on from one time to the other, on the recording's clock. All zeros is off. */
struct schedule {
    int64_t from_ns, to_ns;
};

/* `duration_ns` is 0 for no end. */
static inline struct schedule schedule_from(int64_t from_ns, int64_t duration_ns)
{
    return (struct schedule){from_ns, duration_ns ? from_ns + duration_ns : INT64_MAX};
}

static inline bool schedule_is_on(struct schedule schedule, int64_t now_ns)
{
    return schedule.from_ns <= now_ns && now_ns < schedule.to_ns;
}

/* How long a drain may sleep, of `most_ms`, and not be late for the next change. */
long schedule_sleep_ms(struct schedule schedule, int64_t now_ns, long most_ms);
