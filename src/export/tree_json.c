#include "export/tree_json.h"

#include "export/fields.h"
#include "model/profile.h"

static void write_spread(struct json_writer *json, const struct rank_spread *spread)
{
    bool known = spread->ranks > 0;
    json_write_integer_if(json, "ranks", spread->ranks, known);
    json_write_integer_if(json, "min_ns", spread->least_ns, known);
    json_write_integer_if(json, "mean_ns", spread_mean_ns(spread), known);
    json_write_integer_if(json, "max_ns", spread->most_ns, known);
    json_write_integer_if(json, "slowest_rank", spread->slowest_rank, known && spread->slowest_rank != NO_RANK);
}

void tree_write_figures(struct json_writer *json, const struct tree *tree, const struct tree_node *node)
{
    json_write_string(json, "kind", node->is_ours ? "other" : kind_names[node->kind]);
    json_write_integer_if(json, "calls", (int64_t)MIN_OF(node->calls, INT64_MAX), !node->calls_unknown);
    json_write_integer(json, "inclusive_ns", node->inclusive_ns);
    json_write_integer(json, "exclusive_ns", node->exclusive_ns);
    json_write_integer_if(json, "gpu_ns", node->gpu_ns, tree->has_gpu);
    write_spread(json, &node->spread);
}

static void write_nodes(struct json_writer *json, const struct tree *tree)
{
    const char *path[TREE_LEVELS_MAX + 1]; /* the GPU's work may lie under the deepest region */
    json_begin_list(json, "nodes");
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        path[node->level] = node->name;
        if (node->showing != NODE_SHOWN)
            continue;
        json_begin_entry(json);
        json_begin_array(json, "path");
        for (size_t level = 0; level <= node->level; level++)
            json_write_string(json, NULL, path[level]);
        json_end(json);
        tree_write_figures(json, tree, node);
        json_end(json);
    }
    json_end(json);
}

void tree_write_json(struct buffer *out, struct trace_reader *reader, const struct tree *tree)
{
    struct json_writer json = {.out = out};
    note_list notes = {0};
    notes_merge(&notes, reader_notes(reader));
    notes_merge(&notes, &tree->notes);
    json_begin_object(&json, NULL);
    json_write_integer_if(&json, "ranks", tree->ranks, tree->ranks > 0);
    json_write_integer(&json, "inclusive_ns", tree->host_ns);
    json_write_integer_if(&json, "gpu_ns", tree->gpu_ns, tree->has_gpu);
    json_write_count(&json, "nodes_left_out", tree->left_out);
    write_nodes(&json, tree);
    json_write_notes(&json, &notes);
    json_end_document(&json);
    notes_free(&notes);
}
