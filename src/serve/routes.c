#include "serve/routes.h"

#include "serve/answers.h"
#include "serve/assets.h"

#define JSON "application/json"

const struct route routes[] = {
    {"", "text/html; charset=utf-8", answer_page, QUEUE_NONE},
    {"viewer.js", "text/javascript", answer_script, QUEUE_NONE},
    {"viewer.css", "text/css", answer_style, QUEUE_NONE},
    {"api/trace", JSON, answer_trace, QUEUE_PICTURE},
    {"api/edition", JSON, answer_edition, QUEUE_NONE},
    {"api/lanes", JSON, answer_lanes, QUEUE_PICTURE},
    {"api/device", JSON, answer_device, QUEUE_PICTURE},
    {"api/span", JSON, answer_span, QUEUE_PICTURE},
    {"api/matches", JSON, answer_matches, QUEUE_SEARCH},
    {"api/messages", JSON, answer_messages, QUEUE_SEARCH},
    {"api/heat", JSON, answer_heat, QUEUE_FIGURES},
    {"api/ranks", JSON, answer_ranks, QUEUE_FIGURES},
    {"api/rank_bins", JSON, answer_rank_bins, QUEUE_FIGURES},
    {"api/holes", JSON, answer_holes, QUEUE_PICTURE},
    {"api/frame_markers", JSON, answer_frame_markers, QUEUE_FIGURES},
    {"api/frames", JSON, answer_frames, QUEUE_FIGURES, .is_download = true, .is_of_one_run = true},
    {"api/plot", JSON, answer_plot, QUEUE_SEARCH},
    {"api/list", JSON, answer_list, QUEUE_SEARCH},
    {"api/sorted", JSON, answer_sorted, QUEUE_SEARCH},
    {"api/durations", JSON, answer_durations, QUEUE_FIGURES},
    {"api/summary", JSON, answer_summary, QUEUE_FIGURES},
    {"api/ops", JSON, answer_ops, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/explain", JSON, answer_explain, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/diff", JSON, answer_diff, QUEUE_PICTURE},
    {"api/path", JSON, answer_path, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/gap", JSON, answer_gap, QUEUE_SEARCH},
    {"api/gaps", JSON, answer_gaps, QUEUE_SEARCH},
    {"api/what_if", JSON, answer_what_if, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/search", JSON, answer_search, QUEUE_SEARCH},
    {"api/next", JSON, answer_next, QUEUE_SEARCH},
    {"api/tree", JSON, answer_tree, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/memory", JSON, answer_memory, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/collectives", JSON, answer_collectives, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/panel/offers", JSON, answer_offers, QUEUE_SEARCH},
    {"api/panel/origin", JSON, answer_origin, QUEUE_SEARCH},
    {"api/panel/ops", JSON, answer_ops_panel, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/panel/flame", JSON, answer_flame, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/panel/tree", JSON, answer_tree_panel, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/panel/memory", JSON, answer_memory_panel, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/panel/collectives", JSON, answer_collectives_panel, QUEUE_FIGURES, .is_of_one_run = true},
    {"api/sql", JSON, answer_sql, QUEUE_SQL},
    {"spans.csv", "text/csv; charset=utf-8", answer_csv, QUEUE_FIGURES, .is_download = true},
    {"timeline.svg", "image/svg+xml", answer_svg, QUEUE_FIGURES, .is_download = true},
};

const size_t route_count = COUNT_OF(routes);
