#include "analysis/why/wording.h"

#include <inttypes.h>
#include <math.h>

#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"

#define NAME_COLUMNS 60
#define MOST_SHARE 0.8

/* A Python frame is named by its path and then its function, which is the part that tells most. */
static struct slice without_folders(struct slice name)
{
    size_t start = 0;
    for (size_t i = 0; i < name.size && !strchr("( <", name.data[i]); i++)
        start = name.data[i] == '/' ? i + 1 : start;
    return slice_from(name, start);
}

void put_short_name(struct buffer *out, struct slice name)
{
    struct buffer shortened = {0}, visible = {0};
    name = name.size > NAME_COLUMNS ? without_folders(name) : name;
    if (name.size > NAME_COLUMNS && !slice_starts_with(name, "<"))
        symbol_shorten(&shortened, name, NAME_COLUMNS);
    text_put_visible(&visible, shortened.size ? buffer_slice(&shortened) : name);
    text_put_fitted(out, buffer_slice(&visible), NAME_COLUMNS);
    buffer_free(&shortened);
    buffer_free(&visible);
}

static void put_if(struct buffer *out, struct trace_reader *reader, const char *before, uint32_t name)
{
    if (name) {
        buffer_put_string(out, before);
        put_short_name(out, reader_string(reader, name));
    }
}

static void describe_late_rank(struct buffer *out, struct trace_reader *reader, const struct site_key *key)
{
    if (key->late.device != NO_INDEX)
        buffer_put_string(out, reader_catalog(reader)->devices.items[key->late.device].name);
    else if (key->late.rank != NO_RANK)
        buffer_printf(out, "Rank %" PRId32, key->late.rank);
    else
        buffer_put_string(out, "Another process");
    put_if(out, reader, " came late to ", key->call);
}

static void describe_lateness(struct buffer *out, struct trace_reader *reader, const struct lateness *lateness)
{
    if (!lateness->is_known)
        return;
    if (lateness->detail == DETAIL_IN_TURN) {
        put_if(out, reader, ", as the ranks take turns in ", lateness->doing);
    } else if (lateness->has_more_work) {
        buffer_put_string(out, ", as its GPU had more to do");
        put_if(out, reader, ", most of all ", lateness->doing);
    } else if (lateness->cause == CAUSE_HOST_BUSY && !lateness->doing) {
        buffer_put_string(out, ", as it spent longer in code that no call or region names");
    } else if (lateness->cause == CAUSE_HOST_BUSY || lateness->cause == CAUSE_HOST_BLOCKED) {
        put_if(out, reader, ", as it spent longer in ", lateness->doing);
    } else {
        buffer_printf(out, ", as it lost more time to %s", cause_names[lateness->cause]);
        put_if(out, reader, " in ", lateness->doing);
    }
}

static void describe_team(struct buffer *out, struct trace_reader *reader, const struct site_key *key)
{
    buffer_put_string(out, key->cause == CAUSE_LOCK_CONTENTION ? "Threads" : "One thread");
    if (key->late.rank != NO_RANK)
        buffer_printf(out, " of rank %" PRId32, key->late.rank);
    buffer_put_string(out, key->cause == CAUSE_LOCK_CONTENTION ? " queued" : " kept the others waiting");
    put_if(out, reader, " in ", key->call);
    put_if(out, reader, " under ", key->region);
    put_if(out, reader, ", in the parallel region at ", key->culprit);
}

/* What happened, and the word that leads to the call, if there is one. */
static const char *const *phrases_of(const struct site_key *key)
{
    static const char *const by_cause[CAUSE_COUNT][2] = {
        [CAUSE_HOST_SYNC] = {"The GPU ran dry because the host waited", " in "},
        [CAUSE_LAUNCH_BOUND] = {"The GPU finished its work faster than the host issued it"},
        [CAUSE_HOST_BUSY] = {"The host was busy", " in "},
        [CAUSE_HOST_BLOCKED] = {"The host was blocked", " in "},
        [CAUSE_ALLOCATION] = {"The host was allocating or freeing memory", " in "},
        [CAUSE_DEPENDENCY] = {"Queued work waited for an event from elsewhere"},
        [CAUSE_QUEUE_LATENCY] = {"The GPU took a moment from one queued operation to the next"},
        [CAUSE_PACED] = {"The GPU had finished its frame, and the display was not yet ready for the next"},
        [CAUSE_NOT_RECORDED] = {"The trace does not show what the GPU was doing"},
        [CAUSE_EXPOSED_COMMUNICATION] = {"Nothing was computed while data moved", " in "},
        [CAUSE_OTHER_PROCESS] = {"The GPU was running the jobs of"},
        [CAUSE_UNKNOWN_IDLE] = {"The trace does not show what the host was doing"},
        [CAUSE_THROTTLED] = {"The GPU was throttled by its hardware", ", which slowed "},
        [CAUSE_PAGEABLE] = {"Copies used pageable memory", ", from "},
        [CAUSE_SAME_STREAM] = {"Copies were on the kernels' stream", ", from "},
        [CAUSE_DEFAULT_STREAM] = {"Copies took turns with kernels because of the default stream", ", from "},
        [CAUSE_SYNCHRONOUS_CALL] = {"The host waited between copies and kernels", ", in "},
        [CAUSE_EVENT_WAIT] = {"Copies and kernels waited for each other's events", ", from "},
        [CAUSE_NOTHING_TO_OVERLAP] = {"No kernel was ready to run beside copies", " from "},
        [CAUSE_UNKNOWN_COPY] = {"The trace does not show why no kernel ran beside copies", " from "}};
    static const char *const by_detail[][2] = {
        [DETAIL_PREEMPTED] = {"The host's thread had no core"},
        [DETAIL_POWER] = {"The GPU was throttled to keep within its power limit", ", which slowed "},
        [DETAIL_HEAT] = {"The GPU was throttled as it was too hot", ", which slowed "},
        [DETAIL_ASLEEP] = {"The host's thread was asleep"},
        [DETAIL_IN_QUEUE] = {"Work had been issued, but the driver had not started it"},
        [DETAIL_EVENT] = {"Queued work waited for an event from elsewhere"},
        [DETAIL_ON_DEVICE] = {"Copies within the GPU ran with no kernel beside them", ", from "},
        [DETAIL_LOADER] = {"The host was fetching the next batch"},
        [DETAIL_IN_STEP] = {"The host was busy in the step itself"},
        [DETAIL_OTHER_THREAD] = {"The host waited for another of its threads, which was"},
        [DETAIL_SLOW_LAUNCH] = {"The host was busy", " in "},
        [DETAIL_SLOW_SUBMIT] = {"The host was busy", " in "},
        [DETAIL_COMPILING] = {"The driver was compiling", " in "},
        [DETAIL_PRESENTING] = {"The driver was presenting a frame, or waiting for the display,", " in "},
        [DETAIL_UNMATCHED] = {"Nothing was computed while data moved, or a rank was awaited,", " in "}};
    static const char *const just_issued[2] = {
        "The GPU was idle when work was issued, and took a moment to start it"};
    if (key->cause == CAUSE_LAUNCH_BOUND && key->detail == DETAIL_IN_QUEUE)
        return just_issued;
    bool is_plain =
        key->detail == DETAIL_NONE || (key->cause != CAUSE_UNKNOWN_IDLE && key->detail == DETAIL_IN_QUEUE);
    return is_plain ? by_cause[key->cause] : by_detail[key->detail];
}

void describe_site(struct buffer *out, struct trace_reader *reader, const struct site_key *key)
{
    if (key->cause == CAUSE_LATE_RANK) {
        describe_late_rank(out, reader, key);
        return;
    }
    if (key->cause == CAUSE_DEADLOCK) {
        buffer_printf(out, "Rank %" PRId32 " waited for rank %" PRId64, key->late.rank, key->culprit_number);
        put_if(out, reader, " in ", key->call);
        return;
    }
    if (key->cause == CAUSE_THREAD_IMBALANCE || key->cause == CAUSE_LOCK_CONTENTION) {
        describe_team(out, reader, key);
        return;
    }
    const char *const *phrases = phrases_of(key);
    buffer_put_string(out, phrases[0]);
    put_if(out, reader, phrases[1], key->call);
    put_if(out, reader, key->call ? " under " : " in ", key->region);
    if (key->cause == CAUSE_HOST_BUSY && !key->call && !key->region)
        buffer_put_string(out, key->detail == DETAIL_IN_STEP ? ", outside any other call or region"
                                                             : " outside any recorded call or region");
    put_if(out, reader,
           key->detail == DETAIL_PREEMPTED ? ", preempted by "
           : key->detail == DETAIL_ASLEEP  ? ", until woken by "
                                           : " ",
           key->culprit);
    if (key->cause == CAUSE_OTHER_PROCESS)
        buffer_printf(out, " (pid %" PRId64 ")", key->culprit_number);
}

void put_code(struct buffer *out, const struct code_place *code)
{
    const char *slash = strrchr(code->file, '/');
    put_short_name(out, slice_of(code->function));
    if (!*code->file)
        return;
    buffer_put_string(out, " (");
    put_short_name(out, slice_of(slash ? slash + 1 : code->file));
    if (code->line)
        buffer_printf(out, ":%" PRId64, code->line);
    buffer_put_char(out, ')');
}

/* The place, and then the code there. Of one that came late, describe_reason tells the code instead. */
static void describe_place(struct buffer *out, struct trace_reader *reader, const struct evidence *evidence)
{
    const struct site_key *key = &evidence->site.key;
    const struct code_place *code = &evidence->code;
    bool has_code = code->function && !cause_is_lateness(key->cause);
    if (has_code && key->cause == CAUSE_HOST_BUSY && !key->call && !key->region)
        buffer_put_string(out, "The host was busy");
    else
        describe_site(out, reader, key);
    if (!has_code)
        return;
    bool has_run = !evidence->code_is_caller && key->detail != DETAIL_ASLEEP;
    if (!evidence->code_is_caller && code->share < MOST_SHARE)
        buffer_printf(out, ", for %.0f%% of that time", 100 * code->share);
    buffer_put_string(out, evidence->code_is_caller                   ? ", called from "
                           : has_run                                  ? " while "
                           : key->region && code->share >= MOST_SHARE ? ", in "
                                                                      : " in ");
    put_code(out, code);
    buffer_put_string(out, has_run ? " ran" : "");
}

static void describe_reason(struct buffer *out, struct trace_reader *reader, const struct evidence *evidence)
{
    if (evidence->lateness.is_of_one_case)
        buffer_put_string(out, ", though one of those cost the most");
    if (!evidence->code.function || !cause_is_lateness(evidence->site.key.cause) ||
        evidence->lateness.has_more_work || evidence->lateness.detail == DETAIL_IN_TURN) {
        describe_lateness(out, reader, &evidence->lateness);
        return;
    }
    buffer_put_string(out, ", as it spent longer in ");
    put_code(out, &evidence->code);
    put_if(out, reader, " under ", evidence->lateness.doing);
}

void describe_evidence(struct buffer *out, struct trace_reader *reader, const struct evidence *evidence)
{
    describe_place(out, reader, evidence);
    describe_reason(out, reader, evidence);
}

static void describe_circle(struct buffer *out, struct trace_reader *reader, const struct deadlock *deadlock)
{
    size_t count = deadlock->circle.count;
    buffer_printf(out, "For the last %s, ", duration_text(range_length(deadlock->time)).text);
    for (size_t i = 0; i < count; i++) {
        const struct deadlock_member *member = &deadlock->circle.items[i];
        if (i >= EVIDENCE_MAX && i + 1 < count)
            continue;
        buffer_put_string(out, i == 0                     ? ""
                               : i + 1 < count            ? ", "
                               : count > EVIDENCE_MAX + 1 ? ", and so on until "
                                                          : ", and ");
        buffer_printf(out, "rank %" PRId32 " waited for rank %" PRId32, member->rank, member->awaited_rank);
        put_if(out, reader, " in ", member->call.span.name);
    }
    buffer_put_char(out, '.');
    if (deadlock->stuck_ranks > count)
        buffer_printf(out, " %s ranks were stuck in all.", count_text(deadlock->stuck_ranks).text);
}

void describe_finding(struct buffer *out, struct trace_reader *reader, const struct finding *finding)
{
    if (finding->deadlock) {
        describe_circle(out, reader, finding->deadlock);
        return;
    }
    describe_place(out, reader, finding->evidence);
    /* The count is of gaps, and one often holds hundreds of these calls. */
    const struct site_key *key = &finding->evidence->site.key;
    bool comes_in_bursts = key->detail == DETAIL_COMPILING || key->cause == CAUSE_ALLOCATION;
    buffer_printf(out, comes_in_bursts ? ", during %s idle gap%s" : ", %s time%s",
                  count_text(finding->leading_count).text, plural(finding->leading_count));
    /* The advice is about the time after start-up, if there is any. */
    bool is_steady = finding->ns > finding->startup_ns;
    int64_t part_ns = is_steady ? finding->leading_steady_ns : finding->leading_ns;
    int64_t whole_ns = finding->ns - (is_steady ? finding->startup_ns : 0);
    if (part_ns < whole_ns - whole_ns / 20)
        buffer_printf(out, " (%s of this cause)", percent_text(part_ns, whole_ns).text);
    describe_reason(out, reader, finding->evidence);
    const struct slowdown *slowdown = &finding->slowdown;
    if (finding->cause == CAUSE_THROTTLED)
        buffer_printf(out, ": it took %s at %.0f MHz, and %s at %.0f MHz when not throttled",
                      duration_text(slowdown->throttled_ns).text, slowdown->throttled_mhz,
                      duration_text(slowdown->usual_ns).text, slowdown->usual_mhz);
    buffer_put_char(out, '.');
}

void put_finding_owner(struct buffer *out, struct trace_reader *reader, const struct finding *finding)
{
    if (finding->device != NO_INDEX)
        catalog_label_device(reader_catalog(reader), finding->device, out);
    else if (finding->rank != NO_RANK)
        buffer_printf(out, "rank %" PRId32, finding->rank);
}

static void put_bytes_moved(struct buffer *out, const struct explanation *explanation)
{
    double uploaded = 0, downloaded = 0;
    size_t count = 0;
    for (size_t i = 0; i < explanation->devices.count; i++) {
        const struct window_causes *window = &explanation->devices.items[i].window;
        uploaded += (double)window->uploaded_bytes;
        downloaded += (double)window->downloaded_bytes;
        count += window->uploaded_bytes || window->downloaded_bytes;
    }
    if (count == 0)
        return;
    buffer_printf(out, ", and %s %s %s %s", uploaded >= downloaded ? "upload" : "download",
                  bytes_text(MAX_OF(uploaded, downloaded) / (double)count).text,
                  uploaded >= downloaded ? "to" : "from", count > 1 ? "each GPU on average" : "the GPU");
}

void describe_bound(struct buffer *out, const struct explanation *explanation)
{
    static const char *const sentences[BOUND_COUNT] = {[BOUND_KERNELS] = "Kernels set the pace: they are",
                                                       [BOUND_COPIES] = "Copies set the pace: they are",
                                                       [BOUND_COMMUNICATION] =
                                                           "Communication sets the pace: it is",
                                                       [BOUND_HOST] = "The host sets the pace: its work is",
                                                       [BOUND_DISPLAY] = "The display sets the pace:"};
    const int64_t whole = 1000000;
    if (explanation->bound == BOUND_UNKNOWN)
        return;
    buffer_printf(out, "%s %s of the %s", sentences[explanation->bound],
                  percent_text(llround(explanation->bound_share * whole), whole).text,
                  explanation->bound == BOUND_DISPLAY ? "frames were ready for their refresh"
                                                      : "critical path");
    if (explanation->bound_has_gaps)
        buffer_put_string(out, ", with the moments from each to the next");
    if (explanation->bound == BOUND_COPIES)
        put_bytes_moved(out, explanation);
    buffer_put_char(out, '.');
}

void describe_kernels(struct buffer *out, const struct kernel_mix *mix)
{
    static const char *const kinds[MIX_VERDICT_COUNT] = {
        [MIX_FUSE] = "elementwise kernels and copies",
        [MIX_MEMORY] = "elementwise kernels, copies, reductions and normalisations",
        [MIX_MATRIX] = "GEMM, attention and convolution"};
    if (mix->verdict == MIX_NO_VERDICT)
        return;
    buffer_printf(out, "Of the kernels' time, over half (%s) is %s",
                  percent_text(work_rounded(mix->verdict_ns), work_rounded(mix->ns)).text, kinds[mix->verdict]);
    bool is_of_memory;
    double share = kernel_mix_share_of_peak(mix, &is_of_memory);
    if (mix->verdict == MIX_MATRIX && !isnan(share))
        buffer_printf(out, ", at %.0f%% of the device's peak %s", 100 * share,
                      is_of_memory ? "bandwidth" : "FLOP/s");
    buffer_printf(out, ": %s", advice_for_kernels(mix));
}

void put_view_command(struct buffer *out, const char *files, struct time_range time)
{
    /* Enough to show the work on either side. */
    int64_t margin_ns = MIN_OF(MAX_OF(range_length(time), 10000), TIME_LIMIT_NS - time.to_ns);
    buffer_printf(out, "gpuline view %s --from %" PRId64 "us --to %" PRId64 "us", files,
                  MAX_OF(time.from_ns - margin_ns, 0) / 1000, (time.to_ns + margin_ns) / 1000 + 1);
}
