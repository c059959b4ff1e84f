#include "vulkan/layer.h"

#define CALIBRATION_INTERVAL_NS 100000000
/* Device times count from the first timestamp, plus this, as 0 means "no time". */
#define FIRST_TIMESTAMP_NS (INT64_C(1) << 50)

/* The counter may wrap, so each value is taken as the nearest to the one before. */
uint64_t clock_to_ns(struct device_clock *clock, uint64_t timestamp)
{
    pthread_mutex_lock(&clock->lock);
    if (clock->has_timestamp)
        clock->ticks +=
            (int64_t)((timestamp - clock->last_timestamp) << clock->unused_bits) >> clock->unused_bits;
    clock->has_timestamp = true;
    clock->last_timestamp = timestamp;
    int64_t ns = FIRST_TIMESTAMP_NS + (int64_t)((double)clock->ticks * clock->tick_ns);
    pthread_mutex_unlock(&clock->lock);
    return (uint64_t)ns;
}

void clock_write_reading(const struct device *device, uint64_t device_ns, uint64_t earliest)
{
    struct clock_record record = {
        {RECORD_DEVICE_CLOCK, sizeof record / 8, device->id}, device_ns, earliest, recorder_ticks()};
    recorder_write(&record, sizeof record);
}

void clock_calibrate(struct device *device, bool in_any_case)
{
    struct device_clock *clock = &device->clock;
    uint64_t now_ns = clock_now_ns(), timestamp, deviation;
    if (!clock->is_calibrated || (!in_any_case && now_ns - clock->calibrated_ns < CALIBRATION_INTERVAL_NS))
        return;
    clock->calibrated_ns = now_ns;
    VkCalibratedTimestampInfoEXT info = {VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT, NULL,
                                         VK_TIME_DOMAIN_DEVICE_EXT};
    uint64_t before = recorder_ticks();
    if (device->GetCalibratedTimestampsEXT(device->handle, 1, &info, &timestamp, &deviation) == VK_SUCCESS)
        clock_write_reading(device, clock_to_ns(clock, timestamp), before);
}
