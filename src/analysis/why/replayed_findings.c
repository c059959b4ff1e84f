/* For each stretch that is replayed, the devices are passed over again to learn just when each cause took its
 * time. The stretch's graph adds the causes among ranks and threads, and is then played without each in turn.
 */
#include "analysis/why/replayed_findings.h"

#include <stdlib.h>

#include "analysis/why/exposed_communication.h"
#include "analysis/why/late_parties.h"
#include "analysis/why/lateness.h"
#include "analysis/why/loader_waits.h"
#include "analysis/why/site_code.h"
#include "query/abandon.h"

/* One gap or step that takes this part of the window is too large to leave to a sample. */
#define UNUSUAL_DIVISOR 200
#define LEADING_DIVISOR 20

struct collector {
    struct trace_reader *reader;
    struct site_code *code;
    piece_list pieces;
    const struct site_key *leading[CAUSE_COUNT]; /* for the causes whose first place gets a saving of its own */
    bool is_on_device[CAUSE_COUNT];              /* whether that first place copies within the device */
};

static void collect_piece(void *context, const struct blame *blame, struct time_range time)
{
    struct collector *collector = context;
    const struct site_key *key = &blame->key, *leading = collector->leading[key->cause];
    site_code_note(collector->code, blame, time);
    /* Copies within a device have a fix of their own, and the finding advises only one of the two. */
    if (cause_is_of_copying(key->cause) &&
        (key->detail == DETAIL_ON_DEVICE) != collector->is_on_device[key->cause])
        return;
    struct piece piece = {.remedy.cause = key->cause,
                          .track = blame->thread,
                          .is_in_call = (key->call && key->cause != CAUSE_HOST_SYNC) ||
                                        key->detail == DETAIL_OTHER_THREAD,
                          .time = time,
                          .whole = blame->whole,
                          .operation = cause_is_of_idling(key->cause) ? blame->held : blame->span};
    struct span call;
    piece.is_in_copy = key->cause == CAUSE_HOST_SYNC && reader_span(collector->reader, blame->span, &call) &&
                       (call.role == CALL_COPY || call.role == CALL_BLOCKING_COPY || call.kind == KIND_COPY);
    *ARRAY_PUSH(collector->pieces) = piece;
    piece.remedy.scope = REMEDY_LEADING_SITE;
    if (leading && sites_read_alike(leading, key))
        *ARRAY_PUSH(collector->pieces) = piece;
}

static void note_code(void *code, const struct blame *blame, struct time_range time)
{
    site_code_note(code, blame, time);
}

static void collect_device_pieces(const struct device_inquiry *whole, const struct explanation *explanation,
                                  struct time_range time, struct collector *collector)
{
    struct ledger ledger = {.listener = collect_piece, .context = collector};
    for (size_t i = 0; i < explanation->devices.count; i++) {
        const struct device_causes *device = &explanation->devices.items[i];
        struct device_inquiry part = *whole;
        part.ledger = &ledger;
        part.exchanges = NULL;
        part.range = part.window = range_within(time, device->window.time);
        if (!device->unplaced && range_length(part.range) > 0)
            device_explain(&part, &(struct device_causes){
                                      .device = device->device, .pid = device->pid, .api = device->api});
    }
    ledger.window = time;
    throttling_charge(&explanation->throttling, whole->reader, time, &ledger);
    ledger_free(&ledger);
}

static void collect_loader_pieces(const struct device_inquiry *inquiry, const struct sample_stretch *sample,
                                  struct collector *collector)
{
    struct ledger *ledger = inquiry->ledger;
    ledger->listener = collect_piece;
    ledger->context = collector;
    loader_waits_charge(inquiry->reader, inquiry->step_thread, sample->time, ledger, sample->weight);
    ledger->listener = note_code;
    ledger->context = collector->code;
}

static bool has_places_of_its_own(const struct finding *finding)
{
    return (finding->cause == CAUSE_HOST_BUSY || finding->cause == CAUSE_HOST_BLOCKED ||
            finding->cause == CAUSE_ALLOCATION) &&
           finding->leading_ns < finding->ns - finding->ns / LEADING_DIVISOR;
}

static stretch_list choose_stretches(struct trace_reader *reader, const struct explanation *explanation,
                                     const finding_list *findings)
{
    ARRAY(struct time_range) unusual = {0};
    int64_t least_ns = range_length(explanation->window) / UNUSUAL_DIVISOR;
    for (size_t i = 0; i < explanation->slow_steps.slowest.count; i++)
        *ARRAY_PUSH(unusual) =
            explanation->steps.all.items[explanation->slow_steps.slowest.items[i].index].time;
    for (size_t i = 0; i < findings->count; i++)
        if (range_length(findings->items[i].evidence->site.longest.time) > least_ns)
            *ARRAY_PUSH(unusual) = findings->items[i].evidence->site.longest.time;
    *ARRAY_PUSH(unusual) = (struct time_range){explanation->window.from_ns, explanation->steady_from_ns};
    stretch_list stretches =
        samples_choose(reader, explanation->window, &explanation->steps, unusual.items, unusual.count);
    free(unusual.items);
    /* While the first step waited behind earlier work, its host may have waited too, and could have got ahead.
     */
    const struct step *first = explanation->steps.all.items;
    if (explanation->steps.all.count && stretches.count &&
        stretches.items[0].time.from_ns == step_own_time(first).from_ns)
        stretches.items[0].lead_in_ns = first->behind_ns;
    return stretches;
}

static void replay_stretches(const struct device_inquiry *inquiry, struct explanation *explanation,
                             struct savings *savings, struct site_code *code)
{
    finding_list of_devices = findings_of_ledger(reader_catalog(inquiry->reader), inquiry->ledger);
    struct collector collector = {.reader = inquiry->reader, .code = code};
    for (size_t i = 0; i < of_devices.count; i++) {
        const struct site_key *leading = &of_devices.items[i].evidence->site.key;
        collector.leading[leading->cause] = has_places_of_its_own(&of_devices.items[i]) ? leading : NULL;
        collector.is_on_device[leading->cause] = leading->detail == DETAIL_ON_DEVICE;
    }
    stretch_list stretches = choose_stretches(inquiry->reader, explanation, &of_devices);
    inquiry->ledger->window = explanation->window;
    inquiry->ledger->listener = note_code;
    inquiry->ledger->context = code;
    for (size_t i = 0; i < stretches.count && !reader_is_abandoned(inquiry->reader); i++) {
        struct replayed_stretch stretch = {.sample = &stretches.items[i]};
        collector.pieces.count = 0;
        collect_device_pieces(inquiry, explanation, stretch.sample->time, &collector);
        if (explanation->devices.count == 0)
            collect_loader_pieces(inquiry, stretch.sample, &collector);
        savings_open_stretch(savings, inquiry->host, &collector.pieces, &stretch);
        late_parties_charge(&stretch.graph, inquiry->host, inquiry->ledger, stretch.sample->weight,
                            &collector.pieces);
        exposed_communication_charge(&stretch.graph, inquiry->ledger, stretch.sample->weight,
                                     &collector.pieces);
        savings_close_stretch(savings, &collector.pieces, &stretch);
        explanation->replay.is_sampled |=
            range_length(stretch.sample->time) < range_length(explanation->window);
    }
    free(collector.pieces.items);
    free(stretches.items);
    finding_list_free(&of_devices);
    inquiry->ledger->listener = NULL;
}

static void complete_finding(const struct device_inquiry *inquiry, const struct explanation *explanation,
                             struct savings *savings, struct finding *finding)
{
    finding->saving = savings_get(savings, finding_remedy(finding, REMEDY_WHOLE));
    if (finding->cause == CAUSE_THROTTLED)
        finding->slowdown = throttling_slowdown(&explanation->throttling, &finding->evidence->site.key);
    /* With all of the window replayed, a cause that left nothing to remove saves nothing. */
    if (!explanation->replay.is_sampled && cause_has_remedy(finding->cause) &&
        finding->cause != CAUSE_LATE_RANK)
        finding->saving.is_known = true;
    /* The trace does not show which tasks depend on each other, so nothing says that they can be shared. */
    if (finding->evidence->site.key.detail == DETAIL_TASKS)
        finding->saving.is_known = false;
    if (inquiry->ledger->is_paced && finding->saving.is_known)
        finding->saving = (struct saving){.is_known = true};
    else if (has_places_of_its_own(finding))
        finding->leading_saving = savings_get(savings, finding_remedy(finding, REMEDY_LEADING_SITE));
    for (size_t i = 0; cause_is_lateness(finding->cause) && i < finding->evidence_count; i++)
        finding->evidence[i].lateness = lateness_find(inquiry->reader, inquiry->host, explanation,
                                                      inquiry->ledger, &finding->evidence[i].site);
}

void findings_replay(const struct device_inquiry *inquiry, int64_t frame_ns, struct remedy_listener listener,
                     struct explanation *explanation)
{
    struct savings savings = {.reader = inquiry->reader,
                              .steps = &explanation->steps,
                              .pid = explanation->pid,
                              .steady_from_ns = explanation->steady_from_ns,
                              .frame_ns = frame_ns,
                              .listener = listener};
    struct site_code code = {0};
    inquiry->ledger->window = explanation->window;
    throttling_measure(&explanation->throttling, inquiry->reader, explanation->window);
    throttling_charge(&explanation->throttling, inquiry->reader, explanation->window, inquiry->ledger);
    replay_stretches(inquiry, explanation, &savings, &code);
    explanation->findings = findings_of_ledger(reader_catalog(inquiry->reader), inquiry->ledger);
    for (size_t i = 0; i < explanation->findings.count && !reader_is_abandoned(inquiry->reader); i++) {
        struct finding *finding = &explanation->findings.items[i];
        complete_finding(inquiry, explanation, &savings, finding);
        for (size_t k = 0; k < finding->evidence_count; k++)
            site_code_find(&code, inquiry->reader, &finding->evidence[k]);
    }
    site_code_free(&code);
    explanation->all_ranks_on_time =
        savings_get(&savings, (struct remedy){.cause = CAUSE_LATE_RANK, .scope = REMEDY_ALL_RANKS});
    explanation->path = savings.path;
    explanation->bound = path_shares_largest(&savings.path, &explanation->bound_share);
    explanation->bound_has_gaps =
        explanation->bound < BOUND_HOST &&
        savings.path.latency_ns[explanation->bound] > savings.path.ns[explanation->bound] / LEADING_DIVISOR;
    explanation->replay.real_ns = savings.real_ns;
    explanation->replay.replayed_ns = savings.replayed_ns;
    explanation->replay.error = savings.real_ns > 0 ? (double)savings.off_ns / (double)savings.real_ns : 0;
    explanation->replay.step_count = savings.step_count;
    savings_free(&savings);
}
