#include "core/redirect.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers */

struct link_map redirect_map_of(const struct dl_phdr_info *library)
{
    struct link_map map = {.l_addr = library->dlpi_addr};
    for (size_t i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == PT_DYNAMIC)
            map.l_ld = (ElfW(Dyn) *)(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr);
    return map;
}

uintptr_t redirect_dynamic_value(const struct link_map *map, int64_t tag)
{
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has made the address absolute, unless the section is read-only. */
const void *redirect_dynamic_table(const struct link_map *map, int64_t tag)
{
    uintptr_t address = redirect_dynamic_value(map, tag);
    return (const void *)(address && address < map->l_addr ? map->l_addr + address : address);
}

bool redirect_needs(const struct link_map *map, const char *prefix)
{
    const char *names = redirect_dynamic_table(map, DT_STRTAB);
    for (const ElfW(Dyn) *entry = map->l_ld; names && entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strncmp(names + entry->d_un.d_val, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

struct library_search {
    const char *needed;
    size_t to_skip;
    char path[PATH_MAX];
};

static int find_dependent(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct library_search *search = context;
    struct link_map map = redirect_map_of(library);
    if (!redirect_needs(&map, search->needed) || search->to_skip-- > 0)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", library->dlpi_name);
    return 1;
}

/* The loader seals the whole pages of a library's RELRO segment, by making them read-only. */
struct page_search {
    uintptr_t page, page_size;
    bool is_writable, is_sealed;
};

static int look_at_segments(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct page_search *search = context;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
         segment++) {
        uintptr_t start = library->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (search->page + search->page_size <= start || search->page >= end)
            continue;
        search->is_writable |= segment->p_type == PT_LOAD && (segment->p_flags & (PF_W | PF_X)) == PF_W;
        search->is_sealed |= segment->p_type == PT_GNU_RELRO && search->page + search->page_size <= end;
    }
    return search->is_writable;
}

void redirect_entry(void **slot, void *replacement)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    struct page_search search = {.page = (uintptr_t)slot / page_size * page_size, .page_size = page_size};
    dl_iterate_phdr(look_at_segments, &search);
    if (!search.is_writable ||
        (search.is_sealed && mprotect((void *)search.page, page_size, PROT_READ | PROT_WRITE) != 0))
        return;
    __atomic_store_n(slot, replacement, __ATOMIC_RELEASE);
    if (search.is_sealed)
        mprotect((void *)search.page, page_size, PROT_READ);
}

/* A call's entry is not filled until the first call, so it is known by its name. Code built with -fno-plt, as
 * conda's is, has its entries among the other relocations, which are filled from the start. */
static void redirect_in(void *library, const struct link_map *map, const struct redirection *redirection)
{
    const ElfW(Rela) *calls =
        redirect_dynamic_value(map, DT_PLTREL) == DT_RELA ? redirect_dynamic_table(map, DT_JMPREL) : NULL;
    const ElfW(Rela) *others = redirect_dynamic_table(map, DT_RELA);
    const ElfW(Sym) *symbols = redirect_dynamic_table(map, DT_SYMTAB);
    const char *names = redirect_dynamic_table(map, DT_STRTAB);
    if (!redirection->original || dlsym(library, redirection->name) != redirection->original)
        return;
    for (size_t i = 0, count = calls ? redirect_dynamic_value(map, DT_PLTRELSZ) / sizeof *calls : 0; i < count;
         i++)
        if (strcmp(names + symbols[ELF64_R_SYM(calls[i].r_info)].st_name, redirection->name) == 0)
            redirect_entry((void **)(map->l_addr + calls[i].r_offset), redirection->replacement);
    for (size_t i = 0, count = others ? redirect_dynamic_value(map, DT_RELASZ) / sizeof *others : 0; i < count;
         i++) {
        void **slot = (void **)(map->l_addr + others[i].r_offset);
        if (ELF64_R_SYM(others[i].r_info) && others[i].r_offset % sizeof *slot == 0 &&
            *slot == redirection->original)
            redirect_entry(slot, redirection->replacement);
    }
}

/* NOLINTEND(performance-no-int-to-ptr) */

void redirect_calls(const char *needed, const struct redirection *redirections, size_t count)
{
    /* One at a time, since dlopen within dl_iterate_phdr can deadlock. */
    struct library_search search = {.needed = needed};
    for (size_t index = 0; search.to_skip = index, dl_iterate_phdr(find_dependent, &search); index++) {
        /* Opening it waits for a thread that is still loading it. */
        void *library = dlopen(search.path[0] ? search.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        struct link_map *map = NULL;
        if (!library)
            continue;
        if (dlinfo(library, RTLD_DI_LINKMAP, &map) == 0)
            for (size_t i = 0; i < count; i++)
                redirect_in(library, map, &redirections[i]);
        dlclose(library);
    }
}
