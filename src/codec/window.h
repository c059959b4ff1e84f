/* A sliding view of a stream, for parsers that work on bytes in place. */
#pragma once
#include "codec/stream.h"

/* This many NULs follow the last byte, so a scanner may look ahead without checking. */
#define WINDOW_PADDING 64

struct window {
    struct stream *stream;
    const char *at, *end; /* the unread bytes; parsers move `at` */
    bool ended;           /* nothing comes after `end` */
    struct buffer storage;
    uint64_t storage_offset;
};

void window_open(struct window *window, struct stream *stream);
void window_close(struct window *window);

/* Takes over the stream and the unread bytes of `from`, whose bytes stay where they are. `window` is all zeros,
 * or was open. */
void window_take_over(struct window *window, const struct window *from);
void window_refill(struct window *window, size_t wanted);

static inline size_t window_left(const struct window *window)
{
    return (size_t)(window->end - window->at);
}

/* Has `wanted` unread bytes in view, if the stream holds them. Pointers into the window may then be stale. */
static inline bool window_need(struct window *window, size_t wanted)
{
    if (window_left(window) < wanted && !window->ended)
        window_refill(window, wanted);
    return window_left(window) >= wanted;
}

/* Of `at`, in the stream. */
static inline uint64_t window_offset(const struct window *window)
{
    return window->storage_offset + (uint64_t)(window->at - window->storage.data);
}

#define LINE_MAX_BYTES ((size_t)1 << 20)

enum line_status {
    LINE_NONE,
    LINE_WHOLE,
    LINE_UNENDED,  /* the last one, with no line end: it may be cut off */
    LINE_TOO_LONG, /* it is passed over, and given as empty */
};

/* The next line without its LF, CRLF or CR, valid until the window next moves. */
enum line_status window_line(struct window *window, struct slice *line);
