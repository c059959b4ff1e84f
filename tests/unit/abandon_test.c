/* Long work stops midway once nobody waits for it, wherever it is then, and leaves its reader as good as new.
 */
#include "support.h"

#include "base/file.h"
#include "ingest/sink.h"
#include "model/roles.h"
#include "query/abandon.h"
#include "view/gap.h"
#include "view/matches.h"
#include "view/path.h"
#include "view/replayed.h"

#define KERNELS 36000
#define PERIOD_NS INT64_C(50000)
#define KERNELS_IN_STEP 4
#define WHOLE ((struct time_range){0, KERNELS * PERIOD_NS})
#define HANG_UPS 6

static void add(struct sink *sink, struct span span, const char *name)
{
    span.name = sink_intern(sink, slice_of(name));
    sink_add(sink, &(struct sink_event){span, NO_SLICE});
}

/* Under so small a budget, the graph is cut into several stretches. */
static struct trace_reader *build_store(void)
{
    struct error error = {0};
    int fd = scratch_open(&error);
    struct sink *sink = sink_new(fd, "test", 64 * MIB);
    struct catalog *catalog = sink_catalog(sink);
    uint32_t source = catalog_add_source(catalog, NO_SLICE, NO_SLICE), clock = sink_add_clock(sink);
    uint32_t process = catalog_add_process(catalog, source, NO_SLICE, NO_SLICE);
    uint32_t device = catalog_add_device(catalog, source, NO_SLICE, NO_SLICE);
    sink_clock(sink, clock)->trusted = true;
    uint32_t stream = sink_add_track(sink, clock, TRACK_STREAM, process, device, NO_SLICE, NO_SLICE);
    uint32_t thread = sink_add_track(sink, clock, TRACK_THREAD, process, NO_INDEX, NO_SLICE, NO_SLICE);
    for (int64_t i = 0, ns = 0; i < KERNELS; i++, ns += PERIOD_NS) {
        if (i % KERNELS_IN_STEP == 0)
            add(sink,
                (struct span){.start_ns = ns,
                              .end_ns = ns + KERNELS_IN_STEP * PERIOD_NS,
                              .track = thread,
                              .kind = KIND_REGION,
                              .role = REGION_STEP},
                "step");
        add(sink,
            (struct span){
                .start_ns = ns, .end_ns = ns + 5000, .track = thread, .kind = KIND_API, .role = CALL_LAUNCH},
            "launch");
        add(sink,
            (struct span){.start_ns = ns + 6000, .end_ns = ns + 30000, .track = stream, .kind = KIND_KERNEL},
            "gemm");
    }
    assert_true(sink_finish(sink, &error));
    sink_free(sink);
    return trace_open(fd, "test", 16 * MIB, &error);
}

/* Each gives how much it got done. */
typedef int64_t work(struct trace_reader *reader);

static int64_t explain_all(struct trace_reader *reader)
{
    struct explanation explanation;
    bool ok = explain(reader, &(struct explain_request){.range = WHOLE}, &explanation, &(struct error){0});
    assert_int_equal(ok, !reader_is_abandoned(reader));
    int64_t done = (int64_t)explanation.steps.all.count + explanation.cause_ns[CAUSE_LAUNCH_BOUND] +
                   explanation.replay.real_ns;
    explanation_free(&explanation);
    return done;
}

static int64_t follow_path(struct trace_reader *reader)
{
    struct drawn_path drawn;
    drawn_path_find(reader, WHOLE, &drawn);
    int64_t ns = range_length(drawn.path.time);
    drawn_path_free(&drawn);
    return ns;
}

static int64_t replay_all(struct trace_reader *reader)
{
    struct what_if what_if = {0};
    struct replayed_run run = {0};
    *ARRAY_PUSH(what_if.questions) = (struct question){.text = "gemm=2x"};
    replayed_what_if(reader, WHOLE, &what_if, &run, &(struct error){0});
    int64_t count = (int64_t)run.span_count;
    replayed_run_free(&run);
    free(what_if.questions.items);
    return count;
}

static int64_t find_gaps(struct trace_reader *reader)
{
    struct idle_picture picture =
        gaps_find(reader, 0, &(struct bin_row){.range = WHOLE, .count = 1}, SIZE_MAX, &(struct error){0});
    free(picture.pieces.items);
    return (int64_t)picture.pieces.count;
}

static int64_t count_matches(struct trace_reader *reader)
{
    struct selection all = {.range = WHOLE, .kinds = KINDS_SPANS};
    struct matcher *search = matcher_new(reader, &all);
    uint64_t count = 0;
    matches_count(search, &(struct bin_row){.range = WHOLE, .count = 1}, match_place_at(0), &count);
    matcher_free(search);
    return (int64_t)count;
}

struct client {
    int64_t asked, patience;
};

static bool has_hung_up(void *context)
{
    struct client *client = context;
    return client->asked++ >= client->patience;
}

static int64_t work_for(struct trace_reader *reader, work *run, struct client *client)
{
    reader_set_watch(reader, (struct reader_watch){has_hung_up, client});
    return run(reader);
}

TEST(work_stops_soon_after_its_client_hangs_up)
{
    work *const works[] = {explain_all, follow_path, replay_all, find_gaps, count_matches};
    struct trace_reader *reader = build_store();
    for (size_t i = 0; i < COUNT_OF(works); i++) {
        struct client patient = {.patience = INT64_MAX};
        int64_t all = work_for(reader, works[i], &patient);
        assert_true(all > 0);
        for (int64_t sixths = 0; sixths < HANG_UPS - 1; sixths++) {
            struct client client = {.patience = patient.asked * sixths / HANG_UPS};
            assert_in_range(work_for(reader, works[i], &client), 0, sixths < 2 ? all / 2 : all - 1);
        }
        assert_int_equal(work_for(reader, works[i], &(struct client){.patience = INT64_MAX}), all);
    }
    reader_close(reader);
}

RUN_TESTS(cmocka_unit_test(work_stops_soon_after_its_client_hangs_up))
