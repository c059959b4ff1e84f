/* The kernel's ring buffers as they are saved: pages of binary events for each core, which are decoded by the
 * formats saved with them and merged by time. */
#pragma once
#include "base/dictionary.h"
#include "import/ftrace/events.h"

#define PAGE_MAX_BYTES (16 * MIB)
#define SECTION_MAX_BYTES (256 * MIB)

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_ZSTD,
    COMPRESSION_ZLIB,
};

struct extent {
    uint64_t offset, size;
};

/* One core's pages. */
struct core_pages {
    uint32_t cpu, instance;
    size_t page_bytes;
    bool in_chunks; /* each compressed, behind its two sizes */
    ARRAY(struct extent) extents;
};

struct buffers {
    struct import *import;
    struct ftrace *ftrace;
    int fd;
    uint64_t file_size;
    bool big_endian;
    size_t long_bytes; /* the kernel's */
    enum compression compression;
    uint64_t clock_multiplier, clock_shift; /* from ticks to nanoseconds, unless the multiplier is 0 */
    int64_t offset_ns;
    int64_t from_ns; /* events before it are not wanted */
    bool noted_loss;
    ARRAY(struct core_pages) cores;
    struct formats *formats;
};

void buffers_read_page_header(struct buffers *buffers, struct slice description);

/* Lines of "PID NAME", or with `of_groups` of "PID TGID". */
void buffers_read_threads(struct buffers *buffers, struct slice lines, bool of_groups);

/* Hands every event to `ftrace`. */
void buffers_merge(struct buffers *buffers);
void buffers_free(struct buffers *buffers);

/* Replaces `out`. False if it is damaged or past SECTION_MAX_BYTES. */
bool buffers_decompress(enum compression compression, struct slice packed, size_t size, struct buffer *out);

/* A number of 1, 2, 4 or 8 bytes. */
static inline uint64_t number_at(const char *at, size_t size, bool big_endian)
{
    uint64_t wide = 0;
    uint32_t narrow;
    if (size == sizeof narrow) {
        memcpy(&narrow, at, sizeof narrow);
        return big_endian ? __builtin_bswap32(narrow) : narrow;
    }
    for (size_t i = 0; i < size; i++)
        wide |= (uint64_t)(uint8_t)at[big_endian ? size - 1 - i : i] << 8 * i;
    return wide;
}

/* formats.c: the descriptions of events, which libtraceevent parses. */
void formats_add(struct buffers *buffers, struct slice description);

/* Lines of 0xADDRESS : "TEXT", for trace_printk's strings. */
void formats_add_strings(struct buffers *buffers, struct slice lines);

/* Fills in all but the time, the core and the instance. False if its format is unknown, or does not fit it. */
bool formats_decode(struct buffers *buffers, struct slice record, struct kernel_event *event);
void formats_free(struct formats *formats);
