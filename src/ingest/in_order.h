/* Stores tracks while events are still coming, if they come nearly in order, so that they need no
 * sort of the whole and little is left to do at the end. The trace is the same either way.
 *
 * Each track's events gather in memory. When they fill a round, a second thread stores those of the busy tracks
 * (rounds.h). A quiet track, a device's track, and one that needs all events to be known are *held*: their
 * events go to the sink's sorter. Links are made at the end for both kinds (early_links.h). But in a recording,
 * devices' tracks and quiet ones with links are stored early too, and linked at once (running/running.h).
 *
 * Storing early rests on guesses: the trace's origin, that the clock needs no fit, and that no event comes too
 * late. Each is checked. If one was wrong, the sink fails, and its lessons say what not to guess the next time.
 * Rounds are counted in bytes, so nothing depends on timing. */
#pragma once
#include "ingest/event_batch.h"

struct in_order;

struct in_order *in_order_new(struct sink *sink, struct order_lessons *lessons);
void in_order_free(struct in_order *order);

void in_order_ask_for_open_spans(struct in_order *order, open_span_lister *list, void *context);

/* Lets events wait for many rounds from now on, which is about this many events. */
void in_order_be_patient(struct in_order *order);
uint64_t in_order_patience_events(const struct in_order *order);

/* False, and nothing is done, if its track is held. `rank` is as for event_batch_add. */
bool in_order_add(struct in_order *order, const struct sink_event *event, const struct sort_key *rank);

/* Starts a round if one is due. Call it between events, when the open spans can be listed. */
void in_order_pace(struct in_order *order);

bool in_order_holds(struct in_order *order, uint32_t track);
bool in_order_has_stored(const struct in_order *order, uint32_t track);

/* These fail the sink if it is too late. */
void in_order_hold(struct in_order *order, uint32_t track);
void in_order_hold_all(struct in_order *order);

/* For a fault in the order that no track is to blame for. */
void in_order_give_up(struct in_order *order);

/* The steps of the end: no more tracks are stored early; those that are have had all their events; and the
 * clocks are aligned. */
void in_order_settle(struct in_order *order);
void in_order_finish(struct in_order *order);
void in_order_check_times(struct in_order *order);
