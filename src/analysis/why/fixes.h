/* The findings that are worth acting on, with the largest saving first. */
#pragma once
#include "analysis/why/explain.h"

struct fix {
    const struct finding *finding;
    struct saving saving;
    int64_t worth_ns;     /* what the list is ordered by */
    bool is_of_all_ranks; /* several are late, and the saving needs each of them to be on time */
    uint32_t sharers; /* if the saving is of extra work: how many threads or ranks could share that; else 0 */
};

typedef ARRAY(struct fix) fix_list;

/* A deadlock goes before all else. The explanation must outlive the list. */
fix_list fixes_choose(const struct explanation *explanation);

/* "saves 2.396 ms a step" */
void describe_saving(struct buffer *out, const struct explanation *explanation, const struct fix *fix);

/* Its finding; and for all ranks, those of the others that were much late. */
void describe_fix(struct buffer *out, struct trace_reader *reader, const struct explanation *explanation,
                  const struct fix *fix);

/* The part of a saving that is left if the work is not removed, but shared evenly. */
static inline int64_t fix_shared_ns(const struct fix *fix, int64_t saving_ns)
{
    return fix->sharers ? saving_ns - saving_ns / fix->sharers : saving_ns;
}
