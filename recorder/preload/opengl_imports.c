/* Points the entries that programs and libraries have for the system's OpenGL functions at our forwarders. An
 * entry for anything else of the same name stays: a private OpenGL such as ANGLE, another tool, or a variable.
 *
 * This can run within a library's constructor, where opening another would run that one's too early. So it
 * opens none, and works within dl_iterate_phdr, whose lock keeps libraries loaded and guards our own state.
 * dlsym could deadlock there, so there are two rounds: one finds the names, and after dlsym has said what they
 * stand for, one changes the entries. */
#include "preload/opengl.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "core/redirect.h"
#include "preload/preload.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers */

const char *const opengl_libraries[] = {"libGL.so.1",     "libGLX.so.0",       "libEGL.so.1", "libOpenGL.so.0",
                                        "libGLESv2.so.2", "libGLESv1_CM.so.1", NULL};

/* What a name stands for in the global scope. */
enum binding {
    NOT_IMPORTED,
    BINDS_TO_NOTHING,
    BINDS_TO_SYSTEM,
    BINDS_TO_OTHER,
};

struct scan {
    bool changes_entries; /* in the second round */
    bool has_opengl, is_stale;
    size_t at, count;
    unsigned long long loads, unloads;
    uint8_t bindings[OPENGL_NAME_COUNT];
};

/* The list of libraries only grows, until one is unloaded. */
static struct {
    unsigned long long loads, unloads;
    size_t count;
} done;

static const char *soname_of(const struct dl_phdr_info *library)
{
    struct link_map map = redirect_map_of(library);
    const char *names = redirect_dynamic_table(&map, DT_STRTAB);
    return names ? names + redirect_dynamic_value(&map, DT_SONAME) : "";
}

static bool is_system_library(const struct dl_phdr_info *library)
{
    const char *soname = soname_of(library);
    for (const char *const *name = opengl_libraries; *name; name++)
        if (strcmp(soname, *name) == 0)
            return true;
    return false;
}

static bool needs_system_library(const struct link_map *map)
{
    for (const char *const *name = opengl_libraries; *name; name++)
        if (redirect_needs(map, *name))
            return true;
    return false;
}

static bool holds(const struct dl_phdr_info *library, const void *address)
{
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - (library->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return true;
    return false;
}

static int has_soname(struct dl_phdr_info *library, size_t size, void *soname)
{
    (void)size;
    return strcmp(soname_of(library), soname) == 0;
}

bool opengl_is_loaded(const char *soname)
{
    return dl_iterate_phdr(has_soname, (void *)soname);
}

static int is_system_with(struct dl_phdr_info *library, size_t size, void *address)
{
    (void)size;
    return holds(library, address) && is_system_library(library);
}

bool opengl_is_systems(const void *function)
{
    return function && dl_iterate_phdr(is_system_with, (void *)function);
}

/* An entry that has not been called yet points into its own library. */
static bool leads_to_system(const struct dl_phdr_info *library, const struct link_map *map, const void *entry,
                            enum binding binding)
{
    if (!holds(library, entry))
        return opengl_is_systems(entry);
    return binding == BINDS_TO_SYSTEM || (binding == BINDS_TO_NOTHING && needs_system_library(map));
}

static void scan_relocations(struct scan *scan, const struct dl_phdr_info *library, int64_t table_tag,
                             int64_t size_tag)
{
    struct link_map map = redirect_map_of(library);
    const ElfW(Rela) *relocations = redirect_dynamic_table(&map, table_tag);
    const ElfW(Sym) *symbols = redirect_dynamic_table(&map, DT_SYMTAB);
    const char *names = redirect_dynamic_table(&map, DT_STRTAB);
    size_t count = relocations ? redirect_dynamic_value(&map, size_tag) / sizeof *relocations : 0;
    /* Those that name no symbol come first, and are most. */
    for (size_t i = table_tag == DT_RELA ? redirect_dynamic_value(&map, DT_RELACOUNT) : 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        int index = symbol->st_shndx == SHN_UNDEF ? opengl_index_of(names + symbol->st_name) : -1;
        void **entry = (void **)(map.l_addr + relocations[i].r_offset);
        if (index < 0 || relocations[i].r_addend || (uintptr_t)entry % sizeof *entry)
            continue;
        if (!scan->changes_entries)
            scan->bindings[index] = BINDS_TO_NOTHING;
        else if (leads_to_system(library, &map, *entry, scan->bindings[index]))
            redirect_entry(entry, opengl_forwarders[index]);
    }
}

static void scan_library(struct scan *scan, const struct dl_phdr_info *library)
{
    if ((library->dlpi_subs == done.unloads && scan->at < done.count) || is_system_library(library))
        return;
    scan_relocations(scan, library, DT_JMPREL, DT_PLTRELSZ);
    scan_relocations(scan, library, DT_RELA, DT_RELASZ);
}

/* In a process with no OpenGL this is all that runs, and mostly for one library. */
static int survey(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct scan *scan = context;
    if (library->dlpi_adds == done.loads)
        return true;
    scan->loads = library->dlpi_adds;
    scan->unloads = library->dlpi_subs;
    scan->has_opengl |= is_system_library(library);
    scan->count++;
    return false;
}

static int visit(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct scan *scan = context;
    scan->is_stale |= library->dlpi_subs != scan->unloads;
    if (scan->is_stale)
        return true;
    if (scan->has_opengl)
        scan_library(scan, library);
    if (scan->has_opengl && ++scan->at < scan->count)
        return false;
    if (scan->changes_entries) {
        done.loads = scan->loads;
        done.unloads = scan->unloads;
        done.count = scan->at;
    }
    return true;
}

static enum binding binding_of(const char *name)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    void *function = real_dlsym(RTLD_DEFAULT, name);
    /* A program at a fixed address has a stub of its own for a function whose address it takes. */
    if (function && !opengl_is_systems(function) &&
        dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol && symbol->st_shndx == SHN_UNDEF)
        function = real_dlsym(RTLD_NEXT, name);
    if (!function)
        dlerror();
    return !function ? BINDS_TO_NOTHING : opengl_is_systems(function) ? BINDS_TO_SYSTEM : BINDS_TO_OTHER;
}

/* NOLINTEND(performance-no-int-to-ptr) */

void opengl_redirect_imports(void)
{
    int saved_errno = errno;
    struct scan scan;
    do {
        scan = (struct scan){0};
        if (dl_iterate_phdr(survey, &scan))
            break;
        dl_iterate_phdr(visit, &scan);
        /* dlsym also waits for a thread that is still relocating one of these libraries. */
        for (int i = 0; i < OPENGL_NAME_COUNT; i++)
            if (scan.bindings[i] != NOT_IMPORTED)
                scan.bindings[i] = (uint8_t)binding_of(opengl_name_at(i));
        scan.changes_entries = true;
        scan.at = 0;
        dl_iterate_phdr(visit, &scan);
    } while (scan.is_stale);
    errno = saved_errno;
}
