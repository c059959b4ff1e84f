#include "support.h"

#include "ingest/clock_fit.h"
#include "model/span.h"

#define HOST_START_NS (5000 * NS_PER_SECOND)

/* A device clock that runs fast by `ppm`, and as much slow in the second half. */
static int64_t device_time(int64_t elapsed_ns, int64_t length_ns, int64_t offset_ns, int64_t ppm)
{
    return HOST_START_NS + offset_ns + elapsed_ns +
           MIN_OF(elapsed_ns, length_ns - elapsed_ns) / 1000 * ppm / 1000;
}

/* With `settling`, it is settled after about so many readings, and what was settled must stay. */
static struct clock_fit fit_device(int64_t length_ns, int64_t count, int64_t offset_ns, int64_t ppm,
                                   int64_t settling)
{
    struct clock_fit fit = {0};
    ARRAY(struct clock_knot) promised = {0};
    uint64_t seed = (uint64_t)ppm;
    for (int64_t i = 0; i <= count; i++) {
        int64_t elapsed_ns = length_ns / count * i, host_ns = HOST_START_NS + elapsed_ns;
        int64_t after_ns = i % 50 == 7 ? 40000000 : 200 + random_below(&seed, 3000); /* some calls block */
        clock_fit_add_reading(&fit, (struct clock_reading){device_time(elapsed_ns, length_ns, offset_ns, ppm),
                                                           host_ns - 200 - random_below(&seed, 1000),
                                                           host_ns + after_ns});
        if (!settling || random_below(&seed, settling))
            continue;
        clock_fit_settle(&fit);
        struct time_range settled = clock_fit_settled_range(&fit);
        const int64_t sources[] = {settled.to_ns,
                                   settled.from_ns + random_below(&seed, settled.to_ns - settled.from_ns)};
        for (size_t k = 0; k < COUNT_OF(sources); k++)
            *ARRAY_PUSH(promised) = (struct clock_knot){sources[k], clock_fit_map(&fit, sources[k])};
    }
    clock_fit_solve(&fit);
    for (size_t i = 0; i < promised.count; i++)
        assert_int_equal(clock_fit_map(&fit, promised.items[i].source), promised.items[i].reference_ns);
    free(promised.items);
    return fit;
}

TEST(the_hosts_own_clock_is_left_alone)
{
    struct clock_fit fit = fit_device(10 * NS_PER_SECOND, 5000, 0, 0, 0);
    assert_int_equal(clock_fit_map(&fit, HOST_START_NS + 12345), HOST_START_NS + 12345);
    assert_in_range(fit.error_ns, 1, 5000);
    clock_fit_free(&fit);
}

TEST(a_plain_offset_keeps_durations_exact)
{
    struct clock_fit fit = fit_device(10 * NS_PER_SECOND, 5000, -987654321, 0, 0);
    assert_int_equal(clock_fit_map(&fit, HOST_START_NS + 777777777) - clock_fit_map(&fit, HOST_START_NS),
                     777777777);
    assert_true(llabs(clock_fit_map(&fit, HOST_START_NS - 987654321) - HOST_START_NS) <= 300);
    clock_fit_free(&fit);
}

static void check_drift(int64_t length_ns, int64_t count, int64_t ppm, int64_t most_error_ns, int64_t settling)
{
    struct clock_fit fit = fit_device(length_ns, count, 1700000000 * NS_PER_SECOND, ppm, settling);
    assert_in_range(fit.error_ns, 1, most_error_ns);
    int64_t previous = INT64_MIN;
    for (int64_t elapsed_ns = 0; elapsed_ns < length_ns; elapsed_ns += length_ns / 997) {
        int64_t mapped =
            clock_fit_map(&fit, device_time(elapsed_ns, length_ns, 1700000000 * NS_PER_SECOND, ppm));
        assert_true(llabs(mapped - (HOST_START_NS + elapsed_ns)) <= fit.error_ns);
        assert_true(mapped > previous);
        previous = mapped;
    }
    clock_fit_free(&fit);
}

TEST(drift_stays_within_the_stated_bound)
{
    check_drift(60 * NS_PER_SECOND, 20000, 10, 6000, 0);
    check_drift(60 * NS_PER_SECOND, 20000, 200, 6000, 0);
}

TEST(a_day_of_readings_is_thinned)
{
    check_drift(86400 * NS_PER_SECOND, 400000, 1, 6000, 0);
}

TEST(a_settled_fit_stays_and_keeps_its_bound)
{
    check_drift(60 * NS_PER_SECOND, 20000, 0, 10000, 30);
    check_drift(60 * NS_PER_SECOND, 20000, 10, 10000, 30);
    check_drift(60 * NS_PER_SECOND, 20000, 200, 10000, 1000);
    struct clock_fit fit = fit_device(10 * NS_PER_SECOND, 5000, 0, 0, 30);
    assert_int_equal(clock_fit_map(&fit, HOST_START_NS + 7654321012), HOST_START_NS + 7654321012);
    clock_fit_free(&fit);
}

TEST(a_piece_maps_as_its_fit_does)
{
    struct clock_fit fit = {0};
    struct clock_knot knot = {1000, HOST_START_NS};
    uint64_t seed = 1;
    size_t held = 0;
    for (int i = 0; i < 2000; i++) {
        /* The longest need more than 64 bits. */
        int64_t length_ns = 1 + random_below(&seed, INT64_C(1) << random_below(&seed, 36));
        knot = (struct clock_knot){knot.source + 3 * length_ns + random_below(&seed, 9),
                                   knot.reference_ns + length_ns};
        clock_fit_add_knot(&fit, knot);
        int64_t source = knot.source + 2 - random_below(&seed, 4 * length_ns);
        struct clock_piece piece = clock_fit_piece(&fit, source);
        const int64_t tried[] = {source, piece.start.source, piece.start.source + (int64_t)piece.run - 1,
                                 knot.source};
        for (size_t k = 0; k < COUNT_OF(tried); k++) {
            if (clock_piece_holds(&piece, (uint64_t)tried[k])) {
                assert_int_equal(clock_piece_map(&piece, (uint64_t)tried[k]), clock_fit_map(&fit, tried[k]));
                held++;
            }
        }
    }
    assert_true(held > 3000);
    clock_fit_free(&fit);
}

RUN_TESTS(cmocka_unit_test(a_settled_fit_stays_and_keeps_its_bound),
          cmocka_unit_test(a_piece_maps_as_its_fit_does), cmocka_unit_test(the_hosts_own_clock_is_left_alone),
          cmocka_unit_test(a_plain_offset_keeps_durations_exact),
          cmocka_unit_test(drift_stays_within_the_stated_bound), cmocka_unit_test(a_day_of_readings_is_thinned))
