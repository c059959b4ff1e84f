#include "core/schedule.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/system.h"
#include "model/span.h"

/* Every line has this size, so one write replaces it whole. */
#define LINE_BYTES 24
#define WORD_BYTES 10

static const char *const words[CONTROL_WORD_COUNT] = {"paused", "recording", "stop", "start"};

static void format_line(char text[LINE_BYTES + 1], struct control_line line)
{
    snprintf(text, LINE_BYTES + 1, "%-*s%-*u\n", WORD_BYTES, words[line.word], LINE_BYTES - WORD_BYTES - 1,
             line.starts);
}

int control_open(const char *path, int flags, struct stat *status)
{
    int fd = system_open(path, flags | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode)))
        return fd;
    system_close(fd);
    errno = EINVAL;
    return -1;
}

bool control_read(int fd, struct control_line *line)
{
    char text[LINE_BYTES + 2] = "", expected[LINE_BYTES + 1];
    if (syscall(SYS_pread64, fd, text, LINE_BYTES + 1, 0) != LINE_BYTES)
        return false;
    line->starts = (uint32_t)strtoul(text + WORD_BYTES, NULL, 10);
    for (line->word = 0; line->word < CONTROL_WORD_COUNT; line->word++) {
        format_line(expected, *line);
        if (strcmp(text, expected) == 0)
            return true;
    }
    return false;
}

bool control_write(int fd, struct control_line line)
{
    char text[LINE_BYTES + 1];
    format_line(text, line);
    return system_write_at(fd, &(struct iovec){.iov_base = text, .iov_len = LINE_BYTES}, 1, 0) == LINE_BYTES;
}

long schedule_sleep_ms(struct schedule schedule, int64_t now_ns, long most_ms)
{
    int64_t change_ns = now_ns < schedule.from_ns ? schedule.from_ns : schedule.to_ns;
    if (change_ns <= now_ns || change_ns - now_ns >= (int64_t)most_ms * NS_PER_MS)
        return most_ms;
    return (long)((change_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS);
}
