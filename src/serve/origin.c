/* Where a span came from: what was around it and, of a kernel, a copy or a memset, what `ops` says of it. */
#include "analysis/ops/ops.h"
#include "export/fields.h"
#include "export/flame.h"
#include "query/stacks.h"
#include "serve/answers.h"

/* Null for one that is not there. */
static void write_place(struct json_writer *json, const char *key, struct trace_reader *reader,
                        const struct found_span *found)
{
    if (!found->span.name) {
        json_write_null(json, key);
        return;
    }
    struct slice name = reader_string(reader, found->span.name);
    json_begin_object(json, key);
    json_write_span_id(json, "id", found->ref);
    json_write_text(json, "name", name);
    struct slice brief = flame_brief_name(name);
    json_write_text_if(json, "brief_name", brief, brief.size > 0);
    json_end(json);
}

/* Both have the innermost first. */
static void write_stacks(struct json_writer *json, struct trace_reader *reader, const struct found_span *call,
                         const struct enclosing *around)
{
    uint32_t stack = call->span.name ? query_stack(reader, call->ref) : 0;
    json_begin_array(json, "around");
    for (size_t i = 0; i < around->spans.count; i++)
        if (around->spans.items[i].span.name)
            write_place(json, NULL, reader, &around->spans.items[i]);
    json_end(json);
    json_write_foreign(json, "stack", stack ? reader_string(reader, stack) : slice_of("[]"));
}

/* Empties it. */
static void write_if_any(struct json_writer *json, const char *key, struct buffer *text)
{
    json_write_text_if(json, key, buffer_slice(text), text->size > 0);
    text->size = 0;
}

static void put_shapes(struct buffer *out, struct trace_reader *reader, const struct origin *origin)
{
    struct rater *rater = rater_new(reader, (struct given_peaks){0});
    struct operator_inputs inputs = inputs_of_ids(reader, rater_input_ids(rater, origin));
    vendors_put_shapes(out, &inputs);
    rater_free(rater);
}

static void write_operation(struct json_writer *json, struct trace_reader *reader,
                            const struct found_span *operation)
{
    struct origins *origins = origins_new(reader);
    struct origin origin;
    struct buffer text = {0};
    origin_of(origins, operation, &origin);
    json_begin_object(json, "operation");
    json_write_name(json, "operator", reader, origin.operator_name);
    write_place(json, "operator_span", reader, &origin.region);
    put_shapes(&text, reader, &origin);
    write_if_any(json, "shapes", &text);
    json_write_string(json, "category", work_category_names[origin.category]);
    json_write_boolean(json, "is_backward", origin.is_backward);
    write_place(json, "forward", reader, origin.is_backward ? &origin.forward : &(struct found_span){0});
    origin_put_modules(origins, &text);
    write_if_any(json, "module", &text);
    origin_put_line(origins, &text);
    write_if_any(json, "line", &text);
    write_place(json, "step", reader, &origin.step);
    write_place(json, "launch", reader, &origin.launch);
    json_write_boolean(json, "is_of_graph", origin.is_of_graph);
    json_write_boolean(json, "has_capture", origin.has_capture);
    json_end(json);
    write_stacks(json, reader, origin.has_capture ? &origin.captured.call : &origin.launch,
                 origin_enclosing(origins));
    buffer_free(&text);
    origins_free(origins);
}

void answer_origin(struct request *request)
{
    struct found_span found;
    if (!request_span(request, &found))
        return;
    struct json_writer json = request_begin_answer(request);
    if (kind_is_operation(found.span.kind)) {
        write_operation(&json, request->reader, &found);
    } else {
        struct enclosing around = {.reader = request->reader};
        if (reader_catalog(request->reader)->tracks.items[found.span.track].type == TRACK_THREAD)
            enclosing_of(&around, &found);
        json_write_null(&json, "operation");
        write_stacks(&json, request->reader, &found, &around);
        enclosing_free(&around);
    }
    json_end(&json);
}
