#include "vulkan/objects.h"

#include <stdlib.h>

bool object_put(struct objects *objects, enum object_type type, uint64_t handle, struct object object)
{
    pthread_mutex_lock(&objects->lock);
    struct object *kept = handle_map_pointer(&objects->maps[type], handle);
    if (!kept && (kept = malloc(sizeof *kept)) &&
        !handle_map_put(&objects->maps[type], handle, (uintptr_t)kept)) {
        free(kept);
        kept = NULL;
    }
    if (kept)
        *kept = object;
    pthread_mutex_unlock(&objects->lock);
    return kept != NULL;
}

static struct object read_object(struct objects *objects, enum object_type type, uint64_t handle, bool forgets)
{
    static const struct object unknown;
    pthread_mutex_lock(&objects->lock);
    struct object *kept = handle_map_pointer(&objects->maps[type], handle), object = kept ? *kept : unknown;
    if (forgets) {
        handle_map_take(&objects->maps[type], handle);
        free(kept);
    }
    pthread_mutex_unlock(&objects->lock);
    return object;
}

struct object object_get(struct objects *objects, enum object_type type, uint64_t handle)
{
    return read_object(objects, type, handle, false);
}

struct object object_take(struct objects *objects, enum object_type type, uint64_t handle)
{
    return read_object(objects, type, handle, true);
}

void objects_free(struct objects *objects)
{
    for (int type = 0; type < OBJECT_TYPE_COUNT; type++)
        handle_map_free_with_values(&objects->maps[type]);
}
