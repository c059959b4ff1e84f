/* The raw file that `gpuline record` writes while a program runs (recorder/core/records.h). */
#pragma once
#include "import/importer.h"

int recording_probe(struct slice head);
bool recording_read(struct import *import, struct error *error);

/* When it was begun, or 0 if the file does not say. */
int64_t recording_start_since_1970(int fd);

/* Whether gpuline record is writing to it. If that has only just begun, this waits for the header. */
bool recording_is_being_written(int fd);

/* What a stream lacks that is not all of a finished recording. Times are on the recording's clock. */
struct recording_part {
    bool is_going;     /* it ends where the run has come to */
    bool grows;        /* it will be finished by the time that recording_finish is called */
    uint64_t size;     /* if not 0, what is written past this byte meanwhile is not read */
    int64_t from_ns;   /* if not 0, events that ended earlier are not all there, and none is wanted */
    int64_t origin_ns; /* if not 0, the time of the run's first event */
};

bool recording_read_part(struct import *import, struct recording_part part, struct error *error);

/* The same in steps. recording_read_more reads about so many bytes of one that grows, and is false if it has
 * fewer for now. recording_finish reads the rest, and frees the reader. */
struct recording_reader *recording_open(struct import *import, struct recording_part part, struct error *error);
bool recording_read_more(struct recording_reader *reader, size_t bytes);
bool recording_finish(struct recording_reader *reader, struct error *error);

/* Before recording_finish: it is still going after all, and what lies past `size` is not to be read. */
void recording_stop_at(struct recording_reader *reader, uint64_t size);
