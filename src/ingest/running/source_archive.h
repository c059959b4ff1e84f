/* Keeps the source of every link, for the targets that come long after it, such as a wait for an old event.
 *
 * A *series* is ids that mostly grow. Its sources go to a scratch file in chunks, in order of id, so finding
 * one is a binary search and the reading of one chunk. The few that come out of order stay in memory. */
#pragma once
#include "base/dictionary.h"
#include "base/memory.h"

struct archive_chunk {
    uint64_t first_id, offset;
    size_t size;
};

/* All zeros is empty. */
struct archived_series {
    ARRAY(struct archive_chunk) chunks;
    struct buffer filling; /* the last chunk, until it is written */
    uint64_t last_id;
    struct dictionary stragglers; /* from an id to its place in the archive's buffer of them */
};

/* Set the failure, `fd` to -1, and the rest to zero. */
struct source_archive {
    struct error *failure;
    int fd;
    uint64_t size;
    struct buffer stragglers;

    /* The chunk that was last read, and how far: */
    const struct archived_series *read_series;
    size_t read_chunk, read_bytes;
    uint64_t read_id;
    struct buffer read;
};

void source_archive_free(struct source_archive *archive);
void archived_series_free(struct archived_series *series);

/* An id is added only once. */
void source_archive_add(struct source_archive *archive, struct archived_series *series, uint64_t id,
                        struct slice source);

/* Empty if there is none. Valid until the next call. A search for growing ids reads each chunk once. */
struct slice source_archive_find(struct source_archive *archive, struct archived_series *series, uint64_t id);
