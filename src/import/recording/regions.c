/* A thread's begins and ends come in order, so they are paired here, on its own stacks. */
#include "import/recording/reader.h"

#include <stdlib.h>

/* In all, since a damaged depth must not fill the memory. */
#define UNKNOWN_REGIONS_MAX 100000

/* Operators and modules would bury the program's own ranges on the device's rows. */
static bool is_projected(const struct recording_reader *reader, const struct open_span *open)
{
    return reader->projection && reader->uses_devices && open->span.kind == KIND_REGION &&
           !open->is_of_framework && !open->is_unknown;
}

static void project_begin(struct recording_reader *reader, uint32_t process, struct open_span *open)
{
    if (open->range_key)
        return;
    /* Above any key of a range. */
    open->range_key = UINT64_C(1) << 63 | reader->projected_regions++;
    projection_add_range(reader->projection,
                         (struct host_moment){process, open->span.track, open->span.start_ns}, open->range_key,
                         false, open->span.name);
}

static void close_innermost(struct recording_reader *reader, struct recorded_writer *writer,
                            struct span_stack *stack, int64_t end_ns, bool is_unfinished)
{
    struct open_span *open = &stack->open.items[--stack->open.count];
    end_ns = MAX_OF(end_ns, open->span.start_ns);
    if (!open->is_unknown && !open->stands_in && (end_ns >= reader->window_from_ns || is_unfinished)) {
        reader->host_events++;
        reader->unfinished += is_unfinished;
        struct sink_event event = {open->span, slice_from(buffer_slice(&stack->args), open->args_offset)};
        event.span.end_ns = end_ns;
        event.span.flags |= is_unfinished ? SPAN_UNFINISHED : 0;
        sink_add(reader->sink, &event);
        if (is_projected(reader, open)) {
            project_begin(reader, writer->process, open);
            projection_add_range(reader->projection,
                                 (struct host_moment){writer->process, open->span.track, end_ns},
                                 open->range_key, true, open->span.name);
        }
    }
    stack->args.size = open->args_offset;
}

static void close_beyond(struct recording_reader *reader, struct recorded_writer *writer,
                         struct span_stack *stack, size_t depth, int64_t end_ns)
{
    while (stack->open.count > depth)
        close_innermost(reader, writer, stack, end_ns, true);
}

static inline int64_t time_of_edge(struct recording_reader *reader, uint64_t ticks)
{
    return clock_fit_map_near(&reader->ticks, &reader->recent_ticks,
                              (int64_t)MIN_OF(ticks, (uint64_t)TIME_LIMIT_NS));
}

static void open_region(struct recording_reader *reader, struct span_stack *stack, uint64_t ticks,
                        uint64_t name)
{
    struct recorded_string label = recording_string(reader, name);
    int64_t start_ns = time_of_edge(reader, ticks);
    /* The end of a run comes with few of the old readings of the clock, which must not move the origin. */
    start_ns = MAX_OF(start_ns, reader->part.origin_ns);
    uint32_t track = recording_frame_track(reader);
    reader->writer->process = reader->process;
    reader->writer->last_ns = MAX_OF(reader->writer->last_ns, start_ns);
    if (reader->uses_devices && !label.stands_in)
        recording_start_projection(reader);
    struct open_span *open = ARRAY_PUSH(stack->open);
    *open = (struct open_span){.span = {.start_ns = start_ns,
                                        .name = label.region_name,
                                        .category = label.category,
                                        .track = track,
                                        .kind = label.kind},
                               .ticks = ticks,
                               .args_offset = stack->args.size,
                               .is_of_framework = label.is_of_framework,
                               .stands_in = label.stands_in};
    buffer_put_slice(&stack->args, recording_name_args(reader, label));
}

bool recording_take_edge(struct recording_reader *reader, const struct entry *entry)
{
    struct recorded_writer *writer = reader->writer;
    writer->ticks += entry->ticks_since;
    if (reader->process == NO_INDEX)
        return false;
    if (entry->code == ENTRY_EXTENDED) {
        recording_note_newer(reader);
        return true;
    }
    if (entry->code < ENTRY_END) {
        open_region(reader, &writer->stacks[entry->code - ENTRY_BEGIN], writer->ticks, entry->name);
        return true;
    }
    struct span_stack *stack = &writer->stacks[entry->code - ENTRY_END];
    writer->last_ns = time_of_edge(reader, writer->ticks);
    if (stack->open.count)
        close_innermost(reader, writer, stack, writer->last_ns, false);
    else
        reader->orphan_ends++;
    return true;
}

/* Entries may have been dropped or overwritten since the last chunk; the thread knows what is open. */
bool recording_take_open_regions(struct recording_reader *reader, struct cursor cursor)
{
    struct recorded_writer *writer = reader->writer;
    struct open_regions_record record;
    cursor_copy(&cursor, &record, sizeof record);
    if (cursor.failed || !writer || reader->process == NO_INDEX || record.head.id >= STACK_COUNT)
        return false;
    struct span_stack *stack = &writer->stacks[record.head.id];
    writer->restated |= 1U << record.head.id;
    for (size_t depth = 0; depth < record.depth && cursor_left(&cursor) >= sizeof(struct open_region);
         depth++) {
        struct open_region region;
        cursor_copy(&cursor, &region, sizeof region);
        if (depth < stack->open.count && stack->open.items[depth].ticks == region.ticks)
            continue;
        close_beyond(reader, writer, stack, depth, writer->last_ns);
        open_region(reader, stack, region.ticks, region.name);
    }
    close_beyond(reader, writer, stack, record.depth, writer->last_ns);
    /* The thread lists only the outermost. The ends of the rest must not close those. */
    while (stack->open.count < record.depth && reader->unknown_regions++ < UNKNOWN_REGIONS_MAX)
        *ARRAY_PUSH(stack->open) = (struct open_span){.args_offset = stack->args.size, .is_unknown = true};
    return true;
}

void recording_settle_stacks(struct recording_reader *reader)
{
    struct recorded_writer *writer = reader->writer;
    for (unsigned i = 0; i < STACK_COUNT; i++)
        if (!(writer->restated >> i & 1))
            close_beyond(reader, writer, &writer->stacks[i], 0, writer->last_ns);
    writer->has_events = true;
}

bool recording_take_attributes(struct recording_reader *reader, struct cursor cursor)
{
    struct attributes_record record;
    cursor_copy(&cursor, &record, sizeof record);
    if (cursor.failed || !reader->writer || record.head.id >= STACK_COUNT)
        return false;
    struct span_stack *stack = &reader->writer->stacks[record.head.id];
    if (stack->open.count == 0)
        return false;
    struct open_span *open = &stack->open.items[stack->open.count - 1];
    reader->args.size = 0;
    if (!recording_read_args(reader, &cursor, open->ticks))
        return false;
    open->span.flags |= record.flags & (SPAN_HAS_BYTES | SPAN_COLLECTIVE);
    open->span.amount = record.flags & SPAN_HAS_BYTES ? record.bytes : open->span.amount;
    args_merge(&reader->text, slice_from(buffer_slice(&stack->args), open->args_offset),
               buffer_slice(&reader->args));
    stack->args.size = open->args_offset;
    buffer_put_slice(&stack->args, buffer_slice(&reader->text));
    return true;
}

bool recording_take_operator(struct recording_reader *reader, struct cursor cursor)
{
    struct record_head head;
    cursor_copy(&cursor, &head, sizeof head);
    if (cursor.failed || !reader->writer || head.id >= STACK_COUNT)
        return false;
    struct span_stack *stack = &reader->writer->stacks[head.id];
    return stack->open.count && operators_spell(&reader->operators, reader->sink, cursor, &stack->args);
}

void recording_project_open_regions(struct recording_reader *reader)
{
    for (size_t i = 0; i < reader->writers.count; i++) {
        struct recorded_writer *writer = &reader->writers.items[i];
        for (struct span_stack *stack = writer->stacks; stack < writer->stacks + STACK_COUNT; stack++)
            for (size_t depth = 0; depth < stack->open.count; depth++)
                if (is_projected(reader, &stack->open.items[depth]))
                    project_begin(reader, writer->process, &stack->open.items[depth]);
    }
}

void recording_list_open_regions(const struct recording_reader *reader, span_list *open)
{
    for (size_t i = 0; i < reader->writers.count; i++) {
        const struct recorded_writer *writer = &reader->writers.items[i];
        for (const struct span_stack *stack = writer->stacks; stack < writer->stacks + STACK_COUNT; stack++)
            for (size_t depth = 0; depth < stack->open.count; depth++)
                if (!stack->open.items[depth].is_unknown && !stack->open.items[depth].stands_in)
                    *ARRAY_PUSH(*open) =
                        (struct coming_span){.track = stack->open.items[depth].span.track,
                                             .start_ns = stack->open.items[depth].span.start_ns,
                                             .least_end_ns = OUTLASTS_ALL};
    }
}

void recording_finish_regions(struct recording_reader *reader)
{
    sink_ask_for_open_spans(reader->sink, NULL, NULL);
    for (size_t i = 0; i < reader->writers.count; i++)
        reader->last_ns = MAX_OF(reader->last_ns, reader->writers.items[i].last_ns);
    for (size_t i = 0; i < reader->writers.count; i++) {
        struct recorded_writer *writer = &reader->writers.items[i];
        for (struct span_stack *stack = writer->stacks; stack < writer->stacks + STACK_COUNT; stack++) {
            /* These calls have not returned, unless that was between the windows of a flight recorder. */
            for (size_t depth = 0; depth < stack->open.count && reader->snapshots.window_count <= 1; depth++)
                stack->open.items[depth].stands_in = false;
            close_beyond(reader, writer, stack, 0, reader->last_ns);
            free(stack->open.items);
            buffer_free(&stack->args);
        }
    }
    free(reader->writers.items);
    /* A flight recorder's windows begin and end in the middle of things. */
    if (!reader->snapshots.number && !reader->part.from_ns)
        sink_note_unpaired(reader->sink, reader->orphan_ends, reader->unfinished);
}
