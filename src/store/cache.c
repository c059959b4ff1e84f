#include "store/cache.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/decimal.h"
#include "model/args.h"
#include "store/link_block.h"
#include "vendors/vendors.h"

/* Scans touch each block once, so more than this only costs page faults. */
#define CACHE_MAX_BYTES (64 * MIB)
/* What malloc adds to each of a block's allocations. */
#define ALLOCATION_BYTES 16

enum block_state {
    BLOCK_UNREAD,
    BLOCK_WAS_READ,
    BLOCK_DAMAGED,
};

struct block_cache cache_new(const struct store *store, note_list *notes)
{
    return (struct block_cache){.store = store,
                                .strings = string_pool_new(store, 0),
                                .blocks = xcalloc(store->directory.count, sizeof(struct decoded_block *)),
                                .states = xcalloc(store->directory.count, sizeof(uint8_t)),
                                .notes = notes};
}

void cache_set_memory(struct block_cache *cache, size_t memory_bytes)
{
    /* With very many lanes, what lists them takes much of the budget, and the blocks make way. */
    const struct store *store = cache->store;
    size_t listing_bytes =
        store->directory.count * (sizeof(struct directory_entry) + sizeof(struct decoded_block *)) +
        store->lanes.count * sizeof(struct lane);
    size_t share = memory_bytes / 8 * 3;
    cache->budget_bytes = MIN_OF(share - MIN_OF(listing_bytes, share / 8 * 7), CACHE_MAX_BYTES);
    cache->strings.budget_bytes = memory_bytes / 8;
}

static void free_block(struct decoded_block *block)
{
    free(block->items);
    packed_args_free(&block->packed);
    free(block);
}

void cache_free(struct block_cache *cache)
{
    for (struct decoded_block *block = cache->newest, *older; block; block = older) {
        older = block->older;
        free_block(block);
    }
    block_reader_free(&cache->reader);
    string_pool_free(&cache->strings);
    free(cache->meanings);
    free(cache->blocks);
    free(cache->states);
}

static void note_damage(struct block_cache *cache, const struct directory_entry *entry)
{
    store_file_note_damage(store_segment_of(cache->store, &entry->label)->segment->file, entry, cache->notes);
    if (!cache->has_met_damage && cache->store->remove_if_damaged)
        unlink(cache->store->remove_if_damaged);
    cache->has_met_damage = true;
}

struct slice cache_string(struct block_cache *cache, uint32_t id)
{
    const struct directory_entry *damaged = NULL;
    struct slice text = string_pool_get(&cache->strings, id, &damaged);
    if (damaged)
        note_damage(cache, damaged);
    return text;
}

/* A block on its way from its segment to the store. */
struct decoding {
    struct block_cache *cache;
    const struct block_label *label; /* in the store */
    const struct placed_segment *placed;
    struct block_input input;
};

static bool start_decoding(struct decoding *decoding, struct block_cache *cache, size_t entry)
{
    const struct block_label *label = &cache->store->directory.items[entry].label;
    const struct placed_segment *placed = store_segment_of(cache->store, label);
    *decoding = (struct decoding){.cache = cache,
                                  .label = label,
                                  .placed = placed,
                                  .input = {.version = placed->segment->file->blocks.version,
                                            .strings = cache->store->is_one_segment ? NULL : &placed->strings}};
    if (decoding->input.version == 1 && !cache->meanings)
        cache->meanings = xcalloc(1, sizeof *cache->meanings);
    bool is_read = store_read_block(cache->store, &cache->reader, entry, &decoding->input.label);
    decoding->input.contents = buffer_slice(&cache->reader.contents);
    return is_read;
}

static struct remembered_meaning look_up_meaning(struct block_cache *cache, const struct span *span)
{
    struct span plain = {.kind = span->kind};
    vendors_give_meaning(&plain, vendors_meaning_of(cache_string(cache, span->name)),
                         vendors_meaning_of(cache_string(cache, span->category)));
    return (struct remembered_meaning){.name = span->name,
                                       .category = span->category,
                                       .flags = plain.flags,
                                       .kind = span->kind,
                                       .role = plain.role,
                                       .api = plain.api,
                                       .is_set = true};
}

static inline void upgrade_span(struct block_cache *cache, struct span *span)
{
    struct remembered_meaning *memo =
        &cache->meanings->all[(span->name + span->category * 61) % COUNT_OF(cache->meanings->all)];
    if (memo->name != span->name || memo->category != span->category || memo->kind != span->kind ||
        !memo->is_set)
        *memo = look_up_meaning(cache, span);
    span->flags |= memo->flags;
    span->role = memo->role;
    span->api = memo->api;
}

static void *allocate_items(struct decoded_block *block, size_t count, size_t item_size)
{
    block->size_bytes += count * item_size + ALLOCATION_BYTES;
    return block->items = xrealloc(NULL, count, item_size);
}

static bool decode_spans(struct decoding *decoding, struct decoded_block *block)
{
    size_t count = decoding->label->count;
    struct span *spans = allocate_items(block, count, sizeof *spans);
    if (!span_block_decode(&decoding->input, spans))
        return false;
    store_place_spans(decoding->cache->store, decoding->label, spans, count);
    for (size_t i = 0; decoding->input.version == 1 && i < count; i++)
        upgrade_span(decoding->cache, &spans[i]);
    return true;
}

/* The spans that a block of arguments is of, on their segment's clock. NULL if they are lost. */
static struct span *read_own_spans(const struct decoding *of_args)
{
    const struct store *store = of_args->cache->store;
    size_t entry = directory_find(&store->directory, BLOCK_SPANS, of_args->label->lane, of_args->label->first);
    struct span *spans = xrealloc(NULL, of_args->label->count, sizeof *spans);
    struct decoding decoding;
    if (entry < store->directory.count && start_decoding(&decoding, of_args->cache, entry) &&
        decoding.label->type == BLOCK_SPANS && decoding.label->count == of_args->label->count &&
        span_block_decode(&decoding.input, spans))
        return spans;
    free(spans);
    return NULL;
}

/* Times among the arguments count from the span's start, so a drifting clock stretches them. */
static void stretch_times(const struct decoding *decoding, struct packed_args *args)
{
    const struct time_map *map = &decoding->placed->map;
    struct span *spans = read_own_spans(decoding);
    if (!spans)
        return;
    struct packed_args stretched = {0};
    for (size_t i = 0; i < args->ends.count; i++) {
        struct cursor cursor = cursor_over(packed_args_of(args, i));
        for (struct arg arg; args_next(&cursor, &arg); args_put(&stretched.bytes, arg))
            if (arg.type == ARG_TIME)
                arg.value = time_map_stretch(map, spans[i].start_ns, arg.value);
        *ARRAY_PUSH(stretched.ends) = (uint32_t)stretched.bytes.size;
    }
    packed_args_free(args);
    *args = stretched;
    free(spans);
}

static bool decode_args(struct decoding *decoding, struct decoded_block *block)
{
    if (decoding->label->count > BLOCK_SPANS_MAX || !args_block_decode(&decoding->input, &block->packed))
        return false;
    if (decoding->placed->map.knots.count)
        stretch_times(decoding, &block->packed);
    block->size_bytes +=
        block->packed.bytes.capacity + block->packed.ends.capacity * sizeof(uint32_t) + 2 * ALLOCATION_BYTES;
    return true;
}

static bool decode_links(struct decoding *decoding, struct decoded_block *block)
{
    size_t count = decoding->label->count;
    if (count > BLOCK_LINKS_MAX ||
        !link_block_decode(&decoding->input, allocate_items(block, count, sizeof(struct link))))
        return false;
    uint64_t first_lane = lane_key(decoding->placed->offsets.track, 0);
    for (size_t i = 0; first_lane && i < count; i++) {
        block->links[i].ends[LINK_FROM].lane += first_lane;
        block->links[i].ends[LINK_TO].lane += first_lane;
    }
    return true;
}

static bool decode_tile(struct decoding *decoding, struct decoded_block *block)
{
    struct bin *bins = allocate_items(block, TILE_BINS, sizeof *bins);
    if (!tile_decode(&decoding->input, bins))
        return false;
    for (struct bin *bin = bins; decoding->input.version == 1 && bin < bins + TILE_BINS; bin++) {
        struct span longest = {.name = bin->name, .kind = bin->kind, .flags = bin->flags};
        upgrade_span(decoding->cache, &longest);
        bin->flags = longest.flags;
        bin->role = longest.role;
    }
    return true;
}

static bool decode(struct decoding *decoding, struct decoded_block *block)
{
    switch (decoding->label->type) {
    case BLOCK_SPANS: return decode_spans(decoding, block);
    case BLOCK_ARGS: return decode_args(decoding, block);
    case BLOCK_LINKS_FROM:
    case BLOCK_LINKS_TO:
    case BLOCK_JOINT_LINKS_FROM:
    case BLOCK_JOINT_LINKS_TO: return decode_links(decoding, block);
    case BLOCK_TILE: return decode_tile(decoding, block);
    case BLOCK_COUNTER_TILE:
        return counter_tile_decode(&decoding->input,
                                   allocate_items(block, TILE_BINS, sizeof(struct counter_bin)));
    default: return false;
    }
}

static void count_as_read(const struct decoding *decoding, size_t entry)
{
    struct block_cache *cache = decoding->cache;
    if (cache->states[entry] == BLOCK_UNREAD && decoding->input.is_from_later_version)
        notes_add(
            cache->notes, "newer-format", 1,
            "%s: a later gpuline wrote it; what this one does not know is shown as the nearest that it does",
            decoding->placed->segment->file->name);
    cache->states[entry] = BLOCK_WAS_READ;
}

bool cache_read_totals(struct block_cache *cache, size_t entry, struct span_totals *totals)
{
    struct decoding decoding;
    if (!start_decoding(&decoding, cache, entry) || !span_totals_decode(&decoding.input, totals))
        return false;
    totals->label = *decoding.label;
    for (size_t i = 0; decoding.input.version == 1 && i < totals->all.count; i++)
        upgrade_span(cache, &totals->all.items[i].like);
    count_as_read(&decoding, entry);
    return true;
}

static void unlink_block(struct block_cache *cache, struct decoded_block *block)
{
    *(block->newer ? &block->newer->older : &cache->newest) = block->older;
    *(block->older ? &block->older->newer : &cache->oldest) = block->newer;
}

static void link_as_newest(struct block_cache *cache, struct decoded_block *block)
{
    block->newer = NULL;
    block->older = cache->newest;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = block;
    cache->newest = block;
}

/* There must be a newer one. */
static void evict_oldest(struct block_cache *cache)
{
    struct decoded_block *block = cache->oldest;
    cache->oldest = block->newer;
    cache->oldest->older = NULL;
    cache->blocks[block->entry] = NULL;
    cache->size_bytes -= block->size_bytes;
    cache->count--;
    free_block(block);
}

static struct decoded_block *load(struct block_cache *cache, size_t entry)
{
    struct decoded_block *block = xmalloc(sizeof *block);
    *block = (struct decoded_block){.entry = entry, .size_bytes = sizeof *block + ALLOCATION_BYTES};
    struct decoding decoding;
    if (!start_decoding(&decoding, cache, entry) || !decode(&decoding, block)) {
        free_block(block);
        cache->states[entry] = BLOCK_DAMAGED;
        note_damage(cache, &cache->store->directory.items[entry]);
        return NULL;
    }
    count_as_read(&decoding, entry);
    cache->size_bytes += block->size_bytes;
    cache->count++;
    cache->blocks[entry] = block;
    link_as_newest(cache, block);
    while (cache->oldest != block && cache->count > CACHE_KEEPS_BLOCKS &&
           cache->size_bytes > cache->budget_bytes)
        evict_oldest(cache);
    return block;
}

const struct decoded_block *cache_get(struct block_cache *cache, size_t entry)
{
    struct decoded_block *block = cache->blocks[entry];
    if (!block)
        return cache->states[entry] == BLOCK_DAMAGED ? NULL : load(cache, entry);
    if (block != cache->newest) {
        unlink_block(cache, block);
        link_as_newest(cache, block);
    }
    return block;
}
