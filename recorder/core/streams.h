/* A vendor's numbers for its devices and streams, mapped to our ids. Each is defined on first sight, because
 * records that use them may come before those that describe them. Thread-safe. */
#pragma once
#include "core/foreign_clock.h"
#include "core/handle_map.h"

struct stream_table {
    const char *vendor;
    struct foreign_clock clock;
    pthread_mutex_t lock;
    struct handle_map devices, streams;
};

#define STREAM_TABLE(name)                                                                                     \
    {                                                                                                          \
        .vendor = (name), .lock = PTHREAD_MUTEX_INITIALIZER                                                    \
    }

/* Rows for what happens on a device outside its streams. Their keys are above any of a vendor's. */
enum device_row {
    ROW_MEMORY,
    ROW_UNIFIED_MEMORY,
    ROW_WAITS,
    ROW_COPIES,
};

/* `uuid` is 16 bytes, or NULL; with one, processes that number the device differently still agree on it. Gives
 * its id. */
uint32_t streams_describe_device(struct stream_table *table, uint32_t number, const char *model,
                                 const uint8_t *uuid);
uint32_t streams_device(struct stream_table *table, uint32_t number);

/* The id of the stream `key`, which is named "<word> <number>" if it is new. */
uint32_t streams_find(struct stream_table *table, uint32_t device, uint64_t key, const char *word,
                      uint64_t number);
uint32_t streams_device_row(struct stream_table *table, uint32_t device, enum device_row row);
