/* The part of an explanation that needs the graph: the causes among ranks and threads, every saving, and what
 * sets the pace. */
#pragma once
#include "analysis/why/explain.h"

/* The ledger has the devices' causes, and the explanation all that comes before its findings. Gives it those.
 * `frame_ns` is the display's period, if one paces the steps. */
void findings_replay(const struct device_inquiry *inquiry, int64_t frame_ns, struct remedy_listener listener,
                     struct explanation *explanation);
