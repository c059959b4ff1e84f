#include "serve/going_run.h"

#include <stdlib.h>

#include "analysis/totals/focus.h"
#include "analysis/why/lost_time.h"
#include "query/scheduled.h"
#include "serve/answers.h"
#include "serve/editions.h"

#define FOLLOWED_WIDTH_NS (5 * NS_PER_SECOND)

bool going_run_open(struct going_run *run, const struct inputs *inputs)
{
    *run = (struct going_run){.inputs = inputs,
                              .tail = inputs->count == 1 ? run_tail_open(inputs->paths[0], inputs->memory_bytes)
                                                         : NULL};
    pthread_mutex_init(&run->lock, NULL);
    return run->tail;
}

void going_run_close(struct going_run *run)
{
    run_tail_close(run->tail);
}

static struct run_reading read_end(struct going_run *run, struct error *error)
{
    struct run_reading reading = {.is_going = true};
    pthread_mutex_lock(&run->lock);
    reading.reader = run_tail_read_quickly(run->tail, run->asked_ns, TIME_LIMIT_NS, &reading.range, error);
    pthread_mutex_unlock(&run->lock);
    if (!reading.reader)
        return reading;
    if (query_has_tracks(reading.reader, TRACK_STREAM) && range_length(reading.range) > DEVICE_LAG_NS)
        reading.range.to_ns -= DEVICE_LAG_NS;
    reading.range.to_ns = MIN_OF(reading.range.to_ns, focus_whole(reading.reader).to_ns);
    reading.range.from_ns = MIN_OF(reading.range.from_ns, reading.range.to_ns - 1);
    return reading;
}

struct run_reading going_run_read(struct going_run *run, bool only_end, struct error *error)
{
    struct run_reading reading = {.is_going = run_tail_is_going(run->tail)};
    if (reading.is_going && only_end && run_tail_is_alone(run->tail))
        return read_end(run, error);
    char *path = run_tail_whole_path(run->tail);
    struct inputs inputs = *run->inputs;
    inputs.paths = &path;
    reading.reader = inputs_open(&inputs, error);
    if (reading.reader)
        reading.range = (struct time_range){0, focus_whole(reading.reader).to_ns};
    free(path);
    return reading;
}

/* Reads the run anew. "drop" is an edition that the page has done with. */
void answer_edition(struct request *request)
{
    struct going_run *run = request->going_run;
    bool only_end = !request_number(request, "whole", 0, 1);
    int64_t dropped = request_number(request, "drop", 0, INT64_MAX);
    if (!run)
        error_set(&request->error, ERROR_USAGE, "this trace is not of a run that was still going");
    if (!run || error_is_set(&request->error))
        return;
    editions_drop(request->editions, dropped);
    struct run_reading reading = going_run_read(run, only_end, &request->error);
    if (!reading.reader)
        return;
    struct time_range view = reading.range;
    view.from_ns = MAX_OF(view.from_ns, view.to_ns - (run->asked_ns ? run->asked_ns : FOLLOWED_WIDTH_NS));
    struct json_writer json = request_begin_answer(request);
    json_write_boolean(&json, "is_going", reading.is_going);
    json_write_integer(&json, "from_ns", reading.range.from_ns);
    json_write_integer(&json, "to_ns", reading.range.to_ns);
    write_outline(&json, "trace", reading.reader, reading.is_going ? view : (struct time_range){0}, NULL,
                  false);
    json_write_integer(&json, "number", editions_add(request->editions, reading.reader));
    json_end(&json);
}
