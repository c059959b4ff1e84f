#include "analysis/why/lost_time.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/why/thresholds.h"
#include "base/decimal.h"
#include "model/roles.h"

const char *const cause_names[CAUSE_COUNT] = {
    [CAUSE_HOST_SYNC] = "host-sync",
    [CAUSE_LAUNCH_BOUND] = "launch-bound",
    [CAUSE_HOST_BUSY] = "host-busy",
    [CAUSE_HOST_BLOCKED] = "host-blocked",
    [CAUSE_ALLOCATION] = "allocation",
    [CAUSE_DEPENDENCY] = "dependency",
    [CAUSE_OTHER_PROCESS] = "other-process",
    [CAUSE_QUEUE_LATENCY] = "queue-latency",
    [CAUSE_PACED] = "paced",
    [CAUSE_NOT_RECORDED] = "not-recorded",
    [CAUSE_UNKNOWN_IDLE] = "unknown",
    [CAUSE_PAGEABLE] = "pageable-memory",
    [CAUSE_SAME_STREAM] = "same-stream",
    [CAUSE_DEFAULT_STREAM] = "default-stream",
    [CAUSE_SYNCHRONOUS_CALL] = "synchronous-call",
    [CAUSE_EVENT_WAIT] = "event-wait",
    [CAUSE_NOTHING_TO_OVERLAP] = "nothing-to-overlap",
    [CAUSE_UNKNOWN_COPY] = "unknown",
    [CAUSE_THROTTLED] = "throttled",
    [CAUSE_LATE_RANK] = "late-rank",
    [CAUSE_EXPOSED_COMMUNICATION] = "exposed-communication",
    [CAUSE_DEADLOCK] = "deadlock",
    [CAUSE_THREAD_IMBALANCE] = "thread-imbalance",
    [CAUSE_LOCK_CONTENTION] = "lock-contention",
};

const char *cause_subject(enum cause cause)
{
    if (cause == CAUSE_EXPOSED_COMMUNICATION)
        return "communication";
    if (cause == CAUSE_THROTTLED)
        return "kernels";
    return cause_is_of_idling(cause)        ? "idle"
           : cause_is_of_copying(cause)     ? "copy"
           : cause < CAUSE_THREAD_IMBALANCE ? "ranks"
                                            : "threads";
}

uint32_t place_name(struct trace_reader *reader, const struct span *region)
{
    if (region->role != REGION_STEP && region->kind != KIND_FRAME)
        return region->name;
    struct slice name = reader_string(reader, region->name);
    return name.size && isdigit((unsigned char)name.data[name.size - 1]) ? 0 : region->name;
}

struct late_party late_party_of(const struct catalog *catalog, uint32_t track)
{
    const struct track *about = &catalog->tracks.items[track];
    int32_t rank = catalog->processes.items[about->process].rank;
    return (struct late_party){.rank = rank, .device = rank == NO_RANK ? about->device : NO_INDEX};
}

uint32_t site_device(const struct site_key *key)
{
    return key->cause == CAUSE_LATE_RANK ? key->late.device : key->device;
}

int32_t site_rank(const struct catalog *catalog, const struct site_key *key)
{
    if (key->cause < CAUSE_LATE_RANK && key->device == NO_INDEX)
        return NO_RANK;
    return key->cause >= CAUSE_LATE_RANK ? key->late.rank : catalog->devices.items[key->device].rank;
}

static struct site *site_of(struct ledger *ledger, struct site_key key)
{
    uint32_t *recent = &ledger->recent[key.cause][key.detail != DETAIL_NONE];
    if (*recent < ledger->sites.count && memcmp(&ledger->sites.items[*recent].key, &key, sizeof key) == 0)
        return &ledger->sites.items[*recent];
    /* Past the limit, new places lose their names, but not their time. */
    if (ledger->sites.count >= ledger->most_sites &&
        dictionary_get(&ledger->places, KEY_OF(key)) == DICTIONARY_ABSENT)
        key = (struct site_key){.cause = key.cause,
                                .detail = key.detail,
                                .device = key.device,
                                .culprit_number = key.culprit_number,
                                .late = key.late};
    uint32_t *place = dictionary_at(&ledger->places, KEY_OF(key));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)ledger->sites.count;
        *ARRAY_PUSH(ledger->sites) = (struct site){.key = key};
    }
    return &ledger->sites.items[*recent = *place];
}

static void add_to_site(struct ledger *ledger, struct site *site, int64_t ns, int64_t startup_ns)
{
    struct cause_total *total = &ledger->totals[site->key.cause];
    total->ns = saturating_add(total->ns, ns);
    site->ns = saturating_add(site->ns, ns);
    site->startup_ns = saturating_add(site->startup_ns, startup_ns);
}

static int64_t part_in_start_up(const struct ledger *ledger, struct time_range time)
{
    return MAX_OF(MIN_OF(ledger->steady_from_ns, time.to_ns) - time.from_ns, 0);
}

static int64_t weighted(int64_t ns, double weight)
{
    return llround(fmin((double)ns * weight, (double)TIME_LIMIT_NS));
}

void ledger_add(struct ledger *ledger, struct site_key key, struct time_range time, double weight)
{
    add_to_site(ledger, site_of(ledger, key), weighted(range_length(time), weight),
                weighted(part_in_start_up(ledger, time), weight));
}

static void keep_example(const struct ledger *ledger, struct site *site, const struct blame *blame,
                         struct time_range time)
{
    bool is_new = site->latest.number != blame->instance;
    site->count += is_new;
    /* Compilations in a row are one example. */
    int64_t pause_ns = time.from_ns - site->latest.time.to_ns;
    if (is_new || pause_ns < 0 || pause_ns > (site->key.detail == DETAIL_COMPILING ? LAUNCHING_MAX_NS : 0))
        site->latest = (struct instance){.number = blame->instance,
                                         .time = time,
                                         .span = blame->span,
                                         .held = blame->held,
                                         .thread = blame->thread,
                                         .parties = blame->parties,
                                         .whole = blame->whole};
    site->latest.time.to_ns = time.to_ns;
    /* An example from the steady state is worth more than a longer one from start-up. */
    bool is_steady = site->latest.time.to_ns > ledger->steady_from_ns;
    if (is_steady == (site->longest.time.to_ns > ledger->steady_from_ns)
            ? range_length(site->latest.time) > range_length(site->longest.time)
            : is_steady)
        site->longest = site->latest;
}

void ledger_charge(struct ledger *ledger, const struct blame *blame, struct time_range time)
{
    assert(blame->key.cause < CAUSE_COUNT);
    if (range_length(time) <= 0)
        return;
    if (ledger->all_ns)
        ledger->all_ns[blame->key.cause] += range_length(time);
    time = range_within(time, ledger->window);
    if (range_length(time) == 0)
        return;
    if (ledger->listener)
        ledger->listener(ledger->context, blame, time);
    bool is_paced =
        ledger->is_paced && cause_is_of_idling(blame->key.cause) && blame->key.cause != CAUSE_NOT_RECORDED;
    struct site *site = site_of(
        ledger, is_paced ? (struct site_key){.cause = CAUSE_PACED, .device = blame->key.device} : blame->key);
    add_to_site(ledger, site, range_length(time), part_in_start_up(ledger, time));
    keep_example(ledger, site, blame, time);
    struct cause_total *total = &ledger->totals[site->key.cause];
    total->count += total->latest_instance != blame->instance;
    total->latest_instance = blame->instance;
}

/* The chances are hashes, so a trace always gives the same answer. */
static void draw_latest(const struct ledger *ledger, struct site *site, int64_t ns)
{
    if (!cause_is_lateness(site->key.cause) || site->latest.time.to_ns <= ledger->steady_from_ns || ns <= 0)
        return;
    if (!site->drawn)
        site->drawn = xcalloc(1, sizeof *site->drawn);
    struct drawn_cases *drawn = site->drawn;
    drawn->among_ns = saturating_add(drawn->among_ns, ns);
    for (uint64_t i = 0; i < DRAWN_CASES; i++)
        if (hash_bytes(KEY_OF(drawn->among_ns), i) % (uint64_t)drawn->among_ns < (uint64_t)ns)
            drawn->cases[i] = site->latest;
}

void ledger_charge_sampled(struct ledger *ledger, const struct blame *blame, struct time_range time,
                           double weight)
{
    int64_t ns = range_length(range_within(time, ledger->window));
    if (ns == 0)
        return;
    if (site_of(ledger, blame->key)->latest.number != blame->instance)
        site_of(ledger, blame->key)->count += (uint64_t)llround(fmax(weight - 1, 0));
    ledger_charge(ledger, blame, time);
    ledger_add(ledger, blame->key, time, weight - 1);
    draw_latest(ledger, site_of(ledger, blame->key), weighted(ns, weight));
}

void ledger_free(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->sites.count; i++)
        free(ledger->sites.items[i].drawn);
    free(ledger->sites.items);
    dictionary_free(&ledger->places);
}
