#include "region_peers.h"

#include <otf2/otf2.h>

#include "core/pool.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "region_tracepoints.h"

void lttng_regions(long count)
{
    for (long i = 0; i < count; i++) {
        lttng_ust_tracepoint(region, begin, 1);
        lttng_ust_tracepoint(region, end, 1);
    }
}

static OTF2_FlushType always_flush(void *data, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                                   bool is_last)
{
    (void)data, (void)type, (void)location, (void)caller, (void)is_last;
    return OTF2_FLUSH;
}

/* It is never closed, so its last write is not counted against it. */
void otf2_regions(long count)
{
    static OTF2_FlushCallbacks flushing = {always_flush, NULL};
    OTF2_Archive *archive = OTF2_Archive_Open("otf2", "regions", OTF2_FILEMODE_WRITE, 1 << 20, 4 << 20,
                                              OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(archive, 0);
    for (long i = 0; i < count; i++) {
        OTF2_EvtWriter_Enter(writer, NULL, clock_cycles(), 1);
        OTF2_EvtWriter_Leave(writer, NULL, clock_cycles(), 1);
    }
}
