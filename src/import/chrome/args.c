/* Events mostly have the keys of those before them, and often the values too. So each short key is remembered,
 * with its latest value and the argument that the two gave. */
#include "import/chrome/reader.h"

#define RECENT_ARGS 251
#define SHORT_BYTES 47

/* It is never an escaped one, since those may need a note. */
struct short_text {
    uint8_t size;
    char bytes[SHORT_BYTES];
};

struct recent_arg {
    struct short_text key, value;
    enum json_type value_type; /* JSON_ABSENT if no value is remembered */
    struct arg arg;
};

static bool is_short(const struct json_value *value)
{
    return !value->escaped && value->text.size <= SHORT_BYTES;
}

static bool is_same(const struct short_text *known, struct slice text)
{
    return slice_equals((struct slice){known->bytes, known->size}, text);
}

static void remember(struct short_text *known, struct slice text)
{
    known->size = (uint8_t)text.size;
    memcpy(known->bytes, text.data, text.size);
}

static struct recent_arg *recent_arg_of(struct chrome_reader *reader, struct slice key)
{
    const uint8_t *bytes = (const uint8_t *)key.data;
    uint32_t hash = bytes[0] | bytes[key.size / 2] << 8 | bytes[key.size - 1] << 16 | (uint32_t)key.size << 24;
    struct recent_arg *recent = &reader->recent_args[hash % RECENT_ARGS];
    if (!is_same(&recent->key, key)) {
        remember(&recent->key, key);
        recent->arg.key = sink_intern(reader->sink, key);
        recent->value_type = JSON_ABSENT;
    }
    return recent;
}

static struct arg arg_of(struct chrome_reader *reader, const struct chrome_field *field)
{
    const struct json_value *value = &field->value;
    if (field->key.text.size == 0 || !is_short(&field->key)) {
        uint32_t key = sink_intern(reader->sink, chrome_text(reader, field->key));
        return import_json_arg(reader->sink, key, value->type, chrome_text(reader, *value));
    }
    struct recent_arg *recent = recent_arg_of(reader, field->key.text);
    /* A number is as quick to read as to compare. */
    if (value->type == JSON_NUMBER || value->type == JSON_ABSENT || !is_short(value))
        return import_json_arg(reader->sink, recent->arg.key, value->type, chrome_text(reader, *value));
    if (recent->value_type != value->type || !is_same(&recent->value, value->text)) {
        remember(&recent->value, value->text);
        recent->value_type = value->type;
        recent->arg = import_json_arg(reader->sink, recent->arg.key, value->type, value->text);
    }
    return recent->arg;
}

void chrome_pack_args(struct chrome_reader *reader, struct buffer *args)
{
    if (!reader->recent_args)
        reader->recent_args = xcalloc(RECENT_ARGS, sizeof *reader->recent_args);
    args->size = 0;
    for (size_t i = 0; i < reader->event.args.count; i++)
        args_put(args, arg_of(reader, &reader->event.args.items[i]));
}
