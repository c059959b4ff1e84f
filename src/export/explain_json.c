#include "export/explain_json.h"

#include <stdlib.h>

#include "analysis/why/fixes.h"
#include "analysis/why/wording.h"
#include "base/decimal.h"
#include "export/code_json.h"
#include "export/fields.h"
#include "export/standstill_json.h"
#include "export/steps_json.h"
#include "query/links.h"

#define REGIONS_MAX 32

struct exporter {
    struct json_writer json;
    struct buffer text;
    struct trace_reader *reader;
    const struct explain_report *report;
    int64_t base_ns;
};

/* Writes what has been put in `text`, and empties it. */
static void write_text(struct exporter *exporter, const char *key)
{
    json_write_text(&exporter->json, key, buffer_slice(&exporter->text));
    exporter->text.size = 0;
}

/* Those around a span of a thread, or around the call that launched an operation; the outermost first. */
static void write_regions(struct exporter *exporter, struct span_ref ref)
{
    struct trace_reader *reader = exporter->reader;
    struct found_span at = {.ref = ref};
    bool found = reader_span(reader, ref, &at.span) &&
                 (reader_catalog(reader)->tracks.items[at.span.track].type == TRACK_THREAD ||
                  query_launcher(reader, ref, &at));
    uint32_t names[REGIONS_MAX];
    size_t count = 0;
    uint32_t innermost_depth = lane_depth(at.ref.lane);
    for (; found && innermost_depth - lane_depth(at.ref.lane) < REGIONS_MAX;
         found = query_parent(reader, &at, &at))
        if (!span_is_call(&at.span))
            names[count++] = at.span.name;
    json_begin_array(&exporter->json, "regions");
    while (count)
        json_write_text(&exporter->json, NULL, reader_string(reader, names[--count]));
    json_end(&exporter->json);
}

static void write_owner(struct exporter *exporter, uint32_t device, int32_t rank)
{
    if (device != NO_INDEX)
        catalog_label_device(reader_catalog(exporter->reader), device, &exporter->text);
    json_write_text_if(&exporter->json, "device", buffer_slice(&exporter->text), exporter->text.size);
    exporter->text.size = 0;
    json_write_integer_if(&exporter->json, "rank", rank, rank != NO_RANK);
}

static void write_saving(struct exporter *exporter, struct saving saving)
{
    json_write_integer_if(&exporter->json, "saving_ns", saving.ns, saving.is_known);
    json_write_integer_if(&exporter->json, "saving_per_step_ns", saving.per_step_ns,
                          saving.is_known && steps_steady_count(&exporter->report->explanation.steps));
}

static void write_evidence(struct exporter *exporter, const struct evidence *evidence)
{
    struct json_writer *json = &exporter->json;
    struct trace_reader *reader = exporter->reader;
    const struct site *site = &evidence->site;
    json_new_line(json, 2);
    json_begin_object(json, NULL);
    json_write_span_id(json, "span", site->longest.span);
    json_write_integer(json, "ns", site->ns);
    json_write_count(json, "count", site->count);
    json_write_times(json, site->longest.time, exporter->base_ns, true);
    describe_evidence(&exporter->text, reader, evidence);
    write_text(exporter, "message");
    write_owner(exporter, site_device(&site->key), site_rank(reader_catalog(reader), &site->key));
    json_write_name(json, "call", reader, site->key.call);
    json_write_name(json, "region", reader, site->key.region);
    json_write_name(json, "culprit", reader, site->key.culprit);
    json_write_name(json, "doing", reader, evidence->lateness.doing);
    if (cause_is_lateness(site->key.cause))
        json_write_string(json, "because",
                          !evidence->lateness.is_known       ? NULL
                          : evidence->lateness.has_more_work ? "gpu-work"
                                                             : cause_names[evidence->lateness.cause]);
    json_write_code(json, &evidence->code);
    write_regions(exporter, site->longest.span);
    put_view_command(&exporter->text, exporter->report->files, site->longest.time);
    write_text(exporter, "command");
    json_end(json);
}

static void write_finding(struct exporter *exporter, const struct finding *finding)
{
    struct json_writer *json = &exporter->json;
    const struct explanation *explanation = &exporter->report->explanation;
    json_begin_entry(json);
    json_write_string(json, "cause", cause_names[finding->cause]);
    json_write_string(json, "of", cause_subject(finding->cause));
    write_owner(exporter, finding->device, finding->rank);
    json_write_integer(json, "ns", finding->ns);
    json_write_integer(json, "startup_ns", finding->startup_ns);
    json_write_count(json, "count", finding->count);
    write_saving(exporter, finding->saving);
    json_write_integer_if(json, "first_place_saving_ns", finding->leading_saving.ns,
                          finding->leading_saving.is_known);
    describe_finding(&exporter->text, exporter->reader, finding);
    write_text(exporter, "message");
    advise(&exporter->text, exporter->reader, explanation, finding);
    write_text(exporter, "advice");
    json_begin_array(json, "evidence");
    for (size_t i = 0; i < finding->evidence_count; i++)
        write_evidence(exporter, &finding->evidence[i]);
    json_end(json);
    json_end(json);
}

static void write_fixes(struct exporter *exporter)
{
    struct json_writer *json = &exporter->json;
    const struct explanation *explanation = &exporter->report->explanation;
    fix_list fixes = fixes_choose(explanation);
    json_begin_list(json, "fixes");
    for (size_t i = 0; i < fixes.count; i++) {
        json_begin_entry(json);
        json_write_count(json, "finding", (uint64_t)(fixes.items[i].finding - explanation->findings.items));
        write_saving(exporter, fixes.items[i].saving);
        json_write_integer_if(json, "saving_if_shared_ns",
                              fix_shared_ns(&fixes.items[i], fixes.items[i].saving.ns), fixes.items[i].sharers);
        json_write_boolean(json, "all_ranks", fixes.items[i].is_of_all_ranks);
        describe_saving(&exporter->text, explanation, &fixes.items[i]);
        write_text(exporter, "message");
        json_end(json);
    }
    json_end(json);
    free(fixes.items);
}

static void write_causes(struct json_writer *json, const char *key, const int64_t *cause_ns,
                         bool (*is_wanted)(unsigned))
{
    json_begin_object(json, key);
    for (unsigned cause = 0; cause < CAUSE_COUNT; cause++)
        if (is_wanted(cause))
            json_write_integer(json, cause_names[cause], cause_ns[cause]);
    json_end(json);
}

static bool is_known_idling(unsigned cause)
{
    return cause_is_of_idling(cause) && cause != CAUSE_NOT_RECORDED;
}

static void write_window(struct exporter *exporter, const struct device_causes *causes)
{
    struct json_writer *json = &exporter->json;
    const struct window_causes *window = &causes->window;
    if (causes->unplaced) {
        json_write_null(json, "window");
        return;
    }
    json_begin_object(json, "window");
    json_write_integer(json, "from_ns", saturating_add(window->time.from_ns, exporter->base_ns));
    json_write_integer(json, "to_ns", saturating_add(window->time.to_ns, exporter->base_ns));
    json_write_integer(json, "idle_ns", window_idle_ns(window));
    json_write_integer(json, "not_recorded_ns", window->cause_ns[CAUSE_NOT_RECORDED]);
    write_causes(json, "idle_causes", window->cause_ns, is_known_idling);
    json_end(json);
}

static void write_path_shares(struct json_writer *json, const struct path_shares *path)
{
    double all_ns = 0;
    for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
        all_ns += path->ns[bound];
    if (all_ns <= 0) {
        json_write_null(json, "path_shares");
        return;
    }
    json_begin_object(json, "path_shares");
    for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
        if (bound != BOUND_DISPLAY)
            json_write_real(json, bound == BOUND_UNKNOWN ? "unknown" : bound_names[bound],
                            path->ns[bound] / all_ns);
    json_end(json);
}

static void write_replay(struct exporter *exporter)
{
    struct json_writer *json = &exporter->json;
    const struct explanation *explanation = &exporter->report->explanation;
    const struct replay_report *replay = &explanation->replay;
    json_new_line(json, 0);
    if (explanation->bound == BOUND_UNKNOWN) {
        json_write_null(json, "bound");
    } else {
        json_begin_object(json, "bound");
        json_write_string(json, "by", bound_names[explanation->bound]);
        json_write_real(json, "share", explanation->bound_share);
        describe_bound(&exporter->text, explanation);
        write_text(exporter, "message");
        json_end(json);
    }
    write_path_shares(json, &explanation->path);
    json_new_line(json, 0);
    if (replay->real_ns == 0) {
        json_write_null(json, "replay_error");
        json_write_null(json, "replay");
        return;
    }
    json_write_real(json, "replay_error", replay->error);
    json_begin_object(json, "replay");
    json_write_integer(json, "length_ns", replay->real_ns);
    json_write_integer(json, "replayed_ns", replay->replayed_ns);
    json_write_boolean(json, "sampled", replay->is_sampled);
    json_write_count(json, "steps", replay->step_count);
    json_end(json);
}

static void write_device(struct exporter *exporter, const struct device_causes *causes)
{
    struct json_writer *json = &exporter->json;
    const struct device *device = &reader_catalog(exporter->reader)->devices.items[causes->device];
    int64_t exposed_ns = causes->kernels_ns - causes->computing_ns;
    bool known = !causes->unplaced;
    json_begin_entry(json);
    json_write_string(json, "name", device->name);
    json_write_integer_if(json, "rank", device->rank, device->rank != NO_RANK);
    json_write_integer_if(json, "pid", causes->pid, causes->pid != UNKNOWN && causes->pid != ANY_OWNER);
    json_write_integer_if(json, "span_ns", range_length(causes->time), known);
    json_write_integer_if(json, "idle_ns", device_idle_ns(causes), known);
    json_write_integer_if(json, "not_recorded_ns", causes->unrecorded_ns, known);
    json_write_integer_if(json, "copying_ns", causes->copying_ns, known);
    json_write_integer_if(json, "exposed_copy_ns", device_lost_ns(causes, false), known);
    json_write_integer_if(json, "compute_ns", causes->computing_ns, known);
    json_write_integer_if(json, "exposed_communication_ns", exposed_ns, known);
    json_write_integer_if(json, "hidden_communication_ns", causes->communicating_ns - exposed_ns, known);
    write_causes(json, "idle_causes", causes->cause_ns, cause_is_of_idling);
    write_causes(json, "copy_causes", causes->cause_ns, cause_is_of_copying);
    write_window(exporter, causes);
    json_end(json);
}

static void write_exchanges(struct exporter *exporter)
{
    struct json_writer *json = &exporter->json;
    const struct explanation *explanation = &exporter->report->explanation;
    json_begin_list(json, "communication");
    for (size_t i = 0; i < explanation->exchanges.count; i++) {
        const struct exchange_total *total = &explanation->exchanges.items[i];
        json_begin_entry(json);
        json_write_text(json, "name", reader_string(exporter->reader, total->name));
        json_write_count(json, "count", total->count);
        json_write_integer_if(json, "wait_ns", total->wait_ns, total->unmatched < total->count);
        json_write_integer_if(json, "transfer_ns", total->transfer_ns, total->unmatched < total->count);
        json_write_count(json, "unmatched", total->unmatched);
        json_write_integer(json, "unmatched_ns", total->unmatched_ns);
        json_end(json);
    }
    json_end(json);
}

void critical_path_write_json(struct json_writer *json, struct trace_reader *reader,
                              const struct critical_path *path, size_t top_count, int64_t base_ns)
{
    json_new_line(json, 0);
    json_begin_object(json, "critical_path");
    json_begin_array(json, "names");
    for (size_t i = 0; i < MIN_OF(path->totals.count, top_count); i++) {
        json_begin_entry(json);
        json_write_string(json, "kind", path_kind_name(path->totals.items[i].kind));
        json_write_text(json, "name", path_total_name(reader, &path->totals.items[i]));
        json_write_integer(json, "ns", path->totals.items[i].ns);
        json_end(json);
    }
    json_end(json);
    json_write_times(json, path->time, base_ns, path->totals.count);
    json_write_integer(json, "device_ns", path->device_ns);
    json_write_integer(json, "host_ns", path->host_ns);
    json_write_integer(json, "latency_ns", path->latency_ns);
    json_end(json);
}

void what_if_write_json(struct json_writer *json, const struct what_if *what_if)
{
    json_new_line(json, 0);
    json_begin_object(json, "what_if");
    struct buffer all = {0};
    uint64_t matches = what_if_describe(&all, what_if);
    json_write_text(json, "question", buffer_slice(&all));
    buffer_free(&all);
    json_write_count(json, "matches", matches);
    json_begin_array(json, "questions");
    for (size_t i = 0; i < what_if->questions.count; i++) {
        json_begin_object(json, NULL);
        json_write_string(json, "question", what_if->questions.items[i].text);
        json_write_count(json, "matches", what_if->questions.items[i].matches);
        json_end(json);
    }
    json_end(json);
    json_write_integer(json, "length_ns", what_if->length_ns);
    json_write_integer(json, "new_length_ns", what_if->new_length_ns);
    json_end(json);
}

static void write_kernels(struct exporter *exporter, const struct kernel_mix *mix)
{
    struct json_writer *json = &exporter->json;
    if (mix->ns == 0) {
        json_write_null(json, "kernels");
        return;
    }
    json_begin_object(json, "kernels");
    json_write_integer(json, "ns", work_rounded(mix->ns));
    json_begin_object(json, "category_ns");
    for (size_t category = 0; category < WORK_CATEGORY_COUNT; category++)
        if (category != WORK_COMMUNICATION)
            json_write_integer(json, work_category_names[category], work_rounded(mix->category_ns[category]));
    json_end(json);
    json_write_boolean(json, "sampled", mix->is_sampled);
    json_write_string(json, "verdict", mix_verdict_names[mix->verdict]);
    json_write_real(json, "matrix_share_of_peak", kernel_mix_share_of_peak(mix, &(bool){0}));
    exporter->text.size = 0;
    describe_kernels(&exporter->text, mix);
    json_write_text_if(json, "message", buffer_slice(&exporter->text), exporter->text.size);
    exporter->text.size = 0;
    json_end(json);
}

void explain_write_json(struct buffer *out, struct trace_reader *reader, const struct explain_report *report)
{
    const struct explanation *explanation = &report->explanation;
    struct exporter exporter = {.json = {.out = out},
                                .reader = reader,
                                .report = report,
                                .base_ns = time_base(reader, report->absolute)};
    struct json_writer *json = &exporter.json;
    json_begin_object(json, NULL);
    json_write_origin(json, reader_catalog(reader));
    json_write_integer_if(json, "steady_from_ns", saturating_add(explanation->steady_from_ns, exporter.base_ns),
                          catalog_has_times(reader_catalog(reader)));
    json_begin_object(json, "window");
    json_write_times(json, explanation->window, exporter.base_ns,
                     range_length(explanation->window) > 0 && catalog_has_times(reader_catalog(reader)));
    json_end(json);
    struct standstill standstill = standstill_find(reader, report->range);
    standstill_write_json(json, reader, &standstill);
    json_begin_array(json, "findings");
    for (size_t i = 0; i < explanation->findings.count; i++)
        write_finding(&exporter, &explanation->findings.items[i]);
    json_end(json);
    write_fixes(&exporter);
    write_replay(&exporter);
    write_kernels(&exporter, &explanation->kernels);
    json_begin_list(json, "devices");
    for (size_t i = 0; i < explanation->devices.count; i++)
        write_device(&exporter, &explanation->devices.items[i]);
    json_end(json);
    steps_write_json(json, reader, &explanation->steps, &explanation->slow_steps, exporter.base_ns);
    write_exchanges(&exporter);
    if (report->path)
        critical_path_write_json(json, reader, report->path, report->top_count, exporter.base_ns);
    if (report->what_if)
        what_if_write_json(json, report->what_if);
    json_write_notes(json, reader_notes(reader));
    json_end_document(json);
    buffer_free(&exporter.text);
}
