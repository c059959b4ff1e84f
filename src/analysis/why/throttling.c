#include "analysis/why/throttling.h"

#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "model/gpu_counters.h"
#include "model/roles.h"

/* Samples that are further apart say nothing of the time between them. */
#define SAMPLES_APART_MAX_NS 500000000
#define RUNS_MIN 10
#define RUNS_KEPT 64
/* Both the kernel's length and the clock must differ by this factor. */
#define DIFFERENCE_MIN 1.03
/* A kernel that grew by this much more than the clock fell has changed for some other reason. */
#define BEYOND_CLOCK_MAX 1.25
#define MEMORY_DIVISOR 16

/* From one sample to the next, if both have the same state. */
struct stretch {
    struct time_range time;
    int64_t same_until_ns; /* the end of the last stretch in a row with that state */
    float megahertz;
    unsigned reasons; /* bits by enum throttle_reason */
};

struct stretches {
    ARRAY(struct stretch) all;
    bool has_throttled;
};

/* It is a dictionary's key, so it has no padding. */
struct kernel_key {
    uint32_t device, name;
    int64_t size; /* a string's id, or 0 */
};

struct slowed_kernel {
    struct kernel_key key;
    struct slowdown slowdown;
    uint64_t throttled_count;
};

/* The runs of a kernel in one state. */
struct runs {
    uint64_t count;
    double megahertz_sum;
    int64_t kept_ns[RUNS_KEPT]; /* an even sample of their lengths */
};

struct comparison {
    struct kernel_key key;
    struct runs usual, throttled;
};

/* One sample of the state, with the latest clock. */
struct state {
    int64_t time_ns, clock_ns;
    double megahertz;
    unsigned reasons;
};

/* The enum throttle_reason of a counter's track, THROTTLE_REASON_COUNT for the clock, and else -1. */
static int meaning_of(const struct track *track)
{
    static const char *const names[THROTTLE_REASON_COUNT] = THROTTLE_COUNTER_NAMES;
    if (track->type != TRACK_COUNTER || track->device == NO_INDEX)
        return -1;
    return strcmp(track->name, COUNTER_CLOCK) == 0 ? THROTTLE_REASON_COUNT
                                                   : name_index(names, COUNT_OF(names), slice_of(track->name));
}

static double value_of(const struct span *sample)
{
    return sample->flags & SPAN_REAL_VALUE ? span_real_value(sample) : (double)sample->amount;
}

/* An idle GPU may give its clock as 0. */
static bool is_usable(struct state state)
{
    return state.megahertz > 0 && state.megahertz < 1e6 &&
           state.time_ns - state.clock_ns <= SAMPLES_APART_MAX_NS;
}

static void add_stretch(struct stretches *stretches, struct state from, struct state to)
{
    if (!is_usable(from) || !is_usable(to) || to.time_ns - from.time_ns > SAMPLES_APART_MAX_NS ||
        !from.reasons != !to.reasons)
        return;
    *ARRAY_PUSH(stretches->all) = (struct stretch){.time = {from.time_ns, to.time_ns},
                                                   .megahertz = (float)(from.megahertz + to.megahertz) / 2,
                                                   .reasons = from.reasons | to.reasons};
    stretches->has_throttled |= to.reasons != 0;
}

static void join_alike(struct stretches *stretches)
{
    struct stretch *all = stretches->all.items;
    for (size_t i = stretches->all.count; i-- > 0;) {
        bool goes_on = i + 1 < stretches->all.count && all[i + 1].time.from_ns == all[i].time.to_ns;
        all[i].same_until_ns = goes_on ? all[i + 1].same_until_ns : all[i].time.to_ns;
    }
}

/* Past the budget, which holds days of samples, later kernels are not judged. */
static struct stretches find_stretches(struct trace_reader *reader, uint32_t device, struct time_range range)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct time_range around = {range.from_ns - 2 * (int64_t)SAMPLES_APART_MAX_NS,
                                saturating_add(range.to_ns, SAMPLES_APART_MAX_NS)};
    struct span_cursor *cursor = span_cursor_new(reader, around, KIND_BIT(KIND_COUNTER));
    for (uint32_t track = 0; track < catalog->tracks.count; track++)
        if (catalog->tracks.items[track].device == device && meaning_of(&catalog->tracks.items[track]) >= 0)
            span_cursor_add_track(cursor, track);
    struct stretches stretches = {0};
    struct state before = {0}, latest = {0}, clock = {0};
    size_t most = reader_memory(reader) / MEMORY_DIVISOR / sizeof(struct stretch);
    for (const struct found_span *found; stretches.all.count < most && (found = span_cursor_next(cursor));) {
        const struct span *sample = &found->span;
        int meaning = meaning_of(&catalog->tracks.items[sample->track]);
        if (meaning == THROTTLE_REASON_COUNT) {
            clock = (struct state){.clock_ns = sample->start_ns, .megahertz = value_of(sample)};
            continue;
        }
        if (sample->start_ns != latest.time_ns) {
            add_stretch(&stretches, before, latest);
            before = latest;
            latest = clock;
            latest.time_ns = sample->start_ns;
        }
        latest.reasons |= (unsigned)(value_of(sample) != 0) << meaning;
    }
    add_stretch(&stretches, before, latest);
    span_cursor_free(cursor);
    join_alike(&stretches);
    return stretches;
}

/* A pass over the kernels of a device that ran wholly in one state. */
struct pass {
    struct trace_reader *reader;
    struct span_cursor *cursor;
    struct stretches stretches;
    size_t next;
    struct buffer args;

    const struct found_span *kernel;
    const struct stretch *stretch; /* in which it began */
    struct kernel_key key;
};

static struct pass pass_open(struct trace_reader *reader, uint32_t device, struct time_range range)
{
    struct pass pass = {.reader = reader,
                        .cursor = span_cursor_new(reader, range, KIND_BIT(KIND_KERNEL)),
                        .stretches = find_stretches(reader, device, range),
                        .key.device = device};
    if (pass.stretches.has_throttled)
        span_cursor_add_streams(pass.cursor, device);
    return pass;
}

static int64_t size_of_kernel(struct pass *pass)
{
    struct arg size;
    bool has_size = query_known_arg(pass->reader, pass->kernel->ref, KNOWN_GRID, &size) ||
                    query_arg(pass->reader, pass->kernel->ref, "global size", &pass->args, &size);
    return has_size ? size.value : 0;
}

/* A kernel that communicates is as long as it waits for others. */
static bool pass_next(struct pass *pass)
{
    const struct stretch *all = pass->stretches.all.items;
    while ((pass->kernel = span_cursor_next(pass->cursor))) {
        const struct span *span = &pass->kernel->span;
        while (pass->next < pass->stretches.all.count && all[pass->next].time.to_ns <= span->start_ns)
            pass->next++;
        if (pass->next == pass->stretches.all.count)
            return false;
        pass->stretch = &all[pass->next];
        if (span->start_ns >= pass->stretch->time.from_ns && span->end_ns <= pass->stretch->same_until_ns &&
            span->role != KERNEL_COLLECTIVE && span->role != KERNEL_COMMUNICATION) {
            pass->key.name = span->name;
            pass->key.size = size_of_kernel(pass);
            return true;
        }
    }
    return false;
}

static void pass_close(struct pass *pass)
{
    span_cursor_free(pass->cursor);
    free(pass->stretches.all.items);
    buffer_free(&pass->args);
}

/* Reservoir sampling, by a hash of the count so that it always gives the same. */
static void add_run(struct runs *runs, int64_t ns, double megahertz)
{
    uint64_t place =
        runs->count < RUNS_KEPT ? runs->count : hash_bytes(KEY_OF(runs->count), 0) % (runs->count + 1);
    if (place < RUNS_KEPT)
        runs->kept_ns[place] = ns;
    runs->count++;
    runs->megahertz_sum += megahertz;
}

static int compare_lengths(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static int64_t quartile_ns(struct runs *runs, size_t number)
{
    size_t count = MIN_OF(runs->count, (uint64_t)RUNS_KEPT);
    sort_items(runs->kept_ns, count, sizeof *runs->kept_ns, compare_lengths);
    return runs->kept_ns[count * number / 4];
}

static bool is_slowed(struct comparison *comparison, struct slowdown *slowdown)
{
    struct runs *usual = &comparison->usual, *throttled = &comparison->throttled;
    if (usual->count < RUNS_MIN || throttled->count < RUNS_MIN)
        return false;
    *slowdown = (struct slowdown){.usual_ns = quartile_ns(usual, 2),
                                  .throttled_ns = quartile_ns(throttled, 2),
                                  .usual_mhz = usual->megahertz_sum / (double)usual->count,
                                  .throttled_mhz = throttled->megahertz_sum / (double)throttled->count};
    double by_length = (double)slowdown->throttled_ns / (double)MAX_OF(slowdown->usual_ns, 1);
    double by_clock = slowdown->usual_mhz / slowdown->throttled_mhz;
    return quartile_ns(throttled, 1) > quartile_ns(usual, 3) && by_length >= DIFFERENCE_MIN &&
           by_clock >= DIFFERENCE_MIN && by_length <= by_clock * BEYOND_CLOCK_MAX;
}

static void measure_device(struct throttling *throttling, struct trace_reader *reader, uint32_t device,
                           struct time_range window)
{
    ARRAY(struct comparison) comparisons = {0};
    struct dictionary places = {0};
    size_t most = reader_memory(reader) / MEMORY_DIVISOR / sizeof(struct comparison);
    size_t slowed_before = throttling->kernels.count;
    double all_ns = 0, throttled_ns = 0;
    struct pass pass = pass_open(reader, device, window);
    while (pass_next(&pass)) {
        int64_t ns = span_duration(&pass.kernel->span);
        all_ns += (double)ns;
        throttled_ns += pass.stretch->reasons ? (double)ns : 0;
        uint32_t place = dictionary_get(&places, KEY_OF(pass.key));
        if (place == DICTIONARY_ABSENT && comparisons.count < most) {
            place = *dictionary_at(&places, KEY_OF(pass.key)) = (uint32_t)comparisons.count;
            *ARRAY_PUSH(comparisons) = (struct comparison){.key = pass.key};
        }
        if (place < comparisons.count)
            add_run(pass.stretch->reasons ? &comparisons.items[place].throttled
                                          : &comparisons.items[place].usual,
                    ns, pass.stretch->megahertz);
    }
    pass_close(&pass);
    for (struct comparison *each = comparisons.items; each < comparisons.items + comparisons.count; each++) {
        struct slowed_kernel kernel = {.key = each->key, .throttled_count = each->throttled.count};
        if (!is_slowed(each, &kernel.slowdown))
            continue;
        *dictionary_at(&throttling->places, KEY_OF(each->key)) = (uint32_t)throttling->kernels.count;
        *ARRAY_PUSH(throttling->kernels) = kernel;
    }
    if (throttling->kernels.count == slowed_before && throttled_ns > all_ns / 2 &&
        throttled_ns / all_ns > throttling->unproven_share) {
        throttling->unproven_device = device;
        throttling->unproven_share = throttled_ns / all_ns;
    }
    free(comparisons.items);
    dictionary_free(&places);
}

void throttling_measure(struct throttling *throttling, struct trace_reader *reader, struct time_range window)
{
    const struct catalog *catalog = reader_catalog(reader);
    bool *is_measured = xcalloc(catalog->devices.count, sizeof *is_measured);
    for (const struct track *track = catalog->tracks.items;
         track < catalog->tracks.items + catalog->tracks.count; track++) {
        if (meaning_of(track) == THROTTLE_POWER && !is_measured[track->device]) {
            is_measured[track->device] = true;
            measure_device(throttling, reader, track->device, window);
        }
    }
    free(is_measured);
}

void throttling_free(struct throttling *throttling)
{
    free(throttling->kernels.items);
    dictionary_free(&throttling->places);
}

static void charge_device(const struct throttling *throttling, struct trace_reader *reader, uint32_t device,
                          struct time_range range, struct ledger *ledger)
{
    struct pass pass = pass_open(reader, device, range);
    while (pass_next(&pass)) {
        const struct span *span = &pass.kernel->span;
        uint32_t place = dictionary_get(&throttling->places, KEY_OF(pass.key));
        if (!pass.stretch->reasons || place == DICTIONARY_ABSENT)
            continue;
        const struct slowdown *slowdown = &throttling->kernels.items[place].slowdown;
        int64_t by_clock_ns =
            llround((double)span_duration(span) * (1 - pass.stretch->megahertz / slowdown->usual_mhz));
        int64_t lost_ns = MIN_OF(span_duration(span) - slowdown->usual_ns, by_clock_ns);
        struct blame blame = {.key = {.cause = CAUSE_THROTTLED,
                                      .detail = pass.stretch->reasons >> THROTTLE_HEAT & 1    ? DETAIL_HEAT
                                                : pass.stretch->reasons >> THROTTLE_POWER & 1 ? DETAIL_POWER
                                                                                              : DETAIL_NONE,
                                      .device = device,
                                      .call = span->name},
                              .span = pass.kernel->ref,
                              .instance = ++ledger->instances,
                              .thread = NO_INDEX,
                              .whole = span_time(span)};
        if (lost_ns > 0)
            ledger_charge(ledger, &blame,
                          range_within((struct time_range){span->end_ns - lost_ns, span->end_ns}, range));
    }
    pass_close(&pass);
}

void throttling_charge(const struct throttling *throttling, struct trace_reader *reader,
                       struct time_range range, struct ledger *ledger)
{
    /* A device's kernels lie together. */
    const struct slowed_kernel *kernels = throttling->kernels.items;
    for (size_t i = 0; i < throttling->kernels.count; i++)
        if (i == 0 || kernels[i].key.device != kernels[i - 1].key.device)
            charge_device(throttling, reader, kernels[i].key.device, range, ledger);
}

struct slowdown throttling_slowdown(const struct throttling *throttling, const struct site_key *site)
{
    struct slowdown most = {0};
    double most_ns = 0;
    for (const struct slowed_kernel *kernel = throttling->kernels.items;
         kernel < throttling->kernels.items + throttling->kernels.count; kernel++) {
        double ns = (double)kernel->throttled_count *
                    (double)(kernel->slowdown.throttled_ns - kernel->slowdown.usual_ns);
        if (kernel->key.device == site->device && kernel->key.name == site->call && ns > most_ns) {
            most = kernel->slowdown;
            most_ns = ns;
        }
    }
    return most;
}
