/* One record of any of AMD's formats, which differ in little but their spelling. */
#pragma once
#include "import/gpu_trace.h"

enum activity_type {
    ROCM_KERNEL,
    ROCM_COPY,
    ROCM_OPERATION, /* its name says which */
    ROCM_CALL,
    ROCM_MARKER,
};

/* Each number is NO_ID if the record lacks it. */
struct rocm_activity {
    enum activity_type type;
    struct slice name, domain;
    int64_t start_ns, end_ns;
    int64_t pid, tid, correlation;
    int64_t device, source_device, destination_device, stream, queue, bytes;
};

struct rocm_activity rocm_activity_new(enum activity_type type, int64_t start_ns, int64_t end_ns);

/* For a call, by a domain such as "MARKER_CORE_API". */
enum activity_type rocm_type_of_domain(struct slice domain);

void rocm_add(struct gpu_trace *trace, const struct rocm_activity *activity);
