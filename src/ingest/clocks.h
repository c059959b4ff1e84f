/* Brings every clock onto the trace's: each by its own fit, then to time since 1970 if their domains differ,
 * and last by aligning the domains. A sink has the clocks of its files, and a join one for each segment. */
#pragma once
#include "ingest/alignment.h"
#include "ingest/islands.h"
#include "ingest/sink.h"

struct clock_state {
    struct sink_clock clock;
    int64_t first_ns, last_ns; /* of its events; INT64_MAX and INT64_MIN with none */
    int64_t first_begin_ns;    /* of those that are yet to be paired */
    uint32_t domain;           /* in the alignment, after clocks_fit */
    bool is_stored;            /* its events have been judged before, and the notes on them are adopted */
    struct islands islands;
    bool has_far_islands; /* then some events lie outside first_ns and last_ns */
};

/* Set the catalog, which gets the origin, the clocks' reports and the notes, and the rest to zero. */
struct clocks {
    struct catalog *catalog;
    ARRAY(struct clock_state) all;
    ARRAY(uint32_t) of_tracks;
    struct alignment alignment;
};

void clocks_free(struct clocks *clocks);
uint32_t clocks_add(struct clocks *clocks);

/* The clock that a stored trace's times are on. */
uint32_t clocks_add_stored(struct clocks *clocks, const struct catalog *stored);

static inline struct clock_state *clock_of_track(const struct clocks *clocks, uint32_t track)
{
    return &clocks->all.items[clocks->of_tracks.items[track]];
}

/* Once all events are known. Between these two, the exchanges give the alignment its bounds. */
void clocks_fit(struct clocks *clocks, size_t budget_bytes);
void clocks_align(struct clocks *clocks);

/* Whether a note is one of those that clocks_align makes. */
bool note_is_from_aligning(const char *code);

/* From a clock to that of the trace's origin. */
static inline int64_t clocks_map_time(const struct clocks *clocks, const struct clock_state *state,
                                      int64_t time_ns)
{
    time_ns = clock_fit_map(&state->clock.fit, time_ns);
    return clocks->alignment.bounds.count
               ? clock_fit_map(&clocks->alignment.domains.items[state->domain].fit, time_ns)
               : time_ns;
}

/* An event's arguments, in `out` if they change. Stage times are offsets from the start, which a drifting clock
 * stretches. `aligned` may be NULL. *reach is widened to the stages' times before they are mapped. */
struct slice clocks_map_args(const struct clock_fit *own, const struct clock_fit *aligned,
                             const struct sink_event *event, struct buffer *out, struct time_range *reach);

/* All the way from a stored trace's clock to time since the origin. The caller frees it. */
struct time_map clocks_whole_map(const struct clocks *clocks, uint32_t clock);
