#include "core/streams.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "core/hash.h"

static uint32_t device_locked(struct stream_table *table, uint32_t number, const char *model,
                              const uint8_t *uuid)
{
    uint32_t id = (uint32_t)handle_map_get(&table->devices, number);
    if (id && !model)
        return id;
    if (!id) {
        id = recorder_new_id();
        handle_map_put(&table->devices, number, id);
        foreign_clock_add_device(&table->clock, id);
    }
    char name[32], identity[96];
    uint64_t halves[2] = {0};
    memcpy(halves, uuid ? uuid : (const uint8_t[16]){0}, sizeof halves);
    snprintf(name, sizeof name, "GPU %u", number);
    if (halves[0] | halves[1])
        snprintf(identity, sizeof identity, "%s %016" PRIx64 "%016" PRIx64, table->vendor, halves[0],
                 halves[1]);
    else
        snprintf(identity, sizeof identity, "%s %u of %d", table->vendor, number, (int)getpid());
    recorder_define_device(id, name, model ? model : "", identity, table->clock.read != NULL);
    return id;
}

uint32_t streams_describe_device(struct stream_table *table, uint32_t number, const char *model,
                                 const uint8_t *uuid)
{
    pthread_mutex_lock(&table->lock);
    uint32_t id = device_locked(table, number, model ? model : "", uuid);
    pthread_mutex_unlock(&table->lock);
    return id;
}

uint32_t streams_device(struct stream_table *table, uint32_t number)
{
    pthread_mutex_lock(&table->lock);
    uint32_t id = device_locked(table, number, NULL, NULL);
    pthread_mutex_unlock(&table->lock);
    return id;
}

static uint32_t find(struct stream_table *table, uint32_t device, uint64_t key, const char *word,
                     const uint64_t *number)
{
    key = hash_mix(key, device);
    pthread_mutex_lock(&table->lock);
    uint32_t id = (uint32_t)handle_map_get(&table->streams, key);
    if (!id) {
        id = recorder_new_id();
        handle_map_put(&table->streams, key, id);
        uint32_t device_id = device_locked(table, device, NULL, NULL);
        if (number)
            recorder_define_stream(id, device_id, "%s %" PRIu64, word, *number);
        else
            recorder_define_stream(id, device_id, "%s", word);
    }
    pthread_mutex_unlock(&table->lock);
    return id;
}

uint32_t streams_find(struct stream_table *table, uint32_t device, uint64_t key, const char *word,
                      uint64_t number)
{
    return find(table, device, key, word, &number);
}

uint32_t streams_device_row(struct stream_table *table, uint32_t device, enum device_row row)
{
    static const char *const names[] = {"memory", "unified memory", "device", "copies"};
    return find(table, device, UINT64_MAX - row, names[row], NULL);
}
