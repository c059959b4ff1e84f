#include "ranges/ranges.h"

#include <stdio.h>

#define DOMAINS_PER_THREAD 16
/* Deeper levels are always recorded, and never open capture. */
#define TRACKED_LEVELS 64
#define RANGE_RECORDED (UINT64_C(1) << 32)
#define RANGE_TRIGGERED (UINT64_C(1) << 33)

struct nesting {
    uint32_t domain;
    int depth;
    uint64_t unrecorded, triggers; /* bits by level */
};

/* An end closes the latest begin of its thread and domain, so one that finds no room cannot just be dropped. It
 * is owed, and the thread writes no other edge until it has paid. */
struct owed_end {
    uint64_t ticks;
    uint32_t domain, count; /* past TRACKED_LEVELS, ends share the last one's time */
};

struct thread_ranges {
    struct nesting nestings[DOMAINS_PER_THREAD];
    size_t paid, owed;
    struct owed_end ends[TRACKED_LEVELS];
};

static _Thread_local struct thread_ranges thread_ranges;

static inline struct thread_ranges *this_thread(void)
{
    struct thread_ranges *thread = &thread_ranges;
    __asm__("" : "+r"(thread)); /* as in recorder_this_thread */
    return thread;
}

/* --capture-range is "name", in any domain, or "name@domain". */
static uint32_t trigger_name, trigger_short_name, trigger_domain;

bool ranges_attach(enum source_id source)
{
    if (!recorder_attach(source))
        return false;
    recorder_define(RECORD_RANGES_USED, 0, 0, "", 0);
    if (recorder_pool->choices.trigger == CAPTURE_BY_RANGE && !trigger_name) {
        char name[CAPTURE_NAME_MAX];
        snprintf(name, sizeof name, "%.*s", CAPTURE_NAME_MAX - 1, recorder_pool->choices.capture_name);
        uint32_t whole = recorder_string(name);
        char *at = strrchr(name, '@');
        if (at) {
            *at = '\0';
            trigger_short_name = recorder_string(name);
            trigger_domain = recorder_string(at + 1);
        }
        trigger_name = whole;
    }
    return true;
}

static bool opens_capture(const struct range_record *range)
{
    bool opens = trigger_name &&
                 (range->head.id == trigger_name ||
                  (trigger_domain && range->head.id == trigger_short_name && range->scope == trigger_domain));
    if (opens)
        capture_trigger_open();
    return opens;
}

/* The domain's, or a free one; NULL if this thread has ranges open in too many. */
static struct nesting *nesting_of(struct thread_ranges *thread, uint32_t domain)
{
    struct nesting *all = thread->nestings, *unused = NULL;
    for (struct nesting *nesting = all; nesting < all + DOMAINS_PER_THREAD; nesting++) {
        if (nesting->domain == domain)
            return nesting;
        unused = unused || nesting->depth ? unused : nesting;
    }
    if (unused)
        unused->domain = domain;
    return unused;
}

/* False if there is no room. */
static inline bool write_range(struct draft *draft)
{
    draft->range.ticks = recorder_ticks();
    if (draft->head.words == sizeof draft->range / 8 && draft->range.scope == 0 && draft->range.handle == 0) {
        draft->head.words = RANGE_SHORT_WORDS;
        return recorder_write(draft, (size_t)RANGE_SHORT_WORDS * 8);
    }
    return recorder_write(draft, (size_t)draft->head.words * 8);
}

static inline bool write_end(struct draft *draft, uint32_t handle)
{
    draft->head.type = RECORD_END;
    draft->range.handle = handle;
    return write_range(draft);
}

static __attribute__((noinline)) void owe_end(struct thread_ranges *thread, const struct draft *end)
{
    if (end->head.words > sizeof end->range / 8)
        recorder_count_loss(LOSS_ARGUMENTS);
    if (thread->owed < TRACKED_LEVELS)
        thread->ends[thread->owed++] =
            (struct owed_end){.ticks = recorder_ticks(), .domain = end->range.scope, .count = 1};
    else if (thread->ends[TRACKED_LEVELS - 1].domain == end->range.scope)
        thread->ends[TRACKED_LEVELS - 1].count++;
}

/* False if there is still no room. */
static __attribute__((noinline)) bool pay_ends(struct thread_ranges *thread)
{
    for (; thread->paid < thread->owed; thread->paid++) {
        for (struct owed_end *owed = &thread->ends[thread->paid]; owed->count; owed->count--) {
            struct range_record end = {.head = {.type = RECORD_END, .words = sizeof end / 8},
                                       .ticks = owed->ticks,
                                       .scope = owed->domain};
            if (!recorder_write(&end, sizeof end))
                return false;
        }
    }
    thread->paid = thread->owed = 0;
    return true;
}

static inline bool write_nested_begin(struct thread_ranges *thread, struct draft *draft)
{
    if (!thread->owed || pay_ends(thread))
        return write_range(draft);
    recorder_count_loss(recorder_thread.refusal);
    return false;
}

static bool is_wanted(const struct draft *draft)
{
    return capture_is_on() && !(capture_rules_of(draft->head.id) & (NAME_EXCLUDED | NAME_NOT_INCLUDED));
}

int ranges_push(struct draft *draft)
{
    struct thread_ranges *thread = this_thread();
    struct nesting *nesting = nesting_of(thread, draft->range.scope);
    if (!nesting) {
        recorder_note("too-many-domains", 1,
                      "a thread had ranges open in more than %d domains; a further range was left out",
                      DOMAINS_PER_THREAD);
        return -1;
    }
    uint64_t level = nesting->depth < TRACKED_LEVELS ? UINT64_C(1) << nesting->depth : 0;
    if (level && opens_capture(&draft->range))
        nesting->triggers |= level;
    if ((!is_wanted(draft) && level) || !write_nested_begin(thread, draft))
        nesting->unrecorded |= level;
    return nesting->depth++;
}

/* Inlined, so that a plain pop pays nothing for arguments. */
static inline __attribute__((always_inline)) int pop(struct draft *more)
{
    struct thread_ranges *thread = this_thread();
    struct nesting *nesting = nesting_of(thread, more->range.scope);
    if (!nesting)
        return -1;
    bool is_paid_up = !thread->owed || pay_ends(thread);
    if (nesting->depth == 0) {
        /* It is recorded so that the trace gets a note. */
        if (capture_is_on() && is_paid_up)
            write_end(more, 0);
        return -1;
    }
    uint64_t level = --nesting->depth < TRACKED_LEVELS ? UINT64_C(1) << nesting->depth : 0;
    if (!(nesting->unrecorded & level) && !(is_paid_up && write_end(more, 0)))
        owe_end(thread, more);
    if (nesting->triggers & level)
        capture_trigger_close();
    nesting->unrecorded &= ~level;
    nesting->triggers &= ~level;
    return nesting->depth;
}

int ranges_pop_with(struct draft *more)
{
    return pop(more);
}

int ranges_pop(uint32_t domain)
{
    struct draft draft;
    range_draft(&draft, 0, domain);
    return pop(&draft);
}

bool ranges_are_open(uint32_t domain)
{
    const struct nesting *nesting = nesting_of(this_thread(), domain);
    return nesting && nesting->depth > 0;
}

static uint64_t start(struct draft *draft, uint32_t flag)
{
    static _Atomic uint32_t last_handle;
    while (draft->range.handle == 0)
        draft->range.handle =
            (atomic_fetch_add_explicit(&last_handle, 1, memory_order_relaxed) + 1) & ~RANGE_ON_THREAD;
    draft->range.handle |= flag;
    uint64_t range = draft->range.handle | (opens_capture(&draft->range) ? RANGE_TRIGGERED : 0);
    return is_wanted(draft) && write_range(draft) ? range | RANGE_RECORDED : range;
}

uint64_t ranges_start(struct draft *draft)
{
    return start(draft, 0);
}

uint64_t ranges_start_on_thread(struct draft *draft)
{
    return start(draft, RANGE_ON_THREAD);
}

void ranges_end_with(uint64_t range, struct draft *more)
{
    if (range & RANGE_RECORDED)
        write_end(more, (uint32_t)range);
    if (range & RANGE_TRIGGERED)
        capture_trigger_close();
}

void ranges_end(uint64_t range)
{
    struct draft draft;
    range_draft(&draft, 0, 0);
    ranges_end_with(range, &draft);
}

void ranges_mark(const struct draft *draft)
{
    if (!capture_is_on())
        return;
    /* A span's head is longer than a range's, so a full draft's arguments would not fit in another. */
    struct {
        struct span_record span;
        uint64_t arguments[DRAFT_WORDS];
    } mark;
    uint64_t now = recorder_ticks();
    size_t argument_words = draft->head.words - sizeof draft->range / 8;
    mark.span = (struct span_record){.head = {.type = RECORD_SPAN,
                                              .words = (uint16_t)(sizeof mark.span / 8 + argument_words),
                                              .id = draft->head.id},
                                     .category = draft->range.scope,
                                     .kind = KIND_MARK,
                                     .roles = SPAN_IN_TICKS,
                                     .start = now,
                                     .end = now};
    memcpy(mark.arguments, draft->words + sizeof draft->range / 8, argument_words * 8);
    recorder_write(&mark, (size_t)mark.span.head.words * 8);
}
