#include "import/chrome/batch.h"

#include <stdlib.h>

#include "codec/json_index.h"

#define CACHE_LINE_BYTES 64
#define EVENTS_AHEAD 2

/* Small, since another core reads it. */
struct batch_field {
    uint32_t key_offset, value_offset, value_size;
    uint16_t key_size; /* or for a field of the head, its place */
    uint8_t type, marks;
};

enum {
    IN_HEAD = 1,
    KEY_ESCAPED = 2,
    VALUE_ESCAPED = 4,
};

struct batch_event {
    uint32_t offset, fields_end, field_count;
};

struct tokens {
    const char *text;
    const uint32_t *next;
};

#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE bool take(struct tokens *tokens, char sign)
{
    bool found = tokens->text[*tokens->next] == sign;
    tokens->next += found;
    return found;
}

/* After its opening quote. */
ALWAYS_INLINE bool read_string(struct tokens *tokens, struct json_value *value)
{
    uint32_t start = tokens->next[-1] + 1;
    bool escaped = false;
    for (; tokens->text[*tokens->next] == '\\'; tokens->next++)
        escaped = true;
    *value = (struct json_value){
        .text = {tokens->text + start, *tokens->next - start}, .type = JSON_STRING, .escaped = escaped};
    return tokens->text[*tokens->next++] == '"';
}

ALWAYS_INLINE bool read_key(struct tokens *tokens, struct json_value *key)
{
    return tokens->text[*tokens->next++] == '"' && read_string(tokens, key) &&
           tokens->text[*tokens->next++] == ':';
}

static const uint32_t *skip_nested(struct tokens tokens, int depth);

ALWAYS_INLINE bool read_value(struct tokens *tokens, struct json_value *value, int depth)
{
    const char *start = tokens->text + *tokens->next++;
    if (*start == '"')
        return read_string(tokens, value);
    if (*start == '{' || *start == '[') {
        const uint32_t *next = skip_nested(*tokens, depth);
        if (!next)
            return false;
        tokens->next = next;
        *value = (struct json_value){.text = {start, (size_t)(tokens->text + next[-1] + 1 - start)},
                                     .type = *start == '[' ? JSON_ARRAY : JSON_OBJECT,
                                     .escaped = false};
        return true;
    }
    *value = json_bare_at(start);
    const char *end = start + value->text.size;
    return end > start && (end == tokens->text + *tokens->next || json_is_space(*end));
}

/* After its opening bracket. Gives the token after its end, or NULL. */
static const uint32_t *skip_nested(struct tokens tokens, int depth)
{
    char closing = tokens.text[tokens.next[-1]] == '[' ? ']' : '}';
    struct json_value value;
    if (depth == JSON_DEPTH_MAX)
        return NULL;
    if (take(&tokens, closing))
        return tokens.next;
    do {
        if ((closing == '}' && !read_key(&tokens, &value)) || !read_value(&tokens, &value, depth + 1))
            return NULL;
    } while (take(&tokens, ','));
    return take(&tokens, closing) ? tokens.next : NULL;
}

ALWAYS_INLINE bool read_field(struct chrome_batch *batch, struct tokens *tokens, struct json_value key,
                              size_t place)
{
    struct json_value value;
    if (!read_value(tokens, &value, 0) || key.text.size > UINT16_MAX)
        return false;
    *ARRAY_PUSH(batch->fields) =
        (struct batch_field){.key_offset = (uint32_t)(key.text.data - tokens->text),
                             .value_offset = (uint32_t)(value.text.data - tokens->text),
                             .value_size = (uint32_t)value.text.size,
                             .key_size = (uint16_t)(place == CHROME_NO_PLACE ? key.text.size : place),
                             .type = (uint8_t)value.type,
                             .marks = (uint8_t)((place != CHROME_NO_PLACE) * IN_HEAD |
                                                key.escaped * KEY_ESCAPED | value.escaped * VALUE_ESCAPED)};
    return true;
}

ALWAYS_INLINE bool read_args(struct chrome_batch *batch, struct tokens *tokens)
{
    struct json_value key;
    if (take(tokens, '}'))
        return true;
    do {
        if (!read_key(tokens, &key) || !read_field(batch, tokens, key, CHROME_NO_PLACE))
            return false;
    } while (take(tokens, ','));
    return take(tokens, '}');
}

ALWAYS_INLINE bool read_event(struct chrome_batch *batch, struct tokens *tokens)
{
    struct batch_event event = {.offset = *tokens->next};
    struct json_value key;
    if (!take(tokens, '{'))
        return false;
    do {
        if (!read_key(tokens, &key))
            return false;
        bool are_args = slice_is(key.text, "args") && take(tokens, '{');
        if (are_args ? !read_args(batch, tokens) : !read_field(batch, tokens, key, chrome_place_of(key.text)))
            return false;
        event.field_count++;
    } while (take(tokens, ','));
    if (!take(tokens, '}'))
        return false;
    event.fields_end = (uint32_t)batch->fields.count;
    *ARRAY_PUSH(batch->events) = event;
    return true;
}

void chrome_batch_parse(struct chrome_batch *batch, struct slice text)
{
    uint32_t *offsets =
        (uint32_t *)buffer_reserve(&batch->tokens, (text.size + 2 * JSON_INDEX_PADDING) * sizeof *offsets);
    json_index(text, VECTORS_BEST, offsets);
    struct tokens tokens = {.text = text.data, .next = offsets};
    batch->text = text.data;
    batch->fields.count = batch->events.count = batch->used_bytes = 0;
    for (take(&tokens, ','); read_event(batch, &tokens); take(&tokens, ','))
        batch->used_bytes = tokens.next[-1] + 1;
}

void chrome_batch_free(struct chrome_batch *batch)
{
    free(batch->fields.items);
    free(batch->events.items);
    buffer_free(&batch->tokens);
}

/* The other core has them in its cache, and each line is slow to come from there. */
ALWAYS_INLINE void fetch_ahead(const struct chrome_batch *batch, size_t index)
{
    if (index + 1 >= batch->events.count)
        return;
    const struct batch_event *event = &batch->events.items[index];
    for (size_t offset = event->offset; offset < event[1].offset; offset += CACHE_LINE_BYTES)
        __builtin_prefetch(batch->text + offset);
    for (size_t i = event->fields_end; i < event[1].fields_end;
         i += CACHE_LINE_BYTES / sizeof(struct batch_field))
        __builtin_prefetch(&batch->fields.items[i]);
}

size_t chrome_batch_event(const struct chrome_batch *batch, size_t index, struct chrome_event *event)
{
    const struct batch_event *from = &batch->events.items[index];
    fetch_ahead(batch, index + EVENTS_AHEAD);
    chrome_event_clear(event);
    event->field_count = from->field_count;
    for (size_t i = index ? from[-1].fields_end : 0; i < from->fields_end; i++) {
        struct batch_field field = batch->fields.items[i];
        struct json_value value = {.text = {batch->text + field.value_offset, field.value_size},
                                   .type = field.type,
                                   .escaped = field.marks & VALUE_ESCAPED};
        if (field.marks & IN_HEAD)
            *chrome_head_at(&event->head, field.key_size) = value;
        else
            *ARRAY_PUSH(event->args) =
                (struct chrome_field){.key = {.text = {batch->text + field.key_offset, field.key_size},
                                              .type = JSON_STRING,
                                              .escaped = field.marks & KEY_ESCAPED},
                                      .value = value};
    }
    return from->offset;
}
