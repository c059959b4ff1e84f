/* OTF2 archives, through libotf2. */
#pragma once
#include "import/importer.h"

#define ANCHOR_SUFFIX ".otf2"

int otf2_probe(struct slice head);
bool otf2_read(struct import *import, struct error *error);

/* Whether this entry of a folder belongs to an archive there, and is read through its .otf2 file. */
bool otf2_is_part(const char *folder, const char *entry);
