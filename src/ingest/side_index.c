#include "ingest/side_index.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "query/stores.h"

void side_index_make(void *context)
{
    struct side_index *index = context;
    int fd = scratch_open(&index->failure);
    index->has_file = fd >= 0;
    if (!index->has_file)
        return;
    block_writer_open(&index->writer, fd);
    if (index->is_growing)
        index_write_so_far(&index->writer, index->segment, index->devices_complete_ns, index->memory_bytes);
    else
        index_write(&index->writer, index->segment, index->map, index->memory_bytes);
    block_writer_flush(&index->writer);
    errno = index->writer.failure;
    if (index->writer.failure)
        scratch_failed(&index->failure);
}

bool side_index_move(struct side_index *index, struct block_writer *to)
{
    const struct block_writer *own = &index->writer;
    struct block_file file = {.fd = own->fd, .version = STORE_VERSION, .size = own->size};
    struct block_reader reader = {0};
    bool ok = !error_is_set(&index->failure);
    for (size_t i = 0; ok && i < own->directory.count; i++)
        ok = block_copy(to, &reader, &file, &own->directory.items[i]) || scratch_failed(&index->failure);
    block_reader_free(&reader);
    side_index_close(index);
    return ok;
}

void side_index_close(struct side_index *index)
{
    if (!index->has_file)
        return;
    close(index->writer.fd);
    block_writer_free(&index->writer);
    index->has_file = false;
}
