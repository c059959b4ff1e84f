#include "query/reader-private.h"

#include <stdlib.h>

#include "vendors/vendors.h"

static struct trace_reader *reader_of_store(struct store *store, size_t memory_bytes)
{
    struct trace_reader *reader = xcalloc(1, sizeof *reader);
    reader->store = store;
    reader->cache = cache_new(store, &reader->notes);
    reader->has_joint_links =
        store_has_blocks(store, BLOCK_JOINT_LINKS_FROM) || store_has_blocks(store, BLOCK_JOINT_LINKS_TO);
    reader_set_memory(reader, memory_bytes);
    notes_merge(&reader->notes, &store->catalog.notes);
    return reader;
}

struct trace_reader *reader_of_plan(struct store_plan plan, const char *name, size_t memory_bytes,
                                    struct error *error)
{
    struct store *store = store_new(plan, name, memory_bytes, error);
    return store ? reader_of_store(store, memory_bytes) : NULL;
}

struct trace_reader *trace_open_as(int fd, const char *file_name, const char *trace_name, size_t memory_bytes,
                                   struct error *error)
{
    struct store_file *file = store_file_open(fd, file_name, error);
    struct trace_reader *reader =
        file ? reader_of_plan(store_plan_of_file(file), trace_name, memory_bytes, error) : NULL;
    store_file_release(file);
    return reader;
}

struct trace_reader *trace_open(int fd, const char *name, size_t memory_bytes, struct error *error)
{
    return trace_open_as(fd, name, name, memory_bytes, error);
}

struct trace_reader *reader_new(const struct trace_reader *other, size_t memory_bytes)
{
    store_retain(other->store);
    return reader_of_store(other->store, memory_bytes);
}

void reader_close(struct trace_reader *reader)
{
    if (!reader)
        return;
    name_search_free(reader->name_search);
    dictionary_free(&reader->possible_keys);
    cache_free(&reader->cache);
    notes_free(&reader->notes);
    store_release(reader->store);
    free(reader);
}

size_t reader_memory(const struct trace_reader *reader)
{
    return reader->memory_bytes;
}

void reader_set_memory(struct trace_reader *reader, size_t memory_bytes)
{
    reader->memory_bytes = memory_bytes;
    cache_set_memory(&reader->cache, memory_bytes);
}

void reader_set_watch(struct trace_reader *reader, struct reader_watch watch)
{
    reader->watch = watch;
}

bool reader_is_abandoned(const struct trace_reader *reader)
{
    return reader->watch.is_unwanted && reader->watch.is_unwanted(reader->watch.context);
}

const char *reader_trace_name(const struct trace_reader *reader)
{
    return reader->store->name;
}

const struct catalog *reader_catalog(const struct trace_reader *reader)
{
    return &reader->store->catalog;
}

note_list *reader_notes(struct trace_reader *reader)
{
    return &reader->notes;
}

const char *reader_damage(const struct trace_reader *reader)
{
    for (size_t i = 0; reader->cache.has_met_damage && i < reader->notes.count; i++)
        if (strcmp(reader->notes.items[i].code, "damaged-block") == 0)
            return reader->notes.items[i].message;
    return NULL;
}

struct slice reader_string(struct trace_reader *reader, uint32_t id)
{
    return cache_string(&reader->cache, id);
}

enum known_key reader_key(struct trace_reader *reader, uint32_t key)
{
    struct remembered_key *recent = &reader->recent_keys[key % RECENT_KEYS];
    if (recent->id != key) {
        struct slice text = reader_string(reader, key);
        enum known_key own = known_key_named(text);
        *recent = (struct remembered_key){.id = key, .key = own ? own : vendors_known_key(text)};
    }
    return recent->key;
}

struct track_set reader_tracks(const struct trace_reader *reader, uint32_t device, enum track_type type)
{
    return track_index_find(&reader->store->tracks, device, type);
}

bool reader_has_args(const struct trace_reader *reader)
{
    return store_has_blocks(reader->store, BLOCK_ARGS);
}

static bool has_string(struct trace_reader *reader, const char *text)
{
    const struct string_pool *strings = &reader->cache.strings;
    for (size_t entry = strings->first_entry; entry < strings->first_entry + strings->count; entry++) {
        const struct block_label *label = reader_label(reader, entry);
        for (uint32_t i = 0; i < MIN_OF(label->count, BLOCK_STRINGS_MAX); i++)
            if (slice_is(reader_string(reader, (uint32_t)label->first + i), text))
                return true;
    }
    return false;
}

bool reader_may_have_key(struct trace_reader *reader, const char *key)
{
    uint32_t *answer = dictionary_at(&reader->possible_keys, slice_of(key));
    if (*answer == DICTIONARY_ABSENT)
        *answer = reader_has_args(reader) && has_string(reader, key);
    return *answer;
}
