#include "model/args.h"

#include "base/memory.h"

static bool has_key(struct slice args, uint32_t key)
{
    struct cursor cursor = cursor_over(args);
    for (struct arg arg; args_next(&cursor, &arg);)
        if (arg.key == key)
            return true;
    return false;
}

void args_merge(struct buffer *out, struct slice earlier, struct slice later)
{
    out->size = 0;
    struct cursor cursor = cursor_over(earlier);
    for (struct arg arg; args_next(&cursor, &arg);)
        if (later.size > 4 * KIB || !has_key(later, arg.key))
            args_put(out, arg);
    buffer_put_slice(out, later);
}
