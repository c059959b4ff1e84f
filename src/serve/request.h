/* One request of the page, and what every route needs to read it. Times count from the trace's origin. A route
 * reads its parameters, asks the view layer or an analysis, and writes the answer; it works nothing out itself.
 */
#pragma once
#include "codec/json_writer.h"
#include "codec/writer.h"
#include "model/bin.h"
#include "query/selection.h"

#define LANES_MAX 256

struct client {
    void *connection;
    const char *(*parameter)(void *connection, const char *name); /* NULL if absent */
    bool (*has_hung_up)(void *connection);
};

/* What a trace that is two runs side by side was made from. */
struct comparison {
    const char *diff_json;
    struct compared_run {
        struct trace_reader *reader; /* only to make others from */
        int64_t shift_ns;            /* from its own times to the trace's */
    } runs[2];
    struct trace_reader *alone[2]; /* the trace with one run's events; likewise only to make others from */
};

struct request {
    struct trace_reader *reader;
    struct time_range first_view;        /* empty if the user named none */
    const struct comparison *comparison; /* or NULL */
    struct going_run *going_run;         /* or NULL */
    struct editions *editions;
    struct client client;
    struct writer *writer; /* only a download may be drained */
    struct error error;    /* once set, it is the answer */
    struct selection selection;
};

/* "" if absent. */
const char *request_text(struct request *request, const char *name);

/* Sets the error, and gives `least`, if it is absent or out of range. */
int64_t request_number(struct request *request, const char *name, int64_t least, int64_t most);

/* The number of one of the trace's devices, from "device". */
uint32_t request_device(struct request *request);

/* The text of a regular expression. Sets the error if it is too long. */
const char *request_pattern(struct request *request, const char *name);

/* The run that "run" names, or NULL if it names none. */
const struct compared_run *request_run(struct request *request);

/* Fills `selection` from "from" and "to", and the optional "name", "kind", "least" and "argument". */
bool request_read_selection(struct request *request);

/* Empty bins over the selection's range, as many as "bins" says; the caller frees them. */
struct bin_row request_row(struct request *request, size_t most);

/* A lane is named "TRACK.DEPTH", and a span "TRACK.DEPTH.INDEX" or by its id in SQL. */
const struct lane *request_lane(struct request *request, struct slice name);
bool request_span(struct request *request, struct found_span *found);

/* Opens the object that is the answer. */
struct json_writer request_begin_answer(struct request *request);
