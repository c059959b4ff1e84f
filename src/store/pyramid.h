/* Computes tiles from spans. */
#pragma once
#include "store/store.h"

/* Adds the lane's spans within `clip`, a part of the row's range: exactly, at the cost of reading them. */
void pyramid_bin_spans(struct store *store, const struct lane *lane, struct time_range clip,
                       struct bin_row *row);

/* Appends the tiles worth storing for every lane written so far, in one pass over the lanes that have any. */
void pyramid_write(struct block_writer *writer, struct store *written);
