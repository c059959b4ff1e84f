/* Reads a long run of well-formed events on two threads: one parses a batch while the other takes the one
 * before. */
#pragma once
#include "codec/window.h"
#include "import/chrome/event.h"

/* `take` finds each in `event`, and returns false to stop. The window is left at the first thing that was not
 * taken. */
void chrome_read_ahead(struct window *window, struct chrome_event *event,
                       bool (*take)(void *context, uint64_t offset), void *context);
