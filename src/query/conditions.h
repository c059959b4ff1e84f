/* Tests of a span's arguments, as users type them: `seqno>=1900 && timeline=gfx`. A bare key asks that it be
 * there. = and != compare text, ~ looks for text, and <, <=, > and >= compare numbers. */
#pragma once
#include "query/spans.h"

struct condition_scratch {
    struct buffer text, args;
};

bool conditions_hold(struct store *store, const struct found_span *found, const char *conditions,
                     struct condition_scratch *scratch);

/* An argument's value as text. Times count from the trace's origin. */
void query_put_arg(struct buffer *out, struct store *store, const struct span *span, struct arg arg);
