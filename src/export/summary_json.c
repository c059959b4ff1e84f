#include "export/summary_json.h"

#include "base/decimal.h"
#include "codec/quote.h"
#include "export/fields.h"
#include "export/jobs_json.h"

static void put_directions(struct buffer *out, const struct gpu_totals *totals)
{
    buffer_put_string(out, ",\n  \"directions\":[");
    for (size_t i = 0, written = 0; i < DIRECTION_COUNT; i++) {
        const struct transfer_totals *direction = &totals->directions[i];
        if (direction->count == 0)
            continue;
        buffer_printf(out, "%s{\"direction\":\"%s\"", written++ ? "," : "", direction_names[i]);
        json_put_integer(out, "copies", (int64_t)direction->count, true);
        json_put_integer(out, "copy_ns", direction->ns, true);
        json_put_integer(out, "copy_bytes", direction->bytes, !direction->bytes_missing);
        json_put_integer(out, "bytes_per_second",
                         scale_by(direction->bytes, NS_PER_SECOND, MAX_OF(direction->sized_ns, 1)),
                         direction->sized_ns > 0);
        buffer_put_char(out, '}');
    }
    buffer_put_char(out, ']');
}

static void put_concurrency(struct buffer *out, const struct gpu_totals *totals)
{
    json_put_integer(out, "peak_concurrency", totals->running.peak_concurrency, !totals->unplaced);
    json_put_key(out, "concurrency_ns");
    for (size_t i = 0; i < CONCURRENCY_LEVELS && !totals->unplaced; i++) {
        buffer_put_char(out, i ? ',' : '[');
        integer_write(out, totals->running.concurrency_ns[i]);
    }
    buffer_put_string(out, totals->unplaced ? "null" : "]");
}

static void put_totals(struct buffer *out, const struct gpu_totals *totals, int64_t base_ns)
{
    bool placed = !totals->unplaced;
    buffer_put_string(out, "\"kernels\":");
    integer_write(out, (int64_t)totals->kernels);
    json_put_integer(out, "copies", (int64_t)totals->copies, true);
    json_put_integer(out, "memsets", (int64_t)totals->memsets, true);
    json_put_integer(out, "kernel_ns", totals->kernel_ns, true);
    json_put_integer(out, "copy_ns", totals->copy_ns, true);
    json_put_integer(out, "memset_ns", totals->memset_ns, true);
    json_put_integer(out, "copy_bytes", totals->copy_bytes, !totals->copy_bytes_missing);
    json_put_integer(out, "overlap_ns", totals->running.overlap_ns, placed);
    json_put_integer(out, "busy_ns", totals->busy_ns, placed);
    json_put_integer(out, "idle_ns", totals->idle_ns, placed);
    json_put_integer(out, "span_ns", totals->last_ns - totals->first_ns, placed);
    json_put_integer(out, "start_ns", saturating_add(totals->first_ns, base_ns),
                     placed && gpu_operations(totals));
    json_put_integer(out, "end_ns", saturating_add(totals->last_ns, base_ns), placed && gpu_operations(totals));
    put_concurrency(out, totals);
    json_put_integer(out, "blit_copies", (int64_t)totals->blit_copies, true);
    json_put_integer(out, "blit_fills", (int64_t)totals->blit_fills, true);
    json_put_integer(out, "blit_copy_ns", totals->blit_copy_ns, true);
    json_put_integer(out, "overlap_with_blits_ns", totals->running.overlap_with_blits_ns, placed);
    put_directions(out, totals);
}

static void put_devices(struct buffer *out, const struct catalog *catalog, const struct summary *summary,
                        int64_t base_ns)
{
    struct buffer label = {0};
    buffer_put_string(out, ",\n\"devices\":[");
    for (size_t i = 0; i < summary->devices.count; i++) {
        const struct device *device = &catalog->devices.items[summary->devices.items[i].device];
        label.size = 0;
        catalog_label_device(catalog, summary->devices.items[i].device, &label);
        buffer_put_string(out, i ? ",\n {\"name\":" : "\n {\"name\":");
        quote_json(out, buffer_slice(&label));
        json_put_string(out, "model", slice_of(device->model));
        json_put_integer(out, "rank", device->rank, device->rank != NO_RANK);
        buffer_put_string(out, ",\n  ");
        put_totals(out, &summary->devices.items[i].totals, base_ns);
        buffer_put_char(out, '}');
    }
    buffer_put_char(out, ']');
    buffer_free(&label);
}

static void put_rankings(struct buffer *out, const struct summary *summary)
{
    static const char *const keys[GROUP_COUNT] = {"top_kernels", "top_copies", "top_calls", "top_regions"};
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        buffer_printf(out, ",\n\"%s\":[", keys[group]);
        for (size_t i = 0; i < summary->rankings[group].top.count; i++) {
            const struct name_total *total = &summary->rankings[group].top.items[i];
            buffer_put_string(out, i ? ",\n {\"name\":" : "\n {\"name\":");
            quote_json_string(out, total->name);
            json_put_integer(out, "count", (int64_t)total->count, true);
            json_put_integer(out, "total_ns", total->total_ns, true);
            json_put_integer(out, "min_ns", total->least_ns, true);
            json_put_integer(out, "max_ns", total->most_ns, true);
            if (group == GROUP_COPIES)
                json_put_integer(out, "bytes", total->bytes, !total->bytes_missing);
            buffer_put_char(out, '}');
        }
        buffer_put_char(out, ']');
    }
}

static void put_ranks(struct buffer *out, const struct rank_summary *summary)
{
    buffer_put_string(out, ",\n\"ranks\":[");
    for (size_t i = 0; i < summary->ranks.count; i++) {
        const struct rank_totals *rank = &summary->ranks.items[i];
        buffer_printf(out, "%s\n {\"rank\":%d", i ? "," : "", rank->rank);
        json_put_string(out, "host", slice_of(rank->host));
        json_put_integer(out, "span_ns", rank->last_ns - rank->first_ns, true);
        json_put_integer(out, "mpi_ns", rank->mpi_ns, true);
        json_put_integer(out, "work_ns", rank_work_ns(rank), true);
        json_put_integer(out, "mpi_calls", (int64_t)rank->mpi_calls, true);
        json_put_integer(out, "messages_sent", (int64_t)rank->messages_sent, true);
        json_put_integer(out, "bytes_sent", rank->bytes_sent, true);
        json_put_integer(out, "messages_received", (int64_t)rank->messages_received, true);
        json_put_integer(out, "bytes_received", rank->bytes_received, true);
        buffer_put_char(out, '}');
    }
    buffer_put_string(out, "],\n\"imbalance\":");
    if (summary->ranks.count) {
        buffer_printf(out, "{\"busiest_rank\":%d", summary->busiest_rank);
        json_put_integer(out, "max_work_ns", summary->most_work_ns, true);
        json_put_integer(out, "mean_work_ns", summary->mean_work_ns, true);
    }
    buffer_printf(out, "%s,\n\"messages\":[", summary->ranks.count ? "}" : "null");
    for (size_t i = 0; i < summary->traffic.count; i++) {
        const struct traffic *pair = &summary->traffic.items[i];
        buffer_printf(out, "%s\n {\"from\":%d,\"to\":%d", i ? "," : "", pair->from, pair->to);
        json_put_integer(out, "count", (int64_t)pair->messages, true);
        json_put_integer(out, "bytes", pair->bytes, true);
        buffer_put_char(out, '}');
    }
    buffer_put_char(out, ']');
}

static void put_clocks(struct buffer *out, const struct catalog *catalog)
{
    buffer_put_string(out, ",\n\"clocks\":[");
    for (size_t i = 0; i < catalog->clocks.count; i++) {
        buffer_put_string(out, i ? ",{\"name\":" : "{\"name\":");
        quote_json_string(out, catalog->clocks.items[i].name);
        json_put_integer(out, "error_ns", catalog->clocks.items[i].error_ns,
                         catalog->clocks.items[i].error_ns >= 0);
        json_put_string(out, "kind", slice_of(catalog->clocks.items[i].is_hosts ? "host" : "device"));
        json_put_integer(out, "shift_ns", catalog->clocks.items[i].shift_ns, catalog->clocks.items[i].is_hosts);
        buffer_put_char(out, '}');
    }
    buffer_put_char(out, ']');
}

static void put_sources(struct buffer *out, const struct catalog *catalog)
{
    buffer_put_string(out, ",\n\"sources\":[");
    for (size_t i = 0; i < catalog->sources.count; i++) {
        buffer_put_string(out, i ? ",\n {\"name\":" : "\n {\"name\":");
        quote_json_string(out, catalog->sources.items[i].name);
        json_put_string(out, "format", slice_of(catalog->sources.items[i].format));
        buffer_put_string(out, ",\"properties\":{");
        for (size_t k = 0, written = 0; k < catalog->properties.count; k++) {
            const struct property *property = &catalog->properties.items[k];
            if (property->source != i)
                continue;
            buffer_put_string(out, written++ ? "," : "");
            quote_json_string(out, property->key);
            buffer_put_char(out, ':');
            quote_json_value(out, slice_of(property->json));
        }
        buffer_put_string(out, "}}");
    }
    buffer_put_char(out, ']');
}

void summary_write_json(struct buffer *out, struct store *store, const struct summary *summary, bool absolute)
{
    int64_t base_ns = time_base(store, absolute);
    buffer_put_char(out, '{');
    json_put_origin(out, &store->catalog);
    json_put_integer(out, "events", (int64_t)summary->events, true);
    buffer_put_string(out, ",\n\"gpu\":{");
    put_totals(out, &summary->gpu, base_ns);
    buffer_put_char(out, '}');
    put_devices(out, &store->catalog, summary, base_ns);
    put_rankings(out, summary);
    put_ranks(out, &summary->parallel);
    ring_shares_put_json(out, store, &summary->rings);
    put_clocks(out, &store->catalog);
    put_sources(out, &store->catalog);
    json_put_notes(out, &store->catalog.notes);
    buffer_put_string(out, "}\n");
}
