/* What the page shows of `explain` and `diff`. */
#include <stdlib.h>

#include "analysis/totals/focus.h"
#include "analysis/why/wording.h"
#include "export/explain_json.h"
#include "serve/answers.h"
#include "view/gap.h"
#include "view/path.h"
#include "view/replayed.h"

#define PATH_NAMES_SHOWN 12
#define GAP_BINS_MAX 4096
#define GAP_PIECES_MAX 20000
#define QUESTIONS_MAX 16
#define LABEL_MAX_BYTES 200

void answer_explain(struct request *request)
{
    if (!request_read_selection(request))
        return;
    struct explain_report report = {.files = "FILE...", .range = request->selection.range};
    if (explain(request->reader, &(struct explain_request){.range = request->selection.range},
                &report.explanation, &request->error))
        explain_write_json(&request->writer->text, request->reader, &report);
    explanation_free(&report.explanation);
}

void answer_diff(struct request *request)
{
    buffer_put_string(&request->writer->text, request->comparison ? request->comparison->diff_json : "null");
}

void answer_path(struct request *request)
{
    if (!request_read_selection(request))
        return;
    struct drawn_path drawn;
    drawn_path_find(request->reader, request->selection.range, &drawn);
    struct json_writer json = request_begin_answer(request);
    json_begin_array(&json, "pieces");
    for (size_t i = drawn.pieces.count; i-- > 0;) {
        const struct path_piece *piece = &drawn.pieces.items[i];
        json_begin_array(&json, NULL);
        json_write_lane_id(&json, NULL, piece->lane);
        json_write_integer(&json, NULL, piece->time.from_ns);
        json_write_integer(&json, NULL, piece->time.to_ns);
        json_end(&json);
    }
    json_end(&json);
    json_begin_array(&json, "parts");
    for (size_t i = drawn.parts.count; i-- > 0;) {
        json_write_integer(&json, NULL, drawn.parts.items[i].time.from_ns);
        json_write_integer(&json, NULL, drawn.parts.items[i].time.to_ns);
        json_write_integer(&json, NULL, drawn.parts.items[i].part);
    }
    json_end(&json);
    critical_path_write_json(&json, request->reader, &drawn.path, PATH_NAMES_SHOWN, 0);
    json_end(&json);
    drawn_path_free(&drawn);
}

static void write_gap(struct json_writer *json, struct trace_reader *reader, const struct gap *gap)
{
    struct buffer message = {0};
    json_begin_object(json, NULL);
    json_write_times(json, gap->time, 0, true);
    json_write_integer_if(json, "pid", gap->pid, gap->pid != UNKNOWN);
    json_begin_array(json, "causes");
    for (const struct gap_share *share = gap->shares; share < gap->shares + gap->count; share++) {
        message.size = 0;
        describe_site(&message, reader, &share->key);
        json_begin_object(json, NULL);
        json_write_string(json, "cause", cause_names[share->key.cause]);
        json_write_integer(json, "ns", share->ns);
        json_write_text(json, "message", buffer_slice(&message));
        json_end(json);
    }
    json_end(json);
    json_end(json);
    buffer_free(&message);
}

void answer_gap(struct request *request)
{
    uint32_t device = request_device(request);
    int64_t at_ns = request_number(request, "at", 0, TIME_LIMIT_NS / 2);
    if (error_is_set(&request->error))
        return;
    struct json_writer json = {.out = &request->writer->text};
    struct gap gap;
    if (gap_find(request->reader, device, at_ns, &gap, &request->error))
        write_gap(&json, request->reader, &gap);
    else
        json_write_null(&json, NULL);
}

/* Frees it. */
static void write_idle_picture(struct json_writer *json, const char *key, struct idle_picture picture)
{
    json_begin_object(json, key);
    json_begin_array(json, "causes");
    for (unsigned cause = 0; cause_is_of_idling(cause); cause++)
        json_write_string(json, NULL, cause_names[cause]);
    json_end(json);
    json_begin_array(json, "pieces");
    int64_t before_ns = 0;
    for (size_t i = 0; i < picture.pieces.count; i++) {
        const struct idle_piece *piece = &picture.pieces.items[i];
        json_write_integer(json, NULL, piece->time.from_ns - before_ns);
        json_write_integer(json, NULL, range_length(piece->time));
        json_write_integer(json, NULL, piece->cause);
        json_write_integer(json, NULL, piece->ns);
        before_ns = piece->time.from_ns;
    }
    json_end(json);
    json_write_integer_if(json, "pid", picture.pid, picture.pid != UNKNOWN);
    json_write_boolean(json, "is_exact", picture.is_exact);
    json_write_boolean(json, "too_many", picture.has_too_many);
    json_end(json);
    free(picture.pieces.items);
}

void answer_gaps(struct request *request)
{
    uint32_t device = request_device(request);
    if (!request_read_selection(request))
        return;
    struct bin_row row = request_row(request, GAP_BINS_MAX);
    if (!error_is_set(&request->error))
        write_idle_picture(&(struct json_writer){.out = &request->writer->text}, NULL,
                           gaps_find(request->reader, device, &row, GAP_PIECES_MAX, &request->error));
    free(row.bins);
}

void write_exact_gaps(struct json_writer *json, struct trace_reader *reader, uint32_t device,
                      struct time_range range, struct error *error)
{
    struct bin_row row = {.range = range_within(range, focus_whole(reader)), .count = 1};
    write_idle_picture(json, "gaps", gaps_find(reader, device, &row, SIZE_MAX, error));
}

static void write_replayed_run(struct json_writer *json, struct trace_reader *reader,
                               const struct replayed_run *run)
{
    json_write_times(json, run->time, 0, true);
    json_write_integer(json, "saving_ns", run->saving_ns);
    json_write_integer_if(json, "drawn_until_ns", run->drawn_until_ns, run->drawn_until_ns != INT64_MAX);
    json_begin_array(json, "rows");
    for (const struct replayed_row *row = run->rows.items; row < run->rows.items + run->rows.count; row++) {
        json_begin_object(json, NULL);
        json_write_integer(json, "track", row->track);
        json_write_boolean(json, "is_aside", row->is_aside);
        json_begin_array(json, "spans");
        for (size_t i = 0; i < row->spans.count; i++) {
            json_write_integer(json, NULL, row->spans.items[i].time.from_ns);
            json_write_integer(json, NULL, row->spans.items[i].time.to_ns);
            json_write_integer(json, NULL, row->spans.items[i].look);
            json_write_integer(json, NULL, row->spans.items[i].label);
        }
        json_end(json);
        json_end(json);
    }
    json_end(json);
    json_begin_array(json, "labels");
    for (size_t i = 0; i < run->labels.count; i++) {
        struct slice name = run->labels.items[i] ? reader_string(reader, run->labels.items[i]) : slice_of("");
        json_write_text(json, NULL, (struct slice){name.data, MIN_OF(name.size, LABEL_MAX_BYTES)});
    }
    json_end(json);
}

/* A line each. They point into `text`. */
static bool read_questions(char *text, struct what_if *what_if, struct error *error)
{
    for (char *rest, *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        *ARRAY_PUSH(what_if->questions) = (struct question){.text = line};
    return (what_if->questions.count > 0 && what_if->questions.count <= QUESTIONS_MAX) ||
           error_set(error, ERROR_USAGE, "give without, or 1 to %d lines of questions, such as gemm=2x",
                     QUESTIONS_MAX);
}

static bool read_remedy(struct request *request, struct remedy *remedy)
{
    int cause = name_index(cause_names, CAUSE_COUNT, slice_of(request_text(request, "without")));
    if (cause < 0 || !cause_has_remedy((unsigned)cause))
        return error_set(&request->error, ERROR_USAGE, "without must be a cause that has a saving");
    *remedy = (struct remedy){.cause = (uint32_t)cause};
    if (cause == CAUSE_LATE_RANK && *request_text(request, "rank"))
        remedy->late = (struct late_party){.rank = (int32_t)request_number(request, "rank", 0, INT32_MAX),
                                           .device = NO_INDEX};
    else if (cause == CAUSE_LATE_RANK)
        remedy->scope = REMEDY_ALL_RANKS;
    return !error_is_set(&request->error);
}

void answer_what_if(struct request *request)
{
    if (!request_read_selection(request))
        return;
    struct time_range range = request->selection.range;
    struct replayed_run run = {0};
    struct what_if what_if = {0};
    struct remedy remedy = {0};
    char *questions = xstrdup(request_text(request, "questions"));
    bool is_of_cause = *request_text(request, "without");
    if (is_of_cause ? read_remedy(request, &remedy) &&
                          replayed_without(request->reader, range, remedy, &run, &request->error)
                    : read_questions(questions, &what_if, &request->error) &&
                          replayed_what_if(request->reader, range, &what_if, &run, &request->error)) {
        struct json_writer json = request_begin_answer(request);
        write_replayed_run(&json, request->reader, &run);
        if (is_of_cause)
            json_write_null(&json, "what_if");
        else
            what_if_write_json(&json, &what_if);
        json_end(&json);
    }
    replayed_run_free(&run);
    free(what_if.questions.items);
    free(questions);
}
