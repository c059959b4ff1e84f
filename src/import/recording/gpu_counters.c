/* The counters of --gpu-counters. They know their GPU by its PCI address or its UUID, and so may the devices
 * that the program's runtimes define. Numbers are of no use: each runtime and each process has its own. A GPU
 * that matches no device with work keeps its counters under the helper's process, named by its address. */
#include "import/recording/reader.h"

#include <stdlib.h>

#define COUNTERS_MAX 65536

struct gpu_counter {
    char *address, *uuid, *model, *name, *unit;
    uint32_t process; /* in the catalog */
    uint32_t name_id; /* in the sink */
    uint32_t track;   /* NO_INDEX until it has a sample */
};

bool gpu_counters_define(struct recording_reader *reader, uint32_t id, struct slice text)
{
    struct gpu_counters *counters = &reader->gpu_counters;
    if (reader->process == NO_INDEX || counters->all.count == COUNTERS_MAX)
        return false;
    *dictionary_at(&counters->ids, KEY_OF(id)) = (uint32_t)counters->all.count;
    struct gpu_counter *counter = ARRAY_PUSH(counters->all);
    *counter =
        (struct gpu_counter){.process = reader->processes.items[reader->process].index, .track = NO_INDEX};
    char **lines[] = {&counter->address, &counter->uuid, &counter->model, &counter->name, &counter->unit};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        *lines[i] = slice_dup(slice_split(&text, '\n'));
    counter->name_id = sink_intern(reader->sink, slice_of(counter->name));
    return true;
}

bool gpu_counters_name_sample(struct recording_reader *reader, uint32_t id, struct span *sample)
{
    uint32_t index = dictionary_get(&reader->gpu_counters.ids, KEY_OF(id));
    if (index == DICTIONARY_ABSENT)
        return false;
    struct gpu_counter *counter = &reader->gpu_counters.all.items[index];
    if (counter->track == NO_INDEX) {
        counter->track = sink_add_track(reader->sink, reader->host_clock, TRACK_COUNTER, counter->process,
                                        NO_INDEX, NO_SLICE, slice_of(counter->name));
        if (*counter->unit)
            sink_catalog(reader->sink)->tracks.items[counter->track].unit = xstrdup(counter->unit);
    }
    sample->name = counter->name_id;
    sample->track = counter->track;
    return true;
}

/* Both an address and a UUID lead to a device of the catalog: the first there that has operations. */
static struct dictionary index_devices(const struct recording_reader *reader)
{
    const struct catalog *catalog = sink_catalog(reader->sink);
    struct dictionary devices = {0};
    for (const struct recorded_stream *stream = reader->streams.items;
         stream < reader->streams.items + reader->streams.count; stream++) {
        const char *place = reader->devices.items[stream->device].place;
        for (struct slice rest = slice_of(place && stream->operations != NO_INDEX ? place : ""); rest.size;) {
            struct slice key = slice_split(&rest, '\n');
            if (key.size && dictionary_get(&devices, key) == DICTIONARY_ABSENT)
                *dictionary_at(&devices, key) = catalog->tracks.items[stream->operations].device;
        }
    }
    return devices;
}

void gpu_counters_finish(struct recording_reader *reader)
{
    struct gpu_counters *counters = &reader->gpu_counters;
    struct dictionary devices = index_devices(reader);
    for (struct gpu_counter *counter = counters->all.items; counter < counters->all.items + counters->all.count;
         counter++) {
        uint32_t device = dictionary_get(&devices, slice_of(counter->uuid));
        device = device != DICTIONARY_ABSENT ? device : dictionary_get(&devices, slice_of(counter->address));
        struct track *track =
            counter->track == NO_INDEX ? NULL : &sink_catalog(reader->sink)->tracks.items[counter->track];
        if (track && device != DICTIONARY_ABSENT)
            track->device = device;
        else if (track)
            string_replace(&track->name,
                           xprintf("%s of %s (%s)", counter->name, counter->address, counter->model));
        char *lines[] = {counter->address, counter->uuid, counter->model, counter->name, counter->unit};
        for (size_t i = 0; i < COUNT_OF(lines); i++)
            free(lines[i]);
    }
    dictionary_free(&devices);
    dictionary_free(&counters->ids);
    free(counters->all.items);
}
