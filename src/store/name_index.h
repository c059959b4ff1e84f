/* An index of names by block: for each name, which blocks of spans have it, and how often. A search then reads
 * only those blocks, and a count hardly any.
 *
 * A segment numbers its *terms*, each a name with the parts of a class that a search can ask about. Its blocks
 * of spans are taken in *groups*, in the order in which they are written. A group's counts are sorted by term
 * and cut into pieces, so one name costs one small piece of each group:
 *
 *   terms     0 gemm   1 relu   2 copy
 *   group 0   blocks a, b, c    piece [gemm: a 7, c 1; relu: b 9]   piece [copy: a 2]
 *
 * It only saves time. A block that is in no group, or whose group is damaged, is searched span by span. */
#pragma once
#include "model/link.h"
#include "store/block_input.h"
#include "store/shape_sums.h"

#define NAME_TERMS_MAX (1 << 18)
#define GROUP_BLOCKS_MAX 4096

/* So many of a segment's first spans are left out, as they are quick to read. A small trace has no index. */
#define UNINDEXED_SPANS (64 * (uint64_t)BLOCK_SPANS_MAX)

struct name_indexer;

/* It takes at most about an eighth of the budget. */
struct name_indexer *name_indexer_new(struct block_writer *writer, size_t budget_bytes);
void name_indexer_free(struct name_indexer *indexer);

/* `label` is that of the spans' block. */
void name_indexer_add(struct name_indexer *indexer, const struct block_label *label, struct shape_sums sums);

/* Writes the last group. */
void name_indexer_flush(struct name_indexer *indexer);

/* Fills label.count spans, each with only a name, a kind, a direction and a role. */
bool name_terms_decode(const struct block_input *input, struct span *terms);

/* Fills the first span of each of label.count blocks, and gives the number of terms that the group knows. */
bool name_group_decode(const struct block_input *input, struct span_ref *blocks, uint64_t *term_count);

/* Adds a piece's counts of some terms, which ascend and are the piece's, to those of its group's blocks. */
bool name_piece_add(const struct block_input *input, const uint32_t *terms, size_t term_count, uint32_t *counts,
                    size_t block_count);
