/* One line of a kernel event's format: "field:char comm[16]; offset:8; size:16; signed:0;". */
#pragma once
#include "base/slice.h"

struct declaration {
    struct slice name;
    size_t offset, size;
    size_t item_size; /* of an array; 0 if unknown */
    bool is_array, is_text, is_pointer, is_signed;
    bool is_dynamic, is_relative; /* it holds the place and size of its data, from the record or from itself */
};

/* False if the line declares no field. */
bool declaration_parse(struct slice line, size_t long_bytes, struct declaration *field);
