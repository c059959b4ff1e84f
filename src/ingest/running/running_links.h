/* Makes the links of spans that are stored as they come, in passes over the ends that have gathered.
 *
 * A process numbers its launches as it goes. So a pass links the ids that had been reached at the pass before,
 * whose ends are all there by now, and leaves the rest for the next:
 *
 *   id       1  2  3  4 | 5  6  7  8 | 9  10  11
 *               done    |    ripe    |  carried
 *
 * That is only a guess, and an end may *straggle* in after its id is done. A straggling target finds its source
 * in the archive. A target whose source is nowhere yet is set aside for the last pass, with the ends of all
 * spans that were not stored early. The links are those that one sort of all ends gives. */
#pragma once
#include "ingest/linking.h"

struct running_links;

struct running_links *running_links_new(struct block_writer *writer, size_t budget_bytes,
                                        struct error *failure);
void running_links_free(struct running_links *links);

/* Where linking_push is to put the ends, until the next pass. Those of a message must all come in one pass. */
struct sorter *running_links_ends(struct running_links *links);

/* How many have been put there since the last pass, and how many make the next one due. */
uint64_t running_links_fresh(const struct running_links *links);
uint64_t running_links_pass_size(const struct running_links *links);

/* Each is false if the links cannot be made in this way. */
bool running_links_pass(struct running_links *links);
bool running_links_finish(struct running_links *links);

/* Once no more passes are wanted: the sorter for all remaining ends, of any number. */
struct sorter *running_links_last_ends(struct running_links *links);

/* After the finish, and after `missing` has seen the spans. */
bool running_links_report(struct running_links *links, struct missing_work *missing, note_list *notes);
