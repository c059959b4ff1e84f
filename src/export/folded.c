/* Each track's spans are read in order of start, with a stack of those that are open. A node stands for one
 * path of names, and gathers the time of all spans at the end of that path.
 *
 *     main [0, 100) > a [10, 20) > b [12, 15)     main 90,  main;a 7,  main;a;b 3
 *
 * A thread does one thing at a time, so each moment goes to the span that began last. Asynchronous spans run
 * side by side, so each keeps its own length, less that of the spans that lie wholly within it. */
#include "export/folded.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "base/text.h"
#include "model/roles.h"
#include "query/abandon.h"
#include "query/rows.h"

#define NODE_BYTES 104 /* with its place in the dictionary */

struct node {
    uint32_t parent, name;
    int64_t own_ns;
    struct folded_example example;
};

#define NO_PARENT SIZE_MAX

struct open_span {
    uint32_t node, name;
    size_t parent;         /* its place on the stack */
    int64_t end_ns;        /* within the range */
    int64_t whole_end_ns;  /* a range would make spans that cross seem to nest */
    int64_t counted_to_ns; /* of an asynchronous span: its time before this is in a node already */
};

/* One track's stacks. */
struct folding {
    struct folded_sink *sink;
    bool is_stopped;
    struct trace_reader *reader;
    struct buffer root;
    struct dictionary places;
    ARRAY(struct node) nodes;
    ARRAY(struct open_span) stack;
    struct time_range range;
    int64_t now_ns;
};

void folded_put_frame(struct buffer *out, struct slice name)
{
    size_t start = out->size;
    text_put_visible(out, name.size ? name : slice_of("(unnamed)"));
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] == ';')
            out->data[i] = ',';
}

static bool write_line(struct folded_sink *sink, int64_t ns, const struct folded_example *example)
{
    struct writer *writer = sink->context;
    (void)example;
    buffer_put_slice(&writer->text, buffer_slice(&sink->stack));
    buffer_printf(&writer->text, " %" PRId64 "\n", ns);
    return writer_drain(writer);
}

struct folded_sink folded_sink_of_writer(struct writer *writer, struct time_range range)
{
    return (struct folded_sink){.take = write_line, .context = writer, .range = range};
}

/* A step's work is that of its whole process, as the backward pass has a thread of its own. */
bool folded_sink_wants(const struct folded_sink *sink, struct trace_reader *reader, uint32_t track)
{
    const struct track *tracks = reader_catalog(reader)->tracks.items;
    if (sink->leaves_out_devices && tracks[track].type != TRACK_THREAD && tracks[track].type != TRACK_ASYNC)
        return false;
    const struct span *within = sink->within ? &sink->within->span : NULL;
    return !within || track == within->track ||
           (within->role == REGION_STEP && tracks[track].process == tracks[within->track].process);
}

struct time_range folded_sink_range(const struct folded_sink *sink)
{
    return sink->within ? (struct time_range){sink->within->span.start_ns, sink->within->span.end_ns}
                        : sink->range;
}

static void write_lines(struct folding *folding)
{
    struct buffer *out = &folding->sink->stack;
    ARRAY(uint32_t) names = {0};
    for (uint32_t i = 0; i < folding->nodes.count && !folding->is_stopped; i++) {
        const struct node *last = &folding->nodes.items[i];
        if (last->own_ns == 0)
            continue;
        for (uint32_t node = i; node != NO_INDEX; node = folding->nodes.items[node].parent)
            *ARRAY_PUSH(names) = folding->nodes.items[node].name;
        out->size = 0;
        buffer_put_slice(out, buffer_slice(&folding->root));
        while (names.count) {
            buffer_put_char(out, ';');
            folded_put_frame(out, reader_string(folding->reader, names.items[--names.count]));
        }
        folding->is_stopped = !folding->sink->take(folding->sink, last->own_ns, &last->example);
    }
    free(names.items);
    folding->nodes.count = 0;
    dictionary_clear(&folding->places);
}

static uint32_t node_under(struct folding *folding, size_t parent, uint32_t name)
{
    const uint32_t key[] = {parent == NO_PARENT ? NO_INDEX : folding->stack.items[parent].node, name};
    uint32_t *place = dictionary_at(&folding->places, KEY_OF(key));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)folding->nodes.count;
        *ARRAY_PUSH(folding->nodes) = (struct node){.parent = key[0], .name = name};
    }
    return *place;
}

/* A stack may have several lines, which tools add up. */
static void stay_within_budget(struct folding *folding)
{
    if (folding->nodes.count < folding->stack.count + reader_memory(folding->reader) / 4 / NODE_BYTES)
        return;
    write_lines(folding);
    for (size_t i = 0; i < folding->stack.count; i++) {
        struct open_span *open = &folding->stack.items[i];
        open->node = node_under(folding, open->parent, open->name);
    }
}

static void add_time(struct folding *folding, uint32_t node, int64_t ns)
{
    folding->nodes.items[node].own_ns = saturating_add(folding->nodes.items[node].own_ns, ns);
}

static size_t top_place(const struct folding *folding)
{
    return folding->stack.count ? folding->stack.count - 1 : NO_PARENT;
}

static struct time_range time_in_range(const struct folding *folding, const struct span *span)
{
    return (struct time_range){MAX_OF(span->start_ns, folding->range.from_ns),
                               MIN_OF(span->end_ns, folding->range.to_ns)};
}

static uint32_t node_of(struct folding *folding, size_t parent, const struct found_span *found)
{
    uint32_t node = node_under(folding, parent, found->span.name);
    folded_example_offer(&folding->nodes.items[node].example, found->ref, time_in_range(folding, &found->span));
    return node;
}

static void push(struct folding *folding, size_t parent, const struct found_span *found)
{
    const struct span *span = &found->span;
    struct time_range time = time_in_range(folding, span);
    uint32_t node = node_of(folding, parent, found);
    *ARRAY_PUSH(folding->stack) = (struct open_span){.node = node,
                                                     .name = span->name,
                                                     .parent = parent,
                                                     .end_ns = time.to_ns,
                                                     .whole_end_ns = span->end_ns,
                                                     .counted_to_ns = time.from_ns};
}

/* Gives a thread's time up to `to_ns` to the spans that were innermost, and closes those that have ended. */
static void advance(struct folding *folding, int64_t to_ns)
{
    for (; folding->stack.count; folding->stack.count--) {
        const struct open_span *top = &folding->stack.items[folding->stack.count - 1];
        int64_t until_ns = MAX_OF(MIN_OF(top->end_ns, to_ns), folding->now_ns);
        add_time(folding, top->node, until_ns - folding->now_ns);
        folding->now_ns = until_ns;
        if (top->end_ns > to_ns)
            break;
    }
    folding->now_ns = to_ns;
}

/* Closes the asynchronous spans that cannot hold this one. Whatever follows and lies within one of them lies
 * within this one too. */
static void close_all_but_holders(struct folding *folding, const struct span *span)
{
    for (; folding->stack.count; folding->stack.count--) {
        const struct open_span *top = &folding->stack.items[top_place(folding)];
        bool may_end_within = top->whole_end_ns >= span->end_ns || span->flags & SPAN_UNFINISHED;
        if (may_end_within && top->whole_end_ns > span->start_ns)
            break;
        add_time(folding, top->node, MAX_OF(top->end_ns - top->counted_to_ns, 0));
    }
}

static void add_asynchronous(struct folding *folding, const struct found_span *found)
{
    const struct span *span = &found->span;
    struct time_range time = time_in_range(folding, span);
    close_all_but_holders(folding, span);
    /* One request within another of its name is no part of it, only quicker. */
    size_t parent = top_place(folding);
    for (size_t place = parent; place != NO_PARENT; place = folding->stack.items[place].parent)
        if (folding->stack.items[place].name == span->name)
            parent = folding->stack.items[place].parent;
    if (parent != NO_PARENT) {
        struct open_span *holder = &folding->stack.items[parent];
        add_time(folding, holder->node,
                 MAX_OF(MIN_OF(time.from_ns, holder->end_ns) - holder->counted_to_ns, 0));
        holder->counted_to_ns = MAX_OF(holder->counted_to_ns, time.to_ns);
    }
    push(folding, parent, found);
}

static void add_span(struct folding *folding, const struct track *track, const struct found_span *found)
{
    struct time_range time = time_in_range(folding, &found->span);
    if (track->type == TRACK_ASYNC) {
        add_asynchronous(folding, found);
    } else if (track_nests(track)) {
        advance(folding, time.from_ns);
        push(folding, top_place(folding), found);
    } else {
        add_time(folding, node_of(folding, NO_PARENT, found), time.to_ns - time.from_ns);
    }
}

static void fold_track(struct folding *folding, uint32_t index)
{
    const struct track *track = &reader_catalog(folding->reader)->tracks.items[index];
    struct span_cursor *cursor =
        span_cursor_new(folding->reader, folding->range, KINDS_SPANS & ~KIND_BIT(KIND_MARK));
    span_cursor_add_track(cursor, index);
    for (const struct found_span *found; (found = span_cursor_next_wanted(cursor)); stay_within_budget(folding))
        add_span(folding, track, found);
    if (track->type == TRACK_ASYNC)
        close_all_but_holders(folding, &(struct span){.start_ns = INT64_MAX, .end_ns = INT64_MAX});
    else
        advance(folding, INT64_MAX);
    write_lines(folding);
    span_cursor_free(cursor);
}

void folded_fold(struct folded_sink *sink, struct trace_reader *reader)
{
    struct folding folding = {.sink = sink, .reader = reader, .range = folded_sink_range(sink)};
    struct buffer group = {0};
    uint32_t *order = query_track_order(reader_catalog(reader));
    for (size_t i = 0; i < reader_catalog(reader)->tracks.count; i++) {
        const struct track *track = &reader_catalog(reader)->tracks.items[order[i]];
        if (!folded_sink_wants(sink, reader, order[i]))
            continue;
        group.size = folding.root.size = 0;
        catalog_label_group(reader_catalog(reader), track, &group);
        folded_put_frame(&folding.root, buffer_slice(&group));
        buffer_put_char(&folding.root, ';');
        folded_put_frame(&folding.root, slice_of(track->name));
        fold_track(&folding, order[i]);
    }
    free(order);
    free(folding.nodes.items);
    free(folding.stack.items);
    dictionary_free(&folding.places);
    buffer_free(&folding.root);
    buffer_free(&group);
}

void folded_write(struct writer *writer, struct trace_reader *reader, struct time_range range)
{
    struct folded_sink sink = folded_sink_of_writer(writer, range);
    folded_fold(&sink, reader);
    buffer_free(&sink.stack);
}
