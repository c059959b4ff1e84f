/* A query's first rows. It stops when the page hangs up. */
#include <microhttpd.h>
#include <poll.h>

#include "serve/request.h"
#include "sql/query.h"

#define ROWS_MAX 1000

static bool has_hung_up(void *connection)
{
    const union MHD_ConnectionInfo *about =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    return poll(&(struct pollfd){about->connect_fd, POLLRDHUP, 0}, 1, 0) > 0;
}

void answer_sql(struct request *request)
{
    sql_query(&(struct sql_scope){request->store, ALL_TIME, 0, has_hung_up, request->connection},
              &(struct sql_request){request_text(request, "query"), ROWS_AS_JSON, .most_rows = ROWS_MAX},
              request->writer, &request->error);
}
