#include "import/recording/left_pool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "model/span.h"

struct left_chunk {
    struct chunk_frame_header header;
    size_t index;
};

bool left_pool_is_at(const char *path)
{
    if (!slice_ends_with(slice_of(path), POOL_SUFFIX))
        return false;
    char *recording = slice_dup((struct slice){path, strlen(path) - strlen(POOL_SUFFIX)});
    struct left_pool pool;
    bool is_one = access(recording, R_OK) == 0 && left_pool_open(&pool, recording);
    if (is_one)
        left_pool_close(&pool);
    free(recording);
    return is_one;
}

static int compare_chunks(const void *left, const void *right)
{
    const struct chunk_frame_header *a = left, *b = right;
    return a->holds_definitions != b->holds_definitions ? COMPARE(b->holds_definitions, a->holds_definitions)
                                                        : COMPARE(a->sequence, b->sequence);
}

static void list_chunks(struct left_pool *pool)
{
    struct chunk chunk;
    for (size_t i = 0; i < pool->chunk_count &&
                       file_read_at(pool->fd, &chunk, sizeof chunk, sizeof(struct pool) + i * sizeof chunk);
         i++) {
        unsigned char holds_definitions; /* a file's byte need not be a valid bool */
        memcpy(&holds_definitions, &chunk.holds_definitions, 1);
        if (chunk.state == CHUNK_OPEN || chunk.state == CHUNK_LEFT)
            *ARRAY_PUSH(pool->chunks) = (struct left_chunk){
                {{CHUNK_FRAME_MAGIC, MIN_OF(chunk.used, (uint32_t)CHUNK_BYTES), chunk.process, chunk.tid},
                 chunk.sequence,
                 0,
                 holds_definitions != 0},
                i};
    }
    sort_items(pool->chunks.items, pool->chunks.count, sizeof *pool->chunks.items, compare_chunks);
}

bool left_pool_open(struct left_pool *pool, const char *path)
{
    char *pool_path = xprintf("%s" POOL_SUFFIX, path);
    *pool = (struct left_pool){.fd = open(pool_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    free(pool_path);
    struct pool head;
    struct stat status;
    if (pool->fd < 0 || !file_read_at(pool->fd, &head, sizeof head, 0) || head.magic != POOL_MAGIC ||
        fstat(pool->fd, &status) != 0 || (size_t)status.st_size != pool_size(head.chunk_count) ||
        head.readings[head.latest_reading & 1].ns >= (uint64_t)TIME_LIMIT_NS) {
        left_pool_close(pool);
        return false;
    }
    pool->chunk_count = head.chunk_count;
    pool->reading = head.readings[head.latest_reading & 1];
    pool->window_from_ns = head.choices.window_ns > 0 ? (int64_t)pool->reading.ns - head.choices.window_ns : 0;
    pool->dropped = head.dropped;
    list_chunks(pool);
    return true;
}

void left_pool_close(struct left_pool *pool)
{
    if (pool->fd >= 0)
        close(pool->fd);
    free(pool->chunks.items);
    buffer_free(&pool->bytes);
}

bool left_pool_next(struct left_pool *pool, struct chunk_frame_header *header, struct slice *entries)
{
    if (pool->next == pool->chunks.count)
        return false;
    const struct left_chunk *chunk = &pool->chunks.items[pool->next++];
    *header = chunk->header;
    *entries = (struct slice){buffer_reserve(&pool->bytes, CHUNK_BYTES), header->frame.size};
    return file_read_at(pool->fd, pool->bytes.data, entries->size,
                        pool_data_offset(pool->chunk_count) + chunk->index * CHUNK_BYTES);
}
