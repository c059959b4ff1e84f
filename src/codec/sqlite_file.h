/* Lets SQLite use a descriptor, which may have no name. It never locks it or makes a file beside it. */
#pragma once
#include <sqlite3.h>
#include <stdbool.h>

/* As sqlite3_open. The descriptor stays the caller's. To write, turn the journal off first. */
int sqlite_file_open(int fd, bool writable, sqlite3 **connection);
