#include "query/allocations.h"

struct allocation allocation_of_span(const struct span *span)
{
    return (struct allocation){.frees = span->flags & SPAN_FREES,
                               .memory = (enum memory_kind)span->memory,
                               .address = NOT_GIVEN,
                               .bytes =
                                   span->flags & SPAN_HAS_BYTES && span->amount >= 0 ? span->amount : NOT_GIVEN,
                               .device_number = NOT_GIVEN,
                               .allocated_bytes = NOT_GIVEN,
                               .reserved_bytes = NOT_GIVEN};
}

void allocation_take_arg(struct allocation *allocation, enum known_key key, struct arg arg)
{
    if (arg.type != ARG_NUMBER || arg.places || arg.value == NOT_GIVEN)
        return;
    if (key == KNOWN_ADDRESS) {
        allocation->address = arg.value;
    } else if (key == KNOWN_DEVICE) {
        allocation->device_number = arg.value;
    } else if (key == KNOWN_ALLOCATED && arg.value >= 0) {
        allocation->allocated_bytes = arg.value;
    } else if (key == KNOWN_RESERVED && arg.value >= 0) {
        allocation->reserved_bytes = arg.value;
    } else if (key == KNOWN_SIZE && allocation->bytes == NOT_GIVEN) {
        allocation->frees |= arg.value < 0;
        allocation->bytes = arg.value < 0 ? -arg.value : arg.value;
    }
}

uint16_t allocation_flags_of_name(struct slice name)
{
    return slice_is(name, ALLOCATE_NAME) ? SPAN_ALLOCATES : slice_is(name, FREE_NAME) ? SPAN_FREES : 0;
}

/* Traces that earlier releases stored have the recorders' marks without their flags. */
static unsigned flags_by_name(struct trace_reader *reader, const struct span *span)
{
    if (span->kind != KIND_MARK || reader_catalog(reader)->tracks.items[span->track].type != TRACK_DEVICE_SIDE)
        return 0;
    return allocation_flags_of_name(reader_string(reader, span->name));
}

uint32_t query_allocation_flags(struct trace_reader *reader, const struct span *span)
{
    uint32_t flags = span->flags & (SPAN_ALLOCATES | SPAN_FREES);
    return flags ? flags : flags_by_name(reader, span);
}

bool query_allocation(struct trace_reader *reader, const struct found_span *found, struct buffer *storage,
                      struct allocation *allocation)
{
    struct span span = found->span;
    span.flags |= query_allocation_flags(reader, &span);
    if (!(span.flags & (SPAN_ALLOCATES | SPAN_FREES)))
        return false;
    *allocation = allocation_of_span(&span);
    struct cursor args = query_args(reader, found->ref, storage);
    for (struct arg arg; args_next(&args, &arg);)
        allocation_take_arg(allocation, reader_key(reader, arg.key), arg);
    return true;
}
