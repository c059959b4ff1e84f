/* Every flag is one row of a table, which also feeds --help. */
#pragma once
#include <stdint.h>

#include "base/buffer.h"
#include "base/memory.h"

enum option_id {
    OPTION_OUTPUT,
    OPTION_TRACE,
    OPTION_STACKS,
    OPTION_SAMPLE_RATE,
    OPTION_SYSTEM,
    OPTION_EVENTS,
    OPTION_GPU_COUNTERS,
    OPTION_PAUSED,
    OPTION_DELAY,
    OPTION_DURATION,
    OPTION_CAPTURE_RANGE,
    OPTION_INCLUDE_REGIONS,
    OPTION_EXCLUDE_REGIONS,
    OPTION_LAST,
    OPTION_SNAPSHOT_WHEN,
    OPTION_BUFFER,
    OPTION_NO_DROP,
    OPTION_PRELOAD,
    OPTION_COARSE,
    OPTION_LIBOMP,
    OPTION_PYTORCH,
    OPTION_WAIT_FOR_CHILDREN,
    OPTION_QUIET,
    OPTION_KIND,
    OPTION_NAME,
    OPTION_WHERE,
    OPTION_BUDGET,
    OPTION_CRTC,
    OPTION_STEP,
    OPTION_PID,
    OPTION_CRITICAL_PATH,
    OPTION_WHAT_IF,
    OPTION_MIN_OVERLAP,
    OPTION_MAX_IDLE,
    OPTION_MAX_STEP,
    OPTION_MAX_STEP_IDLE,
    OPTION_MAX_EXPOSED_COMMUNICATION,
    OPTION_MAX_MEMORY,
    OPTION_MAX_REGION,
    OPTION_MAX_LATE_FRAMES,
    OPTION_MIN_FPS,
    OPTION_MIN_LOW_FPS,
    OPTION_BASELINE,
    OPTION_TOLERANCE,
    OPTION_CHECK_FORMAT,
    OPTION_FORMAT,
    OPTION_ARGUMENTS,
    OPTION_BY,
    OPTION_PEAK,
    OPTION_WEIGHT,
    OPTION_TOP,
    OPTION_ONCE,
    OPTION_FULL,
    OPTION_ALL_ROWS,
    OPTION_COMPARE,
    OPTION_PORT,
    OPTION_NO_OPEN,
    OPTION_SCHEDULER,
    OPTION_WORKERS,
    OPTION_CLEAR,
    OPTION_FROM,
    OPTION_TO,
    OPTION_ABSOLUTE,
    OPTION_JSON,
    OPTION_WIDTH,
    OPTION_ASCII,
    OPTION_COLOR,
    OPTION_KERNEL_ROWS,
    OPTION_COPY_ROWS,
    OPTION_MEMORY,
    OPTION_HELP,
    OPTION_COUNT,
};

__extension__ typedef unsigned __int128 option_bits;

_Static_assert(OPTION_COUNT <= 8 * sizeof(option_bits), "each option needs a bit");

#define OPTION_BIT(id) ((option_bits)1 << (id))

struct option_row {
    const char *name;
    char letter;
    const char *value, *help; /* no value for a switch */
};

extern const struct option_row option_table[OPTION_COUNT];

struct given_option {
    enum option_id id;
    const char *value;
};

struct options {
    ARRAY(struct given_option) given; /* in order, for flags that may be repeated */
    const char *values[OPTION_COUNT]; /* NULL if not given; "" for a flag that takes no value */
    ARRAY(char *) operands;           /* followed by NULL */
};

/* `accepted` holds OPTION_BITs. With `operands_end_options`, all from the first operand on are operands. */
bool options_parse(struct options *options, char **words, option_bits accepted, bool operands_end_options,
                   struct error *error);
void options_write_help(struct buffer *out, option_bits accepted);

/* These leave *value alone if the option was not given. */
bool option_duration(const struct options *options, enum option_id id, int64_t *value, struct error *error);
bool option_size(const struct options *options, enum option_id id, size_t least, size_t most, size_t *value,
                 struct error *error);
bool option_number(const struct options *options, enum option_id id, size_t least, size_t most, size_t *value,
                   struct error *error);
bool option_choice(const struct options *options, enum option_id id, const char *const *names, int count,
                   int *value, struct error *error);

/* A comma-separated list of names, as bits. */
bool option_set(const struct options *options, enum option_id id, const char *const *names, int count,
                uint32_t *value, struct error *error);
