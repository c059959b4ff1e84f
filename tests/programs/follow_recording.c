/* Makes a trace as gpuline record does while a program runs, but at no one's pace: it copies a recording in
 * pieces of random sizes, and follows the copy. Usage: follow_recording RECORDING COPY TRACE SEED MEMORY_MIB */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "import/recording/following.h"

int main(int argument_count, char **words)
{
    if (argument_count != 6)
        return 2;
    int from = open(words[1], O_RDONLY), to = open(words[2], O_CREAT | O_WRONLY | O_TRUNC, 0600);
    unsigned seed = (unsigned)strtoul(words[4], NULL, 10);
    struct following *following = NULL;
    static char piece[100000];
    for (ssize_t size; (size = read(from, piece, 24 + (size_t)rand_r(&seed) % (sizeof piece - 24))) > 0;) {
        if (!file_write_all(to, piece, (size_t)size))
            return 1;
        if (!following)
            following =
                following_new(open(words[2], O_RDONLY), words[1], open(words[3], O_CREAT | O_RDWR, 0600),
                              strtoul(words[5], NULL, 10) * MIB);
        while (rand_r(&seed) % 4 && following_step(following, 30000) == FOLLOWING_BEHIND)
            continue;
    }
    return following && following_finish(following) ? 0 : 1;
}
