/* What sets a run's pace, where it lost time, and how much each fix would save. */
#pragma once
#include "analysis/ops/kernel_mix.h"
#include "analysis/replay/bound.h"
#include "analysis/steps/slow_steps.h"
#include "analysis/why/device_causes.h"
#include "analysis/why/findings.h"

struct explain_request {
    struct time_range range;
    const char *step_names; /* or NULL */
    int64_t pid;            /* whose kernel jobs to explain; with 0, a trace of jobs alone has the busiest's */
    bool totals_only;       /* no steps and no findings */
    bool range_is_window;   /* with that: count the gaps at the range's edges too, in each device's window */
    bool without_replay;    /* only the devices' findings, and no savings */
    bool is_of_one_device;
    uint32_t device; /* that one */
    void (*listener)(void *context, const struct blame *blame, struct time_range time);
    void *context;
    struct remedy_listener of_remedies;
};

struct replay_report {
    int64_t real_ns, replayed_ns; /* the length of what was replayed; 0 if nothing was */
    double error;                 /* as a share of that */
    bool is_sampled;
    size_t step_count;
};

/* Why that process's jobs were explained; the later reason beats the earlier. */
enum process_choice {
    CHOSEN_FOR_MOST_JOBS,
    CHOSEN_FOR_ANNOTATIONS,
    CHOSEN_FOR_STEPS,
    CHOSEN_BY_USER,
};

struct explanation {
    ARRAY(struct device_causes) devices;
    int64_t pid; /* whose kernel jobs were explained: also ANY_OWNER, or UNKNOWN */
    enum process_choice chosen_for;
    int64_t cause_ns[CAUSE_COUNT]; /* in the devices' windows; and all waiting for ranks */
    int64_t device_ns;             /* the devices' windows, added up */
    enum api api;
    finding_list findings; /* largest first */
    ARRAY(struct exchange_total) exchanges;
    struct steps steps;
    struct time_range window; /* that the findings cover */
    int64_t steady_from_ns;
    struct slow_steps slow_steps;
    enum bound bound;
    double bound_share;
    struct path_shares path;   /* in the window, after start-up */
    bool bound_has_gaps;       /* much of that share is latency between queued operations */
    struct kernel_mix kernels; /* in the window */
    struct deadlock deadlock;
    struct throttling throttling;
    struct saving all_ranks_on_time;
    struct replay_report replay;
};

/* Call explanation_free afterwards in any case. It fails soon after its reader is abandoned. */
bool explain(struct trace_reader *reader, const struct explain_request *request,
             struct explanation *explanation, struct error *error);
void explanation_free(struct explanation *explanation);

/* The `pid` that `explain` chooses for a range when it is given none. */
int64_t explained_process(struct trace_reader *reader, struct time_range range);
