#include "support.h"

#include "base/symbol.h"
#include "base/text.h"
#include "codec/quote.h"

static void check(void (*write)(struct buffer *, struct slice), const char *input, const char *expected)
{
    struct buffer out = {0};
    write(&out, slice_of(input));
    assert_buffer(&out, expected);
}

TEST(control_bytes_are_spelled_out)
{
    check(text_put_visible, "a\x1b[31m\n\xff\xc2\x9b\xe2\x80\xa8\xc3\xa9",
          "a\\x1b[31m\\n\\xff\\u009b\\u2028\xc3\xa9");
    check(text_put_ascii, "\xc3\xa9", "\\u00e9");
    check(quote_json, "\"\\\x01\xff", "\"\\\"\\\\\\u0001\\ufffd\"");
    check(quote_xml, "<a b=\"&\">\x02", "&lt;a b=&quot;&amp;&quot;&gt;\\x02");
}

TEST(cells_cannot_become_formulas)
{
    check(quote_csv, "=SUM(A1),\"x\"", "\"'=SUM(A1),\"\"x\"\"\"");
    check(quote_csv, " @cmd", "' @cmd");
    check(quote_csv, "-1+2", "'-1+2");
    check(quote_csv, "-1", "-1");
    check(quote_csv, "plain", "plain");
}

TEST(loose_json_is_written_strictly)
{
    check(quote_json_value, "{ \"a\": [1, 2.5e3, NaN, 007, ], \"b\\q\": null }",
          "{\"a\":[1,2.5e3,\"NaN\",\"007\"],\"b\\\\q\":null}");
    check(quote_json_value, "\"\\ud83d\\ude00 \\ud83d\"", "\"\xf0\x9f\x98\x80 \xef\xbf\xbd\"");
    check(quote_json_value, "[1 2]", "\"[1 2]\"");
}

TEST(wide_characters_are_cut_by_columns)
{
    struct buffer out = {0};
    assert_int_equal(text_put_fitted(&out, slice_of("日本語です"), 7), 6);
    assert_buffer(&out, "日本..");
}

static void check_short(const char *name, size_t width, const char *expected)
{
    struct buffer out = {0};
    symbol_shorten(&out, slice_of(name), width);
    assert_buffer(&out, expected);
}

TEST(names_are_demangled_and_shortened)
{
    const char *long_name = "void at::native::(anonymous namespace)::kernel<4, at::Add<std::pair<int, int> > "
                            ">(int, void (*)(char))";
    check(symbol_demangle, "_Z6kernelPm", "kernel(unsigned long*)");
    check(symbol_demangle, "_Znonsense", "_Znonsense");
    check_short(long_name, 100, "at::native::kernel<4, at::Add<std::pair<int, int>>>");
    check_short(long_name, 30, "kernel<4, Add<pair<int, int>>>");
    check_short(long_name, 20, "kernel<4, Add<..>>");
    check_short("Memcpy HtoD (Pinned -> Device)", 10, "Memcpy HtoD (Pinned -> Device)");
    check_short("mat_mult(float*) [clone .kd]", 40, "mat_mult");
}

TEST(a_text_is_found_where_the_c_library_finds_it)
{
    uint64_t seed = 4;
    for (int round = 0; round < 5000; round++) {
        char whole[100] = "", part[7] = "";
        for (int64_t at = 1 + random_below(&seed, sizeof whole - 1); at-- > 0;)
            whole[at] = "ab"[random_below(&seed, 2)];
        for (int64_t at = random_below(&seed, sizeof part); at-- > 0;)
            part[at] = "ab"[random_below(&seed, 2)];
        struct slice rest = slice_of(whole);
        const char *expected = strstr(whole, part);
        assert_int_equal(slice_skip_past(&rest, part), expected != NULL);
        assert_ptr_equal(rest.data, expected ? expected + strlen(part) : whole);
    }
}

RUN_TESTS(cmocka_unit_test(a_text_is_found_where_the_c_library_finds_it),
          cmocka_unit_test(control_bytes_are_spelled_out), cmocka_unit_test(cells_cannot_become_formulas),
          cmocka_unit_test(loose_json_is_written_strictly),
          cmocka_unit_test(wide_characters_are_cut_by_columns),
          cmocka_unit_test(names_are_demangled_and_shortened))
