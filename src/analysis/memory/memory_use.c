#include "analysis/memory/memory_use.h"

#include <assert.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "model/roles.h"
#include "query/links.h"
#include "query/stacks.h"

const char no_allocations_text[] = "The trace has no allocations. Record with gpuline, or turn on the memory "
                                   "events of the tool that made it, as with profile_memory=True.";

/* One walk over a process's allocations, from the trace's start to the range's end. */
struct pass {
    struct trace_reader *reader;
    struct span_cursor *marks;
    struct live_memory live;
    struct buffer storage;

    /* Of the latest event: */
    uint64_t number;
    struct found_span found;
    struct allocation allocation;
    struct memory_change change;
    struct memory_pool pool; /* as the event left it */
};

struct process_tracks {
    uint32_t process;
    const uint64_t *keys; /* each is the process above the track */
    size_t count;
};

static struct pass pass_open(struct trace_reader *reader, struct process_tracks tracks, int64_t to_ns)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct pass pass = {.reader = reader,
                        .marks = span_cursor_new(reader, (struct time_range){0, to_ns}, KIND_BIT(KIND_MARK)),
                        .live = {.catalog = catalog, .budget_bytes = reader_memory(reader) / 4}};
    for (size_t i = 0; i < tracks.count; i++)
        span_cursor_add_track(pass.marks, (uint32_t)tracks.keys[i]);
    return pass;
}

static void add_holes(struct pass *pass)
{
    const struct catalog *catalog = pass->live.catalog;
    uint32_t source = catalog->processes.items[catalog->tracks.items[pass->found.span.track].process].source;
    for (size_t i = 0; i < catalog->holes.count; i++)
        if (hole_hides_allocations(&catalog->holes.items[i], source))
            *ARRAY_PUSH(pass->live.holes) = catalog->holes.items[i].time;
}

static bool pass_next(struct pass *pass)
{
    for (const struct found_span *found; (found = span_cursor_next(pass->marks));) {
        pass->found = *found;
        if (!query_allocation(pass->reader, &pass->found, &pass->storage, &pass->allocation))
            continue;
        if (!pass->live.has_begun)
            add_holes(pass);
        if (live_memory_enter(&pass->live, &pass->found, &pass->allocation, &pass->change)) {
            assert(pass->live.pools.items);
            pass->pool = pass->live.pools.items[pass->change.pool];
            pass->number++;
            return true;
        }
    }
    return false;
}

static void pass_close(struct pass *pass)
{
    span_cursor_free(pass->marks);
    live_memory_free(&pass->live);
    buffer_free(&pass->storage);
}

static struct memory_use new_use(const struct pass *pass, uint32_t process)
{
    const struct memory_pool *pool = &pass->pool;
    struct memory_use use = {.process = process,
                             .name = pool->name,
                             .peak_allocated_bytes = NOT_GIVEN,
                             .before = {.is_stated = pool->is_stated, .reserved_bytes = NOT_GIVEN}};
    /* A stated total tells what there was before the first event too. */
    if (pool->is_stated && pass->change.bytes != NOT_GIVEN)
        use.before.allocated_bytes = MAX_OF(saturating_add(pool->allocated_bytes, -pass->change.bytes), 0);
    else
        use.before.is_stated = false;
    return use;
}

/* The level with which the pool enters the range. */
static void carry_in(struct memory_use *use, int64_t from_ns)
{
    use->start_bytes = use->before.is_stated ? use->before.allocated_bytes : NOT_GIVEN;
    use->peak_allocated_bytes = use->before.allocated_bytes;
    use->peak_reserved_bytes = use->before.reserved_bytes;
    use->peak_at_ns = from_ns;
}

static void take_event(struct memory_use *use, const struct pass *pass, struct time_range range)
{
    const struct memory_pool *pool = &pass->pool;
    use->lacks_addresses |= pass->allocation.address == NOT_GIVEN;
    if (pass->found.span.start_ns < range.from_ns) {
        use->peak_event = pass->number;
    } else {
        if (use->events_in_range++ == 0)
            carry_in(use, range.from_ns);
        use->frees += pass->allocation.frees;
        use->allocations += !pass->allocation.frees;
        use->lacks_total |= !pool->is_stated;
        use->peak_reserved_bytes = MAX_OF(use->peak_reserved_bytes, pool->reserved_bytes);
        if (pool->allocated_bytes > use->peak_allocated_bytes) {
            use->peak_allocated_bytes = pool->allocated_bytes;
            use->peak_at_ns = pass->found.span.start_ns;
            use->peak_event = pass->number;
            use->peak_span = pass->found.ref;
            use->has_peak_span = true;
        }
    }
    use->before = *pool;
    use->latest_ns = pass->found.span.start_ns;
}

static bool has_hole_in(const struct live_memory *live, struct time_range range)
{
    for (size_t i = 0; i < live->holes.count; i++)
        if (live->holes.items[i].from_ns < range.to_ns && live->holes.items[i].to_ns > range.from_ns)
            return true;
    return false;
}

/* A level from before a hole says nothing of the time after it. */
static void forget_if_stale(struct memory_use *use, const struct live_memory *live, struct time_range range)
{
    if (use->events_in_range == 0 && use->latest_ns < range.from_ns &&
        has_hole_in(live, (struct time_range){use->latest_ns, range.from_ns})) {
        use->before = (struct memory_pool){.reserved_bytes = NOT_GIVEN};
        use->peak_event = 0;
    }
}

static void find_peaks(struct trace_reader *reader, struct process_tracks tracks, struct time_range range,
                       memory_uses *uses)
{
    size_t first = uses->count;
    struct pass pass = pass_open(reader, tracks, range.to_ns);
    while (pass_next(&pass)) {
        if (first + pass.change.pool == uses->count)
            *ARRAY_PUSH(*uses) = new_use(&pass, tracks.process);
        assert(uses->items && first + pass.change.pool < uses->count); /* pools are numbered as they come */
        struct memory_use *use = &uses->items[first + pass.change.pool];
        if (pass.found.span.start_ns >= range.from_ns)
            forget_if_stale(use, &pass.live, range);
        take_event(use, &pass, range);
    }
    /* That recording ended is no hole in what was recorded. */
    struct time_range recorded = {range.from_ns, MIN_OF(range.to_ns, query_extent(reader, UINT32_MAX).to_ns)};
    for (size_t i = first; i < uses->count; i++) {
        struct memory_use *use = &uses->items[i];
        forget_if_stale(use, &pass.live, range);
        if (use->events_in_range == 0) {
            carry_in(use, range.from_ns);
            use->lacks_total = !use->before.is_stated;
        }
        use->has_hole = has_hole_in(&pass.live, recorded);
        bool ends_known = use->before.is_stated &&
                          !has_hole_in(&pass.live, (struct time_range){use->latest_ns, recorded.to_ns});
        use->end_bytes = ends_known ? use->before.allocated_bytes : NOT_GIVEN;
    }
    notes_add(reader_notes(reader), "too-many-blocks", pass.live.was_too_big,
              "a process has more blocks or pools of memory than can be followed, so some are in no figure or "
              "have no holder");
    pass_close(&pass);
}

/* The innermost span of the host around an allocation: the call that made it, where the mark is on a device. */
static bool find_maker(struct trace_reader *reader, struct span_ref ref, struct found_span *maker)
{
    struct found_span mark = {.ref = ref};
    if (!reader_span(reader, ref, &mark.span))
        return false;
    if (reader_catalog(reader)->tracks.items[mark.span.track].type == TRACK_THREAD)
        return query_parent(reader, &mark, maker);
    return query_launcher(reader, ref, maker);
}

/* Operators allocate by calling others, so the outermost is the one that the program called. */
static struct memory_holder holder_of(struct trace_reader *reader, struct span_ref mark)
{
    struct found_span span, outermost_operator = {0}, region = {0}, call = {.ref = mark};
    uint32_t stack = query_stack(reader, mark);
    for (bool more = find_maker(reader, mark, &span); more; more = query_parent(reader, &span, &span)) {
        if (span.span.kind != KIND_REGION) {
            call = span;
            stack = stack ? stack : query_stack(reader, span.ref);
        } else if (span.span.role == REGION_OPERATOR) {
            outermost_operator = span;
        } else if (!region.span.name) {
            region = span;
        }
    }
    span = outermost_operator.span.name ? outermost_operator : region.span.name ? region : call;
    return (struct memory_holder){.name = span.span.name, .stack = stack, .span = span.ref};
}

static int compare_holders(const void *left, const void *right)
{
    const struct memory_holder *a = left, *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->name, b->name);
}

/* Holders with one name and one line of the user's code are one. */
static void put_holder_key(struct buffer *key, struct trace_reader *reader, struct memory_holder holder,
                           struct list_reader *list)
{
    struct stack_frame frame;
    key->size = 0;
    buffer_put_sized(key, reader_string(reader, holder.name));
    if (holder.stack && query_own_frame(reader, holder.stack, list, &frame)) {
        buffer_put_sized(key, frame.function);
        buffer_put_sized(key, frame.file);
        buffer_put_signed(key, frame.line);
    }
}

static void add_holders(struct memory_use *use, const struct pass *pass)
{
    struct dictionary places = {0};
    struct buffer key = {0};
    struct list_reader list = {0};
    for (size_t i = 0; i < pass->live.blocks.count; i++) {
        const struct memory_block *block = &pass->live.blocks.items[i];
        if (block->pool != pass->change.pool)
            continue;
        struct memory_holder holder = holder_of(pass->reader, block->made_by);
        put_holder_key(&key, pass->reader, holder, &list);
        uint32_t *place = dictionary_at(&places, buffer_slice(&key));
        if (*place == DICTIONARY_ABSENT) {
            *place = (uint32_t)use->holders.count;
            *ARRAY_PUSH(use->holders) = holder;
        }
        struct memory_holder *known = &use->holders.items[*place];
        known->bytes = saturating_add(known->bytes, block->bytes);
        if (known->blocks++ == 0 || block->bytes > known->largest_bytes) {
            known->largest_bytes = block->bytes;
            known->span = holder.span;
        }
        use->unattributed_bytes = MAX_OF(use->unattributed_bytes - block->bytes, 0);
    }
    sort_items(use->holders.items, use->holders.count, sizeof *use->holders.items, compare_holders);
    list_reader_free(&list);
    buffer_free(&key);
    dictionary_free(&places);
}

/* Python's frames are many, and mostly wrappers. */
static void name_peak(struct trace_reader *reader, struct memory_use *use)
{
    struct found_span span;
    bool more = use->has_peak_span && find_maker(reader, use->peak_span, &span);
    if (more)
        use->peak_span = span.ref;
    for (; more; more = query_parent(reader, &span, &span))
        if (span.span.role != REGION_PYTHON_FRAME || use->peak_in.count == 0)
            *ARRAY_PUSH(use->peak_in) = span.span.name;
    for (size_t i = 0, k = use->peak_in.count; i + 1 < k; i++) {
        uint32_t inner = use->peak_in.items[i];
        use->peak_in.items[i] = use->peak_in.items[--k];
        use->peak_in.items[k] = inner;
    }
}

static void find_holders(struct trace_reader *reader, struct process_tracks tracks, struct time_range range,
                         struct memory_use *uses, size_t count)
{
    uint64_t last_event = 0;
    for (size_t i = 0; i < count; i++) {
        last_event = MAX_OF(last_event, uses[i].peak_event);
        uses[i].unattributed_bytes = uses[i].peak_allocated_bytes;
        name_peak(reader, &uses[i]);
    }
    struct pass pass = pass_open(reader, tracks, range.to_ns);
    while (pass.number < last_event && pass_next(&pass))
        if (pass.change.pool < count && uses[pass.change.pool].peak_event == pass.number)
            add_holders(&uses[pass.change.pool], &pass);
    pass_close(&pass);
}

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

memory_uses memory_uses_find(struct trace_reader *reader, struct time_range range)
{
    const struct catalog *catalog = reader_catalog(reader);
    ARRAY(uint64_t) keys = {0};
    for (size_t i = 0; i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[i];
        if (track->type == TRACK_THREAD || track->type == TRACK_DEVICE_SIDE || track->type == TRACK_ASYNC)
            *ARRAY_PUSH(keys) = (uint64_t)track->process << 32 | i;
    }
    sort_items(keys.items, keys.count, sizeof *keys.items, compare_keys);
    memory_uses uses = {0};
    for (size_t at = 0; at < keys.count;) {
        struct process_tracks tracks = {.process = (uint32_t)(keys.items[at] >> 32), .keys = &keys.items[at]};
        for (; at < keys.count && keys.items[at] >> 32 == tracks.process; at++)
            tracks.count++;
        size_t first = uses.count;
        find_peaks(reader, tracks, range, &uses);
        if (uses.count > first)
            find_holders(reader, tracks, range, &uses.items[first], uses.count - first);
    }
    free(keys.items);
    return uses;
}

void memory_uses_free(memory_uses *uses)
{
    for (size_t i = 0; i < uses->count; i++) {
        free(uses->items[i].peak_in.items);
        free(uses->items[i].holders.items);
    }
    free(uses->items);
}

void memory_use_put_label(struct buffer *out, const struct catalog *catalog, const struct memory_use *use)
{
    pool_put_name(out, catalog, use->name);
    buffer_put_string(out, use->name.is_frameworks ? " tensors of " : " memory of ");
    catalog_label_group(catalog, &(struct track){.process = use->process, .device = NO_INDEX}, out);
}

bool memory_use_has_counter(const struct memory_use *use, const struct catalog *catalog,
                            const struct track *track)
{
    if (track->type != TRACK_COUNTER || track->process != use->process)
        return false;
    struct buffer start = {0};
    pool_put_name(&start, catalog, use->name);
    buffer_put_string(&start, use->name.is_frameworks ? " tensors " : " memory ");
    struct slice name = slice_of(track->name);
    bool is_its = slice_starts_with(name, buffer_string(&start)) &&
                  (slice_starts_with(slice_from(name, start.size), "allocated") ||
                   slice_is(slice_from(name, start.size), "reserved"));
    buffer_free(&start);
    return is_its;
}
