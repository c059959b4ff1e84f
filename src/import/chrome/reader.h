/* The state of one file's import, shared by this folder:
 *   chrome.c    finds the events in the document, and gets past damage
 *   ahead.c     parses the regular ones in batches (batch.c), on a second thread
 *   phases.c    gives each phase its meaning
 *   args.c      packs an event's arguments
 *   dialects.c  tells which spans are device work, by each tool's conventions
 *   tools.c     the same, for the tools whose work is told by its name
 *   merged.c    keeps apart the ranks of a file that holds several
 *   rows.c      turns pids and tids into processes, devices and tracks
 *   xla.c       hands the events of JAX and TensorFlow 2 to import/xplane
 *   own.c       reads back what gpuline exported */
#pragma once
#include "base/dictionary.h"
#include "codec/window.h"
#include "import/chrome/event.h"
#include "import/dialects/named_rows.h"

/* What a process's name says of the spans in it. */
enum process_role {
    PROCESS_PLAIN,
    PROCESS_TF_KERNELS,
    PROCESS_TF_COPIES,
    PROCESS_TF_STREAM,
    PROCESS_ROCM_GPU,
    PROCESS_ROCM_COPIES,
    PROCESS_ROCM_API,
    PROCESS_XLA_PLANE,
    PROCESS_ASCEND_DEVICE,
    PROCESS_ASCEND_CALLS,
    PROCESS_DERIVED,     /* it restates the time of others */
    PROCESS_INTERCEPTED, /* by the OpenCL intercept layer */
};

struct chrome_process {
    char *pid, *name;
    uint32_t index; /* in the catalog, once it has an event */
    uint32_t device;
    enum process_role role;
    int32_t number; /* of the device that its name gives */
    uint32_t part;
};

/* The whole file, or one of the ranks that were merged into it. */
struct chrome_part {
    int32_t number; /* in its label */
    uint32_t launch_scope, flow_scope, async_scope;
    bool has_correlations; /* then the flows that repeat them are not needed */
};

struct chrome_thread {
    uint32_t process;
    char *tid, *name;
    uint32_t tracks[TRACK_TYPE_COUNT];
    uint32_t latest_work_track; /* where its work and its markers have rows of their own; else NO_INDEX */
    bool has_regions;           /* that no dialect claims; `named` is then set */
    bool is_category;           /* it stands for the asynchronous spans of the category `tid` */
    struct named_row named;
};

/* Its model is looked up by its number, at the end. */
struct chrome_device {
    uint32_t index;
    int32_t number;
};

/* The span of gpuline's own export that flow events may still follow. */
struct own_export {
    struct buffer catalog;
    bool has_span;
    uint32_t first_track, track_count;
    struct span span;
    struct buffer args;
    ARRAY(struct link_end) links;
};

struct chrome_reader {
    struct import *import;
    struct sink *sink;
    struct window window;
    struct chrome_event event;
    uint64_t event_offset, event_count;
    uint32_t clock;
    uint32_t thread_scope, own_scope;
    bool wants_names_only; /* in the first of two passes */

    ARRAY(struct chrome_process) processes;
    ARRAY(struct chrome_thread) threads;
    ARRAY(struct chrome_part) parts; /* the first is for pids with no label */
    struct dictionary part_labels;
    bool part_numbers_repeat;
    uint32_t python_process; /* the one of that name, or NO_INDEX */
    struct devices devices;
    ARRAY(struct chrome_device) made_devices;
    struct dictionary process_ids, thread_ids, named_tracks, categories;
    struct buffer thread_key; /* of the last event, which the next mostly shares */
    uint32_t last_thread;
    uint32_t last_category, last_category_row; /* likewise */
    int32_t rank;
    struct buffer host, device_properties;

    bool whole_microseconds; /* flows are coarser than the spans that they point to */
    struct buffer args, text, key;
    struct buffer name_args;        /* those that came out of the current span's name */
    struct recent_arg *recent_args; /* NULL until it is needed */
    struct own_export own;
    struct xla *xla; /* NULL until an event needs it */
    uint64_t xla_events;
    uint64_t onnx_gpu_nodes; /* the operators that ONNX Runtime gave to a GPU */
};

/* A counted note that names the file and the current event's place. */
void chrome_note(struct chrome_reader *reader, const char *code, const char *message);

struct slice chrome_unescape(struct chrome_reader *reader, struct json_value value);

/* A value's text, valid until the next call. */
static inline struct slice chrome_text(struct chrome_reader *reader, struct json_value value)
{
    return value.escaped ? chrome_unescape(reader, value) : value.text;
}

/* args.c */
void chrome_pack_args(struct chrome_reader *reader, struct buffer *args);

/* Reads `ts` and `dur`; notes and returns false if the event has no usable time. */
bool chrome_read_times(struct chrome_reader *reader, struct span *span);

/* phases.c */
void chrome_take_event(struct chrome_reader *reader);

/* dialects.c */
void chrome_name_process(struct chrome_reader *reader, uint32_t process, struct slice name);

/* Sets the span's kind, name, track and sizes. Returns whether it is one end of a launch, given in *launch. */
bool chrome_classify(struct chrome_reader *reader, struct span *span, struct link_end *launch);
bool chrome_is_launch_flow(const struct chrome_event *event);

/* tools.c: as chrome_classify, but false if the event is none of theirs. It may shorten *name, and gives the
 * argument that links a call to its work, or NULL. */
bool chrome_classify_by_tool(struct chrome_reader *reader, uint32_t thread, struct span *span,
                             struct slice *name, const char **correlation);

/* merged.c */
uint32_t chrome_part_of(struct chrome_reader *reader, struct slice pid);
int32_t chrome_rank_of_part(const struct chrome_reader *reader, uint32_t part);

static inline struct chrome_part *chrome_part_of_thread(struct chrome_reader *reader, uint32_t thread)
{
    return &reader->parts.items[reader->processes.items[reader->threads.items[thread].process].part];
}

/* rows.c: threads and processes are indexes in the reader; devices and tracks, in the catalog. */
uint32_t chrome_process_of(struct chrome_reader *reader, struct slice pid);
uint32_t chrome_thread_of(struct chrome_reader *reader);

/* Of the thread whose tid is those three texts in a row. Empty if there is none. */
struct slice chrome_name_of_thread(struct chrome_reader *reader, uint32_t process, const char *before,
                                   struct slice tid, const char *after);

/* Gives a thread the row of the one with its tid in the process "Python", if there is such a process. */
void chrome_join_python_thread(struct chrome_reader *reader, uint32_t thread);

/* What the user has made of a thread whose spans no dialect claims. */
struct named_row chrome_named_row(struct chrome_reader *reader, uint32_t thread);

/* The track of a category's asynchronous spans, and their kind: regions, unless the user has named the row. */
uint32_t chrome_async_track(struct chrome_reader *reader, uint32_t process, struct slice category,
                            enum span_kind *kind);

/* The device that a process stands for, made with this number on first use. */
uint32_t chrome_device_owned(struct chrome_reader *reader, uint32_t process, int32_t number);

/* The device of a row that the user has named. NO_INDEX for copies that could be any device's. */
uint32_t chrome_device_of_row(struct chrome_reader *reader, uint32_t process, struct named_row row);
uint32_t chrome_device_of_model(struct chrome_reader *reader, struct slice model);

/* NO_INDEX for a copy that names no device. */
uint32_t chrome_device_numbered(struct chrome_reader *reader, int32_t number, bool runs_kernel);
uint32_t chrome_device_of_process(struct chrome_reader *reader, uint32_t process);
uint32_t chrome_thread_track(struct chrome_reader *reader, uint32_t thread, enum track_type type,
                             uint32_t device);
uint32_t chrome_named_track(struct chrome_reader *reader, enum track_type type, uint32_t process,
                            uint32_t device, struct slice name);

/* The track that a flow event on this thread points to. */
uint32_t chrome_flow_track(struct chrome_reader *reader, uint32_t thread);

/* Applies the names, ranks and device models that a file may give at any point, and frees the rows. */
void chrome_finish_rows(struct chrome_reader *reader);

/* xla.c */
void chrome_take_xla_event(struct chrome_reader *reader, uint32_t thread, struct time_range time);
void chrome_finish_xla(struct chrome_reader *reader);

/* own.c */
void chrome_take_own_event(struct chrome_reader *reader);
void chrome_finish_own(struct chrome_reader *reader);
