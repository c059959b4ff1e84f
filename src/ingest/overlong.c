#include "ingest/overlong.h"

#include "base/units.h"
#include "model/roles.h"

#define INSIDE_MIN 32

void overlong_see(struct overlong_finder *finder, const struct span *span)
{
    const struct span *outer = &finder->outer;
    if (span->track != outer->track || span->end_ns >= outer->end_ns) {
        finder->outer = *span;
        finder->inside = 0;
        return;
    }
    /* The branches of a graph may be shown on one stream, and communication runs beside the rest by design. */
    if (outer->kind != KIND_KERNEL || outer->role != ROLE_NONE || span->kind != KIND_KERNEL)
        return;
    if (++finder->inside == INSIDE_MIN && finder->found++ == 0)
        finder->first_found = *outer;
}

void overlong_merge(struct overlong_finder *finder, const struct overlong_finder *other)
{
    if (other->found && (!finder->found || other->first_found.track < finder->first_found.track))
        finder->first_found = other->first_found;
    finder->found += other->found;
}

void overlong_add_note(const struct overlong_finder *finder, struct catalog *catalog)
{
    const struct span *first = &finder->first_found;
    if (finder->found)
        notes_add(&catalog->notes, "overlong-kernel", finder->found,
                  "%s: a kernel of %s, at %s, has %d or more later kernels of its own stream inside it. Unless "
                  "the stream runs out of order, its end is wrong and busy time is too high. Times are kept as "
                  "given",
                  catalog_track_source(catalog, first->track), duration_text(span_duration(first)).text,
                  duration_text(first->start_ns).text, INSIDE_MIN);
}
