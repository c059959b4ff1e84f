/* Links the spans that were stored early. What a link needs of each waits in the sink's sorter, under the
 * span's own track and start, so that the ends meet in the same order as if the span had been sorted with the
 * rest.
 *
 * An exchange gets its end only when all are matched. That match reaches the sorter as the whole span again,
 * and so comes out just after the stored spans that start with it. */
#pragma once
#include "base/sorter.h"
#include "ingest/clocks.h"
#include "ingest/early_track.h"
#include "ingest/missing_work.h"
#include "ingest/packed_event.h"

/* Takes one of an early track's `to_link`. `packed` is working space. */
void early_links_keep(struct sorter *spans, const struct stored_span *stored, struct buffer *packed);

/* Set the first three, and the rest to zero. */
struct early_links {
    const struct clocks *clocks;
    struct sorter *link_ends;
    struct missing_work *missing;

    ARRAY(struct stored_span) unmatched;
    size_t matched; /* of those */
    link_end_list ends;
};

/* Takes each of the sorter's records of a track that was stored early. False if a match is not that of the
 * exchange that was stored in its place. */
bool early_links_take(struct early_links *links, const struct sorted_record *record);
void early_links_free(struct early_links *links);
