/* GPU time by what launched it. */
#pragma once
#include "analysis/ops/rates.h"
#include "model/longest.h"

enum ops_grouping {
    BY_OP,
    BY_SHAPE,
    BY_MODULE,
    BY_LINE,
    BY_CATEGORY,
    BY_FORWARD,
    BY_COUNT,
};

extern const char *const ops_grouping_names[BY_COUNT];

bool ops_grouping_parse(const char *text, enum ops_grouping *by, struct error *error);

/* With more operations than the first, about as many as the second are read. */
#define OPS_EXACT_MAX 4000000
#define OPS_SAMPLE_COUNT 1000000

struct ops_request {
    struct time_range range;
    enum ops_grouping by;
    size_t top_count;
    struct given_peaks peaks;
    bool never_samples;
};

struct ops_row {
    char *name;
    size_t operator_size; /* by shape: how much of `name` is the operator's */
    double calls, operations, gpu_ns, backward_ns;
    double category_ns[WORK_CATEGORY_COUNT];
    struct rates rates;
    struct longest operation;
};

/* Why some work is in no row. */
enum unattributed {
    NO_LAUNCH,
    NO_CAPTURE,
    NOTHING_AROUND, /* its launch has no operator, module or line */
    UNATTRIBUTED_COUNT,
};

struct ops {
    enum ops_grouping by;
    struct work_totals totals;
    ARRAY(struct ops_row) rows; /* the most time first */
    size_t row_count;           /* with those beyond the top */
    double unattributed_ns[UNATTRIBUTED_COUNT];
    double alike_ns; /* of graphs that captures of different shapes fit */
};

/* Call ops_free afterwards. */
void ops_compute(struct trace_reader *reader, const struct ops_request *request, struct ops *ops);
void ops_free(struct ops *ops);

/* The one that has most of its time. */
enum work_category ops_row_category(const struct ops_row *row);

/* Whether one of its rates is known for nearly all of its time, so that it may stand for the row. */
bool ops_row_has_rate(const struct ops_row *row, const struct rated *rated);

/* Of the nearer peak, which holds it up. NaN if the one that usually does is not known. */
double ops_row_share_of_peak(const struct ops_row *row, bool *is_arithmetic);

int64_t ops_unattributed_ns(const struct ops *ops);

/* Appends the name that an operator has in a row: steps lose their numbers. */
void ops_put_operator(struct buffer *out, struct trace_reader *reader, const struct origin *origin);
