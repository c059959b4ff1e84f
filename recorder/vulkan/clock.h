/* A device's timestamps as nanoseconds, and the readings by which the import fits those to the host's clock. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct device;

struct device_clock {
    bool is_calibrated;
    double tick_ns;
    uint32_t unused_bits; /* of the narrowest counter */
    _Atomic uint64_t calibrated_ns;

    pthread_mutex_t lock;
    bool has_timestamp;
    uint64_t last_timestamp;
    int64_t ticks; /* at `last_timestamp`, counted on past the counter's width */
};

/* Never 0. */
uint64_t clock_to_ns(struct device_clock *clock, uint64_t timestamp);

/* Takes a reading, where the driver can give one, unless there is a recent one. */
void clock_calibrate(struct device *device, bool in_any_case);

/* Says that the device's clock showed this at some time from the host's tick `earliest` to now. */
void clock_write_reading(const struct device *device, uint64_t device_ns, uint64_t earliest);
