/* Imports a recording while it grows, a step at a time. The trace is the one that an import afterwards gives.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum following_state {
    FOLLOWING_BEHIND,
    FOLLOWING_CAUGHT_UP,
    FOLLOWING_FAILED,
};

struct following;

/* The recording must have its header. The descriptors and the name stay the caller's. */
struct following *following_new(int recording_fd, const char *name, int output_fd, size_t memory_bytes);

/* Reads about this many more bytes, if they are there. Any thread may take the next step. */
enum following_state following_step(struct following *following, size_t bytes);

/* Reads the rest, completes the trace, and frees it. False if that fails, for whatever cause. */
bool following_finish(struct following *following);

/* The same for the first `size` bytes of a recording that goes on, in a process that ends afterwards. */
bool following_finish_so_far(struct following *following, uint64_t size);
