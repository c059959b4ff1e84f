#include "render/ops_text.h"

#include "base/text.h"
#include "base/units.h"
#include "render/table.h"

#define NAME_COLUMNS_MIN 20

static const char *const nouns[BY_COUNT] = {
    [BY_OP] = "operator", [BY_SHAPE] = "operator and shapes", [BY_MODULE] = "module",
    [BY_LINE] = "line",   [BY_CATEGORY] = "category",         [BY_FORWARD] = "forward operator"};

/* Which columns have anything to show. */
struct columns {
    bool backward, flops, bytes, peak;
    bool lacks_peak; /* for a product of matrices */
};

static void put_peak(struct buffer *out, const struct ops_row *row)
{
    bool is_arithmetic;
    double share = ops_row_share_of_peak(row, &is_arithmetic);
    if (!isnan(share))
        buffer_printf(out, "%.0f%% %s", fmin(100 * share, 9999), is_arithmetic ? "flop" : "mem ");
}

static struct columns choose_columns(const struct ops *ops)
{
    struct columns columns = {0};
    struct buffer peaks = {0};
    for (const struct ops_row *row = ops->rows.items; row < ops->rows.items + ops->rows.count; row++) {
        columns.backward |= row->backward_ns > 0;
        columns.flops |= ops_row_has_rate(row, &row->rates.flops);
        columns.bytes |= ops_row_has_rate(row, &row->rates.bytes);
        columns.lacks_peak |= work_is_matrix(ops_row_category(row)) &&
                              ops_row_has_rate(row, &row->rates.flops) &&
                              isnan(rated_share_of_peak(&row->rates.flops));
        put_peak(&peaks, row);
    }
    columns.peak = peaks.size;
    buffer_free(&peaks);
    return columns;
}

static void put_rate(struct text_table *table, const struct ops_row *row, const struct rated *rated,
                     double unit)
{
    double rate = rated_per_second(rated) / unit;
    if (ops_row_has_rate(row, rated))
        table_printf(table, rate < 9.995 ? "%.2f" : rate < 999.95 ? "%.1f" : "%.0f", rate);
    else
        table_put(table, NO_SLICE);
}

/* A path says most at its end, so it loses its first parts. */
static void put_path(struct text_table *table, struct slice path, size_t width)
{
    struct slice shown = path;
    if (text_width(path) > width)
        for (struct slice rest = path;
             text_width(shown) + strlen("../") > width && slice_skip_past(&rest, "/");)
            shown = rest;
    table_printf(table, "%s%.*s", shown.size < path.size ? "../" : "", SLICE_ARGS(shown));
}

static void put_rows(struct buffer *out, const struct terminal *terminal, const struct ops *ops,
                     struct columns columns)
{
    struct text_table table = {.terminal = terminal};
    struct buffer text = {0};
    buffer_printf(&text, "GPU time|share|calls%s%s%s%s|<%s", columns.backward ? "|backward" : "",
                  columns.flops ? "|TFLOP/s" : "", columns.bytes ? "|GB/s" : "", columns.peak ? "|of peak" : "",
                  nouns[ops->by]);
    table_set_columns(&table, buffer_string(&text));
    size_t figures_width =
        30 + 10U * columns.backward + 9U * columns.flops + 7U * columns.bytes + 10U * columns.peak;
    size_t name_width = MAX_OF(terminal->width, figures_width + NAME_COLUMNS_MIN) - figures_width;
    int64_t attributed_ns = ops->totals.gpu_ns - work_rounded(ops->unattributed_ns[NO_LAUNCH]);
    for (const struct ops_row *row = ops->rows.items; row < ops->rows.items + ops->rows.count; row++) {
        table_put(&table, slice_of(duration_text(work_rounded(row->gpu_ns)).text));
        table_put(&table,
                  slice_of(percent_text(MIN_OF(work_rounded(row->gpu_ns), attributed_ns), attributed_ns).text));
        table_put(&table, slice_of(count_text((uint64_t)work_rounded(row->calls)).text));
        if (columns.backward)
            table_printf(&table, "%s",
                         row->backward_ns > 0 ? duration_text(work_rounded(row->backward_ns)).text : "");
        if (columns.flops)
            put_rate(&table, row, &row->rates.flops, 1e12);
        if (columns.bytes)
            put_rate(&table, row, &row->rates.bytes, 1e9);
        text.size = 0;
        put_peak(&text, row);
        if (columns.peak)
            table_put(&table, buffer_slice(&text));
        if (ops->by == BY_MODULE || ops->by == BY_LINE)
            put_path(&table, slice_of(row->name), name_width);
        else
            table_put(&table, slice_of(row->name));
    }
    table_finish(&table, out);
    buffer_free(&text);
}

static const char *outside_sentence(const struct ops *ops)
{
    if (ops->by == BY_MODULE)
        return ops->row_count
                   ? "was launched outside any module."
                   : "has no module. Modules come from record --pytorch, or a profiler's with_stack=True.";
    if (ops->by == BY_LINE)
        return ops->row_count
                   ? "was launched from no line of your code or of a model's."
                   : "has no line. Lines come from record --stacks, or a profiler's with_stack=True.";
    return "was launched outside any operator or region; --by category goes by the kernels' names.";
}

static void put_remark(struct buffer *out, const struct terminal *terminal, double ns, const char *sentence)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s %s", duration_text(work_rounded(ns)).text, sentence);
    if (ns > 0)
        terminal_put_paragraph(terminal, out, "", buffer_slice(&text));
    buffer_free(&text);
}

void ops_write_text(struct buffer *out, const struct terminal *terminal, const struct ops *ops)
{
    if (ops->totals.operations == 0) {
        buffer_put_string(out, "No GPU work was recognised.\n");
        return;
    }
    struct buffer text = {0};
    buffer_printf(&text, "%s of GPU time, by %s", duration_text(ops->totals.gpu_ns).text, nouns[ops->by]);
    if (ops->rows.count < ops->row_count)
        buffer_printf(&text, " (%zu of %s rows)", ops->rows.count, count_text(ops->row_count).text);
    terminal_put_heading(terminal, out, buffer_slice(&text));
    struct columns columns = choose_columns(ops);
    if (ops->rows.count)
        put_rows(out, terminal, ops, columns);
    if (ops->rows.count &&
        (columns.lacks_peak || ops_unattributed_ns(ops) || ops->alike_ns > 0 || ops->totals.is_sampled))
        buffer_put_char(out, '\n');
    put_remark(out, terminal, ops->unattributed_ns[NO_LAUNCH],
               ops->rows.count ? "has no launch in the trace, and is not in the shares."
                               : "has no launch in the trace; --by category goes by the kernels' names.");
    put_remark(out, terminal, ops->unattributed_ns[NO_CAPTURE],
               "ran in graphs. For their operators, name the trace of their capture too.");
    put_remark(out, terminal, ops->unattributed_ns[NOTHING_AROUND], outside_sentence(ops));
    put_remark(out, terminal, ops->alike_ns,
               "ran in graphs that captures of different shapes fit, so it has no shapes.");
    if (columns.lacks_peak)
        terminal_put_paragraph(terminal, out, "",
                               slice_of("No peak is known for this device and type; --peak gives one."));
    if (ops->totals.is_sampled) {
        text.size = 0;
        buffer_printf(&text,
                      "The rows are estimates from a sample of %s of the %s operations; --full reads all.",
                      count_text(ops->totals.visited).text, count_text(ops->totals.operations).text);
        terminal_put_paragraph(terminal, out, "", buffer_slice(&text));
    }
    buffer_free(&text);
}
