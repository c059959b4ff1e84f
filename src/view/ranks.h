/* What a picture shows of a parallel run: arrows between ranks, and each rank against time. */
#pragma once
#include "model/bin.h"
#include "query/spans.h"

/* More would hide what lies under them, or take too long to find. */
#define ARROWS_MAX 1000
#define ARROW_EVENTS_MAX 200000

/* It runs from the start of the send to the end of the receive. */
struct arrow {
    struct found_span send, receive;
};

typedef ARRAY(struct arrow) arrow_list;

/* The messages with an end in the range, or the first few past `most` of them. The caller frees `items`. */
arrow_list arrows_find(struct trace_reader *reader, struct time_range range, size_t most);

/* The same, but none and false if the range has messages and is past one of the limits above. */
bool arrows_to_draw(struct trace_reader *reader, struct time_range range, arrow_list *arrows);

typedef ARRAY(uint32_t) track_list;

/* A track for each rank, in their order: each rank's first stream, or if no rank has one, its first thread. The
 * caller frees `items`. */
track_list heat_tracks(struct trace_reader *reader);

/* A thread's time in MPI, or the busy time of a stream's device. view/rank_time.h tells more apart. */
void heat_bins(struct trace_reader *reader, uint32_t track, struct bin_row *row);
