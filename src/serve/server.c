#include "serve/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "query/abandon.h"
#include "serve/giving_way.h"

#define IDLE_LIMIT_SECONDS 30U
#define REQUEST_MAX_BYTES (64 * KIB)
#define TEXT "text/plain; charset=utf-8"

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status, const char *type,
                                     struct MHD_Response *response)
{
    static const char *const headers[][2] = {
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
         "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cache-Control", "no-store"}};
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static struct MHD_Response *copy_of(struct slice body)
{
    return MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return send_response(connection, status, TEXT, copy_of(slice_of(why)));
}

/* Any port will do, as a tunnel may change it. Another name is a site that was made to resolve to us. */
static bool is_local(struct MHD_Connection *connection)
{
    static const char *const names[] = {"127.0.0.1", "localhost"};
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    const char *origin = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Origin");
    if (!host || name_index(names, COUNT_OF(names), (struct slice){host, strcspn(host, ":")}) < 0)
        return false;
    return !origin ||
           (slice_starts_with(slice_of(origin), "http://") && strcmp(origin + strlen("http://"), host) == 0);
}

/* What follows "/TOKEN/", or NULL. It takes as long wherever the token differs. */
static const char *after_token(const struct server *server, const char *url)
{
    size_t size = strlen(server->token);
    if (strlen(url) < size + 2 || url[size + 1] != '/')
        return NULL;
    int differences = 0;
    for (size_t i = 0; i < size; i++)
        differences |= url[i + 1] ^ server->token[i];
    return differences ? NULL : url + size + 2;
}

/* False if it will never come. */
static bool await_trace(struct server *server)
{
    pthread_mutex_lock(&server->trace.lock);
    while (server->trace.state == TRACE_AWAITED)
        pthread_cond_wait(&server->trace.changed, &server->trace.lock);
    bool is_open = server->trace.state == TRACE_OPEN;
    pthread_mutex_unlock(&server->trace.lock);
    return is_open;
}

static void end_waiting(struct server *server, bool is_open)
{
    pthread_mutex_lock(&server->trace.lock);
    if (server->trace.state == TRACE_AWAITED)
        server->trace.state = is_open ? TRACE_OPEN : TRACE_FAILED;
    pthread_cond_broadcast(&server->trace.changed);
    pthread_mutex_unlock(&server->trace.lock);
}

/* Figures of two runs added together would be true of neither. NULL if the request is of the whole trace. */
static struct trace_reader *open_one_run(const struct route *route, struct request *request)
{
    const struct compared_run *run = route->is_of_one_run ? request_run(request) : NULL;
    if (!route->is_of_one_run || !request->comparison)
        return NULL;
    return reader_new(request->comparison->alone[run ? run - request->comparison->runs : 0],
                      reader_memory(request->reader));
}

static void answer_in_turn(struct server *server, const struct route *route, struct request *request)
{
    if (!await_trace(server)) {
        error_set(&request->error, ERROR_INPUT, "The trace could not be read. gpuline view has printed why.");
        return;
    }
    request->first_view = server->first_view;
    request->comparison = server->comparison;
    int64_t number = *request_text(request, "edition") ? request_number(request, "edition", 0, INT64_MAX) : 0;
    struct edition *edition = editions_take(&server->editions, number);
    if (!edition) {
        error_set(&request->error, ERROR_USAGE,
                  "This reading of the run has made room for those of other pages. Reload the page.");
        return;
    }
    pthread_mutex_lock(&edition->queues[route->queue].lock);
    request->reader = edition->queues[route->queue].reader;
    struct trace_reader *one_run = open_one_run(route, request);
    if (one_run)
        request->reader = one_run;
    struct giving_way way = {.client = {request->client.has_hung_up, request->client.connection},
                             .picture_asked_ns = &server->picture_asked_ns};
    if (route->queue == QUEUE_PICTURE)
        giving_way_see_picture(&server->picture_asked_ns);
    reader_set_watch(request->reader, route->queue == QUEUE_FIGURES ? giving_way_begin(&way) : way.client);
    if (!error_is_set(&request->error) && !reader_is_abandoned(request->reader))
        route->answer(request);
    if (reader_is_abandoned(request->reader))
        error_set(&request->error, ERROR_USAGE, "the connection was closed, so the request was dropped");
    reader_set_watch(request->reader, (struct reader_watch){0});
    reader_close(one_run);
    pthread_mutex_unlock(&edition->queues[route->queue].lock);
    selection_free(&request->selection);
    editions_give_back(&server->editions, edition);
}

static const char *parameter(void *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static bool has_hung_up(void *connection)
{
    const union MHD_ConnectionInfo *about =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    return poll(&(struct pollfd){.fd = about->connect_fd, .events = POLLRDHUP}, 1, 0) > 0;
}

static enum MHD_Result answer(struct server *server, struct MHD_Connection *connection,
                              const struct route *route)
{
    struct request request = {
        .going_run = server->going_run,
        .editions = &server->editions,
        .client = {.connection = connection, .parameter = parameter, .has_hung_up = has_hung_up}};
    int fd = route->is_download ? scratch_open(&request.error) : -1;
    struct writer writer = writer_open(fd, false);
    request.writer = &writer;
    if (route->queue == QUEUE_NONE)
        route->answer(&request);
    else
        answer_in_turn(server, route, &request);
    if (fd >= 0 && !error_is_set(&request.error))
        writer_close(&writer, "a temporary file", &request.error);

    struct MHD_Response *response = NULL;
    if (!error_is_set(&request.error))
        response = fd < 0 ? copy_of(buffer_slice(&writer.text))
                          : MHD_create_response_from_fd64((uint64_t)lseek(fd, 0, SEEK_CUR), fd);
    buffer_free(&writer.text);
    if (response)
        return send_response(connection, MHD_HTTP_OK, route->type, response);
    if (fd >= 0)
        close(fd);
    return refuse(connection,
                  request.error.kind == ERROR_USAGE ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_INTERNAL_SERVER_ERROR,
                  request.error.message);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode code)
{
    struct server *server = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *own =
            connections_add(&server->connections,
                            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        connections_forget(&server->connections, *own);
}

static void set_idle(struct server *server, struct MHD_Connection *connection, bool is_idle)
{
    connections_set_idle(
        &server->connections,
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context, is_idle);
}

static void on_answered(void *server, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode code)
{
    (void)state;
    if (code == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        set_idle(server, connection, true);
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *body, size_t *body_size,
                                  void **state)
{
    (void)version, (void)body;
    const char *path = after_token(server, url);
    if (!is_local(connection))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "gpuline answers only its own page, at 127.0.0.1 or localhost.");
    if (!path)
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "Open the whole URL that gpuline view printed. It is different each time.");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "gpuline answers only GET.");
    /* Answering on the first call, which brings the headers, would close the connection. */
    if (!*state) {
        *state = server;
        return MHD_YES;
    }
    if (*body_size)
        return MHD_NO;
    set_idle(server, connection, false);
    for (size_t i = 0; i < route_count; i++)
        if (strcmp(path, routes[i].path) == 0)
            return answer(server, connection, &routes[i]);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "gpuline has no such page.");
}

bool server_listen(struct server *server, unsigned port, struct error *error)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    *server = (struct server){.socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    if (server->socket < 0 ||
        setsockopt(server->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(server->socket, (struct sockaddr *)&address, size) != 0 ||
        listen(server->socket, SOMAXCONN) != 0 ||
        getsockname(server->socket, (struct sockaddr *)&address, &size) != 0)
        return error_set(error, ERROR_OUTPUT,
                         "cannot listen on port %u: %s; without --port, a free one is chosen", port,
                         strerror(errno));
    server->port = ntohs(address.sin_port);

    unsigned char secret[TOKEN_BYTES];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        return error_set(error, ERROR_OUTPUT, "cannot make a secret for the URL: %s", strerror(errno));
    for (size_t i = 0; i < sizeof secret; i++)
        snprintf(server->token + 2 * i, 3, "%02x", secret[i]);
    return true;
}

void server_open_trace(struct server *server)
{
    editions_set_first(&server->editions, server->reader);
    end_waiting(server, true);
}

bool server_start(struct server *server, struct error *error)
{
    pthread_mutex_init(&server->trace.lock, NULL);
    pthread_cond_init(&server->trace.changed, NULL);
    pthread_mutex_init(&server->connections.lock, NULL);
    editions_open(&server->editions);
    server->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, server->socket, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_LIMIT_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        REQUEST_MAX_BYTES, MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_NOTIFY_COMPLETED,
        on_answered, server, MHD_OPTION_END);
    server->socket = -1; /* it is the library's now */
    return server->daemon || error_set(error, ERROR_OUTPUT, "cannot start the server: %s", strerror(errno));
}

void server_stop(struct server *server)
{
    if (server->daemon) {
        end_waiting(server, false);
        MHD_stop_daemon(server->daemon);
    }
    editions_close(&server->editions);
    if (server->socket >= 0)
        close(server->socket);
}
