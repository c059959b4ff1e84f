/* How much shorter a run is without each cause, by replays of its graph. */
#pragma once
#include "analysis/replay/bound.h"
#include "analysis/replay/remedies.h"
#include "analysis/replay/samples.h"

struct saving {
    bool is_known;
    int64_t ns;
    int64_t steady_ns;   /* after start-up */
    int64_t per_step_ns; /* in the median step */
};

struct remedy_tally {
    struct remedy remedy;
    bool was_skipped; /* in some stretch, for want of time */
    double ns, steady_ns;
    ARRAY(int64_t) step_ns; /* the savings of the steps that had any */
};

/* Sees each stretch as it was played with each remedy. */
struct remedy_listener {
    void (*see)(void *context, struct remedy remedy, const struct replay *replay); /* or NULL */
    void *context;
};

/* Set the first six, and the rest to zero. */
struct savings {
    struct trace_reader *reader;
    const struct steps *steps;
    int64_t pid; /* as in a graph_request */
    int64_t steady_from_ns;
    int64_t frame_ns; /* if a display sets a floor to each step: its period */
    struct remedy_listener listener;

    ARRAY(struct remedy_tally) tallies;
    struct dictionary places;
    size_t step_count;                    /* of the steady steps that were replayed */
    int64_t real_ns, replayed_ns, off_ns; /* with nothing changed; the last adds up the stretches' errors */
    struct path_shares path;
};

/* One stretch, while it is worked on. */
struct replayed_stretch {
    const struct sample_stretch *sample;
    struct graph graph;
    finisher_list finishers;
};

/* Builds the stretch's graph. `pieces` are the devices' in it. */
void savings_open_stretch(struct savings *savings, struct host *host, const piece_list *pieces,
                          struct replayed_stretch *stretch);

/* Replays it once unchanged, and once for each remedy among the pieces, which it sorts. Then frees the graph.
 */
void savings_close_stretch(struct savings *savings, piece_list *pieces, struct replayed_stretch *stretch);

/* Not known if no stretch had a piece of it. */
struct saving savings_get(struct savings *savings, struct remedy remedy);
void savings_free(struct savings *savings);
