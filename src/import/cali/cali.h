/* Caliper's .cali files: event traces, with their CUDA and ROCm activity records. */
#pragma once
#include "import/importer.h"

int cali_probe(struct slice head);
bool cali_read(struct import *import, struct error *error);
