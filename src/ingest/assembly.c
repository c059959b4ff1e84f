#include "ingest/assembly.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/ordered_work.h"
#include "ingest/joining.h"
#include "ingest/side_index.h"
#include "query/stores.h"

/* Indexing needs little memory, but each thread has a reader. */
#define INDEXING_BYTES (16 * MIB)

/* Copies that borrow all they hold. */
typedef ARRAY(struct segment) segment_list;

static void list_segments(segment_list *list, const struct store_file *file)
{
    for (size_t i = 0; i < file->segments.count; i++)
        *ARRAY_PUSH(*list) = file->segments.items[i];
}

static void free_maps(struct time_map *maps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        time_map_free(&maps[i]);
    free(maps);
}

static bool too_many_files(const char *name, struct error *error)
{
    return error_set(error, ERROR_INPUT,
                     "%s: with it there are over %d files to read together, which is the limit", name,
                     SEGMENTS_MAX);
}

static struct store_file *make_join(const segment_list *segments, const note_list *notes, size_t memory_bytes,
                                    struct error *error)
{
    int fd = scratch_open(error);
    if (fd < 0)
        return NULL;
    struct block_writer writer;
    struct time_map *maps = xcalloc(segments->count, sizeof *maps);
    block_writer_open(&writer, fd);
    bool ok = joining_write(&writer, segments->items, segments->count, notes, memory_bytes, maps, error);
    block_writer_finish(&writer);
    free_maps(maps, segments->count);
    int failure = writer.failure;
    block_writer_free(&writer);
    struct store_file *join = store_file_open_join(fd, "a temporary file");
    if (ok && join && !failure)
        return join;
    store_file_release(join);
    errno = failure ? failure : EIO;
    if (ok)
        scratch_failed(error);
    return NULL;
}

static struct store_plan plan_joined(struct store_file *const *files, size_t count,
                                     const struct store_file *join)
{
    struct store_plan plan = store_plan_of_join(join);
    const struct time_map *map = join->maps.items;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < files[i]->segments.count; k++)
            store_plan_add(&plan, &files[i]->segments.items[k], map++)->hides_messages = true;
    return plan;
}

struct trace_reader *assembly_open(const struct stored_file *stored, size_t count, int join_fd,
                                   const char *name, size_t memory_bytes, struct error *error)
{
    struct store_file **files = xcalloc(count, sizeof(struct store_file *));
    struct store_file *join = join_fd < 0 ? NULL : store_file_open_join(join_fd, "gpuline's cache");
    segment_list segments = {0};
    note_list notes = {0};
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        if (!ok) {
            close(stored[i].fd);
        } else if ((files[i] = store_file_open(stored[i].fd, stored[i].name, error))) {
            list_segments(&segments, files[i]);
            joining_keep_notes(&notes, files[i]);
            ok = segments.count <= SEGMENTS_MAX || too_many_files(stored[i].name, error);
        } else {
            error_prefix(error, "%s", stored[i].name);
            ok = false;
        }
    }
    if (ok && (!join || join->maps.count != segments.count)) {
        store_file_release(join);
        join = make_join(&segments, &notes, memory_bytes, error);
    }
    struct trace_reader *reader =
        ok && join ? reader_of_plan(plan_joined(files, count, join), name, memory_bytes, error) : NULL;
    for (size_t i = 0; i < count; i++)
        store_file_release(files[i]);
    store_file_release(join);
    notes_free(&notes);
    free(segments.items);
    free(files);
    return reader;
}

struct assembly {
    char *name;
    size_t memory_bytes;
    struct block_writer writer;
    struct block_reader reader;
    size_t segment_count, track_count;
    note_list notes;
};

struct assembly *assembly_new(int fd, const char *name, size_t memory_bytes)
{
    struct assembly *assembly = xcalloc(1, sizeof *assembly);
    assembly->name = xstrdup(name);
    assembly->memory_bytes = memory_bytes;
    block_writer_open(&assembly->writer, fd);
    return assembly;
}

void assembly_free(struct assembly *assembly)
{
    if (!assembly)
        return;
    block_writer_free(&assembly->writer);
    block_reader_free(&assembly->reader);
    notes_free(&assembly->notes);
    free(assembly->name);
    free(assembly);
}

note_list *assembly_notes(struct assembly *assembly)
{
    return &assembly->notes;
}

static bool check_writer(const struct assembly *assembly, struct error *error)
{
    return !assembly->writer.failure || error_set(error, ERROR_OUTPUT, "cannot write %s: %s", assembly->name,
                                                  strerror(assembly->writer.failure));
}

/* Names and tracks come first, so that a file cut short can still be read. Tiles and busy times are made anew.
 */
/* Without these a reader only takes longer. */
static bool only_saves_time(enum block_type type)
{
    return type == BLOCK_TOTALS || type == BLOCK_NAME_TERMS || type == BLOCK_NAME_GROUP ||
           type == BLOCK_NAME_PIECE;
}

static void copy_segment(struct assembly *assembly, const struct segment *segment)
{
    static const enum block_type types[] = {
        BLOCK_STRINGS,    BLOCK_CATALOG,    BLOCK_SPANS,      BLOCK_ARGS,     BLOCK_TOTALS, BLOCK_NAME_TERMS,
        BLOCK_NAME_GROUP, BLOCK_NAME_PIECE, BLOCK_LINKS_FROM, BLOCK_LINKS_TO, BLOCK_NOTES};
    const block_directory *directory = &segment->directory;
    assembly->writer.segment = (uint16_t)assembly->segment_count++;
    for (size_t k = 0; k < COUNT_OF(types); k++) {
        for (size_t i = directory_find(directory, types[k], 0, 0);
             i < directory->count && directory->items[i].label.type == types[k] && !assembly->writer.failure;
             i++) {
            const struct directory_entry *entry = &directory->items[i];
            if (!(entry->label.flags & BLOCK_IS_PLACED) &&
                !block_copy(&assembly->writer, &assembly->reader, &segment->file->blocks, entry) &&
                !only_saves_time(types[k]))
                store_file_note_damage(segment->file, entry, &assembly->notes);
        }
    }
}

bool assembly_add(struct assembly *assembly, int fd, const char *name, struct error *error)
{
    struct store_file *file = store_file_open(fd, name, error);
    if (!file)
        return error_prefix(error, "%s", name);
    bool ok = file->blocks.version == STORE_VERSION ||
              error_set(error, ERROR_INPUT, "%s: it changed while it was read", name);
    joining_keep_notes(&assembly->notes, file);
    for (size_t i = 0; ok && i < file->segments.count; i++) {
        assembly->track_count += file->segments.items[i].catalog.tracks.count;
        if (assembly->segment_count == SEGMENTS_MAX)
            ok = too_many_files(name, error);
        else if (assembly->track_count > TRACKS_MAX)
            ok = error_set(error, ERROR_INPUT,
                           "%s: more than %d threads, streams and counters, which is the limit", name,
                           TRACKS_MAX);
        else
            copy_segment(assembly, &file->segments.items[i]);
    }
    store_file_release(file);
    return ok && check_writer(assembly, error);
}

struct indexing {
    struct assembly *assembly;
    struct side_index *indexes; /* by segment */
};

static void index_segment(void *context, size_t index)
{
    side_index_make(&((struct indexing *)context)->indexes[index]);
}

static bool collect_index(void *context, size_t index)
{
    struct indexing *indexing = context;
    struct block_writer *writer = &indexing->assembly->writer;
    writer->segment = (uint16_t)index;
    writer->flags = BLOCK_IS_PLACED;
    return side_index_move(&indexing->indexes[index], writer);
}

static bool write_indexes(struct assembly *assembly, const struct store_file *file, const struct time_map *maps,
                          struct error *error)
{
    size_t count = file->segments.count;
    struct indexing indexing = {.assembly = assembly, .indexes = xcalloc(count, sizeof *indexing.indexes)};
    for (size_t i = 0; i < count; i++)
        indexing.indexes[i] =
            (struct side_index){.segment = &file->segments.items[i],
                                .map = &maps[i],
                                .memory_bytes = MIN_OF(assembly->memory_bytes, INDEXING_BYTES)};
    bool ok = ordered_work_run(&(struct ordered_work){.task_count = count,
                                                      .most_threads = assembly->memory_bytes / INDEXING_BYTES,
                                                      .context = &indexing,
                                                      .work = index_segment,
                                                      .collect = collect_index});
    for (size_t i = count; i-- > 0;) {
        side_index_close(&indexing.indexes[i]);
        if (!ok && error_is_set(&indexing.indexes[i].failure))
            *error = indexing.indexes[i].failure;
    }
    free(indexing.indexes);
    return ok;
}

bool assembly_finish(struct assembly *assembly, struct error *error)
{
    assert(assembly->segment_count > 0);
    struct store_file *file = store_file_of_writer(&assembly->writer);
    if (!file)
        return check_writer(assembly, error);
    size_t count = file->segments.count;
    struct time_map *maps = xcalloc(count, sizeof *maps);
    bool ok = joining_write(&assembly->writer, file->segments.items, count, &assembly->notes,
                            assembly->memory_bytes, maps, error) &&
              write_indexes(assembly, file, maps, error);
    if (ok)
        block_writer_finish(&assembly->writer);
    free_maps(maps, count);
    store_file_release(file);
    return ok && check_writer(assembly, error);
}
