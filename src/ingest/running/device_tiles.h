/* Says up to when each device's tiles and busy times may be made while its streams grow. That is a guess: a
 * long kernel's record comes when it ends, a stream may be held until the end, and devices may turn out to be
 * one. So what was made from too little is taken back, and is made again later. */
#pragma once
#include "store/blocks.h"

/* All zeros is ready. */
struct device_tiles {
    ARRAY(uint32_t) devices;    /* by track; NO_INDEX unless it is a stream */
    ARRAY(int64_t) complete_ns; /* by device: what was last guessed */
    ARRAY(int64_t) changed_ns;  /* by device: the earliest time that may differ since then */
    uint64_t checked_bytes;     /* of the file */
};

void device_tiles_free(struct device_tiles *tiles);
void device_tiles_set_device(struct device_tiles *tiles, uint32_t stream, uint32_t device);

/* Retracts what the spans that have been written since the last call have put out of date. */
void device_tiles_check(struct device_tiles *tiles, struct block_writer *writer);

/* How far a stream has been stored, in the trace's time. */
struct stream_progress {
    uint32_t track;
    int64_t latest_start_ns;
    bool has_more;
};

/* Gives a time for each of `device_count` devices, valid until the next call of any of these. */
const int64_t *device_tiles_guess(struct device_tiles *tiles, const struct stream_progress *streams,
                                  size_t count, size_t device_count);
