#include "serve/routes.h"

#include "serve/assets.h"

#define JSON "application/json"

const struct route routes[] = {
    {"", "text/html; charset=utf-8", answer_page},
    {"viewer.js", "text/javascript", answer_script},
    {"viewer.css", "text/css", answer_style},
    {"api/trace", JSON, answer_trace},
    {"api/lanes", JSON, answer_lanes},
    {"api/device", JSON, answer_device},
    {"api/span", JSON, answer_span},
    {"api/matches", JSON, answer_matches, QUEUE_SEARCH},
    {"api/messages", JSON, answer_messages, QUEUE_SEARCH},
    {"api/heat", JSON, answer_heat, QUEUE_FIGURES},
    {"api/frames", JSON, answer_frames, QUEUE_FIGURES, true},
    {"api/plot", JSON, answer_plot, QUEUE_SEARCH},
    {"api/list", JSON, answer_list, QUEUE_SEARCH},
    {"api/durations", JSON, answer_durations, QUEUE_FIGURES},
    {"api/summary", JSON, answer_summary, QUEUE_FIGURES},
    {"api/explain", JSON, answer_explain, QUEUE_FIGURES},
    {"api/diff", JSON, answer_diff},
    {"api/path", JSON, answer_path, QUEUE_FIGURES},
    {"api/gap", JSON, answer_gap, QUEUE_SEARCH},
    {"api/sql", JSON, answer_sql, QUEUE_SQL},
    {"spans.csv", "text/csv; charset=utf-8", answer_csv, QUEUE_FIGURES, true},
    {"timeline.svg", "image/svg+xml", answer_svg, QUEUE_FIGURES, true},
};

const size_t route_count = COUNT_OF(routes);
