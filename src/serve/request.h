/* One request of the page, and what every route needs to read it. Times count from the trace's origin. */
#pragma once
#include "codec/writer.h"
#include "export/fields.h"
#include "query/selection.h"

#define LANES_MAX 256

struct client {
    void *connection;
    const char *(*parameter)(void *connection, const char *name); /* NULL if absent */
    bool (*has_hung_up)(void *connection);
};

struct request {
    struct store *store;
    struct time_range first_view; /* empty if the user named none */
    const char *diff_json;        /* if the store is two runs side by side */
    struct client client;
    struct writer *writer; /* only a download may be drained */
    struct error error;    /* once set, it is the answer */
    struct selection selection;
};

/* "" if absent. */
const char *request_text(struct request *request, const char *name);

/* Sets the error, and gives `least`, if it is absent or out of range. */
int64_t request_number(struct request *request, const char *name, int64_t least, int64_t most);

/* Fills `selection` from "from" and "to", and the optional "name", "kind", "least" and "argument". */
bool request_read_selection(struct request *request);

/* Empty bins over the selection's range, as many as "bins" says; the caller frees them. */
struct bin_row request_row(struct request *request, size_t most);

/* Each bin's busy share in thousandths, after `opening`, which ends in a bracket. */
void put_shares(struct buffer *out, const char *opening, const struct bin_row *row);

/* A lane is named "TRACK.DEPTH", and a span "TRACK.DEPTH.INDEX" or by its id in SQL. */
const struct lane *request_lane(struct request *request, struct slice name);
bool request_span(struct request *request, struct found_span *found);

/* An object with a span's id and the columns of `list`, left open for more. */
void put_span_fields(struct buffer *out, struct store *store, const struct found_span *found);
void put_outline(struct buffer *out, struct store *store, struct time_range first_view);
bool put_frames(struct writer *writer, struct store *store, struct time_range range, struct error *error);
bool put_findings(struct buffer *out, struct store *store, struct time_range range, struct error *error);
void put_path(struct buffer *out, struct store *store, struct time_range range);

void answer_explain(struct request *request);
void answer_diff(struct request *request);
void answer_path(struct request *request);
void answer_gap(struct request *request);
void answer_trace(struct request *request);
void answer_lanes(struct request *request);
void answer_matches(struct request *request);
void answer_device(struct request *request);
void answer_messages(struct request *request);
void answer_heat(struct request *request);
void answer_frames(struct request *request);
void answer_plot(struct request *request);
void answer_span(struct request *request);
void answer_list(struct request *request);
void answer_durations(struct request *request);
void answer_summary(struct request *request);
void answer_sql(struct request *request);
void answer_csv(struct request *request);
void answer_svg(struct request *request);
