#include "serve/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/progress.h"
#include "export/fields.h"
#include "query/links.h"
#include "render/palette.h"
#include "serve/assets.h"
#include "serve/request.h"

/* A browser holds it all as objects. */
#define REPORT_EVENTS_MAX 300000
#define REPORT_JSON_MAX_BYTES (256 * MIB)
#define ADVICE "choose less with --from and --to"

static void put_stored_span(struct buffer *out, struct store *store, const struct found_span *found,
                            struct time_range range)
{
    const struct span *span = &found->span;
    put_span_fields(out, store, found);
    buffer_printf(out, ",\"look\":%d,\"from\":%" PRId64 ",\"edges\":[",
                  (int)look_of(span->kind, span->direction, span->flags), span->start_ns);
    struct span_links links = query_links(store, found->ref, range);
    size_t count = 0;
    for (struct found_link link; query_next_link(&links, &link);) {
        buffer_put_string(out, count++ ? ",[" : "[");
        put_span_id(out, link.other.ref);
        buffer_printf(out, ",\"%s\",%s]", link_type_names[link.link.type],
                      link.side == LINK_TO ? "true" : "false");
    }
    buffer_put_string(out, "]}");
}

static bool put_contents(struct writer *writer, struct store *store, struct time_range range, bool has_range,
                         struct error *error)
{
    struct buffer *out = &writer->text;
    uint64_t events = query_event_count(store, range), count = 0;
    if (events > REPORT_EVENTS_MAX)
        return error_set(error, ERROR_USAGE,
                         "a report holds at most %d events, and this has %" PRIu64 "; " ADVICE,
                         REPORT_EVENTS_MAX, events);
    buffer_put_string(out, "{\"trace\":");
    put_outline(out, store, has_range ? range : (struct time_range){0});
    json_put_integer(out, "from", range.from_ns, true);
    json_put_integer(out, "to", range.to_ns, true);
    json_put_key(out, "frames");
    if (!put_frames(writer, store, range, error))
        return false;
    json_put_key(out, "path");
    put_path(out, store, range);
    json_put_key(out, "explain");
    if (!put_findings(out, store, range, error))
        return false;
    buffer_put_string(out, ",\"spans\":[");
    struct span_cursor *cursor = span_cursor_new(store, range, KINDS_ALL);
    span_cursor_add_all(cursor);
    for (const struct found_span *found;
         out->size <= REPORT_JSON_MAX_BYTES && (found = span_cursor_next(cursor));) {
        buffer_put_string(out, count ? "," : "");
        put_stored_span(out, store, found, range);
        progress_step("writing", count++, events);
    }
    span_cursor_free(cursor);
    buffer_put_string(out, "]}");
    return out->size <= REPORT_JSON_MAX_BYTES ||
           error_set(error, ERROR_USAGE, "a report holds at most %zu MiB of names and arguments; " ADVICE,
                     (size_t)(REPORT_JSON_MAX_BYTES / MIB));
}

static void put_base64(struct buffer *out, const unsigned char *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < size; i += 3) {
        uint32_t bits = 0;
        for (size_t k = 0; k < 3; k++)
            bits = bits << 8 | (i + k < size ? bytes[i + k] : 0);
        for (size_t k = 0; k < 4; k++)
            buffer_put_char(out, i + k <= size ? digits[bits >> (18 - 6 * k) & 63] : '=');
    }
}

/* As base64, no text from the trace can end the element that holds it. */
static bool put_packed(struct buffer *out, struct slice contents, struct error *error)
{
    uLongf size = compressBound(contents.size);
    unsigned char *packed = xmalloc(size);
    bool ok = compress(packed, &size, (const Bytef *)contents.data, contents.size) == Z_OK;
    if (ok)
        put_base64(out, packed, size);
    free(packed);
    return ok || error_set(error, ERROR_OUTPUT, "there is no memory to compress the report");
}

bool report_write(struct writer *writer, struct store *store, struct time_range range, bool has_range,
                  struct error *error)
{
    struct writer contents = writer_open(-1, false);
    struct buffer *out = &writer->text;
    bool ok = put_contents(&contents, store, range, has_range, error);
    if (ok) {
        /* The page, with its style and script in place of the lines that would fetch them. */
        const char *links = strstr(viewer_page, "<link rel=\"stylesheet\"");
        buffer_append(out, viewer_page, (size_t)(links - viewer_page));
        buffer_printf(
            out,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
            "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n<style>%s</style>\n"
            "<script type=\"module\">%s</script>\n<script type=\"text/plain\" id=\"report\">",
            viewer_style, viewer_script);
        ok = put_packed(out, buffer_slice(&contents.text), error);
        buffer_printf(out, "</script>\n%s", strstr(viewer_page, "</head>"));
    }
    buffer_free(&contents.text);
    return ok;
}
