/* The table `spans` as Parquet, by track and then by start. */
#pragma once
#include "codec/writer.h"
#include "store/store.h"

/* With `arguments`, a last column has them as JSON. Returns the number of rows. */
uint64_t span_parquet_write(struct writer *writer, struct store *store, struct time_range range, bool absolute,
                            bool arguments);
