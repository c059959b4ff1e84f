/* A query's first rows. It stops when the page hangs up. */
#include "serve/request.h"
#include "sql/query.h"

#define ROWS_MAX 1000

void answer_sql(struct request *request)
{
    sql_query(&(struct sql_scope){request->store, ALL_TIME, 0, request->client.has_hung_up,
                                  request->client.connection},
              &(struct sql_request){request_text(request, "query"), ROWS_AS_JSON, .most_rows = ROWS_MAX},
              request->writer, &request->error);
}
