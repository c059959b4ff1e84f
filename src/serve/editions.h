/* The traces that the server answers from. An ordinary trace is the only one, and has the number 0.
 *
 * A trace never changes, so a run that is still going is read again and again, and each reading is an
 * *edition*. Spans and tracks have other numbers in each. So a page names its edition in every request, and one
 * that stands still keeps its own while another page follows the run. */
#pragma once
#include <pthread.h>

#include "serve/routes.h"

/* Besides the first. A page that follows has two. */
#define EDITIONS_MAX 8

struct edition {
    int64_t number;
    struct {
        pthread_mutex_t lock;
        struct trace_reader *reader;
    } queues[QUEUE_COUNT];
    size_t users; /* requests, and the list */
};

struct editions {
    pthread_mutex_t lock;
    struct edition *first;
    struct edition *later[EDITIONS_MAX]; /* the one that was used last comes first */
    size_t later_count;
    int64_t last_number;
};

/* Call it before any request can come. */
void editions_open(struct editions *editions);
void editions_close(struct editions *editions);

/* The reader stays the caller's. It draws the picture, so the damage that it meets is in its notes at the end.
 */
void editions_set_first(struct editions *editions, struct trace_reader *reader);

/* Takes over the reader, and gives its number. With too many, the one that has been unused longest goes. */
int64_t editions_add(struct editions *editions, struct trace_reader *reader);
void editions_drop(struct editions *editions, int64_t number);

/* NULL if it is gone. Otherwise it lasts until it is given back. */
struct edition *editions_take(struct editions *editions, int64_t number);
void editions_give_back(struct editions *editions, struct edition *edition);
