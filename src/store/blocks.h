/* The container: writes and reads checksummed, compressed blocks, and finds them through the directory.
 * It does not know what is in them. */
#pragma once
#include "base/buffer.h"
#include "base/memory.h"
#include "store/format.h"

typedef ARRAY(struct directory_entry) block_directory;

/* By segment, type, lane and first. */
void directory_sort(block_directory *directory);

/* Among entries that are sorted by type, lane and first: the index of the first that is not before these. */
size_t directory_find(const block_directory *directory, unsigned type, uint64_t lane, uint64_t first);

struct block_file {
    int fd;
    uint32_t version;
    uint64_t size;
};

bool block_file_open(struct block_file *file, int fd, struct error *error);

/* One thread's working space. All zeros is ready for use. */
struct block_reader {
    struct buffer stored;
    struct buffer contents; /* of the block last read */
    struct ZSTD_DCtx_s *zstd;
};

void block_reader_free(struct block_reader *reader);

/* False if the directory was lost and has been rebuilt from the blocks that remain. */
bool block_read_directory(struct block_reader *reader, const struct block_file *file,
                          block_directory *directory);

/* Gives the label that the block at `offset` has, and fills `contents`; false if it is damaged. */
bool block_read_at(struct block_reader *reader, const struct block_file *file, uint64_t offset,
                   struct block_label *label);

/* The same, for a block that must have the entry's label. */
bool block_read(struct block_reader *reader, const struct block_file *file,
                const struct directory_entry *entry);

/* Checks its label and checksums, without decompressing it. */
bool block_is_sound(struct block_reader *reader, const struct block_file *file,
                    const struct directory_entry *entry);

struct block_writer {
    int fd;
    _Atomic int failure; /* the errno of the first failed write */
    uint16_t segment;    /* every block's label gets this... */
    uint8_t flags;       /* ...and these */
    uint64_t size;
    struct buffer pending;
    block_directory directory;
    ARRAY(uint64_t) retracted; /* offsets of blocks that are yet to leave the directory */
    struct ZSTD_CCtx_s *zstd;
    struct name_indexer *names; /* if set, span_block_write shows it each block */
};

void block_writer_open(struct block_writer *writer, int fd);
void block_writer_free(struct block_writer *writer);

/* The block's contents are the columns, end to end. Large ones get their own entropy tables. */
void block_write_columns(struct block_writer *writer, struct block_label label, const struct slice *columns,
                         size_t column_count);

static inline void block_write(struct block_writer *writer, struct block_label label, struct slice contents)
{
    block_write_columns(writer, label, &contents, 1);
}

/* Takes a block over from another file, still compressed. False if it is damaged. */
bool block_copy(struct block_writer *writer, struct block_reader *reader, const struct block_file *file,
                const struct directory_entry *entry);

void block_writer_flush(struct block_writer *writer);

/* Reads a block that it has written. If that fails, so does the writer. */
bool block_read_back(struct block_writer *writer, struct block_reader *reader, uint64_t offset,
                     struct block_label *label);

/* Takes back a block that has turned out to be wrong. Its bytes stay, but not even a scan finds it. */
void block_retract(struct block_writer *writer, uint64_t offset);

/* Sorts its directory, and leaves the retracted blocks out. */
void block_writer_sort(struct block_writer *writer);

/* Writes the directory and the trailer. */
void block_writer_finish(struct block_writer *writer);
