#include "codec/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/progress.h"

struct file_stream {
    struct stream stream;
    int fd;
    uint64_t done, total;
    char *stage;
};

static size_t file_produce(struct stream *stream, char *out, size_t size)
{
    struct file_stream *file = (struct file_stream *)stream;
    ssize_t got;
    do
        got = read(file->fd, out, size);
    while (got < 0 && errno == EINTR);
    if (got < 0) {
        error_set(&stream->problem, ERROR_INPUT, "reading failed: %s", strerror(errno));
        return 0;
    }
    file->done += (uint64_t)got;
    progress_report(file->stage, file->done, file->total);
    return (size_t)got;
}

static void file_release(struct stream *stream)
{
    free(((struct file_stream *)stream)->stage);
}

struct stream *stream_open_fd(int fd, const char *name)
{
    struct file_stream *file = xcalloc(1, sizeof *file);
    file->stream.produce = file_produce;
    file->stream.release = file_release;
    file->fd = fd;
    file->stage = xprintf("reading %s", name);
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        file->total = (uint64_t)status.st_size;
    return &file->stream;
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    if (stream->release)
        stream->release(stream);
    buffer_free(&stream->peeked);
    free(stream);
}

static void check_expansion(struct stream *stream)
{
    const struct stream *file = stream;
    while (file->below)
        file = file->below;
    if (stream->produced <= EXPANSION_FREE_BYTES || stream->produced / EXPANSION_MAX <= file->produced)
        return;
    error_set(&stream->problem, ERROR_INPUT,
              "it expands to over %d times its size, which is the limit; if that is right, unpack it first",
              EXPANSION_MAX);
    stream->ended = stream->past_limit = true;
}

static size_t produce_fully(struct stream *stream, char *out, size_t size)
{
    size_t done = 0;
    while (done < size && !stream->ended) {
        size_t got = stream->produce(stream, out + done, size - done);
        stream->ended = got == 0;
        stream->produced += got;
        done += got;
        check_expansion(stream);
    }
    return done;
}

size_t stream_read(struct stream *stream, char *out, size_t size)
{
    size_t held = MIN_OF(size, stream->peeked.size - stream->peeked_used);
    if (held)
        memcpy(out, stream->peeked.data + stream->peeked_used, held);
    stream->peeked_used += held;
    return held + produce_fully(stream, out + held, size - held);
}

struct slice stream_peek(struct stream *stream, size_t size)
{
    if (stream->peeked.size < size) {
        size_t missing = size - stream->peeked.size;
        char *room = buffer_reserve(&stream->peeked, missing);
        stream->peeked.size += produce_fully(stream, room, missing);
    }
    return (struct slice){buffer_slice(&stream->peeked).data, MIN_OF(size, stream->peeked.size)};
}

const char *stream_problem(const struct stream *stream)
{
    /* The lowest problem is the cause of those above it. */
    const char *problem = NULL;
    for (; stream; stream = stream->is_ahead ? NULL : stream->below)
        if (error_is_set(&stream->problem))
            problem = stream->problem.message;
    return problem;
}

bool stream_past_limit(const struct stream *stream)
{
    return stream && (stream->past_limit || (!stream->is_ahead && stream_past_limit(stream->below)));
}
