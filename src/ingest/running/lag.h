/* Remembers how far something had come a few steps ago. What is that old is taken to be complete. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define LAG_STEPS_MAX 16

/* All zeros is ready. */
struct lag {
    int64_t values[LAG_STEPS_MAX];
    size_t steps_taken;
};

/* Gives the value of `steps` calls ago, or INT64_MIN if there were not so many. */
static inline int64_t lag_step(struct lag *lag, int64_t value, size_t steps)
{
    int64_t earlier =
        lag->steps_taken < steps ? INT64_MIN : lag->values[(lag->steps_taken - steps) % LAG_STEPS_MAX];
    lag->values[lag->steps_taken++ % LAG_STEPS_MAX] = value;
    return earlier;
}
