#include "store/span_block.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "model/args.h"
#include "model/link.h"
#include "store/name_index.h"

enum {
    GAPS,
    DURATIONS,
    NAMES,
    CATEGORIES,
    CLASSES,
    AMOUNTS,
    SHAPES, /* version 1 has none: there every span has its own */
    SPAN_COLUMNS
};

/* All values of one key and type within a block. */
struct value_column {
    uint64_t tag;
    int64_t previous;
    struct buffer bytes;
};

#define RECENT_TAGS 1024
#define RECENT_SHAPE_BITS 12

struct span_encoder {
    struct buffer head, columns[SPAN_COLUMNS];
    struct buffer layout;
    ARRAY(struct value_column) values;
    size_t values_used;
    uint32_t recent[RECENT_TAGS]; /* a guess at a tag's column; a miss only starts another column */
    ARRAY(struct slice) slices;

    struct shape_sum shapes[BLOCK_SPANS_MAX];
    size_t shape_count;
    uint16_t recent_shapes[1 << RECENT_SHAPE_BITS]; /* likewise guesses */
};

struct span_encoder *span_encoder_new(void)
{
    return xcalloc(1, sizeof(struct span_encoder));
}

void span_encoder_free(struct span_encoder *encoder)
{
    if (!encoder)
        return;
    for (size_t i = 0; i < SPAN_COLUMNS; i++)
        buffer_free(&encoder->columns[i]);
    for (size_t i = 0; i < encoder->values.count; i++)
        buffer_free(&encoder->values.items[i].bytes);
    buffer_free(&encoder->head);
    buffer_free(&encoder->layout);
    free(encoder->values.items);
    free(encoder->slices.items);
    free(encoder);
}

void packed_args_free(struct packed_args *args)
{
    buffer_free(&args->bytes);
    free(args->ends.items);
    *args = (struct packed_args){0};
}

/* Many sources have whole microseconds, and dividing them out saves ten bits a time. */
static int64_t time_unit(const struct span *spans, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((spans[i].start_ns - spans[0].start_ns) % 1000 || span_duration(&spans[i]) % 1000)
            return 1;
    return 1000;
}

static bool has_amount(const struct span *span)
{
    return (span->flags & SPAN_HAS_BYTES) || span->kind == KIND_COUNTER || span->kind == KIND_SAMPLE;
}

static inline struct shape_sum *put_shape(struct span_encoder *encoder, const struct span *spans, size_t index)
{
    struct buffer *columns = encoder->columns;
    const struct span *span = &spans[index];
    uint32_t hash =
        (span->name + span->category * 7919 + span->flags * 104729 + span->direction * 31U) * 0x9e3779b1U;
    uint16_t *guess = &encoder->recent_shapes[hash >> (32 - RECENT_SHAPE_BITS)];
    const struct span *like = *guess < encoder->shape_count ? &spans[encoder->shapes[*guess].first_span] : NULL;
    if (like && like->name == span->name && like->category == span->category && spans_share_class(like, span)) {
        buffer_put_varint(&columns[SHAPES], *guess + 1U);
        return &encoder->shapes[*guess];
    }
    *guess = (uint16_t)encoder->shape_count;
    struct shape_sum *sum = &encoder->shapes[encoder->shape_count++];
    *sum = (struct shape_sum){.first_span = (uint32_t)index, .least_ns = INT64_MAX};
    buffer_put_varint(&columns[SHAPES], 0);
    buffer_put_varint(&columns[NAMES], span->name);
    buffer_put_varint(&columns[CATEGORIES], span->category);
    put_class(&columns[CLASSES], span);
    /* Said outright, so that a reader need not know the kind. */
    buffer_put_varint(&columns[CLASSES], has_amount(span));
    return sum;
}

static void write_spans(struct span_encoder *encoder, struct block_writer *writer, struct block_label label,
                        const struct span *spans)
{
    struct buffer *columns = encoder->columns;
    int64_t unit = time_unit(spans, label.count), previous_end = label.start_ns;
    encoder->shape_count = 0;
    for (size_t i = 0; i < label.count; i++) {
        const struct span *span = &spans[i];
        int64_t gap = span->start_ns - previous_end, duration = span_duration(span);
        buffer_put_varint(&columns[GAPS], (uint64_t)(unit == 1 ? gap : gap / 1000));
        buffer_put_varint(&columns[DURATIONS], (uint64_t)(unit == 1 ? duration : duration / 1000));
        struct shape_sum *sum = put_shape(encoder, spans, i);
        sum->count++;
        sum->ns += duration; /* a lane's spans do not overlap, so this fits */
        sum->least_ns = MIN_OF(sum->least_ns, duration);
        sum->most_ns = MAX_OF(sum->most_ns, duration);
        if (span->flags & SPAN_HAS_BYTES)
            sum->bytes = saturating_add(sum->bytes, span->amount);
        label.flags |= span_exchange(span) ? BLOCK_HAS_EXCHANGES : 0;
        if (has_amount(span))
            buffer_put_signed(&columns[AMOUNTS], span->amount);
        previous_end = span->end_ns;
    }
    struct slice slices[1 + SPAN_COLUMNS];
    encoder->head.size = 0;
    buffer_put_varint(&encoder->head, (uint64_t)unit);
    for (size_t i = 0; i < SPAN_COLUMNS; i++) {
        buffer_put_varint(&encoder->head, columns[i].size);
        slices[1 + i] = buffer_slice(&columns[i]);
        columns[i].size = 0;
    }
    slices[0] = buffer_slice(&encoder->head);
    block_write_columns(writer, label, slices, COUNT_OF(slices));
}

/* Returns whether spans of this shape have an amount. */
static inline bool read_shape(struct block_input *input, struct cursor *columns, struct span *span)
{
    span->name = input_string(input, cursor_varint(&columns[NAMES]));
    span->category = input_string(input, cursor_varint(&columns[CATEGORIES]));
    span->track = lane_track(input->label.lane);
    input_class(input, cursor_varint(&columns[CLASSES]), &columns[CLASSES], span);
    return cursor_varint(&columns[CLASSES]);
}

/* In version 1 every span has a shape of its own, and mostly the class of the span before. */
static void read_old_shapes(struct block_input *input, struct cursor *columns, struct span *spans)
{
    struct span like = {.track = lane_track(input->label.lane)};
    uint64_t class_before = 0;
    for (struct span *span = spans; span < spans + input->label.count; span++) {
        uint64_t class = cursor_varint(&columns[CLASSES]);
        if (class != class_before)
            input_class(input, class_before = class, &columns[CLASSES], &like);
        *span = like;
        span->name = input_string(input, cursor_varint(&columns[NAMES]));
        span->category = input_string(input, cursor_varint(&columns[CATEGORIES]));
        span->amount = has_amount(&like) ? cursor_signed(&columns[AMOUNTS]) : 0;
    }
}

struct shape {
    uint16_t first_span;
    bool has_amount;
};

static bool read_shapes(struct block_input *input, struct cursor *columns, struct span *spans)
{
    struct shape shapes[BLOCK_SPANS_MAX];
    size_t shape_count = 0;
    for (size_t i = 0; i < input->label.count; i++) {
        uint64_t number = cursor_varint(&columns[SHAPES]);
        if (number > shape_count)
            return false;
        if (number == 0) {
            shapes[shape_count] =
                (struct shape){.first_span = (uint16_t)i, .has_amount = read_shape(input, columns, &spans[i])};
            number = ++shape_count;
        } else {
            spans[i] = spans[shapes[number - 1].first_span];
        }
        spans[i].amount = shapes[number - 1].has_amount ? cursor_signed(&columns[AMOUNTS]) : 0;
    }
    return true;
}

static bool read_times(const struct block_label *label, uint64_t unit, struct cursor gaps,
                       struct cursor durations, struct span *spans)
{
    int64_t time = label->start_ns;
    bool bad = false;
    for (struct span *span = spans, *end = spans + label->count; span < end; span++) {
        int64_t gap, duration;
        bad |= __builtin_mul_overflow(cursor_varint(&gaps), unit, &gap);
        bad |= __builtin_mul_overflow(cursor_varint(&durations), unit, &duration);
        bad |= __builtin_add_overflow(time, gap, &span->start_ns);
        bad |= __builtin_add_overflow(span->start_ns, duration, &time);
        span->end_ns = time;
    }
    return !bad && !gaps.failed && !durations.failed && time == label->end_ns;
}

/* False if the block is too short for them. */
static bool find_columns(const struct block_input *input, struct cursor *columns, uint64_t *unit)
{
    struct cursor block = cursor_over(input->contents);
    uint64_t sizes[SPAN_COLUMNS];
    *unit = cursor_varint(&block);
    for (size_t i = 0; i < SPAN_COLUMNS; i++)
        sizes[i] = i == SHAPES && input->version == 1 ? 0 : cursor_varint(&block);
    for (size_t i = 0; i < SPAN_COLUMNS; i++)
        columns[i] = cursor_over(cursor_bytes(&block, sizes[i]));
    return !block.failed;
}

static bool any_has_failed(const struct cursor *columns)
{
    bool has_failed = false;
    for (size_t i = 0; i < SPAN_COLUMNS; i++)
        has_failed |= columns[i].failed;
    return has_failed;
}

bool span_block_decode(struct block_input *input, struct span *spans)
{
    struct cursor columns[SPAN_COLUMNS];
    uint64_t unit;
    bool bad = !find_columns(input, columns, &unit);
    if (input->version == 1)
        read_old_shapes(input, columns, spans);
    else
        bad |= !read_shapes(input, columns, spans);
    return !bad && !any_has_failed(columns) &&
           read_times(&input->label, unit, columns[GAPS], columns[DURATIONS], spans);
}

/* What sifting knows of a block's shapes. */
struct sifted_shapes {
    size_t count;
    /* By a shape's number: */
    bool has_amount[BLOCK_SPANS_MAX + 1];
    uint16_t place[BLOCK_SPANS_MAX + 1]; /* in `passed`, from 1; 0 if it did not pass */
    struct span passed[SIFTED_SPANS_MAX + 1];
};

static bool sift_shapes(struct block_input *input, const struct cursor *columns, const struct sieve *sieve,
                        struct sifted_shapes *shapes)
{
    struct cursor names = columns[NAMES], categories = columns[CATEGORIES], classes = columns[CLASSES];
    size_t count = 0;
    for (uint16_t passed = 0; cursor_left(&names);) {
        if (++count > BLOCK_SPANS_MAX)
            return false;
        uint32_t name = input_string(input, cursor_varint(&names));
        uint64_t category = cursor_varint(&categories), class = cursor_varint(&classes);
        struct cursor meaning = classes;
        cursor_varint(&classes);
        shapes->has_amount[count] = cursor_varint(&classes);
        shapes->place[count] = 0;
        if (!sieve_passes(sieve, name))
            continue;
        if (++passed > SIFTED_SPANS_MAX)
            return false;
        shapes->place[count] = passed;
        shapes->passed[passed] = (struct span){
            .name = name, .category = input_string(input, category), .track = lane_track(input->label.lane)};
        input_class(input, class, &meaning, &shapes->passed[passed]);
    }
    shapes->count = count;
    return !names.failed && !categories.failed && !classes.failed;
}

/* Leaves them without their times. */
static bool sift_spans(const struct block_label *label, const struct cursor *columns,
                       const struct sifted_shapes *shapes, struct sifted_spans *sifted)
{
    struct cursor numbers = columns[SHAPES], amounts = columns[AMOUNTS];
    size_t shapes_seen = 0, count = sifted->count;
    for (size_t i = 0; i < label->count; i++) {
        uint64_t number = cursor_varint(&numbers);
        if (number == 0 ? (number = ++shapes_seen) > shapes->count : number > shapes_seen)
            return false;
        int64_t amount = shapes->has_amount[number] ? cursor_signed(&amounts) : 0;
        if (!shapes->place[number])
            continue;
        if (count == SIFTED_SPANS_MAX)
            return false;
        sifted->spans[count] = shapes->passed[shapes->place[number]];
        sifted->spans[count].amount = amount;
        sifted->indexes[count++] = label->first + i;
    }
    sifted->count = count;
    return !numbers.failed && !amounts.failed;
}

/* Moves a time on by the next values of a column. It stops at INT64_MAX, which no block reaches. */
static int64_t time_after(int64_t time_ns, struct cursor *column, uint64_t count, uint64_t unit)
{
    int64_t ns;
    return __builtin_mul_overflow(cursor_sum_varints(column, count), unit, &ns) ? INT64_MAX
                                                                                : saturating_add(time_ns, ns);
}

static bool time_sifted_spans(const struct block_label *label, struct cursor *columns, uint64_t unit,
                              struct sifted_spans *sifted, size_t first)
{
    int64_t time_ns = label->start_ns;
    for (uint64_t i = first, next = label->first; i < sifted->count; next = sifted->indexes[i++] + 1) {
        uint64_t skipped = sifted->indexes[i] - next;
        time_ns = time_after(time_ns, &columns[DURATIONS], skipped, unit);
        sifted->spans[i].start_ns = time_ns = time_after(time_ns, &columns[GAPS], skipped + 1, unit);
        sifted->spans[i].end_ns = time_ns = time_after(time_ns, &columns[DURATIONS], 1, unit);
    }
    return !any_has_failed(columns) && time_ns <= label->end_ns;
}

bool span_block_sift(struct block_input *input, const struct sieve *sieve, struct sifted_spans *sifted)
{
    struct cursor columns[SPAN_COLUMNS];
    struct sifted_shapes shapes;
    uint64_t unit;
    size_t before = sifted->count;
    return input->version > 1 && find_columns(input, columns, &unit) &&
           sift_shapes(input, columns, sieve, &shapes) && sift_spans(&input->label, columns, &shapes, sifted) &&
           time_sifted_spans(&input->label, columns, unit, sifted, before);
}

static uint32_t column_for(struct span_encoder *encoder, uint64_t tag)
{
    uint32_t *guess = &encoder->recent[tag * UINT64_C(0x9e3779b97f4a7c15) >> 54];
    if (*guess < encoder->values_used && encoder->values.items[*guess].tag == tag)
        return *guess;
    if (encoder->values_used == encoder->values.count)
        *ARRAY_PUSH(encoder->values) = (struct value_column){0};
    struct value_column *column = &encoder->values.items[encoder->values_used];
    column->tag = tag;
    column->previous = 0;
    column->bytes.size = 0;
    *guess = (uint32_t)encoder->values_used++;
    return *guess;
}

/* Numbers are mostly ids that count up, so they are stored as steps; strings repeat, so they are not. */
static bool is_stepped(uint64_t tag)
{
    return arg_unpack_tag(tag).type == ARG_NUMBER;
}

static void write_args(struct span_encoder *encoder, struct block_writer *writer, struct block_label label,
                       const struct packed_args *args)
{
    encoder->values_used = encoder->layout.size = encoder->head.size = encoder->slices.count = 0;
    for (size_t i = 0; i < label.count; i++) {
        for (struct cursor packed = cursor_over(packed_args_of(args, i)); cursor_left(&packed);) {
            uint64_t tag = cursor_varint(&packed);
            int64_t value = cursor_signed(&packed);
            uint32_t index = column_for(encoder, tag);
            struct value_column *column = &encoder->values.items[index];
            buffer_put_varint(&encoder->layout, index + 1);
            buffer_put_signed(&column->bytes, (int64_t)((uint64_t)value - (uint64_t)column->previous));
            column->previous = is_stepped(tag) ? value : 0;
        }
        buffer_put_varint(&encoder->layout, 0);
    }
    *ARRAY_PUSH(encoder->slices) = NO_SLICE;
    buffer_put_varint(&encoder->head, encoder->values_used);
    for (size_t i = 0; i < encoder->values_used; i++) {
        const struct value_column *column = &encoder->values.items[i];
        buffer_put_varint(&encoder->head, column->tag);
        buffer_put_varint(&encoder->head, column->bytes.size);
        *ARRAY_PUSH(encoder->slices) = buffer_slice(&column->bytes);
    }
    *ARRAY_PUSH(encoder->slices) = buffer_slice(&encoder->layout);
    encoder->slices.items[0] = buffer_slice(&encoder->head);
    label.type = BLOCK_ARGS;
    block_write_columns(writer, label, encoder->slices.items, encoder->slices.count);
}

/* A column of values while it is read. */
struct value_reader {
    struct arg latest;
    uint64_t size;
    struct cursor unread;
};

static struct arg read_tag(struct block_input *input, uint64_t tag)
{
    /* Version 1 had two bits for the type. */
    struct arg arg = arg_unpack_tag(input->version == 1 ? tag >> 2 << 4 | (tag & 3) : tag);
    arg.key = input_string(input, arg.key);
    input->is_from_later_version |= arg.type >= ARG_TYPE_COUNT;
    return arg;
}

/* An argument of a type from a later version is left out, as its value could mean anything. */
static void read_value(const struct block_input *input, struct value_reader *column, struct buffer *out)
{
    struct arg *arg = &column->latest;
    uint64_t stored = (uint64_t)cursor_signed(&column->unread);
    arg->value = (int64_t)(arg->type == ARG_NUMBER ? (uint64_t)arg->value + stored
                           : arg_is_string(*arg)   ? input_string(input, stored)
                                                   : stored);
    if (arg->type < ARG_TYPE_COUNT)
        args_put(out, *arg);
}

bool args_block_decode(struct block_input *input, struct packed_args *args)
{
    struct cursor block = cursor_over(input->contents);
    uint64_t column_count = cursor_varint(&block);
    if (column_count > cursor_left(&block))
        return false;
    struct value_reader *columns = xcalloc(column_count, sizeof *columns);
    for (size_t i = 0; i < column_count; i++) {
        columns[i].latest = read_tag(input, cursor_varint(&block));
        columns[i].size = cursor_varint(&block);
    }
    for (size_t i = 0; i < column_count; i++)
        columns[i].unread = cursor_over(cursor_bytes(&block, columns[i].size));

    while (args->ends.count < input->label.count && !block.failed) {
        uint64_t number = cursor_varint(&block);
        if (number == 0)
            *ARRAY_PUSH(args->ends) = (uint32_t)args->bytes.size;
        else if (number > column_count || cursor_left(&columns[number - 1].unread) == 0 ||
                 args->bytes.size > BLOCK_RAW_MAX_BYTES)
            cursor_fail(&block);
        else
            read_value(input, &columns[number - 1], &args->bytes);
    }
    free(columns);
    return !block.failed;
}

struct shape_sums span_block_write(struct span_encoder *encoder, struct block_writer *writer, uint64_t lane,
                                   uint64_t first, const struct span *spans, const struct packed_args *args)
{
    size_t count = args->ends.count;
    struct block_label label = {.type = BLOCK_SPANS,
                                .count = (uint32_t)count,
                                .lane = lane,
                                .first = first,
                                .start_ns = spans[0].start_ns,
                                .end_ns = spans[count - 1].end_ns};
    write_spans(encoder, writer, label, spans);
    if (args->bytes.size)
        write_args(encoder, writer, label, args);
    struct shape_sums sums = {.spans = spans, .items = encoder->shapes, .count = encoder->shape_count};
    if (writer->names)
        name_indexer_add(writer->names, &label, sums);
    return sums;
}
