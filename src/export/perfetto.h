/* Perfetto's own format, as track events. */
#pragma once
#include "codec/writer.h"
#include "store/store.h"

void perfetto_write(struct writer *writer, struct store *store, struct time_range range);
