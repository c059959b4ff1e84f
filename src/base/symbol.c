#include "base/symbol.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the Itanium C++ ABI's name, which no C header declares. */
char *__cxa_demangle(const char *mangled, char *buffer, size_t *size, int *status);

#define DEMANGLE_NO_MEMORY (-1)
#define ANONYMOUS "(anonymous namespace)::"
#define DEEPEST_SHOWN 6

void symbol_demangle(struct buffer *out, struct slice name)
{
    char *mangled = slice_dup(name);
    int status = 0;
    char *plain = symbol_is_mangled(name) ? __cxa_demangle(mangled, NULL, NULL, &status) : NULL;
    if (status == DEMANGLE_NO_MEMORY)
        memory_exhausted();
    buffer_put_slice(out, plain ? slice_of(plain) : name);
    free(plain);
    free(mangled);
}

/* A parameter list follows its name with no space, unlike the remark in "Memcpy HtoD (Pinned -> Device)". */
static struct slice without_parameters(struct slice name)
{
    if (slice_ends_with(name, " [clone .kd]"))
        name.size -= strlen(" [clone .kd]");
    if (!slice_ends_with(name, ")"))
        return name;
    int depth = 0;
    for (size_t i = name.size; i-- > 1;) {
        depth += (name.data[i] == ')') - (name.data[i] == '(');
        if (depth == 0)
            return name.data[i - 1] == ' ' ? name : (struct slice){name.data, i};
    }
    return name;
}

/* Only a template's signature has a return type: all before the last space outside brackets. */
static struct slice without_return_type(struct slice name)
{
    if (!slice_ends_with(name, ">"))
        return slice_starts_with(name, "void ") ? slice_from(name, strlen("void ")) : name;
    int depth = 0;
    for (size_t i = name.size; i-- > 0;) {
        char c = name.data[i];
        depth += (c == '>' || c == ')') - (c == '<' || c == '(');
        if (c == ' ' && depth == 0)
            return slice_from(name, i + 1);
    }
    return name;
}

static void put_reduced(struct buffer *out, struct slice name, bool namespaces, int deepest)
{
    size_t start = out->size;
    int depth = 0;
    while (name.size) {
        size_t step = 1;
        char c = name.data[0];
        if (slice_starts_with(name, ANONYMOUS)) {
            step = strlen(ANONYMOUS);
        } else if (c == '<') {
            if (depth++ <= deepest)
                buffer_put_string(out, depth > deepest ? "<.." : "<");
        } else if (c == '>' && depth > 0) {
            if (--depth <= deepest)
                buffer_put_char(out, c);
        } else if (depth <= deepest && !namespaces && slice_starts_with(name, "::") && out->size > start &&
                   (isalnum((uint8_t)out->data[out->size - 1]) || out->data[out->size - 1] == '_')) {
            while (out->size > start &&
                   (isalnum((uint8_t)out->data[out->size - 1]) || out->data[out->size - 1] == '_'))
                out->size--;
            step = 2;
        } else if (depth <= deepest && !slice_starts_with(name, " >")) {
            buffer_put_char(out, c);
        }
        name = slice_from(name, step);
    }
}

void symbol_shorten(struct buffer *out, struct slice name, size_t width)
{
    struct slice bare = without_parameters(name);
    if (bare.size < name.size)
        bare = without_return_type(bare);
    size_t start = out->size;
    put_reduced(out, bare, true, INT32_MAX);
    for (int deepest = DEEPEST_SHOWN; deepest >= 1 && out->size - start > width; deepest--) {
        out->size = start;
        put_reduced(out, bare, false, deepest);
    }
}
