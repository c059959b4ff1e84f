/* Matches the messages and collectives of calls that are stored as they come, as exchanges.h would at the end.
 *
 * Each pass takes every channel's calls in order of number, and links those that were all there at the pass
 * before and are complete: a send with its receive, or as many ranks as the channel has ever had. What is never
 * complete is left for exchanges.h. If a call then comes with a number that was passed, the guess was wrong. */
#pragma once
#include "base/dictionary.h"
#include "ingest/exchanges.h"
#include "ingest/lanes.h"

struct placed_call {
    struct exchange_key key;
    struct placed_span place;
    int64_t start_ns; /* on its track's clock */
    uint32_t track;
    bool is_old;
};

typedef ARRAY(struct placed_call) call_list;

struct running_messages;

struct running_messages *running_messages_new(size_t budget_bytes, struct error *failure);
void running_messages_free(struct running_messages *messages);

void running_messages_add(struct running_messages *messages, const struct placed_call *call);

/* For a call that waits for the end, as all of its channel then must. */
void running_messages_see_held(struct running_messages *messages, const struct exchange_key *key);

/* How many have been added since the last pass. */
uint64_t running_messages_fresh(const struct running_messages *messages);

/* Gives the matched calls' ends to linking_push. */
void running_messages_pass(struct running_messages *messages, uint32_t scope, struct sorter *ends);

/* After the last pass: gives back the calls that are left. */
bool running_messages_next_left(struct running_messages *messages, struct placed_call *call);

/* Whether a guess was wrong, or too much is waiting. */
bool running_messages_failed(const struct running_messages *messages);
