/* Preloaded into glxgears, which runs for ever and prints its count of frames every five seconds: makes those
 * pass quickly, and ends it when it has printed. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    static long tenths;
    (void)zone;
    tenths++;
    *time = (struct timeval){tenths / 10, tenths % 10 * 100000};
    return 0;
}

int fflush(FILE *stream)
{
    if (stream == stdout)
        exit(0);
    return fflush_unlocked(stream);
}
