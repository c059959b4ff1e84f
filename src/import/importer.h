/* A format is one folder and one row of the table in importers.c. */
#pragma once
#include "codec/window.h"
#include "import/arguments.h"

/* How much of a file's start its format is judged by. */
#define PROBE_BYTES ((size_t)64 << 10)

/* The score of a probe that sees only that the file could be its format. */
#define PROBE_DOUBTFUL 20

struct named_rows;

/* What the files of one run share, for a tool that writes several. It lasts until all input has been read. */
struct file_set {
    char *key;
    void *state;
    bool (*finish)(void *state, struct error *error);
};

typedef ARRAY(struct file_set) file_sets;

/* One plain (decompressed) file on its way into the sink. */
struct import {
    struct sink *sink;
    struct stream *stream;
    const char *name;
    const char *format;
    int fd;               /* if the stream is just this regular file's bytes; else -1 */
    uint64_t size_so_far; /* as in struct input_file */
    size_t memory_bytes;
    bool takes_profiles;
    struct named_rows *named_rows;
    uint32_t source; /* NO_INDEX until import_source is called */
    file_sets *sets;
};

struct importer {
    const char *name, *summary;      /* shown by --help and in errors */
    int (*probe)(struct slice head); /* 0 = not mine, 100 = certain; the best score wins */
    bool (*read)(struct import *import, struct error *error);
};

extern const struct importer importers[];
extern const size_t importer_count;

/* NULL if the file is in no known format. */
const struct importer *importer_for(struct slice head);

/* The file's entry in the catalog, added on first use. */
uint32_t import_source(struct import *import);

/* For a format that cannot be read front to back: a descriptor of its bytes, in a temporary file if need be.
 * The caller closes it. -1 on failure. */
int import_open_seekable(struct import *import, uint64_t *size, struct error *error);

/* Whether a file's name holds one of `endings`, which end with NULL, and the path up to there. The files of a
 * run share that, as "out_kernel_trace.csv" and "out_hip_api_trace.csv" do. */
bool file_set_key(const char *path, const char *const *endings, struct slice *key);

/* The set of this file, whose state is NULL if it is new. `key` is a start of its name, or is NULL for a file
 * that is on its own. A number after the key keeps "kernel_trace_0.csv" apart from "kernel_trace_1.csv". */
struct file_set *import_file_set(struct import *import, const struct slice *key,
                                 bool (*finish)(void *state, struct error *error));

/* As window_line, with a note for a line past the limit. */
enum line_status import_line(struct import *import, struct window *window, struct slice *line);

/* A property whose value is text. */
void import_add_property(struct import *import, const char *key, struct slice text);

/* Adds everything in a stored trace's catalog to the sink, on a new clock. The catalog's track
 * n becomes track *first_track + n. */
void import_adopt_catalog(struct sink *sink, const struct catalog *catalog, uint32_t *first_track);

/* Says what a counter's row measures in, such as "bytes" or "MHz". An empty unit says nothing. */
void import_set_unit(struct sink *sink, uint32_t track, struct slice unit);

/* "Memcpy HtoD (Pageable -> Device)", "CopyDeviceToHost", "DEVICE_TO_HOST": tools name copies alike. */
enum direction import_direction_in(struct slice text);
enum memory_kind import_memory_in(struct slice text);

/* The number after "rank" in a name, or NO_RANK. */
int32_t import_rank_in(const char *text);
