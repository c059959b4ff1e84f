#include "import/chrome/event.h"

static void read_arg(struct json *json, struct chrome_event *event, const struct json_value *key)
{
    struct chrome_field *field = ARRAY_PUSH(event->args);
    field->key = *key;
    json_read(json, &field->value);
}

void chrome_event_clear(struct chrome_event *event)
{
    static const struct json_value absent = {.text = {"", 0}, .type = JSON_ABSENT};
#pragma GCC unroll 16
    for (size_t place = 0; place < CHROME_NO_PLACE; place++)
        memcpy(chrome_head_at(&event->head, place), &absent, sizeof absent);
    event->args.count = event->field_count = 0;
}

void chrome_event_parse(struct json *json, void *context)
{
    struct chrome_event *event = context;
    chrome_event_clear(event);
    json->commas = &event->commas;
    json->failed = !json_enter(json, '{');
    for (struct json_value key; json_next_key(json, &key); event->field_count++) {
        size_t place = chrome_place_of(key.text);
        if (place != CHROME_NO_PLACE)
            json_read(json, chrome_head_at(&event->head, place));
        else if (!slice_is(key.text, "args") || !json_enter(json, '{'))
            read_arg(json, event, &key);
        else
            while (json_next_key(json, &key))
                read_arg(json, event, &key);
    }
}
