/* Maps one clock onto another by a piecewise-linear fit to paired readings.
 *
 * A reading says that the source clock showed some time while the reference lay between two bounds. If one
 * offset satisfies every reading, the fit is that offset, and durations stay exactly as measured. Otherwise
 * it takes as few straight pieces as pass through the tightest readings.
 *
 *   source 100, reference 1100 to 1110    the offset is from 1000 to 1010
 *   source 200, reference 1204 to 1230    and from 1004 to 1030, so the fit is 1007
 *
 * A long recording's fit is *settled* a stretch at a time, so that its spans can be stored before it ends. Each
 * stretch keeps the offset of the one before if its readings allow, and otherwise gets pieces of its own.
 *
 * At most 65,536 readings are kept, and mapping a time is a binary search of the pieces. */
#pragma once
#include <stdint.h>

#include "model/span.h"
#include "model/time_map.h"

struct clock_reading {
    int64_t source;
    int64_t earliest_ns, latest_ns;
};

/* The line between two knots. All zeros holds no time. */
struct clock_piece {
    struct clock_knot start;
    uint64_t run, rise;
};

static inline bool clock_piece_holds(const struct clock_piece *piece, uint64_t source)
{
    return source - (uint64_t)piece->start.source < piece->run;
}

static inline int64_t clock_piece_map(const struct clock_piece *piece, uint64_t source)
{
    return piece->start.reference_ns +
           (int64_t)((source - (uint64_t)piece->start.source) * piece->rise / piece->run);
}

/* All zeros maps each time to itself. */
struct clock_fit {
    int64_t offset_ns;              /* added last, so it can be set with or without readings */
    int64_t error_ns;               /* after clock_fit_solve */
    ARRAY(struct clock_knot) knots; /* none for a plain offset */

    ARRAY(struct clock_reading) readings; /* the tightest of each stretch of time */
    unsigned stretch_doublings;
    int64_t least_offset_ns, most_offset_ns;

    bool is_settled;                 /* between its first and last knots */
    struct clock_reading settled[2]; /* the last readings that it was fitted to */
    int64_t widest_corner_ns;
};

void clock_fit_free(struct clock_fit *fit);

/* Both clocks count nanoseconds. Readings may come in any order; memory stays bounded. */
void clock_fit_add_reading(struct clock_fit *fit, struct clock_reading reading);
void clock_fit_solve(struct clock_fit *fit);

/* Fixes the mapping up to the latest reading, for good. Readings of earlier times then only add to the error.
 */
void clock_fit_settle(struct clock_fit *fit);

/* The times whose mapping can no longer change; empty if there are none. */
struct time_range clock_fit_settled_range(const struct clock_fit *fit);

/* For a clock of any rate with exact readings, given in order: maps at once, with no solving. */
void clock_fit_add_knot(struct clock_fit *fit, struct clock_knot knot);

/* Never decreases as `source` grows. Saturates instead of overflowing. */
int64_t clock_fit_map(const struct clock_fit *fit, int64_t source);

/* For many times that lie close together: the piece that maps `source` as the fit does, until a knot is added.
 * It holds no time if `source` is beyond the knots, or if mapping it needs more than 64 bits. */
struct clock_piece clock_fit_piece(const struct clock_fit *fit, int64_t source);

/* As clock_fit_map. *recent is the piece of the time before, or all zeros. */
static inline int64_t clock_fit_map_near(const struct clock_fit *fit, struct clock_piece *recent,
                                         int64_t source)
{
    if (clock_piece_holds(recent, (uint64_t)source))
        return clock_piece_map(recent, (uint64_t)source);
    *recent = clock_fit_piece(fit, source);
    return clock_fit_map(fit, source);
}
