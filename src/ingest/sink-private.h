/* What the sink's parts share: sink.c keeps the catalog and the strings, sink_events.c takes events in, and
 * sink_finish.c turns them into a store. */
#pragma once
#include "ingest/exchanges.h"
#include "ingest/meanings.h"
#include "ingest/memory_counters.h"
#include "ingest/overlong.h"
#include "ingest/running/device_tiles.h"
#include "store/name_index.h"
#include "store/string_table.h"

/* Shares of the memory budget, in sixteenths. Spans and pairs are in memory together, then spans, lanes and
 * link ends, then link ends and links. */
enum {
    SHARE_SPANS = 7,
    SHARE_SPANS_IN_ORDER = 3, /* beside the rounds and their lanes */
    SHARE_ROUNDS = 2,
    SHARE_PAIRS = 3,
    SHARE_STRINGS = 2,
    SHARE_LINK_ENDS = 4,
    SHARE_LANES = 2,
    SHARE_STRAYS = 1,
    SHARE_ALLOCATIONS = 1,
    SHARE_EXCHANGES = 1, /* for each of three sorters */
};

/* The minor key of a link point, which sorts it after the spans that start with it. */
#define LINK_POINT_ORDER UINT64_MAX

struct sink {
    char *name;
    size_t budget_bytes;
    struct error failure;
    struct catalog catalog;
    struct block_writer writer;
    struct string_table strings;
    struct dictionary kernel_names; /* mangled, to the id of the demangled name */
    struct meanings meanings;
    struct clocks clocks;
    ARRAY(uint32_t) hole_clocks;
    ARRAY(enum source_extent) extents; /* by source; those past its end are unknown */
    ARRAY(bool) cancelled_scopes;
    struct sorter *spans, *pairs;
    struct sorter *strays;       /* spans at or before time 0, judged when the other times are known */
    struct exchanges *exchanges; /* NULL until a span is one */
    uint32_t exchanges_scope;
    struct memory_counters memory;
    struct overlong_finder overlong;
    struct device_tiles device_tiles;
    struct order_lessons *lessons;
    struct in_order *order;          /* NULL unless events may be stored as they come */
    struct running *running;         /* NULL unless links may be made as they come, too */
    struct early_pairs *early_pairs; /* NULL until begins and ends are paired as they come */
    bool is_out_of_order;
    uint64_t event_count;
    bool is_going, is_part;
    const atomic_bool *stop; /* of a part */
    struct buffer scratch;
};

static inline size_t sink_share(const struct sink *sink, size_t sixteenths)
{
    return sink->budget_bytes / 16 * sixteenths;
}

/* As sink_add. `rank` is as for event_batch_add. */
void sink_add_ranked(struct sink *sink, const struct sink_event *event, const struct sort_key *rank);

/* False, and nothing is done, for an exchange that cannot be matched. */
bool sink_find_exchange(struct sink *sink, const struct sink_event *event, struct envelope *envelope,
                        struct exchange_key *key);
bool sink_hold_exchange(struct sink *sink, const struct sink_event *event);

/* The first byte of what the sink gives its exchanges to keep. */
enum held_exchange {
    HELD_EVENT,
    HELD_PLACE, /* of a span that is stored */
};

/* The span's track is held from then on; but for a match, which may be that of a span that was stored early. */
void sink_push_match(struct sink *sink, const struct sink_event *event);
void sink_push_span(struct sink *sink, struct sorter *sorter, const struct sink_event *event);
void sink_note_bad_time(struct sink *sink, uint32_t track);
