/* The fields of an event, from the text that the kernel or trace-cmd printed for it. */
#pragma once
#include "import/ftrace/events.h"

/* The fields borrow from `text` and from `leftovers`, which gathers the words that belong to no field. */
void printed_fields_read(struct ftrace *ftrace, struct kernel_event *event, struct slice name,
                         struct slice text, struct buffer *leftovers);
