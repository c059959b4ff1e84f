#include "analysis/tree/paths.h"

#include <stdlib.h>

#include "model/profile.h"
#include "model/roles.h"
#include "vendors/steps.h"

/* One path for each 4 KiB of the budget: a path takes a tenth of that, and there are five tables at once. */
#define BUDGET_BYTES_PER_PATH 4096
/* So that one region with endless names under it leaves room for the others. */
#define CHILDREN_SHARE_DIVISOR 4
/* JSON repeats the whole path for each node. */
#define TEXT_SHARE_DIVISOR 8
#define NAME_QUOTING_BYTES 3

struct paths *paths_new(struct trace_reader *reader, size_t memory_bytes)
{
    struct paths *paths = xcalloc(1, sizeof *paths);
    paths->reader = reader;
    paths->most = MIN_OF(memory_bytes / BUDGET_BYTES_PER_PATH, UINT32_MAX / 8);
    paths->most_text_bytes = memory_bytes / TEXT_SHARE_DIVISOR;
    *ARRAY_PUSH(paths->all) = (struct path){.rank = NO_RANK};
    return paths;
}

void paths_free(struct paths *paths)
{
    if (!paths)
        return;
    free(paths->all.items);
    dictionary_free(&paths->places);
    buffer_free(&paths->name);
    free(paths);
}

struct slice paths_name(struct paths *paths, struct path_key key)
{
    if (key.origin == PATH_OVERFLOW)
        return slice_of(kind_is_operation(key.kind) ? "(other GPU work)" : "(other)");
    if (key.origin == PATH_NO_LAUNCH)
        return slice_of("(no launch seen)");
    struct slice text = reader_string(paths->reader, key.name);
    if (key.role != REGION_STEP)
        return text;
    struct step_name step = vendors_step_name(text);
    if (step.promise != PROMISE_PHASED)
        return step.family.size ? step.family : text;
    paths->name.size = 0;
    buffer_printf(&paths->name, "%.*s %s step", SLICE_ARGS(step.family), step_phase_names[step.phase]);
    return buffer_slice(&paths->name);
}

static bool has_room(const struct paths *paths, const struct path *parent, size_t text_bytes)
{
    return paths->all.count <= paths->most && parent->children < paths->most / CHILDREN_SHARE_DIVISOR &&
           paths->text_bytes + text_bytes <= paths->most_text_bytes;
}

/* NO_INDEX if it is new, and there is no room. One text can have several ids, so its hashes stand for it. */
static uint32_t find_or_add(struct paths *paths, struct path_key key)
{
    struct slice name = paths_name(paths, key);
    const uint64_t identity[] = {(uint64_t)key.parent << 32 | (uint64_t)key.origin << 8 | key.kind,
                                 hash_bytes(name, 0), hash_bytes(name, 1)};
    uint32_t place = dictionary_get(&paths->places, KEY_OF(identity));
    struct path *parent = &paths->all.items[key.parent];
    size_t text_bytes = parent->text_bytes + name.size + NAME_QUOTING_BYTES;
    if (place != DICTIONARY_ABSENT)
        return place;
    if (key.origin == PATH_NAMED && !has_room(paths, parent, text_bytes))
        return NO_INDEX;
    struct path path = {.key = key, .depth = parent->depth + 1, .text_bytes = text_bytes, .rank = NO_RANK};
    parent->children++;
    paths->text_bytes += text_bytes;
    *ARRAY_PUSH(paths->all) = path;
    return *dictionary_at(&paths->places, KEY_OF(identity)) = (uint32_t)paths->all.count - 1;
}

uint32_t paths_look_up(struct paths *paths, const struct path_key *wanted)
{
    struct path_key key = *wanted;
    const struct path *parent = &paths->all.items[key.parent];
    bool is_on_gpu = kind_is_operation(key.kind);
    if (!is_on_gpu && (parent->depth >= TREE_LEVELS_MAX || parent->key.origin == PATH_OVERFLOW))
        return key.parent;
    uint32_t place = find_or_add(paths, key);
    struct path_key overflow = {
        .parent = key.parent, .kind = is_on_gpu ? KIND_KERNEL : KIND_REGION, .origin = PATH_OVERFLOW};
    return place != NO_INDEX ? place : find_or_add(paths, overflow);
}

void spread_merge(struct rank_spread *into, const struct rank_spread *part)
{
    if (part->ranks == 0)
        return;
    if (into->ranks == 0 || part->most_ns > into->most_ns) {
        into->most_ns = part->most_ns;
        into->slowest_rank = part->slowest_rank;
    }
    into->least_ns = into->ranks ? MIN_OF(into->least_ns, part->least_ns) : part->least_ns;
    add_ns(&into->sum_ns, part->sum_ns);
    into->ranks = (uint32_t)MIN_OF((uint64_t)into->ranks + part->ranks, UINT32_MAX);
}

static void change_rank(struct path *path, int32_t rank)
{
    if (path->rank != NO_RANK)
        spread_merge(&path->figures.spread, &(struct rank_spread){.ranks = 1,
                                                                  .slowest_rank = path->rank,
                                                                  .least_ns = path->rank_ns,
                                                                  .most_ns = path->rank_ns,
                                                                  .sum_ns = path->rank_ns});
    path->rank = rank;
    path->rank_ns = 0;
}

static void add_figures(struct path *path, const struct path_figures *part, int32_t rank)
{
    path->figures.calls += part->calls;
    path->figures.calls_unknown |= part->calls_unknown;
    add_ns(&path->figures.ns, part->ns);
    add_ns(&path->figures.covered_ns, part->covered_ns);
    if (part->longest.exists)
        longest_offer(&path->figures.longest, part->longest.ref, part->longest.ns);
    spread_merge(&path->figures.spread, &part->spread);
    if (part->spread.ranks || path->key.origin == PATH_NO_LAUNCH)
        return;
    if (path->rank != rank)
        change_rank(path, rank);
    add_ns(&path->rank_ns, part->ns);
}

void paths_merge(struct paths *into, const struct paths *part, int32_t rank)
{
    uint32_t *places = xcalloc(part->all.count, sizeof *places);
    for (size_t i = PATH_ROOT + 1; i < part->all.count; i++) {
        struct path_key key = part->all.items[i].key;
        key.parent = places[key.parent];
        places[i] = paths_child(into, key);
        if (places[i] != key.parent)
            add_figures(&into->all.items[places[i]], &part->all.items[i].figures, rank);
    }
    into->too_deep += part->too_deep;
    free(places);
}

void paths_end_ranks(struct paths *paths)
{
    for (size_t i = 0; i < paths->all.count; i++)
        change_rank(&paths->all.items[i], NO_RANK);
}
