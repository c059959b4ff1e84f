/* Brings every clock onto the trace's: each by its own fit, then to time since 1970 if their domains differ,
 * and last by aligning the domains. */
#include "ingest/sink-private.h"

#include <stdlib.h>

#include "base/decimal.h"

static bool has_events(const struct clock_state *state)
{
    return state->first_ns != INT64_MAX;
}

static const struct process *process_of(const struct sink *sink, uint32_t track)
{
    return &sink->catalog.processes.items[sink->catalog.tracks.items[track].process];
}

/* A stored trace may have many files on its one clock. */
static void find_domains(struct sink *sink)
{
    struct dictionary places = {0};
    struct buffer key = {0};
    bool *placed = xcalloc(sink->clocks.count, sizeof *placed);
    for (uint32_t track = 0; track < sink->track_clocks.count; track++) {
        struct clock_state *state = sink_track_clock(sink, track);
        if (placed[sink->track_clocks.items[track]])
            continue;
        placed[sink->track_clocks.items[track]] = true;
        key.size = 0;
        if (state->clock.domain)
            buffer_printf(&key, "named %s", state->clock.domain);
        else
            buffer_printf(&key, "file %u", process_of(sink, track)->source);
        uint32_t *place = dictionary_at(&places, buffer_slice(&key));
        if (*place == DICTIONARY_ABSENT) {
            *place = (uint32_t)sink->alignment.domains.count;
            *ARRAY_PUSH(sink->alignment.domains) = (struct clock_domain){.track = track};
        }
        state->domain = *place;
        /* Each recording read the way to 1970 at its own time, with an error of its own. */
        if (state->clock.domain)
            state->clock.epoch_offset_ns =
                sink_track_clock(sink, sink->alignment.domains.items[*place].track)->clock.epoch_offset_ns;
    }
    free(placed);
    buffer_free(&key);
    dictionary_free(&places);
}

/* A recording keeps its own clock when alone. Beside another source, time since 1970 is all they can share. */
static void settle_epoch(struct sink *sink)
{
    const struct sink_clock *first = NULL;
    bool mixed = false;
    for (size_t i = 0; i < sink->clocks.count; i++) {
        const struct sink_clock *clock = &sink->clocks.items[i].clock;
        if (!has_events(&sink->clocks.items[i]) || clock->floating)
            continue;
        first = first ? first : clock;
        mixed |= clock->epoch_offset_ns != first->epoch_offset_ns;
    }
    sink->catalog.epoch_offset_ns = first && !mixed ? first->epoch_offset_ns : 0;
    if (first && first->domain && sink->alignment.domains.count == 1)
        sink->catalog.clock_domain = xstrdup(first->domain);
    for (size_t i = 0; mixed && i < sink->clocks.count; i++) {
        struct sink_clock *clock = &sink->clocks.items[i].clock;
        clock->fit.offset_ns = saturating_add(clock->fit.offset_ns, clock->epoch_offset_ns);
    }
}

static void report_alignment(struct sink *sink)
{
    size_t references = 0;
    for (size_t i = 0; i < sink->alignment.domains.count; i++) {
        const struct clock_domain *domain = &sink->alignment.domains.items[i];
        const struct process *process = process_of(sink, domain->track);
        const struct clock_state *state = sink_track_clock(sink, domain->track);
        references += domain->has_messages && domain->outcome != DOMAIN_ALIGNED;
        notes_add(
            sink_notes(sink), "clocks-disagree", domain->outcome == DOMAIN_CONTRADICTED,
            "%s: its collectives cannot be those of the other ranks, whatever its clock; it is left as it is",
            sink_source_name(sink, domain->track));
        if (domain->outcome != DOMAIN_ALIGNED)
            continue;
        char *name = process->host[0]           ? xprintf("host %s", process->host)
                     : process->rank != NO_RANK ? xprintf("rank %d", process->rank)
                                                : xstrdup(sink_source_name(sink, domain->track));
        int64_t first_ns = clock_fit_map(&state->clock.fit, has_events(state) ? state->first_ns : 0);
        catalog_add_clock(&sink->catalog, slice_of(name),
                          (struct clock_report){NULL, domain->error_ns, true,
                                                saturating_add(clock_fit_map(&domain->fit, first_ns),
                                                               -MAX_OF(first_ns, -TIME_LIMIT_NS))});
        free(name);
    }
    notes_add(sink_notes(sink), "unaligned", references > 1 ? references - 1 : 0,
              "some hosts exchanged nothing that orders them, so they are placed by their own clocks alone");
}

static void settle_origin(struct sink *sink)
{
    int64_t origin_ns = INT64_MAX, latest_start_ns = INT64_MIN, earliest_end_ns = INT64_MAX;
    for (size_t i = 0; i < sink->clocks.count; i++) {
        const struct clock_state *state = &sink->clocks.items[i];
        if (!has_events(state) || state->clock.floating)
            continue;
        int64_t first_ns = sink_map_time(sink, state, state->first_ns);
        if (time_is_valid(first_ns)) {
            origin_ns = MIN_OF(origin_ns, first_ns);
            latest_start_ns = MAX_OF(latest_start_ns, first_ns);
            earliest_end_ns = MIN_OF(earliest_end_ns, sink_map_time(sink, state, state->last_ns));
        }
    }
    sink->catalog.origin_ns = origin_ns == INT64_MAX ? 0 : origin_ns;
    for (size_t i = 0; i < sink->clocks.count; i++)
        if (sink->clocks.items[i].clock.floating)
            sink->clocks.items[i].clock.fit.offset_ns = sink->catalog.origin_ns;
    notes_add(sink_notes(sink), "far-apart",
              sink->catalog.sources.count > 1 && latest_start_ns > saturating_add(earliest_end_ns, NS_PER_DAY),
              "the files lie over a day apart: they are of different runs or on different clocks");
}

void sink_settle_clocks(struct sink *sink)
{
    find_domains(sink);
    settle_epoch(sink);
    for (size_t i = 0; i < sink->clocks.count; i++) {
        struct clock_state *state = &sink->clocks.items[i];
        clock_fit_solve(&state->clock.fit);
        if (state->clock.name && has_events(state))
            catalog_add_clock(&sink->catalog, slice_of(state->clock.name),
                              (struct clock_report){.error_ns = state->clock.fit.error_ns});
    }
    sink->alignment.budget_bytes = sink_share(sink, SHARE_STRAYS);
    exchanges_finish(sink);
    alignment_solve(&sink->alignment);
    report_alignment(sink);
    settle_origin(sink);
}

struct clock_fit sink_whole_fit(struct sink *sink, uint32_t clock)
{
    const struct clock_state *state = &sink->clocks.items[clock];
    const struct clock_fit *aligned =
        sink->alignment.bounds.count ? &sink->alignment.domains.items[state->domain].fit : NULL;
    if (!aligned || aligned->knots.count < 2)
        return (struct clock_fit){.offset_ns = sink_map_time(sink, state, 0)};
    struct clock_fit fit = {.offset_ns = aligned->offset_ns};
    for (size_t i = 0; i < aligned->knots.count; i++)
        *ARRAY_PUSH(fit.knots) =
            (struct clock_knot){saturating_add(aligned->knots.items[i].source, -state->clock.fit.offset_ns),
                                aligned->knots.items[i].reference_ns};
    return fit;
}
