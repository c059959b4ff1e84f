/* The same regions through other tracers. */
#pragma once

void lttng_regions(long count);

/* Writes an archive in the current folder. */
void otf2_regions(long count);
