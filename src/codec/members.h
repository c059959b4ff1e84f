/* The files in a zip or tar archive, one after another, through libarchive. */
#pragma once
#include "codec/stream.h"

#define TAR_MAGIC_OFFSET 257

static inline bool members_recognise(struct stream *stream)
{
    struct slice head = stream_peek(stream, TAR_MAGIC_OFFSET + strlen("ustar"));
    bool is_tar = head.size > TAR_MAGIC_OFFSET && slice_is(slice_from(head, TAR_MAGIC_OFFSET), "ustar") &&
                  memchr(head.data, '\0', TAR_MAGIC_OFFSET);
    return is_tar || slice_starts_with(head, "PK\3\4");
}

/* A stream that reads the current member; NULL if `below` is no archive. Close it with stream_close. */
struct stream *members_open(struct stream *below);

/* Moves to the next regular file and gives its name, valid until the next call; NULL after the last. */
const char *members_next(struct stream *members);
