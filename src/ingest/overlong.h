/* Finds operations whose end cannot be right. A stream runs its work in order, and neighbours may overlap a
 * little, but a kernel with many later ones of its own stream wholly inside it has most likely been given the
 * time of something else as its end. */
#pragma once
#include "model/catalog.h"

/* All zeros is ready. */
struct overlong_finder {
    struct span outer; /* of the stream's operations so far, the one that ends last */
    uint64_t inside;
    uint64_t found;
    struct span first_found;
};

/* Takes the operations of streams, by track and then start. */
void overlong_see(struct overlong_finder *finder, const struct span *span);

/* Adds what another has found on other tracks. */
void overlong_merge(struct overlong_finder *finder, const struct overlong_finder *other);
void overlong_add_note(const struct overlong_finder *finder, struct catalog *catalog);
