/* The recorder of OpenGL and OpenGL ES. preload/opengl.c sends the program's calls here.
 *   hooks.c      a hook for each row of functions.def, and the record of a call
 *   contexts.c   which context is current, and what it can do
 *   passes.c     where a pass begins and ends
 *   transfers.c  uploads, read-backs and copies; pixels.c has their sizes
 *   labels.c     debug groups, and the names of work
 *   waits.c      flushes, fences and swaps
 *   timers.c     when work ran
 *   queries.c    our query objects, kept out of the program's way
 *
 * We never call glGetError, and so make only calls that cannot fail. A context is current on one thread at a
 * time, and only that thread touches it. */
#pragma once
#include "core/handle_map.h"
#include "core/regions.h"
#include "opengl/api.h"

#define UNKNOWN_SIZE (-1)
#define GROUPS_MAX 64
#define QUERIES_AT_ONCE 32
/* Of one context, that can be under way and still be timed. */
#define TIMED_WORK_MAX 4096

extern opengl_finder *opengl_find;
extern bool opengl_is_coarse;

#define REAL(name) ((name##_function *)opengl_find(INDEX_##name))
/* OpenGL ES has timers only as an extension. */
#define TIMER_FUNCTION(context, name) ((context)->is_es ? REAL(name##EXT) : REAL(name))

enum window_system {
    SYSTEM_GLX,
    SYSTEM_EGL,
};

/* A point in a context's commands. With a query, it is when the device gets there; else it is `issued_ns`. */
struct moment {
    unsigned query;
    uint64_t issued_ns;
};

enum work_shape {
    WORK_DRAWS,       /* a pass, which stays open over calls */
    WORK_DRIVER_PASS, /* one call for which the driver may draw */
    WORK_QUEUED,      /* any other call that the device carries out */
    WORK_BLOCKING,    /* one that has ended when it returns */
};

struct work {
    enum work_shape shape;
    uint8_t kind, direction, memory;
    bool is_in_call; /* a software renderer did it on the calling thread */
    bool is_alone;   /* see timers.c */
    bool is_spoiled; /* by a disjoint operation */
    bool mixes_programs;
    uint32_t name;
    unsigned framebuffer, program;
    uint64_t draws;
    int64_t bytes;
    uint64_t correlation, awaited;
    struct moment start, end;
    uint64_t clock_offset_ns, flushed_ns;
};

/* How often something happened that gets a note. */
struct tally {
    uint64_t count, noted;
};

struct group {
    uint32_t name;
    uint64_t range;
};

struct context {
    struct context *next;
    enum window_system system;
    const void *display, *handle;
    /* These two and `next` are under the lock of contexts.c. A thread may take a context before the call that
     * released it has returned, so there can be two holders. */
    unsigned holders;
    bool is_destroyed;
    uint64_t released_ns;

    bool is_es, is_software, has_pixel_buffers, has_query_buffers, has_labels, has_core_labels, has_core_int64;
    unsigned timer_bits; /* 0 if it cannot be timed */
    uint32_t device, stream, call_stream, number;

    /* The program's state. */
    bool is_in_primitive, is_in_list, has_own_timers;
    unsigned framebuffer, program, last_framebuffer;
    uint32_t group_depth;
    struct group groups[GROUPS_MAX];
    struct handle_map object_names;
    uint64_t label_changes; /* when those were looked up */

    struct work *ring, *open;
    uint64_t started, flushed, collected;
    uint64_t last_correlation, awaited;
    uint64_t clock_offset_ns, calibrated_ns, last_end_ns;
    uint32_t batch_passes, last_batch_passes; /* between two collections */
    struct tally untimed, spoiled, small_uploads, tiled;

    unsigned free_queries[2 * TIMED_WORK_MAX + QUERIES_AT_ONCE];
    size_t free_query_count;
    struct handle_map own_queries;
    bool owes_disjoint; /* we have cleared the flag, and the program has not seen it */
};

/* One call of the program's, while its hook runs. */
struct call {
    const char *name;
    struct context *context; /* may be NULL */
    uint64_t start, end;
    bool is_kept; /* else it is recorded only if it is slow */
    bool is_wait, makes_nothing;
    bool is_shown;  /* while it lasts */
    bool ends_work; /* the open work is this call's alone */
    bool collects;  /* it leaves all commands flushed, so that asking for their times forces nothing */
    int64_t bytes;
    uint64_t launched, awaited;
};

static inline void call_keep(struct call *call)
{
    call->is_kept = true;
}

/* Between glBegin and glEnd our calls would be errors, and in a display list they would become part of it. */
static inline bool can_call(const struct context *context)
{
    return context && !context->is_in_primitive && !context->is_in_list;
}

/* NULL within a hook, so that calls from the driver or from a debug callback pass by. */
extern _Thread_local struct context *opengl_current;

/* contexts.c */
void contexts_leave(struct call *call, enum window_system system, const void *next);
void contexts_enter(struct call *call, enum window_system system, const void *display, const void *handle,
                    bool succeeded);
void contexts_destroy(struct call *call, const void *handle);
void contexts_terminate(struct call *call, const void *display);
void contexts_created(struct call *call, const void *handle);

/* passes.c. `passes_close` ends the open work. `passes_flush` does so before a call that flushes, and
 * `passes_split` unless the level is coarse. */
void passes_close(struct context *context);
void passes_flush(struct context *context);
void passes_split(struct call *call);
void passes_draw(struct call *call, bool uses_program);
void passes_begin_primitive(struct call *call);
void passes_end_primitive(struct call *call);
void passes_begin_list(struct call *call, unsigned list, unsigned mode);
void passes_end_list(struct call *call);
void passes_bind_framebuffer(struct call *call, unsigned target, unsigned framebuffer);
void passes_delete_framebuffers(struct call *call, int count, const unsigned *ids);
void passes_use_program(struct call *call, unsigned program);
void passes_dispatch(struct call *call);
void passes_of_driver(struct call *call);

/* Work that is this call alone. NULL if it gets no span of its own. */
struct work *passes_open_for_call(struct call *call, enum work_shape shape, enum span_kind kind);

/* transfers.c */
void transfers_upload_image(struct call *call, int64_t bytes, const void *data);
void transfers_write_buffer(struct call *call, int64_t bytes, const void *data);
void transfers_read_image(struct call *call);
void transfers_give_size(struct call *call, int64_t bytes);
void transfers_read_buffer(struct call *call, int64_t bytes);
void transfers_map(struct call *call, int64_t bytes, bool reads);
void transfers_on_device(struct call *call, enum span_kind kind, int64_t bytes);

/* pixels.c: bytes without the padding of rows, or UNKNOWN_SIZE. */
int64_t pixels_size(int width, int height, int depth, unsigned format, unsigned type);
int64_t pixels_of_target(const struct call *call, unsigned target, int level, unsigned format, unsigned type);
int64_t pixels_of_texture(const struct call *call, unsigned texture, int level, unsigned format, unsigned type);
int64_t pixels_of_compressed(const struct call *call, unsigned target, int level);

/* labels.c */
void labels_push(struct call *call, unsigned source, const char *text, int length);
void labels_pop(struct call *call);
void labels_mark(unsigned type, const char *text, int length);
void labels_note_label(unsigned type);
void labels_note_deletion(void);
uint32_t labels_innermost(const struct context *context); /* 0 if there is none */
uint32_t labels_name_by_objects(struct context *context, const struct work *work);

/* waits.c */
void waits_flush(struct call *call);
void waits_finish(struct call *call);
void waits_before_fence(struct call *call);
void waits_note_fence(struct call *call, const void *fence);
void waits_forget_fence(const void *fence);
void waits_on_host(struct call *call, const void *fence, uint64_t timeout);
void waits_returned(struct call *call, bool is_signalled);
void waits_on_device(struct call *call, const void *fence);
void swaps_begin(struct call *call);
void swaps_count(struct call *call, uint64_t surface, bool succeeded);

/* timers.c */
bool timers_prepare(struct context *context);
struct work *timers_begin(struct context *context, enum work_shape shape); /* NULL if it cannot be timed */
void timers_end(struct context *context);
void timers_note_flush(struct context *context); /* before a call that hands all work to the device */
void timers_collect(struct context *context);    /* records the work that has ended */
void timers_drain(struct context *context);      /* waits a while for the rest */
void timers_spoil(struct context *context);
void timers_write_notes(struct context *context, bool all);

/* queries.c, for the timers. Results are read between queries_unbind_buffer and queries_rebind_buffer. */
unsigned queries_stamp(struct context *context); /* 0 on failure */
bool queries_unbind_buffer(const struct context *context, unsigned *buffer);
void queries_rebind_buffer(unsigned buffer);
bool queries_is_ready(const struct context *context, unsigned query);
uint64_t queries_take(struct context *context, unsigned query);
void queries_check_disjoint(struct context *context);

/* queries.c, for the program's calls. */
void queries_use(struct call *call, unsigned target, unsigned query);
void queries_read(struct call *call, unsigned query, unsigned parameter);
void queries_yield(struct call *call, int count, const unsigned *ids);
bool queries_share_disjoint(struct call *call, bool is_set);
