#pragma once
#include <stdint.h>

enum {
    CALI_LOOP,
    CALI_QUIET
};

extern int cali_calls;
uint64_t cali_make_loop_iteration_attribute(const char *name);
const char *cali_attribute_name(uint64_t id);
int cali_attribute_properties(uint64_t id);

// clang-format off
#define FOR_EACH_CALL(X) \
    X(cali_begin_region(const char *name)) \
    X(cali_end_region(const char *name)) \
    X(cali_begin_phase(const char *name)) \
    X(cali_end_phase(const char *name)) \
    X(cali_begin_string(uint64_t id, const char *value)) \
    X(cali_begin_int(uint64_t id, int value)) \
    X(cali_end(uint64_t id)) \
    X(cali_set_double_byname(const char *name, double value)) \
    X(cali_set_global_int_byname(const char *name, int value))
// clang-format on
#define DECLARED(signature) void signature;
FOR_EACH_CALL(DECLARED)
