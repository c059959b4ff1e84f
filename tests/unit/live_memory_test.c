#include "support.h"

#include "query/live_memory.h"

static struct track thread = {.device = NO_INDEX};
static const struct catalog catalog = {.tracks = {.items = &thread, .count = 1}};

/* A negative size frees. Gives the level after it. */
static int64_t enter_by(struct live_memory *live, uint8_t api, int64_t time_ns, int64_t address, int64_t size)
{
    struct found_span found = {.span = {.start_ns = time_ns, .end_ns = time_ns, .api = api}};
    struct allocation allocation = allocation_of_span(&found.span);
    allocation_take_arg(&allocation, KNOWN_ADDRESS, (struct arg){.value = address});
    allocation_take_arg(&allocation, KNOWN_SIZE, (struct arg){.value = size});
    struct memory_change change;
    assert_true(live_memory_enter(live, &found, &allocation, &change));
    return live->pools.items[change.pool].allocated_bytes;
}

static int64_t enter(struct live_memory *live, int64_t time_ns, int64_t address, int64_t size)
{
    return enter_by(live, API_CUDA, time_ns, address, size);
}

TEST(a_tensor_at_the_start_of_a_runtimes_block_leaves_that_alive)
{
    struct live_memory live = {.catalog = &catalog, .budget_bytes = MIB};
    assert_int_equal(enter(&live, 10, 4096, 2000), 2000);
    assert_int_equal(enter_by(&live, API_PYTORCH, 20, 4096, 512), 512);
    assert_int_equal(enter_by(&live, API_PYTORCH, 30, 4096, -512), 0);
    assert_int_equal(enter(&live, 40, 8192, 1000), 3000);
    assert_int_equal(enter(&live, 50, 4096, -2000), 1000);
    assert_false(live.has_unseen);
    live_memory_free(&live);
}

TEST(a_hole_may_have_freed_any_block)
{
    struct live_memory live = {.catalog = &catalog, .budget_bytes = MIB};
    *ARRAY_PUSH(live.holes) = (struct time_range){40, 50};
    assert_int_equal(enter(&live, 10, 1, 10), 10);
    assert_int_equal(enter(&live, 20, 2, 5), 15);
    assert_int_equal(enter(&live, 30, 1, -10), 5);
    assert_int_equal(enter(&live, 60, 3, 2), 2);
    assert_int_equal(enter(&live, 70, 2, -5), 2);
    assert_true(live.has_unseen);
    live_memory_free(&live);
}

TEST(memory_follows_the_blocks_that_are_alive)
{
    struct live_memory live = {.catalog = &catalog, .budget_bytes = MIB};
    enter(&live, 0, 1, 7);
    for (int64_t i = 2; i < 20000; i++) {
        assert_int_equal(enter(&live, i, i, 100), 107);
        assert_int_equal(enter(&live, i, i, -100), 7);
    }
    assert_true(live.blocks.count < 2000 && !live.was_too_big);
    for (int64_t i = 2; i < 20000; i++)
        enter(&live, 20000, i, 1);
    assert_true(live.blocks.count < 10000 && live.was_too_big);
    live_memory_free(&live);
}

RUN_TESTS(cmocka_unit_test(a_tensor_at_the_start_of_a_runtimes_block_leaves_that_alive),
          cmocka_unit_test(a_hole_may_have_freed_any_block),
          cmocka_unit_test(memory_follows_the_blocks_that_are_alive))
