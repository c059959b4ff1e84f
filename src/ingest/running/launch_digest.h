/* What missing_work.h needs of a long run's launches. That must see them in the order of their ids, with the
 * whole catalog known, but nearly all are ordinary, and of those only a few matter:
 *
 *   call        L   L   L   L   L   L   -   L   L   L
 *   operation   k   k   k   k   -   -   k   k   k   k
 *   kept        *           *   *   *   *   *       *
 *
 * Kept are the odd ones; the ordinary ones on either side of those; and for each stream, the first operation
 * and the one that has ended latest. Launches come in stretches, each in order of id. A *straggler* belongs in
 * an earlier stretch, and is always kept. */
#pragma once
#include "base/sorter.h"
#include "ingest/missing_work.h"

struct launch_digest;

struct launch_digest *launch_digest_new(size_t budget_bytes, struct error *failure);
void launch_digest_free(struct launch_digest *digest);

enum group_arrival {
    GROUP_IN_TURN,
    GROUP_STRAGGLES,
    GROUP_RESUMES, /* its call was seen before, and now it has more operations */
};

/* A group is the ends with one id. `key` is that of linking_push. */
void launch_digest_begin_group(struct launch_digest *digest, struct sort_key key, enum group_arrival arrival);
void launch_digest_see_call(struct launch_digest *digest, const struct launch_end *call);
void launch_digest_see_operation(struct launch_digest *digest, const struct launch_end *call,
                                 const struct launch_end *operation);

/* The next group need not follow the last: a stretch ends, or a group is put off. */
void launch_digest_break(struct launch_digest *digest);

/* False if a straggler has no work, since the launches around it are then needed, and may be gone. */
bool launch_digest_replay(struct launch_digest *digest, struct missing_work *missing);
