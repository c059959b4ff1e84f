/* Kokkos Tools. Its times are the host's; kernels on a device link to the launches inside them. */
#include "kokkos/kokkos.h"

#include <pthread.h>
#include <stdio.h>

#include "core/handle_map.h"
#include "core/regions.h"
#include "ranges/ranges.h"

#define ENTRY(signature)                                                                                       \
    EXPORTED signature;                                                                                        \
    signature

static bool is_on;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map bytes_by_space, open_sections;

/* Or Kokkos waits for each kernel, which removes all overlap. */
ENTRY(void kokkosp_request_tool_settings(uint32_t count, bool *requires_global_fencing))
{
    if (count)
        *requires_global_fencing = false;
}

ENTRY(void kokkosp_init_library(void))
{
    is_on = recorder_attach(SOURCE_KOKKOS);
}

ENTRY(void kokkosp_declare_metadata(const char *key, const char *value))
{
    if (is_on && key && value)
        recorder_property(key, "%s", value);
}

static void end(void)
{
    if (is_on)
        region_end(STACK_REGIONS);
}

#define CONSTRUCT(what, kind)                                                                                  \
    ENTRY(void kokkosp_begin_##what(const char *name, uint32_t device, uint64_t *id))                          \
    {                                                                                                          \
        (void)device;                                                                                          \
        *id = 0;                                                                                               \
        if (is_on)                                                                                             \
            region_begin(STACK_REGIONS, recorder_label(kind, LITERAL("kokkos." #what), name));                 \
    }                                                                                                          \
    ENTRY(void kokkosp_end_##what(void))                                                                       \
    {                                                                                                          \
        end();                                                                                                 \
    }

CONSTRUCT(parallel_for, KIND_REGION)
CONSTRUCT(parallel_reduce, KIND_REGION)
CONSTRUCT(parallel_scan, KIND_REGION)
CONSTRUCT(fence, KIND_SYNC)

ENTRY(void kokkosp_push_profile_region(const char *name))
{
    if (is_on)
        region_begin(STACK_REGIONS, recorder_label(KIND_REGION, LITERAL("kokkos.region"), name));
}

ENTRY(void kokkosp_pop_profile_region(void))
{
    end();
}

static uint32_t space_string(const char *format, const struct kokkos_space *space, const char *label)
{
    char text[512];
    snprintf(text, sizeof text, format, (int)sizeof space->name, space->name, label ? label : "");
    return recorder_string(text);
}

void gpuline_kokkos_begin_copy(const struct kokkos_space *to, const char *to_label,
                               const struct kokkos_space *from, const char *from_label, uint64_t bytes)
{
    if (!is_on)
        return;
    struct draft draft;
    draft_attributes(&draft, STACK_REGIONS);
    draft_region_bytes(&draft, bytes);
    DRAFT_STRING(&draft, "from", space_string("%.*s: %s", from, from_label));
    DRAFT_STRING(&draft, "to", space_string("%.*s: %s", to, to_label));
    region_begin(STACK_REGIONS, recorder_label(KIND_REGION, LITERAL("kokkos.deep_copy"), "deep_copy"));
    region_write_attributes(&draft);
}

ENTRY(void kokkosp_end_deep_copy(void))
{
    end();
}

void gpuline_kokkos_allocate(const struct kokkos_space *space, int64_t bytes)
{
    if (!is_on)
        return;
    uint32_t name = space_string("Kokkos %.*s %s", space, "bytes");
    pthread_mutex_lock(&lock);
    int64_t total = (int64_t)handle_map_get(&bytes_by_space, name) + bytes;
    handle_map_put(&bytes_by_space, name, (uint64_t)total);
    region_write_counter(name, (double)total);
    pthread_mutex_unlock(&lock);
}

ENTRY(void kokkosp_profile_event(const char *name))
{
    struct draft draft;
    if (!is_on)
        return;
    range_draft(&draft, recorder_string(name), LITERAL("kokkos.event"));
    ranges_mark(&draft);
}

/* A section may cross regions and other sections. Its id is that of its name. */
ENTRY(void kokkosp_create_profile_section(const char *name, uint32_t *section))
{
    *section = is_on ? recorder_string(name) : 0;
}

ENTRY(void kokkosp_start_profile_section(uint32_t section))
{
    struct draft draft;
    if (!is_on)
        return;
    range_draft(&draft, section, LITERAL("kokkos.section"));
    pthread_mutex_lock(&lock);
    handle_map_put(&open_sections, section, ranges_start(&draft));
    pthread_mutex_unlock(&lock);
}

ENTRY(void kokkosp_stop_profile_section(uint32_t section))
{
    pthread_mutex_lock(&lock);
    ranges_end(handle_map_take(&open_sections, section));
    pthread_mutex_unlock(&lock);
}
