/* For attach.c alone; recorder.h has the rest of what chunks.c does. */
#pragma once
#include <stdbool.h>

/* Arranges for threads that end, and for forks. */
bool chunks_prepare(bool has_own_file);
