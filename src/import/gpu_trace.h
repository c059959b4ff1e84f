/* What the importers of vendors' tools share: processes, threads and streams made on first use, and calls that
 * are linked to their work by a correlation id. Names may be given before or after their events. */
#pragma once
#include "base/dictionary.h"
#include "import/devices.h"
#include "ingest/projection.h"

/* Where work ran. Any number may be NO_ID. */
struct gpu_place {
    int64_t pid, device;
    const char *word; /* "stream" or "queue"; with no number, the row's whole name. It must outlive the trace */
    int64_t number;
    int64_t device_owner; /* where ranks each number their own devices, whose this one is */
};

struct gpu_row {
    struct gpu_place place;
    uint32_t operations, side; /* tracks, or NO_INDEX */
};

#define RECENT_TRACKS 64

struct recent_thread {
    int64_t pid, tid;
    enum track_type type;
    uint32_t track;
    bool is_set;
};

struct gpu_trace {
    struct sink *sink;
    uint32_t source, clock;
    struct buffer args; /* of the next span that is added */
    int32_t rank;       /* of processes that are given none */
    char *host;
    bool ids_span_processes; /* else each process counts its own correlation ids */

    size_t memory_bytes;
    uint32_t launch_scope, wait_scope, correlation_key;
    struct dictionary processes, threads, row_places, names, stream_flags, triples;
    struct devices devices;
    struct buffer name_texts;
    ARRAY(struct gpu_row) rows;
    /* Guesses, by the thread's or the stream's number, that spare a search of `threads` or `row_places`. */
    struct recent_thread recent_threads[RECENT_TRACKS];
    uint32_t recent_rows[RECENT_TRACKS];
    struct projection *projection;
    uint64_t ranges;
};

struct gpu_trace *gpu_trace_new(struct import *import);

/* Names all that was used, and frees it. */
bool gpu_trace_finish(struct gpu_trace *trace, struct error *error);

/* In the catalog. */
uint32_t gpu_process(struct gpu_trace *trace, int64_t pid);
uint32_t gpu_thread(struct gpu_trace *trace, int64_t pid, int64_t tid, enum track_type type);

/* A row of a process that is no thread's, such as a counter. */
uint32_t gpu_named_track(struct gpu_trace *trace, int64_t pid, enum track_type type, struct slice name);

/* The same for a counter that measures a device. */
uint32_t gpu_device_counter(struct gpu_trace *trace, int64_t pid, int64_t device, struct slice name);

enum named_thing {
    NAME_OF_PROCESS, /* by pid */
    NAME_OF_THREAD,  /* by pid and tid */
    NAME_OF_DEVICE,  /* its model, by its number */
};

void gpu_name(struct gpu_trace *trace, enum named_thing thing, int64_t first, int64_t second,
              struct slice name);

/* Empty if it has been given none. */
const char *gpu_name_of(const struct gpu_trace *trace, enum named_thing thing, int64_t first, int64_t second);

/* The number of a device that a table calls "TITAN Xp (0)", or NO_ID for no text. A long name is cut and loses
 * its number, and is then numbered in order. `seen` is all zeros at first. */
int64_t gpu_device_in(struct gpu_trace *trace, struct dictionary *seen, struct slice text);

/* `flags` are of enum track_flag. */
void gpu_set_stream_flags(struct gpu_trace *trace, int64_t pid, int64_t stream, uint32_t flags);

/* These add an argument to the next span. */
void gpu_put_number(struct gpu_trace *trace, const char *key, int64_t value);
void gpu_put_known(struct gpu_trace *trace, enum known_key key, int64_t value);
void gpu_put_triple(struct gpu_trace *trace, const char *key, int64_t x, int64_t y, int64_t z);

/* A span whose track is set. */
void gpu_add(struct gpu_trace *trace, struct span span);

/* The same, for a range that is also shown on the streams whose work it launched. Ranges must come before calls
 * and work for that. */
void gpu_add_range(struct gpu_trace *trace, struct span span);

/* `correlation` is 0 if there is none. A call that `records_event` can be waited for. */
void gpu_add_call(struct gpu_trace *trace, struct span span, int64_t pid, int64_t correlation,
                  bool records_event);

/* An operation, or anything else on a device. `awaited` is the correlation of an event's recording, or 0. */
void gpu_add_work(struct gpu_trace *trace, struct span span, struct gpu_place place, int64_t correlation,
                  int64_t awaited);

struct gpu_allocation {
    int64_t time_ns;
    bool frees;
    enum memory_kind memory;
    int64_t pid, device, bytes; /* each may be NO_ID */
    int64_t address, correlation;
};

/* A mark on its device's row of memory. Where it is not known to be a device's, it is on a row of its process.
 */
void gpu_add_allocation(struct gpu_trace *trace, struct gpu_allocation allocation);

/* Sets the size, unless it is negative. */
void span_set_bytes(struct span *span, int64_t bytes);
