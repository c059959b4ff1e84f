/* The spans that a user asked for: by time, kind, name and filter, across all tracks, in order of start. */
#pragma once
#include <regex.h>

#include "query/filter.h"
#include "query/pattern.h"

struct selection {
    struct time_range range;
    uint32_t kinds;
    regex_t *name;  /* owned, or NULL */
    char *pattern;  /* owned: the text of `name` */
    char *required; /* owned: see pattern_required_text */
    unsigned pattern_flags;
    /* If set, a span also passes when `name` matches what this calls it. */
    void (*put_other_name)(struct buffer *out, struct slice name, const struct span *span);
    int64_t least_ns;
    struct filter *filter; /* owned, or NULL */
    char *name_filters;    /* owned: the texts of those of its parts that test names, or NULL */
    bool is_absolute;      /* the filter's times are on the source's clock */
};

/* `pattern` is an extended regular expression, to be found anywhere in a name; `flags` are pattern_flags. */
bool selection_set_name(struct selection *selection, const char *pattern, unsigned flags, struct error *error);
bool selection_name_matches(const struct selection *selection, const char *text);
/* With several, a span must pass them all. */
bool selection_set_filter(struct selection *selection, const char *text, struct error *error);
void selection_free(struct selection *selection);

#define MATCH_MEMO_SIZE 4096

/* Tests spans against all of a selection but its range. */
struct matcher {
    struct trace_reader *reader;
    const struct selection *selection;
    struct filter_tester tester;
    struct buffer name;
    /* A regular expression is slow, and names repeat. */
    struct name_verdict {
        uint32_t name;
        uint8_t kind, direction, role;
        bool is_known, matches;
    } memo[MATCH_MEMO_SIZE];
};

struct matcher *matcher_new(struct trace_reader *reader, const struct selection *selection);
void matcher_free(struct matcher *matcher);
bool matcher_accepts(struct matcher *matcher, const struct found_span *found);

/* The part of that which needs only the span's name, kind, direction and role. */
bool matcher_accepts_name(struct matcher *matcher, const struct span *span);

struct selection_cursor {
    struct matcher *matcher;
    struct span_cursor *spans;
};

/* The selection must outlive it. */
struct selection_cursor *selection_open(struct trace_reader *reader, const struct selection *selection);
void selection_close(struct selection_cursor *cursor);
const struct found_span *selection_next(struct selection_cursor *cursor);
