/* A map from a vendor's handles and ids to our own values. All zeros is empty. It takes no lock. Runtimes reuse
 * their handles, so a later entry replaces an earlier one. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct handle_map {
    struct handle_slot *slots;
    size_t count, capacity;
};

/* 0 if the key is absent. */
uint64_t handle_map_get(const struct handle_map *map, uint64_t key);

/* Removes the key, and returns what handle_map_get would have. */
uint64_t handle_map_take(struct handle_map *map, uint64_t key);

/* False when memory is short; the map is then as before. */
bool handle_map_put(struct handle_map *map, uint64_t key, uint64_t value);

/* Leaves it empty. */
void handle_map_free(struct handle_map *map);

/* The same, for a map whose values come from malloc. */
void handle_map_free_with_values(struct handle_map *map);

static inline void *handle_map_pointer(const struct handle_map *map, uint64_t key)
{
    return (void *)(uintptr_t)handle_map_get(map, key); /* NOLINT(performance-no-int-to-ptr) */
}
