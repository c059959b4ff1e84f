/* The latest recording of each CUDA event, for uses that are taken in the order of their calls. The events that
 * have not been used for longest are forgotten, to keep within a budget. */
#pragma once
#include "base/dictionary.h"
#include "base/memory.h"
#include "core/records.h"

struct known_events {
    struct dictionary places;
    ARRAY(struct known_event) all;
};

/* Set the budget, and the rest to zero. */
struct event_history {
    size_t budget_bytes;
    struct known_events recent, older;
    bool has_forgotten;
};

void event_history_free(struct event_history *history);

/* Each is false if a use has come too late, or the answer is forgotten. *recorded has no correlation if the
 * event was never recorded. */
bool event_history_record(struct event_history *history, uint32_t process, const struct event_use_record *use);
bool event_history_wait(struct event_history *history, uint32_t process, const struct event_use_record *use,
                        struct event_use_record *recorded);
