/* Every kind of note that gpuline makes. docs/notes.md is written from this table, by `gpuline manual notes`.
 *
 * A trace stores only a note's code, count and message, so an older trace gets today's severity and remedy. */
#pragma once
#include "model/notes.h"

enum note_severity {
    SEVERITY_INFO,    /* changes no figure: `record` shows it once, and JSON has it */
    SEVERITY_WARNING, /* something was repaired, or a figure is in doubt */
    SEVERITY_LOSS,    /* events or parts of them are missing */
    SEVERITY_COUNT,
};

enum note_topic {
    TOPIC_FILES,
    TOPIC_TIMES,
    TOPIC_KERNEL,
    TOPIC_TABLES,
    TOPIC_RECORDING,
    TOPIC_RUNTIMES,
    TOPIC_COUNT,
};

struct note_kind {
    const char *code;
    enum note_severity severity;
    const char *meaning;
    const char *remedy; /* NULL if there is nothing to do */
};

struct note_group {
    const char *title;
    const struct note_kind *kinds;
    size_t count;
};

extern const struct note_group note_groups[TOPIC_COUNT];
extern const char *const note_severity_names[SEVERITY_COUNT];

/* Never NULL: a code from a later version is a warning with no remedy. */
const struct note_kind *note_kind_of(const char *code);

enum note_severity note_severity_of(const struct note *note);

/* Whether the trace is of a run that is still going. */
bool notes_tell_of_going_run(const note_list *notes);

/* Whether the last launches may have had no time to finish: the run is going, or ended before they did. */
bool notes_tell_of_due_work(const note_list *notes);
