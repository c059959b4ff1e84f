#include "analysis/frames/frame_rate.h"

#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "model/span.h"

#define STUTTER_FACTOR 2

struct frame_rate_meter frame_rate_start(size_t budget_bytes, struct error *failure)
{
    return (struct frame_rate_meter){.quickest_first = sorter_new(budget_bytes, failure)};
}

void frame_rate_add(struct frame_rate_meter *meter, int64_t ns)
{
    struct frame_rate *rate = &meter->rate;
    rate->count++;
    rate->total_ns = saturating_add(rate->total_ns, ns);
    rate->squares += (double)ns * (double)ns;
    if (meter->last_ns) {
        rate->changes_ns = saturating_add(rate->changes_ns, llabs(ns - meter->last_ns));
        rate->changes++;
    }
    meter->last_ns = ns;
    sorter_push(meter->quickest_first, (struct sort_key){.middle = (uint64_t)ns}, NO_SLICE);
}

void frame_rate_break(struct frame_rate_meter *meter)
{
    meter->last_ns = 0;
}

struct frame_rate frame_rate_finish(struct frame_rate_meter *meter)
{
    struct frame_rate rate = meter->rate;
    uint64_t hundredth = rate.count / 100, thousandth = rate.count / 1000, middle = (rate.count + 1) / 2;
    struct sorted_record record;
    for (uint64_t rank = 1; sorter_next(meter->quickest_first, &record); rank++) {
        int64_t ns = (int64_t)record.key.middle;
        if (rank == middle)
            rate.median_ns = ns;
        rate.stutters += rank > middle && frame_is_stutter(&rate, ns);
        if (rank > rate.count - hundredth)
            rate.low_1_ns = saturating_add(rate.low_1_ns, ns);
        if (rank > rate.count - thousandth)
            rate.low_01_ns = saturating_add(rate.low_01_ns, ns);
    }
    rate.low_1_ns /= (int64_t)MAX_OF(hundredth, 1);
    rate.low_01_ns /= (int64_t)MAX_OF(thousandth, 1);
    sorter_free(meter->quickest_first);
    return rate;
}

bool frame_is_stutter(const struct frame_rate *rate, int64_t ns)
{
    return ns > STUTTER_FACTOR * rate->median_ns;
}

double frames_per_second(double frame_ns)
{
    return frame_ns > 0 ? (double)NS_PER_SECOND / frame_ns : NAN;
}

double frame_rate_mean_ns(const struct frame_rate *rate)
{
    return (double)rate->total_ns / (double)MAX_OF(rate->count, 1);
}

int64_t frame_rate_jitter_ns(const struct frame_rate *rate)
{
    return rate->changes ? rate->changes_ns / (int64_t)rate->changes : -1;
}
