/* The longest of the spans that a total adds up, to which a reader can be led. All zeros is none yet. */
#pragma once
#include <stdbool.h>

#include "model/link.h"

struct longest {
    struct span_ref ref;
    int64_t ns;
    bool exists;
};

/* Of equals, the first stays. */
static inline bool longest_offer(struct longest *longest, struct span_ref ref, int64_t ns)
{
    if (longest->exists && ns <= longest->ns)
        return false;
    *longest = (struct longest){.ref = ref, .ns = ns, .exists = true};
    return true;
}
