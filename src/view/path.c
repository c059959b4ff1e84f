#include "view/path.h"

#include <stdlib.h>

#include "analysis/why/explain.h"

#define PIECES_MAX 200000

/* The walk has just added the piece to one of its totals. */
static void keep_part(struct drawn_path *drawn, struct time_range time)
{
    enum path_part part = drawn->path.device_ns > drawn->part_ns[PART_DEVICE] ? PART_DEVICE
                          : drawn->path.host_ns > drawn->part_ns[PART_HOST]   ? PART_HOST
                                                                              : PART_LATENCY;
    drawn->part_ns[part] += time.to_ns - time.from_ns;
    struct path_stretch *later = drawn->parts.count ? &drawn->parts.items[drawn->parts.count - 1] : NULL;
    if (later && later->part == part && later->time.from_ns == time.to_ns)
        later->time.from_ns = time.from_ns;
    else if (drawn->parts.count < PIECES_MAX)
        *ARRAY_PUSH(drawn->parts) = (struct path_stretch){.time = time, .part = part};
}

static void keep_piece(void *context, const struct path_piece *piece)
{
    struct drawn_path *drawn = context;
    keep_part(drawn, piece->time);
    struct path_piece *later = drawn->pieces.count ? &drawn->pieces.items[drawn->pieces.count - 1] : NULL;
    if (later && later->lane == piece->lane && later->time.from_ns == piece->time.to_ns)
        later->time.from_ns = piece->time.from_ns;
    else if (drawn->pieces.count < PIECES_MAX)
        *ARRAY_PUSH(drawn->pieces) = *piece;
}

void drawn_path_find(struct trace_reader *reader, struct time_range range, struct drawn_path *drawn)
{
    *drawn = (struct drawn_path){0};
    critical_path_find(reader, range, explained_process(reader, range), &drawn->path, keep_piece, drawn);
}

void drawn_path_free(struct drawn_path *drawn)
{
    critical_path_free(&drawn->path);
    free(drawn->pieces.items);
    free(drawn->parts.items);
}
