/* The tables and views as an SQLite database. */
#pragma once
#include "sql/tables.h"

/* `fd` is an empty regular file, and `name` is for messages. */
bool sql_save(const struct sql_scope *scope, int fd, const char *name, struct error *error);
