/* Spans in full, with the columns of `list`: one with its links, or a page of them. */
#include <inttypes.h>

#include "export/span_rows.h"
#include "query/links.h"
#include "serve/request.h"

#define LINKS_MAX 200
#define PAGE_SPANS 200
#define PAGE_BYTES (4 * MIB)
/* A page ends here even if it is empty, so that a rare name does not hold the server up. */
#define PAGE_SCANNED_MAX 2000000

void put_span_fields(struct buffer *out, struct store *store, const struct found_span *found)
{
    buffer_put_string(out, "{\"id\":");
    put_span_id(out, found->ref);
    buffer_put_char(out, ',');
    span_row_put_json(out, store, found);
}

void answer_span(struct request *request)
{
    struct buffer *out = &request->writer->text;
    struct found_span found;
    if (!request_span(request, &found))
        return;
    put_span_fields(out, request->store, &found);
    buffer_put_string(out, ",\"links\":[");
    struct span_links links = query_links(request->store, found.ref, ALL_TIME);
    size_t count = 0;
    for (struct found_link link; query_next_link(&links, &link) && ++count <= LINKS_MAX;) {
        buffer_put_string(out, count > 1 ? "," : "");
        put_span_fields(out, request->store, &link.other);
        buffer_printf(out, ",\"link\":\"%s\",\"is_cause\":%s}", link_type_names[link.link.type],
                      link.side == LINK_TO ? "true" : "false");
    }
    buffer_printf(out, "],\"has_more_links\":%s}", count > LINKS_MAX ? "true" : "false");
}

/* A page is named by its first span's start, and by how many spans with that start came before it. */
void answer_list(struct request *request)
{
    struct buffer *out = &request->writer->text;
    int64_t start_ns = request_number(request, "start", 0, TIME_LIMIT_NS);
    int64_t skip = request_number(request, "skip", 0, INT64_MAX);
    if (!request_read_selection(request))
        return;
    struct selection selection = request->selection;
    selection.range.from_ns = MAX_OF(selection.range.from_ns, start_ns);
    struct selection_cursor *cursor = selection_open(request->store, &selection);
    buffer_put_string(out, "{\"spans\":[");
    const struct found_span *found;
    int64_t instant_ns = start_ns, at_instant = 0, listed = 0, scanned = 0;
    for (; (found = span_cursor_next(cursor->spans)); at_instant++) {
        if (found->span.start_ns != instant_ns)
            at_instant = 0;
        instant_ns = found->span.start_ns;
        if (instant_ns < start_ns || (instant_ns == start_ns && at_instant < skip))
            continue;
        if (listed == PAGE_SPANS || scanned++ == PAGE_SCANNED_MAX || out->size > PAGE_BYTES)
            break;
        if (matcher_accepts(cursor->matcher, found)) {
            buffer_put_string(out, listed++ ? "," : "");
            put_span_fields(out, request->store, found);
            buffer_put_char(out, '}');
        }
    }
    if (found)
        buffer_printf(out, "],\"next\":{\"start\":%" PRId64 ",\"skip\":%" PRId64 "}}", instant_ns, at_instant);
    else
        buffer_put_string(out, "],\"next\":null}");
    selection_close(cursor);
}
