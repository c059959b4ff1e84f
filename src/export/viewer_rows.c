#include "export/viewer_rows.h"

#include <stdlib.h>

#include "base/decimal.h"

/* Above any real pid or tid. */
#define MADE_UP_IDS_FROM 10000000

void viewer_rows_free(struct viewer_rows *rows)
{
    dictionary_free(&rows->taken_ids);
    free(rows->open_ends_ns.items);
}

int64_t viewer_rows_id(struct viewer_rows *rows, int64_t owner, const char *wanted)
{
    int64_t key[2] = {owner, 0};
    if (integer_parse(slice_of(wanted), &key[1]) && key[1] > 0 && key[1] < MADE_UP_IDS_FROM) {
        uint32_t *taken = dictionary_at(&rows->taken_ids, KEY_OF(key));
        if (*taken == DICTIONARY_ABSENT) {
            *taken = 1;
            return key[1];
        }
    }
    return MADE_UP_IDS_FROM + rows->made_up_count++;
}

bool viewer_rows_close(struct viewer_rows *rows, int64_t time_ns, int64_t *end_ns)
{
    size_t open = rows->open_ends_ns.count;
    if (open == 0 || rows->open_ends_ns.items[open - 1] > time_ns)
        return false;
    *end_ns = rows->open_ends_ns.items[--rows->open_ends_ns.count];
    return true;
}

bool viewer_rows_open(struct viewer_rows *rows, const struct track *track, const struct span *span)
{
    size_t open = rows->open_ends_ns.count;
    if (open && (track->type == TRACK_STREAM || span->end_ns > rows->open_ends_ns.items[open - 1]))
        return false;
    *ARRAY_PUSH(rows->open_ends_ns) = span->end_ns;
    return true;
}
