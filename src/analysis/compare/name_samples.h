/* Durations by name for two runs side by side, with names made alike across vendors and instantiations. */
#pragma once
#include "base/dictionary.h"
#include "query/spans.h"

#define COMMON_NAMES_MAX 200000

struct sample {
    uint64_t count;
    int64_t total_ns;
    double squares; /* of the durations, added up */
};

struct common_name {
    char *name;
    enum span_kind kind;
    bool is_label; /* a region on the GPU, which is not the host's of the same name */
    struct sample runs[2];
};

/* All zeros is empty. */
struct common_names {
    ARRAY(struct common_name) all;
    struct dictionary by_text;
    struct name_memo *memo; /* so that a name is worked out once, not for each span */
};

/* The place in `all` of a span's name, which is added if it is new. */
uint32_t common_names_place(struct common_names *names, struct trace_reader *reader, const struct span *span);

/* Adds the GPU's spans that start in `on_gpu`, and the host's that start in `on_host`. */
void common_names_add(struct common_names *names, size_t run, struct trace_reader *reader,
                      struct time_range on_gpu, struct time_range on_host);

/* Whether it is a label with about the times of the kernel that it names. */
bool common_name_repeats_kernel(const struct common_names *names, const struct common_name *name);
void common_names_free(struct common_names *names);

/* Appends a name without what differs between vendors, instantiations and iterations. */
void put_common_name(struct buffer *out, struct slice name, const struct span *span);

void sample_add(struct sample *sample, int64_t ns);
