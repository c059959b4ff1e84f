#include "import/glance.h"

#include <fcntl.h>
#include <unistd.h>

#include "codec/decode.h"
#include "import/importer.h"
#include "import/input_files.h"

#define LARGE_BYTES (256 * KIB)

static bool is_large(const struct input_file *file)
{
    struct stat status;
    return file->form == INPUT_OTHER && strcmp(file->path, "-") != 0 && stat(file->path, &status) == 0 &&
           S_ISREG(status.st_mode) && (size_t)status.st_size >= LARGE_BYTES;
}

static bool has_known_format(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stream *stream = stream_open_fd(fd, path), *decoded = decode_open(stream);
    struct slice head = stream_peek(decoded ? decoded : stream, PROBE_BYTES);
    const struct importer *importer = importer_for(head);
    bool is_known = importer && importer->probe(head) > PROBE_DOUBTFUL;
    stream_close(decoded);
    stream_close(stream);
    close(fd);
    return is_known;
}

bool inputs_promise_long_import(const struct inputs *inputs)
{
    struct input_files files;
    struct error ignored = {0}; /* the import meets it again */
    bool is_listed = input_files_list(inputs, &files, &ignored);
    size_t first = 0;
    while (first < files.all.count && !is_large(&files.all.items[first]))
        first++;
    bool is_promising = is_listed && first < files.all.count && has_known_format(files.all.items[first].path);
    input_files_free(&files);
    return is_promising;
}
