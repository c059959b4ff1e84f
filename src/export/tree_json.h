#pragma once
#include "analysis/tree/tree.h"
#include "codec/json_writer.h"

void tree_write_json(struct buffer *out, struct trace_reader *reader, const struct tree *tree);

/* All members of a node but its path. */
void tree_write_figures(struct json_writer *json, const struct tree *tree, const struct tree_node *node);
