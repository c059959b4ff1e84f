/* Limits on a run, for CI. A limit on something that the trace cannot show fails. */
#pragma once
#include "analysis/compare/diff.h"

/* Shares are in thousandths of a percent. */
#define WHOLE_SHARE 100000
#define NO_LIMIT (-1)

struct region_limit {
    struct slice name;
    int64_t ns;
};

struct limits {
    int64_t least_overlap, most_idle, most_step_idle, most_exposed, step_ns, memory_bytes,
        late_frames;                    /* each may be NO_LIMIT */
    int64_t least_rate, least_low_rate; /* in thousandths of a frame a second, or NO_LIMIT */
    ARRAY(struct region_limit) regions;
    const char *step_names; /* or NULL */
    int64_t frame_budget_ns;
    struct trace_reader *baseline; /* or NULL */
    struct time_range baseline_range;
    int64_t tolerance;
};

/* limits.c. A setting is named as its flag, such as "max-idle", and `text` must outlive the limits. Free
 * `regions.items` afterwards. The baseline is the caller's to set, and does not count as a limit here. */
struct limits limits_none(void);
bool limits_set(struct limits *limits, const char *name, const char *text, struct error *error);
bool limits_are_none(const struct limits *limits);

struct check {
    char *name, *reason; /* they may hold text from the trace */
    bool passed;
};

typedef ARRAY(struct check) check_list;

/* Call checks_free afterwards in any case. */
bool checks_run(struct trace_reader *reader, struct time_range range, const struct limits *limits,
                check_list *checks, struct error *error);
void checks_free(check_list *checks);
size_t checks_failed(const check_list *checks);
