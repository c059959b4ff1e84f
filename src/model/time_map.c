#include "model/time_map.h"

#include <stdlib.h>

#include "model/span.h"

int64_t clock_knots_map(const struct clock_knot *knots, size_t count, int64_t source)
{
    size_t low = 0, high = count - 1;
    source = MAX_OF(MIN_OF(source, TIME_LIMIT_NS), -TIME_LIMIT_NS);
    if (count == 1)
        return saturating_add(knots[0].reference_ns, source - knots[0].source);
    /* Beyond the knots the rate is the overall one, since a short end piece's is mostly noise. */
    bool inside = source >= knots[0].source && source <= knots[high].source;
    if (inside && source >= knots[high - 1].source)
        low = high - 1;
    while (inside && high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(knots[middle].source <= source ? &low : &high) = middle;
    }
    int64_t rise = knots[high].reference_ns - knots[low].reference_ns,
            run = knots[high].source - knots[low].source;
    int64_t since = source - knots[low].source;
    return saturating_add(knots[low].reference_ns, rise == run ? since : scale_by(since, rise, run));
}

int64_t time_map_stretch(const struct time_map *map, int64_t start_ns, int64_t length_ns)
{
    if (map->knots.count == 0)
        return length_ns;
    int64_t from_ns = clock_knots_map(map->knots.items, map->knots.count, start_ns);
    int64_t to_ns = clock_knots_map(map->knots.items, map->knots.count, saturating_add(start_ns, length_ns));
    return saturating_add(to_ns, -MAX_OF(from_ns, -INT64_MAX));
}

bool time_maps_are_parallel(const struct time_map *a, const struct time_map *b)
{
    return a->knots.count == b->knots.count &&
           (a->knots.count == 0 ||
            memcmp(a->knots.items, b->knots.items, a->knots.count * sizeof *a->knots.items) == 0);
}

struct time_map time_map_copy(const struct time_map *map)
{
    struct time_map copy = {.shift_ns = map->shift_ns};
    for (size_t i = 0; i < map->knots.count; i++)
        *ARRAY_PUSH(copy.knots) = map->knots.items[i];
    return copy;
}

void time_map_free(struct time_map *map)
{
    free(map->knots.items);
    *map = (struct time_map){0};
}
