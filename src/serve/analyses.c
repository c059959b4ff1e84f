/* What `ops`, `tree`, `memory` and `collectives` print with --json, for a range. A panel's route has the same
 * figures, and for each row the span that it leads to. */
#include "analysis/ops/roofline.h"
#include "export/collectives_json.h"
#include "export/fields.h"
#include "export/flame.h"
#include "export/memory_json.h"
#include "export/ops_json.h"
#include "export/tree_json.h"
#include "serve/answers.h"
#include "view/offers.h"

#define ROWS_SENT_MAX 10000
#define FLAME_FRAMES_MAX 20000

/* Opens the answer, whose first member is a command's JSON. Frees that. */
static struct json_writer begin_with_figures(struct request *request, struct buffer *figures)
{
    struct json_writer json = request_begin_answer(request);
    json_write_verbatim(&json, "figures", buffer_slice(figures));
    buffer_free(figures);
    return json;
}

void answer_offers(struct request *request)
{
    struct offers offers = offers_find(request->reader);
    struct json_writer json = request_begin_answer(request);
    for (size_t i = 0; i < OFFER_COUNT; i++)
        json_write_boolean(&json, offer_names[i], offers.has[i]);
    json_end(&json);
}

/* Fills in all but the number of rows. */
static bool read_ops_request(struct request *request, struct ops_request *wanted)
{
    const char *by = request_text(request, "by"), *peak = request_text(request, "peak");
    if (!request_read_selection(request) || (*by && !ops_grouping_parse(by, &wanted->by, &request->error)) ||
        (*peak && !given_peaks_parse(peak, &wanted->peaks, &request->error)))
        return false;
    wanted->range = request->selection.range;
    return true;
}

void answer_ops(struct request *request)
{
    struct ops_request wanted = {.top_count = SIZE_MAX};
    if (!read_ops_request(request, &wanted))
        return;
    struct ops ops;
    ops_compute(request->reader, &wanted, &ops);
    ops_write_json(&request->writer->text, request->reader, &ops);
    ops_free(&ops);
}

static void write_roofs(struct json_writer *json, struct trace_reader *reader, struct given_peaks given)
{
    struct device_peaks peaks;
    if (!roofline_peaks(reader, given, &peaks)) {
        json_write_null(json, "roofs");
        return;
    }
    json_begin_object(json, "roofs");
    json_write_real(json, "tb_per_s", peaks.memory_tb_per_s > 0 ? peaks.memory_tb_per_s : (double)NAN);
    json_begin_object(json, "tflops");
    for (size_t i = 0; i < PRECISION_COUNT; i++)
        if (precision_names[i] && peaks.tflops[i] > 0)
            json_write_real(json, precision_names[i], peaks.tflops[i]);
    json_end(json);
    json_end(json);
}

void answer_ops_panel(struct request *request)
{
    struct ops_request wanted = {.top_count = ROWS_SENT_MAX};
    if (!read_ops_request(request, &wanted))
        return;
    struct ops ops;
    struct buffer figures = {0};
    ops_compute(request->reader, &wanted, &ops);
    ops_write_json(&figures, request->reader, &ops);
    struct json_writer json = begin_with_figures(request, &figures);
    json_begin_array(&json, "rows");
    for (size_t i = 0; i < ops.rows.count; i++) {
        const struct ops_row *row = &ops.rows.items[i];
        json_begin_object(&json, NULL);
        json_write_longest(&json, "span", &row->operation);
        json_write_boolean(&json, "has_flops_rate", ops_row_has_rate(row, &row->rates.flops));
        json_write_boolean(&json, "has_bytes_rate", ops_row_has_rate(row, &row->rates.bytes));
        bool is_arithmetic;
        json_write_real(&json, "share_of_peak", ops_row_share_of_peak(row, &is_arithmetic));
        json_write_string(&json, "peak", is_arithmetic ? "flop" : "mem");
        json_write_real(&json, "flops_per_byte", roofline_intensity(row));
        json_end(&json);
    }
    json_end(&json);
    write_roofs(&json, request->reader, wanted.peaks);
    json_end(&json);
    ops_free(&ops);
}

void answer_flame(struct request *request)
{
    const char *name = request_text(request, "weight");
    int weight = *name ? name_index(folded_weight_names, WEIGHT_COUNT, slice_of(name)) : WEIGHT_TIME;
    struct found_span within;
    bool has_span = *request_text(request, "id");
    if (weight < 0)
        error_set(&request->error, ERROR_USAGE, "weight must be time, gpu, idle or samples");
    if (!request_read_selection(request) || (has_span && !request_span(request, &within)))
        return;
    struct flame_request wanted = {.range = request->selection.range,
                                   .within = has_span ? &within : NULL,
                                   .weight = (enum folded_weight)weight,
                                   .is_brief = !*request_text(request, "every"),
                                   .most_frames = FLAME_FRAMES_MAX};
    struct json_writer json = request_begin_answer(request);
    flame_write_json(&json, request->reader, &wanted);
    json_end(&json);
}

static bool compute_tree(struct request *request, struct tree *tree)
{
    return request_read_selection(request) &&
           tree_compute(request->reader,
                        &(struct tree_request){.range = request->selection.range, .top_count = ROWS_SENT_MAX},
                        tree, &request->error);
}

void answer_tree(struct request *request)
{
    struct tree tree = {0};
    if (compute_tree(request, &tree))
        tree_write_json(&request->writer->text, request->reader, &tree);
    tree_free(&tree);
}

/* With a level for each node, as whole paths would be many times as long. */
static void write_tree_panel(struct json_writer *json, const struct tree *tree)
{
    json_write_integer_if(json, "ranks", tree->ranks, tree->ranks > 0);
    json_write_integer(json, "inclusive_ns", tree->host_ns);
    json_write_integer_if(json, "gpu_ns", tree->gpu_ns, tree->has_gpu);
    json_write_count(json, "nodes_left_out", tree->left_out);
    json_begin_array(json, "nodes");
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        if (node->showing != NODE_SHOWN)
            continue;
        json_begin_object(json, NULL);
        json_write_string(json, "name", node->name);
        json_write_integer(json, "level", node->level);
        json_write_boolean(json, "is_wrapper", tree_node_wraps(tree, i));
        json_write_longest(json, "span", &node->longest);
        tree_write_figures(json, tree, node);
        json_end(json);
    }
    json_end(json);
    json_write_notes(json, &tree->notes);
    json_end(json);
}

void answer_tree_panel(struct request *request)
{
    struct tree tree = {0};
    if (compute_tree(request, &tree)) {
        struct json_writer json = request_begin_answer(request);
        write_tree_panel(&json, &tree);
    }
    tree_free(&tree);
}

void answer_memory(struct request *request)
{
    if (!request_read_selection(request))
        return;
    memory_uses uses = memory_uses_find(request->reader, request->selection.range);
    memory_write_json(&request->writer->text, request->reader, &uses, TOP_NAMES, false);
    memory_uses_free(&uses);
}

static void write_pool(struct json_writer *json, struct trace_reader *reader, const struct memory_use *use)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct buffer label = {0};
    memory_use_put_label(&label, catalog, use);
    json_begin_object(json, NULL);
    json_write_text(json, "label", buffer_slice(&label));
    json_write_longest(json, "span", &(struct longest){.ref = use->peak_span, .exists = use->has_peak_span});
    json_begin_array(json, "counters");
    for (uint32_t track = 0; track < catalog->tracks.count; track++)
        if (memory_use_has_counter(use, catalog, &catalog->tracks.items[track]))
            json_write_integer(json, NULL, track);
    json_end(json);
    json_write_boolean(json, "lacks_addresses", use->lacks_addresses && use->unattributed_bytes > 0);
    json_write_count(json, "holder_count", use->holders.count);
    json_begin_array(json, "holder_spans");
    for (size_t i = 0; i < MIN_OF(use->holders.count, ROWS_SENT_MAX); i++)
        json_write_span_id(json, NULL, use->holders.items[i].span);
    json_end(json);
    json_end(json);
    buffer_free(&label);
}

void answer_memory_panel(struct request *request)
{
    if (!request_read_selection(request))
        return;
    memory_uses uses = memory_uses_find(request->reader, request->selection.range);
    struct buffer figures = {0};
    memory_write_json(&figures, request->reader, &uses, ROWS_SENT_MAX, false);
    struct json_writer json = begin_with_figures(request, &figures);
    json_begin_array(&json, "rows"); /* for the devices, and then the hosts */
    for (int of_hosts = 0; of_hosts < 2; of_hosts++)
        for (size_t i = 0; i < uses.count; i++)
            if ((uses.items[i].name.place == POOL_ON_HOST) == of_hosts)
                write_pool(&json, request->reader, &uses.items[i]);
    json_end(&json);
    json_end(&json);
    memory_uses_free(&uses);
}

static bool find_collectives(struct request *request, struct collectives *collectives)
{
    return request_read_selection(request) &&
           collectives_find(request->reader, request->selection.range, collectives, &request->error);
}

void answer_collectives(struct request *request)
{
    struct collectives collectives = {0};
    if (find_collectives(request, &collectives))
        collectives_write_json(&request->writer->text, request->reader, &collectives, SIZE_MAX);
    collectives_free(&collectives);
}

void answer_collectives_panel(struct request *request)
{
    struct collectives collectives = {0};
    if (find_collectives(request, &collectives)) {
        struct buffer figures = {0};
        collectives_write_json(&figures, request->reader, &collectives, SIZE_MAX);
        struct json_writer json = begin_with_figures(request, &figures);
        json_begin_array(&json, "rows");
        for (size_t i = 0; i < collectives.rows.count; i++) {
            json_begin_object(&json, NULL);
            json_write_longest(&json, "span", &collectives.rows.items[i].part);
            json_end(&json);
        }
        json_end(&json);
        json_end(&json);
    }
    collectives_free(&collectives);
}
