/* The run's length if some work were faster, or a wait were gone. */
#pragma once
#include "query/spans.h"

struct replay;

struct question {
    const char *text; /* "REGEX=2x" or "REGEX=gone" */
    uint64_t matches;
};

/* Set the questions, which are all applied together, the listener if you like, and the rest to zero. */
struct what_if {
    ARRAY(struct question) questions;
    /* It sees each stretch as it was played, with what those before it gained. */
    void (*listener)(void *context, const struct replay *replay, int64_t gained_ns);
    void *context;
    int64_t length_ns, new_length_ns;
};

bool what_if_check(const char *question, struct error *error);

/* `pid` is as in a graph_request. */
bool what_if_play(struct trace_reader *reader, struct time_range range, int64_t pid, struct what_if *what_if,
                  struct error *error);

/* "gemm=2x and load=gone". Gives the matches of all. */
uint64_t what_if_describe(struct buffer *out, const struct what_if *what_if);
