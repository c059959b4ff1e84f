/* What projection.c, which joins and sweeps, shares with running/projection_delay.c, which feeds it a step at a
 * time. */
#pragma once
#include "base/dictionary.h"
#include "base/sorter.h"
#include "ingest/projection.h"

/* In the order in which they count at one instant. */
enum happening {
    RANGE_BEGINS,
    WORK_LAUNCHED,
    RANGE_ENDS
};

struct work {
    struct time_range time;
    uint32_t stream;
    uint32_t operations;
};

struct on_host {
    int64_t time_ns;
    union {
        uint64_t key; /* of a range */
        struct work work;
    };
    uint32_t thread, name;
    enum happening happening;
};

struct open_range {
    uint64_t key, first_sweep;
    uint32_t thread, name;
    ARRAY(struct work) streams;
};

struct swept_process {
    ARRAY(struct open_range) open;
    uint64_t closed_count;
};

struct projection {
    struct sink *sink;
    uint32_t (*track_of)(void *context, uint32_t stream);
    void *context;
    uint32_t scope;
    struct error failure;
    struct projection_delay *delay; /* NULL if all is done at the end */
    struct sorter *by_correlation, *by_time;
    bool has_work, has_ranges;
    ARRAY(struct swept_process) processes;
    uint64_t sweeps, crowded_count;
    struct buffer args;
};

void projection_push(struct projection *projection, uint32_t process, const struct on_host *event);
void projection_push_call(struct projection *projection, struct host_moment moment, uint64_t correlation);
void projection_push_work(struct projection *projection, uint32_t process, uint64_t correlation,
                          const struct work *work);

/* Each uses up what was pushed for it. */
void projection_join(struct projection *projection);
void projection_sweep(struct projection *projection);

struct projection_delay *projection_delay_new(struct projection *projection);
void projection_delay_free(struct projection_delay *delay);

void projection_delay_event(struct projection_delay *delay, uint32_t process, const struct on_host *event);
void projection_delay_call(struct projection_delay *delay, struct host_moment moment, uint64_t correlation);
void projection_delay_work(struct projection_delay *delay, uint32_t process, uint64_t correlation,
                           const struct work *work);

/* The join has found work with no call. */
void projection_delay_uncalled(struct projection_delay *delay, uint32_t process, uint64_t correlation);

/* Joins and sweeps all that is left. */
void projection_delay_finish(struct projection_delay *delay);
