/* What recorders write and a .recording file holds. The file is a header, then frames. A plain frame holds
 * records, each a whole number of 8-byte words. A chunk frame holds part of one writer's chunk of the pool, as
 * entries: a record, or the begin or end of a region in a few bytes.
 *
 * Ids of strings, devices and streams are unique across all processes of a recording, so a forked child can go
 * on using its parent's. A definition always comes before the first record that uses it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define RECORDING_MAGIC "GPULREC\x1a"
#define RECORDING_VERSION 3
#define FRAME_MAGIC UINT32_C(0x6d7246b7)
#define CHUNK_FRAME_MAGIC UINT32_C(0x6b6843b7)

/* A launcher's property, if the run's work may all be in other files: those of ranks on other hosts, or with no
 * program that of the kernel's events. */
#define PROPERTY_WORK_ELSEWHERE "record.work_elsewhere"

/* Runtimes hand over device work up to this long after it ends, so a snapshot stays open for it. */
#define SNAPSHOT_TAIL_NS 150000000

struct recording_header {
    char magic[8];
    uint32_t version;
    uint32_t unwritten;      /* events lost to a full disk; it is kept here, where there is always room */
    int64_t epoch_offset_ns; /* from CLOCK_MONOTONIC_RAW, which is the recording's clock, to time since 1970 */
};

struct frame_header {
    uint32_t magic, size;
    uint32_t process; /* an id, since a pid outlives exec; 0 for gpuline record itself */
    uint32_t tid;
};

/* A chunk's entries may come twice, from the file and from a pool that was left beside it. */
struct chunk_frame_header {
    struct frame_header frame;
    uint64_t sequence; /* the chunk's; it grows for each writer */
    uint32_t offset;   /* of this part, in the chunk */
    uint32_t holds_definitions;
};

/* A thread's regions nest within each of these, so sources that cross do not end each other's. */
enum region_stack {
    STACK_REGIONS,
    STACK_CALLS,
    STACK_OPENMP,
    STACK_COUNT,
};

/* An entry starts with a varint: the ticks since the chunk's last begin or end, shifted left, and a code. A
 * record follows ENTRY_RECORD, and a varint with the id of its name follows a begin.
 *
 * ENTRY_EXTENDED is the way to further codes. Two varints follow it, the code and a size, and then that many
 * bytes. A reader that does not know the code still counts the ticks, and passes over the rest. */
enum entry_code {
    ENTRY_RECORD,
    ENTRY_BEGIN,                           /* plus the stack */
    ENTRY_END = ENTRY_BEGIN + STACK_COUNT, /* plus the stack */
    ENTRY_EXTENDED = ENTRY_END + STACK_COUNT,
};

#define ENTRY_CODE_BITS 3
#define ENTRY_EDGE_MAX_BYTES 16
_Static_assert(ENTRY_EXTENDED < 1 << ENTRY_CODE_BITS, "the codes fit their bits");

enum record_type {
    RECORD_STRING = 1,  /* text: id */
    RECORD_KERNEL_NAME, /* text: id; a string to demangle */
    RECORD_PROCESS,     /* text: the program's name; id: pid; number: rank or -1 */
    RECORD_THREAD,      /* text: its name; id: tid; number: whether the program chose the name */
    RECORD_DEVICE,      /* text: name, model and what identifies it across processes, a line each;
                           number: whether it has a clock of its own. Given again, it corrects */
    RECORD_STREAM,      /* text: its name; number: its device. Given again, it renames */
    RECORD_NOTE,        /* text: code and message, a line each; number: count */
    RECORD_PROPERTY,    /* text: key and value, a line each */
    RECORD_SPAN,
    RECORD_BEGIN,
    RECORD_END,
    RECORD_TICKS,           /* clock: source is a tick count, and earliest the time at which it was read */
    RECORD_DEVICE_CLOCK,    /* clock: id is the device; the bounds are in ticks */
    RECORD_FINISHED,        /* the recording is complete */
    RECORD_RANGES_USED,     /* text: none. From here on, device work may lie within ranges */
    RECORD_DEVICE_CLOCK_NS, /* as RECORD_DEVICE_CLOCK, with the bounds in nanoseconds */
    RECORD_HINT,            /* as RECORD_NOTE, but only of interest if no device work was recorded */
    RECORD_LABEL,           /* text: id; a region's name; number: its category's id << 8 | its kind */
    RECORD_HOST,            /* text: the host's name, and what identifies its clock, a line each */
    RECORD_RANK,            /* text: none; id: the size of its MPI job; number: the process's rank in it */
    RECORD_OPEN_REGIONS,
    RECORD_ATTRIBUTES,
    RECORD_WINDOW, /* clock: a snapshot, from `earliest` to `latest`; events that ended earlier are not wanted
                    */
    RECORD_COUNTER,
    RECORD_DEVICES_USED, /* text: none. From here on, regions may launch device work */
    RECORD_EVENT_USE,
    RECORD_LOSSES,
    RECORD_CAPTURE, /* text: none; id: whether the process's --capture-range opens or closes; number: ticks */
    /* The ids of these three count within their process. */
    RECORD_STACK_NAME, /* text: id */
    RECORD_MODULE,     /* text: id; a module_record */
    RECORD_STACK,      /* text: id; the frames; number: how many are native << STACK_FLAG_BITS | flags */
    RECORD_SAMPLE,
    RECORD_OPERATOR, /* see operator_record.h */
    /* text: none; id: whether all capture pauses or goes on; number: the time, or 0 for the start */
    RECORD_PAUSE,
    /* text: its PCI address and its UUID, a line each, and either may be empty; id: the device */
    RECORD_DEVICE_PLACE,
    /* text: a GPU's place as above, its model, and a counter's name and unit; id: that counter's name */
    RECORD_GPU_COUNTER,
    RECORD_CALL_LABEL, /* as RECORD_LABEL, for a region that only stands in for a call until that returns */
    RECORD_DUE_WORK,
    RECORD_TYPE_COUNT, /* a reader passes over later ones, with a note */
};

struct record_head {
    uint16_t type;
    uint16_t words; /* with this head */
    uint32_t id;
};

/* Followed by the text. */
struct text_record {
    struct record_head head;
    int64_t number;
    uint64_t size;
};

struct clock_record {
    struct record_head head;
    uint64_t source, earliest, latest;
    int64_t latest_offset_ns; /* added to `latest` */
};

enum loss_cause {
    LOSS_BUFFER_FULL, /* events that came while the buffer's worth of chunks waited for the drain */
    LOSS_NO_ROOM,     /* events of a thread that could get no chunk: memory or the disk ran out */
    LOSS_IN_HANDLER,  /* events of a signal handler that interrupted the recorder */
    LOSS_TOO_DEEP,    /* events nested deeper than a recorder keeps */
    LOSS_NAMES,       /* not events but their names, and other definitions */
    LOSS_ARGUMENTS,   /* not events but their arguments */
};

#define LOSS_CAUSES_MAX 16

/* The totals so far. They can fall: a region whose begin was dropped is recorded after all if it is still open
 * when there is room again. */
struct losses_record {
    struct record_head head;
    uint64_t counts[LOSS_CAUSES_MAX];
};

/* The bits of span_record's `roles`. */
enum span_record_role {
    SPAN_ON_STREAM = 1 << 0,     /* `place` is a stream; else it is a tid, with 0 for the frame's */
    SPAN_IN_TICKS = 1 << 1,      /* else in nanoseconds, on the device's clock if it has one */
    SPAN_LAUNCHES = 1 << 2,      /* a call, linked to all that is launched with its correlation id */
    SPAN_LAUNCHED = 1 << 3,      /* the other end of that link */
    SPAN_AWAITABLE = 1 << 4,     /* others may list its correlation id as one that they wait for */
    SPAN_EXPECTS_WORK = 1 << 5,  /* a call for which one launched span is due... */
    SPAN_DELIVERS_WORK = 1 << 6, /* ...and that span; the difference never finished */
};

/* The `place` of a span that belongs to a process but to none of its threads. */
#define PLACE_NO_THREAD UINT32_MAX

/* Followed by arguments. head.id is the name. */
struct span_record {
    struct record_head head;
    uint32_t place, category;
    uint8_t kind, flags, direction, memory; /* as in model/span.h */
    uint32_t roles;
    uint64_t start, end;
    uint64_t correlation;
    int64_t bytes;
};

/* A range's begin (head.id is its name) or end. The short form ends before `scope`, and nests on its thread.
 * The long form is followed by arguments. */
struct range_record {
    struct record_head head;
    uint64_t ticks;
    uint32_t scope;  /* a string: ranges nest within a domain */
    uint32_t handle; /* if not 0, the range may end on any thread of the process, and this pairs the two */
};

/* In a handle: the range is shown on the thread that began it. */
#define RANGE_ON_THREAD (UINT32_C(1) << 31)

#define RANGE_SHORT_WORDS 2

#define OPEN_REGIONS_MAX 64

/* A chunk starts with one of these for each stack that has regions open, so it can be read without those before
 * it. head.id is the stack. Followed by the outermost OPEN_REGIONS_MAX regions at most. */
struct open_regions_record {
    struct record_head head;
    uint64_t depth;
};

struct open_region {
    uint64_t ticks, name;
};

/* Adds to the innermost region of the stack head.id. Followed by arguments, which replace those of their key.
 */
struct attributes_record {
    struct record_head head;
    uint64_t flags; /* as in model/span.h */
    int64_t bytes;
};

/* head.id is the name. */
struct counter_record {
    struct record_head head;
    uint64_t ticks;
    double value;
};

/* A call that recorded the vendor's event head.id or, if a span record follows within this one, that waited for
 * it. On import the wait is joined to the latest recording before it, and its span gets two more arguments. */
struct event_use_record {
    struct record_head head;
    uint64_t generation; /* tells one recording of the event from the next; 0 if the vendor does not */
    uint64_t correlation;
    uint64_t stream;                  /* of a recording: the vendor's number for it */
    uint32_t stream_key, awaited_key; /* of a wait: the keys of those arguments */
};

/* At `ticks`, the stream head.id had not finished the work that was its next at `since_ticks`. It is repeated
 * each DUE_WORK_REPORT_NS, and then taken back by one whose `since_ticks` is 0. */
struct due_work_record {
    struct record_head head;
    uint64_t ticks, since_ticks;
};

#define DUE_WORK_REPORT_NS 100000000

/* A program or a library. */
struct module_record {
    uint32_t path, program; /* ids of RECORD_STACK_NAME */
    int64_t changed_ns;     /* of its file */
    uint64_t build_id_size;
    char build_id[32];
};

/* A stack's native frames are a word each, the innermost first: a module's id, or 0, above an offset into that
 * module's addresses. An interpreter's frames follow them. */
#define STACK_OFFSET_BITS 48
#define STACK_FLAG_BITS 8

enum stack_record_flag {
    STACK_IS_CUT = 1 << 0, /* it lacks its outer frames */
    STACK_IS_OF_CALL = 1 << 1,
};

#define SCRIPT_FRAMES_MAX 128

struct script_frame_record {
    uint32_t function, file; /* ids of RECORD_STACK_NAME */
    uint32_t line, ends_group;
};

/* The thread had the stack head.id from `start` to `end`, which are ticks. */
struct sample_record {
    struct record_head head;
    uint32_t tid, is_blocked;
    uint64_t start, end;
    uint64_t weight_ns; /* the time that it stands for */
};

enum record_arg_type {
    RECORD_ARG_INTEGER, /* several values make an array */
    RECORD_ARG_STRING,
    RECORD_ARG_REAL,  /* the bits of a double */
    RECORD_ARG_TIME,  /* in nanoseconds on the span's clock */
    RECORD_ARG_WAITS, /* correlation ids */
    RECORD_ARG_UNSIGNED,
    RECORD_ARG_COLOUR,  /* alpha, red, green and blue, a byte each */
    RECORD_ARG_TICKS,   /* a time */
    RECORD_ARG_BYTES,   /* an integer that is also the size of its range */
    RECORD_ARG_STACK,   /* the id of a RECORD_STACK; it has no key */
    RECORD_ARG_PLACE,   /* a string's id, and in the upper half that of a stack of one frame, which may say more
                         */
    RECORD_ARG_SIGNALS, /* an id by which RECORD_ARG_WAITS names the span, where its correlation is shared */
    RECORD_ARG_TYPE_COUNT,
};

/* Followed by `count` words. */
struct record_arg {
    uint32_t key;
    uint16_t type, count;
};

/* Each source counts its calls from 1, so its number goes in a correlation id's top byte. */
enum source_id {
    SOURCE_OPENCL,
    SOURCE_CUDA,
    SOURCE_NVTX,
    SOURCE_HIP,
    SOURCE_ROCTX,
    SOURCE_MPI,
    SOURCE_OPENMP,
    SOURCE_KOKKOS,
    SOURCE_CALIPER,
    SOURCE_IO,
    SOURCE_VULKAN,
    SOURCE_PYTORCH,
    SOURCE_OPENGL,
    SOURCE_COUNT,
};

#define CORRELATION_BITS 56

static inline uint64_t correlation_of(enum source_id source, uint64_t number)
{
    return number ? (uint64_t)source << CORRELATION_BITS | number : 0;
}

static inline uint64_t correlation_number(uint64_t correlation)
{
    return correlation & ((UINT64_C(1) << CORRELATION_BITS) - 1);
}

struct entry {
    unsigned code;
    uint64_t ticks_since, name; /* of a begin or an end */
    size_t record_size;         /* the record is the entry's last bytes */
};

#define ENTRY_VARINT_MAX_BYTES 10

static inline size_t entry_varint(const char *bytes, size_t at, size_t size, uint64_t *value)
{
    uint64_t sum = 0;
    size_t end = size - at > ENTRY_VARINT_MAX_BYTES ? at + ENTRY_VARINT_MAX_BYTES : size;
    for (unsigned shift = 0; at < end; shift += 7) {
        unsigned char byte = (unsigned char)bytes[at++];
        sum |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = sum;
            return at;
        }
    }
    *value = 0;
    return 0;
}

/* The size of the entry that starts `bytes`, or 0 if it is not whole. */
__attribute__((always_inline)) static inline size_t entry_read(const char *bytes, size_t size,
                                                               struct entry *entry)
{
    uint64_t tag;
    struct record_head head;
    size_t at = entry_varint(bytes, 0, size, &tag);
    *entry = (struct entry){.code = tag & ((1U << ENTRY_CODE_BITS) - 1), .ticks_since = tag >> ENTRY_CODE_BITS};
    if (at != 0 && entry->code == ENTRY_EXTENDED) {
        uint64_t code, length = 0;
        at = entry_varint(bytes, at, size, &code);
        at = at ? entry_varint(bytes, at, size, &length) : 0;
        return at && length <= size - at ? at + length : 0;
    }
    if (at == 0 || entry->code >= ENTRY_END)
        return at;
    if (entry->code != ENTRY_RECORD)
        return entry_varint(bytes, at, size, &entry->name);
    if (size - at < sizeof head)
        return 0;
    memcpy(&head, bytes + at, sizeof head);
    entry->record_size = (size_t)head.words * 8;
    return head.words && entry->record_size <= size - at ? at + entry->record_size : 0;
}

/* Whether a record is one of the trace's events, and so counts if it is lost. A range counts by its begin. */
static inline bool record_is_event(unsigned type)
{
    return type == RECORD_SPAN || type == RECORD_BEGIN || type == RECORD_COUNTER || type == RECORD_SAMPLE;
}

static inline uint64_t entries_count_events(const char *bytes, size_t size)
{
    uint64_t count = 0;
    struct entry entry;
    for (size_t at = 0, step; (step = entry_read(bytes + at, size - at, &entry)); at += step) {
        struct record_head head = {0};
        if (entry.code == ENTRY_RECORD)
            memcpy(&head, bytes + at + step - entry.record_size, sizeof head);
        count += (entry.code >= ENTRY_BEGIN && entry.code < ENTRY_END) || record_is_event(head.type);
    }
    return count;
}

_Static_assert(sizeof(struct chunk_frame_header) == 32 && sizeof(struct recording_header) == 24 &&
                   sizeof(struct frame_header) == 16 && sizeof(struct text_record) == 24 &&
                   sizeof(struct clock_record) == 40 && sizeof(struct span_record) == 56 &&
                   sizeof(struct range_record) == 24 && sizeof(struct record_arg) == 8,
               "records have no padding");
