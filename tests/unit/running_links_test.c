/* Links that are made in passes, from ends that come in any order, are those of one sort of all ends; and so
 * are the holes and notes that the launches give. */
#include "support.h"

#include <unistd.h>

#include "base/file.h"
#include "ingest/running/running_links.h"
#include "model/catalog_items.h"
#include "store/link_block.h"

#define THREADS 2
#define STREAMS 3
#define LAUNCHES 24000
/* A pass then has 1,024 ends. */
#define BUDGET_BYTES MIB

struct end {
    uint64_t arrival;
    struct link_end end;
    uint32_t track;
    struct placed_span span;
};

struct run {
    uint64_t seed;
    ARRAY(struct end) ends;
    uint64_t counts[THREADS + STREAMS];
    int64_t free_ns[THREADS + STREAMS];
};

struct outcome {
    bool is_made;
    ARRAY(struct link) links[2];
    struct buffer findings;
    uint64_t retracted;
};

static bool one_in(struct run *run, int64_t count)
{
    return random_below(&run->seed, count) == 0;
}

static struct placed_span place(struct run *run, uint32_t track, int64_t now_ns, uint8_t kind, uint8_t role)
{
    int64_t start_ns = MAX_OF(now_ns, run->free_ns[track]);
    run->free_ns[track] = start_ns + (one_in(run, 500) ? 20000 : 10);
    return (struct placed_span){.start_ns = start_ns,
                                .end_ns = run->free_ns[track],
                                .index = run->counts[track]++,
                                .kind = kind,
                                .role = role};
}

static void add_end(struct run *run, uint64_t now, bool may_be_late, struct link_end end, uint32_t track,
                    struct placed_span span)
{
    int64_t most_delay = may_be_late && one_in(run, 300) ? LAUNCHES : 100;
    *ARRAY_PUSH(run->ends) = (struct end){.arrival = now + (uint64_t)random_below(&run->seed, most_delay),
                                          .end = end,
                                          .track = track,
                                          .span = span};
}

static void add_launch(struct run *run, uint64_t id, bool has_call, int operations)
{
    int64_t now_ns = 100 * (int64_t)id;
    uint32_t thread = (uint32_t)random_below(&run->seed, THREADS);
    if (has_call)
        add_end(run, id, operations > 0, (struct link_end){.id = id, .type = LINK_LAUNCH, .role = ROLE_SOURCE},
                thread, place(run, thread, now_ns, KIND_API, one_in(run, 10) ? CALL_COPY : CALL_LAUNCH));
    for (int i = 0; i < operations; i++) {
        uint32_t stream = THREADS + (uint32_t)random_below(&run->seed, STREAMS);
        struct placed_span span = place(run, stream, now_ns + 50, KIND_KERNEL, ROLE_NONE);
        add_end(run, id, true, (struct link_end){.id = id, .type = LINK_LAUNCH, .role = ROLE_TARGET}, stream,
                span);
        if (i == 0)
            add_end(run, id, true,
                    (struct link_end){.scope = 1, .id = id, .type = LINK_WAIT, .role = ROLE_SOURCE}, stream,
                    span);
        /* So many wait for the first that its links fill several blocks. */
        uint64_t awaited =
            one_in(run, 2) ? 1 : id - (uint64_t)random_below(&run->seed, (int64_t)MIN_OF(id, 50));
        add_end(run, id, true,
                (struct link_end){.scope = 1, .id = awaited, .type = LINK_WAIT, .role = ROLE_TARGET}, stream,
                span);
    }
}

static int compare_arrivals(const void *left, const void *right)
{
    const struct end *a = left, *b = right;
    return a->arrival != b->arrival ? COMPARE(a->arrival, b->arrival) : COMPARE(a->span.index, b->span.index);
}

static void simulate(struct run *run)
{
    add_launch(run, 1, true, 1);
    for (uint64_t id = 2, idle = 0; id < LAUNCHES; id++) {
        idle = idle ? idle - 1 : one_in(run, 400) ? (uint64_t)random_below(&run->seed, 5) : 0;
        add_launch(run, id, idle || !one_in(run, 700), idle ? 0 : one_in(run, 200) ? 5 : 1);
    }
    sort_items(run->ends.items, run->ends.count, sizeof *run->ends.items, compare_arrivals);
}

static struct catalog catalog_of_run(void)
{
    struct catalog catalog = {0};
    catalog_add_source(&catalog, slice_of("run"), slice_of("test"));
    catalog_add_process(&catalog, 0, slice_of("1"), slice_of("program"));
    catalog_add_device(&catalog, 0, slice_of("first"), NO_SLICE);
    catalog_add_device(&catalog, 0, slice_of("second"), NO_SLICE);
    for (uint32_t i = 0; i < THREADS + STREAMS; i++)
        catalog_add_track(&catalog, i < THREADS ? TRACK_THREAD : TRACK_STREAM, 0,
                          i < THREADS ? NO_INDEX : i % 2, NO_SLICE, NO_SLICE);
    return catalog;
}

static bool link_in_passes(const struct run *run, struct block_writer *writer, struct missing_work *missing,
                           note_list *notes)
{
    struct error failure = {0};
    struct running_links *links = running_links_new(writer, BUDGET_BYTES, &failure);
    bool ok = true;
    for (const struct end *end = run->ends.items; ok && end < run->ends.items + run->ends.count; end++) {
        linking_push(running_links_ends(links), &end->end, end->track, &end->span);
        ok = running_links_fresh(links) < running_links_pass_size(links) || running_links_pass(links);
    }
    running_links_last_ends(links);
    ok = ok && running_links_finish(links) && running_links_report(links, missing, notes);
    running_links_free(links);
    assert_false(error_is_set(&failure));
    return ok;
}

static bool link_at_once(const struct run *run, struct block_writer *writer, struct missing_work *missing,
                         note_list *notes)
{
    struct error failure = {0};
    struct sorter *ends = sorter_new(64 * MIB, &failure);
    for (const struct end *end = run->ends.items; end < run->ends.items + run->ends.count; end++)
        linking_push(ends, &end->end, end->track, &end->span);
    linking_write(ends, writer, 64 * MIB, missing, notes, &failure);
    sorter_free(ends);
    return !error_is_set(&failure);
}

/* With no directory, which shows that retracted blocks are not found. */
static void read_links(struct block_writer *writer, struct outcome *outcome)
{
    struct block_reader reader = {0};
    block_directory directory = {0};
    struct link *links = xmalloc(BLOCK_LINKS_MAX * sizeof *links);
    outcome->retracted = writer->retracted.count;
    block_writer_flush(writer);
    block_writer_sort(writer);
    struct block_file file = {.fd = writer->fd, .version = STORE_VERSION, .size = writer->size};
    block_read_directory(&reader, &file, &directory);
    assert_int_equal(directory.count, writer->directory.count);
    for (size_t i = 0; i < directory.count; i++) {
        assert_true(block_read(&reader, &file, &directory.items[i]));
        struct block_input input = {.label = directory.items[i].label,
                                    .contents = buffer_slice(&reader.contents),
                                    .version = STORE_VERSION};
        assert_true(link_block_decode(&input, links));
        for (size_t k = 0; k < input.label.count; k++)
            *ARRAY_PUSH(outcome->links[input.label.type == BLOCK_LINKS_TO]) = links[k];
    }
    free(links);
    free(directory.items);
    block_reader_free(&reader);
}

static struct outcome outcome_of(const struct run *run, bool in_passes)
{
    struct outcome outcome = {0};
    struct catalog catalog = catalog_of_run();
    struct block_writer writer;
    block_writer_open(&writer, scratch_open(&(struct error){0}));
    struct missing_work *missing = missing_work_new(&catalog, (enum source_extent[]){EXTENT_UNKNOWN});
    outcome.is_made = (in_passes ? link_in_passes : link_at_once)(run, &writer, missing, &catalog.notes);
    missing_work_finish(missing);
    assert_true(!outcome.is_made || catalog.holes.count > 10);
    holes_encode(&catalog, 0, &outcome.findings);
    notes_encode(&catalog.notes, &outcome.findings);
    read_links(&writer, &outcome);
    close(writer.fd);
    block_writer_free(&writer);
    catalog_free(&catalog);
    return outcome;
}

static void outcome_free(struct outcome *outcome)
{
    free(outcome->links[LINK_FROM].items);
    free(outcome->links[LINK_TO].items);
    buffer_free(&outcome->findings);
}

TEST(late_ends_give_the_same_links_and_holes)
{
    for (uint64_t seed = 1; seed <= 4; seed++) {
        struct run run = {.seed = seed};
        simulate(&run);
        struct outcome wanted = outcome_of(&run, false), got = outcome_of(&run, true);
        assert_true(wanted.is_made && got.is_made && got.retracted > 10);
        for (int side = LINK_FROM; side <= LINK_TO; side++) {
            assert_int_equal(got.links[side].count, wanted.links[side].count);
            assert_memory_equal(got.links[side].items, wanted.links[side].items,
                                got.links[side].count * sizeof(struct link));
        }
        assert_int_equal(got.findings.size, wanted.findings.size);
        assert_memory_equal(got.findings.data, wanted.findings.data, got.findings.size);
        outcome_free(&wanted);
        outcome_free(&got);
        free(run.ends.items);
    }
}

TEST(a_late_launch_with_no_work_is_refused)
{
    struct run run = {.seed = 1};
    add_launch(&run, 1, true, 1);
    for (uint64_t id = 2; id < LAUNCHES; id++)
        if (id != 100)
            add_launch(&run, id, true, 1);
    add_end(&run, LAUNCHES, false, (struct link_end){.id = 100, .type = LINK_LAUNCH, .role = ROLE_SOURCE}, 0,
            place(&run, 0, 0, KIND_API, CALL_LAUNCH));
    struct outcome got = outcome_of(&run, true);
    assert_false(got.is_made);
    outcome_free(&got);
    free(run.ends.items);
}

RUN_TESTS(cmocka_unit_test(late_ends_give_the_same_links_and_holes),
          cmocka_unit_test(a_late_launch_with_no_work_is_refused))
