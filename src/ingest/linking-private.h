/* The steps of linking, for those that take the ends a part at a time (running/running_links.h). */
#pragma once
#include "ingest/link_order.h"
#include "ingest/linking.h"
#include "ingest/running/launch_digest.h"

struct joined_end {
    struct span_ref ref;
    int64_t start_ns, offset_ns; /* the arrow of a message reaches the end of its target */
    int64_t duration_ns;
    int64_t came_ns; /* of a message's: its start, or when a non-blocking collective was posted */
    uint32_t name;
    uint8_t type, role, kind, span_role;
    bool restated, in_time_order;
};

/* Set the sides, and the digest or else `missing`. */
struct linking {
    struct sorter *sides[2]; /* get the links, by link_order */
    struct launch_digest *digest;
    struct missing_work *missing;

    struct joined_end source, early; /* `early` is a target that no source came before */
    struct joined_end last_to_come;  /* a collective's source, as it would be as a target */
    bool has_source, source_used, has_early, in_time_order;
    uint64_t early_starts, early_arrivals, loose_ends;
};

/* From what linking_push gave its sorter. The major and middle keys there name the end's group. */
struct joined_end linking_unpack_end(struct slice payload);

/* Takes the ends of one group after another, in the sorter's order. */
void linking_take(struct linking *linking, const struct joined_end *end);
void linking_end_group(struct linking *linking);

void linking_unpack_link(const struct sorted_record *record, enum link_side side, struct link *link);
void linking_add_notes(const struct linking *linking, note_list *notes);
