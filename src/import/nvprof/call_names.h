#pragma once
#include <stdbool.h>
#include <stdint.h>

/* nvprof stores only CUPTI's number for a call. This knows the common ones, and gives NULL for others. */
const char *cuda_call_name(bool of_driver, int64_t number);
