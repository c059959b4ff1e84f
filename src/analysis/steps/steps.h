/* The iterations of a program's main loop: by its annotations, else by the repeating sequence of its kernels.
 *
 * A step owns the work that its process launched during its annotation. A host that runs ahead of its GPU
 * therefore does not make steps look short:
 *
 *   host   [ 1 ][ 2 ][ 3 ]
 *   GPU      [   1   ][   2   ][   3   ]
 *   time   |    1    |    2   |    3   |
 */
#pragma once
#include "query/selection.h"
#include "vendors/steps.h"

#define STEPS_MAX 4000000

enum step_standing {
    STEP_MEASURED,
    STEP_CUT,      /* a hole in the trace reaches into it, so its length is no evidence */
    STEP_UNWANTED, /* the user named other steps of the same loop */
};

struct step {
    /* From the end of the step before, to the later of its own end and that of the work that it launched. The
     * trace's first starts with its annotation. */
    struct time_range time;
    struct time_range host; /* of its annotation; empty if steps were found by their kernels */
    /* Of the trace's first step: how much of `time` passed before earlier work was done. Of another: before the
     * capture began again. */
    int64_t behind_ns;
    int64_t shared_ns; /* if not 0, its length: its part of the time of several steps that ended together */
    uint32_t name;     /* a string id */
    uint8_t phase;     /* an enum step_phase */
    uint8_t standing;  /* an enum step_standing */
};

/* Of the measured steps after warm-up. */
struct phase_figures {
    size_t count;
    int64_t median_ns;
};

enum no_steps_reason {
    NO_STEPS_NOTHING_REPEATS,
    NO_STEPS_MAY_BE_LAYERS,
    NO_STEPS_ALL_CUT,
    NO_STEPS_ONLY_WARM_UP,
    NO_STEPS_IN_RANGE,
};

struct steps {
    /* In order, and each `time` starts where the one before ends. The last, and the first after warm-up, are
     * measured. */
    ARRAY(struct step) all;
    uint32_t track;  /* of their annotations, or NO_INDEX */
    uint32_t device; /* of the kernels that start them, or NO_INDEX */
    uint32_t name;   /* a string id: of the first region, or of the kernel that starts each */
    bool by_kernels;
    size_t first_number;        /* that the first has among the whole trace's steps */
    size_t first_steady;        /* those before it are warm-up */
    int64_t median_ns;          /* of the others; if they are of several phases, of `main_phase` */
    enum step_phase main_phase; /* the one with most steps */
    struct phase_figures phases[PHASE_COUNT];
    size_t cut_count;

    /* If there are none: */
    enum no_steps_reason reason;
    struct time_range nearest; /* for NO_STEPS_IN_RANGE, the step that is closest to the range */
};

/* Finds steps in the whole trace, and keeps those that lie wholly in `range`. `names` is a regular expression,
 * or NULL. Finding none is no failure. Call steps_free afterwards in any case. */
bool steps_find(struct trace_reader *reader, struct time_range range, const char *names, struct steps *steps,
                struct error *error);
void steps_free(struct steps *steps);

/* A sentence, for steps of which there are none. */
void steps_put_reason(struct buffer *out, const struct steps *steps);

/* Measured steps after warm-up that follow one another. All zeros is before the first. */
struct step_stretch {
    size_t first, end;
    struct time_range time;
};

#define ANY_PHASE PHASE_COUNT

bool steps_next_stretch(const struct steps *steps, enum step_phase phase, struct step_stretch *stretch);

/* With those that are not measured. */
static inline size_t steps_steady_count(const struct steps *steps)
{
    return steps->all.count - steps->first_steady;
}

static inline size_t steps_measured_count(const struct steps *steps)
{
    size_t count = 0;
    for (size_t i = 0; i < steps->all.count; i++)
        count += steps->all.items[i].standing == STEP_MEASURED;
    return count;
}

static inline bool steps_have_phases(const struct steps *steps)
{
    return steps->phases[PHASE_PREFILL].count || steps->phases[PHASE_DECODE].count;
}

/* What its length counts: `time`, less any wait behind earlier work. */
static inline struct time_range step_own_time(const struct step *step)
{
    return (struct time_range){step->time.from_ns + step->behind_ns, step->time.to_ns};
}

static inline int64_t step_length(const struct step *step)
{
    return step->shared_ns ? step->shared_ns : step->time.to_ns - step->time.from_ns - step->behind_ns;
}
