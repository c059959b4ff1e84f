#include "store/tile.h"

#include "base/cursor.h"
#include "base/decimal.h"

void bin_merge(struct bin *into, const struct bin *part)
{
    if (bin_is_empty(part))
        return;
    int64_t busy_ns = saturating_add(into->busy_ns, part->busy_ns);
    uint64_t count = into->count + part->count;
    if (bin_is_empty(into) || part->longest_ns > into->longest_ns)
        *into = *part;
    into->busy_ns = busy_ns;
    into->count = count;
}

int64_t bin_row_edge(const struct bin_row *row, size_t index)
{
    /* Rounded up, so that bin_row_index, which rounds down, is its inverse. */
    uint64_t length = (uint64_t)(row->range.to_ns - row->range.from_ns);
    uint64_t whole = length / row->count, rest = length % row->count;
    return row->range.from_ns + (int64_t)(whole * index + (rest * index + row->count - 1) / row->count);
}

size_t bin_row_index(const struct bin_row *row, int64_t time_ns)
{
    return (size_t)scale_by(time_ns - row->range.from_ns, (int64_t)row->count,
                            row->range.to_ns - row->range.from_ns);
}

void bin_row_add(struct bin_row *row, const struct span *span, struct time_range clip, int64_t covered_ns)
{
    if (!span_in_range(span, clip) || clip.from_ns >= clip.to_ns)
        return;
    struct bin piece = {.count = span->start_ns >= clip.from_ns,
                        .name = span->name,
                        .kind = span->kind,
                        .flags = span->flags,
                        .direction = span->direction};
    int64_t from = MAX_OF(span->start_ns, clip.from_ns), end = MIN_OF(span->end_ns, clip.to_ns);
    size_t index = bin_row_index(row, from);
    do {
        int64_t edge = bin_row_edge(row, index + 1), to = MIN_OF(end, edge);
        piece.longest_ns = to - from;
        piece.busy_ns = to - MIN_OF(to, MAX_OF(from, covered_ns));
        bin_merge(&row->bins[index++], &piece);
        piece.count = 0;
        from = to;
    } while (from < end);
}

struct time_range tile_range(unsigned level, uint64_t index)
{
    uint64_t from = index << (level + TILE_SHIFT), to = from + (UINT64_C(1) << (level + TILE_SHIFT));
    return (struct time_range){(int64_t)from, (int64_t)MIN_OF(to, (uint64_t)INT64_MAX)};
}

unsigned tile_top_level(int64_t end_ns)
{
    unsigned level = 0;
    while (level < TILE_LEVEL_MAX && end_ns >> (level + TILE_SHIFT))
        level++;
    return level;
}

void tile_merge_half(struct bin *bins, size_t half, const struct bin *finer)
{
    for (size_t i = 0; i < TILE_BINS; i++)
        bin_merge(&bins[(half * TILE_BINS + i) / 2], &finer[i]);
}

static void encode(const struct bin *bins, struct buffer *out)
{
    for (size_t i = 0; i < TILE_BINS; i++)
        buffer_put_varint(out, (uint64_t)bins[i].busy_ns);
    for (size_t i = 0; i < TILE_BINS; i++)
        buffer_put_varint(out, bins[i].count);
    for (size_t i = 0; i < TILE_BINS; i++)
        buffer_put_varint(out, (uint64_t)bins[i].longest_ns);
    for (size_t i = 0; i < TILE_BINS; i++) {
        struct span longest = {.kind = bins[i].kind, .flags = bins[i].flags, .direction = bins[i].direction};
        buffer_put_varint(out, bins[i].name);
        buffer_put_varint(out, span_pack_class(&longest));
    }
}

void tile_write(struct block_writer *writer, uint64_t lane, unsigned level, uint64_t index,
                const struct bin *bins)
{
    struct buffer encoded = {0};
    encode(bins, &encoded);
    block_write(writer, (struct block_label){BLOCK_TILE, 1, lane, tile_key(level, index), 0, 0},
                buffer_slice(&encoded));
    buffer_free(&encoded);
}

bool tile_decode(struct slice contents, struct bin *bins)
{
    struct cursor cursor = cursor_over(contents);
    for (size_t i = 0; i < TILE_BINS; i++)
        bins[i].busy_ns = (int64_t)(cursor_varint(&cursor) & INT64_MAX);
    for (size_t i = 0; i < TILE_BINS; i++)
        bins[i].count = cursor_varint(&cursor);
    for (size_t i = 0; i < TILE_BINS; i++)
        bins[i].longest_ns = (int64_t)(cursor_varint(&cursor) & INT64_MAX);
    for (size_t i = 0; i < TILE_BINS; i++) {
        struct span longest;
        bins[i].name = (uint32_t)cursor_varint(&cursor);
        if (!span_unpack_class(&longest, cursor_varint(&cursor)))
            return false;
        bins[i].kind = longest.kind;
        bins[i].flags = longest.flags;
        bins[i].direction = longest.direction;
    }
    return !cursor.failed;
}
