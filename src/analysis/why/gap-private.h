/* One idle gap, while idle_causes.c explains it. */
#pragma once
#include "analysis/why/idle_causes.h"

struct gap {
    struct idle_inquiry *inquiry;
    const struct found_span *next;
    struct time_range time, of_host;
    struct blame blank;
    bool is_syncs;  /* the lost lead covers it */
    bool has_holes; /* the trace has any */
};

/* `culprit` is the call, region or job that took the time, or NULL. */
void gap_charge(struct gap *gap, struct site_key key, const struct found_span *culprit, struct time_range time);

void gap_charge_unrecorded(struct gap *gap, struct time_range time);

struct site_key gap_key_of_call(struct gap *gap, enum cause cause, const struct span *call);

/* Whether the lost lead, if it still holds, covers the host's part of the gap. */
bool gap_is_within_lead(struct gap *gap);

void gap_charge_thread(struct gap *gap, uint32_t thread, struct time_range time);

/* Work passes between threads, as from a training loop to its backward pass. Until the new thread wakes up, the
 * old one is what the device waits for. */
void gap_charge_host(struct gap *gap, uint32_t thread);

/* What is left of a gap that lies mostly in a hole may be no gap at all, or a far shorter one. */
bool gap_is_mostly_unrecorded(const struct gap *gap);
