/* A search over all lanes: how many matches there are and where, and the step from one to the next. */
#include <stdlib.h>

#include "serve/answers.h"
#include "view/matches.h"

#define SEARCH_BINS_MAX 4096

/* That of the span "id", else of the moment "at". */
static struct match_place read_place(struct request *request)
{
    struct found_span found;
    if (*request_text(request, "id") && request_span(request, &found))
        return match_place_of(&found);
    return match_place_at(*request_text(request, "at") ? request_number(request, "at", 0, TIME_LIMIT_NS) : 0);
}

void answer_search(struct request *request)
{
    struct match_place place = read_place(request);
    if (!request_read_selection(request))
        return;
    struct bin_row row = request_row(request, SEARCH_BINS_MAX);
    struct matcher *search = matcher_new(request->reader, &request->selection);
    uint64_t *counts = xcalloc(row.count, sizeof *counts);
    struct match_tally tally = matches_count(search, &row, place, counts);
    struct json_writer json = request_begin_answer(request);
    json_write_count(&json, "count", tally.count);
    json_write_count(&json, "before", tally.before);
    json_begin_array(&json, "counts");
    for (size_t i = 0; i < row.count; i++)
        json_write_count(&json, NULL, counts[i]);
    json_end(&json);
    json_end(&json);
    free(counts);
    matcher_free(search);
    free(row.bins);
}

void answer_next(struct request *request)
{
    struct match_place next, place = read_place(request);
    bool goes_back = *request_text(request, "back") && request_number(request, "back", 0, 1);
    if (!request_read_selection(request))
        return;
    struct matcher *search = matcher_new(request->reader, &request->selection);
    struct json_writer json = request_begin_answer(request);
    if (matches_find_next(search, place, goes_back, &next))
        json_write_span_id(&json, "id", next.ref);
    else
        json_write_null(&json, "id");
    json_end(&json);
    matcher_free(search);
}
