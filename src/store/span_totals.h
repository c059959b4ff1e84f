/* Spans of one lane, added up by name and class. Stored for each stretch of a lane, they spare a summary the
 * spans themselves. */
#pragma once
#include "model/span_total.h"
#include "store/block_input.h"
#include "store/shape_sums.h"

/* A stored stretch has at most about this many spans, which is what a range's edge costs to read. */
#define STRETCH_SPANS (32 * BLOCK_SPANS_MAX)
#define STRETCH_TOTALS 4096

/* All zeros is empty. */
struct span_totals {
    ARRAY(struct span_total) all;
    uint32_t *slots; /* a hash table of places, plus 1 */
    size_t slot_count;
    struct block_label label; /* the spans so far; the caller sets `lane` and `first` */
};

void span_totals_add(struct span_totals *totals, const struct span *span, int64_t peer);

/* The same for all `count` spans of a block in which none has a peer. */
void span_totals_add_block(struct span_totals *totals, struct shape_sums sums, size_t count);

static inline bool span_totals_are_full(const struct span_totals *totals)
{
    return totals->label.count >= STRETCH_SPANS || totals->all.count > STRETCH_TOTALS;
}

void span_totals_clear(struct span_totals *totals);
void span_totals_free(struct span_totals *totals);

/* Writes them, unless the spans would be as quick to read. Then it clears them. */
void span_totals_write(struct span_totals *totals, struct block_writer *writer);

/* Replaces `all` alone. */
bool span_totals_decode(struct block_input *input, struct span_totals *totals);
