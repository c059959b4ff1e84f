/* The paths of a tree while it grows, within a limit on their number and their depth. Nothing past a limit is
 * lost: too wide goes to a sibling that stands for the rest, and too deep stays in the deepest node. */
#pragma once
#include "analysis/tree/tree.h"
#include "base/decimal.h"
#include "base/dictionary.h"

#define PATH_ROOT 0 /* above all that have a name */
#define PATH_MEMO_BITS 14

enum path_origin {
    PATH_NAMED,
    PATH_OVERFLOW,  /* all the children that its parent had no room for */
    PATH_NO_LAUNCH, /* holds the GPU's work whose launch is not in the tree */
};

/* A path's last step. Whole words, as packing bytes for each span stalls the processor. */
struct path_key {
    uint32_t parent, name;
    uint32_t kind, role, origin;
};

struct path_figures {
    uint64_t calls;
    bool calls_unknown;
    int64_t ns;         /* on the GPU, if its kind is an operation's */
    int64_t covered_ns; /* the part of that which is not exclusive */
    struct rank_spread spread;
    struct longest longest;
};

struct path {
    struct path_key key;
    uint32_t depth, children;
    size_t text_bytes; /* of all its names */
    struct path_figures figures;
    /* What one rank has added so far, which joins the spread when another rank comes. */
    int32_t rank;
    int64_t rank_ns;
};

struct paths {
    struct trace_reader *reader;
    size_t most, most_text_bytes, text_bytes;
    ARRAY(struct path) all; /* each after its parent */
    struct dictionary places;
    struct buffer name;
    uint64_t too_deep; /* spans */
    struct path_memo {
        struct path_key key;
        uint32_t place; /* PATH_ROOT if unused */
    } memo[1 << PATH_MEMO_BITS];
};

/* `memory_bytes` is the budget of the whole command, of which several of these each take a share. */
struct paths *paths_new(struct trace_reader *reader, size_t memory_bytes);
void paths_free(struct paths *paths);

uint32_t paths_look_up(struct paths *paths, const struct path_key *key);

/* The child with that key, added if it is new; or the parent itself, if it can have no such children. */
static inline uint32_t paths_child(struct paths *paths, struct path_key key)
{
    struct path_memo *memo =
        &paths->memo[(key.parent * 40503 + key.name) * 0x9e3779b1U >> (32 - PATH_MEMO_BITS)];
    if (memo->key.name != key.name || memo->key.parent != key.parent || memo->key.kind != key.kind ||
        memo->key.role != key.role || memo->key.origin != key.origin || memo->place == PATH_ROOT) {
        memo->key = key;
        memo->place = paths_look_up(paths, &memo->key);
    }
    return memo->place;
}

static inline struct path_key path_key_of(uint32_t parent, const struct span *span)
{
    return (struct path_key){.parent = parent, .name = span->name, .kind = span->kind, .role = span->role};
}

static inline void add_ns(int64_t *total, int64_t ns)
{
    *total = saturating_add(*total, ns);
}

/* Valid until the next call. Numbered steps all have one name. */
struct slice paths_name(struct paths *paths, struct path_key key);

/* Adds a part of one rank, or of NO_RANK. For each path, a rank's parts must come one after another. */
void paths_merge(struct paths *into, const struct paths *part, int32_t rank);

/* Completes the spreads, after the last part. */
void paths_end_ranks(struct paths *paths);

void spread_merge(struct rank_spread *into, const struct rank_spread *part);
