/* An analysis of a large trace keeps a core busy for seconds, which slows the picture even from a low priority
 * where cores share their hardware. So long work mostly sleeps while the user pans and zooms. */
#pragma once
#include <stdatomic.h>

#include "query/abandon.h"

struct giving_way {
    struct reader_watch client;
    const _Atomic int64_t *picture_asked_ns;
    int64_t begun_ns;
};

void giving_way_see_picture(_Atomic int64_t *picture_asked_ns);

/* A watch that answers as `way->client` does, after a nap if one is due. `way` must outlive it. */
struct reader_watch giving_way_begin(struct giving_way *way);
