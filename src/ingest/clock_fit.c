#include "ingest/clock_fit.h"

#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "model/span.h"

#define STRETCH_SHIFT 25 /* 34 ms */
#define KEPT_MAX 65536
/* A reading this many times wider than the tight ones says little, like one taken around a blocking call. */
#define LOOSE_FACTOR 8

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
    if (count == KEPT_MAX) {
        /* Thin the older half, which few times still to come fall in. */
        fit->knots.count = 0;
        for (size_t i = 0; i < count; i += i < count / 2 ? 2 : 1)
            knots[fit->knots.count++] = knots[i];
    }
    *ARRAY_PUSH(fit->knots) = knot;
}

/* Each piece runs to the furthest reading that a straight line reaches through all those between. */
static void fit_pieces(struct clock_fit *fit)
{
    const struct clock_reading *readings = fit->readings.items;
    clock_fit_add_knot(fit, middle_of(&readings[0]));
    for (size_t start = 0, end; start + 1 < fit->readings.count; start = end) {
        struct clock_knot from = middle_of(&readings[start]);
        double least_slope = -INFINITY, most_slope = INFINITY;
        end = start + 1;
        for (size_t i = end; i < fit->readings.count && least_slope <= most_slope; i++) {
            double run = (double)(readings[i].source - from.source);
            double slope = (double)(middle_of(&readings[i]).reference_ns - from.reference_ns) / run;
            if (slope >= least_slope && slope <= most_slope)
                end = i;
            least_slope = fmax(least_slope, (double)(readings[i].earliest_ns - from.reference_ns) / run);
            most_slope = fmin(most_slope, (double)(readings[i].latest_ns - from.reference_ns) / run);
        }
        clock_fit_add_knot(fit, middle_of(&readings[end]));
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

/* Where the rate changed, it did so somewhere between two readings, and the fit cuts that corner. */
static int64_t corner_ns(const struct clock_fit *fit, size_t index)
{
    if (fit->knots.count < 3 || index == 0 || index + 1 == fit->readings.count)
        return 0;
    const struct clock_reading *reading = &fit->readings.items[index];
    struct clock_knot chord[2] = {{reading[-1].source, clock_fit_map(fit, reading[-1].source)},
                                  {reading[1].source, clock_fit_map(fit, reading[1].source)}};
    return llabs(
        saturating_add(clock_knots_map(chord, 2, reading->source), -clock_fit_map(fit, reading->source)) %
        TIME_LIMIT_NS);
}

void clock_fit_solve(struct clock_fit *fit)
{
    if (fit->readings.count == 0)
        return;
    sort_and_thin(fit);
    drop_loose_readings(fit);
    int64_t final_offset_ns = fit->offset_ns, least = fit->least_offset_ns, most = fit->most_offset_ns;
    fit->offset_ns = 0;
    if (least > most)
        fit_pieces(fit);
    else if (least > 0 || most < 0) /* else it may well be the same clock, as a CPU device's is */
        fit->offset_ns = least / 2 + most / 2;

    int64_t widest_corner_ns = 0;
    for (size_t i = 0; i < fit->readings.count; i++) {
        const struct clock_reading *reading = &fit->readings.items[i];
        int64_t mapped = clock_fit_map(fit, reading->source);
        mapped = MAX_OF(MIN_OF(mapped, TIME_LIMIT_NS), -TIME_LIMIT_NS);
        fit->error_ns =
            MAX_OF(fit->error_ns, MAX_OF(mapped - reading->earliest_ns, reading->latest_ns - mapped));
        widest_corner_ns = MAX_OF(widest_corner_ns, corner_ns(fit, i));
    }
    fit->error_ns = saturating_add(fit->error_ns, widest_corner_ns);
    fit->offset_ns = saturating_add(fit->offset_ns, final_offset_ns);
    fit->readings.count = 0;
}
