#include "codec/members.h"

#include "base/memory.h"

struct stream *members_open(struct stream *below)
{
    if (!members_recognise(below))
        return NULL;
    struct stream *members = xcalloc(1, sizeof *members);
    error_set(&members->problem, ERROR_INPUT,
              "it is an archive, and this gpuline was built without libarchive; unpack it first");
    return members;
}

const char *members_next(struct stream *stream)
{
    (void)stream;
    return NULL;
}
