#include "export/jobs_json.h"

#include "base/decimal.h"
#include "codec/quote.h"
#include "export/fields.h"
#include "query/links.h"

static void put_known(struct buffer *out, const char *key, int64_t value, int64_t base)
{
    json_put_integer(out, key, saturating_add(value, base), value != UNKNOWN);
}

static void open_object(struct buffer *out, struct store *store, bool is_first, const struct ring_share *owner)
{
    const struct track *track = &store->catalog.tracks.items[owner->track];
    buffer_put_string(out, is_first ? "\n{\"ring\":" : ",\n{\"ring\":");
    quote_json_string(out, track->name);
    json_put_string(
        out, "device",
        slice_of(track->device == NO_INDEX ? "" : store->catalog.devices.items[track->device].name));
    put_known(out, "pid", owner->pid, 0);
    put_known(out, "tgid", owner->tgid, 0);
    json_put_optional_string(out, "process", store_string(store, owner->name), owner->pid != UNKNOWN);
}

void ring_shares_put_json(struct buffer *out, struct store *store, const struct ring_shares *shares)
{
    buffer_put_string(out, ",\n\"shares\":[");
    for (size_t i = 0; i < shares->all.count; i++) {
        const struct ring_share *share = &shares->all.items[i];
        open_object(out, store, i == 0, share);
        put_known(out, "jobs", (int64_t)share->jobs, 0);
        put_known(out, "software_queue_ns", share->software_ns, 0);
        put_known(out, "hardware_queue_ns", share->hardware_ns, 0);
        put_known(out, "executing_ns", share->executing_ns, 0);
        buffer_put_char(out, '}');
    }
    buffer_put_char(out, ']');
}

void jobs_write_json(struct writer *writer, struct store *store, struct time_range range, bool absolute,
                     const struct ring_shares *shares)
{
    struct buffer *out = &writer->text, storage = {0};
    int64_t base_ns = time_base(store, absolute);
    buffer_put_char(out, '{');
    json_put_origin(out, &store->catalog);
    buffer_put_string(out, ",\"jobs\":[");
    struct span_cursor *cursor = query_tracks_of_type(store, TRACK_RING, range);
    bool is_first = true;
    for (const struct found_span *found; writer_drain(writer) && (found = span_cursor_next(cursor));
         is_first = false) {
        struct job_stages job = query_job(store, found, &storage);
        open_object(out, store, is_first,
                    &(struct ring_share){found->span.track, found->span.name, job.pid, job.tgid});
        put_known(out, "context", job.context, 0);
        put_known(out, "seqno", job.seqno, 0);
        put_known(out, "submit_ns", job.submit_ns, base_ns);
        put_known(out, "run_ns", job.run_ns, base_ns);
        put_known(out, "start_ns", job.start_ns, base_ns);
        put_known(out, "end_ns", job.end_ns, base_ns);
        struct found_span call;
        bool has_call = query_launcher(store, found->ref, &call);
        json_put_optional_string(out, "call", store_string(store, has_call ? call.span.name : 0), has_call);
        json_put_integer(out, "call_start_ns", has_call ? saturating_add(call.span.start_ns, base_ns) : 0,
                         has_call);
        buffer_put_char(out, '}');
    }
    span_cursor_free(cursor);
    buffer_free(&storage);
    buffer_put_char(out, ']');
    ring_shares_put_json(out, store, shares);
    json_put_notes(out, &store->catalog.notes);
    buffer_put_string(out, "}\n");
}
