#include "core/regions.h"

#include <errno.h>

_Atomic ptrdiff_t region_thread_offset;
static _Atomic bool has_quick_way;

/* Ticks have no known rate here, so the one region that is timed reads the clock. */
static _Thread_local uint64_t timed_starts_ns[STACK_COUNT];

/* The thread-local variables of the libraries that a program starts with lie in one block beside the thread
 * pointer, at the same offsets in every thread. The initial-exec model relies on that, but dlopen then fails
 * once the block's spare room is gone. So we look: libc's are always in the block, and what lies between errno
 * and the thread pointer is in it too. That holds when we are preloaded, or linked into the program. */
void regions_prepare(void)
{
    has_quick_way =
        recorder_counts_cycles && !capture_name_rules && recorder_pool->choices.trigger == CAPTURE_ALWAYS;
    intptr_t base = (intptr_t)region_past_thread_pointer(0);
    intptr_t ours = (intptr_t)&recorder_thread - base, libcs = (intptr_t)&errno - base;
    if (has_quick_way && base && (libcs < 0 ? libcs < ours && ours < 0 : 0 < ours && ours < libcs))
        region_thread_offset = ours;
}

/* 0 for a level that is too deep, and for the one before the first. */
static uint64_t level_bit(size_t level)
{
    return level < OPEN_REGIONS_MAX ? UINT64_C(1) << level : 0;
}

/* A list of the program's regions to include does not hide the calls inside them. */
static bool is_wanted(enum region_stack which, unsigned rules)
{
    return capture_is_on() && !(rules & NAME_EXCLUDED) &&
           !(rules & NAME_NOT_INCLUDED && which == STACK_REGIONS);
}

/* These two apply pauses, filters and triggers. Each returns whether the region is recorded. */
static bool admit(struct thread_regions *stack, enum region_stack which, uint32_t name)
{
    uint64_t level = level_bit(stack->depth);
    unsigned rules = level ? capture_rules_of(name) : 0;
    if (rules & NAME_OPENS_CAPTURE) {
        stack->triggers |= level;
        capture_trigger_open();
    }
    if (rules & NAME_IS_TIMED && !stack->timed) {
        stack->timed = level;
        timed_starts_ns[which] = clock_now_ns();
    }
    if (level && !is_wanted(which, rules))
        stack->left_out |= level;
    return !(stack->left_out & level);
}

static bool release(struct thread_regions *stack, enum region_stack which)
{
    uint64_t level = level_bit(stack->depth - 1);
    bool recorded = !(stack->left_out & level);
    if (stack->triggers & level)
        capture_trigger_close();
    if (stack->timed & level &&
        clock_now_ns() - timed_starts_ns[which] > (uint64_t)recorder_pool->choices.slow_ns)
        pool_ask_for_snapshot(recorder_pool);
    stack->left_out &= ~level;
    stack->triggers &= ~level;
    stack->timed &= ~level;
    return recorded;
}

/* Time never runs backwards on a thread, though the counters of two cores can differ a little. */
static inline char *put_edge(struct chunk_writer *writer, unsigned code, uint64_t ticks)
{
    uint64_t since = ticks > writer->last_ticks ? ticks - writer->last_ticks : 0;
    writer->last_ticks += since;
    return region_put_varint(writer->bytes + writer->used, since << ENTRY_CODE_BITS | code);
}

static void push_and_leave(struct recorder_thread *thread, enum region_stack which, uint64_t ticks,
                           uint32_t name)
{
    struct thread_regions *stack = &thread->stacks[which];
    if (stack->depth < OPEN_REGIONS_MAX) {
        stack->start_ticks[stack->depth] = ticks;
        stack->names[stack->depth] = name;
    }
    stack->depth++;
    recorder_leave(thread);
}

static void pop_and_leave(struct recorder_thread *thread, enum region_stack which)
{
    thread->stacks[which].depth -= thread->stacks[which].depth > 0;
    recorder_leave(thread);
}

void region_finish_begin(uint32_t name, struct recorder_thread *thread, uint64_t ticks, enum region_stack which)
{
    struct chunk_writer *writer = &thread->writer;
    chunk_publish(writer, region_put_varint(put_edge(writer, ENTRY_BEGIN + which, ticks), name));
    push_and_leave(thread, which, writer->last_ticks, name);
}

void region_finish_end(struct recorder_thread *thread, enum region_stack which, uint64_t ticks)
{
    chunk_publish(&thread->writer, put_edge(&thread->writer, ENTRY_END + which, ticks));
    pop_and_leave(thread, which);
}

void region_begin_in_full(uint32_t name, enum region_stack which)
{
    struct recorder_thread *thread = recorder_this_thread();
    if (has_quick_way && region_begin_quickly(thread, which, name))
        return;
    if (!recorder_mark_busy(thread)) {
        if (is_wanted(which, capture_rules_of(name)))
            recorder_count_loss(LOSS_IN_HANDLER);
        return;
    }
    struct thread_regions *stack = &thread->stacks[which];
    if (!admit(stack, which, name)) {
        push_and_leave(thread, which, 0, name);
    } else if (recorder_has_room(thread, ENTRY_EDGE_MAX_BYTES)) {
        region_finish_begin(name, thread, recorder_ticks(), which);
    } else {
        recorder_count_loss(thread->refusal);
        stack->unwritten |= level_bit(stack->depth);
        if (stack->depth < OPEN_REGIONS_MAX)
            stack->dropped_for[stack->depth] = (uint8_t)thread->refusal;
        push_and_leave(thread, which, recorder_ticks(), name);
    }
}

static ALWAYS_INLINE void end_in_full(enum region_stack which, const uint64_t *given)
{
    if (!recorder_pool)
        return;
    struct recorder_thread *thread = recorder_this_thread();
    if (has_quick_way && region_end_quickly(thread, which, given))
        return;
    uint64_t ticks = given ? *given : recorder_ticks();
    if (!recorder_mark_busy(thread))
        return;
    struct thread_regions *stack = &thread->stacks[which];
    if (release(stack, which) && recorder_has_room(thread, ENTRY_EDGE_MAX_BYTES)) {
        region_finish_end(thread, which, ticks);
    } else {
        stack->unwritten &= ~level_bit(stack->depth - 1);
        pop_and_leave(thread, which);
    }
}

void region_end_in_full(enum region_stack which)
{
    end_in_full(which, NULL);
}

void region_end_in_full_at(enum region_stack which, uint64_t ticks)
{
    end_in_full(which, &ticks);
}

bool region_is_recorded(enum region_stack which)
{
    const struct thread_regions *stack = &recorder_thread.stacks[which];
    return stack->depth > OPEN_REGIONS_MAX || (stack->depth && !(stack->left_out >> (stack->depth - 1) & 1));
}

void region_write_attributes(const struct draft *draft)
{
    struct recorder_thread *thread =
        region_is_recorded((enum region_stack)draft->head.id) ? recorder_enter() : NULL;
    if (!thread)
        return;
    if (recorder_has_room(thread, 1 + (size_t)draft->head.words * 8))
        chunk_append(&thread->writer, draft, (size_t)draft->head.words * 8);
    else
        recorder_count_loss(LOSS_ARGUMENTS);
    recorder_leave(thread);
}

void region_write_event(const struct draft *draft)
{
    if (capture_is_on() && !(capture_rules_of(draft->head.id) & NAME_EXCLUDED))
        draft_write(draft);
}

void region_write_counter(uint32_t name, double value)
{
    struct counter_record record = {{RECORD_COUNTER, sizeof record / 8, name}, recorder_ticks(), value};
    if (capture_is_on() && !(capture_rules_of(name) & NAME_EXCLUDED))
        recorder_write(&record, sizeof record);
}

void region_check_time(uint32_t name, uint64_t duration_ns)
{
    if (capture_rules_of(name) & NAME_IS_TIMED && duration_ns > (uint64_t)recorder_pool->choices.slow_ns)
        pool_ask_for_snapshot(recorder_pool);
}
