/* GPULINE_CONFIG. The table of options also feeds `gpuline help event-trace`. */
#pragma once
#include <limits.h>

#include "core/pool.h"

#define CONFIG_VARIABLE "GPULINE_CONFIG"
#define CONFIG_NAME "event-trace"
#define CONFIG_REPORT_NAME "runtime-report"
#define CONFIG_PROBLEM_BYTES 256

struct config {
    struct recording_choices choices;
    char folder[PATH_MAX], file[NAME_MAX + 1];
    size_t pool_bytes;
    int snapshot_signal;
    int64_t delay_ns, duration_ns; /* 0 for none */
    int64_t epoch_ns;              /* from which those count, as time since 1970; 0 for the process's start */
    char control[PATH_MAX];        /* a launcher's control file, or empty */
    bool prints_report;
    bool keeps_files; /* after a report */
};

enum config_kind {
    CONFIG_SOURCES,
    CONFIG_FOLDER,
    CONFIG_FILE,
    CONFIG_INCLUDED,
    CONFIG_EXCLUDED,
    CONFIG_DELAY,
    CONFIG_DURATION,
    CONFIG_EPOCH,
    CONFIG_CAPTURE_RANGE,
    CONFIG_CONTROL,
    CONFIG_WINDOW,
    CONFIG_SLOW_REGION,
    CONFIG_SIGNAL,
    CONFIG_POOL_SIZE,
    CONFIG_NO_DROP,
};

struct config_option {
    const char *name, *value; /* no value for a switch */
    enum config_kind kind;
    uint32_t sources;
    const char *help;
};

extern const struct config_option config_options[];
extern const size_t config_option_count;

/* No options. */
void config_start(struct config *config);

/* False if there is no such option, or it cannot have that value. `value` is NULL if none was given. */
bool config_set(struct config *config, const char *name, const char *value);

/* False unless it asks for an event trace or a report. `complain` gets each thing that is wrong; the rest still
 * counts. */
bool config_parse(const char *text, struct config *config, void (*complain)(const char *problem));

/* A range's name, or cudaProfilerApi. False if it is empty or too long. */
bool config_parse_capture_range(const char *text, struct recording_choices *choices);

/* "NAME:TIME". */
bool config_parse_slow_region(const char *text, struct recording_choices *choices);
