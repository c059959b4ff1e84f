#include "import/ftrace/declarations.h"

#include <ctype.h>

#include "base/decimal.h"
#include "base/memory.h"

static int32_t number_after(struct slice line, const char *label)
{
    return slice_skip_past(&line, label) ? leading_number(line) : -1;
}

static size_t size_of_type(struct slice type, size_t long_bytes)
{
    static const struct {
        const char *word;
        size_t size;
    } types[] = {{"long long", 8}, {"64", 8}, {"32", 4}, {"16", 2}, {"short", 2}, {"8", 1}, {"char", 1}};
    for (size_t i = 0; i < COUNT_OF(types) && !slice_contains(type, "*"); i++)
        if (slice_contains(type, types[i].word))
            return types[i].size;
    return slice_contains(type, "long") || slice_contains(type, "*") ? long_bytes
           : slice_contains(type, "int")                             ? 4
                                                                     : 0;
}

bool declaration_parse(struct slice line, size_t long_bytes, struct declaration *field)
{
    if (!slice_skip_past(&line, "field") || !slice_skip_past(&line, ":"))
        return false;
    struct slice type = slice_trim(slice_split(&line, ';')), length = type;
    int32_t offset = number_after(line, "offset:"), size = number_after(line, "size:"), count = 0;
    bool is_array = slice_contains(type, "[");
    if (slice_ends_with(type, "]")) {
        type = slice_trim(slice_split(&length, '['));
        count = leading_number(length);
    }
    size_t end = type.size;
    while (type.size && (isalnum((unsigned char)type.data[type.size - 1]) || type.data[type.size - 1] == '_'))
        type.size--;
    bool is_relative = slice_starts_with(type, "__rel_loc"),
         is_dynamic = is_relative || slice_starts_with(type, "__data_loc");
    *field = (struct declaration){.name = {type.data + type.size, end - type.size},
                                  .offset = (size_t)offset,
                                  .size = (size_t)size,
                                  .item_size = count > 0 && size % count == 0 ? (size_t)(size / count)
                                                                              : size_of_type(type, long_bytes),
                                  .is_array = is_array || is_dynamic,
                                  .is_text = slice_contains(type, "char") && !slice_contains(type, "unsigned"),
                                  .is_pointer = slice_contains(type, "*"),
                                  .is_signed = number_after(line, "signed:") > 0,
                                  .is_dynamic = is_dynamic,
                                  .is_relative = is_relative};
    return field->name.size && offset >= 0 && size >= 0;
}
