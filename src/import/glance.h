/* A look at the inputs that takes no time, for whatever can start while they are imported. */
#pragma once
#include "import/inputs.h"

/* Whether importing them will take a while, and will most likely succeed: all are there, and the first large
 * file that needs importing starts as a known format does. Nothing is taken from a pipe. */
bool inputs_promise_long_import(const struct inputs *inputs);
