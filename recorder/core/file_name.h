/* The name of a process's own recording. */
#pragma once
#include "core/config.h"

/* Makes a folder's path absolute, so that it holds when the program changes its own. */
void file_name_anchor(char folder[PATH_MAX]);

/* Creates the file, with its folders; -1 on failure. No earlier file is replaced. */
int file_name_create(const struct config *config, const char *start_time, char path[PATH_MAX]);
