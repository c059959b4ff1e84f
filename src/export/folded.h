/* Folded stacks, for flame graphs: a line for each stack, with the nanoseconds in which it was innermost. */
#pragma once
#include "codec/writer.h"
#include "model/longest.h"
#include "query/spans.h"

/* The longest stretch of a stack's time, and the span that was innermost then or, with none, came next. */
struct folded_example {
    struct longest span;
    int64_t from_ns;
};

/* Which stacks are wanted, and where they go. Set the first three, and free `stack` afterwards. */
struct folded_sink {
    /* Gets `stack`, whose frames are joined by semicolons. A stack may come again. False stops the folding. */
    bool (*take)(struct folded_sink *sink, int64_t ns, const struct folded_example *example);
    void *context;
    struct time_range range;

    bool leaves_out_devices;
    const struct found_span *within; /* or NULL; only what this span of a thread did, whatever the range */
    struct buffer stack;
};

/* One that writes the lines of a file. */
struct folded_sink folded_sink_of_writer(struct writer *writer, struct time_range range);

bool folded_sink_wants(const struct folded_sink *sink, struct trace_reader *reader, uint32_t track);
struct time_range folded_sink_range(const struct folded_sink *sink);

static inline void folded_example_offer(struct folded_example *example, struct span_ref ref,
                                        struct time_range time)
{
    if (longest_offer(&example->span, ref, time.to_ns - time.from_ns))
        example->from_ns = time.from_ns;
}

void folded_fold(struct folded_sink *sink, struct trace_reader *reader);
void folded_write(struct writer *writer, struct trace_reader *reader, struct time_range range);

/* Appends a name without its semicolons, which would start another frame. */
void folded_put_frame(struct buffer *out, struct slice name);
