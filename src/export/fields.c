#include "export/fields.h"

#include <inttypes.h>
#include <math.h>

#include "base/decimal.h"
#include "codec/quote.h"

void json_put_key(struct buffer *out, const char *key)
{
    buffer_put_string(out, ",\"");
    buffer_put_string(out, key);
    buffer_put_string(out, "\":");
}

void json_put_integer(struct buffer *out, const char *key, int64_t value, bool known)
{
    json_put_key(out, key);
    if (known)
        integer_write(out, value);
    else
        buffer_put_string(out, "null");
}

void json_put_string(struct buffer *out, const char *key, struct slice text)
{
    json_put_key(out, key);
    quote_json(out, text);
}

void json_put_optional_string(struct buffer *out, const char *key, struct slice text, bool known)
{
    if (known)
        json_put_string(out, key, text);
    else
        json_put_integer(out, key, 0, false);
}

void json_put_origin(struct buffer *out, const struct catalog *catalog)
{
    if (catalog_has_times(catalog))
        buffer_printf(out, "\"origin_ns\":\"%" PRId64 "\"", catalog->origin_ns);
    else
        buffer_put_string(out, "\"origin_ns\":null");
}

void json_put_notes(struct buffer *out, const note_list *notes)
{
    buffer_put_string(out, ",\n\"notes\":[");
    for (size_t i = 0; i < notes->count; i++) {
        buffer_put_string(out, i ? ",\n {\"code\":" : "\n {\"code\":");
        quote_json_string(out, notes->items[i].code);
        json_put_integer(out, "count", (int64_t)notes->items[i].count, true);
        json_put_string(out, "message", slice_of(notes->items[i].message));
        buffer_put_char(out, '}');
    }
    buffer_put_char(out, ']');
}

void put_counter_value(struct buffer *out, const struct span *span)
{
    if (!(span->flags & SPAN_REAL_VALUE))
        integer_write(out, span->amount);
    else if (isfinite(span_real_value(span)))
        real_write(out, span_real_value(span));
    else
        buffer_put_string(out, "null");
}

static void put_stage(struct span_details *details, struct slice key, int64_t time_ns)
{
    integer_write(&details->args_json, time_ns);
    if (slice_is(key, ARG_KEY_QUEUED)) {
        details->has_queued = true;
        details->queued_ns = time_ns;
    } else if (slice_is(key, ARG_KEY_SUBMITTED)) {
        details->has_submitted = true;
        details->submitted_ns = time_ns;
    }
}

void span_details_read(struct span_details *details, struct store *store, const struct found_span *found,
                       int64_t base_ns)
{
    struct buffer *out = &details->args_json;
    out->size = 0;
    details->has_queued = details->has_submitted = false;
    buffer_put_char(out, '{');
    struct cursor cursor = query_args(store, found->ref, &details->packed);
    for (struct arg arg; args_next(&cursor, &arg);) {
        if (out->size > 1)
            buffer_put_char(out, ',');
        struct slice key = store_string(store, arg.key);
        quote_json(out, key);
        buffer_put_char(out, ':');
        if (arg.type == ARG_NUMBER)
            decimal_write(out, arg.value, arg.places);
        else if (arg.type == ARG_TIME)
            put_stage(details, key, saturating_add(saturating_add(found->span.start_ns, base_ns), arg.value));
        else
            (arg.type == ARG_TEXT ? quote_json : quote_json_value)(out,
                                                                   store_string(store, (uint32_t)arg.value));
    }
    buffer_put_char(out, '}');
}

void span_details_free(struct span_details *details)
{
    buffer_free(&details->args_json);
    buffer_free(&details->packed);
}

void put_span_id(struct buffer *out, struct span_ref ref)
{
    buffer_printf(out, "\"%" PRIu32 ".%" PRIu32 ".%" PRIu64 "\"", lane_track(ref.lane), lane_depth(ref.lane),
                  ref.index);
}
