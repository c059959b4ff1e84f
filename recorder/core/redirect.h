/* Sends the calls that loaded libraries make to a function to one of ours, when it is too late to preload. A
 * library calls through a table of addresses, its GOT, and this changes the entries. It misses libraries that
 * are loaded later, and addresses from dlsym. */
#pragma once
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct redirection {
    const char *name;
    void *original; /* NULL for a function that is missing; a library that is bound to another is left alone */
    void *replacement;
};

/* In each library that is linked to one whose name starts with `needed`. */
void redirect_calls(const char *needed, const struct redirection *redirections, size_t count);

/* The parts of that, for a caller that must not open libraries. The map has only the address and the dynamic
 * section. An entry of that section is 0 or NULL if it is absent. */
struct link_map redirect_map_of(const struct dl_phdr_info *library);
uintptr_t redirect_dynamic_value(const struct link_map *map, int64_t tag);
const void *redirect_dynamic_table(const struct link_map *map, int64_t tag);
bool redirect_needs(const struct link_map *map, const char *prefix);
void redirect_entry(void **slot, void *replacement);
