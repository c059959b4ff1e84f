/* The vector and portable indexes agree, and a batch gives what the careful parser does. */
#include "support.h"

#include "codec/json_index.h"
#include "import/chrome/batch.h"

#define ROUNDS 3000

static struct slice padded(struct buffer *text)
{
    memset(buffer_reserve(text, JSON_INDEX_PADDING), 0, JSON_INDEX_PADDING);
    return buffer_slice(text);
}

TEST(vectors_find_the_same_tokens)
{
    static const char likely[] = "\"\"\\\\\\{}[],: \n\r\ta1;=\x1a\x0c\x00\xfb\xa2";
    uint32_t found[2][400 + 2 * JSON_INDEX_PADDING];
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        struct buffer text = {0};
        for (int64_t size = random_below(&seed, 400); size > 0; size--)
            buffer_put_char(&text, round % 8 ? likely[random_below(&seed, sizeof likely - 1)]
                                             : (char)random_next(&seed));
        size_t count = json_index(padded(&text), VECTORS_NONE, found[0]);
        for (enum json_vectors vectors = VECTORS_NARROW; vectors <= VECTORS_BEST; vectors++) {
            assert_int_equal(json_index(padded(&text), vectors, found[1]), count);
            assert_memory_equal(found[0], found[1], (count + 1) * sizeof(uint32_t));
        }
        buffer_free(&text);
    }
}

static void put_event(struct buffer *text, uint64_t *seed)
{
    static const char *const keys[] = {"ph", "name", "ts", "args", "args", "other", "k\\\"ey", "gpuline", ""};
    static const char *const values[] = {"\"X\"",
                                         "-1.5e3",
                                         "null",
                                         "\"a\\\\\"",
                                         "\"\\\"}, {\"",
                                         "[]",
                                         "{}",
                                         "[1, [2, {\"a\": \"]\"}]]",
                                         "{\"x\": 1, \"ph\": \"\\\\\\\"\", \"args\": {\"y\": [ ]}}"};
    static const char *const spaces[] = {"", "", " ", "\r\n\t  "};
#define ANY(list) list[random_below(seed, COUNT_OF(list))]
    for (int64_t i = 0, count = 1 + random_below(seed, 6); i < count; i++) {
        buffer_printf(text, "%s%s", i ? "," : "{", ANY(spaces));
        buffer_printf(text, "\"%s\"", ANY(keys));
        buffer_printf(text, "%s:", ANY(spaces));
        buffer_put_string(text, ANY(values));
        buffer_put_string(text, ANY(spaces));
    }
    buffer_put_string(text, "},\n");
}

static void assert_same(struct json_value a, struct json_value b)
{
    assert_true(a.type == b.type && a.escaped == b.escaped && a.text.size == b.text.size);
    assert_true(a.text.size == 0 || a.text.data == b.text.data);
}

static void assert_batch_agrees(const struct chrome_batch *batch, struct slice text)
{
    struct chrome_event quick = {0}, careful = {0};
    struct json json = json_over(text);
    for (size_t i = 0; i < batch->events.count; i++) {
        json_enter(&json, ',');
        json_peek(&json);
        assert_ptr_equal(text.data + chrome_batch_event(batch, i, &quick), json.at);
        chrome_event_parse(&json, &careful);
        assert_false(json.failed);
        assert_int_equal(quick.field_count, careful.field_count);
        assert_int_equal(quick.args.count, careful.args.count);
        for (size_t place = 0; place < CHROME_NO_PLACE; place++)
            assert_same(*chrome_head_at(&quick.head, place), *chrome_head_at(&careful.head, place));
        for (size_t k = 0; k < MIN_OF(quick.args.count, careful.args.count); k++) {
            assert_same(quick.args.items[k].key, careful.args.items[k].key);
            assert_same(quick.args.items[k].value, careful.args.items[k].value);
        }
    }
    assert_ptr_equal(text.data + batch->used_bytes, json.at);
    free(quick.args.items);
    free(careful.args.items);
}

TEST(a_batch_takes_all_clean_events_and_never_misreads_damage)
{
    static const char likely[] = "\"\\{}[],: 9@\0";
    struct chrome_batch batch = {0};
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        struct buffer text = {0};
        for (int i = 0; i < 5; i++)
            put_event(&text, &seed);
        chrome_batch_parse(&batch, padded(&text));
        assert_int_equal(batch.events.count, 5);
        for (int change = 0; change < 4; change++) {
            assert_batch_agrees(&batch, buffer_slice(&text));
            size_t at = (size_t)random_below(&seed, (int64_t)text.size);
            text.data[at] = likely[random_below(&seed, sizeof likely - 1)];
            text.size = change == 2 ? at + 1 : text.size;
            chrome_batch_parse(&batch, padded(&text));
        }
        buffer_free(&text);
    }
    chrome_batch_free(&batch);
}

RUN_TESTS(cmocka_unit_test(vectors_find_the_same_tokens),
          cmocka_unit_test(a_batch_takes_all_clean_events_and_never_misreads_damage))
