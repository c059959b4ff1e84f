/* POSIX I/O: calls on files and pipes, with their paths and bytes. */
#pragma once

/* Turns the hooks on if I/O is wanted. Until then, and otherwise, they only pass calls on. */
void io_start(void);
