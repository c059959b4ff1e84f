#include "render/explain_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/totals/ring_shares.h"
#include "analysis/why/fixes.h"
#include "analysis/why/standstill.h"
#include "analysis/why/wording.h"
#include "base/decimal.h"
#include "base/units.h"
#include "query/job.h"
#include "render/steps_text.h"
#include "render/table.h"

#define FIXES_SHOWN 3
#define DEVICES_SHOWN 4
#define ROWS_SHOWN 3
#define CAUSES_SHOWN 8
/* Time with no cause or no saving is mentioned if it is this part of the whole. */
#define DOUBT_DIVISOR 20
/* Less start-up than this part of the critical path changes no share by a digit that is shown. */
#define EARLY_DIVISOR 2000
/* A replay that is further off than this gets a warning. */
#define REPLAY_ERROR_MAX 0.01
/* With less of the critical path in kernels, the causes of the rest come first. */
#define BUSY_SHARE_MIN (2.0 / 3)

struct page {
    struct buffer *out, text;
    const struct terminal *terminal;
    struct trace_reader *reader;
    const struct explain_report *report;
    const struct explanation *explanation;
};

static void put_paragraph(struct page *page, const char *lead)
{
    terminal_put_paragraph(page->terminal, page->out, lead, buffer_slice(&page->text));
    page->text.size = 0;
}

static void put_heading(struct page *page, const char *heading)
{
    buffer_put_char(page->out, '\n');
    terminal_put_heading(page->terminal, page->out, slice_of(heading));
}

static void put_device(struct page *page, const struct device_causes *device)
{
    struct buffer *text = &page->text;
    catalog_label_device(reader_catalog(page->reader), device->device, text);
    if (device->unplaced) {
        buffer_put_string(text, " has durations but no start times, so its gaps are not known.");
        put_paragraph(page, "");
        return;
    }
    if (device->pid != UNKNOWN && device->pid != ANY_OWNER) {
        buffer_put_string(text, ", for ");
        put_short_name(text, reader_string(page->reader, device->process_name));
        buffer_printf(text, " (pid %" PRId64 "),", device->pid);
    }
    int64_t missing_ns = device->window.cause_ns[CAUSE_NOT_RECORDED];
    int64_t covered_ns = range_length(device->window.time) - missing_ns;
    if (covered_ns > 0 || missing_ns == 0)
        buffer_printf(text, " was idle %s of %s",
                      percent_text(window_idle_ns(&device->window), covered_ns).text,
                      duration_text(covered_ns).text);
    if (missing_ns)
        buffer_printf(text, covered_ns > 0 ? ", and not recorded for %s more" : " was not recorded in these %s",
                      duration_text(missing_ns).text);
    buffer_put_char(text, '.');
    if (device->copying_ns)
        buffer_printf(text, " Kernels hid %s of %s of copying.",
                      percent_text(device->copying_ns - device_lost_ns(device, false), device->copying_ns).text,
                      duration_text(device->copying_ns).text);
    if (device->communicating_ns)
        buffer_printf(text, " Compute hid %s of %s of communication.",
                      percent_text(device->communicating_ns - (device->kernels_ns - device->computing_ns),
                                   device->communicating_ns)
                          .text,
                      duration_text(device->communicating_ns).text);
    put_paragraph(page, "");
}

static void put_choice(struct page *page)
{
    static const char *const reasons[] = {[CHOSEN_FOR_MOST_JOBS] = ", chosen as it has the most jobs",
                                          [CHOSEN_FOR_ANNOTATIONS] = ", chosen as it marked its own work",
                                          [CHOSEN_FOR_STEPS] = ", chosen as the steps are its own",
                                          [CHOSEN_BY_USER] = ""};
    struct buffer *text = &page->text;
    if (page->explanation->pid == ANY_OWNER) {
        buffer_put_string(text, "The trace does not say whose jobs these are, so all count as one program's.");
        put_paragraph(page, "");
        return;
    }
    struct ring_shares shares;
    ring_shares_compute(page->reader, ALL_TIME, &shares);
    const struct ring_share *other = NULL;
    for (size_t i = 0; i < shares.by_process.count; i++) {
        const struct ring_share *share = &shares.by_process.items[i];
        if (share->pid != UNKNOWN && share->pid != page->explanation->pid &&
            (!other || share->executing_ns > other->executing_ns))
            other = share;
    }
    if (other) {
        buffer_printf(text, "That is one process's view%s. --pid %" PRId64 " gives that of ",
                      reasons[page->explanation->chosen_for], other->pid);
        put_short_name(text, reader_string(page->reader, other->name));
        buffer_put_string(text, ", and gpuline jobs lists all.");
        put_paragraph(page, "");
    }
    ring_shares_free(&shares);
}

static void put_overview(struct page *page)
{
    const struct explanation *explanation = page->explanation;
    describe_bound(&page->text, explanation);
    if (page->text.size)
        put_paragraph(page, "");
    if (explanation->bound == BOUND_KERNELS && explanation->bound_share > BUSY_SHARE_MIN &&
        explanation->kernels.verdict != MIX_NO_VERDICT) {
        describe_kernels(&page->text, &explanation->kernels);
        put_paragraph(page, "");
    }
    for (size_t i = 0; i < MIN_OF(explanation->devices.count, DEVICES_SHOWN); i++)
        put_device(page, &explanation->devices.items[i]);
    if (explanation->devices.count > DEVICES_SHOWN)
        buffer_printf(page->out, "--json has the other %zu devices.\n",
                      explanation->devices.count - DEVICES_SHOWN);
    if (explanation->devices.count == 0)
        buffer_put_string(page->out, query_has_tracks(page->reader, TRACK_QUEUE) ||
                                             query_has_tracks(page->reader, TRACK_RING)
                                         ? "The GPU jobs here lack their times; gpuline jobs lists them.\n"
                                         : "No GPU work was recognised.\n");
    else if (explanation->pid != UNKNOWN)
        put_choice(page);
    steps_write_overview(page->out, page->terminal, page->reader, &explanation->steps);
}

/* With one device, the first lines have named it. */
static bool has_several_places(const struct page *page)
{
    return page->explanation->devices.count > 1 || query_job_ranks(reader_catalog(page->reader)).present > 1;
}

static void put_fix(struct page *page, size_t number, const struct fix *fix)
{
    const struct finding *finding = fix->finding;
    char lead[] = {(char)('0' + number), '.', ' ', '\0'};
    buffer_put_string(&page->text, cause_names[finding->cause]);
    if (finding->cause != CAUSE_LATE_RANK && finding->cause != CAUSE_DEADLOCK && has_several_places(page) &&
        (finding->rank != NO_RANK || finding->device != NO_INDEX)) {
        buffer_put_string(&page->text, " on ");
        put_finding_owner(&page->text, page->reader, finding);
    }
    buffer_put_string(&page->text, fix->saving.is_known ? ", " : "");
    describe_saving(&page->text, page->explanation, fix);
    buffer_put_string(&page->text, ": ");
    describe_fix(&page->text, page->reader, page->explanation, fix);
    put_paragraph(page, lead);
    advise(&page->text, page->reader, page->explanation, finding);
    put_paragraph(page, "   ");
    put_view_command(&page->text, page->report->files, finding->evidence[0].site.longest.time);
    buffer_put_string(page->out, "   ");
    terminal_style(page->terminal, page->out, STYLE_DIM);
    terminal_put_text(page->terminal, page->out, buffer_slice(&page->text), SIZE_MAX);
    terminal_style(page->terminal, page->out, STYLE_PLAIN);
    buffer_put_char(page->out, '\n');
    page->text.size = 0;
}

static void put_unproven_throttling(struct page *page)
{
    const struct throttling *throttling = &page->explanation->throttling;
    if (throttling->unproven_share == 0)
        return;
    catalog_label_device(reader_catalog(page->reader), throttling->unproven_device, &page->text);
    buffer_printf(
        &page->text,
        " reported throttling for %.0f%% of its kernels' sampled time, but the trace does not show that this "
        "slowed them. To tell, a kernel must run both throttled and not.",
        100 * throttling->unproven_share);
    put_paragraph(page, "?  ");
}

static void put_doubts(struct page *page)
{
    const struct explanation *explanation = page->explanation;
    const struct replay_report *replay = &explanation->replay;
    for (size_t i = 0; i < explanation->findings.count; i++) {
        const struct finding *finding = &explanation->findings.items[i];
        bool is_of_tasks = finding->evidence->site.key.detail == DETAIL_TASKS;
        if (is_of_tasks
                ? finding->ns <= range_length(explanation->window) / DOUBT_DIVISOR
                : finding->cause != CAUSE_UNKNOWN_IDLE || finding->ns <= explanation->device_ns / DOUBT_DIVISOR)
            continue;
        buffer_printf(&page->text, is_of_tasks ? "%s has no known saving: " : "%s is unknown: ",
                      duration_text(finding->ns).text);
        describe_finding(&page->text, page->reader, finding);
        buffer_put_char(&page->text, ' ');
        advise(&page->text, page->reader, explanation, finding);
        put_paragraph(page, "?  ");
    }
    put_unproven_throttling(page);
    if (replay->error > REPLAY_ERROR_MAX) {
        buffer_printf(
            &page->text,
            "With nothing changed, the replay takes %s instead of %s. The program waited for something "
            "that the trace does not show, so the savings are less sure.",
            duration_text(replay->replayed_ns).text, duration_text(replay->real_ns).text);
        put_paragraph(page, "?  ");
    }
    if (replay->is_sampled) {
        buffer_printf(&page->text,
                      "Savings, and causes among ranks and threads, are from a sample of %s of the run.",
                      percent_text(replay->real_ns, range_length(explanation->window)).text);
        put_paragraph(page, "?  ");
    }
}

/* Work that sets the pace is no loss, but it can still be made less, or spread. */
static void put_other_hints(struct page *page)
{
    const struct explanation *explanation = page->explanation;
    const struct device_causes *busiest = NULL, *idlest = NULL;
    for (size_t i = 0; i < explanation->devices.count; i++) {
        const struct device_causes *each = &explanation->devices.items[i];
        busiest = !busiest || each->window.computing_ns > busiest->window.computing_ns ? each : busiest;
        idlest = !idlest || each->window.computing_ns < idlest->window.computing_ns ? each : idlest;
    }
    if (explanation->bound == BOUND_KERNELS && busiest &&
        idlest->window.computing_ns < busiest->window.computing_ns / 2) {
        buffer_put_string(&page->text, " But ");
        catalog_label_device(reader_catalog(page->reader), busiest->device, &page->text);
        buffer_printf(&page->text, " computed for %s, and ", duration_text(busiest->window.computing_ns).text);
        catalog_label_device(reader_catalog(page->reader), idlest->device, &page->text);
        buffer_printf(&page->text, " for only %s: share the work more evenly.",
                      duration_text(idlest->window.computing_ns).text);
    } else if (explanation->bound != BOUND_DISPLAY && !page->report->path) {
        buffer_put_string(&page->text, " --critical-path lists the work that sets its length.");
    }
}

static void put_fixes(struct page *page)
{
    fix_list fixes = fixes_choose(page->explanation);
    put_heading(page, "Most worth fixing");
    for (size_t i = 0; i < MIN_OF(fixes.count, FIXES_SHOWN); i++)
        put_fix(page, i + 1, &fixes.items[i]);
    if (fixes.count == 0) {
        buffer_put_string(&page->text, page->explanation->bound == BOUND_DISPLAY
                                           ? "Nothing: faster frames would not be shown sooner."
                                           : "No cause that this trace shows would save much after start-up.");
        put_other_hints(page);
        put_paragraph(page, "");
    }
    put_doubts(page);
    free(fixes.items);
}

/* The one that has nearly all of it, or else the one that has the most in its first place. */
static void put_where(struct page *page, const struct finding *finding)
{
    const struct site_key *key = &finding->evidence->site.key;
    put_finding_owner(&page->text, page->reader, finding);
    if (page->text.size)
        return;
    struct finding first = {.device = site_device(key), .rank = site_rank(reader_catalog(page->reader), key)};
    buffer_put_string(&page->text,
                      first.device != NO_INDEX || first.rank != NO_RANK ? "several, most on " : "");
    put_finding_owner(&page->text, page->reader, &first);
}

static void put_causes(struct page *page)
{
    const struct explanation *explanation = page->explanation;
    struct text_table table = {.terminal = page->terminal};
    bool has_places = has_several_places(page);
    table_set_columns(&table, has_places ? "time|in start-up|saving|count|<cause|<of|<where"
                                         : "time|in start-up|saving|count|<cause|<of");
    for (size_t i = 0; i < MIN_OF(explanation->findings.count, CAUSES_SHOWN); i++) {
        const struct finding *finding = &explanation->findings.items[i];
        table_put(&table, slice_of(duration_text(finding->ns).text));
        table_printf(&table, "%s", finding->startup_ns ? duration_text(finding->startup_ns).text : "");
        table_printf(&table, "%s", finding->saving.is_known ? duration_text(finding->saving.ns).text : "");
        table_put(&table, slice_of(count_text(finding->count).text));
        table_put(&table, slice_of(cause_names[finding->cause]));
        table_put(&table, slice_of(finding->cause == CAUSE_NOT_RECORDED ? "" : cause_subject(finding->cause)));
        if (!has_places)
            continue;
        put_where(page, finding);
        table_put(&table, buffer_slice(&page->text));
        page->text.size = 0;
    }
    put_heading(page,
                explanation->findings.count > CAUSES_SHOWN ? "Largest causes (--json has all)" : "All causes");
    table_finish(&table, page->out);
}

static void put_exchanges(struct page *page)
{
    struct text_table table = {.terminal = page->terminal};
    table_set_columns(&table, "waiting|transfer|unmatched|count|<communication");
    for (size_t i = 0; i < MIN_OF(page->explanation->exchanges.count, ROWS_SHOWN); i++) {
        const struct exchange_total *total = &page->explanation->exchanges.items[i];
        bool has_matched = total->unmatched < total->count;
        table_printf(&table, "%s", has_matched ? duration_text(total->wait_ns).text : "");
        table_printf(&table, "%s", has_matched ? duration_text(total->transfer_ns).text : "");
        table_printf(&table, "%s", total->unmatched ? duration_text(total->unmatched_ns).text : "");
        table_put(&table, slice_of(count_text(total->count).text));
        table_put(&table, reader_string(page->reader, total->name));
    }
    buffer_put_char(page->out, '\n');
    table_finish(&table, page->out);
}

/* The pace is a share of a path too, so say why the two differ. */
static void put_path_base(struct page *page, const struct critical_path *path)
{
    const struct explanation *explanation = page->explanation;
    int64_t steady_ns = MAX_OF(explanation->window.from_ns, explanation->steady_from_ns);
    struct time_range early = {path->time.from_ns, steady_ns};
    if (explanation->bound == BOUND_UNKNOWN || explanation->bound == BOUND_DISPLAY ||
        steady_ns >= path->time.to_ns || range_length(early) <= range_length(path->time) / EARLY_DIVISOR)
        return;
    buffer_printf(&page->text, "This has %s of start-up or earlier work, which the pace above leaves out.",
                  duration_text(range_length(early)).text);
    put_paragraph(page, "");
}

static void put_path(struct page *page, const struct critical_path *path)
{
    int64_t ns = range_length(path->time);
    buffer_printf(&page->text, "Critical path: %s; %s on the GPU, %s on the host, %s between",
                  duration_text(ns).text, percent_text(path->device_ns, ns).text,
                  percent_text(path->host_ns, ns).text, percent_text(path->latency_ns, ns).text);
    put_heading(page, ns ? buffer_string(&page->text) : "There is no critical path");
    page->text.size = 0;
    put_path_base(page, path);
    struct text_table table = {.terminal = page->terminal};
    table_set_columns(&table, ns ? "time|share|<kind|<name" : "");
    for (size_t i = 0; i < MIN_OF(path->totals.count, page->report->top_count); i++) {
        const struct path_total *total = &path->totals.items[i];
        table_put(&table, slice_of(duration_text(total->ns).text));
        table_put(&table, slice_of(percent_text(total->ns, ns).text));
        table_put(&table, slice_of(path_kind_name(total->kind)));
        put_short_name(&page->text, path_total_name(page->reader, total));
        table_put(&table, buffer_slice(&page->text));
        page->text.size = 0;
    }
    table_finish(&table, page->out);
}

static void put_what_if(struct page *page, const struct what_if *what_if)
{
    int64_t saved_ns = what_if->length_ns - what_if->new_length_ns;
    buffer_put_char(page->out, '\n');
    buffer_put_string(&page->text, "With ");
    uint64_t matches = what_if_describe(&page->text, what_if);
    buffer_printf(&page->text, " (%s span%s), the run would take %s instead of %s: %s %s.",
                  count_text(matches).text, plural(matches), duration_text(what_if->new_length_ns).text,
                  duration_text(what_if->length_ns).text, duration_text(llabs(saved_ns)).text,
                  saved_ns < 0 ? "more" : "less");
    put_paragraph(page, "");
}

static void put_standstill(struct page *page)
{
    struct standstill standstill = standstill_find(page->reader, page->report->range);
    bool has_deadlock = page->explanation->deadlock.circle.count;
    for (enum standstill_part part = 0; part < STANDSTILL_PART_COUNT; part++)
        if (!(part == STANDSTILL_RANKS && has_deadlock) &&
            standstill_describe(&page->text, page->reader, &standstill, part))
            put_paragraph(page, "");
}

void explain_write_text(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                        const struct explain_report *report)
{
    struct page page = {.out = out,
                        .terminal = terminal,
                        .reader = reader,
                        .report = report,
                        .explanation = &report->explanation};
    put_overview(&page);
    put_standstill(&page);
    if (page.explanation->findings.count) {
        put_fixes(&page);
        put_causes(&page);
    } else {
        put_unproven_throttling(&page);
    }
    if (page.explanation->cause_ns[CAUSE_LATE_RANK])
        put_exchanges(&page);
    steps_write_slow(out, terminal, &page.explanation->steps, &page.explanation->slow_steps);
    if (report->path)
        put_path(&page, report->path);
    if (report->what_if)
        put_what_if(&page, report->what_if);
    buffer_free(&page.text);
}
