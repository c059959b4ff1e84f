/* What other tools' viewers ask of rows: ids that are distinct small numbers, and spans that nest. */
#pragma once
#include "base/dictionary.h"
#include "model/catalog.h"
#include "model/span.h"

/* All zeros is ready for use. */
struct viewer_rows {
    struct dictionary taken_ids;
    int64_t made_up_count;
    ARRAY(int64_t) open_ends_ns; /* of the spans that enclose the next on the current row */
};

void viewer_rows_free(struct viewer_rows *rows);

/* The source's own id if it is a number that is still free within `owner`; else one made up. */
int64_t viewer_rows_id(struct viewer_rows *rows, int64_t owner, const char *wanted);

/* Closes the innermost open span, if it has ended by `time_ns`. */
bool viewer_rows_close(struct viewer_rows *rows, int64_t time_ns, int64_t *end_ns);

/* Opens the span on the current row, unless it overlaps another without nesting. */
bool viewer_rows_open(struct viewer_rows *rows, const struct track *track, const struct span *span);
