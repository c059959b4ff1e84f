/* A source is the step of its id from the one before, and its bytes as a string. */
#include "ingest/running/source_archive.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"

#define CHUNK_BYTES (32 * KIB)

void source_archive_free(struct source_archive *archive)
{
    if (archive->fd >= 0)
        close(archive->fd);
    buffer_free(&archive->stragglers);
    buffer_free(&archive->read);
}

void archived_series_free(struct archived_series *series)
{
    free(series->chunks.items);
    buffer_free(&series->filling);
    dictionary_free(&series->stragglers);
}

static void put_source(struct buffer *out, struct slice source)
{
    buffer_put_varint(out, source.size);
    buffer_put_slice(out, source);
}

static struct slice take_source(struct cursor *cursor)
{
    return cursor_bytes(cursor, cursor_varint(cursor));
}

static void write_chunk(struct source_archive *archive, struct archived_series *series)
{
    struct buffer *filling = &series->filling;
    if (archive->fd < 0 && !error_is_set(archive->failure))
        archive->fd = scratch_open(archive->failure);
    if (!error_is_set(archive->failure) && !file_write_all(archive->fd, filling->data, filling->size))
        scratch_failed(archive->failure);
    struct archive_chunk *chunk = &series->chunks.items[series->chunks.count - 1];
    chunk->offset = archive->size;
    chunk->size = filling->size;
    archive->size += filling->size;
    archive->read_series = NULL;
    filling->size = 0;
}

void source_archive_add(struct source_archive *archive, struct archived_series *series, uint64_t id,
                        struct slice source)
{
    if (series->chunks.count && id <= series->last_id) {
        *dictionary_at(&series->stragglers, KEY_OF(id)) = (uint32_t)archive->stragglers.size;
        put_source(&archive->stragglers, source);
        return;
    }
    if (series->filling.size == 0) {
        *ARRAY_PUSH(series->chunks) = (struct archive_chunk){.first_id = id};
        series->last_id = id;
    }
    buffer_put_varint(&series->filling, id - series->last_id);
    put_source(&series->filling, source);
    series->last_id = id;
    if (series->filling.size >= CHUNK_BYTES)
        write_chunk(archive, series);
}

/* The last that starts at or before the id, or SIZE_MAX. */
static size_t chunk_of(const struct archived_series *series, uint64_t id)
{
    size_t low = 0;
    for (size_t high = series->chunks.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (series->chunks.items[middle].first_id <= id)
            low = middle + 1;
        else
            high = middle;
    }
    return low - 1;
}

static void start_reading(struct source_archive *archive, const struct archived_series *series, size_t index)
{
    const struct archive_chunk *chunk = &series->chunks.items[index];
    archive->read_series = series;
    archive->read_chunk = index;
    archive->read_bytes = archive->read.size = 0;
    archive->read_id = chunk->first_id;
    if (chunk->size == 0 || error_is_set(archive->failure))
        return;
    if (file_read_at(archive->fd, buffer_reserve(&archive->read, chunk->size), chunk->size, chunk->offset))
        archive->read.size = chunk->size;
    else
        scratch_failed(archive->failure);
}

struct slice source_archive_find(struct source_archive *archive, struct archived_series *series, uint64_t id)
{
    uint32_t place = dictionary_get(&series->stragglers, KEY_OF(id));
    if (place != DICTIONARY_ABSENT) {
        struct cursor cursor = cursor_over(slice_from(buffer_slice(&archive->stragglers), place));
        return take_source(&cursor);
    }
    size_t index = chunk_of(series, id);
    if (index == SIZE_MAX)
        return NO_SLICE;
    if (archive->read_series != series || archive->read_chunk != index || id <= archive->read_id)
        start_reading(archive, series, index);
    struct slice bytes = buffer_slice(series->chunks.items[index].size ? &archive->read : &series->filling);
    for (struct cursor cursor = cursor_over(slice_from(bytes, archive->read_bytes)); cursor_left(&cursor);) {
        uint64_t next_id = archive->read_id + cursor_varint(&cursor);
        struct slice source = take_source(&cursor);
        if (next_id >= id)
            return next_id == id ? source : NO_SLICE;
        archive->read_id = next_id;
        archive->read_bytes = bytes.size - cursor_left(&cursor);
    }
    return NO_SLICE;
}
