#include "export/explain_json.h"

#include "analysis/why/wording.h"
#include "base/decimal.h"
#include "codec/quote.h"
#include "export/fields.h"
#include "query/links.h"

#define REGIONS_MAX 32

struct exporter {
    struct buffer *out, text;
    struct store *store;
    const struct explain_report *report;
    int64_t base_ns;
};

static void put_text(struct exporter *exporter, const char *key)
{
    json_put_string(exporter->out, key, buffer_slice(&exporter->text));
    exporter->text.size = 0;
}

static void put_name(struct exporter *exporter, const char *key, uint32_t name)
{
    json_put_optional_string(exporter->out, key, store_string(exporter->store, name), name);
}

static void put_times(struct buffer *out, struct time_range time, int64_t base_ns, bool known)
{
    json_put_integer(out, "start_ns", saturating_add(time.from_ns, base_ns), known);
    json_put_integer(out, "end_ns", saturating_add(time.to_ns, base_ns), known);
}

/* Those around a span of a thread, or around the call that launched an operation; the outermost first. */
static void put_regions(struct exporter *exporter, struct span_ref ref)
{
    struct store *store = exporter->store;
    struct found_span inner = {.ref = ref};
    bool found = store_span(store, ref, &inner.span) &&
                 (store->catalog.tracks.items[inner.span.track].type == TRACK_THREAD ||
                  query_launcher(store, ref, &inner));
    size_t count = 0, listed = 0;
    const struct lane *lanes = found ? store_track_lanes(store, inner.span.track, &count) : NULL;
    count = lanes ? MIN_OF(count, (size_t)lane_depth(inner.ref.lane) + 1) : 0;
    buffer_put_string(exporter->out, ",\"regions\":[");
    for (size_t i = count > REGIONS_MAX ? count - REGIONS_MAX : 0; i < count; i++) {
        struct span span;
        if (store_span(store,
                       (struct span_ref){lanes[i].key, store_lane_seek(store, &lanes[i], inner.span.start_ns)},
                       &span) &&
            span.start_ns <= inner.span.start_ns && !span_is_call(&span)) {
            buffer_put_string(exporter->out, listed++ ? "," : "");
            quote_json(exporter->out, store_string(store, span.name));
        }
    }
    buffer_put_char(exporter->out, ']');
}

static void put_evidence(struct exporter *exporter, const struct evidence *evidence)
{
    struct buffer *out = exporter->out;
    const struct site *site = &evidence->site;
    buffer_put_string(out, "\n  {\"span\":");
    put_span_id(out, site->longest.span);
    json_put_integer(out, "ns", site->ns, true);
    json_put_integer(out, "count", (int64_t)site->count, true);
    put_times(out, site->longest.time, exporter->base_ns, true);
    describe_site(&exporter->text, exporter->store, &site->key, evidence->doing);
    put_text(exporter, "message");
    if (site->key.device != NO_INDEX)
        catalog_label_device(&exporter->store->catalog, site->key.device, &exporter->text);
    json_put_optional_string(out, "device", buffer_slice(&exporter->text), exporter->text.size);
    exporter->text.size = 0;
    put_name(exporter, "call", site->key.call);
    put_name(exporter, "region", site->key.region);
    put_name(exporter, "culprit", site->key.culprit);
    put_name(exporter, "doing", evidence->doing);
    put_regions(exporter, site->longest.span);
    put_view_command(&exporter->text, exporter->report->files, site->longest.time);
    put_text(exporter, "command");
    buffer_put_char(out, '}');
}

static void put_finding(struct exporter *exporter, const struct finding *finding)
{
    struct buffer *out = exporter->out;
    const struct explanation *explanation = &exporter->report->explanation;
    int64_t steps = (int64_t)steps_steady_count(&explanation->steps);
    bool is_known = !cause_is_unknown(finding->cause);
    buffer_printf(out, "\n {\"cause\":\"%s\",\"of\":\"%s\"", cause_names[finding->cause],
                  cause_subject(finding->cause));
    if (finding->cause == CAUSE_LATE_RANK)
        json_put_integer(out, "rank", finding->late, finding->late >= 0);
    json_put_integer(out, "ns", finding->ns, true);
    json_put_integer(out, "startup_ns", finding->startup_ns, true);
    json_put_integer(out, "count", (int64_t)finding->count, true);
    json_put_integer(out, "saving_ns", finding->saving_ns, is_known);
    json_put_integer(out, "saving_per_step_ns", finding_steady_saving_ns(finding) / MAX_OF(steps, 1),
                     is_known && steps);
    describe_finding(&exporter->text, exporter->store, finding);
    put_text(exporter, "message");
    advise(&exporter->text, finding, explanation->api);
    put_text(exporter, "advice");
    buffer_put_string(out, ",\"evidence\":[");
    for (size_t i = 0; i < finding->evidence_count; i++) {
        buffer_put_string(out, i ? "," : "");
        put_evidence(exporter, &finding->evidence[i]);
    }
    buffer_put_string(out, "]}");
}

static void put_causes(struct buffer *out, const char *key, const struct device_causes *device, bool of_idling)
{
    json_put_key(out, key);
    const char *before = "{";
    for (unsigned cause = 0; cause < CAUSE_LATE_RANK; cause++)
        if (cause_is_of_idling(cause) == of_idling) {
            buffer_printf(out, "%s\"%s\":", before, cause_names[cause]);
            integer_write(out, device->cause_ns[cause]);
            before = ",";
        }
    buffer_put_char(out, '}');
}

static void put_device(struct exporter *exporter, const struct device_causes *causes)
{
    struct buffer *out = exporter->out;
    const struct device *device = &exporter->store->catalog.devices.items[causes->device];
    int64_t exposed_ns = causes->kernels_ns - causes->computing_ns;
    bool known = !causes->unplaced;
    buffer_put_string(out, "\n {\"name\":");
    quote_json_string(out, device->name);
    json_put_integer(out, "rank", device->rank, device->rank != NO_RANK);
    json_put_integer(out, "pid", causes->pid, causes->pid != UNKNOWN);
    json_put_integer(out, "span_ns", range_length(causes->time), known);
    json_put_integer(out, "idle_ns", range_length(causes->time) - causes->busy_ns, known);
    json_put_integer(out, "copying_ns", causes->copying_ns, known);
    json_put_integer(out, "exposed_copy_ns", device_lost_ns(causes, false), known);
    json_put_integer(out, "compute_ns", causes->computing_ns, known);
    json_put_integer(out, "exposed_communication_ns", exposed_ns, known);
    json_put_integer(out, "hidden_communication_ns", causes->communicating_ns - exposed_ns, known);
    put_causes(out, "idle_causes", causes, true);
    put_causes(out, "copy_causes", causes, false);
    buffer_put_char(out, '}');
}

static void put_steps(struct exporter *exporter)
{
    struct buffer *out = exporter->out;
    const struct explanation *explanation = &exporter->report->explanation;
    const struct steps *steps = &explanation->steps;
    if (steps->all.count == 0) {
        buffer_put_string(out, ",\n\"steps\":null");
        return;
    }
    buffer_printf(out, ",\n\"steps\":{\"source\":\"%s\"", steps->by_kernels ? "kernels" : "annotations");
    put_name(exporter, "name", steps->name);
    json_put_integer(out, "count", (int64_t)steps->all.count, true);
    json_put_integer(out, "warm_up", (int64_t)steps->first_steady, true);
    json_put_integer(out, "median_ns", steps->median_ns, true);
    json_put_integer(out, "slow_count", (int64_t)explanation->slow_step_count, true);
    buffer_put_string(out, ",\"slow\":[");
    for (size_t i = 0; i < explanation->slow_steps.count; i++) {
        const struct slow_step *slow = &explanation->slow_steps.items[i];
        buffer_printf(out, "%s{\"index\":%zu", i ? "," : "", slow->index);
        put_times(out, steps->all.items[slow->index], exporter->base_ns, true);
        json_put_optional_string(out, "difference", slice_of(slow->difference ? slow->difference : ""),
                                 slow->difference);
        json_put_integer(out, "difference_ns", slow->difference_ns, slow->difference);
        buffer_put_char(out, '}');
    }
    buffer_put_string(out, "]}");
}

static void put_exchanges(struct exporter *exporter)
{
    const struct explanation *explanation = &exporter->report->explanation;
    buffer_put_string(exporter->out, ",\n\"communication\":[");
    for (size_t i = 0; i < explanation->exchanges.count; i++) {
        const struct exchange_total *total = &explanation->exchanges.items[i];
        buffer_put_string(exporter->out, i ? ",\n {\"name\":" : "\n {\"name\":");
        quote_json(exporter->out, store_string(exporter->store, total->name));
        json_put_integer(exporter->out, "count", (int64_t)total->count, true);
        json_put_integer(exporter->out, "wait_ns", total->wait_ns, true);
        json_put_integer(exporter->out, "transfer_ns", total->transfer_ns, true);
        buffer_put_char(exporter->out, '}');
    }
    buffer_put_char(exporter->out, ']');
}

void critical_path_put_json(struct buffer *out, struct store *store, const struct critical_path *path,
                            size_t top_count, int64_t base_ns)
{
    buffer_put_string(out, ",\n\"critical_path\":{\"names\":[");
    for (size_t i = 0; i < MIN_OF(path->totals.count, top_count); i++) {
        buffer_printf(out, "%s\n {\"kind\":\"%s\"", i ? "," : "", path_kind_name(path->totals.items[i].kind));
        json_put_string(out, "name", path_total_name(store, &path->totals.items[i]));
        json_put_integer(out, "ns", path->totals.items[i].ns, true);
        buffer_put_char(out, '}');
    }
    buffer_put_char(out, ']');
    put_times(out, path->time, base_ns, path->totals.count);
    json_put_integer(out, "device_ns", path->device_ns, true);
    json_put_integer(out, "host_ns", path->host_ns, true);
    json_put_integer(out, "latency_ns", path->latency_ns, true);
    buffer_put_char(out, '}');
}

void explain_write_json(struct buffer *out, struct store *store, const struct explain_report *report)
{
    const struct explanation *explanation = &report->explanation;
    struct exporter exporter = {out, {0}, store, report, time_base(store, report->absolute)};
    buffer_put_char(out, '{');
    json_put_origin(out, &store->catalog);
    json_put_integer(out, "steady_from_ns", saturating_add(explanation->steady_from_ns, exporter.base_ns),
                     catalog_has_times(&store->catalog));
    buffer_put_string(out, ",\"findings\":[");
    for (size_t i = 0; i < explanation->findings.count; i++) {
        buffer_put_string(out, i ? "," : "");
        put_finding(&exporter, &explanation->findings.items[i]);
    }
    buffer_put_string(out, "],\n\"devices\":[");
    for (size_t i = 0; i < explanation->devices.count; i++) {
        buffer_put_string(out, i ? "," : "");
        put_device(&exporter, &explanation->devices.items[i]);
    }
    buffer_put_char(out, ']');
    put_steps(&exporter);
    put_exchanges(&exporter);
    if (report->path)
        critical_path_put_json(out, store, report->path, report->top_count, exporter.base_ns);
    if (report->what_if) {
        buffer_put_string(out, ",\n\"what_if\":{\"question\":");
        quote_json_string(out, report->what_if->question);
        json_put_integer(out, "matches", (int64_t)report->what_if->matches, true);
        json_put_integer(out, "length_ns", report->what_if->length_ns, true);
        json_put_integer(out, "new_length_ns", report->what_if->new_length_ns, true);
        buffer_put_char(out, '}');
    }
    json_put_notes(out, &store->catalog.notes);
    buffer_put_string(out, "}\n");
    buffer_free(&exporter.text);
}
