/* The threads and async tracks that the page folds away or puts last, so that those which work are in sight. */
#pragma once
#include "view/ranks.h"

/* Those on which no span starts or ends in `range`: they are empty there, or wait all through it. If that is
 * so of all, those with an unfinished span are not idle, since they show where the program hangs. The caller
 * frees `items`. */
track_list idle_threads(struct trace_reader *reader, struct time_range range);
