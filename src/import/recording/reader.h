/* The state of one recording's import: recording.c reads frames, definitions.c keeps what they define, and
 * events.c and regions.c hand spans to the sink. The records come from another program's memory, so none is
 * trusted. */
#pragma once
#include "base/dictionary.h"
#include "core/records.h"
#include "import/holes.h"
#include "import/recording/operators.h"
#include "import/recording/recording.h"
#include "ingest/projection.h"

struct recorded_string {
    uint32_t text; /* where its start is in `short_texts`, to name a track by; 0 once that is full */
    uint32_t id;   /* in the sink */
    uint16_t allocation_flags; /* of a device's mark with this name, as a record has no room for them */
    uint8_t span_flags;
    uint8_t kind; /* these two are a label's */
    uint32_t category;
    bool is_of_framework; /* a category of operators or modules; as a label, one that has such a category */
    bool stands_in;       /* the label of a region that stands in for a call until that returns */
    /* As the name of a region: without the counters in it, which are these bytes of `name_args`. */
    uint32_t region_name, args_offset, args_size;
};

struct recorded_process {
    uint32_t index; /* in the catalog */
    uint32_t launch_scope, wait_scope, range_scope;
};

struct recorded_device {
    uint32_t index, clock; /* in the catalog and the sink */
    uint32_t process;
    char *identity;
    char *place; /* as in RECORD_DEVICE_PLACE; NULL if unknown */
    /* For a clock of its own, in a flight recording: the host's time is at most this much later. */
    int64_t most_offset_ns;
    uint32_t read_in_snapshot; /* the number of the latest that had a reading of it, or 0 */
};

struct recorded_stream {
    uint32_t process, device; /* in this reader */
    char *name;
    uint32_t operations, side; /* tracks, once they have events */
    uint32_t id;               /* the recording's */
    struct time_range due;     /* its oldest unfinished work has been seen to be due for this time; or empty */
};

struct open_span {
    struct span span;
    uint64_t ticks;
    size_t args_offset;
    uint64_t range_key; /* not 0 once the projection has its begin */
    bool is_of_framework;
    bool stands_in;  /* for a call, which has a record of its own if it returns */
    bool is_unknown; /* it only holds the place of a region whose begin is lost */
};

struct span_stack {
    ARRAY(struct open_span) open;
    struct buffer args; /* of them all, outermost first */
};

/* A thread, or a process's definitions: the writer of one chunk after another. */
struct recorded_writer {
    uint64_t sequence;
    uint32_t offset; /* of the first entry in that chunk that has not been read */
    uint64_t ticks;
    int64_t last_ns;
    uint32_t process;
    unsigned restated; /* bits by stack: those that the chunk began with */
    bool has_events;   /* past those */
    struct span_stack stacks[STACK_COUNT];
};

struct snapshots {
    uint32_t number;       /* of the one being read, from 1 */
    uint32_t window_count; /* snapshots that overlap make one window */
    struct time_range first_window;
    int64_t to_ns;   /* when the latest was asked for; 0 if that is not known */
    bool is_settled; /* nothing more is held back */
    ARRAY(struct held_record) held;
    struct buffer held_bytes;
};

struct losses {
    uint64_t counts[LOSS_CAUSES_MAX];
    int64_t reading_ns, earlier_reading_ns; /* the drain's last two readings of the clock */
    struct time_range dropping;             /* the latest hole from drops, which may yet grow */
    ARRAY(struct capture_edge) capture_edges;
    bool is_paused, has_missed_calls; /* the latter: before some that it has */
    int64_t paused_ns;
};

struct gpu_counters {
    ARRAY(struct gpu_counter) all;
    struct dictionary ids;
};

struct recording_reader {
    struct import *import;
    struct recording_part part;
    struct window window;
    bool is_in_damage;
    uint32_t unwritten; /* as the header counts them */
    struct sink *sink;
    int64_t epoch_offset_ns;
    uint32_t host_clock, correlation_key;
    struct clock_fit ticks;
    struct clock_piece recent_ticks; /* the piece of that fit in which the latest edge lay */
    char *host;
    uint32_t job_size; /* as the latest rank gave it */
    int64_t window_from_ns, last_ns;
    struct snapshots snapshots;
    struct losses losses;
    struct holes holes;
    struct gpu_counters gpu_counters;

    ARRAY(struct recorded_string) strings; /* by the recording's ids */
    ARRAY(struct recorded_process) processes;
    ARRAY(struct recorded_device) devices;
    ARRAY(struct recorded_stream) streams;
    ARRAY(struct recorded_writer) writers;
    struct dictionary writer_ids, process_ids, device_ids, stream_ids, thread_tracks, named_threads, properties;

    uint32_t process, tid;          /* of the current frame; `process` is NO_INDEX in the launcher's */
    uint32_t frame_track;           /* that thread's, once it has been looked up */
    struct recorded_writer *writer; /* NULL in a plain frame */
    uint64_t work_expected, work_delivered, operations, host_events, unfinished, orphan_ends, unknown_regions;
    uint64_t dropped; /* as the notes of a version 2 recording count them */
    uint64_t entries_since_pace, projected_regions;
    bool is_adding_waits;
    bool reads_left_pool;
    bool uses_devices;
    bool finished;
    note_list hints;         /* of interest only if no device work was recorded */
    note_list device_notes;  /* of interest only if a device was used */
    note_list pytorch_notes; /* of interest only if no process had PyTorch */
    struct operator_speller operators;
    struct projection *projection;   /* NULL until a process uses ranges */
    struct event_waits *event_waits; /* NULL until a process uses events */
    struct recorded_stacks *stacks;  /* NULL until a process defines one */
    int64_t arg_bytes;               /* the last RECORD_ARG_BYTES that was read */
    struct buffer args, text, short_texts, name_args;
    ARRAY(struct link_end) links;
};

/* Each is false if the record makes no sense. `record` is the whole of it. */
bool recording_take_definition(struct recording_reader *reader, struct cursor record);
bool recording_take_span(struct recording_reader *reader, struct cursor record);
bool recording_take_range(struct recording_reader *reader, struct cursor record);
bool recording_take_clock(struct recording_reader *reader, struct cursor record);
bool recording_take_counter(struct recording_reader *reader, struct cursor record);
bool recording_take_open_regions(struct recording_reader *reader, struct cursor record);
bool recording_take_attributes(struct recording_reader *reader, struct cursor record);
bool recording_take_operator(struct recording_reader *reader, struct cursor record);
bool recording_take_event_use(struct recording_reader *reader, struct cursor record);
bool recording_take_edge(struct recording_reader *reader, const struct entry *entry);

/* snapshots.c. What is not admitted is left out, or held back until snapshots_settle takes it again. */
void snapshots_begin(struct recording_reader *reader, struct time_range window);
bool snapshots_admit_span(struct recording_reader *reader, const struct span_record *record, int64_t end_ns,
                          struct slice whole);
bool snapshots_admit_edge(struct recording_reader *reader, const struct range_record *record, uint64_t pair,
                          struct slice whole);
void snapshots_take_reading(struct recording_reader *reader, struct recorded_device *device,
                            struct clock_reading reading);
void snapshots_settle(struct recording_reader *reader);
void snapshots_finish(struct recording_reader *reader);

/* stacks.c. */
bool recording_define_for_stacks(struct recording_reader *reader, const struct text_record *record,
                                 struct slice text);
bool recording_take_sample(struct recording_reader *reader, struct cursor record);
void recording_put_stack(struct recording_reader *reader, uint32_t id);
/* The text of a RECORD_ARG_PLACE, in the sink. */
uint32_t recording_place(struct recording_reader *reader, uint64_t place); /* into `reader->args` */
void recording_finish_stacks(struct recording_reader *reader);

/* gpu_counters.c. A sample gets its name and track, unless `id` is of no GPU's counter. They are finished once
 * devices have been joined. */
bool gpu_counters_define(struct recording_reader *reader, uint32_t id, struct slice text);
bool gpu_counters_name_sample(struct recording_reader *reader, uint32_t id, struct span *sample);
void gpu_counters_finish(struct recording_reader *reader);

/* due_work.c. It is finished before devices are joined. */
bool due_work_take(struct recording_reader *reader, struct cursor record);
void due_work_finish(struct recording_reader *reader);

/* losses.c. */
void losses_take_reading(struct recording_reader *reader, int64_t time_ns);
void losses_take_counts(struct recording_reader *reader, const uint64_t counts[LOSS_CAUSES_MAX]);
void losses_take_capture_edge(struct recording_reader *reader, uint64_t ticks, bool opens);
void losses_take_pause(struct recording_reader *reader, int64_t time_ns, bool pauses);
void losses_finish(struct recording_reader *reader);

/* For what only a later version writes. */
void recording_note_newer(struct recording_reader *reader);

/* Call it before any other entry of a chunk: the stacks that it did not begin with are empty. */
void recording_settle_stacks(struct recording_reader *reader);

/* pacing.c. Call the first between frames. */
void recording_pace(struct recording_reader *reader);
open_span_lister recording_list_open_spans;

void recording_list_open_regions(const struct recording_reader *reader, span_list *open);

/* Gives the projection the begins of the regions that are open. */
void recording_project_open_regions(struct recording_reader *reader);

/* Ends what is still open, and frees the writers. */
void recording_finish_regions(struct recording_reader *reader);

/* Adds the waits that recording_take_event_use held back: those that came `lag_steps` calls ago, or all. */
void recording_join_old_event_waits(struct recording_reader *reader, size_t lag_steps);
void recording_list_event_waits(const struct recording_reader *reader, span_list *open);
bool recording_join_event_waits(struct recording_reader *reader, struct error *error);

int64_t recording_ticks_to_ns(const struct recording_reader *reader, uint64_t ticks);

/* Into `reader->args`. Times are made relative to `start`, which is on their own clock. */
bool recording_read_args(struct recording_reader *reader, struct cursor *cursor, uint64_t start);
void recording_start_projection(struct recording_reader *reader);

static inline struct recorded_string recording_string(const struct recording_reader *reader, uint64_t id)
{
    return id < reader->strings.count ? reader->strings.items[id] : (struct recorded_string){0};
}

static inline struct slice recording_name_args(const struct recording_reader *reader,
                                               struct recorded_string name)
{
    return name.args_size ? (struct slice){reader->name_args.data + name.args_offset, name.args_size}
                          : NO_SLICE;
}

/* A track of the current frame's process; `tid` may be PLACE_NO_THREAD. */
uint32_t recording_thread_track(struct recording_reader *reader, uint32_t tid);

/* That of the current frame's thread. */
uint32_t recording_frame_track(struct recording_reader *reader);

/* A track that is no thread's. */
uint32_t recording_named_track(struct recording_reader *reader, enum track_type type, uint32_t name);

/* NO_INDEX if the stream is not defined. Its first event decides whether a track is on the host's clock. */
uint32_t recording_stream_track(struct recording_reader *reader, uint32_t stream, bool for_operations,
                                bool on_host_clock);

/* Once all is defined: processes that name one device by one identity now share it. */
void recording_join_devices(struct recording_reader *reader);
void recording_free_definitions(struct recording_reader *reader);
