#include "serve/editions.h"

#include <stdlib.h>

static struct edition *edition_new(struct trace_reader *reader)
{
    struct edition *edition = xcalloc(1, sizeof *edition);
    size_t share_bytes = reader_memory(reader) / QUEUE_COUNT;
    reader_set_memory(reader, share_bytes);
    for (size_t i = 0; i < QUEUE_COUNT; i++) {
        pthread_mutex_init(&edition->queues[i].lock, NULL);
        edition->queues[i].reader = i == QUEUE_PICTURE ? reader : reader_new(reader, share_bytes);
    }
    edition->users = 1;
    return edition;
}

static void release(struct edition *edition)
{
    if (--edition->users)
        return;
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        if (i != QUEUE_PICTURE || edition->number != 0)
            reader_close(edition->queues[i].reader);
    free(edition);
}

/* NULL if it is not there. */
static struct edition *take_from_list(struct editions *editions, int64_t number)
{
    struct edition *found = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < editions->later_count; i++) {
        if (editions->later[i]->number == number)
            found = editions->later[i];
        else
            editions->later[kept++] = editions->later[i];
    }
    editions->later_count = kept;
    return found;
}

static void put_in_front(struct editions *editions, struct edition *edition)
{
    if (editions->later_count == EDITIONS_MAX)
        release(editions->later[--editions->later_count]);
    for (size_t i = editions->later_count++; i > 0; i--)
        editions->later[i] = editions->later[i - 1];
    editions->later[0] = edition;
}

void editions_open(struct editions *editions)
{
    *editions = (struct editions){0};
    pthread_mutex_init(&editions->lock, NULL);
}

void editions_close(struct editions *editions)
{
    while (editions->later_count)
        release(editions->later[--editions->later_count]);
    if (editions->first)
        release(editions->first);
}

void editions_set_first(struct editions *editions, struct trace_reader *reader)
{
    editions->first = edition_new(reader);
}

int64_t editions_add(struct editions *editions, struct trace_reader *reader)
{
    struct edition *edition = edition_new(reader);
    pthread_mutex_lock(&editions->lock);
    int64_t number = edition->number = ++editions->last_number;
    put_in_front(editions, edition);
    pthread_mutex_unlock(&editions->lock);
    return number;
}

void editions_drop(struct editions *editions, int64_t number)
{
    pthread_mutex_lock(&editions->lock);
    struct edition *edition = take_from_list(editions, number);
    if (edition)
        release(edition);
    pthread_mutex_unlock(&editions->lock);
}

struct edition *editions_take(struct editions *editions, int64_t number)
{
    pthread_mutex_lock(&editions->lock);
    struct edition *edition = number ? take_from_list(editions, number) : editions->first;
    if (edition && number)
        put_in_front(editions, edition);
    if (edition)
        edition->users++;
    pthread_mutex_unlock(&editions->lock);
    return edition;
}

void editions_give_back(struct editions *editions, struct edition *edition)
{
    pthread_mutex_lock(&editions->lock);
    release(edition);
    pthread_mutex_unlock(&editions->lock);
}
