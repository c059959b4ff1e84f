/* Serves the viewer and one open trace on the loopback interface, to whoever has its URL. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "serve/connections.h"
#include "serve/editions.h"

#define TOKEN_BYTES 16

struct server {
    struct trace_reader *reader; /* borrowed from server_open_trace to server_stop */
    struct {
        pthread_mutex_t lock;
        pthread_cond_t changed;
        enum {
            TRACE_AWAITED,
            TRACE_OPEN,
            TRACE_FAILED
        } state;
    } trace;
    struct editions editions;
    struct going_run *going_run; /* or NULL; set before server_start */
    struct time_range first_view;
    const struct comparison *comparison; /* or NULL */
    struct connections connections;
    _Atomic int64_t picture_asked_ns; /* see giving_way.h */
    unsigned port;
    int socket;
    char token[2 * TOKEN_BYTES + 1];
    struct MHD_Daemon *daemon;
};

/* Takes the port, or any free one if it is 0. Call server_stop afterwards in any case. */
bool server_listen(struct server *server, unsigned port, struct error *error);

/* Serves the page. Requests for the trace wait until server_open_trace, by when `reader`, `first_view` and
 * `comparison` are set. */
bool server_start(struct server *server, struct error *error);
void server_open_trace(struct server *server);
void server_stop(struct server *server);
