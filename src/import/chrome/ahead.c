#include "import/chrome/ahead.h"

#include "base/worker.h"
#include "codec/json_index.h"
#include "import/chrome/batch.h"

_Static_assert(WINDOW_PADDING >= JSON_INDEX_PADDING, "the index looks past the window's end");

#define BATCH_BYTES (512 * KIB)

/* Each on cache lines of its own. */
struct stage {
    _Alignas(128) struct window window;
    struct chrome_batch batch;
    uint64_t offset;
    const struct window *before;
};

static void parse(void *context)
{
    struct stage *stage = context;
    window_take_over(&stage->window, stage->before);
    window_need(&stage->window, BATCH_BYTES);
    stage->offset = window_offset(&stage->window);
    chrome_batch_parse(&stage->batch, (struct slice){stage->window.at, window_left(&stage->window)});
    stage->window.at += stage->batch.used_bytes;
}

void chrome_read_ahead(struct window *window, struct chrome_event *event,
                       bool (*take)(void *context, uint64_t offset), void *context)
{
    struct stage stages[2] = {{.before = window}}, *current = stages;
    struct worker worker = {0};
    parse(current);
    for (bool goes_on = true; goes_on && current->batch.events.count;) {
        struct stage *next = current == stages ? stages + 1 : stages;
        next->before = &current->window;
        /* With nothing left to read, a small file is spared a thread. */
        if (current->window.ended)
            parse(next);
        else
            worker_start(&worker, parse, next);
        for (size_t i = 0; goes_on && i < current->batch.events.count; i++)
            goes_on = take(context, current->offset + chrome_batch_event(&current->batch, i, event));
        worker_wait(&worker);
        current = next;
    }
    worker_stop(&worker);
    window_take_over(window, &current->window);
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        window_close(&stages[i].window);
        chrome_batch_free(&stages[i].batch);
    }
}
