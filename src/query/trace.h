/* The door to a trace. Whatever lies above this layer reads through it, and knows nothing of files or blocks.
 *
 * A trace never changes once it is open, so any number of threads may share it. Each reads through a reader of
 * its own, which has a memory budget, a cache, and the notes of what it met on its way. The trace lasts as long
 * as any of its readers. Nothing here fails: a damaged block reads as empty, and adds a note to the reader.
 *
 * The catalog and the lanes last as long as the trace, and strings as long as the reader. All else is copied.
 */
#pragma once
#include "model/catalog.h"
#include "model/keys.h"
#include "model/lane.h"
#include "model/track_index.h"

#define PURE __attribute__((pure))

struct trace_reader;

/* Opens a .gpuline file, and gives its first reader. Takes over `fd`, also on failure. */
struct trace_reader *trace_open(int fd, const char *name, size_t memory_bytes, struct error *error);

/* The same, for a file that stands for another: notes of damage name the file, and all else the trace. */
struct trace_reader *trace_open_as(int fd, const char *file_name, const char *trace_name, size_t memory_bytes,
                                   struct error *error);

/* One more reader of the same trace. It may be called while another thread uses `other`. */
struct trace_reader *reader_new(const struct trace_reader *other, size_t memory_bytes);
void reader_close(struct trace_reader *reader);

/* The budget for the reader's cache and for whatever its user works out. */
size_t reader_memory(const struct trace_reader *reader) PURE;
void reader_set_memory(struct trace_reader *reader, size_t memory_bytes);

/* The file or folder as the user named it; the first, if there were several. */
const char *reader_trace_name(const struct trace_reader *reader) PURE;

const struct catalog *reader_catalog(const struct trace_reader *reader) PURE;

/* The trace's notes, and after them this reader's: damage that it met, and whatever its user adds. */
note_list *reader_notes(struct trace_reader *reader);

/* The note on the first damaged block that this reader met, or NULL. */
const char *reader_damage(const struct trace_reader *reader);

/* One text mostly has one id, but under a tight budget it can have several: compare texts, not ids. */
struct slice reader_string(struct trace_reader *reader, uint32_t id);

/* What an argument's key means to gpuline, in its own spelling or a vendor's. */
enum known_key reader_key(struct trace_reader *reader, uint32_t key);

/* The tracks of one type on a device, or with NO_INDEX those of no device. */
struct track_set reader_tracks(const struct trace_reader *reader, uint32_t device, enum track_type type);

/* All lanes, by track and then depth. */
struct lane_list reader_lanes(const struct trace_reader *reader) PURE;

/* A track's lanes are *count neighbours among those. */
const struct lane *reader_track_lanes(const struct trace_reader *reader, uint32_t track, size_t *count);

/* The index of the first span in or after a range that starts at `from_ns`. */
uint64_t reader_lane_seek(struct trace_reader *reader, const struct lane *lane, int64_t from_ns);

/* Copies up to `most` spans from *index on, and gives their number: 0 only at the lane's end. Moves *index past
 * any that are lost. */
size_t reader_lane_spans(struct trace_reader *reader, const struct lane *lane, uint64_t *index,
                         struct span *spans, size_t most);

/* False if there is no such span. */
bool reader_span(struct trace_reader *reader, struct span_ref ref, struct span *span);

/* A span's place as one number, and back. */
uint64_t reader_span_number(const struct trace_reader *reader, struct span_ref ref);
bool reader_numbered_span(const struct trace_reader *reader, uint64_t number, struct span_ref *ref);

bool reader_has_args(const struct trace_reader *reader);

/* False if no span has an argument of this key. The first time for each key, it may read all strings. */
bool reader_may_have_key(struct trace_reader *reader, const char *key);

/* Walks the links that have a span on their `side`. */
struct link_cursor {
    struct trace_reader *reader;
    enum link_side side;
    struct span_ref ref;
    bool is_in_join;
    size_t entry, position;
};

struct link_cursor reader_links(struct trace_reader *reader, struct span_ref ref, enum link_side side);
bool reader_next_link(struct link_cursor *cursor, struct link *link);
