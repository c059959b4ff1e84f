#include "query/segments.h"

#include <assert.h>

#include "query/reader-private.h"

/* A join, if there is one, comes first. */
static size_t first_segment(const struct trace_reader *reader)
{
    return segment_is_join(reader->store->plan.segments.items[0].segment);
}

size_t trace_segment_count(const struct trace_reader *reader)
{
    return reader->store->plan.segments.count - first_segment(reader);
}

bool trace_has_joint_links(const struct trace_reader *reader)
{
    return reader->has_joint_links;
}

const struct time_map *trace_segment_map(const struct trace_reader *reader, size_t segment)
{
    assert(segment < trace_segment_count(reader));
    return &reader->store->plan.segments.items[first_segment(reader) + segment].map;
}

struct catalog_offsets trace_segment_offsets(const struct trace_reader *reader, size_t segment)
{
    assert(segment < trace_segment_count(reader));
    return reader->store->plan.segments.items[first_segment(reader) + segment].offsets;
}

struct trace_reader *trace_remapped(const struct trace_reader *reader, const struct time_map *map,
                                    int64_t origin_ns, struct error *error)
{
    assert(trace_segment_count(reader) == 1);
    struct store_plan plan =
        store_plan_of_segment(reader->store->plan.segments.items[first_segment(reader)].segment, map);
    plan.frame.origin_ns = origin_ns;
    return reader_of_plan(plan, reader->store->name, reader->memory_bytes, error);
}

static void add_side(struct store_plan *plan, const struct trace_side *side, int64_t shift_ns)
{
    const struct store_plan *own = &side->reader->store->plan;
    for (size_t i = 0; i < own->segments.count; i++) {
        struct placed_segment *placed =
            store_plan_add(plan, own->segments.items[i].segment, &own->segments.items[i].map);
        placed->map.shift_ns = saturating_add(placed->map.shift_ns, shift_ns);
        placed->hides_messages = own->segments.items[i].hides_messages;
        placed->hides_events = side->is_hidden;
        placed->label = xstrdup(side->label);
    }
    for (size_t i = 0; i < own->frame.clocks.count; i++)
        catalog_add_clock(&plan->frame, slice_of(own->frame.clocks.items[i].name), own->frame.clocks.items[i]);
    if (!side->is_hidden)
        notes_merge(&plan->frame.notes, &side->reader->notes);
}

struct trace_reader *trace_side_by_side(const struct trace_side sides[2], struct error *error)
{
    const struct catalog *first = reader_catalog(sides[0].reader);
    /* A run with durations alone has no time to line up by. */
    bool has_times = catalog_has_times(first) && catalog_has_times(reader_catalog(sides[1].reader));
    int64_t lead_ns = has_times ? sides[0].anchor_ns - sides[1].anchor_ns : 0;
    int64_t origin_ns = saturating_add(first->origin_ns, MIN_OF(lead_ns, 0));
    struct store_plan plan = {.frame.origin_ns = MAX_OF(origin_ns, -TIME_LIMIT_NS + 1)};
    add_side(&plan, &sides[0], MAX_OF(-lead_ns, 0));
    add_side(&plan, &sides[1], MAX_OF(lead_ns, 0));
    return reader_of_plan(plan, reader_trace_name(sides[0].reader), reader_memory(sides[0].reader), error);
}
