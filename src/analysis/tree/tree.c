/* The threads are cut into tasks of a few million spans, each of one rank. A task fills a table of paths of its
 * own, on one of a few threads, and the tables are merged in order of rank, so that the result depends on
 * neither cores nor timing. The streams follow, for the work that no launch accounts for. */
#include "analysis/tree/tree.h"

#include <stdlib.h>

#include "analysis/tree/layout.h"
#include "analysis/tree/walks.h"
#include "base/ordered_work.h"
#include "base/progress.h"
#include "base/units.h"
#include "model/profile.h"
#include "query/abandon.h"
#include "query/spans.h"

#define TASK_SPANS 2000000
#define SLOTS_MAX 4
#define BUDGET_BYTES_PER_SLOT (64 * MIB)
#define READER_SHARE_DIVISOR 8

struct piece {
    void (*walk)(struct paths *, const struct walk_order *);
    struct walk_order order;
    int32_t rank;
    uint64_t spans;
};

struct task {
    size_t first_piece, end_piece;
};

/* What a running task needs. */
struct slot {
    struct trace_reader *reader;
    struct paths *paths;
    struct task task;
};

struct growth {
    struct trace_reader *reader;
    struct time_range range;
    struct launch_tally tally;
    ARRAY(struct piece) pieces;
    struct slot slots[SLOTS_MAX];
    size_t slot_count;
    struct paths *whole;
};

static int32_t rank_of(const struct catalog *catalog, const struct track *track)
{
    int32_t rank = track->type == TRACK_STREAM ? catalog->devices.items[track->device].rank : NO_RANK;
    return rank != NO_RANK ? rank : catalog->processes.items[track->process].rank;
}

static struct time_range track_extent(const struct growth *growth, uint32_t track)
{
    size_t count;
    const struct lane *lanes = reader_track_lanes(growth->reader, track, &count);
    struct time_range extent = {INT64_MAX, 0};
    for (size_t i = 0; i < count; i++)
        extent = (struct time_range){MIN_OF(extent.from_ns, lanes[i].start_ns),
                                     MAX_OF(extent.to_ns, lanes[i].end_ns)};
    return (struct time_range){MAX_OF(extent.from_ns, growth->range.from_ns),
                               MIN_OF(extent.to_ns, growth->range.to_ns)};
}

/* Cuts it into equal stretches of time, none of them empty. */
static void add_thread_pieces(struct growth *growth, struct piece piece)
{
    struct time_range extent = track_extent(growth, piece.order.track);
    int64_t ns = MAX_OF(extent.to_ns - extent.from_ns, 1);
    int64_t count = MIN_OF((int64_t)MIN_OF(piece.spans / TASK_SPANS, UINT16_MAX) + 1, ns);
    piece.spans /= (uint64_t)count;
    for (int64_t i = 1; i <= count; i++) {
        piece.order.part.to_ns = i < count ? extent.from_ns + scale_by(ns, i, count) : growth->range.to_ns;
        *ARRAY_PUSH(growth->pieces) = piece;
        piece.order.part.from_ns = piece.order.part.to_ns;
    }
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    return a->rank != b->rank                 ? COMPARE(a->rank, b->rank)
           : a->order.track != b->order.track ? COMPARE(a->order.track, b->order.track)
                                              : COMPARE(a->order.part.from_ns, b->order.part.from_ns);
}

static void plan_pieces(struct growth *growth, bool of_streams)
{
    const struct catalog *catalog = reader_catalog(growth->reader);
    growth->pieces.count = 0;
    for (uint32_t i = 0; i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[i];
        if (of_streams ? track->type != TRACK_STREAM : !track_has_regions(track) && !track_is_profile(track))
            continue;
        struct piece piece = {
            .walk = of_streams                ? walk_stream
                    : track_is_profile(track) ? walk_profile
                                              : walk_thread,
            .order = {.track = i, .range = growth->range, .part = growth->range, .tally = &growth->tally},
            .rank = rank_of(catalog, track),
            .spans = query_track_count(growth->reader, i, growth->range)};
        if (piece.spans && piece.walk == walk_thread)
            add_thread_pieces(growth, piece);
        else if (piece.spans)
            *ARRAY_PUSH(growth->pieces) = piece;
    }
    sort_items(growth->pieces.items, growth->pieces.count, sizeof(struct piece), compare_pieces);
}

/* Small pieces go together. A profile goes alone, as its walk judges the whole table. */
static struct task task_from(const struct growth *growth, size_t first)
{
    const struct piece *pieces = growth->pieces.items;
    size_t end = first + 1;
    for (uint64_t spans = pieces[first].spans;
         end < growth->pieces.count && pieces[end].rank == pieces[first].rank &&
         pieces[end].walk == pieces[first].walk && pieces[end].walk != walk_profile &&
         (spans += pieces[end].spans) <= TASK_SPANS;)
        end++;
    return (struct task){.first_piece = first, .end_piece = end};
}

static void run_task(void *context, size_t number)
{
    struct growth *growth = context;
    struct slot *slot = &growth->slots[number];
    for (size_t i = slot->task.first_piece; i < slot->task.end_piece; i++)
        growth->pieces.items[i].walk(slot->paths, &growth->pieces.items[i].order);
}

static bool wait_for_task(void *context, size_t number)
{
    struct growth *growth = context;
    progress_report("summing", growth->slots[number].task.end_piece, growth->pieces.count);
    return true;
}

/* The first slot borrows the caller's reader, so nothing is merged while a task runs. */
static void run_pieces(struct growth *growth)
{
    size_t memory_bytes = reader_memory(growth->reader);
    for (size_t next = 0; next < growth->pieces.count && !reader_is_abandoned(growth->reader);) {
        size_t used = 0;
        for (; used < growth->slot_count && next < growth->pieces.count; used++) {
            struct slot *slot = &growth->slots[used];
            if (!slot->reader)
                slot->reader = reader_new(growth->reader, memory_bytes / READER_SHARE_DIVISOR);
            slot->paths = paths_new(slot->reader, memory_bytes);
            slot->task = task_from(growth, next);
            next = slot->task.end_piece;
        }
        ordered_work_run(&(struct ordered_work){.task_count = used,
                                                .most_threads = used,
                                                .context = growth,
                                                .work = run_task,
                                                .collect = wait_for_task});
        for (struct slot *slot = growth->slots; slot < growth->slots + used; slot++) {
            paths_merge(growth->whole, slot->paths, growth->pieces.items[slot->task.first_piece].rank);
            paths_free(slot->paths);
        }
    }
}

static uint32_t count_ranks(const struct growth *growth)
{
    uint32_t ranks = 0;
    for (size_t i = 0; i < growth->pieces.count; i++)
        ranks += growth->pieces.items[i].rank != (i ? growth->pieces.items[i - 1].rank : NO_RANK);
    return ranks;
}

static bool has_note(const note_list *notes, const char *code)
{
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i].code, code) == 0)
            return true;
    return false;
}

/* Damage that only they met must still be told. */
static void close_readers(struct growth *growth, note_list *notes)
{
    for (size_t i = 1; i < SLOTS_MAX && growth->slots[i].reader; i++) {
        const note_list *met = reader_notes(growth->slots[i].reader);
        for (size_t k = 0; k < met->count; k++)
            if (!has_note(reader_notes(growth->reader), met->items[k].code))
                notes_add_copy(notes, &met->items[k]);
        reader_close(growth->slots[i].reader);
    }
}

static void note_limits(const struct paths *paths, note_list *notes)
{
    uint64_t overflows = 0;
    int64_t ns = 0;
    for (const struct path *path = paths->all.items; path < paths->all.items + paths->all.count; path++)
        if (path->key.origin == PATH_OVERFLOW) {
            overflows += MAX_OF(path->figures.calls, 1);
            add_ns(&ns, path->figures.ns);
        }
    notes_add(notes, "wide-tree", overflows,
              "the tree has more paths than fit its memory, so %s is under \"(other)\", and the nodes beside "
              "that may lack some of their time",
              duration_text(ns).text);
    notes_add(notes, "deep-tree", paths->too_deep,
              "regions nest more than %d deep; the time and the GPU work of those below are in that level",
              TREE_LEVELS_MAX);
}

bool tree_compute(struct trace_reader *reader, const struct tree_request *request, struct tree *tree,
                  struct error *error)
{
    *tree = (struct tree){0};
    if (catalog_has_profile(reader_catalog(reader)) &&
        (request->range.from_ns > 0 || request->range.to_ns < INT64_MAX))
        return error_set(error, ERROR_USAGE, "a profile has no timeline, so no range can be taken of it");
    size_t memory_bytes = reader_memory(reader);
    struct growth growth = {.reader = reader,
                            .range = request->range,
                            .tally = launch_tally_new(reader),
                            .slots = {{.reader = reader}},
                            .slot_count = MIN_OF(MAX_OF(memory_bytes / BUDGET_BYTES_PER_SLOT, 1), SLOTS_MAX),
                            .whole = paths_new(reader, memory_bytes)};
    for (int of_streams = 0; of_streams <= 1; of_streams++) {
        plan_pieces(&growth, of_streams);
        run_pieces(&growth);
        tree->ranks = MAX_OF(tree->ranks, count_ranks(&growth));
    }
    close_readers(&growth, &tree->notes);
    paths_end_ranks(growth.whole);
    note_limits(growth.whole, &tree->notes);
    tree_lay_out(growth.whole, tree);
    tree_choose_shown(tree, request);
    paths_free(growth.whole);
    free(growth.pieces.items);
    free((void *)growth.tally.counts);
    return true;
}

void tree_free(struct tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count; i++)
        free(tree->nodes.items[i].name);
    free(tree->nodes.items);
    notes_free(&tree->notes);
}
