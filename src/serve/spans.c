/* Spans in full, with the columns of `list`: one with its links, or a page of them. */
#include "query/links.h"
#include "query/scheduled.h"
#include "serve/answers.h"
#include "view/sorted_page.h"

#define PAGE_BYTES (4 * MIB)

/* Under the keys of `jobs`. A job whose start is not in the trace has none here, though its span must have one.
 */
static void write_stages(struct json_writer *json, struct trace_reader *reader, const struct found_span *found)
{
    struct buffer storage = {0};
    struct job_stages job = query_job(reader, found, &storage);
    json_begin_object(json, "job");
    json_write_integer_if(json, "submit_ns", job.submit_ns, job.submit_ns != UNKNOWN);
    json_write_integer_if(json, "run_ns", job.run_ns, job.run_ns != UNKNOWN);
    json_write_integer_if(json, "start_ns", job.start_ns, job.start_ns != UNKNOWN);
    json_write_integer_if(json, "end_ns", job.end_ns, job.end_ns != UNKNOWN);
    json_end(json);
    buffer_free(&storage);
}

void begin_span(struct json_writer *json, struct span_row *row, const struct found_span *found)
{
    json_begin_object(json, NULL);
    json_write_span_id(json, "id", found->ref);
    span_row_write_json(row, json, found);
    struct trace_reader *reader = row->fields.reader;
    enum track_type type = reader_catalog(reader)->tracks.items[found->span.track].type;
    json_write_string(json, "track_type", track_type_names[type]);
    /* It ties a kernel event to a job, and drivers spell its key in several ways. */
    struct arg context = {0};
    bool has_context = type == TRACK_EVENTS && query_known_arg(reader, found->ref, KNOWN_CONTEXT, &context) &&
                       context.type == ARG_NUMBER;
    json_write_integer_if(json, "job_context", context.value, has_context);
    if (type == TRACK_RING || type == TRACK_QUEUE)
        write_stages(json, reader, found);
}

void answer_span(struct request *request)
{
    struct found_span found;
    if (!request_span(request, &found))
        return;
    struct json_writer json = {.out = &request->writer->text};
    struct span_row row = span_row_new(request->reader, false);
    begin_span(&json, &row, &found);
    json_begin_array(&json, "links");
    struct span_links links = query_links(request->reader, found.ref, ALL_TIME);
    size_t count = 0;
    for (struct found_link link; query_next_link(&links, &link) && ++count <= LINKS_MAX;) {
        begin_span(&json, &row, &link.other);
        json_write_string(&json, "link", link_type_names[link.link.type]);
        json_write_boolean(&json, "is_cause", link.side == LINK_TO);
        json_end(&json);
    }
    json_end(&json);
    json_write_boolean(&json, "has_more_links", count > LINKS_MAX);
    struct span_ref next = {found.ref.lane, found.ref.index + 1};
    json_write_boolean(&json, "is_first", found.ref.index == 0);
    json_write_boolean(&json, "is_last", !reader_span(request->reader, next, &(struct span){0}));
    json_end(&json);
    span_row_free(&row);
}

struct listing {
    struct json_writer json;
    struct span_row row;
};

static bool list_span(void *context, const struct found_span *found)
{
    struct listing *listing = context;
    begin_span(&listing->json, &listing->row, found);
    json_end(&listing->json);
    return listing->json.out->size <= PAGE_BYTES;
}

void answer_list(struct request *request)
{
    struct page_start page;
    page.start_ns = request_number(request, "start", 0, TIME_LIMIT_NS);
    page.skip = request_number(request, "skip", 0, INT64_MAX);
    if (!request_read_selection(request))
        return;
    struct listing listing = {.json = request_begin_answer(request),
                              .row = span_row_new(request->reader, false)};
    struct json_writer *json = &listing.json;
    json_begin_array(json, "spans");
    bool has_more = matches_in_page(request->reader, &request->selection, &page, list_span, &listing);
    json_end(json);
    if (has_more) {
        json_begin_object(json, "next");
        json_write_integer(json, "start", page.start_ns);
        json_write_integer(json, "skip", page.skip);
        json_end(json);
    } else {
        json_write_null(json, "next");
    }
    json_end(json);
    span_row_free(&listing.row);
}

void answer_sorted(struct request *request)
{
    const char *by = request_text(request, "order");
    struct span_order order = {.is_falling = by[0] == '-'};
    while (order.column < LIST_COLUMN_COUNT &&
           strcmp(list_column_names[order.column], by + order.is_falling) != 0)
        order.column++;
    if (order.column == LIST_COLUMN_COUNT) {
        error_set(&request->error, ERROR_USAGE, "order: it must be a column of list, such as -duration_ns");
        return;
    }
    if (!request_read_selection(request))
        return;
    struct listing listing = {.json = request_begin_answer(request),
                              .row = span_row_new(request->reader, false)};
    json_begin_array(&listing.json, "spans");
    uint64_t count = matches_in_order(request->reader, &request->selection, order, list_span, &listing);
    json_end(&listing.json);
    json_write_count(&listing.json, "count", count);
    json_end(&listing.json);
    span_row_free(&listing.row);
}
