/* What the server answers. Scripts may rely on these paths. */
#pragma once
#include "serve/request.h"

/* Each has a reader of the trace to itself, so that the picture never waits for a scan. */
enum server_queue {
    QUEUE_PICTURE,
    QUEUE_SEARCH,
    QUEUE_FIGURES,
    QUEUE_SQL,
    QUEUE_COUNT,
    QUEUE_NONE, /* it needs no trace that is open */
};

struct route {
    const char *path, *type;
    void (*answer)(struct request *request);
    enum server_queue queue;
    bool is_download;   /* it may be large, so it goes through a temporary file */
    bool is_of_one_run; /* of two that are compared: the one that "run" names, or else the first */
};

extern const struct route routes[];
extern const size_t route_count;
