/* <gpuline/gpuline.h>, and what libgpuline.so does when it is loaded. */
#pragma GCC visibility push(default)
#include <gpuline/gpuline.h>
#pragma GCC visibility pop

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "annotations/frames.h"
#include "core/counters_helper.h"
#include "core/launcher.h"
#include "core/libraries.h"
#include "core/regions.h"
#include "core/standalone.h"
#include "io/io.h"
#include "pytorch/pytorch.h"
#include "stacks/stacks.h"

int gpuline_active;

/* A linked program opens its file now, where that is safe. When preloaded, we are also in shells and launchers,
 * which get one only if they record something. */
__attribute__((constructor)) static void start(void)
{
    if (getenv(COUNTERS_VARIABLE)) /* our own helper, whose I/O is not the program's */
        return;
    const char *preloads = getenv("LD_PRELOAD");
    gpuline_active = standalone_is_configured() || launcher_is_known();
    if (gpuline_active && !(preloads && strstr(preloads, "libgpuline.so")))
        gpuline_active = recorder_attach_any();
    if (!gpuline_active)
        return;
    io_start();
    if (stacks_are_wanted())
        recorder_attach_to_launcher();
    pytorch_await_import();
    /* GCC's runtime will never call us, which is worth a note. */
    if (library_find_loaded("libgomp", (char[PATH_MAX]){0}))
        recorder_attach(SOURCE_OPENMP);
}

static inline bool is_recording(void)
{
    return __builtin_expect(recorder_pool != NULL, 1) || (gpuline_active && recorder_attach_any());
}

static __attribute__((noinline)) void begin_new_site(struct gpuline_site *site)
{
    if (!is_recording())
        return;
    uint32_t id = recorder_string(site->name);
    __atomic_store_n(&site->id, id, __ATOMIC_RELEASE);
    region_begin(STACK_REGIONS, id);
}

void gpuline_begin_site(struct gpuline_site *site)
{
    uint32_t id = __atomic_load_n(&site->id, __ATOMIC_ACQUIRE);
    if (__builtin_expect(id != 0, 1))
        region_begin(STACK_REGIONS, id);
    else
        begin_new_site(site);
}

void gpuline_begin(const char *name)
{
    if (is_recording())
        region_begin(STACK_REGIONS, recorder_string(name));
}

void gpuline_end(void)
{
    region_end(STACK_REGIONS);
}

static void set_attribute(const char *key, enum record_arg_type type, uint64_t value)
{
    struct draft draft;
    bool has_region = recorder_thread.stacks[STACK_REGIONS].depth > 0;
    uint64_t now = has_region ? 0 : recorder_ticks();
    if (has_region)
        draft_attributes(&draft, STACK_REGIONS);
    else
        draft_event(&draft, KIND_MARK, recorder_string(key), now, now);
    draft_value(&draft, recorder_string(key), type, value);
    (has_region ? region_write_attributes : region_write_event)(&draft);
}

void gpuline_set_int(const char *key, int64_t value)
{
    if (is_recording())
        set_attribute(key, RECORD_ARG_INTEGER, (uint64_t)value);
}

void gpuline_set_double(const char *key, double value)
{
    if (is_recording())
        set_attribute(key, RECORD_ARG_REAL, bits_of_real(value));
}

void gpuline_set_string(const char *key, const char *value)
{
    if (is_recording())
        set_attribute(key, RECORD_ARG_STRING, recorder_string(value));
}

void gpuline_begin_iteration(const char *loop, int64_t iteration)
{
    gpuline_begin(loop);
    gpuline_set_int("iteration", iteration);
}

void gpuline_mark(const char *name)
{
    if (!is_recording())
        return;
    struct draft draft;
    uint32_t id = recorder_string(name);
    uint64_t now = recorder_ticks();
    draft_event(&draft, KIND_MARK, id, now, now);
    region_write_event(&draft);
}

void gpuline_counter(const char *name, double value)
{
    if (is_recording())
        region_write_counter(recorder_string(name), value);
}

void gpuline_frame(void)
{
    static struct frame_clock frames;
    if (is_recording())
        frames_advance(&frames, 0);
}

void gpuline_name_thread(const char *name)
{
    if (name && is_recording())
        recorder_name_thread((uint32_t)syscall(SYS_gettid), name);
}

void gpuline_metadata(const char *key, const char *value)
{
    if (key && value && is_recording())
        recorder_property(key, "%s", value);
}

void gpuline_snapshot(void)
{
    gpuline_mark("snapshot");
    if (is_recording())
        pool_ask_for_snapshot(recorder_pool);
}
