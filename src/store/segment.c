#include "store/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "model/catalog_items.h"
#include "model/link.h"
#include "store/upgrade.h"

void store_file_note_damage(const struct store_file *file, const struct directory_entry *entry,
                            note_list *notes)
{
    static const char *const contents[BLOCK_TYPES_END] = {
        [BLOCK_STRINGS] = "names",       [BLOCK_CATALOG] = "tracks",
        [BLOCK_SPANS] = "spans",         [BLOCK_ARGS] = "arguments",
        [BLOCK_LINKS_FROM] = "links",    [BLOCK_LINKS_TO] = "links",
        [BLOCK_TILE] = "tiles",          [BLOCK_COUNTER_TILE] = "tiles",
        [BLOCK_NOTES] = "notes",         [BLOCK_JOINT_LINKS_FROM] = "links",
        [BLOCK_JOINT_LINKS_TO] = "links"};
    unsigned type = entry->label.type;
    notes_add(notes, "damaged-block", 1,
              "%s: byte %" PRIu64 ": a block of %s is damaged and was left out; figures may be too low",
              file->name, entry->offset, type < BLOCK_TYPES_END && contents[type] ? contents[type] : "data");
}

static const struct directory_entry *only_entry(const block_directory *directory, enum block_type type)
{
    size_t index = directory_find(directory, type, 0, 0);
    return index < directory->count && directory->items[index].label.type == type ? &directory->items[index]
                                                                                  : NULL;
}

static bool read_items(struct segment *segment, struct block_reader *reader,
                       const struct directory_entry *entry)
{
    return block_read(reader, &segment->file->blocks, entry) &&
           catalog_decode(buffer_slice(&reader->contents), &segment->catalog);
}

static bool read_catalog(struct segment *segment, struct block_reader *reader, struct error *error)
{
    struct store_file *file = segment->file;
    const struct directory_entry *entry = only_entry(&segment->directory, BLOCK_CATALOG);
    if (!entry)
        return error_set(error, ERROR_INPUT,
                         "byte %" PRIu64 ": the file ends, and its list of tracks is missing",
                         file->blocks.size);
    if (!read_items(segment, reader, entry))
        return error_set(error, ERROR_INPUT, "byte %" PRIu64 ": its list of tracks is damaged", entry->offset);
    entry = only_entry(&segment->directory, BLOCK_NOTES);
    if (entry && !read_items(segment, reader, entry))
        store_file_note_damage(file, entry, &file->damage);
    if (file->blocks.version == 1) {
        give_streams_flags(&segment->catalog);
        give_holes_from_notes(&segment->catalog);
        catalog_mask_credentials(&segment->catalog, 0);
    }
    return true;
}

/* `before` is the last block of spans that was kept, or NULL. */
static bool can_follow(const struct block_label *label, const struct block_label *before)
{
    bool goes_on = before && before->lane == label->lane;
    return label->count > 0 && label->count <= BLOCK_SPANS_MAX && label->first < (uint64_t)INT64_MAX &&
           label->first >= (goes_on ? before->first + before->count : 0) &&
           label->start_ns >= (goes_on ? before->end_ns : 0) && label->end_ns >= label->start_ns &&
           label->end_ns < INT64_MAX;
}

/* Blocks of spans that break their lane's order leave the directory, so that searches can trust it. */
static void drop_misfits(struct segment *segment)
{
    block_directory *directory = &segment->directory;
    const struct block_label *before = NULL;
    size_t kept = directory_find(directory, BLOCK_SPANS, 0, 0), i = kept;
    for (; i < directory->count && directory->items[i].label.type == BLOCK_SPANS; i++) {
        const struct directory_entry *entry = &directory->items[i];
        if (lane_track(entry->label.lane) >= segment->catalog.tracks.count ||
            !can_follow(&entry->label, before)) {
            store_file_note_damage(segment->file, entry, &segment->file->damage);
            continue;
        }
        if (kept < i)
            directory->items[kept] = *entry;
        before = &directory->items[kept++].label;
    }
    if (kept < i)
        memmove(directory->items + kept, directory->items + i,
                (directory->count - i) * sizeof *directory->items);
    directory->count -= i - kept;
}

void join_block_write(struct block_writer *writer, const struct catalog *frame, const struct time_map *maps,
                      size_t count)
{
    struct buffer contents = {0};
    for (const struct time_map *map = maps; map < maps + count; map++) {
        buffer_put_signed(&contents, map->shift_ns);
        buffer_put_varint(&contents, map->knots.count);
        for (size_t i = 0; i < map->knots.count; i++) {
            buffer_put_signed(&contents, map->knots.items[i].source);
            buffer_put_signed(&contents, map->knots.items[i].reference_ns);
        }
    }
    catalog_encode(frame, &contents);
    notes_encode(&frame->notes, &contents);
    block_write(writer, (struct block_label){.type = BLOCK_JOIN, .count = (uint32_t)count},
                buffer_slice(&contents));
    buffer_free(&contents);
}

static struct time_map decode_map(struct cursor *cursor)
{
    struct time_map map = {.shift_ns = cursor_signed(cursor)};
    struct clock_knot before = {INT64_MIN, INT64_MIN};
    for (uint64_t count = cursor_varint(cursor); count > 0 && !cursor->failed; count--) {
        struct clock_knot knot = {.source = cursor_signed(cursor)};
        knot.reference_ns = cursor_signed(cursor);
        if (!time_is_valid(knot.source) || !time_is_valid(knot.reference_ns) || knot.source <= before.source ||
            knot.reference_ns <= before.reference_ns)
            cursor_fail(cursor);
        *ARRAY_PUSH(map.knots) = before = knot;
    }
    return map;
}

static uint16_t number_of(const struct segment *segment)
{
    return segment->directory.items[0].label.segment;
}

static bool read_join(struct store_file *file, struct block_reader *reader)
{
    const struct directory_entry *entry = only_entry(&file->join.directory, BLOCK_JOIN);
    if (!entry || !block_read(reader, &file->blocks, entry))
        return false;
    struct cursor cursor = cursor_over(buffer_slice(&reader->contents));
    while (file->maps.count < entry->label.count && !cursor.failed)
        *ARRAY_PUSH(file->maps) = decode_map(&cursor);
    return !cursor.failed && catalog_decode(cursor_rest(&cursor), &file->join.catalog);
}

/* False if the join is not of these segments. */
static bool give_maps(struct store_file *file)
{
    if (number_of(&file->segments.items[file->segments.count - 1]) >= file->maps.count)
        return false;
    for (size_t i = 0; i < file->segments.count; i++)
        file->segments.items[i].map = &file->maps.items[number_of(&file->segments.items[i])];
    /* The links count tracks through all segments, so with one of those lost they would join the wrong spans.
     */
    if (file->segments.count < file->maps.count) {
        file->join.directory.count = 0;
        notes_add(&file->damage, "damaged-block", 1,
                  "%s: some of the files that it was made of are lost, and with them all links between ranks",
                  file->name);
    }
    return true;
}

static void add_segment(struct store_file *file, block_directory blocks, struct block_reader *reader,
                        struct error *failure)
{
    struct segment segment = {.file = file, .directory = blocks};
    if (number_of(&segment) == JOIN_SEGMENT) {
        file->join = segment;
    } else if (read_catalog(&segment, reader, failure)) {
        drop_misfits(&segment);
        *ARRAY_PUSH(file->segments) = segment;
    } else {
        catalog_free(&segment.catalog);
    }
}

static bool read_segments(struct store_file *file, struct block_reader *reader, struct error *error)
{
    struct directory_entry *entries = file->directory.items;
    struct error failure = {0};
    for (size_t first = 0, after = 0; first < file->directory.count; first = after) {
        if (entries[file->directory.count - 1].label.segment == entries[first].label.segment)
            after = file->directory.count;
        while (after < file->directory.count && entries[after].label.segment == entries[first].label.segment)
            after++;
        add_segment(file, (block_directory){.items = entries + first, .count = after - first}, reader,
                    &failure);
    }
    if (file->segments.count == 0 && error_is_set(&failure))
        return error_set(error, failure.kind, "%s", failure.message);
    if (file->segments.count == 0)
        return read_catalog(&(struct segment){.file = file}, reader, error);
    notes_add(&file->damage, "damaged-block", error_is_set(&failure),
              "%s: %s for one of the files that it was made of, which is left out", file->name,
              failure.message);
    file->has_join = read_join(file, reader) && give_maps(file);
    return true;
}

static struct store_file *file_new(int fd, const char *name, struct error *error)
{
    struct store_file *file = xcalloc(1, sizeof *file);
    file->references = 1;
    file->name = xstrdup(name);
    if (block_file_open(&file->blocks, fd, error))
        return file;
    store_file_release(file);
    return NULL;
}

struct store_file *store_file_open(int fd, const char *name, struct error *error)
{
    struct store_file *file = file_new(fd, name, error);
    if (!file)
        return NULL;
    struct block_reader reader = {0};
    bool is_whole = block_read_directory(&reader, &file->blocks, &file->directory);
    notes_add(&file->damage, "truncated", !is_whole,
              "%s: byte %" PRIu64 ": the file is cut off or its index is damaged; every whole block was read",
              name, file->blocks.size);
    bool ok = read_segments(file, &reader, error);
    block_reader_free(&reader);
    if (!ok) {
        store_file_release(file);
        return NULL;
    }
    notes_add(&file->damage, "damaged-block", file->segments.count > 1 && !file->has_join,
              "%s: what joins its files is lost, so their clocks are not aligned and their ranks not linked; "
              "gpuline convert puts that right",
              name);
    return file;
}

struct store_file *store_file_open_join(int fd, const char *name)
{
    struct store_file *file = file_new(fd, name, &(struct error){0});
    if (!file)
        return NULL;
    struct block_reader reader = {0};
    bool is_whole = block_read_directory(&reader, &file->blocks, &file->directory);
    file->join = (struct segment){.file = file, .directory = file->directory};
    /* A join's blocks are listed last, so if the first is one, all are. */
    file->has_join =
        is_whole && file->directory.count && number_of(&file->join) == JOIN_SEGMENT && read_join(file, &reader);
    block_reader_free(&reader);
    if (file->has_join)
        return file;
    store_file_release(file);
    return NULL;
}

struct store_file *store_file_of_writer(struct block_writer *writer)
{
    block_writer_flush(writer);
    if (writer->failure)
        return NULL;
    block_writer_sort(writer);
    struct error error;
    struct store_file *file = file_new(fcntl(writer->fd, F_DUPFD_CLOEXEC, 0), "", &error);
    for (size_t i = 0; file && i < writer->directory.count; i++) {
        /* Links take much room, and no writer reads them back. */
        unsigned type = writer->directory.items[i].label.type;
        if (type != BLOCK_LINKS_FROM && type != BLOCK_LINKS_TO)
            *ARRAY_PUSH(file->directory) = writer->directory.items[i];
    }
    struct block_reader reader = {0};
    if (!file || !read_segments(file, &reader, &error)) {
        writer->failure = EIO;
        store_file_release(file);
        file = NULL;
    }
    block_reader_free(&reader);
    return file;
}

void store_file_retain(struct store_file *file)
{
    file->references++;
}

void store_file_release(struct store_file *file)
{
    if (!file || --file->references > 0)
        return;
    if (file->blocks.fd >= 0)
        close(file->blocks.fd);
    for (size_t i = 0; i < file->segments.count; i++)
        catalog_free(&file->segments.items[i].catalog);
    for (size_t i = 0; i < file->maps.count; i++)
        time_map_free(&file->maps.items[i]);
    free(file->maps.items);
    catalog_free(&file->join.catalog);
    notes_free(&file->damage);
    free(file->segments.items);
    free(file->directory.items);
    free(file->name);
    free(file);
}

bool store_file_is_sound(const struct store_file *file)
{
    struct block_reader reader = {0};
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < file->directory.count; i++)
        is_sound = block_is_sound(&reader, &file->blocks, &file->directory.items[i]);
    block_reader_free(&reader);
    return is_sound;
}
