/* Where a span came from: what was around it and, of a kernel, a copy or a memset, what `ops` says of it. */
#include "analysis/ops/ops.h"
#include "base/dictionary.h"
#include "export/fields.h"
#include "export/flame.h"
#include "query/stacks.h"
#include "serve/answers.h"

struct origin_writer {
    struct json_writer *json;
    struct trace_reader *reader;
    struct origins *origins;
    struct rater *rater;
    struct buffer text;
    /* Thousands of operations have the same regions and stacks. So a report has each once, in the list that
     * `shared` writes, and its number in its place. It is NULL for a single answer. */
    struct json_writer *shared;
    struct dictionary numbers;
};

static struct origin_writer writer_for(struct json_writer *json, struct trace_reader *reader)
{
    return (struct origin_writer){.json = json,
                                  .reader = reader,
                                  .origins = origins_new(reader),
                                  .rater = rater_new(reader, (struct given_peaks){0})};
}

static void writer_free(struct origin_writer *writer)
{
    origins_free(writer->origins);
    rater_free(writer->rater);
    buffer_free(&writer->text);
    dictionary_free(&writer->numbers);
}

/* Takes the JSON in the writer's text. */
static void write_shareable(struct origin_writer *writer, const char *key)
{
    struct slice value = buffer_slice(&writer->text);
    if (writer->shared) {
        uint32_t *number = dictionary_at(&writer->numbers, value);
        if (*number == DICTIONARY_ABSENT) {
            *number = (uint32_t)writer->numbers.count - 1;
            json_write_verbatim(writer->shared, NULL, value);
        }
        json_write_integer(writer->json, key, *number);
    } else {
        json_write_verbatim(writer->json, key, value);
    }
    writer->text.size = 0;
}

/* Null for one that is not there. */
static void write_place(struct origin_writer *writer, const char *key, const struct found_span *found)
{
    if (!found->span.name) {
        json_write_null(writer->json, key);
        return;
    }
    struct json_writer json = {.out = &writer->text};
    struct slice name = reader_string(writer->reader, found->span.name);
    json_begin_object(&json, NULL);
    json_write_span_id(&json, "id", found->ref);
    json_write_text(&json, "name", name);
    struct slice brief = flame_brief_name(name);
    json_write_text_if(&json, "brief_name", brief, brief.size > 0);
    json_end(&json);
    write_shareable(writer, key);
}

/* Both have the innermost first. */
static void write_stacks(struct origin_writer *writer, const struct found_span *call,
                         const struct enclosing *around)
{
    uint32_t stack = call->span.name ? query_stack(writer->reader, call->ref) : 0;
    json_begin_array(writer->json, "around");
    for (size_t i = 0; i < around->spans.count; i++)
        if (around->spans.items[i].span.name)
            write_place(writer, NULL, &around->spans.items[i]);
    json_end(writer->json);
    json_write_foreign(&(struct json_writer){.out = &writer->text}, NULL,
                       stack ? reader_string(writer->reader, stack) : slice_of("[]"));
    write_shareable(writer, "stack");
}

/* Takes the writer's text. */
static void write_if_any(struct origin_writer *writer, const char *key)
{
    json_write_text_if(writer->json, key, buffer_slice(&writer->text), writer->text.size > 0);
    writer->text.size = 0;
}

static void write_operation(struct origin_writer *writer, const struct found_span *operation)
{
    struct json_writer *json = writer->json;
    struct origin origin;
    origin_of(writer->origins, operation, &origin);
    json_begin_object(json, "operation");
    json_write_name(json, "operator", writer->reader, origin.operator_name);
    write_place(writer, "operator_span", &origin.region);
    struct operator_inputs inputs = inputs_of_ids(writer->reader, rater_input_ids(writer->rater, &origin));
    vendors_put_shapes(&writer->text, &inputs);
    write_if_any(writer, "shapes");
    json_write_string(json, "category", work_category_names[origin.category]);
    json_write_boolean(json, "is_backward", origin.is_backward);
    write_place(writer, "forward", origin.is_backward ? &origin.forward : &(struct found_span){0});
    origin_put_modules(writer->origins, &writer->text);
    write_if_any(writer, "module");
    origin_put_line(writer->origins, &writer->text);
    write_if_any(writer, "line");
    write_place(writer, "step", &origin.step);
    write_place(writer, "launch", &origin.launch);
    json_write_boolean(json, "is_of_graph", origin.is_of_graph);
    json_write_boolean(json, "has_capture", origin.has_capture);
    json_end(json);
    write_stacks(writer, origin.has_capture ? &origin.captured.call : &origin.launch,
                 origin_enclosing(writer->origins));
}

void answer_origin(struct request *request)
{
    struct found_span found;
    if (!request_span(request, &found))
        return;
    struct json_writer json = request_begin_answer(request);
    struct origin_writer writer = writer_for(&json, request->reader);
    if (kind_is_operation(found.span.kind)) {
        write_operation(&writer, &found);
    } else {
        struct enclosing around = {.reader = request->reader};
        if (reader_catalog(request->reader)->tracks.items[found.span.track].type == TRACK_THREAD)
            enclosing_of(&around, &found);
        json_write_null(&json, "operation");
        write_stacks(&writer, &found, &around);
        enclosing_free(&around);
    }
    json_end(&json);
    writer_free(&writer);
}

void write_origins(struct json_writer *json, struct trace_reader *reader, struct time_range range,
                   size_t most_bytes)
{
    struct buffer list = {0};
    struct json_writer shared = {.out = &list};
    struct origin_writer writer = writer_for(json, reader);
    struct span_cursor *cursor = span_cursor_new(reader, range, KINDS_OPERATIONS);
    span_cursor_add_all(cursor);
    writer.shared = &shared;
    json_begin_array(&shared, NULL);
    json_begin_object(json, "origins");
    json_begin_array(json, "operations");
    for (const struct found_span *found;
         json->out->size + list.size <= most_bytes && (found = span_cursor_next(cursor));) {
        json_begin_object(json, NULL);
        json_write_span_id(json, "id", found->ref);
        write_operation(&writer, found);
        json_end(json);
    }
    json_end(json);
    json_end(&shared);
    json_write_verbatim(json, "shared", buffer_slice(&list));
    json_end(json);
    span_cursor_free(cursor);
    writer_free(&writer);
    buffer_free(&list);
}
