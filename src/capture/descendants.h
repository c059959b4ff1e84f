/* The processes that the program starts. Those that the recorder cannot reach would be missed in silence, so
 * they are looked for in /proc and named in notes.
 *
 * gpuline adopts the orphans among them, so daemons stay its descendants. Pids here are those of /proc. */
#pragma once
#include "base/memory.h"
#include "capture/sources.h"

typedef ARRAY(uint32_t) pid_list;

struct descendants {
    uint32_t own_pid;
    pid_list earlier; /* our helpers, and children that the shell which became gpuline had already */
    pid_list served;  /* those that were handed the pool at the socket */
    ARRAY(struct unreached) unreached;
    const environment *variables; /* that the program is given */
    uint32_t sources;             /* that are wanted */
    uint64_t opened_ns, next_look_ns;
};

/* Before the program starts. */
void descendants_open(struct descendants *descendants, const environment *variables, uint32_t sources);
void descendants_close(struct descendants *descendants);

/* Before the program starts: the children that there are now are none of its. */
void descendants_leave_out_present(struct descendants *descendants);

/* Whether a process, by the pid that a socket gives, is one. It is then taken as reached. */
bool descendants_admit(struct descendants *descendants, pid_t pid);

/* Looks for unreached processes, if it is time to. It takes at most 1 part in 200 of a core. */
void descendants_look(struct descendants *descendants);

/* Whether any is left. */
bool descendants_remain(const struct descendants *descendants);

/* Notes those that were not reached, and those that are still running. */
void descendants_note(const struct descendants *descendants, struct drain *drain);
