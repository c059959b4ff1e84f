#include "serve/giving_way.h"

#include <time.h>

/* Work that ends sooner than this is never held up. */
#define LONG_WORK_NS (300 * NS_PER_SECOND / 1000)
/* The user is taken to be moving for this long after a picture was asked for. */
#define MOVING_NS (250 * NS_PER_SECOND / 1000)
/* One nap for each look at the watch, so the work still ends if the moving does not. */
#define NAP_NS (20 * NS_PER_SECOND / 1000)

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void giving_way_see_picture(_Atomic int64_t *picture_asked_ns)
{
    *picture_asked_ns = now_ns();
}

static bool nap_or_give_up(void *context)
{
    const struct giving_way *way = context;
    if (way->client.is_unwanted(way->client.context))
        return true;
    int64_t time_ns = now_ns();
    if (time_ns - way->begun_ns > LONG_WORK_NS && time_ns - *way->picture_asked_ns < MOVING_NS)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    return false;
}

struct reader_watch giving_way_begin(struct giving_way *way)
{
    way->begun_ns = now_ns();
    return (struct reader_watch){nap_or_give_up, way};
}
