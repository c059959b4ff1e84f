/* Rows of `ops` as points of a roofline: how much arithmetic each does for a byte, and how fast. The roof over
 * a point is the lesser of the peak of arithmetic, and of the memory's bandwidth times that intensity. */
#pragma once
#include "analysis/ops/ops.h"

extern const char *const precision_names[PRECISION_COUNT];

/* FLOPs for each byte; NaN unless both are known for nearly all of the row's time. */
double roofline_intensity(const struct ops_row *row);

/* False if a device that has streams has no peaks, or other peaks than the rest: one roof would then mislead.
 */
bool roofline_peaks(struct trace_reader *reader, struct given_peaks given, struct device_peaks *peaks);
