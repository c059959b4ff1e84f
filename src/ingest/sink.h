/* The one way into a segment. Importers describe tracks in the catalog and hand over events in any order; the
 * sink pairs, maps clocks, sorts, lays out lanes, joins links and writes the file, within a memory budget.
 *
 * Nothing here fails until sink_finish. Importers poll sink_failed so as to stop early. */
#pragma once
#include <stdatomic.h>

#include "ingest/clock_fit.h"
#include "model/args.h"
#include "model/catalog.h"
#include "model/keys.h"
#include "model/link.h"
#include "model/span.h"

#define STRING_MAX_BYTES ((size_t)1 << 20)
#define ARGUMENTS_MAX 10000

struct sink;

/* Writes to `fd`, which must be readable too. `name` is for messages. */
struct sink *sink_new(int fd, const char *name, size_t budget_bytes);
void sink_free(struct sink *sink);
bool sink_failed(const struct sink *sink);
bool sink_finish(struct sink *sink, struct error *error);

/* Its file is to be packed with others, and gets its tiles and the links of its messages then. The sink fails,
 * with no error, once *stop is set. */
void sink_make_part(struct sink *sink, const atomic_bool *stop);

/* What has been learnt of an input's order, from reading it. All zeros is nothing. Free `late_tracks.items`. */
struct order_lessons {
    bool has_no_order;
    bool has_late_links; /* devices' work and links must wait for the end */
    bool needs_patience; /* see sink_expect_late_records */
    ARRAY(uint32_t) late_tracks;
    bool knows_origin;
    int64_t origin_ns;
};

/* For an input that can be read again, which lets the sink store events as they come; see in_order.h. If they
 * turn out not to be in order, it fails with no error. The input is then to be read into a new sink, with the
 * same lessons, and gives the same trace. */
void sink_give_lessons(struct sink *sink, struct order_lessons *lessons);
bool sink_is_out_of_order(const struct sink *sink);

/* An importer's word, before its first event, that each of the host's tracks is likely to be nearly in order;
 * and that it is not, after all. */
void sink_expect_order(struct sink *sink);
void sink_expect_no_order(struct sink *sink);

/* Instead of sink_expect_order, for a recording: its devices' work is nearly in order too, and each scope's
 * link ids mostly grow. Links are then made as the events come (running/running.h). `clock` is the host's. */
void sink_expect_running_order(struct sink *sink, uint32_t clock);

/* From now on, events may come much later than others of their track, as a runtime delivers them in batches. */
void sink_expect_late_records(struct sink *sink);

/* How many events late they may then be; 0 if the sink makes its links only at the end. An importer that joins
 * events itself may do so as they come, with the same patience, and says so if one was later than that. */
uint64_t sink_patience(const struct sink *sink);
void sink_note_too_late(struct sink *sink);

/* At each step of such an importer, for what the sink itself makes of events: those of `lag_steps` ago are
 * whole. */
void sink_advance(struct sink *sink, size_t lag_steps);

/* Ids that differ above this bit are numbered apart. */
#define ID_SERIES_SHIFT 56

/* A span that has begun and is yet to be added. */
struct coming_span {
    uint32_t track; /* may be NO_INDEX if it is unsure */
    int64_t start_ns;
    int64_t least_end_ns; /* OUTLASTS_ALL if it goes on for now */
    bool is_unsure;       /* then it only says that spans may come from `start_ns` on */
};

#define OUTLASTS_ALL INT64_MAX

typedef ARRAY(struct coming_span) span_list;
typedef void open_span_lister(void *context, span_list *open);

/* For an importer that pairs its own, so that a long region does not come too late. `list` is called from
 * within sink_add, sink_begin and sink_end, until it is set to NULL. */
void sink_ask_for_open_spans(struct sink *sink, open_span_lister *list, void *context);

/* Importers add to it, and may change what they added until sink_finish. Add tracks with sink_add_track. */
struct catalog *sink_catalog(struct sink *sink);
note_list *sink_notes(struct sink *sink);

/* Each track's times are on one clock, which is mapped to the trace's when all input has been read. */
struct sink_clock {
    struct clock_fit fit;
    char *name; /* owned; if set, the fit's error is reported under it */
    /* Owned. Clocks with the same one count alike once fitted, as on one host, and are aligned to others as
     * one. If it is NULL, the clock shares a domain with the other such clocks of its file. */
    char *domain;
    int64_t epoch_offset_ns; /* for a clock that does not count from 1970, the way there, if known */
    bool floating;           /* its times are made up: start them with the trace */
    bool trusted;            /* its times were checked before, so none is set aside as a stray */
};

uint32_t sink_add_clock(struct sink *sink);

/* Valid until the next clock is added. */
struct sink_clock *sink_clock(struct sink *sink, uint32_t clock);

/* See clock_fit_settle. Where an importer does so must not depend on timing or on the budget. */
void sink_settle_clocks(struct sink *sink);

const struct sink_clock *sink_clock_of_track(struct sink *sink, uint32_t track);

uint32_t sink_add_track(struct sink *sink, uint32_t clock, enum track_type type, uint32_t process,
                        uint32_t device, struct slice tid, struct slice name);

/* Adds all of a stored trace's catalog, on a new clock. */
struct catalog_offsets sink_adopt_catalog(struct sink *sink, const struct catalog *catalog);

/* The hole's times are on `clock`: from INT64_MIN if it was there from the start, to INT64_MAX if it lasts. */
void sink_add_hole(struct sink *sink, uint32_t clock, struct hole hole);

/* How much of the program's run a source holds. */
enum source_extent {
    EXTENT_UNKNOWN,
    EXTENT_WHOLE_RUN, /* so no work was queued before it began */
    EXTENT_WINDOWS,   /* so it is no fault that their edges part begins from ends, and calls from their work */
};

void sink_set_extent(struct sink *sink, uint32_t source, enum source_extent extent);
enum source_extent sink_extent_of_track(const struct sink *sink, uint32_t track);

/* The program is still running, so it is no fault that spans have no end. */
void sink_set_going(struct sink *sink);

/* For a part of a run, whose times are to count from the same origin as the whole's. */
void sink_start_by(struct sink *sink, uint32_t clock, int64_t time_ns);

uint32_t sink_intern(struct sink *sink, struct slice text);

/* The string id of a key that gpuline understands. */
uint32_t sink_key(struct sink *sink, enum known_key key);

/* Names a kernel: demangles it. */
void sink_name_kernel(struct sink *sink, struct span *span, struct slice name);

/* Ids that pair or link events mean the same only within a scope, such as one file's correlation ids. */
uint32_t sink_new_scope(struct sink *sink);

/* Takes back the scope's link points, for a file that turns out to state the same links in a surer way. */
void sink_cancel_link_points(struct sink *sink, uint32_t scope);

enum link_role {
    ROLE_SOURCE,
    ROLE_STEP, /* reached by a flow that then goes on */
    ROLE_TARGET,
    ROLE_MEMBER, /* of those with one id, the last to start is linked to each that has not ended by then */
};

/* One end of a link. With `in_time_order` the ends that share an id form chains, as flows do, and the id can be
 * used again. Without it the outermost source is linked to every target, as a call is to its kernels. */
struct link_end {
    uint32_t scope;
    uint64_t id;
    uint8_t type, role;
    bool in_time_order;
    bool restated; /* from a stored trace, whose notes already cover it */
    uint32_t name;
    int64_t offset_ns;
};

struct sink_event {
    struct span span;
    struct slice args; /* from args_put */
    const struct link_end *links;
    size_t link_count;
};

/* The span gets its role from the vendors' tables.
 * Messages and collectives are linked by their arguments, so the rank of their process must be set by now.
 * Links of type LINK_MESSAGE from a stored trace are passed over. */
void sink_add(struct sink *sink, const struct sink_event *event);

/* For a span that is made from others, sooner or later. Among spans with the same times it comes after those of
 * sink_add, and by `scope` and `turn`. */
void sink_add_in_turn(struct sink *sink, uint32_t scope, uint64_t turn, const struct sink_event *event);

/* Begins and ends with one key nest in time order, whatever order they come in. `span.start_ns` is the time of
 * either. An end closes the latest begin, or with `by_name` the latest of its name. */
struct pair_key {
    uint32_t scope;
    uint64_t id;
    bool by_name;
    bool is_of_thread; /* then they are likely to come in order of time, and there are few such keys */
    bool is_single;    /* then it has one begin and one end, and nearly always nests on the begin's track */
};

void sink_begin(struct sink *sink, struct pair_key key, const struct sink_event *event);
void sink_end(struct sink *sink, struct pair_key key, const struct sink_event *event);

/* How many spans, begins and ends it has been given. */
uint64_t sink_event_count(const struct sink *sink);

/* For an importer that pairs its own. */
void sink_note_unpaired(struct sink *sink, uint64_t orphan_ends, uint64_t unfinished);

/* A link end that names a track and a time instead of a span. It goes to the innermost span there, or with
 * `binds_next` to the next that starts. The true time may be up to `slack_ns` later. */
struct link_point {
    struct link_end end;
    uint32_t track;
    int64_t time_ns, slack_ns;
    bool binds_next;
    bool optional; /* it is no loss if no span is there */
};

void sink_add_link_point(struct sink *sink, const struct link_point *point);
