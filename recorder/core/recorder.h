/* The core of the library that is loaded into recorded programs. It uses libc alone, never aborts, and leaves
 * errno as it was. Only GPULINE_CONFIG can make it print, and only that or --stacks installs a signal handler.
 * Apart from the attach functions, call nothing here unless one of them succeeded. */
#pragma once
#include <string.h>

#include "core/entries.h"
#include "core/pool.h"
#include "core/records.h"
#include "model/span.h"

#define EXPORTED __attribute__((visibility("default")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

FOR_EACH_ENTRY(RENAME_ENTRY)

/* Stands in for a library's function when libgpuline.so is loaded before that library. The version hides it
 * from the linker and from dlsym: a program still links the real library, and none concludes from us that it is
 * there. */
#define HOOK(result, name, parameters)                                                                         \
    EXPORTED result hook_##name parameters;                                                                    \
    __asm__(".symver hook_" #name ", " #name "@GPULINE_HOOKS");                                                \
    result hook_##name parameters

extern __attribute__((visibility("hidden"))) struct pool *_Atomic recorder_pool;
extern bool recorder_counts_cycles;

/* Whether this process is recorded, by gpuline record or by GPULINE_CONFIG. */
bool recorder_attach_any(void);

/* The same, by gpuline record alone. */
bool recorder_attach_to_launcher(void);

/* The same, with `source` among those wanted. */
bool recorder_attach(enum source_id source);

/* Whether it is among them. This does not attach. */
bool recorder_wants(enum source_id source);

static inline uint64_t recorder_ticks(void)
{
    return recorder_counts_cycles ? clock_cycles() : clock_now_ns();
}

/* What one thread writes to. All zeros has no room, which sends the first record down the slow path. */
struct chunk_writer {
    char *bytes;
    struct chunk *chunk;
    size_t used, capacity;
    size_t edge_limit;   /* a begin or an end fits while `used` is below it */
    uint64_t last_ticks; /* of the chunk's latest begin or end */
};

/* The bits and the arrays go by level, the outermost first. Deeper levels than they have are always recorded.
 */
struct thread_regions {
    size_t depth;
    uint64_t left_out, triggers, timed;
    uint64_t start_ticks[OPEN_REGIONS_MAX];
    uint32_t names[OPEN_REGIONS_MAX];
    uint64_t unwritten;                    /* its begin was dropped... */
    uint8_t dropped_for[OPEN_REGIONS_MAX]; /* ...and counted under this enum loss_cause */
};

struct recorder_thread {
    struct chunk_writer writer;
    bool busy;               /* a signal handler that records meanwhile must keep out */
    enum loss_cause refusal; /* why it last got no chunk */
    struct thread_regions stacks[STACK_COUNT];
};

extern _Thread_local struct recorder_thread recorder_thread;

static inline struct recorder_thread *recorder_this_thread(void)
{
    struct recorder_thread *thread = &recorder_thread;
    __asm__("" : "+r"(thread)); /* or the compiler looks the thread's address up again for each use */
    return thread;
}

/* Until recorder_leave. False if it was so already. */
static inline bool recorder_mark_busy(struct recorder_thread *thread)
{
    if (!LIKELY(!thread->busy))
        return false;
    thread->busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

/* The calling thread's state, marked busy until recorder_leave; NULL if it was so already. */
static inline struct recorder_thread *recorder_enter(void)
{
    struct recorder_thread *thread = recorder_this_thread();
    return recorder_mark_busy(thread) ? thread : NULL;
}

static inline void recorder_leave(struct recorder_thread *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread->busy = false;
}

static inline void recorder_count_loss(enum loss_cause cause)
{
    atomic_fetch_add_explicit(&recorder_pool->losses[cause], 1, memory_order_relaxed);
}

bool recorder_renew_chunk(struct recorder_thread *thread);

static inline bool recorder_has_room(struct recorder_thread *thread, size_t size)
{
    return __builtin_expect(thread->writer.used + size <= thread->writer.capacity, 1) ||
           recorder_renew_chunk(thread);
}

static inline bool chunk_has_room_for_edge(const struct chunk_writer *writer)
{
    return writer->used < writer->edge_limit;
}

static inline void chunk_publish_up_to(struct chunk_writer *writer, size_t used)
{
    writer->used = used;
    /* Release: the drain reads an entry only after it has seen the new offset. */
    atomic_store_explicit(&writer->chunk->used, (uint32_t)used, memory_order_release);
}

static inline void chunk_publish(struct chunk_writer *writer, const char *end)
{
    chunk_publish_up_to(writer, (size_t)(end - writer->bytes));
}

static inline void chunk_append(struct chunk_writer *writer, const void *record, size_t size)
{
    char *at = writer->bytes + writer->used;
    *at++ = ENTRY_RECORD;
    chunk_publish(writer, (char *)memcpy(at, record, size) + size);
}

/* Appends a record to the calling thread's chunk. False if there is no room; an event is then counted as
 * dropped. */
static inline bool recorder_write(const void *record, size_t size)
{
    struct recorder_thread *thread = recorder_enter();
    bool has_room = thread && recorder_has_room(thread, 1 + size);
    if (has_room) {
        chunk_append(&thread->writer, record, size);
    } else {
        struct record_head head;
        memcpy(&head, record, sizeof head);
        if (record_is_event(head.type))
            recorder_count_loss(thread ? thread->refusal : LOSS_IN_HANDLER);
    }
    if (thread)
        recorder_leave(thread);
    return has_room;
}

/* Appends a text record to the process's definitions, which the drain stores ahead of events. Slow. */
bool recorder_define(enum record_type type, uint32_t id, int64_t number, const char *text, size_t size);

uint32_t recorder_new_id(void);

/* The id of a string, defined on first use; 0 for NULL. Looking up a known one takes no lock. */
uint32_t recorder_string(const char *text);
uint32_t recorder_kernel_name(const char *text);

/* The name of a region of another kind or category than a plain one's. `category` is a string id. */
uint32_t recorder_label(enum span_kind kind, uint32_t category, const char *text);
uint32_t recorder_call_label(enum span_kind kind, uint32_t category, const char *text); /* see open_calls.h */

/* For a string literal: looked up once for each place that uses it. */
#define LITERAL(text) ONCE(recorder_string(text))
#define ONCE(lookup)                                                                                           \
    (__extension__({                                                                                           \
        static _Atomic uint32_t cached_id;                                                                     \
        uint32_t literal_id = atomic_load_explicit(&cached_id, memory_order_acquire);                          \
        if (!literal_id)                                                                                       \
            atomic_store_explicit(&cached_id, literal_id = (lookup), memory_order_release);                    \
        literal_id;                                                                                            \
    }))

#define FORMAT_AT(index) __attribute__((format(printf, index, (index) + 1)))

void recorder_note(const char *code, uint64_t count, const char *format, ...) FORMAT_AT(3);
void recorder_property(const char *key, const char *format, ...) FORMAT_AT(2);
void recorder_name_thread(uint32_t tid, const char *name);

/* Devices with the same `identity` are one, whichever process defines them. */
void recorder_define_device(uint32_t id, const char *name, const char *model, const char *identity,
                            bool own_clock);

struct pci_address {
    uint32_t domain, bus, device, function;
};

/* Says which GPU of the machine a defined device is, so that it gets that GPU's counters. Either may be NULL;
 * `uuid` is 16 bytes. */
void recorder_place_device(uint32_t id, const struct pci_address *address, const uint8_t *uuid);

void recorder_define_stream(uint32_t id, uint32_t device, const char *format, ...) FORMAT_AT(3);
