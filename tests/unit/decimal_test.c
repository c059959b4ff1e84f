#include "support.h"

#include <errno.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/units.h"

TEST(parses_exactly_and_rounds_half_to_even)
{
    static const struct {
        const char *text;
        int64_t ns;
    } cases[] = {{"1712195495519762.655", 1712195495519762655},
                 {"10", 10000},
                 {"1.0E1", 10000},
                 {"-2.5", -2500},
                 {"0.0005", 0},
                 {"0.0015", 2},
                 {"0.00050001", 1},
                 {"0.0025", 2},
                 {"15e-4", 2},
                 {".5", 500},
                 {"0e999999999999", 0},
                 {"1e-999999999999", 0},
                 {"65938.000000", 65938000},
                 {"9223372036854775.807", INT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t ns = -1;
        assert_int_equal(decimal_parse(slice_of(cases[i].text), 3, &ns), DECIMAL_OK);
        assert_int_equal(ns, cases[i].ns);
    }
}

TEST(refuses_what_is_no_number_or_too_large)
{
    static const char *const invalid[] = {"", "-", ".", "1e", "1.2.3", "0x10", "nan", "1 "};
    static const char *const large[] = {"9223372036854775.808", "19000000000000000", "1e400",
                                        "99999999999999999999999"};
    int64_t ns;
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_int_equal(decimal_parse(slice_of(invalid[i]), 3, &ns), DECIMAL_INVALID);
    for (size_t i = 0; i < COUNT_OF(large); i++)
        assert_int_equal(decimal_parse(slice_of(large[i]), 3, &ns), DECIMAL_OVERFLOW);
}

TEST(written_decimals_read_back)
{
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        int64_t digits = (int64_t)random_next(&seed) >> random_below(&seed, 64), read;
        unsigned places = (unsigned)random_below(&seed, 10), read_places;
        struct buffer text = {0};
        decimal_write(&text, digits, places);
        assert_true(decimal_parse_exact(buffer_slice(&text), &read, &read_places));
        assert_true(read == digits && read_places == places);
        assert_int_equal(decimal_parse(buffer_slice(&text), (int)places, &read), DECIMAL_OK);
        assert_int_equal(read, digits);
        buffer_free(&text);
    }
}

TEST(reads_and_writes_units)
{
    int64_t ns;
    size_t bytes;
    assert_true(duration_parse("1.5ms", &ns) && ns == 1500000);
    assert_true(duration_parse("1700000000.000000001 s", &ns) && ns == 1700000000000000001);
    assert_false(duration_parse("5 parsecs", &ns));
    assert_true(size_parse("256M", &bytes) && bytes == 256 * MIB);
    assert_true(size_parse("1.5GiB", &bytes) && bytes == 1536 * MIB);
    assert_false(size_parse("-1M", &bytes));
    assert_string_equal(duration_text(999960).text, "1.000 ms");
    assert_string_equal(count_text(1234567).text, "1,234,567");
    assert_string_equal(percent_text(99999, 100000).text, ">99.9%");
}

TEST(long_integers_are_read_as_the_c_library_reads_them)
{
    uint64_t seed = 3;
    for (int round = 0; round < 20000; round++) {
        char text[24] = "", *end;
        for (int64_t at = 1 + random_below(&seed, 21); at-- > 0;)
            text[at] = (char)(random_below(&seed, 30) ? '0' + random_below(&seed, 10)
                                                      : "/:?@\xb5\xfa"[random_below(&seed, 6)]);
        errno = 0;
        int64_t expected = strtoll(text, &end, 10), value = 0;
        bool is_integer = !*end && errno == 0;
        assert_int_equal(integer_parse(slice_of(text), &value), is_integer);
        assert_true(!is_integer || value == expected);
    }
}

RUN_TESTS(cmocka_unit_test(long_integers_are_read_as_the_c_library_reads_them),
          cmocka_unit_test(parses_exactly_and_rounds_half_to_even),
          cmocka_unit_test(refuses_what_is_no_number_or_too_large),
          cmocka_unit_test(written_decimals_read_back), cmocka_unit_test(reads_and_writes_units))
