/* The layout of a .gpuline file; docs/trace-file.md describes each block's contents.
 *
 *   file header | block | block | ... | directory block | trailer
 *
 * Every block says what it holds and carries its own checksums, so the directory can be rebuilt by scanning
 * and damage costs only the blocks that it touches. Integers are little-endian. */
#pragma once
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "file structs are read in place");

#define STORE_MAGIC "GPULINE\x1a"
#define STORE_VERSION 2
#define BLOCK_MAGIC UINT32_C(0x6b4c47b7)
#define TRAILER_MAGIC "GPULEND\x1a"

#define BLOCK_SPANS_MAX 4096
#define BLOCK_LINKS_MAX 4096
#define BLOCK_STRINGS_MAX 4096
#define BLOCK_RAW_MAX_BYTES (UINT32_C(1) << 30)

/* Segments are numbered from 0. The blocks that join them have this number. */
#define JOIN_SEGMENT UINT16_MAX
#define SEGMENTS_MAX (JOIN_SEGMENT - 1)

/* Tiles that are a device's have this bit in their lane, whose track is then the device. */
#define DEVICE_LANE_BIT (UINT64_C(1) << 63)

struct file_header {
    char magic[8];
    uint32_t version;
    uint32_t reserved;
};

/* What `lane`, `first` and `count` mean for each. Readers skip types that they do not know. */
enum block_type {
    BLOCK_STRINGS = 1, /* first: the id of the first string */
    BLOCK_CATALOG,
    BLOCK_SPANS,      /* first: the index in its lane of the first span */
    BLOCK_ARGS,       /* as its spans' block */
    BLOCK_LINKS_FROM, /* lane, first: the span that the first link leaves */
    BLOCK_LINKS_TO,   /* lane, first: the span that the first link reaches */
    BLOCK_TILE,       /* first: see tile_key; start_ns: where tile 0 starts */
    BLOCK_NOTES,
    BLOCK_DIRECTORY,        /* count: its entries */
    BLOCK_TOTALS,           /* as a block of spans, for a longer stretch */
    BLOCK_BUSY,             /* lane: a device; first: its start */
    BLOCK_COUNTER_TILE,     /* as a tile */
    BLOCK_JOIN,             /* count: the segments */
    BLOCK_JOINT_LINKS_FROM, /* as the others, with the tracks of the whole trace */
    BLOCK_JOINT_LINKS_TO,
    BLOCK_NAME_TERMS, /* first: the number of the first term */
    BLOCK_NAME_GROUP, /* lane: its number; count: its blocks of spans */
    BLOCK_NAME_PIECE, /* lane: its group; first, count: its terms */
    BLOCK_TYPES_END,
};

enum block_flag {
    BLOCK_HAS_EXCHANGES = 1 << 0, /* some of its spans are messages or collectives */
    BLOCK_IS_PLACED = 1 << 1,     /* its times are those of the joined trace, not of its segment */
};

/* In version 1 `flags` and `segment` were 0. */
struct block_label {
    uint8_t type, flags;
    uint16_t segment;
    uint32_t count;
    uint64_t lane, first;
    int64_t start_ns, end_ns; /* of its first span and its last */
};

/* Followed by `stored_size` bytes: one zstd frame. */
struct block_header {
    uint32_t magic;
    uint32_t header_checksum; /* of the fields below */
    struct block_label label;
    uint32_t stored_size, raw_size;
    uint64_t checksum; /* of the stored bytes */
};

struct directory_entry {
    struct block_label label;
    uint64_t offset;
};

struct file_trailer {
    uint64_t directory_offset;
    char magic[8];
};

_Static_assert(sizeof(struct file_header) == 16 && sizeof(struct block_header) == 64 &&
                   sizeof(struct directory_entry) == 48 && sizeof(struct file_trailer) == 16,
               "the file's structs have no padding");
