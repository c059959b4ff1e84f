/* Lets long work ask whether anybody still waits for its result. Work that stops for this leaves a partial
 * result, so whoever sets a watch must throw the result away once the watch has said yes. */
#pragma once
#include "query/spans.h"

struct reader_watch {
    bool (*is_unwanted)(void *context); /* or NULL; once true, it stays so */
    void *context;
};

void reader_set_watch(struct trace_reader *reader, struct reader_watch watch);
bool reader_is_abandoned(const struct trace_reader *reader);

/* As span_cursor_next, for a long pass: it asks the watch every few thousand spans, and ends if that says yes.
 */
const struct found_span *span_cursor_next_wanted(struct span_cursor *cursor);
