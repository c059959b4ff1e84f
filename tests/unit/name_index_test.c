/* Every kind of search must give, through the index of names, what a look at each span gives. */
#include "support.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "import/arguments.h"
#include "ingest/assembly.h"
#include "ingest/sink.h"
#include "query/name_search.h"
#include "query/reader-private.h"
#include "store/name_index.h"
#include "store/sifting.h"
#include "view/matches.h"

#define SPANS 480000
#define TRACKS 3
#define BINS_MAX 16
/* Small, for two groups, and for more names than an index has room for. */
#define MEMORY_BYTES (6 * MIB)

typedef ARRAY(struct found_span) found_list;

/* Some names are everywhere, some come in phases, and some are rare. The last track ends with new ones only. */
static uint32_t random_name(struct sink *sink, uint64_t *seed, int64_t i)
{
    int64_t choices[] = {random_below(seed, 3), 100 + i / 20000, 1000 + random_below(seed, 3000)};
    char text[32];
    snprintf(text, sizeof text, "name %lld",
             (long long)(i > SPANS - 20000 && i % TRACKS == TRACKS - 1 ? i : choices[random_below(seed, 3)]));
    return sink_intern(sink, slice_of(text));
}

/* With a `key`, a few spans have an argument of it, whose text is a name. */
static int build_store_with(uint64_t seed, const char *key)
{
    struct error error = {0};
    int fd = scratch_open(&error);
    struct sink *sink = sink_new(fd, "test", MEMORY_BYTES);
    uint32_t source = catalog_add_source(sink_catalog(sink), NO_SLICE, NO_SLICE), clock = sink_add_clock(sink);
    uint32_t process = catalog_add_process(sink_catalog(sink), source, NO_SLICE, NO_SLICE);
    for (int track = 0; track < TRACKS; track++)
        sink_add_track(sink, clock, TRACK_THREAD, process, NO_INDEX, NO_SLICE, NO_SLICE);
    int64_t now_ns = 1 + random_below(&seed, 100000);
    for (int64_t i = 0; i < SPANS; i++, now_ns += random_below(&seed, 3)) {
        struct span span = {.start_ns = now_ns,
                            .end_ns = now_ns + random_below(&seed, i % 5000 ? 4 : 30000),
                            .name = random_name(sink, &seed, i),
                            .track = (uint32_t)(i % TRACKS),
                            .flags = i % 7 ? 0 : SPAN_HAS_BYTES,
                            .amount = i % 7 ? 0 : i,
                            .kind = random_below(&seed, 50) ? KIND_REGION : KIND_IO};
        struct buffer args = {0};
        if (key && i % 9000 == 0)
            args_put_text(&args, sink_intern(sink, slice_of(key)), sink_intern(sink, slice_of("name 1234")));
        sink_add(sink, &(struct sink_event){.span = span, .args = buffer_slice(&args)});
        buffer_free(&args);
    }
    assert_true(sink_finish(sink, &error));
    sink_free(sink);
    return fd;
}

static int build_store(uint64_t seed)
{
    return build_store_with(seed, NULL);
}

static struct selection random_selection(struct trace_reader *reader, uint64_t *seed, int round)
{
    char texts[5][32];
    snprintf(texts[0], sizeof *texts, "^name %d$", 1000 + (int)random_below(seed, 3000));
    snprintf(texts[1], sizeof *texts, "NAME 1%02d$", (int)random_below(seed, 24));
    snprintf(texts[2], sizeof *texts, "e %d$|77$", (int)random_below(seed, 3));
    snprintf(texts[3], sizeof *texts, "name 47%d", (int)random_below(seed, 100));
    snprintf(texts[4], sizeof *texts, "no such name");
    int64_t half_ns = query_extent(reader, UINT32_MAX).to_ns / 2;
    struct selection selection = {
        .range = {round % 2 * random_below(seed, half_ns), half_ns + 1 + random_below(seed, 2 * half_ns)},
        .kinds = round % 3 == 2 ? KIND_BIT(KIND_IO) : KINDS_SPANS,
        .least_ns = round % 7 == 6 ? 2 : 0};
    assert_true(round == 5 ||
                selection_set_name(&selection, texts[round % 5], PATTERN_IGNORE_CASE, &(struct error){0}));
    return selection;
}

static found_list scan(struct matcher *matcher)
{
    found_list all = {0};
    struct span_cursor *cursor = span_cursor_new(matcher->reader, matcher->selection->range, KINDS_ALL);
    span_cursor_add_all(cursor);
    for (const struct found_span *found; (found = span_cursor_next(cursor));)
        if (matcher_accepts(matcher, found))
            *ARRAY_PUSH(all) = *found;
    span_cursor_free(cursor);
    return all;
}

static void check_list(struct matcher *matcher, found_list expected)
{
    struct selection_cursor *cursor = selection_open(matcher->reader, matcher->selection);
    for (size_t i = 0; i < expected.count; i++) {
        const struct found_span *found = selection_next(cursor);
        assert_non_null(found);
        assert_memory_equal(&found->ref, &expected.items[i].ref, sizeof found->ref);
        assert_memory_equal(&found->span, &expected.items[i].span, offsetof(struct span, api) + 1);
    }
    assert_null(selection_next(cursor));
    selection_close(cursor);
}

static bool take_three(void *context, const struct found_span *found)
{
    found_list *listed = context;
    *ARRAY_PUSH(*listed) = *found;
    return listed->count % 3;
}

static void check_first_pages(struct matcher *matcher, found_list expected)
{
    found_list listed = {0};
    struct page_start page = {0};
    while (listed.count < 30 &&
           matches_in_page(matcher->reader, matcher->selection, &page, take_three, &listed))
        continue;
    assert_int_equal(listed.count, MIN_OF(expected.count, 30));
    for (size_t i = 0; i < MIN_OF(listed.count, expected.count); i++)
        assert_memory_equal(&listed.items[i].ref, &expected.items[i].ref, sizeof listed.items[i].ref);
    free(listed.items);
}

static void check_bins(struct matcher *matcher, found_list expected, uint64_t *seed)
{
    struct bin_row row = {.range = matcher->selection->range,
                          .count = 1 + (size_t)random_below(seed, BINS_MAX)};
    uint64_t counts[2][BINS_MAX] = {0};
    bool lit[2][BINS_MAX] = {0};
    for (size_t i = 0; i < expected.count; i++) {
        const struct span *span = &expected.items[i].span;
        counts[0][bin_row_index(&row, MAX_OF(span->start_ns, row.range.from_ns))]++;
        for (size_t bin = 0; bin < row.count; bin++)
            lit[0][bin] |=
                span_in_range(span, (struct time_range){bin_row_edge(&row, bin), bin_row_edge(&row, bin + 1)});
    }
    size_t chosen = expected.count ? (size_t)random_below(seed, (int64_t)expected.count) : 0;
    struct match_tally tally = matches_count(
        matcher, &row, expected.count ? match_place_of(&expected.items[chosen]) : match_place_at(0), counts[1]);
    assert_int_equal(tally.count, expected.count);
    assert_int_equal(tally.before, chosen);
    assert_memory_equal(counts[0], counts[1], sizeof *counts);
    for (size_t i = 0; i < reader_lanes(matcher->reader).count; i++)
        matches_in_bins(matcher, &reader_lanes(matcher->reader).items[i], &row, lit[1]);
    assert_memory_equal(lit[0], lit[1], sizeof *lit);
}

static void check_steps(struct matcher *matcher, found_list expected, uint64_t *seed)
{
    struct match_place next;
    assert_int_equal(matches_find_next(matcher, match_place_at(0), false, &next), expected.count > 0);
    for (size_t step = 0; step < 6 && expected.count; step++) {
        size_t count = expected.count, goes_back = step % 2;
        size_t from = step > 1 ? (size_t)random_below(seed, (int64_t)count) : goes_back ? 0 : count - 1;
        assert_true(matches_find_next(matcher, match_place_of(&expected.items[from]), goes_back, &next));
        assert_memory_equal(&next.ref, &expected.items[(from + (goes_back ? count - 1 : 1)) % count].ref,
                            sizeof next.ref);
    }
}

/* Of the trace's spans, the percentage that a search would have to read. */
static uint64_t share_read(struct trace_reader *reader, const struct selection *selection)
{
    struct matcher *matcher = matcher_new(reader, selection);
    uint64_t spans = 0;
    for (size_t i = 0; i < reader_lanes(reader).count; i++) {
        struct block_search search = block_search_start(matcher, &reader_lanes(reader).items[i], ALL_TIME);
        for (struct searched_block block; block_search_next(&search, &block);)
            spans += block.count;
    }
    matcher_free(matcher);
    return 100 * spans / query_event_count(reader, ALL_TIME);
}

static uint64_t share_unindexed(struct trace_reader *reader)
{
    return share_read(reader, &(struct selection){.range = ALL_TIME, .kinds = KIND_BIT(KIND_FRAME)});
}

static void check_search(struct trace_reader *reader, const struct selection *selection, uint64_t *seed)
{
    struct matcher *matcher = matcher_new(reader, selection);
    found_list expected = scan(matcher);
    check_list(matcher, expected);
    check_first_pages(matcher, expected);
    check_bins(matcher, expected, seed);
    check_steps(matcher, expected, seed);
    free(expected.items);
    matcher_free(matcher);
}

/* Closes the reader, and gives its share_unindexed. */
static uint64_t check_searches(struct trace_reader *reader, uint64_t seed, int rounds)
{
    assert_non_null(reader);
    for (int round = 0; round < rounds; round++) {
        struct selection selection = random_selection(reader, &seed, round);
        check_search(reader, &selection, &seed);
        selection_free(&selection);
    }
    uint64_t share = share_unindexed(reader);
    reader_close(reader);
    return share;
}

static struct trace_reader *open_copy(int fd)
{
    return trace_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), "test", 128 * MIB, &(struct error){0});
}

TEST(one_segment)
{
    int fd = build_store(1);
    assert_in_range(check_searches(open_copy(fd), 1, 15), 50, 70);
    close(fd);
}

TEST(a_filter_of_names_uses_the_index_unless_an_argument_has_that_key)
{
    static const char *const filters[] = {"name=name 1234", "name~e 123 && bytes || name=name 2000",
                                          "!(name!=name 1234 || duration_ns>2)", "name=name 1234 || bytes<100",
                                          "name=nothing"};
    for (int has_key = 0; has_key < 2; has_key++) {
        uint64_t seed = 6;
        int fd = build_store_with(seed, has_key ? "name" : "label");
        struct trace_reader *reader = open_copy(fd);
        for (size_t i = 0; i < COUNT_OF(filters); i += has_key ? COUNT_OF(filters) - 1 : 1) {
            struct selection selection = {.range = query_extent(reader, UINT32_MAX), .kinds = KINDS_SPANS};
            assert_true(selection_set_filter(&selection, filters[i], &(struct error){0}));
            if (i + 1 < COUNT_OF(filters))
                check_search(reader, &selection, &seed);
            else
                assert_int_equal(share_read(reader, &selection), has_key ? 100 : share_unindexed(reader));
            selection_free(&selection);
        }
        reader_close(reader);
        close(fd);
    }
}

static void assert_same_sifted(const struct sifted_spans *all, size_t first, const struct sifted_spans *part)
{
    assert_true(first + part->count <= all->count);
    for (size_t i = 0; i < part->count; i++) {
        assert_int_equal(all->indexes[first + i], part->indexes[i]);
        assert_int_equal(all->spans[first + i].start_ns, part->spans[i].start_ns);
    }
}

TEST(many_blocks_are_sifted_as_each_is_alone)
{
    int fd = build_store(7);
    struct trace_reader *reader = open_copy(fd);
    size_t entries[100], first_entry = directory_find(&reader->store->directory, BLOCK_SPANS, 0, 0);
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        entries[i] = first_entry + i;
    struct sieve sieve = {0};
    struct sifter *sifters = xcalloc(2, sizeof *sifters);
    size_t done = COUNT_OF(entries);
    /* With ever more names, their spans outgrow the room. */
    for (uint32_t name = 1000; done == COUNT_OF(entries); name++) {
        sieve_add(&sieve, name);
        done = sift_blocks(&sifters[0], reader->store, entries, COUNT_OF(entries), &sieve);
        assert_true(done == COUNT_OF(entries) || name > 1000);
        size_t spans = 0;
        for (size_t i = 0; i < done; i++, spans += sifters[1].sifted.count) {
            assert_int_equal(sift_blocks(&sifters[1], reader->store, &entries[i], 1, &sieve), 1);
            assert_same_sifted(&sifters[0].sifted, spans, &sifters[1].sifted);
        }
        assert_int_equal(spans, sifters[0].sifted.count);
    }
    sifter_free(&sifters[0]);
    sifter_free(&sifters[1]);
    free(sifters);
    reader_close(reader);
    close(fd);
}

TEST(a_sum_of_varints_is_that_of_each)
{
    uint64_t seed = 8;
    for (int round = 0; round < 500; round++) {
        struct buffer bytes = {0};
        uint64_t sum = 0, count = (uint64_t)random_below(&seed, 50);
        for (uint64_t i = 0; i < count; i++) {
            uint64_t value = (uint64_t)random_below(&seed, random_below(&seed, 12) ? 128 : 1 << 22);
            buffer_put_varint(&bytes, value);
            sum += value;
        }
        struct cursor whole = cursor_over(buffer_slice(&bytes)), too_far = whole;
        assert_int_equal(cursor_sum_varints(&whole, count), sum);
        assert_true(!whole.failed && cursor_left(&whole) == 0);
        cursor_sum_varints(&too_far, count + 8);
        assert_true(too_far.failed);
        buffer_free(&bytes);
    }
}

TEST(segments_packed_into_one_file)
{
    struct error error = {0};
    int fd = scratch_open(&error);
    struct assembly *assembly = assembly_new(fd, "test", 128 * MIB);
    assert_true(assembly_add(assembly, build_store(2), "a", &error) &&
                assembly_add(assembly, build_store(3), "b", &error) && assembly_finish(assembly, &error));
    assembly_free(assembly);
    assert_in_range(check_searches(open_copy(fd), 2, 3), 50, 70);
    close(fd);
}

TEST(a_damaged_index_changes_no_answer)
{
    int fd = build_store(4);
    struct trace_reader *sound = open_copy(fd);
    uint64_t share_when_sound = share_unindexed(sound);
    const block_directory *directory = &sound->store->directory;
    const struct block_label damaged[] = {
        {.type = BLOCK_NAME_GROUP}, {.type = BLOCK_NAME_PIECE, .lane = 1}, {.type = BLOCK_NAME_TERMS}};
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        size_t place = directory_find(directory, damaged[i].type, damaged[i].lane, 0);
        assert_true(place < directory->count);
        assert_int_equal(directory->items[place].label.type, damaged[i].type);
        off_t offset = (off_t)(directory->items[place].offset + sizeof(struct block_header));
        char byte;
        assert_int_equal(pread(fd, &byte, 1, offset), 1);
        assert_int_equal(pwrite(fd, &(char){(char)~byte}, 1, offset), 1);
        /* The share is that of a search for no name, which reads no piece. */
        uint64_t share = check_searches(open_copy(fd), i, 3);
        assert_true(damaged[i].type == BLOCK_NAME_PIECE ? share == share_when_sound : share > share_when_sound);
        assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
    }
    reader_close(sound);
    close(fd);
}

TEST(a_released_index_is_still_used)
{
    int fd = open(FIXTURES "/../promises/version-2-with-name-index.gpuline", O_RDONLY | O_CLOEXEC);
    struct trace_reader *reader = trace_open(fd, "test", MEMORY_BYTES, &(struct error){0});
    assert_non_null(reader);
    assert_int_equal(share_unindexed(reader), 100 * UNINDEXED_SPANS / 400000);
    reader_close(reader);
}

TEST(the_required_text_turns_no_match_away)
{
    uint64_t seed = 5;
    for (int round = 0; round < 3000; round++) {
        static const char *const parts[] = {"a",   "b", "A", "a", "b", "*",   "+",    "?",
                                            "{0}", "|", "^", "$", ".", "(b)", "[ab]", "\\."};
        struct buffer pattern = {0};
        for (int64_t count = random_below(&seed, 6); count > 0; count--)
            buffer_put_string(&pattern, parts[random_next(&seed) % COUNT_OF(parts)]);
        struct selection selection = {0};
        selection_set_name(&selection, buffer_string(&pattern), round % 2 ? PATTERN_IGNORE_CASE : PATTERN_PLAIN,
                           &(struct error){0});
        for (int i = 0; selection.name && i < 20; i++) {
            char text[6] = "";
            for (int64_t at = random_below(&seed, sizeof text); at-- > 0;)
                text[at] = "abB."[random_below(&seed, 4)];
            assert_int_equal(selection_name_matches(&selection, text),
                             regexec(selection.name, text, 0, NULL, 0) == 0);
        }
        selection_free(&selection);
        buffer_free(&pattern);
    }
}

RUN_TESTS(cmocka_unit_test(one_segment),
          cmocka_unit_test(a_filter_of_names_uses_the_index_unless_an_argument_has_that_key),
          cmocka_unit_test(many_blocks_are_sifted_as_each_is_alone),
          cmocka_unit_test(a_sum_of_varints_is_that_of_each), cmocka_unit_test(segments_packed_into_one_file),
          cmocka_unit_test(a_damaged_index_changes_no_answer), cmocka_unit_test(a_released_index_is_still_used),
          cmocka_unit_test(the_required_text_turns_no_match_away))
