#pragma once
#include "analysis/why/standstill.h"
#include "codec/json_writer.h"

/* Writes the key "standstill", which is null if nothing stands still. */
void standstill_write_json(struct json_writer *json, struct trace_reader *reader,
                           const struct standstill *standstill);
