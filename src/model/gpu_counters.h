/* The names of the counters of a device that mean something to the analyses, whichever driver gave them. */
#pragma once

#define COUNTER_CLOCK "GPU clock"

enum throttle_reason {
    THROTTLE_POWER,
    THROTTLE_HEAT,
    THROTTLE_HARDWARE, /* a brake that does not say why */
    THROTTLE_REASON_COUNT,
};

/* Each is 1 or 0. They are sampled together, at one time. */
#define THROTTLE_COUNTER_NAMES                                                                                 \
    {                                                                                                          \
        "throttled by power", "throttled by heat", "throttled by hardware"                                     \
    }
