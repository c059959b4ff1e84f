/* Each stack adds its time to every frame on its way, so equal beginnings share their frames:
 *
 *     a;b 7,  a;c 2,  a 1        a 10 (own 1)  >  b 7, c 2
 *
 * A parent is made before its children and is no lighter, so in order of weight it comes first, and any number
 * of the heaviest frames make a tree. It costs two look-ups for each frame of each stack, and one sort. */
#include "export/flame.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "export/fields.h"
#include "vendors/operators.h"
#include "vendors/own_code.h"
#include "vendors/steps.h"
#include "vendors/vendors.h"

#define BUDGET_DIVISOR 8
#define NO_ROOM_NAME "(other)"
#define LEFT_OUT (DICTIONARY_ABSENT - 1)

struct frame {
    uint32_t number, parent; /* in order of making; NO_INDEX is above the roots */
    uint32_t name;
    int64_t total_ns, own_ns;
    int64_t heaviest_ns;           /* of the stacks through it... */
    struct folded_example example; /* ...and that stack's */
};

struct name {
    char *text;
    uint32_t written; /* its place in the output, or NO_INDEX */
};

struct flame {
    const struct flame_request *request;
    size_t budget_bytes;
    ARRAY(struct frame) frames;
    ARRAY(struct name) names;
    struct dictionary frame_places, name_places;
    struct dictionary recorded_names; /* to the place of the name that is shown, or to LEFT_OUT */
    int64_t total_ns;
};

struct slice flame_brief_name(struct slice name)
{
    if (vendors_is_library_frame(name))
        return NO_SLICE;
    if (vendors_meaning_of(name).role == REGION_MODULE)
        return vendors_module_class(name);
    struct step_name step = vendors_step_name(name);
    if (step.promise == PROMISE_PHASED)
        return slice_of(step_phase_names[step.phase]);
    return step.promise == PROMISE_STEP ? step.family : name;
}

static bool has_room(const struct flame *flame)
{
    return 3 * dictionary_bytes(&flame->recorded_names) + dictionary_bytes(&flame->frame_places) +
               flame->frames.capacity * sizeof(struct frame) <
           flame->budget_bytes;
}

static uint32_t shown_name(struct flame *flame, struct slice text)
{
    uint32_t *place = dictionary_at(&flame->name_places, text);
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)flame->names.count;
        *ARRAY_PUSH(flame->names) = (struct name){.text = slice_dup(text), .written = NO_INDEX};
    }
    return *place;
}

static uint32_t name_number(struct flame *flame, struct slice text)
{
    uint32_t *place = dictionary_at(&flame->recorded_names, text);
    if (*place == DICTIONARY_ABSENT) {
        struct slice shown = flame->request->is_brief ? flame_brief_name(text) : text;
        *place = shown.size ? shown_name(flame, shown) : LEFT_OUT;
    }
    return *place;
}

static uint32_t frame_under(struct flame *flame, uint32_t parent, uint32_t name)
{
    const uint32_t key[] = {parent, name};
    uint32_t *place = dictionary_at(&flame->frame_places, KEY_OF(key));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)flame->frames.count;
        *ARRAY_PUSH(flame->frames) = (struct frame){.number = *place, .parent = parent, .name = name};
    }
    return *place;
}

static bool is_known(const struct flame *flame, uint32_t parent, struct slice text)
{
    const uint32_t key[] = {parent, dictionary_get(&flame->recorded_names, text)};
    return key[1] != DICTIONARY_ABSENT &&
           (key[1] == LEFT_OUT || dictionary_get(&flame->frame_places, KEY_OF(key)) != DICTIONARY_ABSENT);
}

static bool add_stack(struct folded_sink *sink, int64_t ns, const struct folded_example *example)
{
    struct flame *flame = sink->context;
    uint32_t place = NO_INDEX;
    for (struct slice rest = buffer_slice(&sink->stack); rest.size;) {
        struct slice text = slice_split(&rest, ';');
        if (!has_room(flame) && !is_known(flame, place, text)) {
            text = slice_of(NO_ROOM_NAME);
            rest = NO_SLICE;
        }
        uint32_t name = name_number(flame, text);
        if (name == LEFT_OUT)
            continue;
        place = frame_under(flame, place, name);
        struct frame *frame = &flame->frames.items[place];
        frame->total_ns = saturating_add(frame->total_ns, ns);
        if (ns > frame->heaviest_ns && example->span.exists) {
            frame->heaviest_ns = ns;
            frame->example = *example;
        }
    }
    if (place != NO_INDEX)
        flame->frames.items[place].own_ns = saturating_add(flame->frames.items[place].own_ns, ns);
    flame->total_ns = saturating_add(flame->total_ns, ns);
    return true;
}

static int compare_frames(const void *left, const void *right)
{
    const struct frame *a = left, *b = right;
    return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns) : COMPARE(a->number, b->number);
}

static void write_names(struct json_writer *json, struct flame *flame, size_t frame_count)
{
    uint32_t count = 0;
    json_begin_array(json, "names");
    for (size_t i = 0; i < frame_count; i++) {
        struct name *name = &flame->names.items[flame->frames.items[i].name];
        if (name->written == NO_INDEX) {
            name->written = count++;
            json_write_string(json, NULL, name->text);
        }
    }
    json_end(json);
}

/* Each is [parent or null, name, total, own, span or null, the start of its example, and the length]. */
static void write_frames(struct json_writer *json, const struct flame *flame, size_t count)
{
    uint32_t *places = xcalloc(flame->frames.count + 1, sizeof *places);
    json_begin_array(json, "frames");
    for (uint32_t i = 0; i < count; i++) {
        const struct frame *frame = &flame->frames.items[i];
        bool is_root = frame->parent == NO_INDEX;
        places[frame->number] = i;
        json_begin_array(json, NULL);
        json_write_integer_if(json, NULL, is_root ? 0 : places[frame->parent], !is_root);
        json_write_integer(json, NULL, flame->names.items[frame->name].written);
        json_write_integer(json, NULL, frame->total_ns);
        json_write_integer(json, NULL, frame->own_ns);
        json_write_longest(json, NULL, &frame->example.span);
        json_write_integer(json, NULL, frame->example.from_ns);
        json_write_integer(json, NULL, frame->example.span.ns);
        json_end(json);
    }
    json_end(json);
    free(places);
}

void flame_write_json(struct json_writer *json, struct trace_reader *reader,
                      const struct flame_request *request)
{
    struct flame flame = {.request = request, .budget_bytes = reader_memory(reader) / BUDGET_DIVISOR};
    struct folded_sink sink = {.take = add_stack,
                               .context = &flame,
                               .range = request->range,
                               .leaves_out_devices = true,
                               .within = request->within};
    folded_fold_weighted(&sink, reader, request->weight);
    sort_items(flame.frames.items, flame.frames.count, sizeof *flame.frames.items, compare_frames);
    size_t count = MIN_OF(flame.frames.count, request->most_frames);
    json_write_integer(json, "total_ns", flame.total_ns);
    json_write_count(json, "frames_left_out", flame.frames.count - count);
    write_names(json, &flame, count);
    write_frames(json, &flame, count);
    for (size_t i = 0; i < flame.names.count; i++)
        free(flame.names.items[i].text);
    free(flame.names.items);
    free(flame.frames.items);
    dictionary_free(&flame.frame_places);
    dictionary_free(&flame.name_places);
    dictionary_free(&flame.recorded_names);
    buffer_free(&sink.stack);
}
