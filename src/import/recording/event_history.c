#include "import/recording/event_history.h"

#include <stdlib.h>

/* In each of the two sets, with room to grow. */
#define BYTES_PER_EVENT 512

struct known_event {
    struct event_use_record recorded;
    uint64_t latest_use; /* its correlation */
};

static void known_events_free(struct known_events *events)
{
    dictionary_free(&events->places);
    free(events->all.items);
}

void event_history_free(struct event_history *history)
{
    known_events_free(&history->recent);
    known_events_free(&history->older);
}

/* Adds it if it is new. */
static struct known_event *find(struct event_history *history, uint32_t process, uint32_t event, bool *is_new)
{
    const uint32_t key[] = {process, event};
    if (history->recent.all.count > history->budget_bytes / BYTES_PER_EVENT) {
        history->has_forgotten |= history->older.all.count > 0;
        known_events_free(&history->older);
        history->older = history->recent;
        history->recent = (struct known_events){0};
    }
    uint32_t *place = dictionary_at(&history->recent.places, KEY_OF(key));
    *is_new = false;
    if (*place == DICTIONARY_ABSENT) {
        uint32_t older = dictionary_get(&history->older.places, KEY_OF(key));
        *is_new = older == DICTIONARY_ABSENT;
        *place = (uint32_t)history->recent.all.count;
        *ARRAY_PUSH(history->recent.all) = *is_new ? (struct known_event){0} : history->older.all.items[older];
    }
    return &history->recent.all.items[*place];
}

bool event_history_record(struct event_history *history, uint32_t process, const struct event_use_record *use)
{
    struct known_event *known = find(history, process, use->head.id, &(bool){0});
    bool is_in_turn = use->correlation >= known->latest_use && use->generation >= known->recorded.generation;
    *known = (struct known_event){.recorded = *use, .latest_use = use->correlation};
    return is_in_turn;
}

bool event_history_wait(struct event_history *history, uint32_t process, const struct event_use_record *use,
                        struct event_use_record *recorded)
{
    bool is_new;
    struct known_event *known = find(history, process, use->head.id, &is_new);
    known->latest_use = MAX_OF(known->latest_use, use->correlation);
    *recorded = use->generation == known->recorded.generation ? known->recorded : (struct event_use_record){0};
    return !(is_new && history->has_forgotten) && use->correlation >= known->recorded.correlation &&
           use->generation >= known->recorded.generation;
}
