/* Files that leave nothing behind, however the process ends. */
#pragma once
#include <stdint.h>

#include "base/error.h"
#include "base/slice.h"

/* False, with errno set, unless all of it was written or read. */
bool file_write_all(int fd, const void *data, size_t size);
bool file_read_at(int fd, void *data, size_t size, uint64_t offset);
bool file_copy(int from, uint64_t size, int to);

/* 0 if it cannot be told. */
uint64_t file_size(int fd);

/* To write it anew. False, with errno set, on failure. */
bool file_empty(int fd);

/* Whether another opening of the file has an exclusive flock on it, as gpuline record has on what it writes. */
bool file_is_locked(int fd);

/* $TMPDIR, else /var/tmp, which unlike /tmp is seldom held in memory. */
const char *scratch_directory(void);

/* A private file with no name; -1 on failure. */
int scratch_open(struct error *error);

/* Explains errno after a failed write to a scratch file. Returns false. */
bool scratch_failed(struct error *error);

/* An output that appears at its path whole or not at all. */
struct new_file {
    int fd;
    char *path;
    char *temporary_path; /* NULL while the file has no name */
    bool in_place;        /* a pipe or a device, which cannot be replaced */
};

bool new_file_open(struct new_file *file, const char *path, unsigned mode, struct error *error);

/* Puts the file at its path. Call new_file_close afterwards in any case. */
bool new_file_commit(struct new_file *file, struct error *error);
void new_file_close(struct new_file *file);

/* For a signal handler: removes the temporary name that a file system without O_TMPFILE needs. */
void new_file_remove_unfinished(void);
