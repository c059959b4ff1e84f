#include "support.h"

#include "base/sorter.h"

#define RECORDS 30000

enum order {
    RANDOM,
    ASCENDING,
    DESCENDING,
    NEARLY_SORTED,
    ORDERS
};

static struct sort_key make_key(enum order order, uint64_t *seed, int64_t i)
{
    int64_t times[ORDERS] = {random_below(seed, 500) - 250, i, -i, i + random_below(seed, 40)};
    return (struct sort_key){order == RANDOM ? random_next(seed) % 7 << 60 : random_next(seed) % 5,
                             key_from_signed(times[order]), random_next(seed) % 2};
}

/* A payload is its record's number, repeated; a few are larger than a run's buffer. */
static size_t payload_words(uint32_t number)
{
    return number % 9973 == 0 ? 30000 : 1 + number % 5;
}

static void check(struct sorter *sorter, enum order order)
{
    static struct sort_key keys[RECORDS];
    static uint32_t payload[30000];
    uint64_t seed = order;
    for (uint32_t i = 0; i < RECORDS; i++) {
        for (size_t word = 0; word < payload_words(i); word++)
            payload[word] = i;
        keys[i] = make_key(order, &seed, i);
        sorter_push(sorter, keys[i], (struct slice){(const char *)payload, payload_words(i) * sizeof *payload});
    }
    uint32_t count = 0, previous = 0;
    for (struct sorted_record record; sorter_next(sorter, &record); count++) {
        uint32_t number, last;
        memcpy(&number, record.payload.data, sizeof number);
        memcpy(&last, record.payload.data + record.payload.size - sizeof last, sizeof last);
        assert_int_equal(record.payload.size, payload_words(number) * sizeof number);
        assert_int_equal(last, number);
        assert_memory_equal(&record.key, &keys[number], sizeof record.key);
        bool tied =
            !sort_key_less(&keys[previous], &record.key) && !sort_key_less(&record.key, &keys[previous]);
        assert_true(count == 0 || (tied ? previous < number : sort_key_less(&keys[previous], &record.key)));
        previous = number;
    }
    assert_int_equal(count, RECORDS);
}

TEST(is_stable_in_memory_on_disk_and_over_several_merge_passes)
{
    const size_t budgets[] = {64 * MIB, MIB, 16 * KIB};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        struct error error = {0};
        struct sorter *sorter = sorter_new(budgets[i], &error);
        for (int order = 0; order < ORDERS; order++) {
            check(sorter, (enum order)order);
            sorter_clear(sorter);
        }
        assert_false(error_is_set(&error));
        sorter_free(sorter);
    }
}

TEST(reports_a_scratch_folder_that_is_missing)
{
    struct error error = {0};
    struct sorted_record record;
    setenv("TMPDIR", "/no/such/folder", 1);
    struct sorter *sorter = sorter_new(KIB, &error);
    for (uint64_t i = 0; i < 100; i++)
        sorter_push(sorter, (struct sort_key){i, 0, 0}, NO_SLICE);
    assert_false(sorter_next(sorter, &record));
    assert_non_null(strstr(error.message, "/no/such/folder"));
    sorter_free(sorter);
    unsetenv("TMPDIR");
}

RUN_TESTS(cmocka_unit_test(is_stable_in_memory_on_disk_and_over_several_merge_passes),
          cmocka_unit_test(reports_a_scratch_folder_that_is_missing))
