#include "export/arrow_stream.h"

#include <errno.h>
#include <stdlib.h>

#include "base/dictionary.h"
#include "base/text.h"
#include "export/fields.h"
#include "export/span_columns.h"
#include "query/name_search.h"

#define BATCH_ROWS 65536
#define BATCH_TEXT_BYTES (64 * MIB)

/* Those that only some tables have. */
enum {
    COLUMN_VALUE = SPAN_COLUMN_COUNT, /* its cells are the bits of doubles */
    COLUMN_ARGUMENTS,
    COLUMNS_MAX,
};

struct table {
    struct span_cells row;
    struct selection selection;
    struct matcher *matcher;
    struct span_cursor *cursor;
    uint32_t next_track;
    size_t columns[COLUMNS_MAX], column_count;
    struct span_details details;
};

/* One column of a batch. Text is a dictionary, with each text once, as pandas requires. */
struct builder {
    uint8_t *validity;
    void *values;
    int64_t nulls;
    struct dictionary by_key, by_text;
    struct buffer offsets, texts;
};

static struct column column_at(const struct table *table, size_t place)
{
    size_t index = table->columns[place];
    if (index == COLUMN_VALUE)
        return (struct column){"value", CELL_INTEGER};
    return index == COLUMN_ARGUMENTS ? (struct column){"args", CELL_TEXT} : span_columns[index];
}

/* A consumer may move a child out, and release it later; so each node owns what it points to. */
#define RELEASE_AND_FREE(node)                                                                                 \
    do {                                                                                                       \
        if ((node) && (node)->release)                                                                         \
            (node)->release(node);                                                                             \
        free(node);                                                                                            \
    } while (0)

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        RELEASE_AND_FREE(schema->children[i]);
    RELEASE_AND_FREE(schema->dictionary);
    free(schema->children);
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i < array->n_children; i++)
        RELEASE_AND_FREE(array->children[i]);
    for (int64_t i = 0; i < array->n_buffers; i++)
        free((void *)array->buffers[i]);
    RELEASE_AND_FREE(array->dictionary);
    free(array->children);
    free(array->buffers);
    array->release = NULL;
}

static struct ArrowSchema *new_schema(const char *format, const char *name)
{
    struct ArrowSchema *schema = xmalloc(sizeof *schema);
    *schema = (struct ArrowSchema){
        .format = format, .name = name, .flags = ARROW_FLAG_NULLABLE, .release = release_schema};
    return schema;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    static const char *const formats[] = {[CELL_INTEGER] = "l", [CELL_BOOLEAN] = "b", [CELL_TEXT] = "i"};
    const struct table *table = stream->private_data;
    *out = (struct ArrowSchema){.format = "+s",
                                .name = "",
                                .n_children = (int64_t)table->column_count,
                                .children = xcalloc(COLUMNS_MAX, sizeof(void *)),
                                .release = release_schema};
    for (size_t i = 0; i < table->column_count; i++) {
        struct column column = column_at(table, i);
        out->children[i] =
            new_schema(table->columns[i] == COLUMN_VALUE ? "g" : formats[column.type], column.name);
        out->children[i]->dictionary = column.type == CELL_TEXT ? new_schema("u", "") : NULL;
    }
    return 0;
}

static uint32_t text_index(struct builder *builder, struct slice text)
{
    size_t start = builder->texts.size;
    text_put_valid(&builder->texts, text);
    uint32_t *index = dictionary_at(&builder->by_text, slice_from(buffer_slice(&builder->texts), start));
    if (*index != DICTIONARY_ABSENT) {
        builder->texts.size = start;
        return *index;
    }
    int32_t end = (int32_t)builder->texts.size;
    buffer_put_slice(&builder->offsets, KEY_OF(end));
    return *index = (uint32_t)builder->by_text.count - 1;
}

static uint32_t cell_index(struct table *table, struct builder *builder, size_t column, int64_t key)
{
    if (column == COLUMN_ARGUMENTS)
        return text_index(builder, buffer_slice(&table->details.args_json));
    uint32_t *index = dictionary_at(&builder->by_key, KEY_OF(key));
    if (*index == DICTIONARY_ABSENT)
        *index = text_index(builder, span_cell_text(table->row.reader, column, key));
    return *index;
}

static int64_t value_cell(const struct span *span)
{
    if (span->kind != KIND_COUNTER)
        return CELL_NULL;
    double value = span->flags & SPAN_REAL_VALUE ? span_real_value(span) : (double)span->amount;
    /* Minus zero has the bits of CELL_NULL. */
    int64_t bits = 0;
    if (value != 0)
        memcpy(&bits, &value, sizeof bits);
    return bits;
}

static int64_t cell_of(struct table *table, size_t column, const struct found_span *found)
{
    if (column < SPAN_COLUMN_COUNT)
        return table->row.cells[column];
    if (column == COLUMN_VALUE)
        return value_cell(&found->span);
    span_details_read(&table->details, table->row.reader, found, table->row.base_ns);
    return table->details.packed.size ? 0 : CELL_NULL;
}

/* Gives the bytes of text so far. */
static size_t add_row(struct table *table, struct builder *builders, size_t column_count, size_t row,
                      const struct found_span *found)
{
    size_t text_bytes = 0;
    span_cells_fill(&table->row, found);
    for (size_t i = 0; i < column_count; i++) {
        struct builder *builder = &builders[i];
        int64_t cell = cell_of(table, table->columns[i], found);
        enum cell_type type = column_at(table, i).type;
        builder->validity[row / 8] |= (cell != CELL_NULL) << row % 8;
        if (cell == CELL_NULL)
            builder->nulls++;
        else if (type == CELL_INTEGER)
            ((int64_t *)builder->values)[row] = cell;
        else if (type == CELL_BOOLEAN)
            ((uint8_t *)builder->values)[row / 8] |= cell << row % 8;
        else
            ((uint32_t *)builder->values)[row] = cell_index(table, builder, table->columns[i], cell);
        text_bytes += builder->texts.size;
    }
    return text_bytes;
}

static const struct found_span *next_span(struct table *table)
{
    struct trace_reader *reader = table->row.reader;
    for (;;) {
        for (const struct found_span *found; table->cursor && (found = span_cursor_next(table->cursor));)
            if (matcher_accepts(table->matcher, found))
                return found;
        span_cursor_free(table->cursor);
        table->cursor = NULL;
        if (table->next_track == reader_catalog(reader)->tracks.count)
            return NULL;
        table->cursor = span_cursor_new(reader, table->selection.range, table->selection.kinds);
        span_cursor_search(table->cursor, table->matcher);
        span_cursor_add_track(table->cursor, table->next_track++);
    }
}

static struct ArrowArray *new_array(size_t length, void *validity, void *values, void *texts)
{
    struct ArrowArray *array = xmalloc(sizeof *array);
    *array = (struct ArrowArray){.length = (int64_t)length,
                                 .n_buffers = 2 + (texts != NULL),
                                 .buffers = xcalloc(3, sizeof(void *)),
                                 .release = release_array};
    array->buffers[0] = validity;
    array->buffers[1] = values;
    array->buffers[2] = texts;
    return array;
}

static struct ArrowArray *finish_column(struct builder *builder, enum cell_type type, size_t rows)
{
    struct ArrowArray *array = new_array(rows, builder->validity, builder->values, NULL);
    array->null_count = builder->nulls;
    if (type == CELL_TEXT) {
        buffer_reserve(&builder->texts, 1);
        array->dictionary = new_array(builder->by_text.count, NULL, builder->offsets.data, builder->texts.data);
    }
    dictionary_free(&builder->by_key);
    dictionary_free(&builder->by_text);
    return array;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    struct table *table = stream->private_data;
    const size_t column_count = table->column_count;
    struct builder builders[COLUMNS_MAX] = {0};
    for (size_t i = 0; i < column_count; i++) {
        bool is_text = column_at(table, i).type == CELL_TEXT;
        builders[i].validity = xcalloc(BATCH_ROWS / 8, 1);
        builders[i].values = xcalloc(BATCH_ROWS, is_text ? sizeof(int32_t) : sizeof(int64_t));
        buffer_append(&builders[i].offsets, &(int32_t){0}, is_text ? sizeof(int32_t) : 0);
    }
    size_t rows = 0, text_bytes = 0;
    for (const struct found_span *found;
         rows < BATCH_ROWS && text_bytes < BATCH_TEXT_BYTES && (found = next_span(table));)
        text_bytes = add_row(table, builders, column_count, rows++, found);
    *out = (struct ArrowArray){.length = (int64_t)rows,
                               .n_buffers = 1,
                               .n_children = (int64_t)column_count,
                               .buffers = xcalloc(1, sizeof(void *)),
                               .children = xcalloc(COLUMNS_MAX, sizeof(void *)),
                               .release = release_array};
    for (size_t i = 0; i < column_count; i++)
        out->children[i] = finish_column(&builders[i], column_at(table, i).type, rows);
    if (rows == 0)
        release_array(out);
    return rows == 0 && stream->get_last_error(stream) ? EIO : 0;
}

/* A table has no place for a note, so damage ends it with an error, after all that could be read. */
static const char *get_last_error(struct ArrowArrayStream *stream)
{
    return reader_damage(((struct table *)stream->private_data)->row.reader);
}

static void release(struct ArrowArrayStream *stream)
{
    struct table *table = stream->private_data;
    span_cursor_free(table->cursor);
    matcher_free(table->matcher);
    span_details_free(&table->details);
    selection_free(&table->selection);
    reader_close(table->row.reader);
    free(table);
    stream->release = NULL;
}

void arrow_stream_open(struct ArrowArrayStream *stream, struct trace_reader *reader, struct selection selection,
                       bool absolute, bool arguments)
{
    struct table *table = xmalloc(sizeof *table);
    *table = (struct table){.row = {.reader = reader, .base_ns = time_base(reader, absolute)},
                            .selection = selection};
    for (size_t column = 0; column < SPAN_COLUMN_COUNT; column++)
        table->columns[table->column_count++] = column;
    if (selection.kinds & KIND_BIT(KIND_COUNTER))
        table->columns[table->column_count++] = COLUMN_VALUE;
    if (arguments)
        table->columns[table->column_count++] = COLUMN_ARGUMENTS;
    table->matcher = matcher_new(reader, &table->selection);
    *stream = (struct ArrowArrayStream){.get_schema = get_schema,
                                        .get_next = get_next,
                                        .get_last_error = get_last_error,
                                        .release = release,
                                        .private_data = table};
}
