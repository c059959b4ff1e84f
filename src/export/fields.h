/* Pieces that several machine-readable outputs share. */
#pragma once
#include "query/spans.h"

/* What an output adds to stored times: 0, or the origin for the source's own clock. */
static inline int64_t time_base(const struct store *store, bool absolute)
{
    return absolute ? store->catalog.origin_ns : 0;
}

/* `,"key":` followed by the value; null unless `known`. */
void json_put_key(struct buffer *out, const char *key);
void json_put_integer(struct buffer *out, const char *key, int64_t value, bool known);
void json_put_string(struct buffer *out, const char *key, struct slice text);
void json_put_optional_string(struct buffer *out, const char *key, struct slice text, bool known);

/* `"origin_ns":...` with no comma before it. It is a string, as it is too large for a double. */
void json_put_origin(struct buffer *out, const struct catalog *catalog);
void json_put_notes(struct buffer *out, const note_list *notes);

/* "TRACK.DEPTH.INDEX", in quotes. */
void put_span_id(struct buffer *out, struct span_ref ref);

void put_counter_value(struct buffer *out, const struct span *span);

/* A span's arguments and the times of its stages, read once. All zeros is ready for use. */
struct span_details {
    struct buffer args_json; /* an object; stage times in it are on the output's clock */
    bool has_queued, has_submitted;
    int64_t queued_ns, submitted_ns;
    struct buffer packed;
};

void span_details_read(struct span_details *details, struct store *store, const struct found_span *found,
                       int64_t base_ns);
void span_details_free(struct span_details *details);
