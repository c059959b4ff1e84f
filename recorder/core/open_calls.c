#include "core/open_calls.h"

#include "core/regions.h"

static bool has_room_for_begin(void)
{
    struct recorder_thread *thread = recorder_enter();
    if (!thread)
        return false;
    bool has_room = recorder_has_room(thread, ENTRY_EDGE_MAX_BYTES);
    recorder_leave(thread);
    return has_room;
}

/* It is no event of its own, so it must not count as a dropped one, or set off a trigger that has its name. */
bool open_call_begin(uint32_t label)
{
    if (!label || !capture_is_on() || capture_rules_of(label) & ~(unsigned)NAME_NOT_INCLUDED ||
        !has_room_for_begin())
        return false;
    region_begin(STACK_CALLS, label);
    return true;
}

void open_call_end(bool began)
{
    if (began)
        region_end(STACK_CALLS);
}
