/* Regions that nest on a thread, at the least cost: a begin or an end is one reading of the counter and a few
 * bytes. A region is recorded whole if capture was on at its start. */
#pragma once
#include <endian.h>

#include "core/capture.h"
#include "core/draft.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Where every thread's recorder_thread lies, counted from its thread pointer. It is 0 unless that is so and the
 * quick way is open to this process. */
extern __attribute__((visibility("hidden"))) _Atomic ptrdiff_t region_thread_offset;

/* Once the process has its pool. */
void regions_prepare(void);

/* On other processors, the pointer counts as 0. */
static inline void *region_past_thread_pointer(ptrdiff_t offset)
{
    void *address = NULL;
#if defined(__x86_64__)
    __asm__("add %%fs:0, %0" : "=r"(address) : "0"(offset) : "cc");
#elif defined(__aarch64__)
    address = (char *)__builtin_thread_pointer() + offset;
#else
    (void)offset;
#endif
    return address;
}

static inline char *region_put_varint(char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

/* For a thread that is marked busy, and has room. They write the edge, change the depth and leave. */
void region_finish_begin(uint32_t name, struct recorder_thread *thread, uint64_t ticks,
                         enum region_stack which);
void region_finish_end(struct recorder_thread *thread, enum region_stack which, uint64_t ticks);

/* An edge this soon after the last fits a varint of two bytes. */
#define REGION_SOON_TICKS (1 << (14 - ENTRY_CODE_BITS))

/* That varint, with no loop: adding its upper seven bits again moves them up by one. */
static inline void region_put_soon(char *at, unsigned code, uint64_t since)
{
    uint64_t upper = since & ~(0x7fU >> ENTRY_CODE_BITS);
    uint16_t pair = htole16((uint16_t)(((since + upper) << ENTRY_CODE_BITS) + 0x80 + code));
    memcpy(at, &pair, sizeof pair);
}

/* The quick way is for a process with no filters and no triggers, whose ticks are cycles. Its only calls come
 * last, so it saves no registers. Each of these two is false if it has done nothing, as something is unusual.
 */
static ALWAYS_INLINE bool region_begin_quickly(struct recorder_thread *thread, enum region_stack which,
                                               uint32_t name)
{
    if (!recorder_mark_busy(thread))
        return false;
    struct thread_regions *stack = &thread->stacks[which];
    struct chunk_writer *writer = &thread->writer;
    size_t depth = stack->depth;
    if (!LIKELY(depth < OPEN_REGIONS_MAX)) {
        recorder_leave(thread);
        return false;
    }
    if (!LIKELY(!capture_is_paused())) {
        stack->left_out |= UINT64_C(1) << depth;
    } else if (LIKELY(chunk_has_room_for_edge(writer))) {
        size_t used = writer->used;
        uint64_t ticks = clock_cycles(), since = ticks - writer->last_ticks;
        if (!LIKELY(since < REGION_SOON_TICKS && name < 0x80)) {
            region_finish_begin(name, thread, ticks, which);
            return true;
        }
        char *bytes = writer->bytes;
        stack->start_ticks[depth] = writer->last_ticks = ticks;
        stack->names[depth] = name;
        region_put_soon(bytes + used, ENTRY_BEGIN + which, since);
        bytes[used + 2] = (char)name;
        chunk_publish_up_to(writer, used + 3);
    } else {
        recorder_leave(thread);
        return false;
    }
    stack->depth = depth + 1;
    recorder_leave(thread);
    return true;
}

/* With no `given` ticks, the counter is read here, and only if the region is recorded. */
static ALWAYS_INLINE bool region_end_quickly(struct recorder_thread *thread, enum region_stack which,
                                             const uint64_t *given)
{
    if (!recorder_mark_busy(thread))
        return false;
    struct thread_regions *stack = &thread->stacks[which];
    struct chunk_writer *writer = &thread->writer;
    size_t level = stack->depth - 1;
    if (!LIKELY(level < OPEN_REGIONS_MAX)) {
        recorder_leave(thread);
        return false;
    }
    if (!LIKELY(!(stack->left_out >> level & 1))) {
        stack->left_out ^= UINT64_C(1) << level;
    } else if (LIKELY(chunk_has_room_for_edge(writer))) {
        size_t used = writer->used;
        uint64_t ticks = given ? *given : clock_cycles(), since = ticks - writer->last_ticks;
        if (!LIKELY(since < REGION_SOON_TICKS)) {
            region_finish_end(thread, which, ticks);
            return true;
        }
        writer->last_ticks = ticks;
        region_put_soon(writer->bytes + used, ENTRY_END + which, since);
        chunk_publish_up_to(writer, used + 2);
    } else {
        recorder_leave(thread);
        return false;
    }
    stack->depth = level;
    recorder_leave(thread);
    return true;
}

/* NULL if it takes a call to find, or the quick way is closed. */
static inline struct recorder_thread *region_thread_at_hand(void)
{
    ptrdiff_t offset = atomic_load_explicit(&region_thread_offset, memory_order_relaxed);
    if (!LIKELY(offset))
        return NULL;
    struct recorder_thread *thread = region_past_thread_pointer(offset);
    if (!thread)
        __builtin_unreachable();
    return thread;
}

/* These deal with every case. An end in a process that has no pool does nothing. */
void region_begin_in_full(uint32_t name, enum region_stack which);
void region_end_in_full(enum region_stack which);
void region_end_in_full_at(enum region_stack which, uint64_t ticks);

/* `name` is the id of a string or a label. */
static ALWAYS_INLINE void region_begin(enum region_stack which, uint32_t name)
{
    struct recorder_thread *thread = region_thread_at_hand();
    if (!thread || !region_begin_quickly(thread, which, name))
        region_begin_in_full(name, which);
}

/* An end with no begin is recorded too, so that the trace gets a note. */
static ALWAYS_INLINE void region_end(enum region_stack which)
{
    struct recorder_thread *thread = region_thread_at_hand();
    if (!thread || !region_end_quickly(thread, which, NULL))
        region_end_in_full(which);
}

static ALWAYS_INLINE void region_end_at(enum region_stack which, uint64_t ticks)
{
    struct recorder_thread *thread = region_thread_at_hand();
    if (!thread || !region_end_quickly(thread, which, &ticks))
        region_end_in_full_at(which, ticks);
}

/* Starts attributes for the innermost region, to which arguments can be added. */
static inline void draft_attributes(struct draft *draft, enum region_stack which)
{
    draft->attributes =
        (struct attributes_record){.head = {RECORD_ATTRIBUTES, sizeof draft->attributes / 8, which}};
}

static inline bool draft_has_attributes(const struct draft *draft)
{
    return draft->head.words > sizeof draft->attributes / 8 || draft->attributes.flags;
}

static inline void draft_region_bytes(struct draft *draft, uint64_t bytes)
{
    draft->attributes.bytes = (int64_t)(bytes & INT64_MAX);
    draft->attributes.flags |= SPAN_HAS_BYTES;
}

/* Whether a region is open, and the innermost is recorded. */
bool region_is_recorded(enum region_stack which);
void region_write_attributes(const struct draft *draft);

/* Starts an event of this thread, between two readings of recorder_ticks. */
static inline void draft_event(struct draft *draft, enum span_kind kind, uint32_t name, uint64_t start,
                               uint64_t end)
{
    draft_span(draft, kind, name, start, end);
    draft->span.roles = SPAN_IN_TICKS;
}

/* Unless capture is off, or its name is excluded. */
void region_write_event(const struct draft *draft);
void region_write_counter(uint32_t name, double value);

/* Asks for a snapshot if this is the name to watch, and it took too long. */
void region_check_time(uint32_t name, uint64_t duration_ns);
