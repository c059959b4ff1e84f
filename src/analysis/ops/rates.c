#include "analysis/ops/rates.h"

#include <stdlib.h>

#include "base/dictionary.h"

#define COSTS_KEPT 1024
#define TERA 1e12
/* With a peak for less of the amount than this, no share is given. */
#define JUDGED_MIN 0.99

/* For work_is_first; rows take the small numbers. */
#define TOPIC_AMOUNTS (UINT32_MAX - 1)
#define TOPIC_PEAK (UINT32_MAX - 2)

struct cost_key {
    uint32_t name;
    struct input_ids inputs;
};

struct rater {
    struct trace_reader *reader;
    struct device_peaks *peaks; /* by device */
    struct buffer args;
    struct kept_cost {
        struct cost_key key;
        struct operator_cost cost;
    } costs[COSTS_KEPT];
};

double rated_per_second(const struct rated *rated)
{
    return rated->amount > 0 && rated->ns > 0 ? rated->amount / rated->ns * (double)NS_PER_SECOND : (double)NAN;
}

double rated_share_of_peak(const struct rated *rated)
{
    bool is_known = rated->amount > 0 && rated->ns > 0 && rated->amount_judged >= JUDGED_MIN * rated->amount;
    return is_known ? rated->ns_at_peak / rated->ns : (double)NAN;
}

static bool parse_peak(struct slice text, struct given_peaks *peaks)
{
    char *copy = slice_dup(text), *unit;
    double number = strtod(copy, &unit);
    struct slice rest = slice_trim(slice_of(unit));
    bool ok = true, is_number = number > 0 && isfinite(number);
    if (is_number && (slice_is_ignoring_case(rest, "TFLOP/s") || slice_is_ignoring_case(rest, "TFLOPS")))
        peaks->tflops = number;
    else if (is_number && slice_is_ignoring_case(rest, "TB/s"))
        peaks->memory_tb_per_s = number;
    else if (is_number && slice_is_ignoring_case(rest, "GB/s"))
        peaks->memory_tb_per_s = number / 1000;
    else
        ok = (peaks->model = vendors_device_peaks(text));
    free(copy);
    return ok;
}

bool given_peaks_parse(const char *text, struct given_peaks *peaks, struct error *error)
{
    struct slice rest = slice_of(text);
    do {
        struct slice part = slice_trim(slice_split(&rest, ','));
        if (!parse_peak(part, peaks))
            return error_set(error, ERROR_USAGE,
                             "\"%.*s\" is no peak; give one such as 989TFLOP/s or 3.35TB/s, or a known "
                             "model such as MI300X",
                             SLICE_ARGS(part));
    } while (rest.size);
    return true;
}

static struct device_peaks *peaks_of_sources(const struct catalog *catalog)
{
    struct device_peaks *peaks = xcalloc(catalog->sources.count + 1, sizeof *peaks);
    for (size_t i = 0; i < catalog->properties.count; i++) {
        const struct property *property = &catalog->properties.items[i];
        const struct device_peaks *listed =
            vendors_listed_peaks(slice_of(property->key), slice_of(property->json));
        if (listed)
            peaks[property->source] = *listed;
    }
    return peaks;
}

struct rater *rater_new(struct trace_reader *reader, struct given_peaks given)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct rater *rater = xcalloc(1, sizeof *rater);
    rater->reader = reader;
    rater->peaks = xcalloc(catalog->devices.count + 1, sizeof *rater->peaks);
    struct device_peaks *of_sources = peaks_of_sources(catalog);
    for (size_t i = 0; i < catalog->devices.count; i++) {
        const struct device *device = &catalog->devices.items[i];
        const struct device_peaks *listed = given.model        ? given.model
                                            : device->model[0] ? vendors_device_peaks(slice_of(device->model))
                                                               : &of_sources[device->source];
        struct device_peaks *peaks = &rater->peaks[i];
        if (listed)
            *peaks = *listed;
        for (size_t precision = 0; given.tflops > 0 && precision < PRECISION_COUNT; precision++)
            peaks->tflops[precision] = given.tflops;
        if (given.memory_tb_per_s > 0)
            peaks->memory_tb_per_s = given.memory_tb_per_s;
    }
    free(of_sources);
    return rater;
}

void rater_free(struct rater *rater)
{
    buffer_free(&rater->args);
    free(rater->peaks);
    free(rater);
}

const struct device_peaks *rater_peaks(const struct rater *rater, uint32_t device)
{
    return &rater->peaks[device];
}

struct input_ids rater_input_ids(struct rater *rater, const struct origin *origin)
{
    struct input_ids ids = {0};
    if (!origin->region.span.name || origin_lacks_inputs(origin))
        return ids;
    struct arg arg;
    for (struct cursor args = query_args(rater->reader, origin->region.ref, &rater->args);
         args_next(&args, &arg);) {
        enum known_key key = arg_is_string(arg) ? reader_key(rater->reader, arg.key) : KNOWN_NONE;
        if (key == KNOWN_INPUT_SHAPES)
            ids.shapes = (uint32_t)arg.value;
        else if (key == KNOWN_INPUT_TYPES)
            ids.types = (uint32_t)arg.value;
        else if (key == KNOWN_INPUT_VALUES)
            ids.values = (uint32_t)arg.value;
        else if (arg_is_string(arg) &&
                 slice_is(reader_string(rater->reader, arg.key), VENDOR_KEY_INPUT_STRIDES))
            ids.strides = (uint32_t)arg.value;
    }
    return ids;
}

struct operator_inputs inputs_of_ids(struct trace_reader *reader, struct input_ids ids)
{
    return (struct operator_inputs){.shapes = reader_string(reader, ids.shapes),
                                    .types = reader_string(reader, ids.types),
                                    .values = reader_string(reader, ids.values),
                                    .strides = reader_string(reader, ids.strides)};
}

static struct operator_cost cost_of(struct rater *rater, const struct origin *origin)
{
    if (origin->region.span.role != REGION_OPERATOR)
        return (struct operator_cost){0};
    struct cost_key key = {origin->operator_name, rater_input_ids(rater, origin)};
    struct kept_cost *kept = &rater->costs[hash_bytes(KEY_OF(key), 0) % COSTS_KEPT];
    if (!slice_equals(KEY_OF(key), KEY_OF(kept->key))) {
        struct operator_inputs inputs = inputs_of_ids(rater->reader, key.inputs);
        *kept = (struct kept_cost){key, vendors_operator_cost(reader_string(rater->reader, key.name), &inputs)};
    }
    return kept->cost;
}

static void judge(struct rated *rated, double amount, double peak_tera)
{
    if (peak_tera > 0) {
        rated->amount_judged += amount;
        rated->ns_at_peak += amount / (peak_tera * TERA) * (double)NS_PER_SECOND;
    }
}

/* A copy within the device reads and writes its memory. Any other is held up by a bus, whose peak is not known.
 */
static void add_copy(const struct work *work, const struct device_peaks *peaks, struct rated *bytes)
{
    const struct span *span = &work->operation->span;
    if (!(span->flags & SPAN_HAS_BYTES) || span_duration(span) == 0)
        return;
    bool stays = span->direction == DIRECTION_ON_DEVICE;
    double amount = (stays ? 2 : 1) * (double)span->amount * (work->ns / (double)span_duration(span));
    bytes->amount += amount;
    bytes->ns += work->ns;
    judge(bytes, amount, stays ? peaks->memory_tb_per_s : 0);
}

/* Only the kernel that does the multiplying tells whether 32-bit numbers are taken as TF32. */
static void judge_flops(const struct work *work, struct operator_cost cost, const struct device_peaks *peaks,
                        struct rated *flops)
{
    const struct name_facts *kernel = &work->origin.kernel;
    bool may_be_tf32 = cost.precision == PRECISION_FP32 && work_is_matrix(work->origin.category);
    if (may_be_tf32 && kernel->category != WORK_OTHER && !work_is_matrix(kernel->category))
        return;
    if (work_is_first(work, TOPIC_PEAK))
        judge(flops, cost.flops * work->weight,
              peaks->tflops[may_be_tf32 && kernel->uses_tf32 ? PRECISION_TF32 : cost.precision]);
}

void rater_add(struct rater *rater, const struct work *work, struct rates *rates)
{
    const struct span *span = &work->operation->span;
    const struct device_peaks *peaks =
        &rater->peaks[reader_catalog(rater->reader)->tracks.items[span->track].device];
    bool is_matrix = work_is_matrix(work->origin.category);
    bool computes = span->kind == KIND_KERNEL && !(span->flags & (SPAN_BLIT_COPY | SPAN_BLIT_FILL));
    if (!computes && !is_matrix) {
        if (span->kind == KIND_COPY || span->flags & SPAN_BLIT_COPY)
            add_copy(work, peaks, &rates->bytes);
        return;
    }
    struct operator_cost cost = cost_of(rater, &work->origin);
    if ((cost.flops == 0 && cost.bytes == 0) || work_is_cut(work))
        return;
    rates->flops.ns += cost.flops > 0 ? work->ns : 0;
    rates->bytes.ns += cost.bytes > 0 ? work->ns : 0;
    if (computes && work_is_first(work, TOPIC_AMOUNTS)) {
        rates->flops.amount += cost.flops * work->weight;
        rates->bytes.amount += cost.bytes * work->weight;
        judge(&rates->bytes, cost.bytes * work->weight, peaks->memory_tb_per_s);
    }
    if (computes && cost.flops > 0)
        judge_flops(work, cost, peaks, &rates->flops);
}
