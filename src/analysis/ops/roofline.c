#include "analysis/ops/roofline.h"

const char *const precision_names[PRECISION_COUNT] = {
    [PRECISION_FP64] = "FP64", [PRECISION_FP32] = "FP32", [PRECISION_TF32] = "TF32", [PRECISION_FP16] = "FP16",
    [PRECISION_BF16] = "BF16", [PRECISION_FP8] = "FP8",   [PRECISION_INT8] = "INT8"};

double roofline_intensity(const struct ops_row *row)
{
    const struct rates *rates = &row->rates;
    if (!ops_row_has_rate(row, &rates->flops) || !ops_row_has_rate(row, &rates->bytes))
        return NAN;
    return rated_per_second(&rates->flops) / rated_per_second(&rates->bytes);
}

static bool peaks_equal(const struct device_peaks *one, const struct device_peaks *other)
{
    bool are_equal = one->memory_tb_per_s == other->memory_tb_per_s;
    for (size_t i = 0; i < PRECISION_COUNT; i++)
        are_equal &= one->tflops[i] == other->tflops[i];
    return are_equal;
}

static bool has_operations(struct trace_reader *reader, uint32_t device)
{
    struct track_set streams = reader_tracks(reader, device, TRACK_STREAM);
    size_t lanes = 0;
    for (size_t i = 0; i < streams.count && lanes == 0; i++)
        reader_track_lanes(reader, streams.tracks[i], &lanes);
    return lanes > 0;
}

bool roofline_peaks(struct trace_reader *reader, struct given_peaks given, struct device_peaks *peaks)
{
    struct rater *rater = rater_new(reader, given);
    bool has_any = false, are_alike = true;
    *peaks = (struct device_peaks){0};
    for (uint32_t device = 0; device < reader_catalog(reader)->devices.count; device++) {
        if (!has_operations(reader, device))
            continue;
        are_alike &= !has_any || peaks_equal(peaks, rater_peaks(rater, device));
        *peaks = *rater_peaks(rater, device);
        has_any = true;
    }
    rater_free(rater);
    return are_alike && !peaks_equal(peaks, &(struct device_peaks){0});
}
