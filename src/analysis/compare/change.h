/* A figure in two runs, and whether its change is real or noise. */
#pragma once
#include "analysis/compare/name_samples.h"

#define STANDARD_ERRORS_MIN 3.0

enum verdict {
    VERDICT_NOISE,
    VERDICT_SMALL,  /* beside the step or the run */
    VERDICT_UNSURE, /* one sample on a side, so the noise is not known */
    VERDICT_SLOWER,
    VERDICT_FASTER,
    VERDICT_MORE,
    VERDICT_LESS,
    VERDICT_MORE_OFTEN,
    VERDICT_LESS_OFTEN,
    VERDICT_NEW,
    VERDICT_GONE,
    VERDICT_COUNT,
};

extern const char *const verdict_names[VERDICT_COUNT];

struct change {
    const char *name, *kind;
    int64_t ns[2];
    double counts[2]; /* of a name's spans */
    enum verdict verdict;
};

static inline int64_t change_ns(const struct change *change)
{
    return change->ns[1] - change->ns[0];
}

static inline bool change_counts(const struct change *change)
{
    return change->verdict != VERDICT_NOISE && change->verdict != VERDICT_SMALL;
}

/* Whether they are far enough apart to matter, however steady each is. */
bool figures_differ(double a, double b);
enum verdict judge_means(const struct sample *a, const struct sample *b);

/* For a figure that has one sample, and is a part of `length`. */
void judge_total(struct change *change, const struct change *length);
