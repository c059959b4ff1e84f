/* The spans that a user asked for: by time, kind and name, across all tracks, in order of start. */
#pragma once
#include <regex.h>

#include "query/conditions.h"
#include "query/pattern.h"

struct selection {
    struct time_range range;
    uint32_t kinds;
    regex_t *name; /* owned, or NULL */
    int64_t least_ns;
    const char *argument; /* conditions, or NULL */
};

/* `pattern` is an extended regular expression, to be found anywhere in a name; `flags` are pattern_flags. */
bool selection_set_name(struct selection *selection, const char *pattern, unsigned flags, struct error *error);
bool selection_name_matches(const struct selection *selection, const char *text);
void selection_free(struct selection *selection);

#define MATCH_MEMO_SIZE 4096

/* Tests spans against all of a selection but its range. */
struct matcher {
    struct store *store;
    const struct selection *selection;
    struct condition_scratch scratch;
    uint64_t memo[MATCH_MEMO_SIZE]; /* (string id + 1) * 2 + whether it matched */
};

struct matcher *matcher_new(struct store *store, const struct selection *selection);
void matcher_free(struct matcher *matcher);
bool matcher_accepts(struct matcher *matcher, const struct found_span *found);

struct selection_cursor {
    struct matcher *matcher;
    struct span_cursor *spans;
};

/* The selection must outlive it. */
struct selection_cursor *selection_open(struct store *store, const struct selection *selection);
void selection_close(struct selection_cursor *cursor);
const struct found_span *selection_next(struct selection_cursor *cursor);
