/* Passes the pieces of a gap on to the ledger. What lies in a hole of the trace is no evidence for any cause.
 */
#include "analysis/why/gap-private.h"
#include "query/coverage.h"

void gap_charge_unrecorded(struct gap *gap, struct time_range time)
{
    struct blame blame = gap->blank;
    blame.key = (struct site_key){.cause = CAUSE_NOT_RECORDED, .device = gap->inquiry->device};
    blame.thread = NO_INDEX;
    ledger_charge(gap->inquiry->ledger, &blame, time);
}

/* The first part of a time in which the device's events may be missing, or those of the thread at hand. */
static bool first_missing(const struct gap *gap, struct time_range time, struct time_range *missing)
{
    if (!gap->has_holes || range_length(time) <= 0)
        return false;
    struct time_range rest = time;
    bool has_any = query_next_unrecorded(gap->inquiry->reader, gap->inquiry->device, &rest, missing);
    const struct hole *hole =
        gap->blank.thread == NO_INDEX ? NULL : query_track_hole(gap->inquiry->reader, gap->blank.thread, time);
    if (hole && (!has_any || hole->time.from_ns < missing->from_ns))
        *missing = range_within(hole->time, time);
    return (has_any || hole) && range_length(*missing) > 0;
}

static void charge_outside_holes(struct gap *gap, const struct blame *blame, struct time_range time)
{
    for (struct time_range missing; first_missing(gap, time, &missing); time.from_ns = missing.to_ns) {
        ledger_charge(gap->inquiry->ledger, blame, (struct time_range){time.from_ns, missing.from_ns});
        gap_charge_unrecorded(gap, missing);
    }
    ledger_charge(gap->inquiry->ledger, blame, time);
}

void gap_charge(struct gap *gap, struct site_key key, const struct found_span *culprit, struct time_range time)
{
    struct lead_lost *lead = &gap->inquiry->lead;
    struct blame blame = gap->blank;
    blame.key = key;
    blame.key.device = gap->inquiry->device;
    if (culprit) {
        blame.span = culprit->ref;
        blame.whole = span_within(&culprit->span, blame.whole);
    }
    if (gap->is_syncs && (key.cause == CAUSE_HOST_BUSY || key.cause == CAUSE_LAUNCH_BOUND)) {
        int64_t ns = MIN_OF(range_length(time), lead->left_ns);
        charge_outside_holes(gap, &lead->blame, (struct time_range){time.from_ns, time.from_ns + ns});
        lead->left_ns -= ns;
        time.from_ns += ns;
    }
    charge_outside_holes(gap, &blame, time);
}

bool gap_is_mostly_unrecorded(const struct gap *gap)
{
    int64_t missing_ns = 0;
    for (struct time_range rest = gap->time, missing; first_missing(gap, rest, &missing);
         rest.from_ns = missing.to_ns)
        missing_ns += range_length(missing);
    return missing_ns > range_length(gap->time) / 2;
}
