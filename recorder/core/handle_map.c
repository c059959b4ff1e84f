#include "core/handle_map.h"

#include <errno.h>
#include <stdlib.h>

#include "core/hash.h"

struct handle_slot {
    uint64_t key, value;
    bool used;
};

static struct handle_slot *find(const struct handle_map *map, uint64_t key)
{
    size_t index = hash_mix(key, 0) & (map->capacity - 1);
    while (map->slots[index].used && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

uint64_t handle_map_get(const struct handle_map *map, uint64_t key)
{
    return map->count ? find(map, key)->value : 0;
}

uint64_t handle_map_take(struct handle_map *map, uint64_t key)
{
    struct handle_slot *slot = map->count ? find(map, key) : NULL;
    if (!slot || !slot->used)
        return 0;
    uint64_t value = slot->value;
    *slot = (struct handle_slot){0};
    map->count--;
    /* Those that follow may have been pushed past this slot, and must be placed again. */
    for (size_t i = (size_t)(slot - map->slots); map->slots[i = (i + 1) & (map->capacity - 1)].used;) {
        struct handle_slot moved = map->slots[i];
        map->slots[i] = (struct handle_slot){0};
        *find(map, moved.key) = moved;
    }
    return value;
}

static bool grow(struct handle_map *map)
{
    int saved_errno = errno;
    struct handle_map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 64};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    errno = saved_errno;
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].used)
            *find(&larger, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = larger;
    return true;
}

bool handle_map_put(struct handle_map *map, uint64_t key, uint64_t value)
{
    if (2 * map->count >= map->capacity && !grow(map))
        return false;
    struct handle_slot *slot = find(map, key);
    map->count += !slot->used;
    *slot = (struct handle_slot){key, value, true};
    return true;
}

void handle_map_free(struct handle_map *map)
{
    free(map->slots);
    *map = (struct handle_map){0};
}

void handle_map_free_with_values(struct handle_map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].used)
            free(handle_map_pointer(map, map->slots[i].key));
    handle_map_free(map);
}
