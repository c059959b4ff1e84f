/* For a recording, the sink also stores the devices' tracks as their events come, and makes links as it goes.
 * So what is left at the end does not grow with the run. This takes each span that an early track has stored:
 *
 *   its link ends            running_links.h      a pass at a time
 *   a message or collective  running_messages.h   and then the same
 *   a collective kernel      exchanges.h          at the end: only the whole run shows if it can be trusted
 *
 * A wrong guess fails the sink, with the lesson that links come late. */
#pragma once
#include "ingest/early_track.h"
#include "ingest/exchanges.h"
#include "ingest/missing_work.h"
#include "store/segment.h"

struct running;

struct running *running_new(struct sink *sink, uint32_t host_clock);
void running_free(struct running *running);

uint32_t running_host_clock(const struct running *running);

/* The earliest time of a device that is settled, on the host's clock. */
int64_t running_first_device_time(const struct running *running);

/* A device's fit as it is now, which stays so until the next call for that clock. */
const struct clock_fit *running_fit(struct running *running, uint32_t clock, bool is_last);

/* Between rounds, while the writer is free. */
void running_take(struct running *running, const struct stored_span *stored);
void running_pace(struct running *running);

void running_see_held_call(struct running *running, const struct exchange_key *key);

/* The steps of the end. After the last round, what is unmatched goes to the sink's exchanges, which give it
 * back with what follows HELD_PLACE. */
void running_hand_over(struct running *running);
void running_take_match(struct running *running, const struct matched_exchange *matched, struct cursor place);

/* After clocks_align: whether the devices' times were mapped as they now would be. */
bool running_clocks_hold(const struct running *running);

/* If not, the rest is not needed. */
bool running_has_links(const struct running *running);

/* For the ends of the spans that were not stored early. */
struct sorter *running_last_ends(struct running *running);

/* In the place of linking_write. `written` has all spans. */
void running_finish(struct running *running, const struct store_file *written, struct missing_work *missing);
