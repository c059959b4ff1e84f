/* What Caliper's macros for a phase, a loop and a region expand to. */
#include <stdio.h>

#include "../standins/caliper.h"

int main(void)
{
    cali_set_global_int_byname("size", 64);
    cali_begin_phase("solve");
    cali_begin_string(CALI_LOOP, "steps");
    uint64_t iteration = cali_make_loop_iteration_attribute("steps");
    for (int i = 0; i < 2; i++) {
        cali_begin_int(iteration, i);
        cali_begin_int(CALI_QUIET, i);
        cali_begin_region("halo");
        cali_set_double_byname("residual", 0.5);
        cali_end_region("halo");
        cali_end(CALI_QUIET);
        cali_end(iteration);
    }
    cali_end(CALI_LOOP);
    cali_end_phase("solve");
    printf("%d\n", cali_calls);
    return 0;
}
