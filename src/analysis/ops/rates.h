/* The arithmetic and the memory traffic of some work, and how near that came to the devices' peaks. */
#pragma once
#include "analysis/ops/work.h"
#include "vendors/costs.h"

/* FLOPs or bytes. All zeros is none known. */
struct rated {
    double amount;
    double ns;            /* the GPU time of the work whose amount is known */
    double amount_judged; /* the part of `amount` for which a peak is known too */
    double ns_at_peak;    /* what that part would take at the peak */
};

struct rates {
    struct rated flops, bytes;
};

/* These are NaN where they are not known. */
double rated_per_second(const struct rated *rated);
double rated_share_of_peak(const struct rated *rated);

/* What the user says of the devices. All zeros leaves it to their models' names. */
struct given_peaks {
    const struct device_peaks *model;
    double tflops, memory_tb_per_s;
};

/* "989TFLOP/s", "3.35TB/s" or a model's name; several may be joined by commas. */
bool given_peaks_parse(const char *text, struct given_peaks *peaks, struct error *error);

struct rater;

struct rater *rater_new(struct trace_reader *reader, struct given_peaks given);
void rater_free(struct rater *rater);

const struct device_peaks *rater_peaks(const struct rater *rater, uint32_t device);

/* Adds its time, and once for each call of its operator the amounts. */
void rater_add(struct rater *rater, const struct work *work, struct rates *rates);

/* The string ids of an operator's lists of inputs; 0 for those that it lacks. */
struct input_ids {
    uint32_t shapes, types, values, strides;
};

struct input_ids rater_input_ids(struct rater *rater, const struct origin *origin);
struct operator_inputs inputs_of_ids(struct trace_reader *reader, struct input_ids ids);
