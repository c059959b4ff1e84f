/* Finding a pool: the launcher's, or else one of this process's own. */
#include "core/recorder.h"

#include <errno.h>
#include <pthread.h>

#include "core/capture.h"
#include "core/chunks.h"
#include "core/claiming.h"
#include "core/injection.h"
#include "core/launcher.h"
#include "core/libraries.h"
#include "core/regions.h"
#include "core/standalone.h"
#include "stacks/stacks.h"

struct pool *_Atomic recorder_pool;
bool recorder_counts_cycles;

static struct pool *found_pool;

static void find_pool(void)
{
    int saved_errno = errno;
    found_pool = launcher_map_pool(&recorder_view);
    errno = saved_errno;
}

static struct pool *launchers_pool(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_pool);
    return found_pool;
}

static void attach(void)
{
    struct pool *pool = launchers_pool();
    if ((!pool && !standalone_is_configured()) || !chunks_prepare(!pool))
        return;
    pool = pool ? pool : standalone_open(NULL);
    if (!pool)
        return;
    recorder_counts_cycles = pool->counts_cycles;
    capture_prepare(&pool->choices);
    recorder_pool = pool;
    regions_prepare();
    stacks_start();

    bool goes_by_names = pool->choices.included[0] || pool->choices.excluded[0] || pool->choices.slow_name[0];
    recorder_note("no-filters", goes_by_names && !capture_name_rules,
                  "%s had no memory for the choices that go by names, so they did not apply to it",
                  program_invocation_short_name);
    char path[PATH_MAX];
    recorder_note("openmp-unavailable",
                  pool->choices.expects_openmp && library_find_loaded("libgomp", path) &&
                      !library_next_symbol("__kmpc_fork_call"),
                  GNU_OPENMP_MESSAGE ": use gpuline record --libomp, or add libomp.so.5 to LD_PRELOAD");
}

bool recorder_attach_any(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local bool attaching; /* a signal handler must not wait for its own thread */
    if (attaching)
        return false;
    int saved_errno = errno;
    attaching = true;
    pthread_once(&once, attach);
    attaching = false;
    errno = saved_errno;
    return recorder_pool != NULL;
}

bool recorder_attach_to_launcher(void)
{
    return launchers_pool() && recorder_attach_any();
}

bool recorder_wants(enum source_id source)
{
    return launchers_pool() ? launchers_pool()->choices.sources >> source & 1 : standalone_wants(source);
}

bool recorder_attach(enum source_id source)
{
    /* A process that does nothing that is wanted gets no file. */
    bool wanted = recorder_wants(source) && recorder_attach_any();
    if (wanted && (source == SOURCE_OPENCL || source == SOURCE_CUDA || source == SOURCE_HIP))
        recorder_define(RECORD_DEVICES_USED, 0, 0, "", 0);
    return wanted;
}
