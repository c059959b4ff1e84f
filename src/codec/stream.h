/* Bytes read once, front to back, from a file or through a decoder stacked on another stream. */
#pragma once
#include "base/buffer.h"

/* Real traces shrink 10 to 200 times. The limit applies once this much has come out. */
#define EXPANSION_MAX 1000
#define EXPANSION_FREE_BYTES ((uint64_t)64 << 20)

struct stream {
    /* Gives at least one byte, or 0 at the end. An early end sets `problem`. */
    size_t (*produce)(struct stream *stream, char *out, size_t size);
    void (*release)(struct stream *stream);
    struct stream *below; /* borrowed */
    struct buffer peeked;
    size_t peeked_used;
    _Atomic uint64_t produced;
    bool ended, past_limit;
    bool is_ahead; /* those below it belong to another thread */
    struct error problem;
};

/* Reads `fd`, which stays the caller's, and reports progress under `name`. */
struct stream *stream_open_fd(int fd, const char *name);
void stream_close(struct stream *stream);

/* Fewer than `size` bytes only at the end. */
size_t stream_read(struct stream *stream, char *out, size_t size);

/* Up to `size` of the first bytes, which stay unread. Call it before any stream_read. */
struct slice stream_peek(struct stream *stream, size_t size);

/* Why this stream or one below it ended early, or NULL. */
const char *stream_problem(const struct stream *stream);

/* Whether that was the limit on expansion, as opposed to damage. */
bool stream_past_limit(const struct stream *stream);
