/* Limits from their names and values as text, for the command line and the library alike. */
#include "analysis/compare/checks.h"

#include "base/decimal.h"
#include "base/units.h"

#define TOLERANCE_MAX_PERCENT 10000

struct limits limits_none(void)
{
    return (struct limits){.least_overlap = NO_LIMIT,
                           .most_idle = NO_LIMIT,
                           .most_step_idle = NO_LIMIT,
                           .most_exposed = NO_LIMIT,
                           .step_ns = NO_LIMIT,
                           .memory_bytes = NO_LIMIT,
                           .late_frames = NO_LIMIT,
                           .least_rate = NO_LIMIT,
                           .least_low_rate = NO_LIMIT,
                           .tolerance = WHOLE_SHARE / 10};
}

bool limits_are_none(const struct limits *limits)
{
    return limits->least_overlap == NO_LIMIT && limits->most_idle == NO_LIMIT &&
           limits->most_step_idle == NO_LIMIT && limits->most_exposed == NO_LIMIT &&
           limits->step_ns == NO_LIMIT && limits->memory_bytes == NO_LIMIT && limits->late_frames == NO_LIMIT &&
           limits->least_rate == NO_LIMIT && limits->least_low_rate == NO_LIMIT && limits->regions.count == 0;
}

struct setting {
    const char *name, *text;
    struct error *error;
};

static bool expected(struct setting setting, const char *what)
{
    return error_set(setting.error, ERROR_USAGE, "--%s %s: expected %s", setting.name, setting.text, what);
}

static bool read_share(struct setting setting, int most, int64_t *share)
{
    struct slice text = slice_of(setting.text);
    text.size -= slice_ends_with(text, "%");
    return (decimal_parse(text, 3, share) == DECIMAL_OK && *share >= 0 && *share <= (int64_t)most * 1000) ||
           error_set(setting.error, ERROR_USAGE, "--%s %s: expected a percentage from 0%% to %d%%",
                     setting.name, setting.text, most);
}

static bool read_time(struct setting setting, int64_t *ns)
{
    return duration_parse(setting.text, ns) || expected(setting, "a time such as 250us, 1.5ms or 2s");
}

static bool read_rate(struct setting setting, int64_t *rate)
{
    return (decimal_parse(slice_of(setting.text), 3, rate) == DECIMAL_OK && *rate > 0) ||
           expected(setting, "frames a second, such as 60 or 59.9");
}

static bool read_region(struct setting setting, struct limits *limits)
{
    const char *colon = strrchr(setting.text, ':');
    int64_t ns;
    if (!colon || colon == setting.text || !duration_parse(colon + 1, &ns) || ns < 0)
        return expected(setting, "a name and a time, as in solve:5ms");
    *ARRAY_PUSH(limits->regions) =
        (struct region_limit){.name = {setting.text, (size_t)(colon - setting.text)}, .ns = ns};
    return true;
}

static bool read_memory(struct setting setting, struct limits *limits)
{
    size_t bytes;
    if (!size_parse(setting.text, &bytes))
        return expected(setting, "a size such as 512M or 20G");
    limits->memory_bytes = (int64_t)bytes;
    return true;
}

bool limits_set(struct limits *limits, const char *name, const char *text, struct error *error)
{
    const struct {
        const char *name;
        int64_t *value;
    } shares[] = {{"min-overlap", &limits->least_overlap},
                  {"max-idle", &limits->most_idle},
                  {"max-step-idle", &limits->most_step_idle},
                  {"max-exposed-communication", &limits->most_exposed}};
    struct setting setting = {.name = name, .text = text, .error = error};
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        if (strcmp(name, shares[i].name) == 0)
            return read_share(setting, 100, shares[i].value);
    if (strcmp(name, "tolerance") == 0)
        return read_share(setting, TOLERANCE_MAX_PERCENT, &limits->tolerance);
    if (strcmp(name, "max-step") == 0)
        return read_time(setting, &limits->step_ns) &&
               (limits->step_ns > 0 || error_set(error, ERROR_USAGE, "--max-step must be above 0"));
    if (strcmp(name, "min-fps") == 0)
        return read_rate(setting, &limits->least_rate);
    if (strcmp(name, "min-low-fps") == 0)
        return read_rate(setting, &limits->least_low_rate);
    if (strcmp(name, "budget") == 0)
        return read_time(setting, &limits->frame_budget_ns);
    if (strcmp(name, "max-region") == 0)
        return read_region(setting, limits);
    if (strcmp(name, "max-memory") == 0)
        return read_memory(setting, limits);
    if (strcmp(name, "max-late-frames") == 0)
        return (integer_parse(slice_of(text), &limits->late_frames) && limits->late_frames >= 0 &&
                limits->late_frames <= INT32_MAX) ||
               expected(setting, "a whole number from 0 to 2147483647");
    if (strcmp(name, "step") != 0)
        return error_set(error, ERROR_USAGE, "there is no limit named %s", name);
    limits->step_names = text;
    return true;
}
