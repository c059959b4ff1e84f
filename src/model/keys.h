/* The arguments that gpuline itself understands. Code names them by this enum, never by their text: two of the
 * texts, which are kept as they were released, differ by one character and mean different things.
 *
 * An importer gets a key's string id from sink_key. A reader asks reader_key what an argument's key means, or
 * query_known_arg for its value. The numbers are not stored. */
#pragma once
#include "model/args.h"

enum known_key {
    KNOWN_NONE,

    /* Of a device's operation, or a job. */
    KNOWN_QUEUED,
    KNOWN_SUBMITTED,
    KNOWN_STARTED,
    KNOWN_AWAITED_CORRELATIONS,
    KNOWN_CONTEXT,
    KNOWN_SEQNO,
    KNOWN_PID,
    KNOWN_TGID,

    /* Of a call, and of the marker that says what a call made a stream wait for. */
    KNOWN_CORRELATION,
    KNOWN_AWAITED_STREAM,
    KNOWN_RECORD_CORRELATION,

    /* Of a call that makes several things at once. */
    KNOWN_OBJECTS_MADE,

    /* Of a frame. */
    KNOWN_SHOWN,

    /* Of a thread's time on a core. */
    KNOWN_AFTER,
    KNOWN_BY,

    /* Of a message or a collective. */
    KNOWN_COMM,
    KNOWN_NUMBER,
    KNOWN_PEER,
    KNOWN_TAG,
    KNOWN_POSTED,
    KNOWN_ROOT,
    KNOWN_RANKS_AWAITED,

    /* Of an allocation. */
    KNOWN_ADDRESS,
    KNOWN_SIZE,
    KNOWN_DEVICE,
    KNOWN_ALLOCATED,
    KNOWN_RESERVED,

    /* Of a region. */
    KNOWN_ITERATION,

    /* Of an operator. The first three are lists, with an item for each input. */
    KNOWN_INPUT_SHAPES,
    KNOWN_INPUT_TYPES,
    KNOWN_INPUT_VALUES,
    KNOWN_SEQUENCE,
    KNOWN_FORWARD_THREAD,
    KNOWN_STACK_TEXT,

    /* Of a kernel, or of the call that launches it. */
    KNOWN_OPERATOR,
    KNOWN_OPERATOR_MODULE,
    KNOWN_KERNEL,
    KNOWN_GRID,

    /* Of any span. */
    KNOWN_STACK,

    KNOWN_COUNT,
};

struct key_description {
    const char *text;
    enum arg_type type;
    const char *meaning;
};

extern const struct key_description known_keys[KNOWN_COUNT];

/* KNOWN_NONE for any other text. */
enum known_key known_key_named(struct slice text);
