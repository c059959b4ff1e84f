/* Each rank's time by what it was doing: in all, and in bins. */
#include <stdio.h>
#include <stdlib.h>

#include "serve/answers.h"
#include "view/bins.h"
#include "view/rank_time.h"

#define RANK_BINS_MAX 1024

/* Two runs that are compared have the same ranks, so they are asked for one at a time. */
struct ranks_asked {
    struct trace_reader *reader;
    rank_list ranks;
    struct time_range range; /* on that reader's clock, so it may start before 0 */
};

static bool ranks_open(struct request *request, struct ranks_asked *asked)
{
    const struct compared_run *run = request_run(request);
    if (!request_read_selection(request))
        return false;
    if (!run && request->comparison)
        run = &request->comparison->runs[0];
    int64_t shift_ns = run ? run->shift_ns : 0;
    asked->reader = run ? reader_new(run->reader, reader_memory(request->reader)) : request->reader;
    asked->ranks = ranks_list(asked->reader);
    asked->range = (struct time_range){request->selection.range.from_ns - shift_ns,
                                       request->selection.range.to_ns - shift_ns};
    return true;
}

static void ranks_close(struct request *request, struct ranks_asked *asked)
{
    rank_list_free(&asked->ranks);
    if (asked->reader != request->reader)
        reader_close(asked->reader);
}

static void write_least(struct json_writer *json, const rank_list *ranks, const struct rank_time *times,
                        enum rank_part part)
{
    struct least_waiting least;
    if (!least_waiting_find(times, ranks->count, part, &least)) {
        json_write_null(json, rank_part_names[part]);
        return;
    }
    json_begin_object(json, rank_part_names[part]);
    json_write_integer(json, "rank", ranks->items[least.place].number);
    json_write_real(json, "share", least.share);
    json_write_real(json, "others_share", least.others_share);
    json_write_boolean(json, "stands_out", least.stands_out);
    json_end(json);
}

static void write_rank(struct json_writer *json, const struct catalog *catalog, const struct rank *rank,
                       const struct rank_time *time)
{
    json_begin_object(json, NULL);
    json_write_integer(json, "rank", rank->number);
    json_write_string(json, "host", track_host(catalog, &catalog->tracks.items[rank->tracks.items[0]]));
    for (enum rank_part part = 0; part < RANK_PART_COUNT; part++) {
        char key[32];
        snprintf(key, sizeof key, "%s_ns", rank_part_names[part]);
        json_write_integer(json, key, time->ns[part]);
    }
    json_write_integer(json, "present_ns", time->present_ns);
    json_end(json);
}

void answer_ranks(struct request *request)
{
    struct ranks_asked asked;
    if (!ranks_open(request, &asked))
        return;
    struct rank_time *times = xcalloc(asked.ranks.count, sizeof *times);
    struct json_writer json = request_begin_answer(request);
    json_begin_array(&json, "ranks");
    for (size_t i = 0; i < asked.ranks.count; i++) {
        times[i] = rank_time_of(asked.reader, &asked.ranks.items[i], asked.range);
        write_rank(&json, reader_catalog(asked.reader), &asked.ranks.items[i], &times[i]);
    }
    json_end(&json);
    json_begin_object(&json, "least");
    write_least(&json, &asked.ranks, times, RANK_COMMUNICATING);
    write_least(&json, &asked.ranks, times, RANK_IN_MPI);
    json_end(&json);
    json_end(&json);
    free(times);
    ranks_close(request, &asked);
}

static void add_to_bins(void *context, enum rank_part part, struct time_range time)
{
    struct bin_row *row = (struct bin_row *)context + part;
    bin_row_add(row, &(struct span){.start_ns = time.from_ns, .end_ns = time.to_ns}, row->range, INT64_MIN);
}

static void write_rank_bins(struct json_writer *json, struct ranks_asked *asked, size_t place, size_t bins)
{
    struct bin_row rows[RANK_PART_COUNT];
    for (enum rank_part part = 0; part < RANK_PART_COUNT; part++)
        rows[part] = bin_row_new(asked->range, bins);
    rank_visit(asked->reader, &asked->ranks.items[place], asked->range, add_to_bins, rows);
    json_begin_object(json, NULL);
    json_write_integer(json, "rank", asked->ranks.items[place].number);
    for (enum rank_part part = 0; part < RANK_PART_COUNT; part++) {
        write_shares(json, rank_part_names[part], &rows[part]);
        free(rows[part].bins);
    }
    json_end(json);
}

void answer_rank_bins(struct request *request)
{
    size_t bins = (size_t)request_number(request, "bins", 1, RANK_BINS_MAX);
    size_t skip = (size_t)request_number(request, "skip", 0, INT32_MAX);
    struct ranks_asked asked;
    if (!ranks_open(request, &asked))
        return;
    bins = (size_t)MIN_OF((int64_t)bins, asked.range.to_ns - asked.range.from_ns);
    struct json_writer json = request_begin_answer(request);
    json_begin_array(&json, "ranks");
    for (size_t i = skip; i < MIN_OF(asked.ranks.count, skip + LANES_MAX); i++)
        write_rank_bins(&json, &asked, i, bins);
    json_end(&json);
    json_write_boolean(&json, "has_more", asked.ranks.count > skip + LANES_MAX);
    json_end(&json);
    ranks_close(request, &asked);
}
