/* A query's first rows. It stops when the page hangs up. */
#include "serve/answers.h"
#include "sql/query.h"

#define ROWS_MAX 1000

void answer_sql(struct request *request)
{
    struct sql_scope scope = {.reader = request->reader,
                              .range = ALL_TIME,
                              .is_cancelled = request->client.has_hung_up,
                              .context = request->client.connection};
    struct sql_request query = {.text = request_text(request, "query"),
                                .format = ROWS_AS_JSON,
                                .names_sources = true,
                                .most_rows = ROWS_MAX};
    sql_query(&scope, &query, request->writer, &request->error);
}
