/* A random run goes through a sink that stores events as they come, and through one that sorts them all. The
 * two traces must be the same, whatever goes wrong with the order. */
#include "support.h"

#include <stdio.h>

#include "base/file.h"
#include "ingest/sink.h"
#include "query/bins.h"
#include "query/reader-private.h"
#include "query/totals.h"

#define THREADS 2
#define DEPTH_MAX 5
#define STEPS 60000
#define START_NS 5000
#define MEMORY_BYTES (16 * MIB)

enum fault {
    NO_FAULT,
    CLOCK_SHIFTED, /* which is none either */
    ENDS_MISSING,  /* nor this */
    SPAN_LATE,
    SPAN_UNANNOUNCED,
    LONG_REGIONS_CROSS,
    ORIGIN_LATE,
    ORIGIN_ON_DEVICE,
    CLOCK_DRIFTS,
    END_OUT_OF_ORDER,
    LINK_POINT,
    FAULT_COUNT,
};

struct level {
    struct span span;
    bool is_paired_by_sink;
};

struct thread {
    uint32_t track;
    struct level open[DEPTH_MAX];
    size_t depth;
    int64_t sent, received;
};

struct run {
    struct sink *sink;
    uint64_t seed;
    int64_t now_ns;
    uint32_t clock, device_clock, scope, stream, counter;
    uint64_t launches;
    struct thread threads[THREADS];
};

static void list_open(void *context, span_list *open)
{
    const struct run *run = context;
    for (const struct thread *thread = run->threads; thread < run->threads + THREADS; thread++)
        for (size_t i = 0; i < thread->depth; i++)
            if (!thread->open[i].is_paired_by_sink)
                *ARRAY_PUSH(*open) = (struct coming_span){.track = thread->open[i].span.track,
                                                          .start_ns = thread->open[i].span.start_ns,
                                                          .least_end_ns = OUTLASTS_ALL};
}

static struct span span_now(struct run *run, uint32_t track, enum span_kind kind)
{
    char name[16];
    snprintf(name, sizeof name, "n%d", (int)random_below(&run->seed, 50));
    return (struct span){.start_ns = run->now_ns,
                         .end_ns = run->now_ns,
                         .name = sink_intern(run->sink, slice_of(name)),
                         .track = track,
                         .kind = kind};
}

static struct pair_key key_of(const struct run *run, const struct thread *thread)
{
    return (struct pair_key){.scope = run->scope, .id = thread->track, .is_of_thread = true};
}

static void add(struct run *run, struct span span)
{
    sink_add(run->sink, &(struct sink_event){.span = span, .args = NO_SLICE});
}

static void begin(struct run *run, struct thread *thread)
{
    struct level *level = &thread->open[thread->depth++];
    *level = (struct level){span_now(run, thread->track, KIND_REGION), random_below(&run->seed, 3) == 0};
    if (level->is_paired_by_sink)
        sink_begin(run->sink, key_of(run, thread), &(struct sink_event){.span = level->span, .args = NO_SLICE});
}

static void end(struct run *run, struct thread *thread)
{
    struct level level = thread->open[--thread->depth];
    level.span.end_ns = run->now_ns;
    if (level.is_paired_by_sink)
        sink_end(run->sink, key_of(run, thread),
                 &(struct sink_event){.span = span_now(run, thread->track, KIND_REGION), .args = NO_SLICE});
    else
        add(run, level.span);
}

/* One launch in a few has no work, and the call's record comes a little late. */
static void launch(struct run *run, const struct thread *thread)
{
    struct span call = span_now(run, thread->track, KIND_API), kernel = span_now(run, run->stream, KIND_KERNEL);
    call.name = sink_intern(run->sink, slice_of("cudaLaunchKernel"));
    call.start_ns = MAX_OF(call.start_ns - random_below(&run->seed, 20), START_NS);
    kernel.end_ns += random_below(&run->seed, 100);
    struct link_end link = {.scope = run->scope, .id = ++run->launches, .type = LINK_LAUNCH};
    sink_add(run->sink, &(struct sink_event){call, NO_SLICE, &link, 1});
    link.role = ROLE_TARGET;
    if (random_below(&run->seed, 5))
        sink_add(run->sink, &(struct sink_event){kernel, NO_SLICE, &link, 1});
}

/* Several at one instant, as when a rank has waited for many. */
static void exchange(struct run *run, struct thread *thread)
{
    bool sends = random_below(&run->seed, 2);
    int64_t *count = sends ? &thread->sent : &thread->received;
    for (int64_t left = 1 + random_below(&run->seed, 3); left > 0; left--, ++*count) {
        struct span mark = span_now(run, thread->track, KIND_MARK);
        mark.flags = sends ? SPAN_SENDS : SPAN_RECEIVES;
        const char *const keys[] = {ARG_KEY_COMM, ARG_KEY_PEER, ARG_KEY_TAG, ARG_KEY_NUMBER, ARG_KEY_POSTED};
        const int64_t values[] = {1, thread == run->threads, *count % 2, *count / 2,
                                  -random_below(&run->seed, 9)};
        struct buffer args = {0};
        for (size_t i = 0; i < COUNT_OF(keys) - sends; i++)
            args_put(&args, (struct arg){sink_intern(run->sink, slice_of(keys[i])), ARG_NUMBER, 0, values[i]});
        sink_add(run->sink, &(struct sink_event){.span = mark, .args = buffer_slice(&args)});
        buffer_free(&args);
    }
}

/* Time often stands still, so that spans start and end together. The outer regions last for many rounds. */
static void take_step(struct run *run)
{
    struct thread *thread = &run->threads[random_below(&run->seed, 4) == 0];
    bool is_outer = thread->depth <= 2;
    int64_t choice = random_below(&run->seed, 100);
    run->now_ns += is_outer ? 30 : random_below(&run->seed, 3) * random_below(&run->seed, 20);
    if (choice < 40 && thread->depth < DEPTH_MAX)
        begin(run, thread);
    else if (choice < 80 && thread->depth && (!is_outer || random_below(&run->seed, 1500) == 0))
        end(run, thread);
    else if (choice < 85)
        add(run, span_now(run, thread->track, KIND_MARK));
    else if (choice < 90)
        launch(run, thread);
    else if (choice < 93)
        exchange(run, thread);
    else
        add(run, span_now(run, run->counter, KIND_COUNTER));
}

static void go_wrong(struct run *run, enum fault fault)
{
    struct thread *thread = run->threads;
    struct span span = span_now(run, fault == ORIGIN_ON_DEVICE ? run->stream : thread->track, KIND_KERNEL);
    span.start_ns = fault == ORIGIN_LATE || fault == ORIGIN_ON_DEVICE ? START_NS - 7 : START_NS + 1000;
    span.end_ns = fault == SPAN_UNANNOUNCED ? run->now_ns : span.start_ns + 5;
    struct clock_fit *fit = &sink_clock(run->sink, run->clock)->fit;
    switch (fault) {
    case NO_FAULT:
    case ENDS_MISSING: return;
    case CLOCK_SHIFTED:
        fit->offset_ns = sink_clock(run->sink, run->device_clock)->fit.offset_ns = 1234567;
        return;
    case CLOCK_DRIFTS:
        clock_fit_add_knot(fit, (struct clock_knot){START_NS, START_NS});
        clock_fit_add_knot(fit, (struct clock_knot){2 * START_NS, 2 * START_NS + 9});
        return;
    case END_OUT_OF_ORDER:
        sink_end(run->sink, key_of(run, thread), &(struct sink_event){.span = span, .args = NO_SLICE});
        return;
    case LINK_POINT:
        sink_add_link_point(
            run->sink,
            &(struct link_point){.end.scope = run->scope, .track = thread->track, .time_ns = span.start_ns});
        return;
    case LONG_REGIONS_CROSS: /* The outermost ends while those within it go on. */
        span = thread->open[0].span;
        span.end_ns = run->now_ns;
        memmove(thread->open, thread->open + 1, --thread->depth * sizeof *thread->open);
        break;
    default: break;
    }
    add(run, span);
}

static void define_tracks(struct run *run)
{
    struct sink *sink = run->sink;
    struct catalog *catalog = sink_catalog(sink);
    uint32_t source = catalog_add_source(catalog, NO_SLICE, NO_SLICE), process = 0;
    run->clock = sink_add_clock(sink);
    run->device_clock = sink_add_clock(sink);
    run->scope = sink_new_scope(sink);
    for (int rank = 0; rank < THREADS; rank++) {
        process = catalog_add_process(catalog, source, NO_SLICE, NO_SLICE);
        catalog->processes.items[process].rank = rank;
        run->threads[rank].track =
            sink_add_track(sink, run->clock, TRACK_THREAD, process, NO_INDEX, NO_SLICE, NO_SLICE);
        if (rank == 0)
            run->stream =
                sink_add_track(sink, run->device_clock, TRACK_STREAM, process,
                               catalog_add_device(catalog, source, NO_SLICE, NO_SLICE), NO_SLICE, NO_SLICE);
    }
    run->counter = sink_add_track(sink, run->clock, TRACK_COUNTER, process, NO_INDEX, NO_SLICE, NO_SLICE);
}

static void play(struct sink *sink, uint64_t seed, enum fault fault, int steps)
{
    struct run run = {.sink = sink, .seed = seed, .now_ns = START_NS};
    define_tracks(&run);
    sink_expect_order(sink);
    sink_ask_for_open_spans(sink, list_open, &run);
    for (struct thread *thread = run.threads; thread < run.threads + THREADS; thread++) {
        thread->open[thread->depth++] = (struct level){.span = span_now(&run, thread->track, KIND_REGION)};
        run.now_ns++;
    }
    for (int step = 0; step < steps && !sink_failed(sink); step++) {
        take_step(&run);
        if (step == steps / 10 * 9)
            go_wrong(&run, fault);
    }
    sink_ask_for_open_spans(sink, NULL, NULL);
    for (struct thread *thread = run.threads; thread < run.threads + THREADS; thread++) {
        while (thread->depth) {
            bool stays_open = fault == ENDS_MISSING && thread->open[thread->depth - 1].is_paired_by_sink;
            thread->depth -= stays_open;
            if (!stays_open)
                end(&run, thread);
        }
    }
}

/* *tries gets how often the run was played. */
static struct trace_reader *make_trace(uint64_t seed, enum fault fault, int steps, bool sorts_all, int *tries)
{
    struct error error = {0};
    struct order_lessons lessons = {.has_no_order = sorts_all};
    int fd = scratch_open(&error);
    *tries = 0;
    for (bool is_made = false; !is_made; ++*tries) {
        assert_true(*tries < 6 && file_empty(fd));
        struct sink *sink = sink_new(fd, "test", MEMORY_BYTES);
        sink_give_lessons(sink, &lessons);
        play(sink, seed, fault, steps);
        is_made = sink_finish(sink, &error);
        assert_true(is_made != sink_is_out_of_order(sink));
        sink_free(sink);
    }
    free(lessons.late_tracks.items);
    return trace_open(fd, "test", 64 * MIB, &error);
}

static void assert_same_links(struct trace_reader *both[2], struct span_ref ref, enum link_side side)
{
    struct link_cursor cursors[] = {reader_links(both[0], ref, side), reader_links(both[1], ref, side)};
    struct link links[2];
    while (reader_next_link(&cursors[0], &links[0])) {
        assert_true(reader_next_link(&cursors[1], &links[1]));
        assert_memory_equal(&links[0], &links[1], sizeof *links);
    }
    assert_false(reader_next_link(&cursors[1], &links[1]));
}

static void assert_same_span(struct trace_reader *both[2], struct span_ref ref)
{
    struct span a = {0}, b = {0};
    assert_true(reader_span(both[0], ref, &a) && reader_span(both[1], ref, &b));
    assert_true(a.start_ns == b.start_ns && a.end_ns == b.end_ns && a.name == b.name &&
                spans_share_class(&a, &b));
    assert_true(slice_equals(reader_borrow_args(both[0], ref), reader_borrow_args(both[1], ref)));
    assert_same_links(both, ref, LINK_FROM);
    assert_same_links(both, ref, LINK_TO);
}

static void add_up(void *sum, const struct span_total *totals, size_t count, struct time_range time)
{
    (void)time;
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)sum += totals[i].like.name * (totals[i].count + 1000 * (uint64_t)totals[i].ns);
}

/* These come from the tiles and the totals. */
static void assert_same_sums(struct trace_reader *both[2], const struct lane *lanes[2])
{
    uint64_t sums[2] = {0};
    struct bin bins[2][TILE_BINS];
    for (int side = 0; side < 2; side++)
        query_lane_totals(both[side], lanes[side], ALL_TIME, add_up, &sums[side]);
    assert_int_equal(sums[0], sums[1]);
    for (unsigned level = tile_top_level(lanes[0]->end_ns) + 1, fewer = 0; fewer++ < 6 && level-- > 0;) {
        struct time_range range = tile_range(level, (uint64_t)lanes[0]->end_ns / 3 >> (level + TILE_SHIFT));
        for (int side = 0; side < 2; side++)
            query_lane_bins(both[side], lanes[side], &(struct bin_row){range, TILE_BINS, bins[side]});
        for (size_t i = 0; i < TILE_BINS; i++)
            assert_true(bins[0][i].busy_ns == bins[1][i].busy_ns && bins[0][i].count == bins[1][i].count);
    }
}

static void assert_same_trace(struct trace_reader *both[2])
{
    const struct catalog *a = reader_catalog(both[0]), *b = reader_catalog(both[1]);
    assert_int_equal(a->origin_ns, b->origin_ns);
    assert_int_equal(a->holes.count, b->holes.count);
    for (size_t i = 0; i < a->holes.count; i++)
        assert_memory_equal(&a->holes.items[i].time, &b->holes.items[i].time, sizeof(struct time_range));
    assert_int_equal(reader_lanes(both[0]).count, reader_lanes(both[1]).count);
    for (size_t i = 0; i < reader_lanes(both[0]).count; i++) {
        const struct lane *lanes[] = {&reader_lanes(both[0]).items[i], &reader_lanes(both[1]).items[i]};
        assert_true(lanes[0]->key == lanes[1]->key && lanes[0]->count == lanes[1]->count);
        for (uint64_t index = 0; index < lanes[0]->count; index++)
            assert_same_span(both, (struct span_ref){lanes[0]->key, index});
        assert_same_sums(both, lanes);
    }
    const note_list *notes[] = {reader_notes(both[0]), reader_notes(both[1])};
    assert_int_equal(notes[0]->count, notes[1]->count);
    for (size_t i = 0; i < notes[0]->count; i++) {
        assert_string_equal(notes[0]->items[i].message, notes[1]->items[i].message);
        assert_int_equal(notes[0]->items[i].count, notes[1]->items[i].count);
    }
}

/* Whether the file has such a block before its last catalog. */
static bool came_early(const struct trace_reader *reader, enum block_type type)
{
    const block_directory *directory = &reader->store->directory;
    uint64_t end = directory->items[directory_find(directory, BLOCK_CATALOG, 0, 0)].offset;
    for (size_t i = 0; i < directory->count; i++)
        if (directory->items[i].label.type == type && directory->items[i].offset < end)
            return true;
    return false;
}

/* Gives the trace that was stored early. */
static struct trace_reader *compare_ways(uint64_t seed, enum fault fault, int steps, int *tries)
{
    struct trace_reader *both[] = {make_trace(seed, fault, steps, true, tries), NULL};
    assert_false(came_early(both[0], BLOCK_SPANS));
    both[1] = make_trace(seed, fault, steps, false, tries);
    assert_same_trace(both);
    reader_close(both[0]);
    return both[1];
}

TEST(a_run_that_is_nearly_in_order_is_stored_as_it_comes_and_gives_the_same_trace)
{
    for (uint64_t seed = 0; seed < 9; seed++) {
        int tries;
        struct trace_reader *early = compare_ways(seed, (enum fault)(seed % SPAN_LATE), STEPS, &tries);
        assert_true(tries == 1 && came_early(early, BLOCK_SPANS));
        reader_close(early);
    }
}

TEST(each_wrong_guess_is_noticed_and_the_next_try_gives_the_same_trace)
{
    for (enum fault fault = SPAN_LATE; fault < FAULT_COUNT; fault++) {
        int tries;
        struct trace_reader *early = compare_ways(100 + fault, fault, STEPS, &tries);
        assert_in_range(tries, 2, 3);
        assert_int_equal(came_early(early, BLOCK_SPANS), fault != CLOCK_DRIFTS && fault != END_OUT_OF_ORDER);
        reader_close(early);
    }
}

TEST(a_long_run_gets_its_tiles_as_it_goes)
{
    int tries;
    struct trace_reader *early = compare_ways(7, NO_FAULT, 20 * STEPS, &tries);
    assert_true(came_early(early, BLOCK_TILE));
    reader_close(early);
}

RUN_TESTS(cmocka_unit_test(a_run_that_is_nearly_in_order_is_stored_as_it_comes_and_gives_the_same_trace),
          cmocka_unit_test(each_wrong_guess_is_noticed_and_the_next_try_gives_the_same_trace),
          cmocka_unit_test(a_long_run_gets_its_tiles_as_it_goes))
