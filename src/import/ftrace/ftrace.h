/* The kernel's trace events, in each form that they are saved in. */
#pragma once
#include "import/importer.h"

int trace_dat_probe(struct slice head);
bool trace_dat_read(struct import *import, struct error *error);

int ftrace_text_probe(struct slice head);
bool ftrace_text_read(struct import *import, struct error *error);

int system_log_probe(struct slice head);
bool system_log_read(struct import *import, struct error *error);

/* Whether anything is made of events of this name. */
bool ftrace_understands(const char *name);
