/* A mean has changed if it moved by more than 5% and by three standard errors. So 100 kernels of 10 +- 1 us
 * that become 11 +- 1 us are slower, and two of each would be noise. */
#include "analysis/compare/change.h"

#include <math.h>
#include <stdlib.h>

/* Spans of one run are more alike than those of two, so a small difference is noise however steady it is. */
#define CHANGE_MIN 0.05
#define STEADY_SAMPLES_MIN 5
/* A total has one sample. It has changed if by this part of the step or run. */
#define TOTAL_CHANGE_MIN 0.02

const char *const verdict_names[VERDICT_COUNT] = {
    "noise", "small", "unsure", "slower", "faster", "more", "less", "more-often", "less-often", "new", "gone"};

bool figures_differ(double a, double b)
{
    return fabs(b - a) > CHANGE_MIN * fmin(a, b);
}

static double mean_of(const struct sample *sample)
{
    return (double)sample->total_ns / (double)MAX_OF(sample->count, 1);
}

static double variance_of(const struct sample *sample)
{
    double count = (double)sample->count, mean = mean_of(sample);
    return fmax(sample->squares / count - mean * mean, 0) * count / (count - 1);
}

/* A change that hits only some steps brings its own variance, and must not hide behind that. So the steadier
 * run says what noise is, if both have enough samples to tell. With fewer, this is Welch's test. */
static double standard_error(const struct sample *a, const struct sample *b)
{
    double of_a = variance_of(a), of_b = variance_of(b);
    if (MIN_OF(a->count, b->count) >= STEADY_SAMPLES_MIN)
        of_a = of_b = fmin(of_a, of_b);
    return sqrt(of_a / (double)a->count + of_b / (double)b->count);
}

enum verdict judge_means(const struct sample *a, const struct sample *b)
{
    double growth = mean_of(b) - mean_of(a);
    if (!figures_differ(mean_of(a), mean_of(b)))
        return VERDICT_NOISE;
    if (a->count < 2 || b->count < 2)
        return VERDICT_UNSURE;
    if (fabs(growth) < STANDARD_ERRORS_MIN * standard_error(a, b))
        return VERDICT_NOISE;
    return growth > 0 ? VERDICT_SLOWER : VERDICT_FASTER;
}

void judge_total(struct change *change, const struct change *length)
{
    bool matters = (double)llabs(change_ns(change)) > TOTAL_CHANGE_MIN * (double)length->ns[0];
    change->verdict = !figures_differ((double)change->ns[0], (double)change->ns[1]) ? VERDICT_NOISE
                      : !matters                                                    ? VERDICT_SMALL
                      : change_ns(change) > 0                                       ? VERDICT_MORE
                                                                                    : VERDICT_LESS;
}
