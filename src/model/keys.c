#include "model/keys.h"

#include "model/span.h"

const struct key_description known_keys[KNOWN_COUNT] = {
    [KNOWN_NONE] = {"", ARG_TEXT, "none of these"},

    [KNOWN_QUEUED] = {ARG_KEY_QUEUED, ARG_TIME, "when it was queued; of a thread, when it was ready to run"},
    [KNOWN_SUBMITTED] = {ARG_KEY_SUBMITTED, ARG_TIME, "when it was handed to the device"},
    [KNOWN_STARTED] = {ARG_KEY_STARTED, ARG_TIME, "when a job on its queue began to execute"},
    [KNOWN_AWAITED_CORRELATIONS] = {ARG_KEY_AWAITED, ARG_JSON, "the operations that it was told to wait for"},
    [KNOWN_CONTEXT] = {ARG_KEY_CONTEXT, ARG_NUMBER, "with seqno, what names a job"},
    [KNOWN_SEQNO] = {ARG_KEY_SEQNO, ARG_NUMBER, "a job's number in its context"},
    [KNOWN_PID] = {ARG_KEY_PID, ARG_NUMBER, "the thread that submitted a job, or ended a frame"},
    [KNOWN_TGID] = {ARG_KEY_TGID, ARG_NUMBER, "that thread's process"},

    [KNOWN_CORRELATION] = {"correlation", ARG_NUMBER, "the source's own number for a call"},
    [KNOWN_AWAITED_STREAM] = {"waits on stream", ARG_NUMBER,
                              "the stream in which an awaited event was recorded"},
    [KNOWN_RECORD_CORRELATION] = {"record_correlation", ARG_NUMBER,
                                  "the call that recorded it, where no link says"},

    [KNOWN_OBJECTS_MADE] = {ARG_KEY_COUNT, ARG_NUMBER, "how many pipelines a call made"},

    [KNOWN_SHOWN] = {ARG_KEY_SHOWN, ARG_TIME, "when a frame reached the display"},

    [KNOWN_AFTER] = {ARG_KEY_AFTER, ARG_TEXT, "why the thread had been off its core"},
    [KNOWN_BY] = {ARG_KEY_BY, ARG_TEXT, "who took its place, or woke it"},

    [KNOWN_COMM] = {ARG_KEY_COMM, ARG_NUMBER, "the communicator, by the same number in each of its ranks"},
    [KNOWN_NUMBER] = {ARG_KEY_NUMBER, ARG_NUMBER, "how many came before it, with this peer and tag"},
    [KNOWN_PEER] = {ARG_KEY_PEER, ARG_NUMBER, "the rank at a message's other end"},
    [KNOWN_TAG] = {ARG_KEY_TAG, ARG_NUMBER, "a message's tag"},
    [KNOWN_POSTED] = {ARG_KEY_POSTED, ARG_TIME,
                      "when a receive or a collective was posted, if before the span"},
    [KNOWN_ROOT] = {ARG_KEY_ROOT, ARG_NUMBER, "the root of a collective"},
    [KNOWN_RANKS_AWAITED] = {ARG_KEY_WAITS_FOR, ARG_TEXT,
                             "whom a rank waits for in a collective: all, or root"},

    [KNOWN_ADDRESS] = {"address", ARG_NUMBER, "where the memory lies"},
    [KNOWN_SIZE] = {"size_bytes", ARG_NUMBER, "its size, if the span has no bytes; negative if it is freed"},
    [KNOWN_DEVICE] = {"device", ARG_NUMBER, "the device that has it, by the source's own number"},
    [KNOWN_ALLOCATED] = {"allocated_bytes", ARG_NUMBER, "all that its allocator has handed out, after it"},
    [KNOWN_RESERVED] = {"reserved_bytes", ARG_NUMBER, "all that its allocator holds, after it"},

    [KNOWN_ITERATION] = {"iteration", ARG_NUMBER, "which round of a loop the region is"},

    [KNOWN_INPUT_SHAPES] = {"input_shapes", ARG_JSON, "the sizes of an operator's inputs"},
    [KNOWN_INPUT_TYPES] = {"input_types", ARG_JSON, "the types of their elements"},
    [KNOWN_INPUT_VALUES] = {"input_values", ARG_JSON, "the values of those that are no tensors, as text"},
    [KNOWN_SEQUENCE] = {"sequence_number", ARG_NUMBER, "the same in an operator and in its backward node"},
    [KNOWN_FORWARD_THREAD] = {"forward_thread", ARG_NUMBER, "above 0 in a node of the backward pass"},
    [KNOWN_STACK_TEXT] = {"stack_text", ARG_TEXT, "the frames that led to an operator, joined by semicolons"},

    [KNOWN_OPERATOR] = {"operator", ARG_TEXT, "a kernel's operator, where no region around its launch says it"},
    [KNOWN_OPERATOR_MODULE] = {"operator_module", ARG_TEXT, "the module or program that this operator is in"},
    [KNOWN_KERNEL] = {"kernel", ARG_TEXT, "the kernel that a call launches"},
    [KNOWN_GRID] = {"grid", ARG_ARRAY, "how many blocks a kernel has"},

    [KNOWN_STACK] = {"stack", ARG_STACK, "the calls that led to it"},
};

enum known_key known_key_named(struct slice text)
{
    for (int key = KNOWN_NONE + 1; text.size && key < KNOWN_COUNT; key++)
        if (text.data[0] == known_keys[key].text[0] && slice_is(text, known_keys[key].text))
            return (enum known_key)key;
    return KNOWN_NONE;
}
