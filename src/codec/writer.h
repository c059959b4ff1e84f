/* Buffered output to a descriptor, gzipped on request. Callers append to `text` and call writer_drain now
 * and then; the first failure is remembered and reported by writer_close. */
#pragma once
#include "base/buffer.h"

struct writer {
    struct buffer text;
    int fd;
    int failure; /* an errno */
    struct z_stream_s *gzip;
};

/* With an `fd` of -1, all stays in `text`. */
struct writer writer_open(int fd, bool gzip);

/* Writes out `text` if it has grown large. False once writing has failed, so that loops can stop. */
bool writer_drain(struct writer *writer);

/* Writes the rest and frees the writer, but leaves the descriptor open. `name` is for the message. */
bool writer_close(struct writer *writer, const char *name, struct error *error);
