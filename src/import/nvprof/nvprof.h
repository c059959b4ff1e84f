/* nvprof: its databases (.nvvp, .prof), and what --print-gpu-trace prints. */
#pragma once
#include "import/database/database.h"

bool nvprof_owns(const struct database *database);
void nvprof_read(struct database *database);

int nvprof_text_probe(struct slice head);
bool nvprof_text_read(struct import *import, struct error *error);
