#include "import/recording/following.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "import/recording/recording.h"

/* Each try starts from the beginning, with what the one before has taught; see ingest/in_order.h. */
#define TRIES_IN_ORDER_MAX 8

struct following {
    int recording_fd, output_fd;
    struct order_lessons lessons;
    int tries;
    struct import import;
    struct recording_reader *reader; /* NULL if the recording cannot be read */
};

static void begin_try(struct following *following)
{
    struct import *import = &following->import;
    following->lessons.has_no_order |= following->tries++ == TRIES_IN_ORDER_MAX;
    bool is_ready = lseek(following->recording_fd, 0, SEEK_SET) == 0 && file_empty(following->output_fd);
    import->sink = sink_new(following->output_fd, import->name, import->memory_bytes);
    import->stream = stream_open_fd(following->recording_fd, import->name);
    import->source = NO_INDEX;
    sink_give_lessons(import->sink, &following->lessons);
    following->reader =
        is_ready ? recording_open(import, (struct recording_part){.grows = true}, &(struct error){0}) : NULL;
}

/* Gives whether the trace is made, and in *reads_again whether another try would make it. */
static bool end_try(struct following *following, bool *reads_again)
{
    struct import *import = &following->import;
    struct error error = {0};
    bool is_made = following->reader && recording_finish(following->reader, &error) &&
                   !stream_problem(import->stream) && sink_finish(import->sink, &error);
    *reads_again = sink_is_out_of_order(import->sink);
    sink_free(import->sink);
    stream_close(import->stream);
    return is_made;
}

struct following *following_new(int recording_fd, const char *name, int output_fd, size_t memory_bytes)
{
    struct following *following = xmalloc(sizeof *following);
    *following = (struct following){
        .recording_fd = recording_fd,
        .output_fd = output_fd,
        .import = {.name = name, .format = "recording", .fd = -1, .memory_bytes = memory_bytes}};
    begin_try(following);
    return following;
}

enum following_state following_step(struct following *following, size_t bytes)
{
    bool has_more = following->reader && recording_read_more(following->reader, bytes);
    if (sink_is_out_of_order(following->import.sink)) {
        end_try(following, &has_more);
        begin_try(following);
    }
    return !following->reader || sink_failed(following->import.sink) ? FOLLOWING_FAILED
           : has_more                                                ? FOLLOWING_BEHIND
                                                                     : FOLLOWING_CAUGHT_UP;
}

bool following_finish_so_far(struct following *following, uint64_t size)
{
    struct error error = {0};
    if (!following->reader)
        return false;
    recording_stop_at(following->reader, size);
    return recording_finish(following->reader, &error) && !stream_problem(following->import.stream) &&
           sink_finish(following->import.sink, &error);
}

bool following_finish(struct following *following)
{
    bool reads_again, is_made = end_try(following, &reads_again);
    if (reads_again) {
        following->lessons.has_no_order = true;
        begin_try(following);
        is_made = end_try(following, &reads_again);
    }
    free(following->lessons.late_tracks.items);
    free(following);
    return is_made;
}
