/* New traces from the segments of open ones. Nothing is read or copied but catalogs and directories, and the
 * new trace may outlive the old. */
#pragma once
#include "model/time_map.h"
#include "query/trace.h"

size_t trace_segment_count(const struct trace_reader *reader);

/* Whether a join has matched any messages or collectives. */
bool trace_has_joint_links(const struct trace_reader *reader);

/* From a segment's own times to the trace's. */
const struct time_map *trace_segment_map(const struct trace_reader *reader, size_t segment);

/* Where its tracks and devices are in the trace's catalog. */
struct catalog_offsets trace_segment_offsets(const struct trace_reader *reader, size_t segment);

/* The one segment of a trace with other times, which count from `origin_ns`. */
struct trace_reader *trace_remapped(const struct trace_reader *reader, const struct time_map *map,
                                    int64_t origin_ns, struct error *error);

struct trace_side {
    struct trace_reader *reader;
    const char *label; /* all its files get this name */
    int64_t anchor_ns; /* the two sides' anchors become one time */
    bool is_hidden;    /* its events are left out, and the other side's have the same ids and times as ever */
};

/* Two runs as one trace. Each keeps its own links, and none joins them. */
struct trace_reader *trace_side_by_side(const struct trace_side sides[2], struct error *error);
