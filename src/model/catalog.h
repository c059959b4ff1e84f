/* All of a trace but its events: where they came from, and the rows that they lie on. It is held in memory
 * and owns its strings, none of which is NULL unless it says so. Items refer to each other by index. */
#pragma once
#include "base/buffer.h"
#include "model/notes.h"
#include "model/span.h"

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

/* Of a run that is still going: the time that its recording has come to, on the source's clock. A program that
 * stands still may have no event for long before that. */
#define PROPERTY_REACHED_NS "record.reached_ns"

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
    TRACK_SAMPLES, /* of the stack of the thread that has the same process and tid */
    TRACK_TYPE_COUNT,
};

enum track_flag {
    STREAM_DEFAULT = 1 << 0,       /* other streams wait for it, and it for them... */
    STREAM_NON_BLOCKING = 1 << 1,  /* ...but for those with this flag */
    STREAM_MAYBE_DEFAULT = 1 << 2, /* the source has no flags, and the stream's number suggests it */
    THREAD_OF_POOL = 1 << 3,       /* a runtime's worker: outside its regions it waits to be handed work */
};

struct track {
    uint32_t type;
    uint32_t process;
    uint32_t device; /* or NO_INDEX; a counter has one if it measures a device */
    uint32_t flags;
    char *tid;
    char *name;
    char *unit; /* of a counter, such as "bytes" or "%"; NULL if unknown */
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

enum hole_scope {
    HOLE_IN_TRACK,
    HOLE_IN_DEVICE,
    HOLE_IN_SOURCE,
    HOLE_SCOPE_COUNT,
};

enum hole_cause {
    HOLE_CAUSE_UNKNOWN,
    HOLE_DROPPED,       /* a buffer was full */
    HOLE_OVERWRITTEN,   /* a ring buffer wrapped */
    HOLE_NOT_RECORDED,  /* recording had not begun, had ended, or was paused */
    HOLE_LOST_WORK,     /* launches have no record of their work */
    HOLE_EARLIER_CALLS, /* the device's operations are there, but were launched before the trace began */
    HOLE_CAUSE_COUNT,
};

/* A time in which events may be missing. Where a track or a device has no hole, it is covered. */
struct hole {
    enum hole_scope scope;
    uint32_t index; /* of that track, device or source */
    enum hole_cause cause;
    struct time_range time; /* from 0 if it was there from the start; to INT64_MAX if it lasts */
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
    ARRAY(struct hole) holes;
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

/* Where the items of one catalog lie in another that it was appended to. */
struct catalog_offsets {
    uint32_t source, process, device, track;
};

/* Copies all items but holes, whose times are the caller's to map, and notes. */
struct catalog_offsets catalog_append(struct catalog *to, const struct catalog *from);

/* The same hole, with the index that it has after catalog_append. */
struct hole hole_appended(struct hole hole, struct catalog_offsets offsets);

/* For a file that turned out to be no trace: takes back its entry and its properties. */
void catalog_forget_last_source(struct catalog *catalog);

/* Masks them in its texts, and notes how many there were, with `masked` from elsewhere in the trace. */
void catalog_mask_credentials(struct catalog *catalog, uint64_t masked);

/* Whether events have real start times, as opposed to durations alone. */
bool catalog_has_times(const struct catalog *catalog);

/* A device is on the host of the processes that use it. */
static inline const char *track_host(const struct catalog *catalog, const struct track *track)
{
    return catalog->processes.items[track->process].host;
}

/* The name of the file that a track is from. */
static inline const char *catalog_track_source(const struct catalog *catalog, uint32_t track)
{
    return catalog->sources.items[catalog->processes.items[catalog->tracks.items[track].process].source].name;
}

/* Names that tell items apart in this trace: with the rank or the file, when there are several. */
void catalog_label_device(const struct catalog *catalog, uint32_t device, struct buffer *out);

/* Outputs group a track under its device if it has one, else under its process. */
void catalog_label_group(const struct catalog *catalog, const struct track *track, struct buffer *out);

static inline bool tracks_share_group(const struct track *a, const struct track *b)
{
    return a->device == b->device && (a->device != NO_INDEX || a->process == b->process);
}

static inline int32_t catalog_track_rank(const struct catalog *catalog, uint32_t track)
{
    return catalog->processes.items[catalog->tracks.items[track].process].rank;
}
