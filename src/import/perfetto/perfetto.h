/* Perfetto's traces: a list of protobuf packets. */
#pragma once
#include "import/importer.h"

int perfetto_probe(struct slice head);
bool perfetto_read(struct import *import, struct error *error);
