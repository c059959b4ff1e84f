#include "codec/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/file.h"
#include "base/memory.h"

#define BATCH_BYTES (64 * KIB)
#define GZIP_LEVEL 4

struct writer writer_open(int fd, bool gzip)
{
    struct writer writer = {.fd = fd};
    if (gzip) {
        writer.gzip = xcalloc(1, sizeof *writer.gzip);
        if (deflateInit2(writer.gzip, GZIP_LEVEL, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) != Z_OK)
            memory_exhausted();
    }
    return writer;
}

static void write_bytes(struct writer *writer, const void *data, size_t size)
{
    if (!writer->failure && !file_write_all(writer->fd, data, size))
        writer->failure = errno;
}

static void flush(struct writer *writer, bool last)
{
    z_stream *z = writer->gzip;
    if (z) {
        Bytef packed[BATCH_BYTES];
        z->next_in = (Bytef *)writer->text.data;
        z->avail_in = (uInt)writer->text.size;
        do {
            z->next_out = packed;
            z->avail_out = sizeof packed;
            deflate(z, last ? Z_FINISH : Z_NO_FLUSH);
            write_bytes(writer, packed, sizeof packed - z->avail_out);
        } while (z->avail_out == 0);
        z->next_out = NULL;
    } else {
        write_bytes(writer, writer->text.data, writer->text.size);
    }
    writer->text.size = 0;
}

bool writer_drain(struct writer *writer)
{
    if (writer->fd >= 0 && writer->text.size >= BATCH_BYTES)
        flush(writer, false);
    return !writer->failure;
}

bool writer_close(struct writer *writer, const char *name, struct error *error)
{
    flush(writer, true);
    if (writer->gzip)
        deflateEnd(writer->gzip);
    free(writer->gzip);
    buffer_free(&writer->text);
    return !writer->failure ||
           error_set(error, ERROR_OUTPUT, "cannot write %s: %s", name, strerror(writer->failure));
}
