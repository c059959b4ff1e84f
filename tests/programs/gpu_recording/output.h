/* Writes a .recording as the launcher's drain would. The simulation runs ahead of the drain: it posts parcels
 * of entries, each with the time at which a writer publishes it. Every 20 ms of simulated time a pass stores a
 * reading of the clock, the new definitions, and then the parcels that are due, in their writers' chunks. */
#pragma once
#include <stdio.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "core/records.h"
#include "model/span.h"

#define US INT64_C(1000)
#define MS INT64_C(1000000)
#define START_NS (5000 * NS_PER_SECOND)
#define PASS_NS (20 * MS)
#define RECORD_WORDS_MAX 48
#define STRING_SLOTS 1024

struct writer {
    struct writer *next;
    uint32_t process, tid;
    bool holds_definitions;
    uint64_t sequence, last_ticks;
    struct buffer chunk;
    size_t stored; /* of the chunk's bytes */
    struct {
        struct open_region open[OPEN_REGIONS_MAX];
        size_t depth;
    } stacks[STACK_COUNT];
};

/* What a process has defined. Texts are known by their addresses, so they must be constants. */
struct definitions {
    struct writer writer;
    struct {
        const char *text;
        uint32_t id;
    } strings[STRING_SLOTS];
};

struct parcel {
    struct writer *writer; /* NULL for the launcher's own records */
    int64_t due_ns;
    struct buffer items;
    uint64_t order;
};

struct record {
    union {
        struct record_head head;
        struct span_record span;
        struct range_record range;
        struct attributes_record attributes;
        uint64_t words[RECORD_WORDS_MAX];
    };
};

/* False, with errno, if the file cannot be written. */
bool output_open(const char *path);
bool output_close(bool is_cut_off);
uint64_t output_event_count(void);

uint32_t output_new_id(void);
void output_add_writer(struct writer *writer, uint32_t process, uint32_t tid);
void output_define(struct definitions *definitions, enum record_type type, uint32_t id, int64_t number,
                   const char *text);
uint32_t output_intern(struct definitions *definitions, enum record_type type, int64_t number,
                       const char *text);

/* The id of a stream that is defined only when the first span on it is stored, as CUDA's are. */
uint32_t output_promise_stream(struct definitions *definitions, uint32_t device, const char *name);

void parcel_add_record(struct parcel *parcel, const void *record);
void parcel_add_edge(struct parcel *parcel, unsigned code, int64_t time_ns, uint32_t name);

/* Leaves the parcel empty. A writer's parcels that are due together keep their order. */
void parcel_post(struct parcel *parcel, int64_t due_ns);

/* No parcel that is posted later may be due before `until_ns`. */
void output_drain(int64_t until_ns);

void record_add_arg(struct record *record, uint32_t key, enum record_arg_type type, size_t count,
                    const uint64_t *values);

/* The processor's counter, at 2.9 GHz. */
static inline uint64_t ticks_at(int64_t time_ns)
{
    return (uint64_t)time_ns * 29 / 10 + 777777;
}

static inline int64_t round_up(int64_t time_ns, int64_t interval_ns)
{
    return (time_ns / interval_ns + 1) * interval_ns;
}
