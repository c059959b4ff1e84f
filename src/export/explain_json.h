#pragma once
#include "analysis/replay/critical_path.h"
#include "analysis/replay/what_if.h"
#include "analysis/why/explain.h"
#include "codec/json_writer.h"

/* All that `gpuline explain` shows. */
struct explain_report {
    struct explanation explanation;
    const struct critical_path *path; /* or NULL */
    const struct what_if *what_if;    /* or NULL */
    const char *files;                /* quoted for a shell */
    struct time_range range;          /* that was asked for */
    size_t top_count;
    bool absolute;
};

void explain_write_json(struct buffer *out, struct trace_reader *reader, const struct explain_report *report);

/* The member "what_if". */
void what_if_write_json(struct json_writer *json, const struct what_if *what_if);

/* The member "critical_path". */
void critical_path_write_json(struct json_writer *json, struct trace_reader *reader,
                              const struct critical_path *path, size_t top_count, int64_t base_ns);
