#include "codec/members.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

#include "base/memory.h"

struct members {
    struct stream stream;
    struct archive *archive;
    struct archive_entry *entry; /* ours, as the library does not check that it got its own */
    struct slice block;          /* decoded, not yet handed on */
    bool broken;
    char storage[64 * KIB];
};

static la_ssize_t feed(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct members *members = context;
    *data = members->storage;
    return (la_ssize_t)stream_read(members->stream.below, members->storage, sizeof members->storage);
}

static void report(struct members *members, int status)
{
    if (archive_errno(members->archive) == ENOMEM)
        memory_exhausted();
    const char *cause = archive_error_string(members->archive);
    error_set(&members->stream.problem, ERROR_INPUT, "the archive is cut off or damaged (%s)",
              cause ? cause : "it ends early");
    members->broken = status == ARCHIVE_FATAL;
}

/* By blocks, since archive_read_data discards what it had decoded when it meets damage. */
static size_t member_produce(struct stream *stream, char *out, size_t size)
{
    struct members *members = (struct members *)stream;
    while (members->block.size == 0) {
        const void *data;
        size_t got;
        la_int64_t offset;
        int status = archive_read_data_block(members->archive, &data, &got, &offset);
        if (status != ARCHIVE_OK) {
            if (status != ARCHIVE_EOF)
                report(members, status);
            return 0;
        }
        members->block = (struct slice){data, got};
    }
    size = MIN_OF(size, members->block.size);
    memcpy(out, members->block.data, size);
    members->block = slice_from(members->block, size);
    return size;
}

static void members_release(struct stream *stream)
{
    archive_read_free(((struct members *)stream)->archive);
    archive_entry_free(((struct members *)stream)->entry);
}

struct stream *members_open(struct stream *below)
{
    if (!members_recognise(below))
        return NULL;

    struct members *members = xcalloc(1, sizeof *members);
    members->stream = (struct stream){.produce = member_produce, .release = members_release, .below = below};
    members->archive = archive_read_new();
    members->entry = archive_entry_new();
    if (!members->archive || !members->entry ||
        archive_read_support_format_zip_streamable(members->archive) != ARCHIVE_OK ||
        archive_read_support_format_tar(members->archive) != ARCHIVE_OK ||
        archive_read_set_read_callback(members->archive, feed) != ARCHIVE_OK ||
        archive_read_set_callback_data(members->archive, members) != ARCHIVE_OK)
        memory_exhausted();
    if (archive_read_open1(members->archive) != ARCHIVE_OK)
        report(members, ARCHIVE_FATAL);
    return &members->stream;
}

const char *members_next(struct stream *stream)
{
    struct members *members = (struct members *)stream;
    while (!members->broken && !stream->past_limit) {
        members->block = NO_SLICE;
        stream->peeked.size = stream->peeked_used = 0;
        stream->ended = false;
        stream->problem.kind = ERROR_NONE;
        struct archive_entry *entry = members->entry;
        int status = archive_read_next_header2(members->archive, entry);
        if (status == ARCHIVE_EOF)
            break;
        if (status < ARCHIVE_WARN) {
            report(members, ARCHIVE_FATAL);
        } else if (archive_entry_filetype(entry) == AE_IFREG) {
            const char *name = archive_entry_pathname(entry);
            return name ? name : "(unnamed)";
        }
    }
    return NULL;
}
