#include "capture/control.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "core/pool.h"
#include "model/span.h"

#define LOOK_EVERY_NS (10 * NS_PER_MS)
#define ANSWER_LIMIT_NS (30000 * NS_PER_MS)
/* With no lock on its file, a launcher is dead, or on a host whose locks do not reach this one. */
#define UNLOCKED_ANSWER_LIMIT_NS (2000 * NS_PER_MS)
/* CUDA and HIP are switched on by a thread that looks on a timer. */
#define RUNTIMES_FOLLOW_US 50000
#define EXTENSION ".gpuline"

static bool create_file(struct control *control)
{
    struct stat status;
    int fd = control_open(control->path, O_RDWR | O_CREAT | O_EXCL, &status);
    if (fd < 0)
        return false;
    if (control->held_fd >= 0)
        close(control->held_fd);
    control->held_fd = fd;
    control->status = status;
    flock(fd, LOCK_EX | LOCK_NB);
    return control_write(fd, control->answer) && fsync(fd) == 0;
}

static bool holds_a_line(const char *path)
{
    int fd = control_open(path, O_RDONLY, &(struct stat){0});
    bool holds = fd >= 0 && control_read(fd, &(struct control_line){0});
    if (fd >= 0)
        close(fd);
    return holds;
}

bool control_create(struct control *control, const char *path, struct error *error)
{
    *control = (struct control){.path = xstrdup(path), .held_fd = -1};
    /* We hold the recording of that name, so the run that left this is over. */
    if (holds_a_line(path))
        unlink(path);
    return create_file(control) || error_set(error, ERROR_OUTPUT, "cannot write %s: %s", path, strerror(errno));
}

/* Whoever may write to the folder can put another file in its place, and that gives no orders. */
static int open_own(const struct control *control)
{
    struct stat status;
    int fd = control_open(control->path, O_RDWR, &status);
    if (fd < 0 || (status.st_dev == control->status.st_dev && status.st_ino == control->status.st_ino))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

void control_close(struct control *control)
{
    if (control->path && control->held_fd >= 0) {
        int fd = open_own(control);
        close(control->held_fd);
        if (fd >= 0) {
            close(fd);
            unlink(control->path);
        }
    }
    free(control->path);
}

bool control_take_order(struct control *control, struct schedule *schedule, int64_t duration_ns)
{
    int64_t now_ns = (int64_t)clock_now_ns();
    if (!control->path || now_ns - control->looked_ns < LOOK_EVERY_NS)
        return false;
    control->looked_ns = now_ns;
    int fd = open_own(control);
    if (fd < 0) {
        /* The program may have emptied the folder. */
        if (errno == ENOENT)
            create_file(control);
        return false;
    }
    struct control_line line;
    bool is_read = control_read(fd, &line);
    close(fd);
    if (is_read && line.word == CONTROL_START) {
        *schedule = schedule_from(now_ns, duration_ns);
        control->answer.starts++;
    } else if (is_read && line.word == CONTROL_STOP) {
        *schedule = (struct schedule){0};
    }
    return !is_read || line.word != control->answer.word;
}

void control_answer(struct control *control, bool is_on, bool was_asked)
{
    enum control_word word = is_on ? CONTROL_RECORDING : CONTROL_PAUSED;
    if (!control->path || (word == control->answer.word && !was_asked))
        return;
    control->answer.word = word;
    int fd = open_own(control);
    if (fd >= 0) {
        control_write(fd, control->answer);
        close(fd);
    }
}

/* An order to one launcher. */
struct order {
    char *path;
    bool is_given, is_done;
    struct control_line before;
};

typedef ARRAY(struct order) order_list;

static void list_launchers(const char *trace, order_list *orders)
{
    char *own = xprintf("%s" CONTROL_SUFFIX, trace);
    if (access(own, F_OK) == 0 || errno != ENOENT)
        *ARRAY_PUSH(*orders) = (struct order){.path = xstrdup(own)};
    free(own);
    size_t stem = strlen(trace) - (slice_ends_with(slice_of(trace), EXTENSION) ? strlen(EXTENSION) : 0);
    struct buffer pattern = {0};
    for (size_t i = 0; i < stem; i++)
        buffer_printf(&pattern, "%s%c", strchr("*?[\\", trace[i]) ? "\\" : "", trace[i]);
    buffer_printf(&pattern, "-rank[0-9]*%s" CONTROL_SUFFIX, trace + stem);
    glob_t found = {0};
    glob(buffer_string(&pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *number = found.gl_pathv[i] + stem + strlen("-rank");
        if (strlen(number) == strspn(number, "0123456789") + strlen(trace + stem) + strlen(CONTROL_SUFFIX))
            *ARRAY_PUSH(*orders) = (struct order){.path = xstrdup(found.gl_pathv[i])};
    }
    globfree(&found);
    buffer_free(&pattern);
}

static bool follow_up(struct order *order, int fd, bool records, int64_t waited_ns, struct error *error)
{
    struct control_line line;
    bool is_read = control_read(fd, &line), is_answer = is_read && line.word <= CONTROL_RECORDING;
    /* A short --duration may be over before we look. */
    order->is_done = order->is_given && is_answer &&
                     (records ? line.starts != order->before.starts : line.word == CONTROL_PAUSED);
    if (order->is_done)
        return true;
    bool is_locked = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (waited_ns > (is_locked ? ANSWER_LIMIT_NS : UNLOCKED_ANSWER_LIMIT_NS)) {
        if (order->is_given)
            control_write(fd, order->before);
        return error_set(error, ERROR_INPUT, "%s: gpuline record does not answer; it %s", order->path,
                         is_locked ? "may be suspended" : "was probably killed");
    }
    if (!is_answer)
        return true;
    /* It is given again if another command, or the end of a duration, wrote over it. */
    order->before = line;
    order->is_given = true;
    line.word = records ? CONTROL_START : CONTROL_STOP;
    return control_write(fd, line) ||
           error_set(error, ERROR_OUTPUT, "cannot write %s: %s", order->path, strerror(errno));
}

static void press(struct order *order, bool records, int64_t waited_ns, struct error *error)
{
    int fd = control_open(order->path, O_RDWR, &(struct stat){0});
    if (fd >= 0) {
        order->is_done |= !follow_up(order, fd, records, waited_ns, error);
        close(fd);
        return;
    }
    order->is_done = true;
    if (errno == EACCES)
        error_set(error, ERROR_INPUT, "%s: only the user who started a run may control it", order->path);
    else if (errno != ENOENT || records)
        error_set(error, ERROR_INPUT, "%s: %s", order->path,
                  errno == ENOENT ? "the run has ended" : strerror(errno));
}

bool control_order(const char *trace, bool records, struct error *error)
{
    order_list orders = {0};
    list_launchers(trace, &orders);
    if (orders.count == 0)
        return error_set(error, ERROR_INPUT, "%s: no run of gpuline record --paused is writing to that name",
                         trace);
    uint64_t start_ns = clock_now_ns();
    for (size_t left = orders.count; left; usleep(LOOK_EVERY_NS / 1000)) {
        int64_t waited_ns = (int64_t)(clock_now_ns() - start_ns);
        for (struct order *order = orders.items; order < orders.items + orders.count; order++) {
            if (order->is_done)
                continue;
            press(order, records, waited_ns, error);
            left -= order->is_done;
        }
    }
    if (records && !error_is_set(error))
        usleep(RUNTIMES_FOLLOW_US);
    for (size_t i = 0; i < orders.count; i++)
        free(orders.items[i].path);
    free(orders.items);
    return !error_is_set(error);
}
