#include "ingest/clock_fit.h"

#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"

#define STRETCH_SHIFT 25 /* 34 ms */
#define KEPT_MAX 65536
/* A reading this many times wider than the tight ones says little, like one taken around a blocking call. */
#define LOOSE_FACTOR 8
/* A device's first work may be this much older than its first reading, and still be settled. */
#define LEAD_NS NS_PER_SECOND

void clock_fit_free(struct clock_fit *fit)
{
    free(fit->knots.items);
    free(fit->readings.items);
    *fit = (struct clock_fit){0};
}

static int64_t width_of(const struct clock_reading *reading)
{
    return reading->latest_ns - reading->earliest_ns;
}

static struct clock_knot middle_of(const struct clock_reading *reading)
{
    return (struct clock_knot){reading->source, reading->earliest_ns + width_of(reading) / 2};
}

static int compare_sources(const void *a, const void *b)
{
    return COMPARE(((const struct clock_reading *)a)->source, ((const struct clock_reading *)b)->source);
}

static void keep_tightest(struct clock_fit *fit, struct clock_reading reading)
{
    unsigned shift = STRETCH_SHIFT + fit->stretch_doublings;
    size_t count = fit->readings.count;
    if (count == 0 || fit->readings.items[count - 1].source >> shift != reading.source >> shift)
        *ARRAY_PUSH(fit->readings) = reading;
    else if (width_of(&reading) < width_of(&fit->readings.items[count - 1]))
        fit->readings.items[count - 1] = reading;
}

static void sort_and_thin(struct clock_fit *fit)
{
    size_t count = fit->readings.count;
    sort_items(fit->readings.items, count, sizeof *fit->readings.items, compare_sources);
    fit->readings.count = 0;
    for (size_t i = 0; i < count; i++)
        keep_tightest(fit, fit->readings.items[i]);
}

void clock_fit_add_reading(struct clock_fit *fit, struct clock_reading reading)
{
    if (!time_is_valid(reading.source) || !time_is_valid(reading.earliest_ns) ||
        !time_is_valid(reading.latest_ns) || reading.latest_ns < reading.earliest_ns)
        return;
    int64_t least = reading.earliest_ns - reading.source, most = reading.latest_ns - reading.source;
    fit->least_offset_ns = fit->readings.count ? MAX_OF(fit->least_offset_ns, least) : least;
    fit->most_offset_ns = fit->readings.count ? MIN_OF(fit->most_offset_ns, most) : most;
    keep_tightest(fit, reading);
    if (fit->readings.count < KEPT_MAX)
        return;
    for (sort_and_thin(fit); fit->readings.count > KEPT_MAX / 2; sort_and_thin(fit))
        fit->stretch_doublings++;
}

static int compare_widths(const void *a, const void *b)
{
    return COMPARE(width_of(a), width_of(b));
}

static void drop_loose_readings(struct clock_fit *fit)
{
    struct clock_reading *readings = fit->readings.items;
    sort_items(readings, fit->readings.count, sizeof *readings, compare_widths);
    int64_t tight = width_of(&readings[fit->readings.count / 4]);
    while (width_of(&readings[fit->readings.count - 1]) / LOOSE_FACTOR > tight)
        fit->readings.count--;
    sort_items(readings, fit->readings.count, sizeof *readings, compare_sources);
}

void clock_fit_add_knot(struct clock_fit *fit, struct clock_knot knot)
{
    struct clock_knot *knots = fit->knots.items;
    size_t count = fit->knots.count;
    if (!time_is_valid(knot.source) || !time_is_valid(knot.reference_ns) ||
        (count &&
         (knot.source <= knots[count - 1].source || knot.reference_ns <= knots[count - 1].reference_ns)))
        return;
    if (count == KEPT_MAX && !fit->is_settled) {
        /* Thin the older half, which few times still to come fall in. */
        fit->knots.count = 0;
        for (size_t i = 0; i < count; i += i < count / 2 ? 2 : 1)
            knots[fit->knots.count++] = knots[i];
    }
    *ARRAY_PUSH(fit->knots) = knot;
}

/* Each piece runs to the furthest reading that a straight line reaches through all those between. The first
 * starts at `from`, which is before the reading `first`. */
static void fit_pieces(struct clock_fit *fit, struct clock_knot from, size_t first)
{
    const struct clock_reading *readings = fit->readings.items;
    for (size_t end; first < fit->readings.count; first = end + 1) {
        double least_slope = -INFINITY, most_slope = INFINITY;
        end = first;
        for (size_t i = first; i < fit->readings.count && least_slope <= most_slope; i++) {
            double run = (double)(readings[i].source - from.source);
            double slope = (double)(middle_of(&readings[i]).reference_ns - from.reference_ns) / run;
            if (slope >= least_slope && slope <= most_slope)
                end = i;
            least_slope = fmax(least_slope, (double)(readings[i].earliest_ns - from.reference_ns) / run);
            most_slope = fmin(most_slope, (double)(readings[i].latest_ns - from.reference_ns) / run);
        }
        from = middle_of(&readings[end]);
        clock_fit_add_knot(fit, from);
    }
}

int64_t clock_fit_map(const struct clock_fit *fit, int64_t source)
{
    if (fit->knots.count)
        source = clock_knots_map(fit->knots.items, fit->knots.count, source);
    return saturating_add(source, fit->offset_ns);
}

struct clock_piece clock_fit_piece(const struct clock_fit *fit, int64_t source)
{
    const struct clock_knot *knots = fit->knots.items;
    size_t low = 0, high = fit->knots.count - 1;
    if (fit->knots.count < 2 || fit->offset_ns || source < knots[0].source || source >= knots[high].source)
        return (struct clock_piece){0};
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(knots[middle].source <= source ? &low : &high) = middle;
    }
    struct clock_piece piece = {.start = knots[low],
                                .run = (uint64_t)(knots[high].source - knots[low].source),
                                .rise = (uint64_t)(knots[high].reference_ns - knots[low].reference_ns)};
    return __builtin_mul_overflow(piece.run, piece.rise, &(uint64_t){0}) ? (struct clock_piece){0} : piece;
}

static int64_t fitted(const struct clock_fit *fit, int64_t source, int64_t offset_ns)
{
    return fit->knots.count ? clock_knots_map(fit->knots.items, fit->knots.count, source)
                            : saturating_add(source, offset_ns);
}

/* Where the rate changed, it did so somewhere between two readings, and the fit cuts that corner. */
static int64_t corner_ns(const struct clock_fit *fit, int64_t before, int64_t source, int64_t after)
{
    if (fit->knots.count < 3 || before >= source || source >= after)
        return 0;
    struct clock_knot chord[2] = {{before, fitted(fit, before, 0)}, {after, fitted(fit, after, 0)}};
    return llabs(saturating_add(clock_knots_map(chord, 2, source), -fitted(fit, source, 0)) % TIME_LIMIT_NS);
}

/* Uses up the readings. `offset_ns` is for a fit with no knots. */
static void measure_error(struct clock_fit *fit, int64_t offset_ns)
{
    struct clock_reading *last = fit->settled;
    for (size_t i = 0; i < fit->readings.count; i++) {
        const struct clock_reading *reading = &fit->readings.items[i];
        int64_t mapped = MAX_OF(MIN_OF(fitted(fit, reading->source, offset_ns), TIME_LIMIT_NS), -TIME_LIMIT_NS);
        fit->error_ns =
            MAX_OF(fit->error_ns, MAX_OF(mapped - reading->earliest_ns, reading->latest_ns - mapped));
        fit->widest_corner_ns =
            MAX_OF(fit->widest_corner_ns, corner_ns(fit, last[0].source, last[1].source, reading->source));
        last[0] = last[1];
        last[1] = *reading;
    }
    fit->readings.count = 0;
}

/* Gives the offset that fits all readings. If there is none, the fit gets knots. */
static int64_t fit_first_readings(struct clock_fit *fit)
{
    int64_t least = fit->least_offset_ns, most = fit->most_offset_ns;
    fit->settled[0] = fit->settled[1] = fit->readings.items[0];
    if (least <= most) /* with 0 among them it may well be the same clock, as a CPU device's is */
        return least > 0 || most < 0 ? least / 2 + most / 2 : 0;
    clock_fit_add_knot(fit, middle_of(fit->readings.items));
    fit_pieces(fit, middle_of(fit->readings.items), 1);
    return 0;
}

static int64_t offset_at(struct clock_knot knot)
{
    return knot.reference_ns - knot.source;
}

static void settle_first_stretch(struct clock_fit *fit)
{
    int64_t offset_ns = fit_first_readings(fit), first = fit->readings.items[0].source;
    int64_t last = fit->readings.items[fit->readings.count - 1].source;
    if (fit->knots.count)
        offset_ns = offset_at(fit->knots.items[0]);
    else
        *ARRAY_PUSH(fit->knots) = (struct clock_knot){last, last + offset_ns};
    *ARRAY_PUSH(fit->knots) = (struct clock_knot){0};
    memmove(fit->knots.items + 1, fit->knots.items, (fit->knots.count - 1) * sizeof *fit->knots.items);
    fit->knots.items[0] = (struct clock_knot){first - LEAD_NS, first + offset_ns - LEAD_NS};
}

static void settle_next_stretch(struct clock_fit *fit)
{
    struct clock_knot *end = &fit->knots.items[fit->knots.count - 1];
    size_t first = 0, count = fit->readings.count;
    while (first < count && fit->readings.items[first].source <= end->source)
        first++;
    int64_t offset_ns = offset_at(*end), last = fit->readings.items[count - 1].source;
    struct clock_knot onward = {last, saturating_add(last, offset_ns)};
    if (offset_ns < fit->least_offset_ns || offset_ns > fit->most_offset_ns)
        fit_pieces(fit, *end, first);
    else if (first < count && offset_at(end[-1]) == offset_ns)
        *end = onward;
    else
        clock_fit_add_knot(fit, onward);
}

void clock_fit_settle(struct clock_fit *fit)
{
    if (fit->readings.count == 0)
        return;
    sort_and_thin(fit);
    drop_loose_readings(fit);
    if (fit->is_settled)
        settle_next_stretch(fit);
    else
        settle_first_stretch(fit);
    fit->is_settled = true;
    measure_error(fit, 0);
}

struct time_range clock_fit_settled_range(const struct clock_fit *fit)
{
    if (!fit->is_settled)
        return (struct time_range){INT64_MAX, INT64_MIN};
    return (struct time_range){fit->knots.items[0].source, fit->knots.items[fit->knots.count - 1].source};
}

void clock_fit_solve(struct clock_fit *fit)
{
    if (fit->is_settled) {
        clock_fit_settle(fit);
    } else if (fit->readings.count) {
        sort_and_thin(fit);
        drop_loose_readings(fit);
        int64_t offset_ns = fit_first_readings(fit);
        measure_error(fit, offset_ns);
        fit->offset_ns = saturating_add(fit->offset_ns, offset_ns);
    }
    fit->error_ns = saturating_add(fit->error_ns, fit->widest_corner_ns);
    fit->widest_corner_ns = 0;
}
