/* Why a rank was late: what it did more of than the ranks that waited for it. */
#pragma once
#include "analysis/why/explain.h"

/* The explanation's devices and findings must be complete. The site's `longest` becomes a case with that
 * reason. */
struct lateness lateness_find(struct trace_reader *reader, struct host *host,
                              const struct explanation *explanation, const struct ledger *ledger,
                              struct site *site);
