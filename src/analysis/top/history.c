#include "analysis/top/history.h"

#include <stdlib.h>

static void add_device(struct device_history *history, struct trace_reader *reader, uint32_t device,
                       struct time_range range)
{
    int64_t last = (range.to_ns - 1) / NS_PER_SECOND;
    for (int64_t second = MAX_OF(range.from_ns / NS_PER_SECOND, last - HISTORY_SECONDS + 1); second <= last;
         second++) {
        struct time_range whole = {second * NS_PER_SECOND, (second + 1) * NS_PER_SECOND};
        struct device_load load = device_load_in(reader, device, range_within(whole, range));
        struct second_of_load *kept = &history->seconds[second % HISTORY_SECONDS];
        if (kept->second != second || load.recorded_ns >= kept->load.recorded_ns)
            *kept = (struct second_of_load){.second = second, .load = load};
    }
}

void history_add(struct load_history *history, struct trace_reader *reader, struct time_range range)
{
    struct buffer label = {0};
    for (uint32_t device = 0; device < reader_catalog(reader)->devices.count; device++) {
        label.size = 0;
        catalog_label_device(reader_catalog(reader), device, &label);
        uint32_t *place = dictionary_at(&history->places, buffer_slice(&label));
        if (*place == DICTIONARY_ABSENT) {
            *place = (uint32_t)history->devices.count;
            *ARRAY_PUSH(history->devices) = (struct device_history){0};
        }
        add_device(&history->devices.items[*place], reader, device, range);
    }
    buffer_free(&label);
}

struct device_load history_load(const struct load_history *history, struct slice label, int64_t second)
{
    uint32_t place = dictionary_get(&history->places, label);
    if (place == DICTIONARY_ABSENT || second < 0)
        return (struct device_load){0};
    const struct second_of_load *kept = &history->devices.items[place].seconds[second % HISTORY_SECONDS];
    return kept->second == second ? kept->load : (struct device_load){0};
}

void history_free(struct load_history *history)
{
    dictionary_free(&history->places);
    free(history->devices.items);
}
