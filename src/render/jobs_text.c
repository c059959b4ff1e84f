#include "render/jobs_text.h"

#include "base/decimal.h"
#include "base/units.h"
#include "export/fields.h"
#include "render/table.h"

#define CELLS_AT_ONCE 100000

static void put_number(struct text_table *table, int64_t value, unsigned places)
{
    struct buffer text = {0};
    if (value == UNKNOWN)
        buffer_put_char(&text, '-');
    else
        decimal_write(&text, value, places);
    table_put(table, buffer_slice(&text));
    buffer_free(&text);
}

static void put_stage(struct text_table *table, int64_t from_ns, int64_t to_ns)
{
    table_put(table,
              slice_of(from_ns == UNKNOWN || to_ns == UNKNOWN ? "-" : duration_text(to_ns - from_ns).text));
}

static void put_ring(struct text_table *table, const struct catalog *catalog, uint32_t index)
{
    const struct track *track = &catalog->tracks.items[index];
    bool with_device = catalog->devices.count > 1 && track->device != NO_INDEX;
    table_printf(table, "%s%s%s", with_device ? catalog->devices.items[track->device].name : "",
                 with_device ? " " : "", track->name);
}

/* Its time on the ring is known. Its submission may not be, as some drivers do not report that. */
static bool is_whole(const struct job_stages *job)
{
    return job->start_ns != UNKNOWN;
}

static void put_job(struct text_table *table, struct trace_reader *reader, const struct found_span *found,
                    const struct job_stages *job, bool absolute)
{
    put_number(table, saturating_add(found->span.start_ns, time_base(reader, absolute)), absolute ? 0 : 6);
    put_stage(table, job->submit_ns, job->run_ns);
    put_stage(table, job->run_ns, job->start_ns);
    put_stage(table, job->start_ns, job->end_ns);
    put_ring(table, reader_catalog(reader), found->span.track);
    put_number(table, job->context, 0);
    put_number(table, job->seqno, 0);
    put_number(table, job_owner(job), 0);
    table_put(table, reader_string(reader, found->span.name));
}

static void put_jobs(struct writer *writer, const struct terminal *terminal, struct trace_reader *reader,
                     struct time_range range, bool absolute, bool of_whole_jobs)
{
    struct text_table table = {.terminal = terminal, .uncut = true};
    struct buffer storage = {0};
    uint64_t count = 0;
    struct span_cursor *cursor = query_tracks_of_type(reader, TRACK_RING, range);
    for (const struct found_span *found; writer_drain(writer) && (found = span_cursor_next(cursor));) {
        struct job_stages job = query_job(reader, found, &storage);
        if (is_whole(&job) != of_whole_jobs)
            continue;
        if (count++ == 0) {
            buffer_put_char(&writer->text, '\n');
            terminal_put_heading(terminal, &writer->text,
                                 slice_of(of_whole_jobs ? "Jobs" : "Jobs that the trace has only a part of"));
            table_set_columns(&table, absolute ? "start (ns)" : "start (ms)");
            table_set_columns(&table, "sw queue|hw queue|executing|<ring|context|seqno|pid|<process");
        }
        put_job(&table, reader, found, &job, absolute);
        if (table.cell_count >= CELLS_AT_ONCE)
            table_flush(&table, &writer->text);
    }
    span_cursor_free(cursor);
    buffer_free(&storage);
    if (count)
        table_finish(&table, &writer->text);
}

void jobs_write_text(struct writer *writer, const struct terminal *terminal, struct trace_reader *reader,
                     struct time_range range, bool absolute)
{
    put_jobs(writer, terminal, reader, range, absolute, true);
    put_jobs(writer, terminal, reader, range, absolute, false);
}

static void put_left_out(struct buffer *out, const struct ring_shares *shares)
{
    if (shares->unrecorded_ns || shares->jobs_left_out)
        buffer_printf(out, "%sLeft out: %s in which events are missing, and %s job%s there\n",
                      shares->all.count ? "  " : "\n", duration_text(shares->unrecorded_ns).text,
                      count_text(shares->jobs_left_out).text, plural(shares->jobs_left_out));
}

void ring_shares_write_text(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                            const struct ring_shares *shares)
{
    if (shares->all.count == 0) {
        put_left_out(out, shares);
        return;
    }
    struct buffer heading = {0};
    buffer_printf(&heading, "Who held each ring, over %s", duration_text(shares->watched_ns).text);
    if (out->size)
        buffer_put_char(out, '\n');
    terminal_put_heading(terminal, out, buffer_slice(&heading));
    buffer_free(&heading);
    struct text_table table = {.terminal = terminal};
    table_set_columns(&table, "<ring|jobs|executing|share|sw queue|hw queue|pid|<process");
    for (size_t i = 0; i < shares->by_process.count; i++) {
        const struct ring_share *share = &shares->by_process.items[i];
        put_ring(&table, reader_catalog(reader), share->track);
        table_put(&table, slice_of(count_text(share->jobs).text));
        int64_t timed = ring_share_is_timed(share) ? 0 : UNKNOWN;
        put_stage(&table, timed, share->executing_ns);
        table_put(
            &table,
            slice_of(timed == UNKNOWN ? "-" : percent_text(share->executing_ns, shares->watched_ns).text));
        put_stage(&table, share->software_ns ? 0 : UNKNOWN, share->software_ns);
        put_stage(&table, timed, share->hardware_ns);
        put_number(&table, share->pid, 0);
        table_put(&table, reader_string(reader, share->name));
    }
    table_finish(&table, out);
    put_left_out(out, shares);
}
