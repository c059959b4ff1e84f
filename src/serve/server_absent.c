#include "serve/server.h"

bool server_listen(struct server *server, unsigned port, struct error *error)
{
    (void)port;
    return server_start(server, error);
}

bool server_start(struct server *server, struct error *error)
{
    (void)server;
    return error_set(
        error, ERROR_OUTPUT,
        "this gpuline was built without libmicrohttpd; gpuline convert -o report.html needs no server");
}

void server_open_trace(struct server *server)
{
    (void)server;
}

void server_stop(struct server *server)
{
    (void)server;
}
