#include "sql/tables.h"

#include <math.h>

#include "base/decimal.h"
#include "base/text.h"

static void give_number(sqlite3_context *result, int64_t value)
{
    if (value != CELL_NULL)
        sqlite3_result_int64(result, value);
}

static void give_text(struct table_row *row, sqlite3_context *result, struct slice text)
{
    row->text.size = 0;
    text_put_valid(&row->text, text);
    sqlite3_result_text(result, buffer_slice(&row->text).data, (int)row->text.size, SQLITE_TRANSIENT);
}

static void give_unless_empty(struct table_row *row, sqlite3_context *result, struct slice text)
{
    if (text.size)
        give_text(row, result, text);
}

static int64_t time_cell(const struct table_row *row, int64_t ns)
{
    return ns == UNKNOWN ? CELL_NULL : saturating_add(ns, row->scope->base_ns);
}

static bool move_to_span(struct table_row *row)
{
    return row->item == 0;
}

static void give_span(struct table_row *row, int column, sqlite3_context *result)
{
    int64_t cell = row->span.cells[column];
    if (cell != CELL_NULL && span_columns[column].type == CELL_TEXT)
        give_text(row, result, span_cell_text(row->scope->store, (size_t)column, cell));
    else
        give_number(result, cell);
}

static void give_counter(struct table_row *row, int column, sqlite3_context *result)
{
    static const int others[] = {COLUMN_START, COLUMN_NAME,    -1, COLUMN_RANK, COLUMN_PID,
                                 COLUMN_TRACK, COLUMN_TRACK_ID};
    if (others[column] >= 0)
        give_span(row, others[column], result);
    else if (row->found.span.flags & SPAN_REAL_VALUE)
        sqlite3_result_double(result, span_real_value(&row->found.span));
    else
        sqlite3_result_int64(result, row->found.span.amount);
}

static bool move_to_argument(struct table_row *row)
{
    if (row->item == 0)
        row->args = query_args(row->scope->store, row->found.ref, &row->storage);
    return args_next(&row->args, &row->arg);
}

static void give_argument(struct table_row *row, int column, sqlite3_context *result)
{
    struct arg arg = row->arg;
    if (column == 0)
        give_span(row, COLUMN_ID, result);
    else if (column == 1 || arg.type == ARG_TEXT || arg.type == ARG_JSON)
        give_text(row, result, store_string(row->scope->store, column == 1 ? arg.key : (uint32_t)arg.value));
    else if (arg.type == ARG_TIME)
        give_number(result, time_cell(row, saturating_add(row->found.span.start_ns, arg.value)));
    else if (arg.places)
        sqlite3_result_double(result, (double)arg.value / pow(10, arg.places));
    else
        sqlite3_result_int64(result, arg.value);
}

static bool move_to_link(struct table_row *row)
{
    if (row->item == 0)
        row->links = store_links(row->scope->store, row->found.ref, row->side);
    struct span other;
    while (store_next_link(&row->links, &row->link))
        if (store_span(row->scope->store, row->link.ends[!row->side], &other) &&
            span_in_range(&other, row->scope->range))
            return true;
    return false;
}

static void give_link(struct table_row *row, int column, sqlite3_context *result)
{
    if (column == LINK_FROM || column == LINK_TO)
        give_number(result, (int64_t)store_span_number(row->scope->store, row->link.ends[column]));
    else
        give_unless_empty(row, result,
                          column == 2 ? slice_of(link_type_names[row->link.type])
                                      : store_string(row->scope->store, row->link.name));
}

static bool move_to_job(struct table_row *row)
{
    if (row->item || row->scope->store->catalog.tracks.items[row->found.span.track].type != TRACK_RING)
        return false;
    row->job = query_job(row->scope->store, &row->found, &row->storage);
    return true;
}

static void give_job(struct table_row *row, int column, sqlite3_context *result)
{
    static const int of_span[] = {COLUMN_ID, COLUMN_DEVICE, COLUMN_TRACK, COLUMN_NAME};
    const struct job_stages *job = &row->job;
    const int64_t numbers[] = {job->pid,
                               job->tgid,
                               job->context,
                               job->seqno,
                               time_cell(row, job->submit_ns),
                               time_cell(row, job->run_ns),
                               time_cell(row, job->start_ns),
                               time_cell(row, job->end_ns)};
    if ((size_t)column >= COUNT_OF(of_span))
        give_number(result, numbers[(size_t)column - COUNT_OF(of_span)]);
    else if (of_span[column] != COLUMN_NAME || job->pid != UNKNOWN)
        give_span(row, of_span[column], result);
}

static bool move_to_track(struct table_row *row)
{
    return row->item < row->scope->store->catalog.tracks.count;
}

static void give_track(struct table_row *row, int column, sqlite3_context *result)
{
    const struct catalog *catalog = &row->scope->store->catalog;
    const struct track *track = &catalog->tracks.items[row->item];
    const struct process *process = &catalog->processes.items[track->process];
    const struct device *device = track->device == NO_INDEX ? NULL : &catalog->devices.items[track->device];
    const char *const texts[] = {process->pid,
                                 track->tid,
                                 track->name,
                                 track_type_names[track->type],
                                 process->name,
                                 process->host,
                                 device ? device->name : "",
                                 device ? device->model : "",
                                 catalog->sources.items[process->source].name};
    int64_t number;
    if (column < 2)
        give_number(result, column == 0                ? (int64_t)row->item
                            : process->rank == NO_RANK ? CELL_NULL
                                                       : process->rank);
    else if (column < 4 && integer_parse(slice_of(texts[column - 2]), &number))
        give_number(result, number);
    else
        give_unless_empty(row, result, slice_of(texts[column - 2]));
}

static bool move_to_note(struct table_row *row)
{
    return row->item < row->scope->store->catalog.notes.count;
}

static void give_note(struct table_row *row, int column, sqlite3_context *result)
{
    const struct note *note = &row->scope->store->catalog.notes.items[row->item];
    if (column == 1)
        give_number(result, (int64_t)note->count);
    else
        give_text(row, result, slice_of(column ? note->message : note->code));
}

const struct table sql_tables[] = {
    {"spans",
     NULL,
     KINDS_SPANS,
     {{KEY_SPAN, COLUMN_ID},
      {KEY_START, COLUMN_START},
      {KEY_END, COLUMN_END},
      {KEY_TRACK_ID, COLUMN_TRACK_ID},
      {KEY_TRACK, COLUMN_TRACK},
      {KEY_KIND, COLUMN_KIND}},
     move_to_span,
     give_span},
    {"tracks",
     "id INTEGER PRIMARY KEY, rank INTEGER, pid INTEGER, tid INTEGER, name TEXT, type TEXT, process TEXT, host "
     "TEXT, "
     "device TEXT, model TEXT, file TEXT",
     .move = move_to_track, give_track},
    {"arguments",
     "span_id INTEGER, key TEXT, value",
     KINDS_SPANS,
     {{KEY_SPAN, 0}},
     move_to_argument,
     give_argument},
    {"links",
     "from_id INTEGER, to_id INTEGER, type TEXT, name TEXT",
     KINDS_SPANS,
     {{KEY_SPAN, 0}, {KEY_TARGET, 1}},
     move_to_link,
     give_link},
    {"counters",
     "time_ns INTEGER, name TEXT, value, rank INTEGER, pid INTEGER, track TEXT, track_id INTEGER",
     KIND_BIT(KIND_COUNTER),
     {{KEY_START, 0}, {KEY_TRACK, 5}, {KEY_TRACK_ID, 6}},
     move_to_span,
     give_counter},
    {"jobs",
     "id INTEGER PRIMARY KEY, device TEXT, ring TEXT, process TEXT, pid INTEGER, tgid INTEGER, context "
     "INTEGER, "
     "seqno INTEGER, submit_ns INTEGER, run_ns INTEGER, start_ns INTEGER, end_ns INTEGER",
     KIND_BIT(KIND_JOB),
     {{KEY_SPAN, 0}, {KEY_TRACK, 2}, {KEY_END, 11}},
     move_to_job,
     give_job},
    {"notes", "code TEXT, count INTEGER, message TEXT", .move = move_to_note, give_note},
};
const size_t sql_table_count = COUNT_OF(sql_tables);

#define PLACE "id, start_ns, end_ns, duration_ns, name, rank, pid, device, track, track_id, "
#define CALL_ID "(SELECT from_id FROM links WHERE to_id = spans.id AND type = 'launch') AS call_id"

const char sql_views[] = "CREATE VIEW kernels AS SELECT " PLACE CALL_ID " FROM spans WHERE kind = 'kernel';"
                         "CREATE VIEW copies AS SELECT " PLACE CALL_ID
                         ", bytes, direction, memory, 1.0 * bytes / duration_ns AS gb_per_s "
                         "FROM spans WHERE kind = 'copy';";

void table_put_columns(const struct table *table, struct buffer *out)
{
    buffer_put_string(out, table->columns ? table->columns : "id INTEGER PRIMARY KEY");
    for (size_t i = COLUMN_ID + 1; !table->columns && i < SPAN_COLUMN_COUNT; i++)
        buffer_printf(out, ", %s %s", span_columns[i].name,
                      span_columns[i].type == CELL_TEXT ? "TEXT" : "INTEGER");
}
