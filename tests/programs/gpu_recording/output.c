#include "output.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/pool.h"

#define PASSES_BETWEEN_READINGS 25
#define CUT_BYTES 21

/* In a parcel. A record follows it if its code is ENTRY_RECORD. */
struct item {
    uint32_t code, name;
    uint64_t ticks;
};

struct promised_stream {
    struct definitions *definitions; /* NULL once it is defined, and for ids of other things */
    uint32_t device;
    const char *name;
};

static struct {
    FILE *file;
    int64_t pass_ns; /* when the next pass is */
    uint64_t events, posted, sequence;
    struct writer *writers;
    ARRAY(struct parcel) parcels;
    ARRAY(struct promised_stream) ids;
    struct buffer definition_frames, event_frames; /* of the next pass */
} output;

static void put_plain_frame(const void *record)
{
    struct frame_header header = {.magic = FRAME_MAGIC,
                                  .size = ((const struct record_head *)record)->words * 8U};
    fwrite(&header, sizeof header, 1, output.file);
    fwrite(record, header.size, 1, output.file);
}

/* A real reading is off by a few nanoseconds, so the counter's rate seems to vary. */
static void put_reading(int64_t time_ns)
{
    uint64_t read_ns = (uint64_t)time_ns + (uint64_t)(time_ns / PASS_NS) * 7919 % 23;
    put_plain_frame(
        &(struct clock_record){.head = {.type = RECORD_TICKS, .words = sizeof(struct clock_record) / 8},
                               .source = ticks_at(time_ns),
                               .earliest = read_ns,
                               .latest = read_ns});
}

static struct record text_record(enum record_type type, uint32_t id, int64_t number, const char *text)
{
    struct record record = {.words = {0}};
    struct text_record head = {
        .head = {.type = (uint16_t)type, .id = id}, .number = number, .size = strlen(text)};
    assert(sizeof head + head.size <= sizeof record);
    head.head.words = (uint16_t)((sizeof head + head.size + 7) / 8);
    memcpy(record.words, &head, sizeof head);
    memcpy((char *)record.words + sizeof head, text, head.size);
    return record;
}

bool output_open(const char *path)
{
    output.file = fopen(path, "wb");
    if (!output.file)
        return false;
    struct recording_header header = {.version = RECORDING_VERSION,
                                      .epoch_offset_ns = 1700000000 * NS_PER_SECOND};
    memcpy(header.magic, RECORDING_MAGIC, sizeof header.magic);
    fwrite(&header, sizeof header, 1, output.file);
    struct record host = text_record(RECORD_HOST, 0, 0, "node1\nsimulated clock");
    put_plain_frame(&host);
    put_reading(START_NS - 200 * US);
    put_reading(START_NS - 100 * US);
    output.pass_ns = round_up(START_NS, PASS_NS);
    output_new_id(); /* 0 is none */
    return true;
}

uint64_t output_event_count(void)
{
    return output.events;
}

uint32_t output_new_id(void)
{
    *ARRAY_PUSH(output.ids) = (struct promised_stream){0};
    return (uint32_t)output.ids.count - 1;
}

void output_add_writer(struct writer *writer, uint32_t process, uint32_t tid)
{
    writer->process = process;
    writer->tid = tid;
    writer->sequence = ++output.sequence;
    writer->next = output.writers;
    output.writers = writer;
}

static void store_chunk_part(struct writer *writer)
{
    struct slice part = slice_from(buffer_slice(&writer->chunk), writer->stored);
    if (part.size == 0)
        return;
    struct chunk_frame_header header = {.frame = {.magic = CHUNK_FRAME_MAGIC,
                                                  .size = (uint32_t)part.size,
                                                  .process = writer->process,
                                                  .tid = writer->tid},
                                        .sequence = writer->sequence,
                                        .offset = (uint32_t)writer->stored,
                                        .holds_definitions = writer->holds_definitions};
    struct buffer *frames = writer->holds_definitions ? &output.definition_frames : &output.event_frames;
    buffer_append(frames, &header, sizeof header);
    buffer_put_slice(frames, part);
    writer->stored = writer->chunk.size;
}

static void make_room(struct writer *writer, size_t size)
{
    if (writer->chunk.size + size <= CHUNK_BYTES)
        return;
    store_chunk_part(writer);
    writer->chunk.size = writer->stored = writer->last_ticks = 0;
    writer->sequence = ++output.sequence;
    for (uint32_t stack = 0; stack < STACK_COUNT; stack++) {
        size_t depth = writer->stacks[stack].depth, open_size = depth * sizeof(struct open_region);
        if (depth == 0)
            continue;
        struct open_regions_record record = {.head = {.type = RECORD_OPEN_REGIONS,
                                                      .words = (uint16_t)((sizeof record + open_size) / 8),
                                                      .id = stack},
                                             .depth = depth};
        buffer_put_char(&writer->chunk, ENTRY_RECORD);
        buffer_append(&writer->chunk, &record, sizeof record);
        buffer_append(&writer->chunk, writer->stacks[stack].open, open_size);
    }
}

static void write_record(struct writer *writer, const struct record_head *record)
{
    size_t size = (size_t)record->words * 8;
    make_room(writer, 1 + size);
    buffer_put_char(&writer->chunk, ENTRY_RECORD);
    buffer_append(&writer->chunk, record, size);
}

static void write_edge(struct writer *writer, const struct item *edge)
{
    make_room(writer, ENTRY_EDGE_MAX_BYTES);
    assert(edge->ticks >= writer->last_ticks);
    buffer_put_varint(&writer->chunk, (edge->ticks - writer->last_ticks) << ENTRY_CODE_BITS | edge->code);
    writer->last_ticks = edge->ticks;
    if (edge->code >= ENTRY_END) {
        writer->stacks[edge->code - ENTRY_END].depth--;
        return;
    }
    buffer_put_varint(&writer->chunk, edge->name);
    size_t stack = edge->code - ENTRY_BEGIN;
    writer->stacks[stack].open[writer->stacks[stack].depth++] =
        (struct open_region){.ticks = edge->ticks, .name = edge->name};
}

void output_define(struct definitions *definitions, enum record_type type, uint32_t id, int64_t number,
                   const char *text)
{
    struct record record = text_record(type, id, number, text);
    write_record(&definitions->writer, &record.head);
}

uint32_t output_intern(struct definitions *definitions, enum record_type type, int64_t number, const char *text)
{
    size_t slot = (uintptr_t)text % STRING_SLOTS;
    while (definitions->strings[slot].text && definitions->strings[slot].text != text)
        slot = (slot + 1) % STRING_SLOTS;
    if (!definitions->strings[slot].text) {
        definitions->strings[slot].text = text;
        definitions->strings[slot].id = output_new_id();
        output_define(definitions, type, definitions->strings[slot].id, number, text);
    }
    return definitions->strings[slot].id;
}

uint32_t output_promise_stream(struct definitions *definitions, uint32_t device, const char *name)
{
    uint32_t id = output_new_id();
    output.ids.items[id] = (struct promised_stream){.definitions = definitions, .device = device, .name = name};
    return id;
}

/* NULL if the record neither is a span nor holds one. */
static const struct span_record *span_in(const struct record_head *record)
{
    if (record->type == RECORD_EVENT_USE && record->words > sizeof(struct event_use_record) / 8)
        return (const void *)((const struct event_use_record *)record + 1);
    return record->type == RECORD_SPAN ? (const void *)record : NULL;
}

static void keep_promise(const struct span_record *span)
{
    struct promised_stream *stream =
        span && span->roles & SPAN_ON_STREAM ? &output.ids.items[span->place] : NULL;
    if (stream && stream->definitions) {
        output_define(stream->definitions, RECORD_STREAM, span->place, stream->device, stream->name);
        stream->definitions = NULL;
    }
}

void record_add_arg(struct record *record, uint32_t key, enum record_arg_type type, size_t count,
                    const uint64_t *values)
{
    assert(record->head.words + 1 + count <= RECORD_WORDS_MAX);
    uint64_t *at = record->words + record->head.words;
    memcpy(at, &(struct record_arg){.key = key, .type = (uint16_t)type, .count = (uint16_t)count}, sizeof *at);
    memcpy(at + 1, values, count * sizeof *values);
    record->head.words += (uint16_t)(1 + count);
}

void parcel_add_record(struct parcel *parcel, const void *record)
{
    const struct record_head *head = record;
    buffer_append(&parcel->items, &(struct item){.code = ENTRY_RECORD}, sizeof(struct item));
    buffer_append(&parcel->items, record, (size_t)head->words * 8);
    output.events += record_is_event(head->type) || span_in(head);
}

void parcel_add_edge(struct parcel *parcel, unsigned code, int64_t time_ns, uint32_t name)
{
    struct item edge = {.code = code, .name = name, .ticks = ticks_at(time_ns)};
    buffer_append(&parcel->items, &edge, sizeof edge);
    output.events += code < ENTRY_END;
}

void parcel_post(struct parcel *parcel, int64_t due_ns)
{
    if (parcel->items.size == 0)
        return;
    *ARRAY_PUSH(output.parcels) = (struct parcel){
        .writer = parcel->writer, .due_ns = due_ns, .items = parcel->items, .order = output.posted++};
    parcel->items = (struct buffer){0};
}

static void unpack(struct parcel *parcel)
{
    for (size_t at = 0; at < parcel->items.size;) {
        const struct item *item = (const void *)(parcel->items.data + at);
        at += sizeof *item;
        if (item->code != ENTRY_RECORD) {
            assert(parcel->writer);
            write_edge(parcel->writer, item);
            continue;
        }
        const struct record_head *record = (const void *)(item + 1);
        at += (size_t)record->words * 8;
        keep_promise(span_in(record));
        if (parcel->writer)
            write_record(parcel->writer, record);
        else
            put_plain_frame(record);
    }
    buffer_free(&parcel->items);
}

static void end_pass(void)
{
    for (struct writer *writer = output.writers; writer; writer = writer->next)
        store_chunk_part(writer);
    if (output.definition_frames.size || output.event_frames.size ||
        output.pass_ns / PASS_NS % PASSES_BETWEEN_READINGS == 0)
        put_reading(output.pass_ns);
    struct buffer *in_order[] = {&output.definition_frames, &output.event_frames};
    for (size_t i = 0; i < COUNT_OF(in_order); i++) {
        fwrite(buffer_slice(in_order[i]).data, 1, in_order[i]->size, output.file);
        in_order[i]->size = 0;
    }
    output.pass_ns += PASS_NS;
}

static int compare_latest_first(const void *left, const void *right)
{
    const struct parcel *a = left, *b = right;
    return a->due_ns != b->due_ns ? COMPARE(b->due_ns, a->due_ns) : COMPARE(b->order, a->order);
}

void output_drain(int64_t until_ns)
{
    if (output.pass_ns >= until_ns)
        return;
    sort_items(output.parcels.items, output.parcels.count, sizeof(struct parcel), compare_latest_first);
    while (output.pass_ns < until_ns) {
        while (output.parcels.count && output.parcels.items[output.parcels.count - 1].due_ns <= output.pass_ns)
            unpack(&output.parcels.items[--output.parcels.count]);
        end_pass();
    }
}

bool output_close(bool is_cut_off)
{
    while (!is_cut_off && output.parcels.count)
        output_drain(output.pass_ns + 1);
    if (!is_cut_off) {
        put_reading(output.pass_ns);
        put_plain_frame(&(struct record_head){.type = RECORD_FINISHED, .words = 1});
    }
    bool ok = fflush(output.file) == 0 && !ferror(output.file) &&
              (!is_cut_off || ftruncate(fileno(output.file), ftello(output.file) - CUT_BYTES) == 0);
    return fclose(output.file) == 0 && ok;
}
