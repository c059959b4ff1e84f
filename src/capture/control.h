/* Starting and stopping a run of `record --paused`: the launcher's side of the control file, and the side of
 * the commands. core/schedule.h describes the file. */
#pragma once
#include "base/error.h"
#include "core/schedule.h"

/* The launcher's. All zeros is a run that takes no orders. */
struct control {
    char *path;
    int held_fd; /* locked, as a sign of life */
    struct stat status;
    struct control_line answer;
    int64_t looked_ns;
};

/* Call control_close afterwards in any case; it removes the file. */
bool control_create(struct control *control, const char *path, struct error *error);
void control_close(struct control *control);

/* Changes the schedule if that has been asked for; a start lasts `duration_ns`, or with 0 until a stop. True if
 * an answer is due. */
bool control_take_order(struct control *control, struct schedule *schedule, int64_t duration_ns);

/* Once the pool has that state. */
void control_answer(struct control *control, bool is_on, bool was_asked);

/* Orders the run whose -o is `trace` to record or to pause, with the ranks that have a launcher of their own,
 * and waits until they have. */
bool control_order(const char *trace, bool records, struct error *error);
