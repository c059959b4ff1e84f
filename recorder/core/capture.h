/* Whether events are wanted now. The launcher pauses all processes by the clock (--delay, --duration); each
 * process opens and closes capture itself with ranges or profiler calls (--capture-range). Work that is
 * launched while capture is on is recorded to its end. */
#pragma once
#include "core/recorder.h"

extern _Atomic int32_t capture_open_triggers;

static inline bool capture_is_paused(void)
{
    return atomic_load_explicit(&recorder_pool->paused, memory_order_relaxed);
}

static inline bool capture_is_on(void)
{
    return !capture_is_paused() && (recorder_pool->choices.trigger == CAPTURE_ALWAYS ||
                                    atomic_load_explicit(&capture_open_triggers, memory_order_relaxed) > 0);
}

/* For a source that has to be switched: `update` is called on the thread that opens or closes capture. The
 * source must also look for itself on a timer, since the launcher cannot call it. */
void capture_on_change(enum source_id source, void (*update)(void));

/* These nest. */
void capture_trigger_open(void);
void capture_trigger_close(void);

/* For cudaProfilerStart and Stop and their kin, which do not nest. Ignored under another trigger. */
void capture_set_by_profiler(bool on);

/* What the user's choices say of a name. It is worked out once, when the name is defined. */
enum name_rule {
    NAME_EXCLUDED = 1 << 0,
    NAME_NOT_INCLUDED = 1 << 1,
    NAME_OPENS_CAPTURE = 1 << 2,
    NAME_IS_TIMED = 1 << 3, /* for a snapshot, if it is slow */
};

#define RULED_NAMES_MAX (UINT32_C(1) << 24)

extern uint8_t *capture_name_rules; /* by id; NULL if no choice goes by names */

static inline unsigned capture_rules_of(uint32_t name)
{
    return capture_name_rules && name < RULED_NAMES_MAX ? capture_name_rules[name] : 0;
}

void capture_prepare(const struct recording_choices *choices);
void capture_rule_on(uint32_t name, const char *text);
