/* A stretch of events, parsed in one go from an index of their tokens. It takes only strict JSON, and gives
 * what chrome_event_parse would; whatever it stops at is left to that. */
#pragma once
#include "import/chrome/event.h"

/* All zeros is ready for use. */
struct chrome_batch {
    const char *text;
    ARRAY(struct batch_field) fields;
    ARRAY(struct batch_event) events;
    size_t used_bytes; /* up to the end of the last event */
    struct buffer tokens;
};

/* `text` is a window's unread bytes, which start between two events of a list. */
void chrome_batch_parse(struct chrome_batch *batch, struct slice text);
void chrome_batch_free(struct chrome_batch *batch);

/* Fills `event`, and gives its offset in the text. */
size_t chrome_batch_event(const struct chrome_batch *batch, size_t index, struct chrome_event *event);
