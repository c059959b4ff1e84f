#include "analysis/frames/late_frames.h"

#include <stdlib.h>

#include "base/dictionary.h"

static int longest_first(const void *left, const void *right)
{
    const struct frame *a = left, *b = right;
    return frame_duration(a) != frame_duration(b) ? COMPARE(frame_duration(b), frame_duration(a))
                                                  : COMPARE(a->time.from_ns, b->time.from_ns);
}

static int commonest_first(const void *left, const void *right)
{
    const struct frame_blame *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : longest_first(&a->longest, &b->longest);
}

static void keep_longest(struct late_frames *late, size_t top_count)
{
    sort_items(late->longest.items, late->longest.count, sizeof(struct frame), longest_first);
    late->longest.count = MIN_OF(late->longest.count, top_count);
}

static void add_blame(struct late_frames *late, struct dictionary *places, const struct frame *frame)
{
    const uint32_t key[] = {frame->verdict.cause, frame->verdict.culprit, frame->verdict.within};
    uint32_t *place = dictionary_at(places, KEY_OF(key));
    if (*place >= late->blames.count) {
        *place = (uint32_t)late->blames.count;
        *ARRAY_PUSH(late->blames) = (struct frame_blame){.longest = *frame};
    }
    struct frame_blame *blame = &late->blames.items[*place];
    blame->count++;
    if (longest_first(frame, &blame->longest) < 0)
        blame->longest = *frame;
}

struct late_frames late_frames_find(struct trace_reader *reader, const struct frame_report *report,
                                    const struct frame_series *series, size_t top_count)
{
    struct late_frames late = {0};
    struct dictionary places = {0};
    struct frame_cursor *cursor = frame_cursor_new(reader, report, series);
    for (struct frame frame; frame_cursor_next(cursor, &frame);) {
        if (!frame.is_late)
            continue;
        add_blame(&late, &places, &frame);
        *ARRAY_PUSH(late.longest) = frame;
        if (late.longest.count / 2 >= top_count)
            keep_longest(&late, top_count);
    }
    frame_cursor_free(cursor);
    dictionary_free(&places);
    keep_longest(&late, top_count);
    sort_items(late.blames.items, late.blames.count, sizeof(struct frame_blame), commonest_first);
    return late;
}

void late_frames_free(struct late_frames *late)
{
    free(late->longest.items);
    free(late->blames.items);
}
