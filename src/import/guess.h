#pragma once
#include "base/slice.h"

/* What a file that no importer wants seems to be, such as "a PNG picture". */
const char *guess_file_type(struct slice head);
