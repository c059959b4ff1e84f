/* Pairs each send with its receive, and gathers each collective's ranks, from their arguments alone. A sink
 * does it for its files, and a join for its segments, so ranks that were stored apart are linked as any others.
 */
#pragma once
#include "base/sorter.h"
#include "ingest/clocks.h"
#include "vendors/vendors.h"

#define WORDS_IN(...) (sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *))

/* The texts that matter in an exchange's arguments. A sink gives them these numbers as their string ids. */
enum exchange_word {
    WORD_NONE,
    WORD_COMM,
    WORD_NUMBER,
    WORD_PEER,
    WORD_TAG,
    WORD_POSTED,
    WORD_ROOT,
    WORD_WAITS_FOR,
    WORD_GROUP,
    WORD_COLLECTIVE,
    WORD_ELEMENTS,
    WORD_KEYS_END, /* the rest are only ever values */
    WORD_ALL = WORD_KEYS_END,
    WORD_FIRST_AMONG_ALL,
    WORD_FIRST_ROOTED = WORD_FIRST_AMONG_ALL + WORDS_IN(VENDOR_AMONG_ALL),
    WORD_FIRST_UNEVEN = WORD_FIRST_ROOTED + WORDS_IN(VENDOR_ROOTED),
    WORD_END = WORD_FIRST_UNEVEN + WORDS_IN(VENDOR_UNEVEN),
};

extern const char *const exchange_words[WORD_END];

/* An exchange's arguments, by their keys. A text is its exchange_word, or else any larger number that equal
 * texts share. */
struct envelope {
    int64_t name; /* of the span */
    int64_t values[WORD_KEYS_END];
    bool has[WORD_KEYS_END];
};

struct exchanges;

/* The clocks' catalog gives the ranks, and gets the notes. Each of three sorters has `sorter_bytes`. */
struct exchanges *exchanges_new(struct clocks *clocks, size_t sorter_bytes, struct error *failure);
void exchanges_free(struct exchanges *exchanges);

/* Keeps a span, with any bytes of the caller's, until all are known. False if nothing can be matched with it.
 */
bool exchanges_hold(struct exchanges *exchanges, const struct span *span, const struct envelope *envelope,
                    struct slice payload);

/* Within one channel and number, in this order. */
enum exchange_part {
    PART_SEND,
    PART_RECEIVE,
    PART_ROOT,
    PART_AFTER_ROOT,
    PART_AMONG_ALL,
    PART_OF_OTHER,
    PART_KERNEL_AMONG_ALL,
    PART_OF_OTHER_KERNEL,
};

/* What a call is matched by. A receive's number is yet to be put in the order of posting. */
struct exchange_key {
    uint64_t channel, number;
    int64_t posted_ns; /* of a receive */
    int64_t detail;    /* a message's peer, or a collective's posting from its start */
    enum exchange_part part;
};

/* exchanges_hold in two steps, of which the second is for calls alone. A kernel's key has only its part. */
bool exchanges_find_key(struct exchanges *exchanges, const struct span *span, const struct envelope *envelope,
                        struct exchange_key *key);
void exchanges_hold_call(struct exchanges *exchanges, const struct span *span, const struct exchange_key *key,
                         struct slice payload);

/* But for its scope. The offset is that of a collective's posting, if that came first. */
struct link_end exchange_link_end(const struct exchange_key *key);

struct matched_exchange {
    uint32_t track;
    int64_t start_ns, end_ns;
    bool is_linked;      /* false for a kernel whose match is in doubt */
    struct link_end end; /* as from exchange_link_end */
    struct slice payload;
};

/* After clocks_fit: gives them all back, each with the end of its link. By then the alignment has its bounds.
 */
bool exchanges_next(struct exchanges *exchanges, struct matched_exchange *matched);

/* After clocks_align: whether a track's collectives turned out not to be those that they were matched with. */
static inline bool exchanges_are_refuted(const struct clocks *clocks, uint32_t track)
{
    return clocks->alignment.domains.items[clock_of_track(clocks, track)->domain].outcome ==
           DOMAIN_CONTRADICTED;
}

/* Whether a note is one of those that matching makes, and so is out of date when it is done again. */
bool note_is_from_matching(const char *code);
