/* A ledger's sites, gathered by cause. */
#pragma once
#include "analysis/code/code.h"
#include "analysis/ranks/deadlock.h"
#include "analysis/replay/savings.h"
#include "analysis/why/device_causes.h"
#include "analysis/why/throttling.h"

#define EVIDENCE_MAX 5

/* Why a rank or a thread was late. */
struct lateness {
    bool is_known;
    bool has_more_work;  /* for its GPU; else `cause` says */
    bool is_of_one_case; /* of many, which has most of the time */
    enum cause cause;
    uint32_t doing; /* a string id: what it spent the extra time in; or 0 */
    enum detail detail;
};

struct evidence {
    struct site site;
    struct lateness lateness;
    struct code_place code; /* owned; all zeros if the trace does not show it */
    bool code_is_caller;    /* it made the site's call; else it ran in the site's time */
};

/* One for each cause; for CAUSE_LATE_RANK, one for each rank. */
struct finding {
    enum cause cause;
    uint32_t device; /* that has nearly all of it, or NO_INDEX */
    int32_t rank;    /* the same, or NO_RANK */
    int64_t ns, startup_ns;
    uint64_t count;
    struct saving saving;
    const struct deadlock *deadlock; /* for that cause */
    struct slowdown slowdown;        /* for CAUSE_THROTTLED: of the first evidence's kernel */

    /* Of the first evidence's place in the program, on all devices. */
    int64_t leading_ns, leading_steady_ns;
    uint64_t leading_count;
    struct saving leading_saving;

    size_t evidence_count;
    struct evidence evidence[EVIDENCE_MAX]; /* that place first, then the most in the steady state */
};

typedef ARRAY(struct finding) finding_list;

/* Largest first, and with no savings yet. */
finding_list findings_of_ledger(const struct catalog *catalog, const struct ledger *ledger);

void finding_list_free(finding_list *findings);

/* Its evidence is the first calls of the circle, which must outlive the list. */
void findings_add_deadlock(finding_list *findings, const struct deadlock *deadlock);

/* What a replay changes to remove it. */
struct remedy finding_remedy(const struct finding *finding, enum remedy_scope scope);
