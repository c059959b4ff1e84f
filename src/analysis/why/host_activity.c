/* A thread's spans lie in lanes, one for each depth, and in each lane they are in order. So "the first call
 * after this time" is the earliest of each lane's answers. Each lane has a walker, which makes a question near
 * the last one cheap, and remembers the stretch in which it last found no call, so that regions are passed over
 * once.
 *
 * A region that is left open in each round adds a lane in each, so no question may visit them all. Lanes are
 * grouped by sixteen, and those groups again, each with the stretch in which none of it has a call; and the
 * lanes that have begun and not ended at a time are found by a binary search. */
#include "analysis/why/host-private.h"

#include <assert.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "query/stacks.h"

#define GROUP_BITS 4

static uint32_t *track_of_tid(struct host *host, uint32_t process, enum track_type type, int64_t tid)
{
    const int64_t key[] = {process, type, tid};
    return dictionary_at(&host->by_tid, KEY_OF(key));
}

struct host *host_new(struct trace_reader *reader)
{
    struct host *host = xcalloc(1, sizeof *host);
    host->reader = reader;
    host->threads = xcalloc(reader_catalog(reader)->tracks.count, sizeof(struct thread *));
    for (uint32_t i = 0; i < reader_catalog(reader)->tracks.count; i++) {
        const struct track *track = &reader_catalog(reader)->tracks.items[i];
        int64_t tid;
        if ((track->type == TRACK_THREAD || track->type == TRACK_RUNNING) &&
            integer_parse(slice_of(track->tid), &tid)) {
            *track_of_tid(host, track->process, track->type, tid) = i;
            /* Two compared runs may have the same numbers, and then only one has its events. */
            size_t lanes;
            reader_track_lanes(reader, i, &lanes);
            uint32_t *numbered = track_of_tid(host, NO_INDEX, track->type, tid);
            if (lanes > 0 || *numbered == DICTIONARY_ABSENT)
                *numbered = i;
        }
    }
    return host;
}

static void forget_threads(struct host *host)
{
    for (size_t track = 0; track < reader_catalog(host->reader)->tracks.count; track++) {
        struct thread *thread = host->threads[track];
        if (!thread)
            continue;
        for (size_t i = 0; i < thread->walker_count; i++)
            walker_free(&thread->walkers[i]);
        walker_free(&thread->running);
        for (unsigned level = 0; level <= thread->top_level; level++)
            free(thread->without_calls[level]);
        free(thread->from_here_down);
        free(thread);
        host->threads[track] = NULL;
    }
    host->bytes = 0;
}

void host_free(struct host *host)
{
    forget_threads(host);
    free(host->threads);
    dictionary_free(&host->by_tid);
    dictionary_free(&host->launchers);
    buffer_free(&host->storage);
    free(host);
}

static size_t count_at_level(const struct thread *thread, unsigned level)
{
    return thread->lane_count ? ((thread->lane_count - 1) >> (GROUP_BITS * level)) + 1 : 0;
}

static void index_lanes(struct thread *thread)
{
    while (count_at_level(thread, thread->top_level) > 1 << GROUP_BITS)
        thread->top_level++;
    for (unsigned level = 0; level <= thread->top_level; level++)
        thread->without_calls[level] = xcalloc(count_at_level(thread, level), sizeof(struct time_range));
    thread->from_here_down = xcalloc(thread->lane_count, sizeof(struct time_range));
    struct time_range time = {INT64_MAX, 0};
    for (size_t i = thread->lane_count; i-- > 0;) {
        time = (struct time_range){MIN_OF(time.from_ns, thread->lanes[i].start_ns),
                                   MAX_OF(time.to_ns, thread->lanes[i].end_ns)};
        thread->from_here_down[i] = time;
    }
}

size_t host_depth_at(const struct thread *thread, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = thread->lane_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (thread->from_here_down[middle].from_ns <= time_ns && time_ns < thread->from_here_down[middle].to_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct thread *add_thread(struct host *host, uint32_t index)
{
    const struct track *track = &reader_catalog(host->reader)->tracks.items[index];
    if (host->bytes > MAX_OF(reader_memory(host->reader) / 8, 16 * MIB))
        forget_threads(host);
    size_t count = 0, running_count;
    const struct lane *lanes =
        track->type == TRACK_RUNNING ? NULL : reader_track_lanes(host->reader, index, &count);
    size_t walker_count = MIN_OF(count, OWN_WALKERS_MAX);
    struct thread *thread = xcalloc(1, sizeof *thread + walker_count * sizeof(struct walker));
    thread->lanes = lanes;
    thread->lane_count = count;
    thread->walker_count = walker_count;
    index_lanes(thread);
    host->bytes += count * 2 * sizeof(struct time_range);
    for (size_t i = 0; i < walker_count; i++) {
        thread->walkers[i] = (struct walker){.reader = host->reader, .lane = &lanes[i]};
        host->bytes += MIN_OF(lanes[i].count, WALKER_SPANS) * sizeof(struct span);
    }
    uint32_t running = *track_of_tid(host, track->process, TRACK_RUNNING, leading_number(slice_of(track->tid)));
    if (running != DICTIONARY_ABSENT)
        thread->running = (struct walker){.reader = host->reader,
                                          .lane = reader_track_lanes(host->reader, running, &running_count)};
    return host->threads[index] = thread;
}

struct thread *host_thread_of(struct host *host, uint32_t index)
{
    assert(index < reader_catalog(host->reader)->tracks.count);
    return host->threads[index] ? host->threads[index] : add_thread(host, index);
}

struct walker *host_walker_of(struct thread *thread, size_t lane)
{
    struct walker *walker = &thread->walkers[MIN_OF(lane, thread->walker_count - 1)];
    if (walker->lane != &thread->lanes[lane]) {
        walker_free(walker);
        *walker = (struct walker){.reader = walker->reader, .lane = &thread->lanes[lane]};
    }
    return walker;
}

uint32_t host_thread_numbered(struct host *host, int64_t tid)
{
    uint32_t thread = *track_of_tid(host, NO_INDEX, TRACK_THREAD, tid);
    return thread == DICTIONARY_ABSENT ? *track_of_tid(host, NO_INDEX, TRACK_RUNNING, tid) : thread;
}

static bool is_timed_call(const struct span *span)
{
    return span_is_call(span) && span->end_ns > span->start_ns;
}

static const struct span *first_call_in_lane(struct walker *walker, struct time_range *quiet,
                                             struct time_range range)
{
    if (range.from_ns < quiet->from_ns || range.from_ns > quiet->to_ns)
        *quiet = (struct time_range){range.from_ns, range.from_ns};
    if (quiet->to_ns >= range.to_ns)
        return NULL;
    const struct span *span = walker_first_ending_after(walker, quiet->to_ns);
    while (span && !is_timed_call(span) && span->start_ns < range.to_ns)
        span = walker_forward(walker);
    if (span && !is_timed_call(span))
        quiet->to_ns = span->end_ns;
    else
        quiet->to_ns = span ? MAX_OF(span->start_ns, quiet->to_ns) : INT64_MAX;
    return span && span->start_ns < range.to_ns ? span : NULL;
}

/* Lowers `range->to_ns` to the start of each call that it finds. */
static bool first_call_among(struct thread *thread, unsigned level, size_t first, struct time_range *range,
                             struct found_span *call)
{
    bool found = false;
    size_t end = MIN_OF(first + (1 << GROUP_BITS), count_at_level(thread, level));
    for (size_t i = first; i < end && range->from_ns < range->to_ns; i++) {
        struct time_range *quiet = &thread->without_calls[level][i];
        if (quiet->from_ns <= range->from_ns && quiet->to_ns >= range->to_ns)
            continue;
        if (level == 0) {
            struct walker *walker = host_walker_of(thread, i);
            const struct span *span = first_call_in_lane(walker, quiet, *range);
            if (span) {
                found = true;
                *call = walker_found(walker);
                range->to_ns = span->start_ns;
            }
            continue;
        }
        found |= first_call_among(thread, level - 1, i << GROUP_BITS, range, call);
        const struct time_range *below = thread->without_calls[level - 1];
        *quiet = (struct time_range){INT64_MIN, INT64_MAX};
        for (size_t k = i << GROUP_BITS; k < MIN_OF((i + 1) << GROUP_BITS, count_at_level(thread, level - 1));
             k++)
            *quiet = (struct time_range){MAX_OF(quiet->from_ns, below[k].from_ns),
                                         MIN_OF(quiet->to_ns, below[k].to_ns)};
    }
    return found;
}

bool host_first_call(struct host *host, uint32_t index, struct time_range range, struct found_span *call)
{
    struct thread *thread = host_thread_of(host, index);
    return first_call_among(thread, thread->top_level, 0, &range, call);
}

struct time_range host_thread_time(struct host *host, uint32_t index)
{
    const struct thread *thread = host_thread_of(host, index);
    return thread->lane_count ? thread->from_here_down[0] : (struct time_range){0, 0};
}

int64_t host_woken_ns(struct host *host, uint32_t index, struct time_range range)
{
    struct thread *thread = host_thread_of(host, index);
    const struct span *first =
        thread->lane_count ? walker_first_ending_after(host_walker_of(thread, 0), range.from_ns) : NULL;
    return first && first->start_ns < range.to_ns ? MAX_OF(first->start_ns, range.from_ns) : range.from_ns;
}

bool host_region_with_role(struct host *host, uint32_t index, int64_t time_ns, unsigned role,
                           struct found_span *region)
{
    struct thread *thread = host_thread_of(host, index);
    for (size_t i = 0, depth = MIN_OF(host_depth_at(thread, time_ns), OWN_WALKERS_MAX - 1); i < depth; i++) {
        const struct span *span = walker_first_ending_after(host_walker_of(thread, i), time_ns);
        if (span && span->start_ns <= time_ns && span->role == role) {
            *region = walker_found(host_walker_of(thread, i));
            return true;
        }
    }
    return false;
}

bool host_region(struct host *host, uint32_t index, struct time_range range, struct found_span *region)
{
    struct thread *thread = host_thread_of(host, index);
    int64_t half_ns = (range.to_ns - range.from_ns) / 2;
    bool found = false;
    for (size_t i = host_depth_at(thread, range.from_ns + half_ns); i-- > 0;) {
        struct walker *walker = host_walker_of(thread, i);
        const struct span *span = walker_first_ending_after(walker, range.from_ns + half_ns);
        if (!span || span_is_call(span) || span->kind == KIND_MARK || span->kind == KIND_OMP ||
            MIN_OF(span->end_ns, range.to_ns) - MAX_OF(span->start_ns, range.from_ns) < MAX_OF(half_ns, 1))
            continue;
        bool is_operator = span->role == REGION_OPERATOR;
        if (!found || is_operator)
            *region = walker_found(walker);
        found = true;
        if (!is_operator)
            break;
    }
    return found;
}

bool host_innermost(struct host *host, uint32_t index, uint32_t kinds, struct time_range *piece,
                    struct found_span *innermost)
{
    struct thread *thread = host_thread_of(host, index);
    size_t depth = host_depth_at(thread, piece->to_ns - 1);
    if (depth < thread->lane_count && thread->from_here_down[depth].to_ns < piece->to_ns)
        piece->from_ns = MAX_OF(piece->from_ns, thread->from_here_down[depth].to_ns);
    for (size_t i = depth; i-- > 0;) {
        struct walker *walker = host_walker_of(thread, i);
        const struct span *span = walker_first_ending_after(walker, piece->to_ns - 1);
        if (span && span->start_ns < piece->to_ns) {
            piece->from_ns = MAX_OF(piece->from_ns, span->start_ns);
            if (!(kinds & KIND_BIT(span->kind)))
                continue;
            *innermost = walker_found(walker);
            return true;
        }
        span = walker_last_ending_by(walker, piece->to_ns - 1);
        piece->from_ns = MAX_OF(piece->from_ns, span ? span->end_ns : 0);
    }
    return false;
}

bool host_first_absence(struct host *host, uint32_t index, struct time_range range, struct time_range *time,
                        struct absence *absence)
{
    struct walker *running = &host_thread_of(host, index)->running;
    if (!running->lane)
        return false;
    int64_t left_ns = MAX_OF(range.from_ns, running->lane->start_ns);
    const struct span *span = walker_first_ending_after(running, left_ns);
    for (; span && span->start_ns <= left_ns && left_ns < range.to_ns; span = walker_forward(running))
        left_ns = span->end_ns;
    if (!span || left_ns >= range.to_ns)
        return false;
    struct found_span back = walker_found(running);
    *time = (struct time_range){left_ns, MIN_OF(back.span.start_ns, range.to_ns)};
    *absence = query_absence(host->reader, &back, &host->storage);
    return true;
}

struct time_range host_stretch_at(struct host *host, uint32_t index, int64_t time_ns)
{
    struct walker *running = &host_thread_of(host, index)->running;
    struct time_range stretch = ALL_TIME;
    if (!running->lane)
        return stretch;
    const struct span *span = walker_first_ending_after(running, time_ns);
    if (span && span->start_ns <= time_ns)
        return (struct time_range){span->start_ns, span->end_ns};
    stretch.to_ns = span ? span->start_ns : stretch.to_ns;
    span = walker_last_ending_by(running, time_ns);
    stretch.from_ns = span ? span->end_ns : stretch.from_ns;
    return stretch;
}

bool host_was_sampled_asleep(struct host *host, uint32_t index, struct time_range range)
{
    if (range.to_ns - range.from_ns < SILENCE_MIN_NS || !query_has_tracks(host->reader, TRACK_SAMPLES))
        return false;
    struct thread *thread = host_thread_of(host, index);
    if (!thread->knows_samples)
        thread->samples = query_samples_track(host->reader, index);
    thread->knows_samples = true;
    struct sample_cursor cursor = query_samples(host->reader, thread->samples, range);
    int64_t asleep_ns = 0;
    for (struct stack_sample sample; query_next_sample(&cursor, &sample);)
        asleep_ns = saturating_add(asleep_ns, sample.is_blocked ? sample.ns : 0);
    sample_cursor_close(&cursor);
    return asleep_ns > (range.to_ns - range.from_ns) / 2;
}
