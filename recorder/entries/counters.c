/* The helper of --gpu-counters. */
#include "core/counters_helper.h"

int main(void)
{
    return gpuline_entry_poll_counters();
}
