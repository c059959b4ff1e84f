/* All of a trace but its events: where they came from, and the rows that they lie on. It is held in memory
 * and owns its strings, none of which is NULL. Items refer to each other by index. */
#pragma once
#include "base/buffer.h"
#include "model/notes.h"

#define NO_INDEX UINT32_MAX
#define NO_RANK (-1)
#define TRACKS_MAX 1000000

/* One input file. */
struct source {
    char *name, *format;
};

/* What a source says of itself, such as the versions of its libraries. */
struct property {
    uint32_t source;
    char *key, *json;
};

/* How many ranks the job had, whether or not the trace has them all. */
#define PROPERTY_JOB_SIZE "mpi.world.size"

struct process {
    uint32_t source;
    int32_t rank;
    char *pid; /* text, since trace files put names there too */
    char *name;
    char *host; /* empty if unknown */
};

struct device {
    uint32_t source;
    int32_t rank;
    char *name; /* "GPU 0" */
    char *model;
    bool unplaced; /* its operations have durations only */
};

enum track_type {
    TRACK_THREAD,
    TRACK_STREAM,      /* a device's kernels, copies and memsets, and nothing else */
    TRACK_DEVICE_SIDE, /* what else a source shows on a device: annotations, waits */
    TRACK_ASYNC,       /* spans and marks that belong to a process but to no thread */
    TRACK_COUNTER,
    TRACK_RING,    /* the jobs that a hardware ring executed */
    TRACK_QUEUE,   /* the same jobs, each from its submission to its end */
    TRACK_CPU,     /* which thread a core ran */
    TRACK_RUNNING, /* when a thread was on a core */
    TRACK_DISPLAY, /* vblanks or flips; `tid` is the display's number, for vblanks */
    TRACK_EVENTS,  /* a thread's kernel events, as they were recorded */
    TRACK_TYPE_COUNT,
};

struct track {
    uint32_t type;
    uint32_t process;
    uint32_t device; /* or NO_INDEX */
    char *tid;
    char *name;
};

/* On the others, spans that overlap have nothing to do with each other. */
static inline bool track_nests(const struct track *track)
{
    return track->type != TRACK_STREAM && track->type != TRACK_RING && track->type != TRACK_QUEUE;
}

/* A clock that was fitted to the trace's own, and how far off the fit can be. */
struct clock_report {
    char *name;
    int64_t error_ns; /* negative if nothing bounds it */
    bool is_hosts;    /* aligned by what its ranks exchanged; else it is a device's */
    int64_t shift_ns; /* how far that moved its first event */
};

struct catalog {
    int64_t origin_ns;       /* the first event's time on the source's clock; stored times count from it */
    int64_t epoch_offset_ns; /* add to the source's clock for time since 1970; 0 if unknown or the same */
    char *clock_domain;      /* traces with the same one share that clock exactly; NULL if unknown */
    ARRAY(struct source) sources;
    ARRAY(struct property) properties;
    ARRAY(struct process) processes;
    ARRAY(struct device) devices;
    ARRAY(struct track) tracks;
    ARRAY(struct clock_report) clocks;
    note_list notes;
};

extern const char *const track_type_names[TRACK_TYPE_COUNT];

void catalog_free(struct catalog *catalog);

/* These copy their strings and return the new item's index. */
uint32_t catalog_add_source(struct catalog *catalog, struct slice name, struct slice format);
uint32_t catalog_add_process(struct catalog *catalog, uint32_t source, struct slice pid, struct slice name);
uint32_t catalog_add_device(struct catalog *catalog, uint32_t source, struct slice name, struct slice model);
uint32_t catalog_add_track(struct catalog *catalog, enum track_type type, uint32_t process, uint32_t device,
                           struct slice tid, struct slice name);
void catalog_add_property(struct catalog *catalog, uint32_t source, struct slice key, struct slice json);

/* Its name is copied, not that of `report`. */
void catalog_add_clock(struct catalog *catalog, struct slice name, struct clock_report report);

/* For a file that turned out to be no trace: takes back its entry and its properties. */
void catalog_forget_last_source(struct catalog *catalog);

/* Whether events have real start times, as opposed to durations alone. */
bool catalog_has_times(const struct catalog *catalog);

/* A device is on the host of the processes that use it. */
static inline const char *track_host(const struct catalog *catalog, const struct track *track)
{
    return catalog->processes.items[track->process].host;
}

/* Names that tell items apart in this trace: with the rank or the file, when there are several. */
void catalog_label_device(const struct catalog *catalog, uint32_t device, struct buffer *out);

/* Outputs group a track under its device if it has one, else under its process. */
void catalog_label_group(const struct catalog *catalog, const struct track *track, struct buffer *out);

static inline bool tracks_share_group(const struct track *a, const struct track *b)
{
    return a->device == b->device && (a->device != NO_INDEX || a->process == b->process);
}
