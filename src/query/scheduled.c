#include "query/scheduled.h"

#include "base/decimal.h"

struct job_stages query_job(struct store *store, const struct found_span *found, struct buffer *storage)
{
    const struct span *span = &found->span;
    struct job_stages job = {UNKNOWN, UNKNOWN, UNKNOWN,        UNKNOWN,
                             UNKNOWN, UNKNOWN, span->start_ns, span->end_ns};
    const struct {
        const char *key;
        int64_t *value;
    } wanted[] = {{ARG_KEY_CONTEXT, &job.context},  {ARG_KEY_SEQNO, &job.seqno},
                  {ARG_KEY_PID, &job.pid},          {ARG_KEY_TGID, &job.tgid},
                  {ARG_KEY_QUEUED, &job.submit_ns}, {ARG_KEY_SUBMITTED, &job.run_ns},
                  {ARG_KEY_STARTED, &job.start_ns}};
    struct cursor args = query_args(store, found->ref, storage);
    for (struct arg arg; args_next(&args, &arg);) {
        struct slice key = store_string(store, arg.key);
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            if (slice_is(key, wanted[i].key))
                *wanted[i].value =
                    arg.type == ARG_TIME
                        ? MIN_OF(MAX_OF(saturating_add(span->start_ns, arg.value), 0), span->end_ns)
                        : arg.value;
    }
    if (span->flags & SPAN_UNFINISHED)
        job.end_ns = UNKNOWN;
    if (job.end_ns == UNKNOWN || job.run_ns == UNKNOWN)
        job.start_ns = UNKNOWN;
    return job;
}

struct absence query_absence(struct store *store, const struct found_span *found, struct buffer *storage)
{
    static const char *const reasons[] = {"", AFTER_PREEMPTION, AFTER_SLEEP, AFTER_BLOCKING};
    struct absence absence = {ABSENCE_UNKNOWN, found->span.start_ns, 0};
    struct cursor args = query_args(store, found->ref, storage);
    for (struct arg arg; args_next(&args, &arg);) {
        struct slice key = store_string(store, arg.key);
        if (slice_is(key, ARG_KEY_QUEUED)) {
            absence.ready_ns = saturating_add(absence.ready_ns, MIN_OF(arg.value, 0));
        } else if (slice_is(key, ARG_KEY_BY)) {
            absence.by = (uint32_t)arg.value;
        } else if (slice_is(key, ARG_KEY_AFTER)) {
            int reason = name_index(reasons, COUNT_OF(reasons), store_string(store, (uint32_t)arg.value));
            absence.reason = (enum absence_reason)MAX_OF(reason, 0);
        }
    }
    return absence;
}

bool query_has_tracks(const struct store *store, enum track_type type)
{
    return store->extents[type].from_ns != INT64_MAX;
}

struct span_cursor *query_tracks_of_type(struct store *store, enum track_type type, struct time_range range)
{
    struct span_cursor *cursor = span_cursor_new(store, range, KINDS_ALL);
    for (uint32_t track = 0; track < store->catalog.tracks.count; track++)
        if (store->catalog.tracks.items[track].type == type)
            span_cursor_add_track(cursor, track);
    return cursor;
}
