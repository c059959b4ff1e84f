/* The small processes that watch signals for the launcher. */
#pragma once
#include <sys/types.h>

/* As fork. The child has `input` as its standard input, and no other descriptor, or it would keep the program's
 * pipes open and make a dead launcher look alive. `program` is the program's first word, where it lies in
 * gpuline's own argv. */
pid_t helper_process_fork(const char *name, const char *program, int input);

/* Closes this descriptor and all above it. */
void helper_process_close_from(int first);
