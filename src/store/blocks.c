#include "store/blocks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/dictionary.h"
#include "base/file.h"

#define ZSTD_LEVEL 3
/* Spans and the directory are mostly times, in which a harder search finds next to nothing. */
#define ZSTD_LEVEL_OF_TIMES 1
#define OWN_TABLES_MIN_BYTES 512
#define WRITE_BATCH_BYTES (256 * KIB)
#define SCAN_BYTES (64 * KIB)

static int compare_labels(const struct block_label *a, unsigned type, uint64_t lane, uint64_t first)
{
    if (a->type != type)
        return COMPARE(a->type, type);
    return a->lane != lane ? COMPARE(a->lane, lane) : COMPARE(a->first, first);
}

static int compare_entries(const void *left, const void *right)
{
    const struct directory_entry *a = left, *b = right;
    if (a->label.segment != b->label.segment)
        return COMPARE(a->label.segment, b->label.segment);
    int order = compare_labels(&a->label, b->label.type, b->label.lane, b->label.first);
    return order ? order : COMPARE(a->offset, b->offset);
}

void directory_sort(block_directory *directory)
{
    size_t in_order = 1;
    while (in_order < directory->count &&
           compare_entries(&directory->items[in_order - 1], &directory->items[in_order]) <= 0)
        in_order++;
    if (in_order >= directory->count)
        return;
    struct directory_entry *items = directory->items;
    size_t rest = directory->count - in_order;
    if (rest > in_order) {
        sort_items(items, directory->count, sizeof *items, compare_entries);
        return;
    }
    /* A writer's directory is sorted again and again as it grows, so the new entries are merged in. */
    struct directory_entry *added =
        memcpy(xrealloc(NULL, rest, sizeof *items), items + in_order, rest * sizeof *items);
    sort_items(added, rest, sizeof *items, compare_entries);
    for (size_t to = directory->count; rest > 0;)
        items[--to] = in_order > 0 && compare_entries(&items[in_order - 1], &added[rest - 1]) > 0
                          ? items[--in_order]
                          : added[--rest];
    free(added);
}

size_t directory_find(const block_directory *directory, unsigned type, uint64_t lane, uint64_t first)
{
    size_t low = 0, high = directory->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_labels(&directory->items[middle].label, type, lane, first) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t header_checksum(const struct block_header *header)
{
    size_t skipped = offsetof(struct block_header, label);
    return (uint32_t)hash_bytes((struct slice){(const char *)header + skipped, sizeof *header - skipped}, 0);
}

void block_writer_open(struct block_writer *writer, int fd)
{
    *writer = (struct block_writer){.fd = fd};
    struct file_header header = {.version = STORE_VERSION};
    memcpy(header.magic, STORE_MAGIC, sizeof header.magic);
    buffer_append(&writer->pending, &header, sizeof header);
}

void block_writer_free(struct block_writer *writer)
{
    ZSTD_freeCCtx(writer->zstd);
    buffer_free(&writer->pending);
    free(writer->directory.items);
    free(writer->retracted.items);
}

void block_writer_flush(struct block_writer *writer)
{
    if (!writer->failure && !file_write_all(writer->fd, writer->pending.data, writer->pending.size))
        writer->failure = errno;
    writer->size += writer->pending.size;
    writer->pending.size = 0;
}

static void compress(struct block_writer *writer, struct slice bytes, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer in = {bytes.data, bytes.size, 0};
    for (size_t unflushed = 1; in.pos < in.size || (unflushed && directive != ZSTD_e_continue);) {
        size_t room = ZSTD_compressBound(bytes.size) + 64 * KIB;
        ZSTD_outBuffer out = {buffer_reserve(&writer->pending, room), room, 0};
        unflushed = ZSTD_compressStream2(writer->zstd, &out, &in, directive);
        if (ZSTD_isError(unflushed))
            memory_exhausted();
        writer->pending.size += out.pos;
    }
}

/* Completes the header of the block that starts at `start` among the pending bytes, and lists the block. */
static void seal_block(struct block_writer *writer, size_t start, struct block_header header)
{
    header.label.segment = writer->segment;
    header.label.flags |= writer->flags;
    header.header_checksum = header_checksum(&header);
    memcpy(writer->pending.data + start, &header, sizeof header);
    *ARRAY_PUSH(writer->directory) =
        (struct directory_entry){.label = header.label, .offset = writer->size + start};
    if (writer->pending.size >= WRITE_BATCH_BYTES)
        block_writer_flush(writer);
}

static void start_frame(struct block_writer *writer, unsigned type, size_t raw_size)
{
    if (!writer->zstd && !(writer->zstd = ZSTD_createCCtx()))
        memory_exhausted();
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel,
                           type == BLOCK_SPANS || type == BLOCK_DIRECTORY ? ZSTD_LEVEL_OF_TIMES : ZSTD_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(writer->zstd, raw_size);
}

void block_write_columns(struct block_writer *writer, struct block_label label, const struct slice *columns,
                         size_t column_count)
{
    size_t raw_size = 0, start = writer->pending.size;
    for (size_t i = 0; i < column_count; i++)
        raw_size += columns[i].size;
    if (raw_size > BLOCK_RAW_MAX_BYTES && !writer->failure)
        writer->failure = EFBIG;
    struct block_header header = {.magic = BLOCK_MAGIC, .label = label, .raw_size = (uint32_t)raw_size};
    buffer_append(&writer->pending, &header, sizeof header);

    start_frame(writer, label.type, raw_size);
    for (size_t i = 0; i < column_count; i++) {
        bool own_tables = columns[i].size >= OWN_TABLES_MIN_BYTES;
        compress(writer, columns[i],
                 i + 1 == column_count ? ZSTD_e_end
                 : own_tables          ? ZSTD_e_flush
                                       : ZSTD_e_continue);
    }

    struct slice stored = slice_from(buffer_slice(&writer->pending), start + sizeof header);
    header.stored_size = (uint32_t)stored.size;
    header.checksum = hash_bytes(stored, 0);
    seal_block(writer, start, header);
}

bool block_read_back(struct block_writer *writer, struct block_reader *reader, uint64_t offset,
                     struct block_label *label)
{
    if (offset >= writer->size)
        block_writer_flush(writer);
    struct block_file file = {.fd = writer->fd, .version = STORE_VERSION, .size = writer->size};
    if (!writer->failure && !block_read_at(reader, &file, offset, label))
        writer->failure = EIO;
    return !writer->failure;
}

void block_retract(struct block_writer *writer, uint64_t offset)
{
    const uint32_t no_magic = 0;
    if (offset >= writer->size)
        block_writer_flush(writer);
    if (!writer->failure && pwrite(writer->fd, &no_magic, sizeof no_magic, (off_t)offset) < 0)
        writer->failure = errno;
    *ARRAY_PUSH(writer->retracted) = offset;
}

static int compare_offsets(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void block_writer_sort(struct block_writer *writer)
{
    block_directory *directory = &writer->directory;
    if (writer->retracted.count) {
        size_t kept = 0;
        sort_items(writer->retracted.items, writer->retracted.count, sizeof(uint64_t), compare_offsets);
        for (size_t i = 0; i < directory->count; i++)
            if (!bsearch(&directory->items[i].offset, writer->retracted.items, writer->retracted.count,
                         sizeof(uint64_t), compare_offsets))
                directory->items[kept++] = directory->items[i];
        directory->count = kept;
        writer->retracted.count = 0;
    }
    directory_sort(directory);
}

void block_writer_finish(struct block_writer *writer)
{
    struct file_trailer trailer = {.directory_offset = writer->size + writer->pending.size};
    memcpy(trailer.magic, TRAILER_MAGIC, sizeof trailer.magic);
    block_directory *directory = &writer->directory;
    block_writer_sort(writer);
    writer->segment = writer->flags = 0;
    block_write(writer, (struct block_label){.type = BLOCK_DIRECTORY, .count = (uint32_t)directory->count},
                (struct slice){(const char *)directory->items, directory->count * sizeof *directory->items});
    buffer_append(&writer->pending, &trailer, sizeof trailer);
    block_writer_flush(writer);
}

bool block_file_open(struct block_file *file, int fd, struct error *error)
{
    *file = (struct block_file){.fd = fd};
    struct stat status;
    struct file_header header;
    if (fstat(fd, &status) != 0 || !file_read_at(fd, &header, sizeof header, 0) ||
        memcmp(header.magic, STORE_MAGIC, sizeof header.magic) != 0 || header.version == 0)
        return error_set(error, ERROR_INPUT, "byte 0: the header of this .gpuline file is cut off or damaged");
    if (header.version > STORE_VERSION)
        return error_set(error, ERROR_INPUT,
                         "it has format version %u, and this gpuline reads up to %d: use a newer gpuline",
                         header.version, STORE_VERSION);
    file->version = header.version;
    file->size = (uint64_t)status.st_size;
    return true;
}

void block_reader_free(struct block_reader *reader)
{
    ZSTD_freeDCtx(reader->zstd);
    buffer_free(&reader->stored);
    buffer_free(&reader->contents);
}

static bool read_header(const struct block_file *file, uint64_t offset, struct block_header *header)
{
    return offset < file->size && file_read_at(file->fd, header, sizeof *header, offset) &&
           header->magic == BLOCK_MAGIC && header->header_checksum == header_checksum(header) &&
           header->raw_size <= BLOCK_RAW_MAX_BYTES &&
           offset + sizeof *header + header->stored_size <= file->size;
}

/* Fills reader->stored. */
static bool read_stored(struct block_reader *reader, const struct block_file *file, uint64_t offset,
                        struct block_header *header)
{
    reader->stored.size = 0;
    if (!read_header(file, offset, header) ||
        !file_read_at(file->fd, buffer_reserve(&reader->stored, header->stored_size), header->stored_size,
                      offset + sizeof *header))
        return false;
    reader->stored.size = header->stored_size;
    return hash_bytes(buffer_slice(&reader->stored), 0) == header->checksum;
}

static bool same_label(const struct block_label *a, const struct block_label *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

bool block_read_at(struct block_reader *reader, const struct block_file *file, uint64_t offset,
                   struct block_label *label)
{
    struct block_header header;
    reader->contents.size = 0;
    if (!read_stored(reader, file, offset, &header))
        return false;
    if (!reader->zstd && !(reader->zstd = ZSTD_createDCtx()))
        memory_exhausted();
    char *raw = buffer_reserve(&reader->contents, header.raw_size);
    if (ZSTD_decompressDCtx(reader->zstd, raw, header.raw_size, reader->stored.data, reader->stored.size) !=
        header.raw_size)
        return false;
    reader->contents.size = header.raw_size;
    *label = header.label;
    return true;
}

bool block_read(struct block_reader *reader, const struct block_file *file, const struct directory_entry *entry)
{
    struct block_label label;
    return block_read_at(reader, file, entry->offset, &label) && same_label(&label, &entry->label);
}

bool block_is_sound(struct block_reader *reader, const struct block_file *file,
                    const struct directory_entry *entry)
{
    struct block_header header;
    return read_stored(reader, file, entry->offset, &header) && same_label(&header.label, &entry->label);
}

bool block_copy(struct block_writer *writer, struct block_reader *reader, const struct block_file *file,
                const struct directory_entry *entry)
{
    struct block_header header;
    if (!read_stored(reader, file, entry->offset, &header) || !same_label(&header.label, &entry->label))
        return false;
    size_t start = writer->pending.size;
    buffer_append(&writer->pending, &header, sizeof header);
    buffer_put_slice(&writer->pending, buffer_slice(&reader->stored));
    seal_block(writer, start, header);
    return true;
}

static bool read_stored_directory(struct block_reader *reader, const struct block_file *file,
                                  block_directory *directory)
{
    struct file_trailer trailer;
    struct block_label label;
    if (!file_read_at(file->fd, &trailer, sizeof trailer, file->size - sizeof trailer) ||
        memcmp(trailer.magic, TRAILER_MAGIC, sizeof trailer.magic) != 0 ||
        !block_read_at(reader, file, trailer.directory_offset, &label) || label.type != BLOCK_DIRECTORY)
        return false;
    directory->items = (struct directory_entry *)reader->contents.data;
    directory->count = directory->capacity = reader->contents.size / sizeof *directory->items;
    reader->contents = (struct buffer){0};
    return true;
}

/* The next place after `offset` that starts like a block, or the end of the file. */
static uint64_t find_magic(struct block_reader *reader, const struct block_file *file, uint64_t offset)
{
    const uint32_t magic = BLOCK_MAGIC;
    char *bytes = buffer_reserve(&reader->stored, SCAN_BYTES);
    for (offset++; offset < file->size; offset += SCAN_BYTES - sizeof magic) {
        size_t size = MIN_OF(SCAN_BYTES, file->size - offset);
        const char *found =
            file_read_at(file->fd, bytes, size, offset) ? memmem(bytes, size, &magic, sizeof magic) : NULL;
        if (found)
            return offset + (uint64_t)(found - bytes);
    }
    return file->size;
}

bool block_read_directory(struct block_reader *reader, const struct block_file *file,
                          block_directory *directory)
{
    bool stored = read_stored_directory(reader, file, directory);
    for (uint64_t offset = sizeof(struct file_header); !stored && offset < file->size;) {
        struct block_header header;
        if (read_header(file, offset, &header)) {
            *ARRAY_PUSH(*directory) = (struct directory_entry){.label = header.label, .offset = offset};
            offset += sizeof header + header.stored_size;
        } else {
            offset = find_magic(reader, file, offset);
        }
    }
    directory_sort(directory);
    return stored;
}
