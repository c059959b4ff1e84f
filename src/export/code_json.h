/* A place in the user's code, as JSON. */
#pragma once
#include "analysis/code/code.h"
#include "codec/json_writer.h"

/* The members "source" and "stack"; both are null if there is no place. */
void json_write_code(struct json_writer *json, const struct code_place *code);
