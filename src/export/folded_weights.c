/* A stack is gathered as a list of ids, and becomes text only when its line is written. A stack may have
 * several lines, which tools add up, so the table is written out whenever it fills its budget. */
#include "export/folded_weights.h"

#include <stdlib.h>

#include "analysis/ops/work.h"
#include "base/decimal.h"
#include "base/dictionary.h"
#include "query/abandon.h"
#include "query/coverage.h"
#include "query/links.h"
#include "query/stacks.h"

const char *const folded_weight_names[WEIGHT_COUNT] = {"time", "gpu", "idle", "samples"};

enum part_type {
    PART_TRACK,
    PART_NAME,
    PART_STACK, /* all frames of a recorded one */
    PART_NO_LAUNCH,
    PART_QUEUED,
};

struct part {
    uint32_t type, id;
};

struct line {
    size_t first, count; /* among the parts */
    int64_t ns;
    struct folded_example example;
};

struct weighing {
    struct folded_sink *sink;
    struct trace_reader *reader;
    struct time_range range;
    ARRAY(struct part) parts; /* of all lines, and then of the stack that is being gathered */
    size_t stack_start;
    ARRAY(struct line) lines;
    struct dictionary places;
    bool has_written, is_stopped;

    struct enclosing around;
    struct list_reader list;
    struct buffer text;
    uint32_t thread, samples_track; /* the latest that was looked up */
};

/* A recorded stack has its innermost frame first. */
static void put_stack(struct weighing *weighing, uint32_t stack)
{
    ARRAY(size_t) starts = {0};
    struct buffer *text = &weighing->text;
    text->size = 0;
    list_reader_start(&weighing->list, reader_string(weighing->reader, stack));
    for (struct stack_frame frame; list_next_frame(&weighing->list, &frame);) {
        *ARRAY_PUSH(starts) = text->size;
        buffer_put_char(text, ';');
        folded_put_frame(text, frame.function);
    }
    for (size_t end = text->size; starts.count; end = starts.items[--starts.count]) {
        size_t start = starts.items[starts.count - 1];
        buffer_append(&weighing->sink->stack, text->data + start, end - start);
    }
    free(starts.items);
}

static void put_part(struct weighing *weighing, struct part part)
{
    const struct catalog *catalog = reader_catalog(weighing->reader);
    struct buffer *out = &weighing->sink->stack;
    switch (part.type) {
    case PART_TRACK:
        weighing->text.size = 0;
        catalog_label_group(catalog, &catalog->tracks.items[part.id], &weighing->text);
        folded_put_frame(out, buffer_slice(&weighing->text));
        buffer_put_char(out, ';');
        folded_put_frame(out, slice_of(catalog->tracks.items[part.id].name));
        break;
    case PART_NAME:
        buffer_put_char(out, ';');
        folded_put_frame(out, reader_string(weighing->reader, part.id));
        break;
    case PART_STACK: put_stack(weighing, part.id); break;
    case PART_NO_LAUNCH: buffer_put_string(out, "(no launch in the trace)"); break;
    default: buffer_put_string(out, ";(launched, not yet running)");
    }
}

static void write_lines(struct weighing *weighing)
{
    for (size_t i = 0; i < weighing->lines.count && !weighing->is_stopped; i++) {
        const struct line *line = &weighing->lines.items[i];
        weighing->sink->stack.size = 0;
        for (size_t j = 0; j < line->count; j++)
            put_part(weighing, weighing->parts.items[line->first + j]);
        weighing->is_stopped = !weighing->sink->take(weighing->sink, line->ns, &line->example);
        weighing->has_written = true;
    }
    weighing->lines.count = weighing->parts.count = weighing->stack_start = 0;
    dictionary_clear(&weighing->places);
}

static void push(struct weighing *weighing, enum part_type type, uint32_t id)
{
    *ARRAY_PUSH(weighing->parts) = (struct part){type, id};
}

/* Ends the stack that is being gathered, which `ref` had for `ns` from `from_ns`. */
static void weigh(struct weighing *weighing, struct span_ref ref, int64_t from_ns, int64_t ns)
{
    size_t first = weighing->stack_start, count = weighing->parts.count - first;
    if (ns > 0) {
        struct slice key = {(const char *)(weighing->parts.items + first), count * sizeof(struct part)};
        uint32_t *place = dictionary_at(&weighing->places, key);
        if (*place == DICTIONARY_ABSENT) {
            *place = (uint32_t)weighing->lines.count;
            *ARRAY_PUSH(weighing->lines) = (struct line){.first = first, .count = count};
            weighing->stack_start += count;
        }
        struct line *line = &weighing->lines.items[*place];
        line->ns = saturating_add(line->ns, ns);
        folded_example_offer(&line->example, ref, (struct time_range){from_ns, saturating_add(from_ns, ns)});
    }
    weighing->parts.count = weighing->stack_start;
    if (dictionary_bytes(&weighing->places) > reader_memory(weighing->reader) / 16)
        write_lines(weighing);
}

static bool is_framework_or_call(const struct span *span)
{
    return span->role == REGION_OPERATOR || span->role == REGION_OTHER_OPERATOR ||
           KIND_BIT(span->kind) & KINDS_CALLS;
}

/* A recorded stack goes after the program's own regions, and before the operators and calls that it led to. */
static void push_thread(struct weighing *weighing, uint32_t thread, const struct enclosing *around,
                        uint32_t stack)
{
    bool has_stack = stack;
    push(weighing, PART_TRACK, thread);
    for (size_t i = around->spans.count; i-- > 0;) {
        const struct span *span = &around->spans.items[i].span;
        if (stack && is_framework_or_call(span)) {
            push(weighing, PART_STACK, stack);
            stack = 0;
        }
        if (!has_stack || span->role != REGION_PYTHON_FRAME)
            push(weighing, PART_NAME, span->name);
    }
    if (stack)
        push(weighing, PART_STACK, stack);
}

static bool is_launched_within(const struct weighing *weighing, const struct span *launch)
{
    struct time_range range = folded_sink_range(weighing->sink);
    return launch->start_ns >= range.from_ns && launch->start_ns < range.to_ns &&
           folded_sink_wants(weighing->sink, weighing->reader, launch->track);
}

/* From the first to the last of the operations that were launched within the sink's span. */
static struct time_range time_of_launched(const struct weighing *weighing)
{
    struct time_range time = {INT64_MAX, 0};
    struct span_cursor *calls = span_cursor_new(weighing->reader, weighing->range, KINDS_SPANS);
    for (uint32_t track = 0; track < reader_catalog(weighing->reader)->tracks.count; track++)
        if (folded_sink_wants(weighing->sink, weighing->reader, track))
            span_cursor_add_track(calls, track);
    for (const struct found_span *call; (call = span_cursor_next(calls));) {
        struct launched launched = query_launched(weighing->reader, call->ref);
        for (struct found_span work; query_next_launched(&launched, &work);)
            time = (struct time_range){MIN_OF(time.from_ns, work.span.start_ns),
                                       MAX_OF(time.to_ns, work.span.end_ns)};
    }
    span_cursor_free(calls);
    return time;
}

static void weigh_work(void *context, const struct work *work)
{
    struct weighing *weighing = context;
    const struct origin *origin = &work->origin;
    if (weighing->sink->within && !(origin->has_launch && is_launched_within(weighing, &origin->launch.span)))
        return;
    if (origin->has_launch) {
        const struct found_span *call = origin->has_capture ? &origin->captured.call : &origin->launch;
        push_thread(weighing, origin->launch.span.track, origin_enclosing(work->origins),
                    query_stack(weighing->reader, call->ref));
        push(weighing, PART_NAME, origin->launch.span.name);
    } else {
        push(weighing, PART_NO_LAUNCH, 0);
    }
    if (origin->operator_name && !origin->region.span.name)
        push(weighing, PART_NAME, origin->operator_name);
    push(weighing, PART_NAME, work->operation->span.name);
    weigh(weighing, work->operation->ref, work->operation->span.start_ns, work_rounded(work->ns));
}

static void weigh_operations(struct weighing *weighing)
{
    struct work_request request = {.range =
                                       weighing->sink->within ? time_of_launched(weighing) : weighing->range,
                                   .kinds = KINDS_OPERATIONS,
                                   .visit = weigh_work,
                                   .context = weighing};
    if (request.range.from_ns < request.range.to_ns)
        work_visit(weighing->reader, &request);
}

/* Of those around the latest stack. */
static struct span_ref innermost_or(const struct weighing *weighing, struct span_ref other)
{
    return weighing->around.spans.count ? weighing->around.spans.items[0].ref : other;
}

static void push_sample(struct weighing *weighing, uint32_t thread, const struct stack_sample *sample,
                        struct time_range range)
{
    enclosing_at(&weighing->around, thread, MAX_OF(sample->found.span.start_ns, range.from_ns));
    push_thread(weighing, thread, &weighing->around, sample->stack);
}

/* Shares the time among the thread's samples in it; false if it has none there. */
static bool weigh_by_samples(struct weighing *weighing, const struct found_span *launch, struct time_range time)
{
    uint32_t thread = launch->span.track;
    if (weighing->thread != thread)
        weighing->samples_track = query_samples_track(weighing->reader, weighing->thread = thread);
    if (weighing->samples_track == NO_INDEX)
        return false;
    struct stack_sample sample;
    int64_t total_ns = 0, seen_ns = 0, given_ns = 0;
    struct sample_cursor samples = query_samples(weighing->reader, weighing->samples_track, time);
    while (query_next_sample(&samples, &sample))
        total_ns = saturating_add(total_ns, sample.ns);
    sample_cursor_close(&samples);
    if (total_ns <= 0)
        return false;
    samples = query_samples(weighing->reader, weighing->samples_track, time);
    while (query_next_sample(&samples, &sample)) {
        seen_ns = saturating_add(seen_ns, sample.ns);
        int64_t due_ns = scale_by(time.to_ns - time.from_ns, seen_ns, total_ns);
        push_sample(weighing, thread, &sample, time);
        weigh(weighing, innermost_or(weighing, launch->ref), time.from_ns + given_ns, due_ns - given_ns);
        given_ns = due_ns;
    }
    sample_cursor_close(&samples);
    return true;
}

static void weigh_by_spans(struct weighing *weighing, const struct found_span *launch, struct time_range time)
{
    uint32_t thread = launch->span.track;
    const struct enclosing *around = &weighing->around;
    for (int64_t at_ns = time.from_ns, next_ns; at_ns < time.to_ns; at_ns = next_ns) {
        next_ns = enclosing_at(&weighing->around, thread, at_ns);
        next_ns = MIN_OF(next_ns, time.to_ns);
        push_thread(weighing, thread, around,
                    around->spans.count ? query_stack(weighing->reader, around->spans.items[0].ref) : 0);
        weigh(weighing, innermost_or(weighing, launch->ref), at_ns, next_ns - at_ns);
    }
}

static void weigh_recorded_gap(struct weighing *weighing, struct time_range gap, struct span_ref next)
{
    struct found_span launch;
    bool has_launch = query_launcher(weighing->reader, next, &launch);
    if (weighing->sink->within &&
        !(has_launch && folded_sink_wants(weighing->sink, weighing->reader, launch.span.track)))
        return;
    if (!has_launch) {
        push(weighing, PART_NO_LAUNCH, 0);
        weigh(weighing, next, gap.from_ns, gap.to_ns - gap.from_ns);
        return;
    }
    /* Once the launch has returned, the host is not what the device waits for. */
    struct time_range on_host = {gap.from_ns, MAX_OF(MIN_OF(launch.span.end_ns, gap.to_ns), gap.from_ns)};
    if (on_host.from_ns < on_host.to_ns && !weigh_by_samples(weighing, &launch, on_host))
        weigh_by_spans(weighing, &launch, on_host);
    push(weighing, PART_TRACK, launch.span.track);
    push(weighing, PART_QUEUED, 0);
    weigh(weighing, next, on_host.to_ns, gap.to_ns - on_host.to_ns);
}

static void weigh_gap(struct weighing *weighing, uint32_t device, struct time_range gap, struct span_ref next)
{
    struct time_range rest = gap, hole;
    for (; query_next_unrecorded(weighing->reader, device, &rest, &hole); gap.from_ns = hole.to_ns)
        if (gap.from_ns < hole.from_ns)
            weigh_recorded_gap(weighing, (struct time_range){gap.from_ns, hole.from_ns}, next);
    if (gap.from_ns < gap.to_ns)
        weigh_recorded_gap(weighing, gap, next);
}

/* From its first operation to its last; a range that was asked for counts from its start, and to its end
 * if an operation follows. */
static void weigh_gaps(struct weighing *weighing, uint32_t device)
{
    struct span_cursor *cursor = span_cursor_new(
        weighing->reader, (struct time_range){weighing->range.from_ns, INT64_MAX}, KINDS_OPERATIONS);
    span_cursor_add_streams(cursor, device);
    int64_t busy_to_ns = weighing->range.from_ns;
    bool has_begun = busy_to_ns > 0;
    for (const struct found_span *found;
         busy_to_ns < weighing->range.to_ns && (found = span_cursor_next_wanted(cursor)); has_begun = true) {
        struct time_range gap = {busy_to_ns, MIN_OF(found->span.start_ns, weighing->range.to_ns)};
        if (has_begun && gap.from_ns < gap.to_ns)
            weigh_gap(weighing, device, gap, found->ref);
        busy_to_ns = MAX_OF(busy_to_ns, found->span.end_ns);
    }
    span_cursor_free(cursor);
}

static void weigh_samples(struct weighing *weighing, uint32_t thread)
{
    struct sample_cursor samples =
        query_samples(weighing->reader, query_samples_track(weighing->reader, thread), weighing->range);
    for (struct stack_sample sample; query_next_sample(&samples, &sample);) {
        push_sample(weighing, thread, &sample, weighing->range);
        weigh(weighing, innermost_or(weighing, sample.found.ref), sample.found.span.start_ns, sample.ns);
    }
    sample_cursor_close(&samples);
}

bool folded_fold_weighted(struct folded_sink *sink, struct trace_reader *reader, enum folded_weight weight)
{
    if (weight == WEIGHT_TIME) {
        folded_fold(sink, reader);
        return true;
    }
    const struct catalog *catalog = reader_catalog(reader);
    struct weighing weighing = {.sink = sink,
                                .reader = reader,
                                .range = folded_sink_range(sink),
                                .around.reader = reader,
                                .thread = NO_INDEX};
    struct track_set threads = reader_tracks(reader, NO_INDEX, TRACK_THREAD);
    if (weight == WEIGHT_GPU)
        weigh_operations(&weighing);
    for (uint32_t device = 0; weight == WEIGHT_IDLE && device < catalog->devices.count; device++)
        if (!catalog->devices.items[device].unplaced)
            weigh_gaps(&weighing, device);
    for (size_t i = 0; weight == WEIGHT_SAMPLES && i < threads.count; i++)
        if (folded_sink_wants(sink, reader, threads.tracks[i]))
            weigh_samples(&weighing, threads.tracks[i]);
    write_lines(&weighing);
    free(weighing.parts.items);
    free(weighing.lines.items);
    dictionary_free(&weighing.places);
    enclosing_free(&weighing.around);
    list_reader_free(&weighing.list);
    buffer_free(&weighing.text);
    return weighing.has_written;
}

bool folded_write_weighted(struct writer *writer, struct trace_reader *reader, struct time_range range,
                           enum folded_weight weight)
{
    struct folded_sink sink = folded_sink_of_writer(writer, range);
    bool has_any = folded_fold_weighted(&sink, reader, weight);
    buffer_free(&sink.stack);
    return has_any;
}
