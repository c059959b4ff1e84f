#include "core/due_work.h"

static bool report(uint32_t stream, uint64_t ticks, uint64_t since_ticks)
{
    struct due_work_record record = {
        .head = {RECORD_DUE_WORK, sizeof record / 8, stream}, .ticks = ticks, .since_ticks = since_ticks};
    return recorder_write(&record, sizeof record);
}

void due_watch_look(struct due_watch *watch, uint32_t stream, uint64_t correlation, uint64_t launch_ticks)
{
    uint64_t ticks = recorder_ticks(), now_ns = clock_now_ns();
    if (correlation != watch->correlation) {
        if (watch->is_reported)
            report(stream, ticks, 0);
        /* At the last look, it was still behind other work. */
        *watch = (struct due_watch){.correlation = correlation,
                                    .since_ticks =
                                        launch_ticks > watch->looked_ticks ? launch_ticks : watch->looked_ticks,
                                    .next_report_ns = now_ns + DUE_WORK_REPORT_NS};
    } else if (correlation && now_ns >= watch->next_report_ns) {
        watch->is_reported |= report(stream, ticks, watch->since_ticks);
        watch->next_report_ns = now_ns + DUE_WORK_REPORT_NS;
    }
    watch->looked_ticks = ticks;
}
