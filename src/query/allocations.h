/* What a span says of memory that it allocated or freed. */
#pragma once
#include "query/spans.h"

#define NOT_GIVEN INT64_MIN

/* The names of the marks that gpuline's recorders and importers make. */
#define ALLOCATE_NAME "Allocate"
#define FREE_NAME "Free"

/* SPAN_ALLOCATES or SPAN_FREES for those two, else 0. */
uint16_t allocation_flags_of_name(struct slice name);

/* The property of a recording that began only so long after its program. */
#define PROPERTY_DELAY "record.delay_ns"

/* Each number is NOT_GIVEN if the source lacks it. */
struct allocation {
    bool frees;
    enum memory_kind memory;
    int64_t address;
    int64_t bytes;                           /* never negative */
    int64_t device_number;                   /* the source's own, not an index in the catalog */
    int64_t allocated_bytes, reserved_bytes; /* the allocator's totals after it */
};

/* What the span says without its arguments; allocation_take_arg then adds each of those. */
struct allocation allocation_of_span(const struct span *span);
void allocation_take_arg(struct allocation *allocation, enum known_key key, struct arg arg);

/* SPAN_ALLOCATES, SPAN_FREES or 0, also in a file from before those flags. */
uint32_t query_allocation_flags(struct trace_reader *reader, const struct span *span);

/* False if the span neither allocates nor frees. `storage` holds its arguments meanwhile. */
bool query_allocation(struct trace_reader *reader, const struct found_span *found, struct buffer *storage,
                      struct allocation *allocation);
