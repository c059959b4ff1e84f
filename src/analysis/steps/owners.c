#include "analysis/steps/owners.h"

#include <stdlib.h>

#include "query/abandon.h"
#include "query/links.h"

#define NAME_OF_SEVERAL (UINT32_MAX - 1)

struct annotation {
    struct time_range time;
    size_t step;
};

struct annotated_process {
    ARRAY(struct annotation) all; /* in order, with no overlap */
};

bool step_owners_open(struct step_owners *owners, struct trace_reader *reader, struct error *error)
{
    *owners = (struct step_owners){.reader = reader};
    if (!steps_find(reader, ALL_TIME, NULL, &owners->steps, error))
        return false;
    for (size_t i = 0; !owners->steps.by_kernels && i < owners->steps.all.count; i++) {
        uint32_t *step =
            dictionary_at(&owners->by_name, reader_string(reader, owners->steps.all.items[i].name));
        *step = *step == DICTIONARY_ABSENT ? (uint32_t)i : NAME_OF_SEVERAL;
    }
    return true;
}

void step_owners_close(struct step_owners *owners)
{
    for (size_t i = 0; i < owners->processes.count; i++)
        free(owners->processes.items[i].all.items);
    free(owners->processes.items);
    dictionary_free(&owners->by_name);
    dictionary_free(&owners->by_process);
    steps_free(&owners->steps);
}

/* By the steps' annotations, or by their own times if they have none. */
static size_t step_at(const struct steps *steps, int64_t time_ns)
{
    for (size_t low = 0, high = steps->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct step *step = &steps->all.items[middle];
        struct time_range time = steps->by_kernels ? step->time : step->host;
        if (time_ns < time.from_ns)
            high = middle;
        else if (time_ns >= time.to_ns)
            low = middle + 1;
        else
            return middle;
    }
    return NO_STEP;
}

static struct annotated_process read_annotations(const struct step_owners *owners, uint32_t process)
{
    struct trace_reader *reader = owners->reader;
    struct annotated_process found = {0};
    struct span_cursor *regions = span_cursor_new(reader, ALL_TIME, KIND_BIT(KIND_REGION));
    for (uint32_t i = 0; i < reader_catalog(reader)->tracks.count; i++) {
        const struct track *track = &reader_catalog(reader)->tracks.items[i];
        if (track->process == process && track->device == NO_INDEX)
            span_cursor_add_track(regions, i);
    }
    int64_t end_ns = 0;
    for (const struct found_span *region;
         found.all.count < STEPS_MAX && (region = span_cursor_next_wanted(regions));) {
        const struct span *span = &region->span;
        uint32_t named = dictionary_get(&owners->by_name, reader_string(reader, span->name));
        if (named == DICTIONARY_ABSENT || span->start_ns < end_ns)
            continue;
        end_ns = span->end_ns;
        *ARRAY_PUSH(found.all) = (struct annotation){
            .time = {span->start_ns, end_ns},
            .step = named == NAME_OF_SEVERAL ? step_at(&owners->steps, span->start_ns + span_duration(span) / 2)
                                             : named};
    }
    span_cursor_free(regions);
    return found;
}

static size_t step_of_other_process(struct step_owners *owners, uint32_t process, int64_t time_ns)
{
    uint32_t *place = dictionary_at(&owners->by_process, KEY_OF(process));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)owners->processes.count;
        *ARRAY_PUSH(owners->processes) = read_annotations(owners, process);
    }
    const struct annotated_process *annotated = &owners->processes.items[*place];
    for (size_t low = 0, high = annotated->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct annotation *annotation = &annotated->all.items[middle];
        if (time_ns < annotation->time.from_ns)
            high = middle;
        else if (time_ns >= annotation->time.to_ns)
            low = middle + 1;
        else
            return annotation->step;
    }
    return NO_STEP;
}

size_t step_owning(struct step_owners *owners, const struct found_span *operation)
{
    const struct steps *steps = &owners->steps;
    const struct track *tracks = reader_catalog(owners->reader)->tracks.items;
    struct found_span call;
    if (steps->all.count == 0)
        return NO_STEP;
    if (steps->by_kernels)
        return step_at(steps, operation->span.start_ns);
    if (!query_launcher(owners->reader, operation->ref, &call))
        return NO_STEP;
    uint32_t process = tracks[call.span.track].process;
    return process == tracks[steps->track].process ? step_at(steps, call.span.start_ns)
                                                   : step_of_other_process(owners, process, call.span.start_ns);
}
