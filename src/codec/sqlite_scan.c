#include "codec/sqlite_scan.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/memory.h"

#define WINDOW_BYTES (128 * KIB)

/* Places in the file's header, and then in a page's. */
enum {
    FILE_PAGE_SIZE = 16,
    FILE_RESERVED_BYTES = 20,
    FILE_CHANGES = 24,
    FILE_PAGE_COUNT = 28,
    FILE_ENCODING = 56,
    FILE_COUNT_IS_OF_CHANGE = 92,
    FILE_HEADER_BYTES = 100,
    PAGE_CELL_COUNT = 3,
    PAGE_LAST_CHILD = 8,
    LEAF_HEADER_BYTES = 8,
    INTERIOR_HEADER_BYTES = 12,
};

enum {
    ENCODING_UTF8 = 1,
    PAGE_MIN_BYTES = 512,
    PAGE_INTERIOR = 5,
    PAGE_LEAF = 13,
    /* A row that does not leave this much of a page goes on in other pages. */
    OVERFLOW_MARGIN_BYTES = 35,
};

/* How a value is stored, by its serial type. After these come two that are reserved, and then blobs and texts.
 */
static const struct number_layout {
    uint8_t type, bytes;
    uint8_t constant; /* its value, if it has no bytes */
} number_layouts[] = {{SQLITE_NULL, 0, 0},    {SQLITE_INTEGER, 1, 0}, {SQLITE_INTEGER, 2, 0},
                      {SQLITE_INTEGER, 3, 0}, {SQLITE_INTEGER, 4, 0}, {SQLITE_INTEGER, 6, 0},
                      {SQLITE_INTEGER, 8, 0}, {SQLITE_FLOAT, 8, 0},   {SQLITE_INTEGER, 0, 0},
                      {SQLITE_INTEGER, 0, 1}};

#define SERIAL_FIRST_BLOB 12

struct sqlite_scan {
    int fd;
    size_t page_bytes, usable_bytes;
    uint64_t page_count;
    uint64_t pages_listed;   /* more than the file has means a cycle */
    ARRAY(uint32_t) waiting; /* pages, the next one last */

    const char *leaf;
    size_t next_cell, cell_count;
    bool has_row;
    int64_t rowid;

    uint64_t window_first, window_count;
    char window[WINDOW_BYTES + sizeof(uint64_t)]; /* numbers are loaded as whole words */
};

static inline uint64_t word_at(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return be64toh(word);
}

static inline uint32_t number_at(const char *at, unsigned bytes)
{
    return (uint32_t)(word_at(at) >> (64 - 8 * bytes));
}

/* SQLite's varint has its highest bits first, and eight bits in its ninth byte. */
static inline uint64_t read_varint(struct cursor *cursor)
{
    if (__builtin_expect(cursor->at < cursor->end && (uint8_t)*cursor->at < 0x80, 1))
        return (uint8_t)*cursor->at++;
    uint64_t value = 0;
    for (unsigned size = 1; cursor->at < cursor->end; size++) {
        uint8_t byte = (uint8_t)*cursor->at++;
        if (size == 9)
            return value << 8 | byte;
        value = value << 7 | (byte & 0x7f);
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

struct sqlite_scan *sqlite_scan_new(int fd, uint32_t root_page)
{
    struct sqlite_scan *scan = xcalloc(1, sizeof *scan);
    scan->fd = fd;
    *ARRAY_PUSH(scan->waiting) = root_page;
    struct stat status;
    const char *header = scan->window;
    /* With no pages, it gives up at once. */
    if (fstat(fd, &status) != 0 || !file_read_at(fd, scan->window, FILE_HEADER_BYTES, 0) ||
        number_at(header + FILE_ENCODING, 4) != ENCODING_UTF8)
        return scan;
    size_t stated = number_at(header + FILE_PAGE_SIZE, 2);
    scan->page_bytes = stated == 1 ? 64 * KIB : stated;
    scan->usable_bytes = scan->page_bytes - number_at(header + FILE_RESERVED_BYTES, 1);
    if (scan->page_bytes >= PAGE_MIN_BYTES)
        scan->page_count = (uint64_t)status.st_size / scan->page_bytes;
    /* Pages beyond the stated count are of a change that was never completed. */
    if (number_at(header + FILE_CHANGES, 4) == number_at(header + FILE_COUNT_IS_OF_CHANGE, 4))
        scan->page_count = MIN_OF(scan->page_count, number_at(header + FILE_PAGE_COUNT, 4));
    return scan;
}

void sqlite_scan_free(struct sqlite_scan *scan)
{
    if (scan)
        free(scan->waiting.items);
    free(scan);
}

/* A table's pages mostly follow each other, and while they do, ever more are read at once. Page 1 is the
 * schema's. */
static const char *read_page(struct sqlite_scan *scan, uint64_t number)
{
    if (number < 2 || number > scan->page_count)
        return NULL;
    if (number - scan->window_first >= scan->window_count) {
        uint64_t wanted = number == scan->window_first + scan->window_count ? 2 * scan->window_count : 1;
        uint64_t most = MIN_OF(WINDOW_BYTES / scan->page_bytes, scan->page_count - number + 1);
        scan->window_first = number;
        scan->window_count = MIN_OF(wanted, most);
        if (!file_read_at(scan->fd, scan->window, scan->window_count * scan->page_bytes,
                          (number - 1) * scan->page_bytes))
            return NULL;
    }
    return scan->window + (number - scan->window_first) * scan->page_bytes;
}

/* From the cell's start to the end of the page. It has failed if the cell is not among the page's contents. */
static inline struct cursor cell_of(const struct sqlite_scan *scan, const char *page, size_t header_bytes,
                                    size_t index)
{
    size_t offset = number_at(page + header_bytes + 2 * index, 2);
    struct cursor cell = cursor_over((struct slice){page, scan->usable_bytes});
    cursor_bytes(&cell, offset);
    if (offset < header_bytes + 2 * scan->cell_count)
        cursor_fail(&cell);
    return cell;
}

static bool list_children(struct sqlite_scan *scan, const char *page)
{
    *ARRAY_PUSH(scan->waiting) = number_at(page + PAGE_LAST_CHILD, 4);
    for (size_t i = scan->cell_count; i-- > 0;) {
        struct cursor cell = cell_of(scan, page, INTERIOR_HEADER_BYTES, i);
        if (cursor_left(&cell) < sizeof(uint32_t))
            return false;
        *ARRAY_PUSH(scan->waiting) = number_at(cell.at, 4);
    }
    scan->pages_listed += scan->cell_count + 1;
    scan->cell_count = 0;
    return scan->pages_listed < scan->page_count;
}

/* An empty page is an empty table, or damage. SQLite can tell which. */
static bool enter_next_page(struct sqlite_scan *scan)
{
    const char *page = read_page(scan, scan->waiting.items[--scan->waiting.count]);
    if (!page)
        return false;
    scan->leaf = page;
    scan->next_cell = 0;
    scan->cell_count = number_at(page + PAGE_CELL_COUNT, 2);
    if (scan->cell_count == 0 || INTERIOR_HEADER_BYTES + 2 * scan->cell_count > scan->usable_bytes)
        return false;
    return page[0] == PAGE_LEAF || (page[0] == PAGE_INTERIOR && list_children(scan, page));
}

static inline void read_value(uint64_t serial, struct cursor *body, struct sqlite_value *value)
{
    if (__builtin_expect(serial < COUNT_OF(number_layouts), 1)) {
        /* With no branch, as a column's sizes change from row to row. */
        const struct number_layout *layout = &number_layouts[serial];
        int64_t stored = (int64_t)word_at(body->at) >> ((64 - 8 * layout->bytes) & 63);
        value->type = layout->type;
        value->integer = (stored & -(int64_t)(layout->bytes > 0)) | layout->constant;
        cursor_bytes(body, layout->bytes);
    } else if (serial >= SERIAL_FIRST_BLOB) {
        value->type = serial % 2 ? SQLITE_TEXT : SQLITE_BLOB;
        value->integer = 0;
        value->bytes = cursor_bytes(body, (serial - SERIAL_FIRST_BLOB) / 2);
    } else {
        cursor_fail(body);
    }
}

/* A record is the size of its header, the rest of that header, which says how each value is stored, and the
 * values. */
static bool read_record(struct slice record, struct sqlite_value *values, size_t count)
{
    struct cursor header = cursor_over(record), body = header;
    cursor_bytes(&body, read_varint(&header));
    header.end = body.at;
    for (size_t i = 0; i < count; i++)
        read_value(read_varint(&header), &body, &values[i]);
    return !header.failed && !body.failed && cursor_left(&header) == 0 && cursor_left(&body) == 0;
}

enum scan_result sqlite_scan_next(struct sqlite_scan *scan, struct sqlite_value *values, size_t count)
{
    while (scan->next_cell == scan->cell_count) {
        if (scan->waiting.count == 0)
            return SCAN_END;
        if (!enter_next_page(scan))
            return SCAN_GAVE_UP;
    }
    struct cursor cell = cell_of(scan, scan->leaf, LEAF_HEADER_BYTES, scan->next_cell++);
    uint64_t size = read_varint(&cell);
    int64_t rowid = (int64_t)read_varint(&cell);
    struct slice record = cursor_bytes(&cell, size);
    if (cell.failed || size + OVERFLOW_MARGIN_BYTES > scan->usable_bytes ||
        (scan->has_row && rowid <= scan->rowid))
        return SCAN_GAVE_UP;
    scan->has_row = true;
    scan->rowid = rowid;
    return read_record(record, values, count) ? SCAN_ROW : SCAN_GAVE_UP;
}
