/* Turns begins and ends into spans. They are sorted first, since files hold them in any order. In the order of
 * time, those of one key are brackets: a begin goes on a stack, and an end takes the latest one off.
 *
 * Where the sink stores events as they come, a thread's are paired as they come too, until one is out of order.
 * So are those of a key that is used only once. */
#pragma once
#include "base/sorter.h"
#include "ingest/sink.h"

void pairing_add(struct sink *sink, struct pair_key key, bool is_end, const struct sink_event *event);

/* For a span that was paired as it came, on a track that is held: it reaches the sink when it would have. */
void pairing_push_whole(struct sink *sink, struct pair_key key, const struct sink_event *event);

/* Those that are being paired as they come. */
void pairing_list_open(const struct sink *sink, span_list *open);
void pairing_free_early(struct sink *sink);

/* Adds every span to the sink. A begin with no end lasts until `last_time` of its track. */
void pairing_drain(struct sorter *pairs, struct sink *sink,
                   int64_t (*last_time)(struct sink *, uint32_t track));
