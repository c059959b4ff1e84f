/* The routes, and the parts of their answers that a saved report carries too. */
#pragma once
#include "export/span_rows.h"
#include "serve/request.h"
#include "view/durations.h"
#include "view/ranks.h"
#include "view/samples.h"

/* outline.c */
void answer_trace(struct request *request);
void write_outline(struct json_writer *json, const char *key, struct trace_reader *reader,
                   struct time_range first_view, const struct going_run *run, bool is_comparison);

/* going_run.c */
void answer_edition(struct request *request);

/* picture.c */
void answer_lanes(struct request *request);
void answer_matches(struct request *request);
void answer_plot(struct request *request);
void answer_device(struct request *request);
void answer_heat(struct request *request);
void answer_messages(struct request *request);

/* These write elements of the array that is open. */
void write_sample(struct json_writer *json, struct sample_point sample);
void write_job_parts(struct json_writer *json, struct trace_reader *reader, const struct found_span *job);
void write_arrow(struct json_writer *json, const struct arrow *arrow);

/* Each bin's busy share, as an array. */
void write_shares(struct json_writer *json, const char *key, const struct bin_row *row);

/* ranks.c */
void answer_ranks(struct request *request);
void answer_rank_bins(struct request *request);

/* graphics.c */
void answer_frame_markers(struct request *request);
void answer_holes(struct request *request);
void write_owners(struct json_writer *json, struct trace_reader *reader);

/* spans.c */
#define LINKS_MAX 200

void answer_span(struct request *request);
void answer_list(struct request *request);
void answer_sorted(struct request *request);

/* Opens an object with a span's id, the columns of `list`, and what else the page needs to know of it. */
void begin_span(struct json_writer *json, struct span_row *row, const struct found_span *found);

/* figures.c */
#define TOP_NAMES 100

void answer_summary(struct request *request);
void answer_durations(struct request *request);
void answer_frames(struct request *request);
void answer_csv(struct request *request);
void answer_svg(struct request *request);
void write_durations(struct json_writer *json, const struct durations *durations);

/* findings.c */
void answer_explain(struct request *request);
void answer_diff(struct request *request);
void answer_path(struct request *request);
void answer_gap(struct request *request);
void answer_gaps(struct request *request);
void answer_what_if(struct request *request);

/* With all of its pieces, however many. */
void write_exact_gaps(struct json_writer *json, struct trace_reader *reader, uint32_t device,
                      struct time_range range, struct error *error);

/* search.c */
void answer_search(struct request *request);
void answer_next(struct request *request);

/* analyses.c */
void answer_ops(struct request *request);
void answer_tree(struct request *request);
void answer_memory(struct request *request);
void answer_collectives(struct request *request);
void answer_offers(struct request *request);
void answer_ops_panel(struct request *request);
void answer_flame(struct request *request);
void answer_tree_panel(struct request *request);
void answer_memory_panel(struct request *request);
void answer_collectives_panel(struct request *request);

/* origin.c */
void answer_origin(struct request *request);

/* For a report: those of all operations in a range. It stops once the output is larger than `most_bytes`. */
void write_origins(struct json_writer *json, struct trace_reader *reader, struct time_range range,
                   size_t most_bytes);

/* sql.c */
void answer_sql(struct request *request);
