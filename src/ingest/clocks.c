#include "ingest/clocks.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"

void clocks_free(struct clocks *clocks)
{
    for (size_t i = 0; i < clocks->all.count; i++) {
        clock_fit_free(&clocks->all.items[i].clock.fit);
        free(clocks->all.items[i].clock.name);
        free(clocks->all.items[i].clock.domain);
        free(clocks->all.items[i].islands.device.items);
    }
    alignment_free(&clocks->alignment);
    free(clocks->all.items);
    free(clocks->of_tracks.items);
}

uint32_t clocks_add(struct clocks *clocks)
{
    *ARRAY_PUSH(clocks->all) =
        (struct clock_state){.first_ns = INT64_MAX, .last_ns = INT64_MIN, .first_begin_ns = INT64_MAX};
    return (uint32_t)clocks->all.count - 1;
}

uint32_t clocks_add_stored(struct clocks *clocks, const struct catalog *stored)
{
    uint32_t clock = clocks_add(clocks);
    clocks->all.items[clock].clock =
        (struct sink_clock){.fit.offset_ns = stored->origin_ns,
                            .epoch_offset_ns = stored->epoch_offset_ns,
                            .domain = stored->clock_domain ? xstrdup(stored->clock_domain) : NULL,
                            .floating = !catalog_has_times(stored),
                            .trusted = true};
    clocks->all.items[clock].is_stored = true;
    return clock;
}

static bool has_events(const struct clock_state *state)
{
    return state->first_ns != INT64_MAX;
}

static const struct process *process_of(const struct clocks *clocks, uint32_t track)
{
    return &clocks->catalog->processes.items[clocks->catalog->tracks.items[track].process];
}

/* A stored trace may have many files on its one clock. */
static void find_domains(struct clocks *clocks)
{
    struct dictionary places = {0};
    struct buffer key = {0};
    bool *placed = xcalloc(clocks->all.count, sizeof *placed);
    for (uint32_t track = 0; track < clocks->of_tracks.count; track++) {
        struct clock_state *state = clock_of_track(clocks, track);
        if (placed[clocks->of_tracks.items[track]])
            continue;
        placed[clocks->of_tracks.items[track]] = true;
        key.size = 0;
        if (state->clock.domain)
            buffer_printf(&key, "named %s", state->clock.domain);
        else
            buffer_printf(&key, "file %u", process_of(clocks, track)->source);
        uint32_t *place = dictionary_at(&places, buffer_slice(&key));
        if (*place == DICTIONARY_ABSENT) {
            *place = (uint32_t)clocks->alignment.domains.count;
            *ARRAY_PUSH(clocks->alignment.domains) = (struct clock_domain){.track = track};
        }
        state->domain = *place;
        /* Each recording read the way to 1970 at its own time, with an error of its own. */
        if (state->clock.domain)
            state->clock.epoch_offset_ns =
                clock_of_track(clocks, clocks->alignment.domains.items[*place].track)->clock.epoch_offset_ns;
    }
    free(placed);
    buffer_free(&key);
    dictionary_free(&places);
}

/* A recording keeps its own clock when alone. Beside another source, time since 1970 is all they can share. */
static void settle_epoch(struct clocks *clocks)
{
    const struct sink_clock *first = NULL;
    bool mixed = false;
    for (size_t i = 0; i < clocks->all.count; i++) {
        const struct sink_clock *clock = &clocks->all.items[i].clock;
        if (!has_events(&clocks->all.items[i]) || clock->floating)
            continue;
        first = first ? first : clock;
        mixed |= clock->epoch_offset_ns != first->epoch_offset_ns;
    }
    clocks->catalog->epoch_offset_ns = first && !mixed ? first->epoch_offset_ns : 0;
    if (first && first->domain && clocks->alignment.domains.count == 1)
        clocks->catalog->clock_domain = xstrdup(first->domain);
    for (size_t i = 0; mixed && i < clocks->all.count; i++) {
        struct sink_clock *clock = &clocks->all.items[i].clock;
        clock->fit.offset_ns = saturating_add(clock->fit.offset_ns, clock->epoch_offset_ns);
    }
}

/* Reports with one name are merged. Where each process has a clock of its own, its host does not name it. */
static char *name_of(const struct clocks *clocks, const struct clock_domain *domain,
                     const struct dictionary *clocks_by_host)
{
    const struct process *process = process_of(clocks, domain->track);
    if (process->host[0] && dictionary_get(clocks_by_host, slice_of(process->host)) == 1)
        return xprintf("host %s", process->host);
    return process->rank != NO_RANK ? xprintf("rank %d", process->rank)
                                    : xstrdup(catalog_track_source(clocks->catalog, domain->track));
}

static void report_alignment(struct clocks *clocks)
{
    struct dictionary clocks_by_host = {0};
    for (size_t i = 0; i < clocks->alignment.domains.count; i++) {
        const struct process *process = process_of(clocks, clocks->alignment.domains.items[i].track);
        uint32_t *count = dictionary_at(&clocks_by_host, slice_of(process->host));
        *count = *count == DICTIONARY_ABSENT ? 1 : *count + 1;
    }
    size_t references = 0;
    for (size_t i = 0; i < clocks->alignment.domains.count; i++) {
        const struct clock_domain *domain = &clocks->alignment.domains.items[i];
        const struct clock_state *state = clock_of_track(clocks, domain->track);
        references += domain->has_messages && domain->outcome != DOMAIN_ALIGNED;
        notes_add(
            &clocks->catalog->notes, "clocks-disagree", domain->outcome == DOMAIN_CONTRADICTED,
            "%s: its collectives cannot be those of the other ranks, whatever its clock; it is left as it is",
            catalog_track_source(clocks->catalog, domain->track));
        if (domain->outcome != DOMAIN_ALIGNED)
            continue;
        char *name = name_of(clocks, domain, &clocks_by_host);
        int64_t first_ns = clock_fit_map(&state->clock.fit, has_events(state) ? state->first_ns : 0);
        int64_t shift_ns =
            saturating_add(clock_fit_map(&domain->fit, first_ns), -MAX_OF(first_ns, -TIME_LIMIT_NS));
        catalog_add_clock(
            clocks->catalog, slice_of(name),
            (struct clock_report){.error_ns = domain->error_ns, .is_hosts = true, .shift_ns = shift_ns});
        free(name);
    }
    dictionary_free(&clocks_by_host);
    notes_add(&clocks->catalog->notes, "unaligned", references > 1 ? references - 1 : 0,
              "some hosts exchanged nothing that orders them, so they are placed by their own clocks alone");
}

static void settle_origin(struct clocks *clocks)
{
    int64_t origin_ns = INT64_MAX, latest_start_ns = INT64_MIN, earliest_end_ns = INT64_MAX;
    for (size_t i = 0; i < clocks->all.count; i++) {
        const struct clock_state *state = &clocks->all.items[i];
        if (!has_events(state) || state->clock.floating)
            continue;
        int64_t first_ns = clocks_map_time(clocks, state, state->first_ns);
        if (time_is_valid(first_ns)) {
            origin_ns = MIN_OF(origin_ns, first_ns);
            latest_start_ns = MAX_OF(latest_start_ns, first_ns);
            earliest_end_ns = MIN_OF(earliest_end_ns, clocks_map_time(clocks, state, state->last_ns));
        }
    }
    clocks->catalog->origin_ns = origin_ns == INT64_MAX ? 0 : origin_ns;
    for (size_t i = 0; i < clocks->all.count; i++)
        if (clocks->all.items[i].clock.floating)
            clocks->all.items[i].clock.fit.offset_ns = clocks->catalog->origin_ns;
    notes_add(&clocks->catalog->notes, "far-apart",
              clocks->catalog->sources.count > 1 &&
                  latest_start_ns > saturating_add(earliest_end_ns, NS_PER_DAY),
              "the files lie over a day apart: they are of different runs or on different clocks");
}

void clocks_fit(struct clocks *clocks, size_t budget_bytes)
{
    find_domains(clocks);
    settle_epoch(clocks);
    for (size_t i = 0; i < clocks->all.count; i++) {
        struct clock_state *state = &clocks->all.items[i];
        clock_fit_solve(&state->clock.fit);
        if (state->clock.name && has_events(state))
            catalog_add_clock(clocks->catalog, slice_of(state->clock.name),
                              (struct clock_report){.error_ns = state->clock.fit.error_ns});
    }
    clocks->alignment.budget_bytes = budget_bytes;
}

bool note_is_from_aligning(const char *code)
{
    return strcmp(code, "clocks-disagree") == 0 || strcmp(code, "unaligned") == 0 ||
           strcmp(code, "far-apart") == 0;
}

void clocks_align(struct clocks *clocks)
{
    alignment_solve(&clocks->alignment);
    report_alignment(clocks);
    settle_origin(clocks);
}

static int64_t map_twice(const struct clock_fit *own, const struct clock_fit *aligned, int64_t time_ns)
{
    time_ns = clock_fit_map(own, time_ns);
    return aligned ? clock_fit_map(aligned, time_ns) : time_ns;
}

static bool has_stage_times(struct slice args)
{
    struct cursor cursor = cursor_over(args);
    for (struct arg arg; args_next(&cursor, &arg);)
        if (arg.type == ARG_TIME)
            return true;
    return false;
}

struct slice clocks_map_args(const struct clock_fit *own, const struct clock_fit *aligned,
                             const struct sink_event *event, struct buffer *out, struct time_range *reach)
{
    if (!has_stage_times(event->args))
        return event->args;
    int64_t start_ns = event->span.start_ns;
    struct cursor cursor = cursor_over(event->args);
    out->size = 0;
    for (struct arg arg; args_next(&cursor, &arg); args_put(out, arg)) {
        if (arg.type != ARG_TIME)
            continue;
        int64_t time_ns = saturating_add(start_ns, arg.value);
        *reach = (struct time_range){MIN_OF(reach->from_ns, time_ns), MAX_OF(reach->to_ns, time_ns)};
        arg.value =
            (int64_t)((uint64_t)map_twice(own, aligned, time_ns) - (uint64_t)map_twice(own, aligned, start_ns));
    }
    return buffer_slice(out);
}

struct time_map clocks_whole_map(const struct clocks *clocks, uint32_t clock)
{
    const struct clock_state *state = &clocks->all.items[clock];
    int64_t origin_ns = clocks->catalog->origin_ns;
    if (!has_events(state) || state->clock.floating)
        return (struct time_map){0};
    const struct clock_fit *aligned =
        clocks->alignment.bounds.count ? &clocks->alignment.domains.items[state->domain].fit : NULL;
    if (!aligned || aligned->knots.count < 2)
        return (struct time_map){.shift_ns = saturating_add(clocks_map_time(clocks, state, 0), -origin_ns)};
    struct time_map map = {.shift_ns = saturating_add(aligned->offset_ns, -origin_ns)};
    for (size_t i = 0; i < aligned->knots.count; i++) {
        struct clock_knot knot = aligned->knots.items[i];
        knot.source = saturating_add(knot.source, -state->clock.fit.offset_ns);
        if (time_is_valid(knot.source))
            *ARRAY_PUSH(map.knots) = knot;
    }
    return map;
}
