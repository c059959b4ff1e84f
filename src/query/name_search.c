/* A new search judges each term's name once. A group's counts are added up when one of its blocks is first
 * asked about, so a short range reads little of the index. The reader keeps its latest search, since a viewer
 * asks about the same one for each picture and each step. */
#include "query/name_search.h"

#include <stdlib.h>

#include "query/reader-private.h"
#include "store/name_index.h"
#include "store/sifting.h"

#define NO_GROUP UINT32_MAX
#define RECENT_LANES 64
/* With more matches, a block is decoded whole. */
#define RARE_MATCHES_MAX 256

struct segment_terms {
    bool is_judged;
    uint64_t count;           /* of those that could be read */
    ARRAY(uint32_t) matching; /* ascending */
};

struct group {
    size_t segment; /* in the store's plan */
    uint64_t number, term_count;
    size_t first_block, block_count; /* in `entries` */
    bool is_added_up;
};

struct name_search {
    /* The index, which is the same for every search. */
    ARRAY(struct group) groups;
    ARRAY(uint32_t) entries; /* each group's blocks, in the store's directory; NO_INDEX for one that is lost */
    uint32_t *group_of;      /* by entry */

    /* The latest search. */
    char *pattern, *name_filters;
    struct selection asked;      /* only to be compared */
    struct segment_terms *terms; /* by segment */
    size_t segment_count;
    uint32_t *matches;  /* by entry, once its group is added up */
    struct sieve sieve; /* the names of the matching terms */
    struct sifter sifter;
};

static bool read_block(struct trace_reader *reader, const struct placed_segment *placed,
                       const struct directory_entry *entry, struct block_input *input)
{
    bool is_read = block_read(&reader->cache.reader, &placed->segment->file->blocks, entry);
    *input = (struct block_input){.label = entry->label,
                                  .contents = buffer_slice(&reader->cache.reader.contents),
                                  .strings = reader->store->is_one_segment ? NULL : &placed->strings};
    return is_read;
}

/* NULL if the segment's directory has another type there. */
static const struct directory_entry *entry_at(const struct placed_segment *placed, size_t index, unsigned type)
{
    const block_directory *directory = &placed->segment->directory;
    return index < directory->count && directory->items[index].label.type == type ? &directory->items[index]
                                                                                  : NULL;
}

static bool starts_with_span(const struct trace_reader *reader, size_t entry, struct span_ref first)
{
    const struct block_label *label =
        entry < reader->store->directory.count ? reader_label(reader, entry) : NULL;
    return label && label->type == BLOCK_SPANS && label->lane == first.lane && label->first == first.index;
}

static void add_group(struct name_search *search, struct trace_reader *reader, struct group group,
                      const struct span_ref *blocks)
{
    const struct placed_segment *placed = &reader->store->plan.segments.items[group.segment];
    size_t latest[RECENT_LANES] = {0}; /* a lane's blocks are written in order */
    for (size_t i = 0; i < group.block_count; i++) {
        struct span_ref first = {blocks[i].lane + lane_key(placed->offsets.track, 0), blocks[i].index};
        size_t *guess = &latest[(lane_track(first.lane) * 17 + lane_depth(first.lane)) % RECENT_LANES];
        bool is_found = starts_with_span(reader, ++*guess, first);
        if (!is_found) {
            *guess = directory_find(&reader->store->directory, BLOCK_SPANS, first.lane, first.index);
            is_found = starts_with_span(reader, *guess, first);
        }
        *ARRAY_PUSH(search->entries) = is_found ? (uint32_t)*guess : NO_INDEX;
        if (is_found)
            search->group_of[*guess] = (uint32_t)search->groups.count;
    }
    *ARRAY_PUSH(search->groups) = group;
}

static void read_groups(struct name_search *search, struct trace_reader *reader, size_t segment)
{
    const struct placed_segment *placed = &reader->store->plan.segments.items[segment];
    const struct directory_entry *entry;
    for (size_t i = directory_find(&placed->segment->directory, BLOCK_NAME_GROUP, 0, 0);
         (entry = entry_at(placed, i, BLOCK_NAME_GROUP)) && entry->label.count <= GROUP_BLOCKS_MAX; i++) {
        struct group group = {.segment = segment,
                              .number = entry->label.lane,
                              .first_block = search->entries.count,
                              .block_count = entry->label.count};
        struct span_ref *blocks = xcalloc(group.block_count, sizeof *blocks);
        struct block_input input;
        if (read_block(reader, placed, entry, &input) && name_group_decode(&input, blocks, &group.term_count))
            add_group(search, reader, group, blocks);
        free(blocks);
    }
}

static struct name_search *name_search_new(struct trace_reader *reader)
{
    size_t entry_count = directory_find(&reader->store->directory, BLOCK_SPANS + 1, 0, 0);
    struct name_search *search = xcalloc(1, sizeof *search);
    search->segment_count = reader->store->plan.segments.count;
    search->terms = xcalloc(search->segment_count, sizeof *search->terms);
    search->matches = xcalloc(entry_count, sizeof *search->matches);
    search->group_of = xcalloc(entry_count, sizeof *search->group_of);
    for (size_t i = 0; i < entry_count; i++)
        search->group_of[i] = NO_GROUP;
    for (size_t segment = 0; segment < search->segment_count; segment++)
        read_groups(search, reader, segment);
    return search;
}

void name_search_free(struct name_search *search)
{
    if (!search)
        return;
    for (size_t i = 0; i < search->segment_count; i++)
        free(search->terms[i].matching.items);
    free(search->groups.items);
    free(search->entries.items);
    free(search->group_of);
    free(search->pattern);
    free(search->name_filters);
    sifter_free(&search->sifter);
    free(search->terms);
    free(search->matches);
    free(search);
}

static void ask_about(struct name_search *search, const struct selection *selection)
{
    const char *pattern = selection->name ? selection->pattern : "";
    const char *name_filters = selection->name_filters ? selection->name_filters : "";
    if (search->pattern && strcmp(search->pattern, pattern) == 0 &&
        strcmp(search->name_filters, name_filters) == 0 &&
        search->asked.pattern_flags == selection->pattern_flags && search->asked.kinds == selection->kinds &&
        search->asked.put_other_name == selection->put_other_name)
        return;
    string_replace(&search->pattern, xstrdup(pattern));
    string_replace(&search->name_filters, xstrdup(name_filters));
    search->asked = *selection;
    search->sieve = (struct sieve){0};
    for (size_t i = 0; i < search->segment_count; i++)
        search->terms[i].is_judged = false;
    for (size_t i = 0; i < search->groups.count; i++)
        search->groups.items[i].is_added_up = false;
}

static bool may_match(struct matcher *matcher, const struct span *term)
{
    const struct selection *selection = matcher->selection;
    return matcher_accepts_name(matcher, term) &&
           !(selection->name_filters && filter_refuses_name(selection->filter, &matcher->tester, term->name));
}

static void judge_terms(struct matcher *matcher, const struct placed_segment *placed,
                        struct segment_terms *judged, struct sieve *sieve)
{
    judged->is_judged = true;
    judged->count = judged->matching.count = 0;
    const struct directory_entry *entry;
    for (size_t i = directory_find(&placed->segment->directory, BLOCK_NAME_TERMS, 0, 0);
         (entry = entry_at(placed, i, BLOCK_NAME_TERMS)) && entry->label.first == judged->count &&
         entry->label.count <= NAME_TERMS_MAX - judged->count;
         i++) {
        struct span *terms = xcalloc(entry->label.count, sizeof *terms);
        struct block_input input;
        bool is_read = read_block(matcher->reader, placed, entry, &input) && name_terms_decode(&input, terms);
        for (size_t k = 0; is_read && k < entry->label.count; k++, judged->count++) {
            if (!may_match(matcher, &terms[k]))
                continue;
            *ARRAY_PUSH(judged->matching) = (uint32_t)judged->count;
            sieve_add(sieve, terms[k].name);
        }
        free(terms);
    }
}

/* False if any of the pieces that it needs is lost. */
static bool add_pieces(struct trace_reader *reader, const struct group *group,
                       const struct segment_terms *judged, uint32_t *counts)
{
    const struct placed_segment *placed = &reader->store->plan.segments.items[group->segment];
    const uint32_t *terms = judged->matching.items;
    for (size_t first = 0, end = 0; first < judged->matching.count && terms[first] < group->term_count;
         first = end) {
        size_t after =
            directory_find(&placed->segment->directory, BLOCK_NAME_PIECE, group->number, terms[first] + 1);
        const struct directory_entry *piece = entry_at(placed, after - 1, BLOCK_NAME_PIECE);
        if (!piece || piece->label.lane != group->number)
            return false;
        while (end < judged->matching.count && terms[end] - piece->label.first < piece->label.count)
            end++;
        struct block_input input;
        if (end == first || !read_block(reader, placed, piece, &input) ||
            !name_piece_add(&input, terms + first, end - first, counts, group->block_count))
            return false;
    }
    return true;
}

static void add_up(struct name_search *search, struct matcher *matcher, struct group *group)
{
    struct segment_terms *judged = &search->terms[group->segment];
    if (!judged->is_judged)
        judge_terms(matcher, &matcher->reader->store->plan.segments.items[group->segment], judged,
                    &search->sieve);
    uint32_t *counts = xcalloc(group->block_count, sizeof *counts);
    bool is_known = group->term_count <= judged->count && add_pieces(matcher->reader, group, judged, counts);
    for (size_t i = 0; i < group->block_count; i++) {
        size_t entry = search->entries.items[group->first_block + i];
        if (entry != NO_INDEX)
            search->matches[entry] = is_known ? counts[i] : MATCHES_UNKNOWN;
    }
    group->is_added_up = true;
    free(counts);
}

/* Of the block's spans, those with a wanted name and kind. */
static uint32_t named_in_block(struct matcher *matcher, size_t entry)
{
    const struct selection *selection = matcher->selection;
    struct trace_reader *reader = matcher->reader;
    /* Nearly every span would pass, and the whole index would be read to learn that. */
    if (!selection->name && !selection->name_filters && (selection->kinds & KINDS_SPANS) == KINDS_SPANS)
        return MATCHES_UNKNOWN;
    if (!reader->name_search)
        reader->name_search = name_search_new(reader);
    struct name_search *search = reader->name_search;
    if (search->group_of[entry] == NO_GROUP)
        return MATCHES_UNKNOWN;
    ask_about(search, selection);
    struct group *group = &search->groups.items[search->group_of[entry]];
    if (!group->is_added_up)
        add_up(search, matcher, group);
    return search->matches[entry];
}

static uint32_t matches_in_block(struct matcher *matcher, size_t entry)
{
    const struct selection *selection = matcher->selection;
    uint32_t named = named_in_block(matcher, entry);
    return named && (selection->filter || selection->least_ns > 0) ? MATCHES_UNKNOWN : named;
}

struct block_search block_search_start(struct matcher *matcher, const struct lane *lane,
                                       struct time_range range)
{
    return (struct block_search){.matcher = matcher,
                                 .lane = lane,
                                 .to_ns = range.to_ns,
                                 .entry = reader_lane_first_block(matcher->reader, lane, range.from_ns)};
}

bool block_search_next(struct block_search *search, struct searched_block *block)
{
    while (search->entry < search->lane->first_block + search->lane->block_count) {
        const struct block_label *label = reader_label(search->matcher->reader, search->entry);
        if (label->start_ns >= search->to_ns)
            break;
        size_t entry = search->entry++;
        uint32_t matches = matches_in_block(search->matcher, entry);
        if (matches == 0)
            continue;
        *block = (struct searched_block){.first = label->first,
                                         .count = label->count,
                                         .start_ns = label->start_ns,
                                         .end_ns = label->end_ns,
                                         .matches = matches,
                                         .entry = entry};
        return true;
    }
    return false;
}

/* Of the first of these blocks, and of as many more as can be sifted. */
static struct candidates read_blocks(struct matcher *matcher, const size_t *entries, size_t count,
                                     uint64_t from)
{
    struct trace_reader *reader = matcher->reader;
    bool is_rare = named_in_block(matcher, entries[0]) <= RARE_MATCHES_MAX;
    struct name_search *search = reader->name_search;
    size_t done = is_rare ? sift_blocks(&search->sifter, reader->store, entries, count, &search->sieve) : 0;
    const struct block_label *last = reader_label(reader, entries[done ? done - 1 : 0]);
    struct candidates found = {.after = last->first + last->count};
    if (done) {
        const struct sifted_spans *sifted = &search->sifter.sifted;
        size_t skipped = 0;
        while (skipped < sifted->count && sifted->indexes[skipped] < from)
            skipped++;
        found.spans = sifted->spans + skipped;
        found.indexes = sifted->indexes + skipped;
        found.count = sifted->count - skipped;
        return found;
    }
    found.first = MAX_OF(from, last->first);
    const struct decoded_block *decoded =
        found.first < found.after ? cache_get(&reader->cache, entries[0]) : NULL;
    if (decoded) {
        found.spans = decoded->spans + (found.first - last->first);
        found.count = (size_t)(found.after - found.first);
    }
    return found;
}

struct candidates block_search_read(const struct block_search *search, const struct searched_block *block,
                                    uint64_t from)
{
    return read_blocks(search->matcher, &block->entry, 1, from);
}

/* The next block that has spans from `from` on, and those after it while all have at most `most` matches. */
static size_t choose_blocks(struct block_search search, uint64_t from, size_t most, size_t *entries)
{
    size_t count = 0;
    uint64_t named = 0;
    for (struct searched_block block; named < most && block_search_next(&search, &block);) {
        if (from >= block.first + block.count)
            continue;
        named += named_in_block(search.matcher, block.entry);
        if (count == 0 || named <= most)
            entries[count++] = block.entry;
    }
    return count;
}

struct candidates next_candidates(struct matcher *matcher, const struct lane *lane, uint64_t from,
                                  int64_t to_ns, size_t wanted)
{
    struct candidates found = {.after = from};
    while (found.count == 0) {
        size_t after = reader_find_entry(matcher->reader, BLOCK_SPANS, lane->key, found.after + 1);
        struct block_search search = {
            .matcher = matcher, .lane = lane, .to_ns = to_ns, .entry = after - (after > lane->first_block)};
        size_t entries[SIFTED_SPANS_MAX];
        size_t count = choose_blocks(search, found.after, MIN_OF(MAX_OF(wanted, 1), SIFTED_SPANS_MAX), entries);
        if (count == 0)
            break;
        found = read_blocks(matcher, entries, count, found.after);
    }
    return found;
}
