/* A tool's table of strings, by their numbers. The texts wait in a temporary file, as the table may be larger
 * than the budget. */
#include <stdlib.h>
#include <unistd.h>

#include "base/decimal.h"
#include "base/file.h"
#include "import/database/database.h"
#include "vendors/vendors.h"

#define HELD_MAX_BYTES (4 * MIB)

struct entry {
    uint64_t offset;
    uint32_t size, name; /* `name` is in the sink, once it has been used in this `form` */
    uint8_t form;
    bool records_event;
};

struct string_ids {
    struct dictionary places;
    ARRAY(struct entry) entries;
    uint64_t first_id;
    bool is_irregular; /* else the ids count up from the first, and give the places */
    int fd;
    uint64_t written;
    struct buffer held, text; /* `held` follows what was written */
};

void database_load_strings(struct database *database, const char *table, const char *columns)
{
    if (!database->strings) {
        database->strings = xcalloc(1, sizeof *database->strings);
        database->strings->fd = -1;
    }
    struct string_ids *strings = database->strings;
    struct error ignored;
    for (struct rows rows = database_select(database, table, columns, NULL); rows_next(&rows);) {
        int64_t id = row_integer(&rows, 0);
        struct slice text = row_text(&rows, 1);
        strings->is_irregular |=
            strings->entries.count && (uint64_t)id - strings->first_id != strings->entries.count;
        strings->first_id = strings->entries.count ? strings->first_id : (uint64_t)id;
        *dictionary_at(&strings->places, KEY_OF(id)) = (uint32_t)strings->entries.count;
        *ARRAY_PUSH(strings->entries) =
            (struct entry){.offset = strings->written + strings->held.size, .size = (uint32_t)text.size};
        buffer_put_slice(&strings->held, text);
        /* If there is no room on disk, they stay in memory. */
        if (strings->held.size > HELD_MAX_BYTES &&
            (strings->fd >= 0 || (strings->fd = scratch_open(&ignored)) >= 0) &&
            pwrite(strings->fd, strings->held.data, strings->held.size, (off_t)strings->written) ==
                (ssize_t)strings->held.size) {
            strings->written += strings->held.size;
            strings->held.size = 0;
        }
    }
}

static struct entry *entry_of(const struct database *database, int64_t id)
{
    const struct string_ids *strings = database->strings;
    if (!strings)
        return NULL;
    uint64_t place =
        strings->is_irregular ? dictionary_get(&strings->places, KEY_OF(id)) : (uint64_t)id - strings->first_id;
    return place < strings->entries.count ? &strings->entries.items[place] : NULL;
}

struct slice database_string(struct database *database, int64_t id)
{
    struct string_ids *strings = database->strings;
    const struct entry *entry = entry_of(database, id);
    if (!entry)
        return NO_SLICE;
    if (entry->offset >= strings->written)
        return (struct slice){buffer_slice(&strings->held).data + (entry->offset - strings->written),
                              entry->size};
    char *text = buffer_reserve(&strings->text, entry->size);
    return file_read_at(strings->fd, text, entry->size, entry->offset) ? (struct slice){text, entry->size}
                                                                       : NO_SLICE;
}

struct slice call_without_version(struct slice name)
{
    const char *mark = memrchr(name.data, '_', name.size);
    size_t stem = mark ? (size_t)(mark - name.data) : 0;
    int64_t version;
    bool has_version = mark && stem + 2 < name.size && mark[1] == 'v' &&
                       integer_parse(slice_from(name, stem + 2), &version) && version >= 1000;
    return has_version ? (struct slice){name.data, stem} : name;
}

bool database_name_span(struct database *database, struct span *span, int64_t id, enum name_form form)
{
    struct entry *entry = entry_of(database, id);
    struct sink *sink = database->import->sink;
    if (!entry) {
        span->name = sink_intern(sink, slice_of("(unnamed)"));
        return false;
    }
    if (!entry->name || entry->form != form) {
        struct slice text = database_string(database, id);
        struct buffer *args = &database->trace->args;
        size_t args_size = args->size;
        if (form == NAME_KERNEL)
            sink_name_kernel(sink, span, text);
        else if (form == NAME_REGION)
            span->name = import_region_name(sink, args, text);
        else
            span->name = sink_intern(sink, form == NAME_CALL ? call_without_version(text) : text);
        /* A name that gives arguments must give them each time. */
        if (args->size > args_size)
            return false;
        entry->name = span->name;
        entry->form = (uint8_t)form;
        entry->records_event = vendors_meaning_of(text).role == CALL_RECORD_EVENT;
    }
    span->name = entry->name;

    return entry->records_event;
}

void string_ids_free(struct string_ids *strings)
{
    if (!strings)
        return;
    if (strings->fd >= 0)
        close(strings->fd);
    dictionary_free(&strings->places);
    free(strings->entries.items);
    buffer_free(&strings->held);
    buffer_free(&strings->text);
    free(strings);
}
