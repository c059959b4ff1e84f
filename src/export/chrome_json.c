/* Times count from baseTimeNanoseconds, as PyTorch's do, so that a viewer's doubles keep every nanosecond. Each
 * device and process is a pid, and each track a tid. Viewers drop a span that overlaps another on its tid
 * without nesting, so such a span goes on an extra tid for its lane. */
#include "export/chrome_json.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "base/progress.h"
#include "codec/quote.h"
#include "export/fields.h"
#include "export/viewer_rows.h"
#include "query/links.h"
#include "query/rows.h"
#include "store/catalog_block.h"

struct exporter {
    struct writer *writer;
    struct buffer *out;
    struct store *store;
    struct time_range range;
    struct span_details details;
    struct buffer label;
    struct viewer_rows rows;
    struct dictionary lane_tids;
    uint64_t events, spans, span_count;

    int64_t pid, tid; /* of the current track */
};

static void start_event(struct exporter *exporter, const char *phase, int64_t tid)
{
    buffer_put_string(exporter->out, exporter->events++ ? ",\n{\"ph\":\"" : "{\"ph\":\"");
    buffer_put_string(exporter->out, phase);
    buffer_put_char(exporter->out, '"');
    json_put_integer(exporter->out, "pid", exporter->pid, true);
    json_put_integer(exporter->out, "tid", tid, true);
}

static void put_microseconds(struct buffer *out, const char *key, int64_t ns)
{
    json_put_key(out, key);
    decimal_write(out, ns % 1000 ? ns : ns / 1000, ns % 1000 ? 3 : 0);
}

static void put_catalog(struct exporter *exporter)
{
    struct buffer encoded = {0};
    catalog_encode(&exporter->store->catalog, &encoded);
    notes_encode(&exporter->store->catalog.notes, &encoded);
    struct cursor cursor = cursor_over(buffer_slice(&encoded));
    for (struct catalog_item item; catalog_item_next(&cursor, &item) && writer_drain(exporter->writer);) {
        start_event(exporter, "M", 0);
        buffer_printf(exporter->out, ",\"name\":\"gpuline_catalog\",\"args\":{},\"gpuline\":[%" PRIu64 ",",
                      item.type);
        quote_json(exporter->out, item.first);
        buffer_put_char(exporter->out, ',');
        quote_json(exporter->out, item.second);
        for (size_t i = 0; i < ITEM_NUMBERS; i++)
            buffer_printf(exporter->out, ",\"%" PRId64 "\"", item.numbers[i]);
        buffer_put_string(exporter->out, "]}");
    }
    buffer_free(&encoded);
}

/* `what` is "process" or "thread". */
static void name_row(struct exporter *exporter, const char *what, int64_t tid, struct slice name)
{
    start_event(exporter, "M", tid);
    buffer_printf(exporter->out, ",\"name\":\"%s_name\",\"args\":{\"name\":", what);
    quote_json(exporter->out, name);
    buffer_put_string(exporter->out, "}}");
    start_event(exporter, "M", tid);
    buffer_printf(exporter->out, ",\"name\":\"%s_sort_index\",\"args\":{\"sort_index\":%" PRIu64 "}}", what,
                  exporter->events % INT32_MAX);
}

static int64_t tid_for(struct exporter *exporter, const struct found_span *found, const struct track *track)
{
    for (int64_t end_ns; viewer_rows_close(&exporter->rows, found->span.start_ns, &end_ns);)
        continue;
    if (viewer_rows_open(&exporter->rows, track, &found->span))
        return exporter->tid;
    uint32_t *tid = dictionary_at(&exporter->lane_tids, KEY_OF(found->ref.lane));
    if (*tid == DICTIONARY_ABSENT) {
        *tid = (uint32_t)viewer_rows_id(&exporter->rows, 0, "");
        exporter->label.size = 0;
        buffer_printf(&exporter->label, "%s (overlapping)", track->name);
        name_row(exporter, "thread", *tid, buffer_slice(&exporter->label));
    }
    return *tid;
}

static void put_flows(struct exporter *exporter, const struct found_span *found, int64_t tid)
{
    struct buffer *out = exporter->out;
    struct span_links links = query_links(exporter->store, found->ref, exporter->range);
    for (struct found_link link; query_next_link(&links, &link);) {
        const char *type = link_type_names[link.link.type];
        struct slice name = store_string(exporter->store, link.link.name);
        start_event(exporter, link.side == LINK_FROM ? "s" : "f", tid);
        put_microseconds(out, "ts", saturating_add(found->span.start_ns, link.link.offsets_ns[link.side]));
        json_put_string(out, "name", name.size ? name : slice_of(type));
        buffer_printf(out, ",\"cat\":\"%s\",\"id\":\"0x%" PRIx64 "\"%s,\"gpuline\":[%u,", type, link.id,
                      link.side == LINK_TO ? ",\"bp\":\"e\"" : "", link.link.type);
        quote_json(out, name);
        buffer_put_string(out, "]}");
    }
}

static void put_span(struct exporter *exporter, const struct found_span *found, int64_t tid)
{
    struct buffer *out = exporter->out;
    const struct span *span = &found->span;
    start_event(exporter, span->kind == KIND_COUNTER ? "C" : span->kind == KIND_MARK ? "i" : "X", tid);
    put_microseconds(out, "ts", span->start_ns);
    if (span->kind == KIND_MARK)
        buffer_put_string(out, ",\"s\":\"t\"");
    else if (span->kind != KIND_COUNTER)
        put_microseconds(out, "dur", span_duration(span));
    json_put_string(out, "name", store_string(exporter->store, span->name));
    if (span->category)
        json_put_string(out, "cat", store_string(exporter->store, span->category));

    json_put_key(out, "args");
    if (span->kind == KIND_COUNTER) {
        buffer_put_string(out, "{\"value\":");
        put_counter_value(out, span);
        buffer_put_char(out, '}');
    } else {
        span_details_read(&exporter->details, exporter->store, found, 0);
        buffer_put_slice(out, buffer_slice(&exporter->details.args_json));
    }
    buffer_printf(out, ",\"gpuline\":[%u,%u,%" PRId64 "]}", span->track, span_pack_class(span), span->amount);
    put_flows(exporter, found, tid);
}

static void put_track(struct exporter *exporter, uint32_t index)
{
    const struct track *track = &exporter->store->catalog.tracks.items[index];
    exporter->tid = viewer_rows_id(&exporter->rows, exporter->pid, track->tid);
    exporter->rows.open_ends_ns.count = 0;
    if (track->type != TRACK_COUNTER)
        name_row(exporter, "thread", exporter->tid, slice_of(track->name));
    struct span_cursor *cursor = span_cursor_new(exporter->store, exporter->range, KINDS_ALL);
    span_cursor_add_track(cursor, index);
    for (const struct found_span *found;
         writer_drain(exporter->writer) && (found = span_cursor_next(cursor));) {
        put_span(exporter, found, tid_for(exporter, found, track));
        progress_step("writing", exporter->spans++, exporter->span_count);
    }
    span_cursor_free(cursor);
}

static void start_group(struct exporter *exporter, const struct track *track)
{
    const struct catalog *catalog = &exporter->store->catalog;
    exporter->pid = viewer_rows_id(
        &exporter->rows, 0, track->device == NO_INDEX ? catalog->processes.items[track->process].pid : "");
    exporter->label.size = 0;
    catalog_label_group(catalog, track, &exporter->label);
    name_row(exporter, "process", 0, buffer_slice(&exporter->label));
}

void chrome_json_write(struct writer *writer, struct store *store, struct time_range range)
{
    struct exporter exporter = {.writer = writer,
                                .out = &writer->text,
                                .store = store,
                                .range = range,
                                .span_count = query_event_count(store, range)};
    buffer_printf(exporter.out,
                  "{\"displayTimeUnit\":\"ns\",\"baseTimeNanoseconds\":%" PRId64 ",\"traceEvents\":[\n",
                  store->catalog.origin_ns);
    put_catalog(&exporter);

    uint32_t *order = query_track_order(&store->catalog);
    const struct track *previous = NULL;
    for (size_t i = 0; i < store->catalog.tracks.count; i++) {
        const struct track *track = &store->catalog.tracks.items[order[i]];
        if (query_track_count(store, order[i], range) == 0)
            continue;
        if (!previous || !tracks_share_group(previous, track))
            start_group(&exporter, track);
        put_track(&exporter, order[i]);
        previous = track;
    }
    buffer_put_string(exporter.out, "\n]}\n");

    free(order);
    dictionary_free(&exporter.lane_tids);
    span_details_free(&exporter.details);
    buffer_free(&exporter.label);
    viewer_rows_free(&exporter.rows);
}
