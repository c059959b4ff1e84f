#include "export/summary_json.h"

#include "base/decimal.h"
#include "export/fields.h"
#include "export/jobs_json.h"
#include "export/standstill_json.h"
#include "model/note_table.h"

static void write_directions(struct json_writer *json, const struct gpu_totals *totals)
{
    json_new_line(json, 2);
    json_begin_array(json, "directions");
    for (size_t i = 0; i < DIRECTION_COUNT; i++) {
        const struct transfer_totals *direction = &totals->directions[i];
        if (direction->count == 0)
            continue;
        json_begin_object(json, NULL);
        json_write_string(json, "direction", direction_names[i]);
        json_write_count(json, "copies", direction->count);
        json_write_integer(json, "copy_ns", direction->ns);
        json_write_integer_if(json, "copy_bytes", direction->bytes, !direction->bytes_missing);
        json_write_integer_if(json, "bytes_per_second",
                              scale_by(direction->bytes, NS_PER_SECOND, MAX_OF(direction->sized_ns, 1)),
                              direction->sized_ns > 0);
        json_end(json);
    }
    json_end(json);
}

static void write_concurrency(struct json_writer *json, const struct gpu_totals *totals)
{
    json_write_integer_if(json, "peak_concurrency", totals->running.peak_concurrency, !totals->unplaced);
    if (totals->unplaced) {
        json_write_null(json, "concurrency_ns");
        return;
    }
    json_begin_array(json, "concurrency_ns");
    for (size_t i = 0; i < CONCURRENCY_LEVELS; i++)
        json_write_integer(json, NULL, totals->running.concurrency_ns[i]);
    json_end(json);
}

static void write_totals(struct json_writer *json, const struct gpu_totals *totals, int64_t base_ns)
{
    bool placed = !totals->unplaced;
    json_write_count(json, "kernels", totals->kernels);
    json_write_count(json, "copies", totals->copies);
    json_write_count(json, "memsets", totals->memsets);
    json_write_integer(json, "kernel_ns", totals->kernel_ns);
    json_write_integer(json, "copy_ns", totals->copy_ns);
    json_write_integer(json, "memset_ns", totals->memset_ns);
    json_write_integer_if(json, "copy_bytes", totals->copy_bytes, !totals->copy_bytes_missing);
    json_write_integer_if(json, "overlap_ns", totals->running.overlap_ns, placed);
    json_write_integer_if(json, "copying_ns", totals->running.copying_ns, placed);
    json_write_integer_if(json, "busy_ns", totals->busy_ns, placed);
    json_write_integer_if(json, "idle_ns", totals->idle_ns, placed);
    json_write_integer_if(json, "not_recorded_ns", totals->unrecorded_ns, placed);
    json_write_integer_if(json, "span_ns", totals->last_ns - totals->first_ns, placed);
    json_write_times(json, (struct time_range){totals->first_ns, totals->last_ns}, base_ns,
                     placed && gpu_operations(totals));
    write_concurrency(json, totals);
    json_write_count(json, "blit_copies", totals->blit_copies);
    json_write_count(json, "blit_fills", totals->blit_fills);
    json_write_integer(json, "blit_copy_ns", totals->blit_copy_ns);
    json_write_integer_if(json, "overlap_with_blits_ns", totals->running.overlap_with_blits_ns, placed);
    write_directions(json, totals);
}

static void write_devices(struct json_writer *json, const struct catalog *catalog,
                          const struct summary *summary, int64_t base_ns)
{
    struct buffer label = {0};
    json_begin_list(json, "devices");
    for (size_t i = 0; i < summary->devices.count; i++) {
        const struct device *device = &catalog->devices.items[summary->devices.items[i].device];
        label.size = 0;
        catalog_label_device(catalog, summary->devices.items[i].device, &label);
        json_begin_entry(json);
        json_write_text(json, "name", buffer_slice(&label));
        json_write_string(json, "model", device->model);
        json_write_integer_if(json, "rank", device->rank, device->rank != NO_RANK);
        json_new_line(json, 2);
        write_totals(json, &summary->devices.items[i].totals, base_ns);
        json_end(json);
    }
    json_end(json);
    buffer_free(&label);
}

const char *const ranking_keys[GROUP_COUNT] = {[GROUP_KERNELS] = "top_kernels",
                                               [GROUP_COPIES] = "top_copies",
                                               [GROUP_CALLS] = "top_calls",
                                               [GROUP_REGIONS] = "top_regions"};

static void write_rankings(struct json_writer *json, const struct summary *summary)
{
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        json_begin_list(json, ranking_keys[group]);
        for (size_t i = 0; i < summary->rankings[group].top.count; i++) {
            const struct name_total *total = &summary->rankings[group].top.items[i];
            json_begin_entry(json);
            json_write_string(json, "name", total->name);
            json_write_count(json, "count", total->count);
            json_write_integer(json, "total_ns", total->total_ns);
            json_write_integer(json, "min_ns", total->least_ns);
            json_write_integer(json, "max_ns", total->most_ns);
            if (group == GROUP_REGIONS)
                json_write_integer(json, "nested_ns", total->nested_ns);
            if (group == GROUP_COPIES)
                json_write_integer_if(json, "bytes", total->bytes, !total->bytes_missing);
            json_end(json);
        }
        json_end(json);
    }
}

static void write_ranks(struct json_writer *json, const struct rank_summary *summary)
{
    json_begin_list(json, "ranks");
    for (size_t i = 0; i < summary->ranks.count; i++) {
        const struct rank_totals *rank = &summary->ranks.items[i];
        json_begin_entry(json);
        json_write_integer(json, "rank", rank->rank);
        json_write_string(json, "host", rank->host);
        json_write_integer(json, "span_ns", rank->last_ns - rank->first_ns);
        json_write_integer(json, "mpi_ns", rank->mpi_ns);
        json_write_integer(json, "setup_ns", rank->setup_ns);
        json_write_integer(json, "not_recorded_ns", rank->unrecorded_ns);
        json_write_integer(json, "work_ns", rank_work_ns(rank));
        json_write_count(json, "mpi_calls", rank->mpi_calls);
        json_write_count(json, "messages_sent", rank->messages_sent);
        json_write_integer(json, "bytes_sent", rank->bytes_sent);
        json_write_count(json, "messages_received", rank->messages_received);
        json_write_integer(json, "bytes_received", rank->bytes_received);
        json_end(json);
    }
    json_end(json);
}

static void write_imbalance(struct json_writer *json, const struct rank_summary *summary)
{
    json_new_line(json, 0);
    if (summary->ranks.count == 0) {
        json_write_null(json, "imbalance");
        return;
    }
    json_begin_object(json, "imbalance");
    json_write_integer(json, "busiest_rank", summary->busiest_rank);
    json_write_integer(json, "max_work_ns", summary->most_work_ns);
    json_write_integer(json, "mean_work_ns", summary->mean_work_ns);
    json_end(json);
}

static void write_messages(struct json_writer *json, const struct rank_summary *summary)
{
    json_begin_list(json, "messages");
    for (size_t i = 0; i < summary->traffic.count; i++) {
        const struct traffic *pair = &summary->traffic.items[i];
        json_begin_entry(json);
        json_write_integer(json, "from", pair->from);
        json_write_integer(json, "to", pair->to);
        json_write_count(json, "count", pair->messages);
        json_write_integer(json, "bytes", pair->bytes);
        json_end(json);
    }
    json_end(json);
}

static void write_clocks(struct json_writer *json, const struct catalog *catalog)
{
    json_begin_list(json, "clocks");
    for (size_t i = 0; i < catalog->clocks.count; i++) {
        const struct clock_report *clock = &catalog->clocks.items[i];
        json_begin_object(json, NULL);
        json_write_string(json, "name", clock->name);
        json_write_integer_if(json, "error_ns", clock->error_ns, clock->error_ns >= 0);
        json_write_string(json, "kind", clock->is_hosts ? "host" : "device");
        json_write_integer_if(json, "shift_ns", clock->shift_ns, clock->is_hosts);
        json_end(json);
    }
    json_end(json);
}

static void write_sources(struct json_writer *json, const struct catalog *catalog)
{
    json_begin_list(json, "sources");
    for (size_t i = 0; i < catalog->sources.count; i++) {
        json_begin_entry(json);
        json_write_string(json, "name", catalog->sources.items[i].name);
        json_write_string(json, "format", catalog->sources.items[i].format);
        json_begin_object(json, "properties");
        for (size_t k = 0; k < catalog->properties.count; k++) {
            const struct property *property = &catalog->properties.items[k];
            if (property->source != i)
                continue;
            json_write_key(json, slice_of(property->key));
            json_write_foreign(json, NULL, slice_of(property->json));
        }
        json_end(json);
        json_end(json);
    }
    json_end(json);
}

void summary_write_members(struct json_writer *json, struct trace_reader *reader, const struct summary *summary,
                           bool absolute)
{
    int64_t base_ns = time_base(reader, absolute);
    json_write_origin(json, reader_catalog(reader));
    json_write_count(json, "events", summary->events);
    json_new_line(json, 0);
    json_begin_object(json, "gpu");
    write_totals(json, &summary->gpu, base_ns);
    json_end(json);
    write_devices(json, reader_catalog(reader), summary, base_ns);
    write_rankings(json, summary);
    write_ranks(json, &summary->parallel);
    write_imbalance(json, &summary->parallel);
    write_messages(json, &summary->parallel);
    ring_shares_write_json(json, reader, &summary->rings);
    write_clocks(json, reader_catalog(reader));
    write_sources(json, reader_catalog(reader));
    json_write_notes(json, reader_notes(reader));
}

void summary_write_json(struct buffer *out, struct trace_reader *reader, const struct summary *summary,
                        bool absolute)
{
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    summary_write_members(&json, reader, summary, absolute);
    struct standstill standstill = {.device = NO_INDEX};
    if (notes_tell_of_due_work(reader_notes(reader)))
        standstill = standstill_find(reader, summary->range);
    json_new_line(&json, 0);
    standstill_write_json(&json, reader, &standstill);
    json_end_document(&json);
}
