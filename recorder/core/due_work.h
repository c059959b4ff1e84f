/* Work is recorded when it ends, so a long kernel would look like idle time until then. A source that holds
 * its unfinished work therefore says, from its timer, which streams have been at one piece for long. It says so
 * again and again, since the end of a recording may be read alone, without the launch. */
#pragma once
#include "core/recorder.h"

/* One stream's. It starts as all zeros. */
struct due_watch {
    uint64_t correlation, since_ticks; /* of the oldest unfinished work */
    uint64_t looked_ticks, next_report_ns;
    bool is_reported;
};

/* `correlation` and `launch_ticks` are those of the stream's oldest unfinished work, or 0 if it has none. */
void due_watch_look(struct due_watch *watch, uint32_t stream, uint64_t correlation, uint64_t launch_ticks);
