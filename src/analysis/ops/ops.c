/* One walk gives each operation a text, such as its operator's name, and adds its time to the row of that text.
 */
#include "analysis/ops/ops.h"

#include <stdlib.h>

#include "base/dictionary.h"
#include "vendors/steps.h"

#define SHAPES_KEPT 4096
#define RATED_MIN 0.9

const char *const ops_grouping_names[BY_COUNT] = {
    [BY_OP] = "op",     [BY_SHAPE] = "shape",       [BY_MODULE] = "module",
    [BY_LINE] = "line", [BY_CATEGORY] = "category", [BY_FORWARD] = "forward"};

struct shape_key {
    uint32_t name, shapes, types;
};

struct gathering {
    struct trace_reader *reader;
    struct ops *ops;
    struct rater *rater;
    struct buffer name;
    struct dictionary places;
    size_t row_bytes;
    bool takes_unlaunched;
    struct kept_shape {
        struct shape_key key;
        uint32_t place;
    } shapes[SHAPES_KEPT]; /* so that a list of shapes is read once, not for each kernel */
};

bool ops_grouping_parse(const char *text, enum ops_grouping *by, struct error *error)
{
    int index = name_index(ops_grouping_names, BY_COUNT, slice_of(text));
    *by = index < 0 ? BY_OP : (enum ops_grouping)index;
    return index >= 0 || error_set(error, ERROR_USAGE,
                                   "\"%s\" is none of op, shape, module, line, category and forward", text);
}

void ops_put_operator(struct buffer *out, struct trace_reader *reader, const struct origin *origin)
{
    struct slice name = reader_string(reader, origin->operator_name);
    buffer_put_slice(out, origin->region.span.role == REGION_STEP ? vendors_step_name(name).family : name);
}

static uint32_t place_of_name(struct gathering *gathering, size_t operator_size)
{
    struct buffer *name = &gathering->name;
    uint32_t place = dictionary_get(&gathering->places, buffer_slice(name));
    if (place != DICTIONARY_ABSENT)
        return place;
    if (gathering->row_bytes > reader_memory(gathering->reader) / 8) {
        name->size = 0;
        buffer_put_string(name, "(other names)");
        operator_size = name->size;
    }
    uint32_t *known = dictionary_at(&gathering->places, buffer_slice(name));
    if (*known == DICTIONARY_ABSENT) {
        notes_add(reader_notes(gathering->reader), "rows-merged",
                  gathering->row_bytes > reader_memory(gathering->reader) / 8,
                  "there are more rows than fit in --memory; the later ones are added up as (other names)");
        *known = (uint32_t)gathering->ops->rows.count;
        *ARRAY_PUSH(gathering->ops->rows) =
            (struct ops_row){.name = slice_dup(buffer_slice(name)), .operator_size = operator_size};
        gathering->row_bytes += 2 * (sizeof(struct ops_row) + name->size);
    }
    return *known;
}

static uint32_t place_of_shape(struct gathering *gathering, const struct origin *origin)
{
    struct input_ids ids = rater_input_ids(gathering->rater, origin);
    struct shape_key key = {origin->operator_name, ids.shapes, ids.types};
    struct kept_shape *kept = &gathering->shapes[hash_bytes(KEY_OF(key), 0) % SHAPES_KEPT];
    if (slice_equals(KEY_OF(key), KEY_OF(kept->key)))
        return kept->place;
    struct buffer *name = &gathering->name;
    struct operator_inputs inputs = inputs_of_ids(gathering->reader, ids);
    ops_put_operator(name, gathering->reader, origin);
    size_t operator_size = name->size;
    buffer_put_char(name, ' ');
    vendors_put_shapes(name, &inputs);
    name->size -= name->size == operator_size + 1;
    *kept = (struct kept_shape){key, place_of_name(gathering, operator_size)};
    return kept->place;
}

/* NO_INDEX if the work belongs in no row. */
static uint32_t place_of(struct gathering *gathering, const struct work *work)
{
    const struct origin *origin = &work->origin;
    struct buffer *name = &gathering->name;
    name->size = 0;
    switch (gathering->ops->by) {
    case BY_SHAPE: return origin->operator_name ? place_of_shape(gathering, origin) : NO_INDEX;
    case BY_MODULE: origin_put_modules(work->origins, name); break;
    case BY_LINE: origin_put_line(work->origins, name); break;
    case BY_CATEGORY:
        if (origin->has_launch || origin->operator_name || gathering->takes_unlaunched)
            buffer_put_string(name, work_category_names[origin->category]);
        break;
    case BY_FORWARD:
        if (origin->forward.span.name && origin->forward.span.name != origin->operator_name) {
            buffer_put_slice(name, reader_string(gathering->reader, origin->forward.span.name));
            break;
        }
        /* fall through */
    default: ops_put_operator(name, gathering->reader, origin);
    }
    return name->size ? place_of_name(gathering, name->size) : NO_INDEX;
}

static void add_to_row(struct gathering *gathering, const struct work *work, struct ops_row *row,
                       uint32_t topic)
{
    row->calls += work_is_first(work, topic) ? work->weight : 0;
    row->operations += work->weight;
    row->gpu_ns += work->ns;
    row->backward_ns += work->origin.is_backward ? work->ns : 0;
    row->category_ns[work->origin.category] += work->ns;
    longest_offer(&row->operation, work->operation->ref, work_rounded(work->ns / work->weight));
    rater_add(gathering->rater, work, &row->rates);
}

static void add_work(void *context, const struct work *work)
{
    struct gathering *gathering = context;
    struct ops *ops = gathering->ops;
    const struct origin *origin = &work->origin;
    uint32_t place = place_of(gathering, work);
    ops->alike_ns += origin_lacks_inputs(origin) ? work->ns : 0;
    if (place != NO_INDEX) {
        add_to_row(gathering, work, &ops->rows.items[place], place);
        return;
    }
    bool lacks_capture = origin->is_of_graph && !origin->has_capture;
    ops->unattributed_ns[!origin->has_launch && !origin->operator_name ? NO_LAUNCH
                         : lacks_capture                               ? NO_CAPTURE
                                                                       : NOTHING_AROUND] += work->ns;
}

static int compare_rows(const void *left, const void *right)
{
    const struct ops_row *a = left, *b = right;
    return a->gpu_ns != b->gpu_ns ? COMPARE(b->gpu_ns, a->gpu_ns) : strcmp(a->name, b->name);
}

static void gather(struct trace_reader *reader, const struct ops_request *request, bool takes_unlaunched,
                   struct ops *ops)
{
    struct gathering *gathering = xcalloc(1, sizeof *gathering);
    gathering->reader = reader;
    gathering->ops = ops;
    gathering->takes_unlaunched = takes_unlaunched;
    gathering->rater = rater_new(reader, request->peaks);
    *ops = (struct ops){.by = request->by};
    ops->totals =
        work_visit(reader, &(struct work_request){.range = request->range,
                                                  .kinds = KINDS_OPERATIONS,
                                                  .most_exact = request->never_samples ? 0 : OPS_EXACT_MAX,
                                                  .sample_count = OPS_SAMPLE_COUNT,
                                                  .visit = add_work,
                                                  .context = gathering});
    rater_free(gathering->rater);
    dictionary_free(&gathering->places);
    buffer_free(&gathering->name);
    free(gathering);
}

void ops_compute(struct trace_reader *reader, const struct ops_request *request, struct ops *ops)
{
    gather(reader, request, false, ops);
    /* Work from before the trace is a part of some step, and would skew the shares. But where most has no
     * launch, as in a trace of the GPU alone, kernels' names still tell their categories. */
    if (request->by == BY_CATEGORY && ops->unattributed_ns[NO_LAUNCH] > (double)ops->totals.gpu_ns / 2) {
        ops_free(ops);
        gather(reader, request, true, ops);
    }
    sort_items(ops->rows.items, ops->rows.count, sizeof *ops->rows.items, compare_rows);
    ops->row_count = ops->rows.count;
    while (ops->rows.count > request->top_count)
        free(ops->rows.items[--ops->rows.count].name);
}

void ops_free(struct ops *ops)
{
    for (size_t i = 0; i < ops->rows.count; i++)
        free(ops->rows.items[i].name);
    free(ops->rows.items);
}

enum work_category ops_row_category(const struct ops_row *row)
{
    enum work_category largest = WORK_OTHER;
    for (enum work_category category = 0; category < WORK_CATEGORY_COUNT; category++)
        largest = row->category_ns[category] > row->category_ns[largest] ? category : largest;
    return largest;
}

bool ops_row_has_rate(const struct ops_row *row, const struct rated *rated)
{
    return rated->amount > 0 && rated->ns > 0 && rated->ns >= RATED_MIN * row->gpu_ns;
}

static double share_of_peak(const struct ops_row *row, const struct rated *rated)
{
    return ops_row_has_rate(row, rated) ? rated_share_of_peak(rated) : (double)NAN;
}

double ops_row_share_of_peak(const struct ops_row *row, bool *is_arithmetic)
{
    double arithmetic = share_of_peak(row, &row->rates.flops), memory = share_of_peak(row, &row->rates.bytes);
    double share = fmax(arithmetic, memory);
    *is_arithmetic = share == arithmetic;
    return isnan(work_is_matrix(ops_row_category(row)) ? arithmetic : memory) ? (double)NAN : share;
}

int64_t ops_unattributed_ns(const struct ops *ops)
{
    double ns = 0;
    for (size_t i = 0; i < UNATTRIBUTED_COUNT; i++)
        ns += ops->unattributed_ns[i];
    return work_rounded(ns);
}
